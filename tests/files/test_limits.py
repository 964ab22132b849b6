"""Inputs at and past the stated limits, given to the command under a memory cap."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyogrio.raw
import pytest
import shapely

pytestmark = pytest.mark.skipif(not shutil.which("prlimit"), reason="No way to cap memory")

ROWS = [[1, f"2024-0{month}-15", 0.5] for month in range(1, 10)]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def capped(arguments):
    command = ["prlimit", "--data=2500000000", sys.executable, "-P", "-m", "parcelcrop"]
    command += [*arguments.split(), "--output", "out.csv"]
    return subprocess.run(command, capture_output=True, text=True)


def refusal(arguments):
    done = capped(arguments)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def layer(*shapes):
    wkb = shapely.to_wkb(np.array(shapes))
    pyogrio.raw.write("parcels.gpkg", wkb, [], [], geometry_type="Polygon", crs="EPSG:32631")


def workbook():
    book = openpyxl.Workbook()
    for row in [["parcel_id", "date", "NDVI"], *ROWS]:
        book.active.append(row)
    return book


def test_too_many_parcels_are_refused_unread():
    geo = {"primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB"}}}
    table = pa.table({"geometry": pa.repeat(shapely.box(0, 0, 1, 1).wkb, 1_000_000)})
    table = table.replace_schema_metadata({"geo": json.dumps(geo)})
    with pyarrow.parquet.ParquetWriter("many.parquet", table.schema) as writer:
        for _ in range(21):
            writer.write_table(table)
    assert "21,000,000 parcels and the limit is" in refusal("parcels --parcels many.parquet")


def test_too_many_vertices_are_refused():
    layer(shapely.segmentize(shapely.box(500_000, 5_000_000, 500_510, 5_000_510), 0.001))
    assert "vertices and the limit is 2,000,000" in refusal("parcels --parcels parcels.gpkg")


def test_a_scribble_is_named_and_costs_no_other_parcel():
    corner = np.array([500_000, 5_000_000])
    scribble = shapely.Polygon(corner + np.random.default_rng(0).uniform(0, 1000, (3000, 2)))
    layer(scribble, shapely.box(*corner, *corner + 100))
    assert "1 parcels have no usable outline: 1." in capped("parcels --parcels parcels.gpkg").stderr
    assert pd.read_csv("out.csv")["area_ha"].fillna(0).round(2).tolist() == [0, 1]


def test_too_many_dates_for_so_many_parcels_are_refused():
    rng, count = np.random.default_rng(0), 250_000
    days = np.arange("2023-09-01", "2024-12-30", dtype="datetime64[D]")
    bands = {f"B0{number}": np.full(count, 0.2, np.float32) for number in range(1, 10)}
    table = pa.table({"parcel_id": np.arange(count), "date": rng.choice(days, count), **bands})
    pyarrow.parquet.write_table(table, "series.parquet")
    assert "the limit is 1,000,000,000" in refusal("impute --series series.parquet --season 2024")


def test_too_many_columns_are_refused():
    Path("wide.csv").write_text(",".join(f"c{number}" for number in range(100_000)) + "\n")
    assert "100,000 columns and the limit is" in refusal("predict --series wide.csv")


def test_an_exported_outline_may_be_a_very_long_cell():
    table = pd.DataFrame(ROWS, columns=["parcel_id", "date", "NDVI"])
    table.assign(outline=["[1.0, 2.0]" * 20_000] + [""] * 8).to_csv("series.csv", index=False)
    capped("predict --series series.csv")
    assert pd.read_csv("out.csv")["n_obs"].tolist() == [9]


def test_a_sheet_with_a_note_and_a_formatted_far_corner_is_read():
    book = workbook()
    book.active.cell(3, 9, "to check")
    book.active.cell(1_048_576, 16_384).number_format = "0.00"
    book.save("series.xlsx")
    capped("predict --series series.xlsx")
    assert pd.read_csv("out.csv")["n_obs"].tolist() == [9]


def test_a_workbook_that_unpacks_too_far_is_refused():
    workbook().save("series.xlsx")
    with (
        zipfile.ZipFile("series.xlsx", "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet2.xml", "w") as sheet,
    ):
        for _ in range(1025):
            sheet.write(b" " * 2**20)
    assert "more than 1 GB" in refusal("predict --series series.xlsx")
