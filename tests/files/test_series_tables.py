"""Series tables as people and other tools save them."""

import contextlib
import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from parcelcrop import ParcelCropError
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.files.outputs import write_table
from parcelcrop.core.files.tables import read_table
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.series.reading import read_series
from parcelcrop.core.series.season import harvest_year, in_season
from parcelcrop.core.terms.season import Season

CLEAN = """parcel_id,date,B04,NDVI
007,2024-03-02,0.05,0.75
007,2024-04-15,0.125,-0.25
Pré,2024-03-02,0.25,
"""
FRENCH = CLEAN.replace(",", ";").replace(".", ",")


def dated(first, second, text=CLEAN):
    return text.replace("2024-03-02", first).replace("2024-04-15", second)


@pytest.fixture
def read(tmp_path):
    def run(content):
        path = tmp_path / "series.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_series(Layer(path))

    return run


def assert_clean(series):
    assert series.ids.tolist() == ["007", "Pré"]
    assert series.parcel.tolist() == [0, 0, 1]
    assert series.date.astype(str).tolist() == ["2024-03-02", "2024-04-15", "2024-03-02"]
    np.testing.assert_allclose(series.central("B04"), [0.05, 0.125, 0.25])
    np.testing.assert_allclose(series.central("NDVI"), [0.75, -0.25, np.nan])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        FRENCH.replace("\n", "\r\n").encode("cp1252"),
        "sep=;\n" + FRENCH,
        "Farm export, 2024\n\n" + CLEAN + "\n,,,\n",
        "Relevé;;;\nExporté le;02/01/2025;;\n;;;\n" + FRENCH.replace("\n007", "\n;;;\n007"),
        CLEAN.replace("parcel_id,date,B04,NDVI", "Parcel ID, DATE ,b4,ndvi_Median"),
        CLEAN.replace(",\n", ",NA\n"),
        CLEAN.replace(",\n", ",-9999\n"),
        CLEAN.replace("\n", ",\n"),
        dated("02/03/2024", "15/04/2024", FRENCH),
        dated("3/2/2024 10:50", "4/15/24"),
        dated("02.03.2024", "15.04.2024"),
        dated("20240302", "20240415T105031"),
        dated("2024-03-02T00:00:00Z", "15 Apr 2024"),
        dated("2024-03-01T20:00:00-04:00", "1713178231"),
        dated("45353", "1713178231000"),
        CLEAN.replace("0.05", "500").replace("0.125", "1250").replace(",0.25,", ",2500,"),
    ],
)
def test_a_csv_as_people_save_it(read, content):
    assert_clean(read(content))


@pytest.mark.parametrize("header", ["", "Title\n\n", "Title,,\n", "Saved on,2025-01-02,\n"])
@pytest.mark.parametrize("first", ["", "id"])
def test_the_header_of_a_narrow_table(tmp_path, header, first):
    path = tmp_path / "labels.csv"
    path.write_text(f"{header}{first},truth,guess\n0,A,A\n1,A,B\n2,,B\n3,B,B\n")
    assert read_table(Layer(path))["truth"].to_pylist() == ["A", "A", None, "B"]


def test_a_workbook_with_a_title(tmp_path):
    book = openpyxl.Workbook()
    table = pd.read_csv(io.StringIO(CLEAN), dtype={"parcel_id": str}, parse_dates=["date"])
    for row in [["Season 2024"], [], list(table), *table.replace(np.nan, None).values.tolist()]:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(tmp_path / "series.xlsx")
    assert_clean(read_series(Layer(tmp_path / "series.xlsx")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (dated("02/03/2024", "05/04/2024"), "whether the day or the month comes first"),
        (dated("2024-03-02", "2024-13-45"), "'2024-13-45' in the column date is not a date"),
        (dated("2024-03-02", ""), "row 2 .* has values but no date"),
        (CLEAN.replace("0.125", "cloud"), "'cloud' in the column B04 is not a number"),
        ('parcel_id,date,B08\n1,2024-03-02,"2,345"\n1,2024-03-09,987\n', "thousands separator"),
        (CLEAN.replace("0.125", "0,125"), "beyond the header"),
        (CLEAN.replace(",\n", "\n"), "'Pré,2024-03-02,0.25' does not have 4 columns"),
        (CLEAN.replace("date", "when"), "--date-field.*when"),
        (CLEAN.replace("NDVI", "B4"), "B04 and B4 .* mean the same"),
        ("parcel_id,date,B04\n1,2024-03-02,12\n", "0 to 1, or multiplied by 10,000"),
        ("parcel_id,date,area\n1,2024-03-02,1.5\n", "no column of observations"),
        (CLEAN + "Total,,0.425,0.5\n", "'Total', and is no parcel"),
        ("", "is empty"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(read, content, message):
    with pytest.raises(ParcelCropError, match=message):
        read(content)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text(',;"\n\r\t-./09eé\0', max_size=3))))
