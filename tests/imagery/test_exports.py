"""Imagery from openEO, FORCE, HLS, sits and Earth Engine, with the masks that come with it."""

import datetime

import geopandas
import numpy as np
import parcelcrop
import pytest
import rasterio
import shapely
from parcelcrop import ParcelCropError
from parcelcrop.core.imagery import names
from pyproj import CRS
from scipy.io import netcdf_file

JUNE_9 = datetime.date(2023, 6, 9)


def halves(left, right):
    """A band with one value under each of the two parcels."""
    return np.where(np.arange(12) < 6, left, right) * np.ones((12, 1))


@pytest.fixture
def scenes(tmp_path):
    (tmp_path / "scenes").mkdir()
    return tmp_path / "scenes"


@pytest.fixture
def two(parcels):
    return parcels((0, 0, 60, 120), (60, 0, 120, 120))


@pytest.fixture
def extract(scenes, two):
    return lambda **more: parcelcrop.extract(scenes=scenes, parcels=two, **more)


def assert_second_is_cloudy(series):
    assert series["NDVI_median"][0] == pytest.approx(0.8)
    assert series["B04_median"][0] == pytest.approx(0.04)
    assert str(series["date"][0])[:10] == str(JUNE_9)
    assert list(series["status"].fillna("seen")) == ["seen", "too_cloudy"]


def write_cube(path, hours, **variables):
    """A CF cube over the tests' usual 120 m square. A variable has a value or array per time."""
    with netcdf_file(path, "w") as cube:
        steps = 5 + 10 * np.arange(12)
        for axis, values in (("t", hours), ("y", 4_900_000 - steps), ("x", 500_000 + steps)):
            cube.createDimension(axis, len(values))
            cube.createVariable(axis, "d", (axis,))[:] = values
        cube.variables["t"].units = "hours since 2023-06-09 00:00:00"
        cube.createVariable("crs", "i", ()).crs_wkt = CRS(32631).to_wkt("WKT1_GDAL")
        for name, slices in variables.items():
            variable = cube.createVariable(name, "h", ("t", "y", "x"))
            variable[:] = [np.broadcast_to(values, (12, 12)) for values in slices]
            variable.grid_mapping, variable._FillValue = "crs", np.int16(-32768)
    return path


def test_a_netcdf_cube_and_its_mask(scenes, extract):
    write_cube(scenes / "cube.nc", [10, 250], B04=[400, 500], B08=[3600] * 2, SCL=[halves(4, 9), 9])
    assert_second_is_cloudy(extract())
    write_cube(scenes / "cube.nc", [10, 250], B04=[400, 500], B08=[3600] * 2, SCL=[4, 4])
    assert list(extract()["B04_median"]) == pytest.approx([0.04, 0.05] * 2)  # not from the cache


def test_two_tiles_of_one_day_in_a_cube_are_both_used(scenes, extract):
    red = [halves(400, -32768), halves(-32768, 500)]
    write_cube(scenes / "cube.nc", [10, 10.01], red=red, nir=[3600] * 2)
    assert list(extract(variables="B04")["B04_median"]) == pytest.approx([0.04, 0.05])


def test_zonal_names_a_cubes_fields_by_variable_and_date(scenes, two):
    north = np.arange(12)[:, None] < 3
    cube = write_cube(scenes / "cube.nc", [0, 48], rain=[halves(1, 2), 3], wind=[north * 4, 6])
    found = parcelcrop.zonal(parcels=two, rasters=cube, statistics="mean").filter(like="cube")
    assert found.to_dict("list") == {
        "cube_rain_20230609_mean": [1, 2],
        "cube_rain_20230611_mean": [3, 3],
        "cube_wind_20230609_mean": [1, 1],
        "cube_wind_20230611_mean": [6, 6],
    }
    point = geopandas.GeoDataFrame(geometry=[shapely.Point(500_005, 4_899_995)], crs=32631)
    one = parcelcrop.zonal(parcels=point, rasters=f'NETCDF:"{cube}":wind', statistics="max")
    assert list(one.filter(like="cube").iloc[0]) == [4, 6]


def test_openeo_names_its_bands_in_tags(scenes, raster, read):
    path = raster(scenes / "openEO_2023-06-09Z.tif", [400, 600, 3600], "int16", nodata=-32768)
    with rasterio.open(path, "r+") as file:
        for number, name in enumerate(["B04", "B03", "B08"], 1):
            file.update_tags(number, DESCRIPTION=name)
    (found,) = read(scenes)
    assert (found.scene.date, found.red) == (JUNE_9, pytest.approx(0.04))


def test_real_openeo_files(data, read):
    found = read(data / "formats" / "openeo")
    days = [str(f.scene.date) for f in found]
    assert days == ["2022-07-01", "2023-06-01", "2023-06-04", "2023-06-06"]
    assert all(0.02 < f.red < 0.12 and len(f.values) == 3 for f in found)


def test_a_real_radar_cube_without_axis_attributes(data):
    found = parcelcrop.zonal(
        parcels=data / "imagery" / "be-flanders-2018" / "parcels.gpkg",
        rasters=data / "radar" / "be-flanders-2018-ascending.nc",
        statistics="median",
    )
    decibels = found.filter(like="_VH_")
    assert decibels.shape == (16, 159)
    assert decibels.columns[0].endswith("VH_20170801_median")
    assert decibels.median().between(-25, -10).all()


