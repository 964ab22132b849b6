"""A run may replace its output, but never the user's work in it or beside it."""

import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import geopandas as gpd
import openpyxl
import pandas as pd
import parcelcrop
import pyogrio
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.chart import BarChart
from parcelcrop import ParcelCropError

FORMATS = ("gpkg", "parquet", "geojson", "fgb", "shp", "csv", "xlsx")
JOBS = {
    "predict": {},
    "check": {"label_field": "label"},
    "temporal": {"period": "none", "summaries": "max"},
    "cluster": {"clusters": 3},
    "pca": {"components": 2},
    "events": {},
    "outlook": {},
    "impute": {"method": "linear"},
    "parcels": {},
}


def run_job(name, inputs, output, **more):
    wanted = {"impute": ["series"], "parcels": ["parcels"]}.get(name, inputs)
    options = {key: inputs[key] for key in wanted} | JOBS[name] | more
    return getattr(parcelcrop, name)(**options, output=output)


def read(path):
    if path.suffix == ".parquet":
        with suppress(ValueError):
            return gpd.read_parquet(path)
        return pd.read_parquet(path)
    if path.suffix in (".csv", ".xlsx"):
        return pd.read_csv(path) if path.suffix == ".csv" else pd.read_excel(path, path.stem)
    return pyogrio.read_dataframe(path, layer=path.stem if path.suffix == ".gpkg" else 0)


def edit(path, change):
    """Change a layer as a user's program would, keeping its records."""
    frame = change(read(path))
    if path.suffix == ".xlsx":
        with pd.ExcelWriter(path, mode="a", if_sheet_exists="replace") as book:
            frame.to_excel(book, sheet_name=path.stem, index=False)
    elif path.suffix in (".csv", ".parquet"):
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    else:
        is_package = path.suffix == ".gpkg"
        records = pyogrio.read_info(path, path.stem)["layer_metadata"] if is_package else None
        pyogrio.write_dataframe(frame, path, layer=path.stem, layer_metadata=records)


def typed_in(field, text, parcel=5):
    def change(frame):
        old = (
            frame[field].astype(object) if field in frame else pd.Series(None, frame.index, object)
        )
        return frame.assign(**{field: old.mask(frame["parcel_id"] == parcel, text)})

    return change


def value(path, field, parcel=5):
    frame = read(path)
    return frame.loc[frame["parcel_id"] == parcel, field].iloc[0]


def files_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(scope="module")
def inputs(make_farm, tmp_path_factory):
    return make_farm(tmp_path_factory.mktemp("farm"), count=36).files()


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    made = parcelcrop.sample(output=tmp_path_factory.mktemp("sample"))
    return {"scenes": made["SCENES"], "parcels": made["PARCELS"]}


@settings(max_examples=70)
@given(
    first=st.sampled_from(list(JOBS)),
    second=st.sampled_from(list(JOBS)),
    suffix=st.sampled_from(FORMATS),
    fields=st.sets(st.sampled_from(["crop_user", "visit_note", "yield_mean", "verdict"])),
    neighbour=st.booleans(),
)
def test_the_users_work_survives_or_the_run_is_refused(
    inputs, tmp_path_factory, first, second, suffix, fields, neighbour
):
    output = tmp_path_factory.mktemp("out") / f"out.{suffix}"
    if suffix in ("shp", "fgb") and first == "impute":
        first = "predict"
    run_job(first, inputs, output)
    fields = fields - {"verdict"} if first == "check" else fields
    for field in fields:
        edit(output, typed_in(field, f"my {field}"))
    if neighbour and suffix == "gpkg":
        pyogrio.write_dataframe(pd.DataFrame({"a": ["mine"]}), output, layer="mine")
    if neighbour and suffix == "xlsx":
        with pd.ExcelWriter(output, mode="a") as book:
            pd.DataFrame({"a": ["mine"]}).to_excel(book, sheet_name="mine")
    had_outlines, before = "geometry" in read(output), files_of(output.parent)
    try:
        run_job(second, inputs, output)
    except ParcelCropError:
        assert files_of(output.parent) == before
        assert "impute" in (first, second) or "crop_user" in fields
        return
    after = read(output)
    assert {f"my {field}" for field in fields} <= set(after[after["parcel_id"] == 5].iloc[0])
    assert "geometry" in after or not had_outlines
    if neighbour and suffix in ("gpkg", "xlsx"):
        assert pyogrio.read_dataframe(output, layer="mine").isin(["mine"]).any(axis=None)


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_untouched_result_is_replaced_without_a_trace(inputs, tmp_path, suffix):
    jobs = [job for job in JOBS if job != "impute"]
    for job in [*jobs, jobs[0]]:
        fresh = tmp_path / job / f"out.{suffix}"
        run_job(job, inputs, fresh)
        run_job(job, inputs, tmp_path / fresh.name)
        assert list(read(tmp_path / fresh.name)) == list(read(fresh))


