import datetime
import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest
from affine import Affine
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.imagery import inventory
from parcelcrop.core.imagery.clouds import CLEAR, CLOUD, NO_DATA
from parcelcrop.core.imagery.variables import variable
from pytest import approx

HALF_CLOUD = np.repeat([[4, 9]], 3, axis=1).repeat(6, axis=0)


def ndvi(found):
    return float(np.nanmedian(variable("NDVI").compute(found.values)))


def test_ndvi_is_the_same_at_every_baseline(safe, read):
    safe("20220413", "0400", 1718, 3338)
    safe("20210122", "0214", 718, 2338)
    root = safe("20190501", "0500", 1718, 3338)
    found = read(root.parent)
    assert [f.scene.date.year for f in found] == [2019, 2021, 2022]
    assert [ndvi(f) for f in found] == approx([0.530] * 3, abs=5e-4)


def test_zero_is_no_data_before_the_offset_is_added(safe, read):
    (found,) = read(safe("20220413", "0400", [[0, 0], [3000, 3000]], 4000))
    np.testing.assert_allclose(found.values["B04"], [[np.nan, np.nan], [0.2, 0.2]], rtol=1e-6)


def test_safe_takes_the_finest_file_and_no_quality_mask(safe, raster, read, log):
    root = safe("20220413", "0400", 1400, 4000)
    granule = next(root.glob("GRANULE/*"))
    raster(granule / "IMG_DATA/R20m/T31TEJ_20220413T104029_B04_20m.jp2", 9000, pixel=20)
    raster(granule / "IMG_DATA/R20m/T31TEJ_20220413T104029_B8A_20m.jp2", 4000, pixel=20)
    raster(granule / "IMG_DATA/R10m/T31TEJ_20220413T104029_AOT_10m.jp2", 100)
    raster(granule / "QI_DATA/MSK_DETFOO_B04.jp2", 1, "uint8")
    xml = root / "MTD_MSIL2A.xml"
    xml.write_text(xml.read_text().replace('band_id="8">-1000', 'band_id="8">-500'))
    (found,) = read(root)
    means = {name: values.mean() for name, values in found.values.items()}
    assert means == approx({"B04": 0.04, "B08": 0.3, "B8A": 0.35})
    assert "warning" not in log.text


def test_zipped_safe_under_an_accented_folder(safe, read, tmp_path):
    root = safe("20220413", "0400", 1718, 3338, HALF_CLOUD)
    folder = tmp_path / "Données été" / "作物 [2024] #1"
    archive = shutil.make_archive(str(folder / "renamed"), "zip", root.parent)
    with zipfile.ZipFile(archive, "a") as opened:
        opened.writestr("__MACOSX/._T31TEJ_20220413T104029_B04_10m.jp2", b"x")
    (found,) = read(folder)
    assert ndvi(found) == approx(0.530, abs=5e-4)
    assert (found.sky[:, :6] == CLEAR).all() and (found.sky[:, 6:] == CLOUD).all()
    assert pickle.loads(pickle.dumps(found.scene)) == found.scene


def test_safe_without_metadata_goes_by_its_name(safe, read):
    root = safe("20190501", "0500", 2500, 3000, scl=5)
    (root / "MTD_MSIL2A.xml").unlink()
    assert read(root)[0].red == approx(0.15)


def test_the_later_baseline_is_preferred(safe, read):
    safe("20190501", "0500", 1718, 3338, made="20230101T000000")
    root = safe("20190501", "0211", 700, 2338, made="20240101T000000")
    assert [f.red for f in read(root.parent)] == approx([0.0718, 0.07])


