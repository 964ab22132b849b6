"""Parcels in, layers out, and nothing lost on the way."""

import datetime
import sqlite3
from contextlib import closing

import geopandas as gpd
import openpyxl
import pandas as pd
import parcelcrop
import pyarrow as pa
import pyogrio
import pytest
from parcelcrop import ParcelCropError
from parcelcrop.core.files import outputs
from parcelcrop.core.files.outputs import ResultLayer, write_layer, write_table
from parcelcrop.core.files.parcels import read_parcels
from parcelcrop.core.jobs import records
from parcelcrop.core.jobs.options import Layer
from shapely import box

NEW = pd.DataFrame({"crop": ["maize", None, "=1+1"]})


def write_parcels(parcels, fields, output, style=None, series=None):
    return write_layer(ResultLayer(parcels, fields, style), output, series)[0]


@pytest.fixture
def layer(tmp_path):
    def write(name="parcels.gpkg", details=None, **fields):
        shapes = [box(0, 0, 100, 100), box(200, 0, 300, 100) | box(400, 0, 500, 100), None]
        shapes = gpd.GeoSeries(shapes, crs=2154).translate(700_000, 6_600_000)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        gpd.GeoDataFrame(fields, geometry=shapes).to_file(tmp_path / name, **details or {})
        return Layer(tmp_path / name)

    return write


@pytest.mark.parametrize("suffix", ["gpkg", "parquet", "geojson", "shp", "csv", "xlsx"])
def test_every_format_keeps_every_parcel_and_its_text_id(layer, tmp_path, suffix):
    parcels = read_parcels(layer(code=["007", "7", "Blé 作物"]), "CODE")
    output = Layer(tmp_path / f"Données été/作物 2024/out.{suffix}")
    again = read_parcels(Layer.parse(write_parcels(parcels, NEW, output)))
    assert again.ids.tolist() == ["007", "7", "Blé 作物"]
    assert again.fields["crop"].to_pylist() == ["maize", None, "=1+1"]
    if suffix not in ("csv", "xlsx"):
        assert again.crs.to_epsg() == 2154
        assert again.hectares[:2] == pytest.approx([1, 2], rel=0.002)


