import geopandas as gpd
import numpy as np
import pandas as pd
import parcelcrop
import pytest
import rasterio
from affine import Affine

WEST, NORTH = 500_000, 4_800_000


@pytest.fixture
def raster(tmp_path):
    """Write an array as a GeoTIFF whose corner is at (WEST, NORTH) in UTM 31."""

    def write(values, name="r.tif", size=10, **profile):
        values = np.asarray(values)
        values = values[None] if values.ndim == 2 else values
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        profile = {
            "crs": "EPSG:32631",
            "transform": Affine(size, 0, WEST, 0, -size, NORTH),
            "count": len(values),
            "height": values.shape[1],
            "width": values.shape[2],
            "dtype": values.dtype,
        } | profile
        with rasterio.open(path, "w", **profile) as file:
            file.write(values)
        return path

    return write


@pytest.fixture
def layer(tmp_path):
    """Write shapes, given in 10 m pixels right of and below that corner, as a parcel layer."""

    def write(shapes, name="parcels.gpkg", crs=32631, **fields):
        placed = gpd.GeoSeries(shapes, crs=32631).affine_transform([10, 0, 0, -10, WEST, NORTH])
        gpd.GeoDataFrame(fields, geometry=placed.to_crs(crs)).to_file(tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def scene(raster, tmp_path):
    """Write a scene of 40 x 40 pixels under scenes/; a band is one number or an array of DN."""

    def write(day="20200601", red=500, nir=3000, scl=4, baseline="0214", tile="31TEH", **profile):
        product = f"scenes/S2A_MSIL2A_{day}T105031_N{baseline}_R051_T{tile}_{day}T120000.SAFE"
        for band, values in (("B04", red), ("B08", nir), ("SCL", scl)):
            size, dtype = (20, "uint8") if band == "SCL" else (10, "uint16")
            values = np.broadcast_to(values, (400 // size,) * 2).astype(dtype)
            name = f"GRANULE/L2A/IMG_DATA/R{size}m/T{tile}_{day}T105031_{band}_{size}m.tif"
            place = dict(profile)
            if corner := place.pop("corner", None):
                place["transform"] = Affine(size, 0, corner[0], 0, -size, corner[1])
            raster(values, f"{product}/{name}", size, **place)
        return tmp_path / product

    return write


@pytest.fixture
def extract(tmp_path):
    """Run `extract` on scenes/, and read its table."""

    def run(parcels, **options):
        output = tmp_path / "series.parquet"
        parcelcrop.extract(scenes=tmp_path / "scenes", parcels=parcels, output=output, **options)
        return pd.read_parquet(output)

    return run