def test_theia(data, raster, read, tmp_path, log):
    real = next(data.glob("formats/theia/*20170213*"))
    root = shutil.copytree(real, tmp_path / real.name, copy_function=shutil.copyfile)
    red = np.full((12, 12), 400)
    red[0, :2] = -10_000, 0
    for kind, values in (("FRE_B4", red), ("SRE_B4", 999), ("FRE_B8", 3000), ("ATB_R1", 7)):
        raster(root / f"{root.name}_{kind}.tif", values, "int16")
    raster(root / f"{root.name}_FRE_B11.tif", 2000, "int16", 20)
    flags = np.repeat([[0, 33]], 6, axis=1).repeat(12, axis=0)
    raster(root / "MASKS" / f"{root.name}_CLM_R1.tif", flags, "uint8", nodata=0)
    raster(root / "MASKS" / f"{root.name}_CLM_R2.tif", 1, "uint8", 20)
    raster(root / "MASKS" / f"{root.name}_EDG_R1.tif", 0, "uint8")
    (found,) = read(tmp_path, offset="-1000")
    assert (found.scene.date, found.scene.tile) == (datetime.date(2017, 2, 13), "38KPE")
    np.testing.assert_allclose(found.values["B04"][0, :3], [np.nan, 0, 0.04], rtol=1e-6)
    assert set(found.values) == {"B04", "B08", "B11"}
    assert found.sky[3].tolist() == [CLEAR] * 6 + [CLOUD] * 6
    assert "warning" not in log.text


@pytest.mark.parametrize(
    ("source", "stored", "red"),
    [
        ("earth-search-items/S2A_32TMS_20221207_0_L2A", 1400, 0.14),  # offset already removed
        ("earth-search-items/S2B_33TWN_20220226_0_L2A", 1400, 0.04),  # flag false, offset in
        ("earth-search-items/S2B_33TWN_20220226_0_L2A", 400, 0.04),  # flag false, offset out
        ("earth-search-items/S2A_33TWN_20210629_0_L2A", 1400, 0.14),
        ("earth-search-items/c1_S2B_T20EPT_20250731T131905_L2A.json", 1400, 0.04),
        ("odc-stac/S2B_MSIL2A_20190629T212529_R043_T06VVN_20201006T080531.json", 1400, 0.14),
        ("openeo-driver/issue1043-api-proj-code/FeatureCollection.json", 1400, 0.04),
    ],
)
def test_stac_items(data, loose, read, source, stored, red):
    text = (data / "formats/stac" / source).read_text()
    folder = loose("item", stored, 4500, name="{date}/{band}.tif") / "item"
    (folder / "B04.tif").rename(folder / "red.tif")
    (folder / "item.json").write_text(text)
    (found,) = read(folder.parent)
    item = json.loads(text).get("features", [json.loads(text)])[0]
    assert str(found.scene.date) == item["properties"]["datetime"][:10]
    assert (found.scene.layout, found.red) == ("STAC", approx(red))


def test_stac_folder_without_its_item(raster, read, tmp_path):
    folder = tmp_path / "S2A_31TEJ_20240106_0_L2A"
    for name in ("red", "nir", "nir08", "rededge1", "swir16", "scl", "visual"):
        raster(folder / f"{name}.tif", 4 if name == "scl" else 400)
    (found,) = read(tmp_path)
    assert set(found.values) == {"B04", "B05", "B08", "B8A", "B11"}
    assert (found.scene.tile, found.red) == ("31TEJ", approx(0.04))
    assert (found.sky == CLEAR).all() and found.scene.mask


@pytest.mark.parametrize(
    ("dtype", "unit", "fill"),
    [("uint16", 1, 0), ("float32", 1, np.nan), ("float64", 1e-4, 0), ("int16", 1, -9999)],
)
def test_earth_engine_export(raster, read, tmp_path, dtype, unit, fill):
    stack = np.array([2500 * unit, 3000 * unit, 5, 0.0])[:, None, None] * np.ones((12, 12))
    stack[:, 0] = fill
    names = ("B4", "B8", "SCL", "QA60")
    raster(tmp_path / "20230418T104021_20230418T104022_T31TEJ.tif", stack, dtype, names=names)
    (found,) = read(tmp_path)
    assert (found.scene.layout, found.red) == ("Earth Engine", approx(0.25))
    assert np.isnan(found.values["B04"][0]).all()
    assert found.sky[:2, 0].tolist() == [NO_DATA, CLEAR]


