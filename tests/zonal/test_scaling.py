"""Rasters that declare a scale, an offset or a rounded no-data value."""

import numpy as np
import pandas as pd
import parcelcrop
import pytest
import rasterio
from shapely import box

NUMBERS = np.random.default_rng(0).integers(7990, 8010, (8, 8)).astype("int16")
STATISTICS = "count,sum,min,max,range,mean,std,median,iqr,percentile_90,majority,minority,unique"


@pytest.fixture
def zonal(layer, tmp_path):
    def run(path, **options):
        output = tmp_path / "zonal.csv"
        parcelcrop.zonal(rasters=path, parcels=layer([box(0, 0, 8, 8)]), output=output, **options)
        return pd.read_csv(output).filter(like=f"{path.stem}_").iloc[0].tolist()

    return run


def declare(path, scale, offset):
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [scale], [offset]
    return path


@pytest.mark.parametrize(
    ("dtype", "stored", "tag"),
    [
        ("float32", np.finfo("float32").min, -3.40282e38),
        ("float32", np.finfo("float32").max, 3.4e38),
        ("float64", np.finfo("float32").min, -3.40282e38),
        ("float64", np.finfo("float64").min, -1.79769e308),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_rounded_no_data_tag_still_hides_its_pixels(
    dtype, stored, tag, raster, layer, zonal, extract
):
    values = np.full((8, 8), 0.5, dtype)
    values[:2] = stored
    path = raster(values, "scenes/NDVI_20200601.tif")
    # GDAL's writers may change pixels to match the tag, so it is set once they are written.
    with rasterio.open(path, "r+") as file:
        file.nodata = tag
    assert zonal(path, statistics="count,mean,nodata") == [48, 0.5, 16]
    table = extract(layer([box(0, 0, 8, 8)]), variables="NDVI", statistics="mean", buffer=0)
    assert table[["pixels", "NDVI_mean"]].to_numpy().tolist() == [[48, 0.5]]


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (0.02, -273.15), (-0.5, 10), (1, 5)])
def test_statistics_are_those_of_the_scaled_values(scale, offset, raster, zonal):
    expected = zonal(raster(NUMBERS * float(scale) + offset, "plain.tif"), statistics=STATISTICS)
    packed = declare(raster(NUMBERS, "packed.tif"), scale, offset)
    assert zonal(packed, statistics=STATISTICS) == pytest.approx(expected)


def test_stored_values_and_no_data_are_in_stored_numbers(raster, zonal):
    path = declare(raster(np.tile(np.int16([8000, -1]), (8, 4)), "packed.tif"), 1e-4, 0)
    assert zonal(path, statistics="count,mean", nodata=-1) == pytest.approx([32, 0.8])
    assert zonal(path, statistics="mean", nodata=-1, stored_values=True) == [8000]


def test_extract_applies_each_bands_own_scale_and_offset(raster, layer, extract):
    declare(raster(np.full((8, 8), 200, "uint16"), "scenes/20200601_B04.tif"), 0.001, -0.15)
    declare(raster(np.full((8, 8), 300, "uint16"), "scenes/20200601_B08.tif"), 0.002, -0.2)
    declare(raster(np.full((8, 8), 220, "uint8"), "scenes/NDVI_20200701.tif"), 0.004, -0.08)
    table = extract(layer([box(0, 0, 8, 8)]), variables="B04,B08,NDVI")
    assert table.loc[0, ["B04_median", "B08_median"]].tolist() == pytest.approx([0.05, 0.4])
    assert table.loc[1, "NDVI_median"] == pytest.approx(0.8)