@pytest.mark.parametrize("suffix", ["gpkg", "csv", "xlsx"])
def test_totals_replace_their_own_table_but_no_map_and_no_added_field(inputs, tmp_path, suffix):
    crops, totals = tmp_path / f"crops.{suffix}", tmp_path / f"totals.{suffix}"
    run_job("predict", inputs, crops)
    frame = parcelcrop.predict(**inputs)
    for _ in range(2):
        parcelcrop.summary(parcels=frame, output=totals)
    edit(totals, lambda table: table.assign(subsidy=100))
    before = files_of(tmp_path)
    for output in (crops, totals):
        with pytest.raises(ParcelCropError, match="refused"):
            parcelcrop.summary(parcels=frame, output=output)
    assert files_of(tmp_path) == before


def test_sheets_write_only_the_file_that_was_named(inputs, tmp_path):
    run_job("predict", inputs, tmp_path / "crops.gpkg")
    before = files_of(tmp_path)
    parcelcrop.sheets(parcels=tmp_path / "crops.gpkg", ids="5", output=tmp_path / "sheets.html")
    assert files_of(tmp_path).items() - before.items() == {
        ("sheets.html", (tmp_path / "sheets.html").read_bytes())
    }


@pytest.mark.parametrize("suffix", ["gpkg", "geojson"])
def test_a_map_is_made_again_in_its_own_place(sample, tmp_path, suffix):
    output = tmp_path / f"crops.{suffix}"
    parcelcrop.classify(**sample, output=output)
    edit(output, typed_in("crop_user", "rice"))
    edit(output, typed_in("visit_note", "wet"))
    before = read(output)
    for _ in range(2):
        parcelcrop.predict(series=output, output=output)
    after = read(output)
    assert sorted(after) == sorted(before)
    kept = before.columns.drop(["review", "crop_final"])  # These two follow the correction.
    pd.testing.assert_frame_equal(after[kept], before[kept])
    assert value(output, "crop_final") == "rice"
    assert pd.isna(value(output, "review"))
    parcelcrop.classify(**sample, output=output)
    assert (value(output, "crop_user"), value(output, "visit_note")) == ("rice", "wet")


@pytest.mark.parametrize("job", ["temporal", "cluster", "impute", "parcels"])
def test_another_job_does_not_replace_a_corrected_map(inputs, tmp_path, job):
    output = tmp_path / "map.gpkg"
    run_job("predict", inputs, output)
    edit(output, typed_in("crop_user", "rice"))
    before = output.read_bytes()
    with pytest.raises(ParcelCropError, match="would lose"):
        run_job(job, inputs, output)
    assert output.read_bytes() == before


@pytest.mark.parametrize(("name", "own"), [("farm.geojson", None), ("farm.gpkg", "farm_series")])
def test_the_series_of_a_map_replaces_no_series_of_the_users(sample, tmp_path, name, own):
    path = tmp_path / (name if own else "farm_series.gpkg")
    parcelcrop.extract(**sample, variables="B11", output=f"{path}|layername=farm_series")
    before = pyogrio.read_dataframe(path, layer="farm_series")
    for _ in range(2):
        stored = parcelcrop.classify(**sample, output=tmp_path / name)["SERIES"]
    pd.testing.assert_frame_equal(pyogrio.read_dataframe(path, layer="farm_series"), before)
    assert "farm_parcelcrop_series" in stored
    parcelcrop.predict(series=tmp_path / name, output=tmp_path / "again.csv")