def test_a_stack_of_dates(raster, read, tmp_path):
    names = ("20230401_B4", "20230401_B8", "20230501_B4", "20230501_B8")
    raster(tmp_path / "season.tif", [300, 3000, 500, 4000], names=names)
    assert [(f.scene.date.month, f.red) for f in read(tmp_path)] == [
        (4, approx(0.03)),
        (5, approx(0.05)),
    ]


@pytest.mark.parametrize(("dtype", "one"), [("uint8", 255), ("uint16", 65535), ("float32", 1)])
def test_copernicus_browser(raster, read, tmp_path, dtype, one):
    name = "2023-08-29-00_00_2023-08-29-23_59_Sentinel-2_L2A_{}_(Raw).tiff"
    place = {"crs": "EPSG:4326", "transform": Affine(1.3e-4, 0, 3, 0, -9e-5, 44)}
    seen = np.full((12, 12), one)
    seen[0] = 0
    for band, value in (("B04", 0.2), ("B08", 0.4)):
        raster(tmp_path / name.format(band), [np.full((12, 12), value * one), seen], dtype, **place)
    colours = np.where(HALF_CLOUD.repeat(2, 0).repeat(2, 1) == 4, [[[0]], [[160]], [[0]]], 255)
    raster(tmp_path / name.format("Scene_classification_map"), colours, "uint8", **place)
    (found,) = read(tmp_path)
    assert (found.scene.date, found.red) == (datetime.date(2023, 8, 29), approx(0.2))
    assert found.sky[:2, [0, -1]].tolist() == [[NO_DATA, NO_DATA], [CLEAR, CLOUD]]


def test_real_sen2r_indices_find_their_masks(data, read):
    found = {str(f.scene.date): f for f in read(data / "formats/sen2r")}
    assert len(found) == 60 and all(f.scene.mask for f in found.values())
    assert (found["2020-06-17"].sky == CLOUD).all()
    assert np.median(found["2020-06-17"].values["NDVI"]) == approx(-0.009)


def test_an_index_of_unknown_scale_stops_the_run(raster, read, tmp_path):
    raster(tmp_path / "NDVI" / "2021-05-01.tif", 85, "int16")
    with pytest.raises(ParcelCropError, match="--scale"):
        read(tmp_path)
    assert read(tmp_path, scale=100)[0].values["NDVI"].mean() == approx(0.85)


def test_bands_and_mask_in_different_folders_meet_but_tiles_do_not(raster, read, tmp_path):
    for place, origin, classes in (
        ("east", (503_000, 4_900_000), 9),
        ("west", (500_000, 4_900_000), 4),
    ):
        raster(tmp_path / place / "a" / "x_2021-05-01_red.tif", 400, origin=origin)
        raster(tmp_path / place / "b" / "y_2021-05-01_nir.tif", 4000, origin=origin)
        raster(tmp_path / "masks" / f"{place}_20210501_SCL.tif", classes, origin=origin)
    found = {f.scene.grid.bounds[0]: (set(f.values), f.sky.max()) for f in read(tmp_path)}
    assert found == {503_000: ({"B04", "B08"}, CLOUD), 500_000: ({"B04", "B08"}, CLEAR)}


def test_single_files_keep_their_products_metadata(safe, read):
    root = safe("20220413", "0400", 2500, 3000, scl=5)
    (found,) = read(rasters=[str(path) for path in root.rglob("*.jp2")])
    assert found.red == approx(0.15)


