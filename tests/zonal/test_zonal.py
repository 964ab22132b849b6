import json

import geopandas as gpd
import numpy as np
import pandas as pd
import parcelcrop
import pyogrio
import pytest
import rasterio
import rasterstats
import shapely
from affine import Affine
from parcelcrop import ParcelCropError
from parcelcrop.core.imagery.rasters import Reader
from shapely import box

ALL = "count sum min max range mean std median majority minority unique percentile_12.5".split()  # noqa: SIM905


@pytest.fixture
def zonal(tmp_path):
    def run(rasters, parcels, statistics="count,mean", **options):
        output = tmp_path / "out.gpkg"
        parcelcrop.zonal(
            rasters=rasters, parcels=parcels, statistics=statistics, output=output, **options
        )
        return gpd.read_file(output)

    return run


def assert_equal(result, stem, expected):
    expected = pd.DataFrame(expected, dtype=float)
    for name in expected:
        found = result[f"{stem}_{name}"].astype(float)
        np.testing.assert_allclose(found, expected[name], rtol=2e-6, atol=1e-4, err_msg=name)


def test_statistics_that_can_be_worked_out_by_hand(zonal, raster, layer):
    values = np.array([[1, 2, 2], [4, 0, 6], [7, 8, 9]], np.uint8)
    result = zonal(
        raster(values, nodata=0), layer([box(0, 0, 3, 2)]), [*ALL, "nodata", "IQR", "p50"]
    )
    expected = {"count": 5, "nodata": 1, "sum": 15, "min": 1, "max": 6, "range": 5, "mean": 3}
    expected |= {"std": 3.2**0.5, "median": 2, "iqr": 2, "percentile_50": 2}
    assert_equal(result, "r", [expected | {"majority": 2, "minority": 1, "unique": 4}])


@pytest.mark.parametrize(
    ("dtype", "layout"),
    [
        ("uint8", {}),
        ("int16", {"tiled": True, "blockxsize": 16, "blockysize": 16}),
        ("uint16", {"tiled": True}),
        ("int32", {"blockysize": 1}),
        ("float32", {"tiled": True, "blockxsize": 128, "blockysize": 128}),
        ("float64", {}),
    ],
)
def test_any_type_and_layout_equals_rasterstats(zonal, raster, layer, dtype, layout):
    random = np.random.default_rng(1)
    values = random.integers(0 if dtype[0] == "u" else -60, 60, (600, 700)).astype(dtype)
    if dtype[0] == "f":
        values = np.where(values == 3, np.nan, values / 7).astype(dtype)
    centres = shapely.points(random.uniform(-20, 650, (40, 2)))
    shapes = shapely.buffer(centres, random.uniform(0.3, 70, 40)) - box(300, 0, 310, 700)
    path, parcels = raster(values, nodata=5, **layout), layer(shapes)
    expected = rasterstats.zonal_stats(gpd.read_file(parcels).geometry, path, stats=ALL)
    assert_equal(zonal(path, parcels, ALL), "r", expected)


@pytest.fixture
def on_slope(data, tmp_path):
    """One of rasterstats' layers with the rasters' CRS, which some of their .prj files misstate."""

    def copy(name):
        with rasterio.open(data / "rasterstats/slope.tif") as file:
            shapes = gpd.read_file(data / f"rasterstats/{name}.shp")
            shapes.set_crs(file.crs, allow_override=True).to_file(tmp_path / f"{name}.gpkg")
        return tmp_path / f"{name}.gpkg"

    return copy


def test_the_answers_recorded_with_rasterstats(zonal, data, on_slope):
    folder = data / "rasterstats"
    for case, expected in json.loads(
        (folder / "computed_with_rasterstats.json").read_text()
    ).items():
        parcels, stem, touched = case.split("|")
        options = {"statistics": list(expected[0]), "all_touched": touched.endswith("True")}
        arguments = folder / f"{stem}.tif", on_slope(parcels)
        assert_equal(zonal(*arguments, **options), stem, expected)