def test_files_beside_the_output_stay_unless_we_wrote_them(inputs, tmp_path):
    own = {"map.qml": b"<!DOCTYPE qgis>", "map_check.html": b"<p>Notes", "yields.dbf": b"rows"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    reports = {run_job("check", inputs, tmp_path / "map.geojson")["REPORT"] for _ in range(2)}
    with pytest.raises(ParcelCropError, match="yields.dbf"):
        run_job("predict", inputs, tmp_path / "yields.shp")
    assert reports == {str(tmp_path / "map_check_2.html")}
    assert own.items() <= files_of(tmp_path).items()


def test_a_workbook_keeps_its_corrections_and_other_sheets(inputs, tmp_path):
    output = tmp_path / "farm.xlsx"
    run_job("predict", inputs, output)
    edit(output, typed_in("crop_user", "rice"))
    book = openpyxl.load_workbook(output)
    book.create_sheet("Totals")["A1"] = "=COUNTA(farm!A:A)"
    book.save(output)
    assert run_job("predict", inputs, output)["OUTPUT"] == f"{output}|layername=farm"
    run_job("temporal", inputs, f"{output}|layername=new")
    book = openpyxl.load_workbook(output)
    assert book.sheetnames == ["farm", "Totals", "new"]
    assert book["Totals"]["A1"].value == "=COUNTA(farm!A:A)"
    assert value(output, "crop_user") == "rice"


@pytest.mark.parametrize("work", ["chart", "formula", "note"])
def test_what_a_workbook_cannot_keep_is_a_refusal(inputs, tmp_path, work):
    output = tmp_path / "farm.xlsx"
    run_job("predict", inputs, output)
    book = openpyxl.load_workbook(output)
    if work == "chart":
        book.create_sheet("Charts").add_chart(BarChart())
    else:
        book.active["Z3" if work == "note" else "A3"] = "call back" if work == "note" else "=B3*2"
    book.save(output)
    before = output.read_bytes()
    with pytest.raises(ParcelCropError, match="would be lost"):
        run_job("predict", inputs, output)
    assert output.read_bytes() == before


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_output_that_cannot_be_read_is_not_taken_for_empty(inputs, tmp_path, suffix):
    output = tmp_path / f"map.{suffix}"
    run_job("predict", inputs, output)
    edit(output, typed_in("crop_user", "rice"))
    content = output.read_bytes()
    output.write_bytes(content + b"a row,cut short\n" if suffix == "csv" else content[:70])
    before = files_of(tmp_path)
    with pytest.raises(ParcelCropError, match="cannot be"):
        run_job("predict", inputs, output)
    assert files_of(tmp_path) == before


def test_edits_of_a_copied_field_or_an_outline_are_not_overwritten(farm, tmp_path):
    farm.layer["comment"] = ["old", *[None] * 59]
    inputs, output = farm.files(), tmp_path / "map.gpkg"
    run_job("predict", inputs, output)
    edit(output, typed_in("comment", "flooded"))
    run_job("predict", inputs, output)
    assert value(output, "comment") == "flooded"
    edit(output, typed_in("label", "rice"))
    with pytest.raises(ParcelCropError, match=r"edits of the field label.*\(5\)"):
        run_job("predict", inputs, output)

    output = tmp_path / "redrawn.gpkg"
    run_job("predict", inputs, output)
    edit(output, lambda frame: frame.set_geometry(frame.buffer((frame.index == 3) * 8.0)))
    with pytest.raises(ParcelCropError, match=r"outlines that the parcel layer lacks \(rows 4\)"):
        run_job("predict", inputs, output)


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "csv"])
def test_a_changed_input_replaces_the_copies_of_it(farm, tmp_path, suffix):
    output = tmp_path / f"map.{suffix}"
    run_job("predict", farm.files(), output)
    farm.layer = farm.layer[:30].assign(label="rice").set_geometry(farm.layer[:30].translate(900))
    run_job("predict", farm.files(), output)
    assert read(output)["label"].tolist() == ["rice"] * 30


def test_a_layer_that_we_did_not_write_is_all_the_users(inputs, tmp_path):
    output = tmp_path / "hedges.geojson"
    gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=4326).to_file(output)
    with pytest.raises(ParcelCropError, match="outlines"):
        run_job("predict", inputs, output)


def test_a_correction_in_a_table_does_not_follow_a_row_number(sample, tmp_path):
    layer = gpd.read_file(sample["parcels"]).drop(columns="parcel_id")
    output, parcels = tmp_path / "map.csv", tmp_path / "parcels.gpkg"
    layer.to_file(parcels)
    for _ in range(2):
        parcelcrop.classify(scenes=sample["scenes"], parcels=parcels, output=output)
        edit(output, typed_in("crop_user", "rice"))
    layer[::-1].to_file(parcels)
    with pytest.raises(ParcelCropError, match="corrections for parcels"):
        parcelcrop.classify(scenes=sample["scenes"], parcels=parcels, output=output)


WAIT_THEN_WRITE = """
import pathlib, sys, time, pyogrio, parcelcrop
series, output, name, other = sys.argv[1:]
write = pyogrio.write_arrow
def meet_the_other_run(*arguments, **keywords):
    write(*arguments, **keywords)
    pathlib.Path(output + name).touch()
    for _ in range(600):
        if pathlib.Path(output + other).exists():
            break
        time.sleep(0.05)
pyogrio.write_arrow = meet_the_other_run
parcelcrop.predict(series=series, output=f"{output}|layername={name}")
"""


@pytest.mark.parametrize("exists", [False, True])
def test_of_two_runs_at_once_each_that_succeeds_has_its_layer(inputs, tmp_path, exists):
    output = tmp_path / "both.gpkg"
    if exists:
        run_job("predict", inputs, output)
    command = [sys.executable, "-P", "-c", WAIT_THEN_WRITE, inputs["series"], output]
    runs = {
        a: subprocess.Popen([*command, a, b], stderr=subprocess.DEVNULL) for a, b in ("ab", "ba")
    }
    succeeded = {name for name, process in runs.items() if process.wait() == 0}
    with closing(sqlite3.connect(output)) as database:
        written = {name for (name,) in database.execute("SELECT table_name FROM gpkg_contents")}
    assert succeeded and succeeded <= written
