"""Simulated scenes of NDVI, painted pixel by pixel. They are no evidence of accuracy."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from affine import Affine

WEST, NORTH, SIDE = 500_000, 5_600_000, 20


class Fields:
    """A row of square parcels of 4 ha, each given as NDVI[dates, 20, 20]."""

    dates = pd.date_range("2021-03-10", "2021-10-30", freq="20D")
    row, column = np.indices((SIDE, SIDE))

    def __init__(self, folder):
        self.folder = folder

    def crop(self, peak_day, vigour=1.0):
        green = np.exp(-(((self.dates.day_of_year.to_numpy() - peak_day) / 50) ** 2))
        return 0.15 + 0.7 * green[:, None, None] * vigour * np.ones((SIDE, SIDE))

    def write(self, parcels, dates=None, crs=32631):
        """Write the scenes, and return them and the parcels as options."""
        ndvi = np.concatenate(list(parcels.values()), axis=2)
        ndvi = ndvi + np.random.default_rng(0).normal(0, 0.015, ndvi.shape)
        profile = {"height": SIDE, "width": ndvi.shape[2], "count": 1, "dtype": "float32"}
        profile |= {"crs": f"EPSG:{crs}", "transform": Affine(10, 0, WEST, 0, -10, NORTH)}
        (self.folder / "scenes").mkdir(exist_ok=True)
        for date, values in zip(self.dates if dates is None else dates, ndvi, strict=True):
            path = self.folder / "scenes" / f"NDVI_{date:%Y%m%d}.tif"
            with rasterio.open(path, "w", **profile) as file:
                file.write(values.astype(np.float32), 1)
        west = WEST + 10 * SIDE * np.arange(len(parcels))
        shapes = shapely.box(west, NORTH - 10 * SIDE, west + 10 * SIDE, NORTH)
        layer = geopandas.GeoDataFrame({"parcel_id": list(parcels)}, geometry=shapes, crs=crs)
        return {"scenes": self.folder / "scenes", "parcels": layer}


@pytest.fixture
def fields(tmp_path):
    return Fields(tmp_path)