@pytest.mark.parametrize(
    ("parcels", "stem"),
    [
        *((name, "slope") for name in ("points", "multipoints", "lines", "multilines")),
        ("polygons", "slope_classes"),
        ("polygons", "dataset_mask"),
        ("polygons_partial_overlap", "slope_nodata"),
    ],
)
def test_other_shapes_and_masks_equal_rasterstats(zonal, data, on_slope, parcels, stem):
    path, shapes = data / f"rasterstats/{stem}.tif", on_slope(parcels)
    names = [*ALL, "nodata"] if stem == "slope_nodata" else ALL
    result = zonal(path, shapes, names)
    stem += "_b1" * (f"{stem}_b1_count" in result)
    assert_equal(result, stem, rasterstats.zonal_stats(shapes, path, stats=names))


def test_a_small_spread_on_large_values_is_exact(zonal, raster, layer):
    steps = np.indices((300, 300)).sum(axis=0) % 2
    paths = [raster((steps + 65_000).astype("uint16"), "a.tif"), raster(steps + 1e12, "b.tif")]
    result = zonal(paths, layer([box(0, 0, 300, 300)]), "std")
    assert result.loc[0, ["a_std", "b_std"]].tolist() == [0.5, 0.5]


def test_overlapping_parcels_each_keep_their_pixels(zonal, raster, layer):
    path = raster(np.tile(np.arange(20, dtype="uint8"), (20, 1)))
    shapes = [box(0, 0, 10, 10), box(5, 0, 15, 10), box(0, 0, 10, 10)]
    for order in ([0, 1, 2], [1, 2, 0]):
        result = zonal(path, layer([shapes[n] for n in order]))
        assert result["r_count"].tolist() == [100] * 3
        assert result["r_mean"].tolist() == [[4.5, 9.5, 4.5][n] for n in order]


def test_only_the_blocks_under_parcels_are_read(zonal, raster, layer, monkeypatch):
    path = raster(np.ones((4096, 4096), "uint8"), tiled=True, compress="deflate")
    windows, read = [], Reader.read
    monkeypatch.setattr(Reader, "read", lambda *given: windows.append(given[3]) or read(*given))
    result = zonal(path, layer([box(0, 0, 10, 10) | box(4086, 4086, 4096, 4096)]))
    assert result["r_count"].tolist() == [200]
    assert [(window.width, window.height) for window in windows] == [(10, 10)] * 2


@pytest.mark.parametrize("crs", [2154, 4326, 3857, 32631])
def test_the_buffer_is_in_metres_in_any_crs(zonal, raster, layer, crs):
    result = zonal(raster(np.ones((20, 20))), layer([box(2, 2, 12, 12)], crs=crs), buffer=10)
    assert result["r_count"].tolist() == [64]
    assert result.crs.to_epsg() == crs


def test_the_buffer_is_in_metres_on_a_grid_in_degrees(zonal, raster, layer):
    degrees = Affine(1e-5, 0, 2.999, 0, -1e-5, 43.354)
    path = raster(np.ones((400, 400), "uint8"), crs="EPSG:4326", transform=degrees)
    counts = [zonal(path, layer([box(0, 0, 10, 10)]), buffer=b)["r_count"][0] for b in (0, 10)]
    assert counts[1] / counts[0] == pytest.approx(0.64, abs=0.02)


def test_rotated_and_south_up_grids(zonal, raster, layer):
    values = np.arange(1600, dtype="int16").reshape(40, 40)
    parcels = layer([shapely.Point(3, 2).buffer(6.1)])
    centre = Affine.translation(500_000, 4_800_000)
    for turn in (Affine.rotation(25) @ Affine.scale(10, -10), Affine.scale(10, 10)):
        transform = centre @ turn @ Affine.translation(-20, -20)
        shape = gpd.read_file(parcels).geometry
        inside = rasterio.features.geometry_mask(shape, (40, 40), transform, invert=True)
        result = zonal(raster(values, transform=transform), parcels, "sum")
        assert result["r_sum"][0] == values[inside].sum()