def test_text_is_no_formula_in_a_spreadsheet(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", "-2", "@x"], "n": [-1.5, 2, 3]})
    write_table(table, Layer(tmp_path / "t.csv"))
    write_table(table, Layer(tmp_path / "t.xlsx"))
    assert pd.read_csv(tmp_path / "t.csv")["'=a"].tolist() == ["'=1+1", "-2", "'@x"]
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"].data_type == "s"


def test_fields_keep_their_types_and_clashing_names_are_kept_apart(layer, tmp_path):
    fields = {"whole": pd.array([2**60 + 1, None, 3], "Int64"), "CROP": list("abc")}
    fields |= {"crop_in": list("def"), "sown": [datetime.date(2024, 3, 1)] * 3}
    parcels = read_parcels(layer(details={"use_arrow": True}, **fields))
    write_parcels(parcels, NEW, Layer(tmp_path / "out.gpkg"))
    table = pyogrio.read_arrow(tmp_path / "out.gpkg", read_geometry=False)[1]
    assert table.column_names == ["whole", "CROP_in_in", "crop_in", "sown", "parcel_id", "crop"]
    assert table["whole"].to_pylist() == [2**60 + 1, None, 3]
    assert table["sown"].type == pa.date32()


@pytest.mark.parametrize("fids", [[1, 1, 2], [9, 4, 6], ["a", "b", "c"]])
def test_a_field_named_fid_loses_no_row(layer, tmp_path, fids):
    parcels = read_parcels(layer("in.shp", fid=fids, geom=[1, 2, 3]))
    write_parcels(parcels, NEW, Layer(tmp_path / "out.gpkg"))
    assert gpd.read_file(tmp_path / "out.gpkg")["fid"].tolist() == fids


@pytest.mark.parametrize(
    ("ids", "message"), [(["a", "b", "a"], "repeats the ids a"), ([1, None, 2], r"NULL.* rows 2")]
)
def test_bad_ids_are_listed(layer, ids, message):
    with pytest.raises(ParcelCropError, match=message):
        read_parcels(layer(Parcel_ID=ids))


@pytest.mark.parametrize("declared", [True, False])
def test_a_windows_dbf_keeps_its_accents(layer, declared):
    source = layer("in.shp", {"encoding": "cp1252"}, CODE_CULTU=["Blé", "Maïs", "Pré"])
    if not declared:
        source.path.with_suffix(".cpg").unlink()
    assert read_parcels(source).field("code_cultu").tolist() == ["Blé", "Maïs", "Pré"]


def test_a_new_layer_leaves_the_others_and_an_open_reader_sees_it(layer):
    source = layer(name="farm.gpkg", note=list("abc"))
    with closing(sqlite3.connect(source.path)) as viewer:
        viewer.execute("PRAGMA journal_mode = WAL")
        for _ in range(2):
            address = write_parcels(read_parcels(source), NEW, Layer(source.path, "map"), "<qgis/>")
        assert viewer.execute("SELECT count(*) FROM map").fetchone() == (3,)
        assert viewer.execute("SELECT f_table_name FROM layer_styles").fetchall() == [("map",)]
    assert address == f"{source}|layername=map"
    assert read_parcels(source).field("note").tolist() == list("abc")


def test_edits_saved_while_a_layer_is_written_are_not_lost(layer, monkeypatch):
    source = layer(note=list("abc"))
    write = outputs.write_file

    def edit_meanwhile(*arguments):
        write(*arguments)
        with closing(sqlite3.connect(source.path)) as editor, editor:
            editor.execute("CREATE TABLE notes AS SELECT 'mine'")

    monkeypatch.setattr(outputs, "write_file", edit_meanwhile)
    with pytest.raises(ParcelCropError, match="edits were saved to it"):
        write_table(NEW, Layer(source.path, "table"))
    with closing(sqlite3.connect(source.path)) as reader:
        assert reader.execute("SELECT * FROM notes").fetchall() == [("mine",)]


def test_a_rewritten_map_is_still_the_first_layer_of_its_file(layer, tmp_path):
    parcels, output = read_parcels(layer()), Layer(tmp_path / "map.gpkg")
    for _ in range(2):
        write_parcels(parcels, NEW, output, "<qgis/>", series=NEW)
        assert pyogrio.list_layers(output.path)[0][0] == "map"


def test_a_file_of_several_layers_needs_a_name(layer):
    layer(details={"layer": "north"})
    with pytest.raises(ParcelCropError, match=r"north, south.*layername=north"):
        read_parcels(layer(details={"layer": "south"}))


@pytest.mark.parametrize("name", ["", "|layername=PARCELS"])
def test_the_input_is_never_the_output(layer, tmp_path, name):
    source = layer()
    before = source.path.read_bytes()
    with pytest.raises(ParcelCropError, match="would replace"):
        parcelcrop.extract(scenes=tmp_path, parcels=source.path, output=f"{source}{name}")
    assert source.path.read_bytes() == before


@pytest.mark.parametrize("suffix", ["gpkg", "parquet", "shp"])
def test_a_full_disk_leaves_the_earlier_output(layer, tmp_path, monkeypatch, suffix):
    parcels, output = read_parcels(layer()), Layer(tmp_path / f"out/map.{suffix}")
    write_parcels(parcels, NEW, output)
    before = {path: path.read_bytes() for path in output.path.parent.iterdir()}
    write = outputs.write_file

    def fill_up(*arguments):
        write(*arguments)
        raise OSError("No space left on device")

    monkeypatch.setattr(outputs, "write_file", fill_up)
    with pytest.raises(ParcelCropError, match="disk has room"):
        write_parcels(parcels, NEW[::-1], output)
    assert {path: path.read_bytes() for path in output.path.parent.iterdir()} == before


def test_another_kind_of_file_is_not_taken_for_a_geopackage(tmp_path):
    (tmp_path / "notes.gpkg").write_text("my notes, which are not a database at all" * 9)
    with pytest.raises(ParcelCropError, match="cannot be opened as a GeoPackage"):
        records.layers(tmp_path / "notes.gpkg")
