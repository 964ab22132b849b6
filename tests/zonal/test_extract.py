import struct

import geopandas as gpd
import numpy as np
import pandas as pd
import parcelcrop
import pyogrio.raw
import pytest
import rasterio
import rasterstats
import shapely
from affine import Affine
from parcelcrop import ParcelCropError
from parcelcrop.core.imagery.rasters import Reader
from pyproj import Transformer
from rasterio.warp import reproject
from shapely import box

SQUARE = box(2, 2, 12, 12)
COLUMNS = np.tile(np.arange(40), (40, 1))


def test_the_same_pixels_in_any_crs(scene, layer, extract):
    scene(red=400 + COLUMNS)
    shape = shapely.Point(15.2, 14.7).buffer(8)
    tables = [extract(layer([shape], crs=crs), statistics="mean") for crs in (2154, 4326, 32631)]
    assert tables[0]["pixels"][0] == pytest.approx(np.pi * 7.5**2, abs=4)
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0])


def test_no_data_is_tested_before_the_offset(scene, layer, extract):
    scene("20230601", red=np.where(COLUMNS < 2, 0, 3000), nir=0, baseline="0500")
    table = extract(layer([box(0, 0, 4, 1)]), variables="B04", statistics="mean,std,sum", buffer=0)
    assert table.loc[0, ["pixels", "B04_mean", "B04_std", "B04_sum"]].tolist() == pytest.approx(
        [2, 0.2, 0, 0.4]
    )


