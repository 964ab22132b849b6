import geopandas as gpd
import numpy as np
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