def test_a_mangled_table_is_read_or_refused_but_never_crashes(read, edits):
    text = CLEAN
    for place, new in edits:
        text = text[:place] + new + text[place + 1 :]
    with contextlib.suppress(ParcelCropError):
        series = read(text)
        assert not np.isnat(series.date).any()
        assert (np.diff(series.parcel) >= 0).all()


def test_an_outlier_does_not_change_the_scale(read):
    assert read(CLEAN.replace("0.125", "6.5")).central("B04").tolist() == pytest.approx(
        [0.05, np.nan, 0.25], nan_ok=True
    )


@pytest.mark.parametrize("region", ["fr-brittany-2018", "dk-2017-l1c", "fr-corsica-2022"])
def test_real_tables_in_stored_numbers_and_with_the_offset_left_in(data, tmp_path, region):
    source, copy = Layer(data / "series" / region / "series.parquet"), Layer(tmp_path / "s.parquet")
    table = pd.read_parquet(source.path).set_index(["parcel_id", "date"]) * 10_000
    table.reset_index().to_parquet(copy.path)
    expected = read_series(source).central("B04")
    np.testing.assert_allclose(read_series(copy).central("B04"), expected, atol=1e-6)
    (table + 1000).reset_index().to_parquet(copy.path)
    with pytest.raises(ParcelCropError, match="still hold Sentinel-2's offset: subtract 1000"):
        read_series(copy)


def test_repeated_rows_are_merged_by_their_pixels(read):
    series = read(
        "parcel_id,date,pixels,B04\n1,2024-05-01,30,0.1\n2,2024-05-01,5,0.5\n1,2024-05-01,10,0.2"
    )
    assert series.central("B04").tolist() == pytest.approx([0.125, 0.5])
    assert series.facts["pixels"].tolist() == [30, 5]


@pytest.mark.parametrize("suffix", ["gpkg", "parquet", "csv", "xlsx"])
def test_a_stored_series_reads_back_whole(read, tmp_path, suffix):
    rows = "1,2024-05-01,30,0.1234567,,3.123456,43.5,true\n2,,,,too_small,3.2,43.125,false"
    series = read(f"parcel_id,date,pixels,B04_median,status,parcel_lon,parcel_lat,narrow\n{rows}")
    again = read_series(
        Layer.parse(write_table(series.batches(), Layer(tmp_path / f"out.{suffix}")))
    )
    assert again.batch().equals(series.batch())
    assert again.facts["status"].tolist() == [None, "too_small"]
    assert again.facts["narrow"].tolist() == [True, False]


def season_of(read, first, last, **options):
    days = pd.date_range(first, last, freq="10D")
    series = read("parcel_id,date,NDVI\n" + "".join(f"1,{day:%F},0.5\n" for day in days))
    return in_season(series, Season(**options), Feedback())


@pytest.mark.parametrize(
    ("first", "last", "year"),
    [
        ("2017-08-04", "2018-11-27", 2018),
        ("2023-09-01", "2024-03-20", 2024),
        ("2023-09-01", "2024-02-10", 2024),
        ("2024-04-01", "2024-05-20", 2024),
        ("2024-03-01", "2025-02-20", 2024),
    ],
)
def test_the_season_is_the_year_of_the_growing_season(read, first, last, year):
    assert harvest_year(season_of(read, first, last).origin).tolist() == [year]


def test_two_whole_seasons_need_a_choice(read):
    with pytest.raises(ParcelCropError, match="2023, 2024.*--season"):
        season_of(read, "2023-03-01", "2024-10-30")
    series = season_of(read, "2023-03-01", "2024-10-30", year=2024)
    assert (series.date[0].item(), series.day[0]) == (datetime.date(2023, 9, 7), 6)


def test_another_calendar(read):
    series = season_of(read, "2024-03-01", "2025-04-30", start="03-01")
    assert (harvest_year(series.origin)[0], series.day[0]) == (2024, 0)