def test_indices_are_signed_finite_and_per_pixel(scene, layer, extract):
    nir = np.select([COLUMNS < 10, COLUMNS < 20, COLUMNS < 25], [2000, 1000, 4000], 10_000)
    scene("20230601", red=np.where(COLUMNS // 10 == 1, 1000, 3000), nir=nir, baseline="0500")
    parcels = layer([box(0, 0, 10, 10), box(10, 0, 20, 10), box(20, 0, 30, 10)])
    table = extract(parcels, variables="NDVI,B04", statistics="mean", buffer=0)
    np.testing.assert_allclose(table["NDVI_mean"], [-1 / 3, np.nan, (1 / 5 + 7 / 11) / 2], 1e-6)


def test_every_parcel_comes_back_with_the_reason_for_an_empty_row(scene, layer, extract):
    scene(scl=np.where(np.arange(20)[:, None] >= 16, 9, 4))
    shapes = {
        "square": (SQUARE, 81),
        "bow tie": (shapely.Polygon([(0, 0), (20, 20), (20, 0), (0, 20)]), 160),
        "raised": (shapely.force_3d(SQUARE, 7), 81),
        "half outside": (box(-5.2, 1.8, 5.2, 12.2), 50),
        "strip": (box(20.1, 0, 20.9, 30), 30),
        "null": (None, "bad_geometry"),
        "empty": (shapely.Polygon(), "bad_geometry"),
        "line": (shapely.LineString([(5, 5), (9, 9)]), "bad_geometry"),
        "between centres": (box(0.55, 0.55, 0.95, 0.95), "too_small"),
        "outside": (box(100, 0, 110, 10), "no_imagery"),
        "under cloud": (box(0, 33, 10, 39), "too_cloudy"),
    }
    table = extract(layer([shape for shape, _ in shapes.values()], parcel_id=list(shapes)))
    assert table["parcel_id"].tolist() == list(shapes)
    for row, (_, expected) in zip(table.itertuples(), shapes.values(), strict=True):
        if isinstance(expected, str):
            assert (row.status, pd.isna(row.date)) == (expected, True)
        else:
            assert row.pixels == pytest.approx(expected, rel=0.15), row.parcel_id
    assert table.query("narrow and pixels > 0")["parcel_id"].tolist() == ["strip"]


def test_a_curved_polygon_is_measured_and_written_back_curved(scene, extract, tmp_path):
    scene()
    ring = struct.pack(
        "<BII6d", 1, 8, 3, 500_100, 4_799_800, 500_300, 4_799_800, 500_100, 4_799_800
    )
    wkb = struct.pack("<BII", 1, 10, 1) + ring
    path = tmp_path / "curved.gpkg"
    pyogrio.raw.write(
        path, np.array([wkb], object), [], [], geometry_type="Unknown", crs="EPSG:32631"
    )
    assert extract(path, buffer=0)["pixels"][0] == pytest.approx(np.pi * 100, abs=5)
    red = next(tmp_path.rglob("*B04*"))
    parcelcrop.zonal(rasters=red, parcels=path, output=tmp_path / "out.gpkg")
    assert pyogrio.read_arrow(tmp_path / "out.gpkg")[1]["geom"].to_pylist() == [wkb]


def test_a_date_counts_when_most_of_the_parcel_is_clear(scene, layer, extract):
    scene("20200601", scl=np.where(np.arange(20) < 3, 9, 4))
    scene("20200611", scl=np.where(np.arange(20) < 4, 9, 4))
    table = extract(layer([SQUARE]), buffer=0)
    assert table[["date", "pixels"]].astype(str).values.tolist() == [["2020-06-01", "60"]]


def test_tiles_of_two_zones_and_two_baselines_give_one_value(scene, layer, extract):
    scene(red=500)
    scene(red=1500, nir=4000, baseline="0500")
    west, north = Transformer.from_crs(32631, 32630).transform(500_000, 4_800_000)
    scene(red=500, tile="30TYP", crs="EPSG:32630", corner=(west + 80, north + 50))
    table = extract(layer([SQUARE]), buffer=0)
    assert table[["pixels", "B04_median"]].values.tolist() == [[100, pytest.approx(0.05)]]


def test_two_halves_of_one_tile_and_day_serve_both_parcels(scene, layer, extract):
    north = np.arange(40)[:, None] < 20
    scene(red=500 * north, nir=3000 * north, scl=4 * north[::2])
    scene(red=700 * ~north, nir=3000 * ~north, scl=4 * ~north[::2], baseline="0300")
    table = extract(layer([SQUARE, box(2, 25, 12, 35)]))
    assert table["B04_median"].tolist() == pytest.approx([0.05, 0.07])


def test_a_coarse_band_serves_a_parcel_that_holds_none_of_its_centres(
    scene, raster, layer, extract
):
    red = next(scene().rglob("*B04*"))
    swir = red.parent.with_name("R20m") / red.name.replace("B04_10m", "B11_20m")
    raster(COLUMNS[::2, ::2].astype("uint16") + 2000, swir, 20)
    table = extract(layer([box(4.1, 0, 4.9, 8), SQUARE]), variables="B11,NDWI_SWIR", buffer=0)
    assert table["B11_median"].tolist() == pytest.approx([0.2004, 0.2006])
    assert table["NDWI_SWIR_median"][1] == pytest.approx(994 / 5006)


def test_no_band_is_decoded_under_cloud(scene, layer, extract, monkeypatch):
    scene("20200601", scl=9)
    scene("20200611")
    opened, read = set(), Reader.read
    monkeypatch.setattr(Reader, "read", lambda *given: opened.add(given[1].path) or read(*given))
    extract(layer([SQUARE]))
    assert {path[-11:-8] for path in opened if "20200601" in path} == {"SCL"}
    assert len(opened) == 4


def test_broken_and_empty_scenes_are_named_and_skipped(scene, layer, extract, caplog):
    scene("20200601")
    scene("20200621", red=0, nir=0, scl=0)
    broken = next(scene("20200611").rglob("*B08*"))
    broken.write_bytes(broken.read_bytes()[:-2000])
    assert extract(layer([SQUARE]))["date"].astype(str).tolist() == ["2020-06-01"]
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert all(any(day in warning for warning in warnings) for day in ("20200611", "20200621"))


def test_a_variable_that_no_scene_has_is_named(scene, layer, extract):
    scene()
    with pytest.raises(ParcelCropError, match=r"NDRE \(B05, B08\), only B04, B08"):
        extract(layer([SQUARE]), variables="NDRE")


@pytest.mark.parametrize(
    ("region", "parcels", "dates"),
    [
        ("fr-herault-2018", "parcels/france_data_2018.shp", "20180[14]"),
        ("be-flanders-2018", "parcels.gpkg", "201807"),
    ],
)
def test_real_scenes_agree_with_rasterstats(data, tmp_path, region, parcels, dates):
    folder = data / "imagery" / region
    files = sorted(folder.rglob(f"*_{dates}*_[BS]??_[12]0m.*"))
    output = tmp_path / "series.parquet"
    options = {"variables": "B04,B11,NDVI", "statistics": "median,mean,std", "output": output}
    parcelcrop.extract(rasters=files, parcels=folder / parcels, **options)
    table = pd.read_parquet(output).dropna(subset="date")
    assert table["date"].nunique() >= 3

    def masked(day, band):
        def opened(name):
            return rasterio.open(next(f for f in files if day in f.name and f"_{name}_" in f.name))

        with opened(band) as file, opened("SCL") as scl:
            classes = np.zeros(file.shape, np.uint8)
            reproject(
                rasterio.band(scl, 1), classes, dst_transform=file.transform, dst_crs=file.crs
            )
            numbers = file.read(1)
            hidden = np.isin(classes, [0, 1, 3, 8, 9, 10, 11]) | (numbers == 0)
            return np.where(hidden, np.nan, numbers / 10_000), file.transform

    shapes = gpd.read_file(folder / parcels).to_crs(32631).geometry
    for date, rows in table.groupby("date"):
        (red, fine), (nir, _) = (masked(f"{date:%Y%m%d}", band) for band in ("B04", "B08"))
        rasters = {"B04": (red, fine), "NDVI": ((nir - red) / (nir + red), fine)}
        rasters["B11"] = masked(f"{date:%Y%m%d}", "B11")
        chosen = shapes.iloc[rows["parcel_id"] - 1]
        chosen = chosen.where(rows["narrow"].to_numpy(), chosen.buffer(-5))
        for name, (values, transform) in rasters.items():
            found = rasterstats.zonal_stats(
                chosen,
                values,
                affine=Affine(*transform[:6]),
                nodata=-9,
                stats="count median mean std",
            )
            expected = pd.DataFrame(found, index=rows.index, dtype=float).query("count > 0")
            if name == "B04":
                assert expected["count"].tolist() == rows["pixels"].tolist()
            for statistic in ("median", "mean", "std"):
                ours = rows.loc[expected.index, f"{name}_{statistic}"]
                np.testing.assert_allclose(ours, expected[statistic], atol=1e-6)