def test_columns_name_the_band_and_the_folder_where_needed(zonal, raster, layer):
    ones = np.ones((4, 4), "uint8")
    paths = [raster(ones, "may/B04.tif"), raster(ones * 2, "june/B04.tif", size=20)]
    paths += [raster([ones * 3, ones * 4], "two.tif")]
    result = zonal(paths, layer([box(0, 0, 4, 4)]), "mean").drop(columns="geometry")
    assert result.iloc[0].to_dict() == {
        "parcel_id": 1,
        "may_B04_mean": 1,
        "june_B04_mean": 2,
        "two_b1_mean": 3,
        "two_b2_mean": 4,
    }


def test_too_many_columns_are_refused_before_any_pixel_is_read(
    raster, layer, tmp_path, monkeypatch
):
    monkeypatch.delattr(Reader, "read")
    inputs = {"rasters": raster(np.ones((600, 2, 2), "uint8")), "parcels": layer([box(0, 0, 1, 1)])}
    for name, fits in (("a.shp", r"\.parquet"), ("a.gpkg", r"write \.parquet")):
        with pytest.raises(ParcelCropError, match=f"2,40. columns.*{fits}"):
            parcelcrop.zonal(**inputs, output=tmp_path / name)


def test_bad_input_names_its_cause(zonal, raster, layer, tmp_path):
    path, parcels = raster(np.ones((4, 4))), layer([box(0, 0, 2, 2)])
    with pytest.raises(ParcelCropError, match="'average' is not a statistic.*mean"):
        zonal(path, parcels, "average")
    with pytest.raises(ParcelCropError, match="parcels.gpkg cannot be read as a raster"):
        zonal(parcels, parcels)
    with pytest.raises(ParcelCropError, match=r"longitude 4\.2.*longitude 3\.000"):
        zonal(path, layer([box(10_000, 0, 10_001, 1)], "far.gpkg"))
    bare = layer([box(0, 0, 2, 2)], "bare.shp")
    bare.with_suffix(".prj").unlink()
    with pytest.raises(ParcelCropError, match="bare.shp has no coordinate reference system"):
        zonal(path, bare)
    assert not (tmp_path / "out.gpkg").exists()
    assert len(pyogrio.list_layers(parcels)) == 1


@pytest.mark.parametrize("suffix", ["gpkg", "csv", "parquet"])
def test_progress_is_reported_within_one_file_and_while_writing(
    raster, layer, tmp_path, monkeypatch, suffix
):
    monkeypatch.setattr("parcelcrop.core.zonal.rasters._PROGRESS_SECONDS", 0)
    monkeypatch.setattr("parcelcrop.core.files.outputs._CELLS_PER_BATCH", 1)
    shares = []
    parcelcrop.zonal(
        rasters=raster(np.ones((16, 1024), np.uint8), tiled=True, blockxsize=512, blockysize=512),
        parcels=layer([box(0, 0, 3, 3), box(900, 0, 903, 3)]),
        statistics="mean",
        output=tmp_path / f"out.{suffix}",
        progress=shares.append,
    )
    assert shares == pytest.approx([0.4, 0.8, 0.9, 1, 1])


def test_a_run_that_fails_between_batches_leaves_no_partial_layer(
    zonal, raster, layer, tmp_path, monkeypatch
):
    def fail_while_writing(share):
        if share > 0.85:
            raise OSError("stopped")

    monkeypatch.setattr("parcelcrop.core.files.outputs._CELLS_PER_BATCH", 1)
    parcels = layer([box(0, 0, 1, 1), box(1, 1, 2, 2)])
    with pytest.raises(ParcelCropError):
        zonal(raster(np.ones((3, 3), np.uint8)), parcels, "mean", progress=fail_while_writing)
    assert not (tmp_path / "out.gpkg").exists()