def test_one_option_names_the_bands_of_all_stacks(scenes, raster, extract):
    raster(scenes / "20230609.tif", [halves(n, n) for n in (7, 400, 7, 3600)] + [halves(4, 9)])
    for given in (None, "B04,B08"):
        with pytest.raises(ParcelCropError, match="give --band-names 5 names"):
            extract(band_names=given)
    with pytest.raises(ParcelCropError, match="'B44' is not a band"):
        extract(band_names="-,B44,-,B08,SCL")
    assert_second_is_cloudy(extract(band_names="-, red, -, B8, SCL"))


@pytest.mark.parametrize(("flag", "divisor"), [(1024, 1), (2048, 1), (1024, 10_000)])
def test_qa60(scenes, raster, extract, flag, divisor):
    bands = np.array([halves(400, 400), halves(3600, 3600), halves(0, flag)]) / divisor
    raster(scenes / "S2_2023-06-09.tif", bands, "float32", names=("B4", "B8", "QA60"))
    assert_second_is_cloudy(extract())


def test_a_blank_qa60_does_not_hide_cloud(scenes, raster, extract):
    bands = [halves(400, 6000), halves(3600, 6000), halves(0, 0)]
    raster(scenes / "S2_2023-06-09.tif", bands, names=("B4", "B8", "QA60"))
    assert_second_is_cloudy(extract())


def test_the_cloud_band_of_sits(scenes, loose, raster, extract, read, log):
    name = "SENTINEL-2_MSI_31TEJ_{band}_{date}.tif"
    loose(JUNE_9, 400, 3600, None, name)
    raster(scenes / name.format(band="CLOUD", date=JUNE_9), halves(4, 3), "uint8")
    assert_second_is_cloudy(extract())
    raster(scenes / name.format(band="CLOUD", date=JUNE_9), halves(4, 80), "uint8")
    assert read(scenes)[0].scene.mask is None
    assert "its cloud mask is not SCL" in log.text


def test_a_mask_beside_both_bands_and_an_index(scenes, raster, extract):
    name = "S2A2A_20230609_022_Farm_{}_10.tif"
    raster(
        scenes / name.format("BOA"), [300, 350, 600, 400, 900, 2800, 3400, 3600, 3700, 1800, 900]
    )
    raster(scenes / name.format("NDVI"), 8000, "int16")
    raster(scenes / name.format("SCL"), halves(4, 3), "uint8")
    assert_second_is_cloudy(extract())


@pytest.mark.parametrize("flag", [2, 4, 6, 8, 16])
def test_force(scenes, raster, extract, flag):
    bands = {"BLUE": 350, "RED": 400, "BROADNIR": 3600, "NIR": 3900}
    name = "X0059_Y0047/20230609_LEVEL2_{}.tif"
    raster(scenes / name.format("SEN2B_BOA"), [*bands.values()], "int16", names=[*bands])
    raster(scenes / name.format("SEN2B_QAI"), halves(64, 64 + flag), "int16", nodata=1)
    raster(scenes / name.format("LND08_BOA"), [500, 2000], "int16", names=["RED", "NIR"])
    raster(scenes / name.format("LND08_QAI"), 0, "int16", nodata=1)
    series = extract()
    assert_second_is_cloudy(series)
    assert series["B8A_median"][0] == pytest.approx(0.39)


@pytest.mark.parametrize("flag", [2, 4, 8, 16])
def test_hls(scenes, raster, extract, flag):
    name = "HLS.{}.T31TEJ.2023160T105621.v2.0.{}.tif"
    for band, value in (("B04", 400), ("B08", 3600), ("B10", 10)):
        raster(scenes / name.format("S30", band), value, "int16", scaling=(1e-4, 0), nodata=-9999)
    raster(scenes / name.format("S30", "Fmask"), halves(64, 64 + flag), "uint8", nodata=255)
    raster(scenes / name.format("L30", "B04"), 900, "int16")
    assert_second_is_cloudy(extract())


def test_a_brightened_picture_is_not_reflectance(scenes, raster, read):
    raster(scenes / "2019-08-29, Sentinel-2A L2A, B04.tiff", 26, "uint8")
    with pytest.raises(ParcelCropError, match=r"brightened 2\.5 times"):
        read(scenes)


def test_a_composite_is_dated_at_its_middle_unless_it_is_too_long(scenes, loose, read):
    loose("2020-01-01_2020-12-31", 400, 3600, None)
    with pytest.raises(ParcelCropError, match="composite of 2020-01-01 to 2020-12-31"):
        read(scenes)
    loose("20200601_20200630", 400, 3600, None)
    assert [str(f.scene.date) for f in read(scenes)] == ["2020-06-15"]


@pytest.mark.parametrize(
    "name", ["S2_20230609_20231120_B04", "20230609T105621_20230610T010120", "2023-06-09_2023-06-09"]
)
def test_a_date_of_processing_makes_no_period(name):
    assert names.period_in(name) == (JUNE_9, JUNE_9)
