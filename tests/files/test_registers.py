"""Parcel layers as registers publish them."""

import zipfile

import geopandas as gpd
import parcelcrop
import pytest
from parcelcrop import ParcelCropError
from parcelcrop.core.files import spreadsheets
from parcelcrop.core.files.parcels import read_parcels
from parcelcrop.core.jobs.options import Layer
from shapely import box

CROPS = ["Blé", "Maïs"]
PARCELS = gpd.GeoDataFrame(
    {"crop": CROPS}, geometry=[box(x, 66e5, x + 100, 66e5 + 100) for x in (7e5, 701e3)], crs=2154
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "Région 2024").mkdir()
    return tmp_path / "Région 2024"


def zipped(folder):
    with zipfile.ZipFile(folder.parent / "register.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in folder.rglob("*"):
            archive.write(path, path.relative_to(folder.parent))
    return folder.parent / "register.ZIP"


def assert_whole(source):
    parcels = read_parcels(Layer.parse(source))
    assert list(parcels.field("crop")) == CROPS
    assert parcels.hectares == pytest.approx([1, 1], rel=0.002)


@pytest.mark.parametrize("suffix", ["shp", "gpkg", "geojson", "gdb", "parquet"])
def test_a_layer_in_a_folder_of_a_zip_file(folder, suffix):
    path = folder / f"fields.{suffix}"
    if suffix == "parquet":
        PARCELS.to_parquet(path)
    else:
        PARCELS.to_file(path, driver="OpenFileGDB" if suffix == "gdb" else None)
    (folder / "codes.csv").write_text("code,crop\n1,wheat\n")
    assert_whole(zipped(folder))


def test_a_zipped_shapefile_from_windows(folder):
    PARCELS.to_file(folder / "fields.shp", encoding="cp1252")
    (folder / "fields.cpg").unlink()
    assert_whole(zipped(folder))


def test_an_archive_of_several_layers_needs_a_name(folder):
    PARCELS.to_file(folder / "north.shp")
    PARCELS[:1].to_file(folder / "south.shp")
    with pytest.raises(ParcelCropError, match=r"north\.shp, .*south\.shp.*register\.ZIP\|layer"):
        read_parcels(Layer(zipped(folder)))
    assert_whole(f"{zipped(folder)}|layername=north")
    assert_whole(f"{zipped(folder)}|layername=Région 2024/north.shp")


def test_the_french_register_in_numbered_parts(folder, tmp_path):
    py7zr = pytest.importorskip("py7zr")
    PARCELS.to_file(folder / "PARCELLES_GRAPHIQUES.shp")
    PARCELS[:1].to_file(folder / "ILOTS_ANONYMES.shp")
    with py7zr.SevenZipFile(tmp_path / "rpg.7z", "w") as archive:
        archive.writeall(folder, "RPG")
    content = (tmp_path / "rpg.7z").read_bytes()
    (tmp_path / "rpg.7z.001").write_bytes(content[:300])
    with pytest.raises(ParcelCropError, match="parts is missing"):
        read_parcels(Layer(tmp_path / "rpg.7z.001"))
    (tmp_path / "rpg.7z.002").write_bytes(content[300:])
    assert_whole(tmp_path / "rpg.7z.001")
    assert_whole(tmp_path / "rpg.7z")


@pytest.mark.parametrize(("name", "message"), [("a.rar", "unpack it"), ("a.zip", "cannot be read")])
def test_other_archives_are_refused(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"Rar!\x1a\x07\x00" * 9)
    with pytest.raises(ParcelCropError, match=message):
        read_parcels(Layer(tmp_path / name))


def test_geoarrow_encoding(tmp_path):
    PARCELS.to_parquet(tmp_path / "fields.parquet", geometry_encoding="geoarrow")
    assert_whole(tmp_path / "fields.parquet")


def test_an_empty_layer_is_not_chosen_for_its_name(tmp_path):
    path = tmp_path / "Mainland.gpkg"
    for name, count in (("Mainland", 0), ("crops", 2), ("cover", 1)):
        PARCELS[:count].to_file(path, layer=name)
    with pytest.raises(ParcelCropError, match="holds the layers crops, cover: name one"):
        read_parcels(Layer(path))


def test_the_waypoints_of_a_gps_file_are_its_only_layer_with_features(tmp_path):
    points = gpd.GeoDataFrame({"name": CROPS}, geometry=PARCELS.centroid).to_crs(4326)
    points.to_file(tmp_path / "survey.gpx", driver="GPX")
    assert list(read_parcels(Layer(tmp_path / "survey.gpx")).field("name")) == CROPS


def test_a_register_without_a_crs_is_refused(tmp_path):
    PARCELS.to_file(tmp_path / "fields.shp")
    (tmp_path / "fields.prj").unlink()
    with pytest.raises(ParcelCropError, match="no coordinate reference system"):
        parcelcrop.parcels(parcels=tmp_path / "fields.shp")


def test_a_polish_csv_is_read_in_poland_and_refused_elsewhere(tmp_path, monkeypatch):
    (tmp_path / "fields.csv").write_bytes("parcel_id;crop\n1;Łąka\n".encode("cp1250"))
    monkeypatch.setattr(spreadsheets, "_CODE_PAGE", "cp1252")
    with pytest.raises(ParcelCropError, match="CSV UTF-8"):
        read_parcels(Layer(tmp_path / "fields.csv"))
    monkeypatch.setattr(spreadsheets, "_CODE_PAGE", "cp1250")
    assert list(read_parcels(Layer(tmp_path / "fields.csv")).field("crop")) == ["Łąka"]


@pytest.mark.parametrize("pattern", ["at-*/*.zip", "be-*/*.zip", "fr-*/*.7z.001"])
def test_real_archives(data, pattern):
    if "7z" in pattern:
        pytest.importorskip("py7zr")
    layer = parcelcrop.parcels(parcels=next((data / "registers").glob(pattern)))
    assert len(layer) == 100
    assert (layer["area_ha"] > 0).all()