def test_scene_list_as_a_spreadsheet_saves_it(raster, read, tmp_path):
    raster(tmp_path / "img" / "a.tif", 1400)
    raster(tmp_path / "img" / "b.tif", [7, 5000])
    raster(tmp_path / "img" / "c.tif", [0.05, 0.4], "float32")
    (tmp_path / "list.csv").write_text(
        "Path;Date;Band;band_number;offset\r\n"
        "img\\a.tif;25/04/2021;red;;-1000\r\nimg/b.tif;25/04/2021;B8;2;-0,1\r\n"
        "img/c.tif;26/05/2021;B04,B08;;\r\n;;;;\r\n",
        encoding="utf-8-sig",
    )
    found = read(scene_list=tmp_path / "list.csv")
    assert [(f.red, f.values["B08"].mean()) for f in found] == [
        approx((0.04, 0.4)),
        approx((0.05, 0.4)),
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("none.tif,2021-05-01,B04", "Row 2.*none.tif does not exist"),
        ("a.tif,2021-05-01,B99", "'B99' is not a band"),
        ("a.tif,,B04", "date is empty"),
        ("two.tif,2021-05-01,B04", "band_number"),
        ("a.tif,2021-05-01,B04\na.tif,2021-05-01,B08", "two names"),
    ],
)
def test_faults_in_a_scene_list_are_named(raster, read, tmp_path, rows, message):
    raster(tmp_path / "a.tif", 400)
    raster(tmp_path / "two.tif", [400, 4000])
    (tmp_path / "list.csv").write_text(f"path,date,band\n{rows}\n")
    with pytest.raises(ParcelCropError, match=message):
        read(scene_list=tmp_path / "list.csv")


def test_level_1c_is_refused_unless_asked_for(data, read, tmp_path, log):
    shutil.copy(next(data.glob("formats/*L1C*.zip")), tmp_path)
    with pytest.raises(ParcelCropError, match="Level-1C.*--allow-l1c"):
        read(tmp_path)
    (found,) = read(tmp_path, allow_l1c=True)
    assert len(found.values) == 13 and set(found.sky.ravel()) == {NO_DATA, CLOUD, CLEAR}
    assert "No cloud mask" in log.text


def test_files_that_are_no_scene_are_skipped_with_the_reason(loose, raster, read, log):
    folder = loose("20210501", 400, 4000)
    raster(folder / "LC08_L2SP_197030_20210503_20210508_02_T1_SR_B4.TIF", 9000)
    raster(folder / "undated_B04.tif", 400)
    raster(folder / "dem.tif", 400)
    raster(folder / "20210601_B04.tif", 400, crs=None)
    raster(folder / "20210701_photo.tif", [1, 2, 3], "uint8")
    raster(folder / "NDVI_2021-05-01.tif", 0.8, "float32")
    (folder / "cut.zip").write_bytes(b"PK\x03\x04")
    (folder / "again").symlink_to(folder)
    (found,) = read(folder)
    assert set(found.values) == {"B04", "B08"}
    for reason in (
        "not from Sentinel-2",
        "no date",
        "no band",
        "no coordinate",
        "picture",
        "damaged",
        "computed from the bands",
    ):
        assert reason in log.text


def test_an_oversized_archive_is_skipped(safe, read, tmp_path, monkeypatch):
    shutil.make_archive(str(tmp_path / "zips" / "a"), "zip", safe("20220413", "0400", 1, 2).parent)
    monkeypatch.setattr(inventory, "MAX_MEMBER_BYTES", 1000)
    with pytest.raises(ParcelCropError, match="an archive may hold"):
        read(tmp_path / "zips")


def test_a_folder_without_scenes(read, tmp_path):
    with pytest.raises(ParcelCropError, match="No Sentinel-2 scenes were found"):
        read(tmp_path)


def test_a_changed_file_changes_the_scenes_repr(loose, read):
    before = repr(read(loose("20210501", 400, 4000))[0].scene)
    assert repr(read(loose("20210501", 500, 4000))[0].scene) != before
