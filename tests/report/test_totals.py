"""`summary`, and the list of visits of `check`."""

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import parcelcrop
import pytest
import shapely
from parcelcrop import ParcelCropError

SPLIT = ["reliable_ha", "corrected_ha", "uncertain_ha", "no_crop_ha"]


@pytest.fixture
def crops():
    """Five parcels in a row, of 1 to 5 ha, in a projection that keeps areas."""
    west = 4_000_000 + 1000 * np.arange(5)
    return gpd.GeoDataFrame(
        {
            "farm": ["=1+1", "=1+1", "B", "B ", None],
            "crop": ["maize", "maize", "maize", "rice", None],
            "status": ["ok", "uncertain", "ok", "unfamiliar", "too_cloudy"],
            "crop_user": [None, " ", "hemp", None, None],
        },
        geometry=shapely.box(west, 3_000_000, west + 100 * np.arange(1, 6), 3_000_100),
        crs=3035,
    )


def test_totals_use_corrections_and_lose_no_parcel(crops):
    table = parcelcrop.summary(parcels=crops, group_field="farm").round(2).fillna("")
    assert table[["farm", "crop", "parcels", "area_ha", *SPLIT]].to_numpy().tolist() == [
        ["=1+1", "maize", 2, 3, 1, 0, 2, 0],
        ["B", "hemp", 1, 3, 0, 3, 0, 0],
        ["B", "", 1, 4, 0, 0, 0, 4],
        ["", "", 1, 5, 0, 0, 0, 5],
    ]


@pytest.mark.parametrize("named", [{}, {"group_field": "name"}, {"areas_field": "name"}])
def test_a_parcel_across_two_areas_is_shared_out_and_counted_once(crops, named):
    edges = [3_999_000, 4_001_050, 4_002_900]
    boxes = shapely.box(edges[:2], 2_999_900, edges[1:], 3_000_200)
    areas = gpd.GeoDataFrame({"name": ["west", "east"]}, geometry=boxes, crs=3035).to_crs(4326)
    table = parcelcrop.summary(parcels=crops, areas=areas, **named)
    sums = table.fillna("outside").groupby("name")[["parcels", "area_ha"]].sum().round(2)
    assert sums.T.to_dict("list") == {"west": [1, 1.5], "east": [2, 4.5], "outside": [2, 9]}


def test_bad_inputs_are_named(crops):
    for options, message in (
        ({"parcels": crops.drop(columns="status")}, "not a crop map"),
        ({"areas": crops.set_geometry(crops.centroid)}, "no polygons"),
        ({"areas": crops.set_geometry(crops.translate(0, 9000))}, "No parcel"),
        ({"group_field": "owner"}, "owner"),
    ):
        with pytest.raises(ParcelCropError, match=message):
            parcelcrop.summary(**{"parcels": crops} | options)


def test_a_workbook_keeps_text_and_the_users_work(crops, tmp_path, monkeypatch):
    path = tmp_path / "totals.xlsx"
    options = {"parcels": crops, "group_field": "farm", "output": path}
    parcelcrop.summary(**options)
    assert pd.read_excel(path)["area_ha"].sum() == pytest.approx(15, abs=0.01)
    book = openpyxl.load_workbook(path)
    assert (book["totals"]["A2"].value, book["totals"]["A2"].data_type) == ("=1+1", "s")
    assert ("All", "Total", 5) in [row[:3] for row in book.active.values]
    book.create_sheet("mine")["A1"] = "=SUM(totals!E:E)"
    book.save(path)

    monkeypatch.setenv("PARCELCROP_LANGUAGE", "fr")
    parcelcrop.summary(**options)
    book = openpyxl.load_workbook(path)
    assert set(book.sheetnames) == {"mine", "totals", "totals à imprimer"}
    assert book["mine"]["A1"].value == "=SUM(totals!E:E)"
    assert ("=1+1", "Maïs", 2) in [row[:3] for row in book.active.values]
    book.active["K9"] = "call the farmer"
    book.save(path)
    with pytest.raises(ParcelCropError) as raised:
        parcelcrop.summary(**options)
    assert raised.value.code == "sheet_edited"
    assert openpyxl.load_workbook(path).active["K9"].value == "call the farmer"


@pytest.fixture
def declared(make_farm, tmp_path):
    """Three wrong declarations: one parcel of 4 ha on farm 1, and two of 1 ha on farm 0."""
    farm = make_farm(tmp_path, count=120)
    farm.layer["farm"] = np.arange(120) // 30
    farm.layer.loc[[0, 3, 30], "label"] = "late"
    farm.layer.loc[30, "geometry"] = farm.layer.geometry[30].buffer(50, join_style="mitre")
    options = {"label_field": "label", "false_alarms": 5, "output": tmp_path / "checked.gpkg"}
    return farm.files() | options


def test_visits_are_grouped_by_farm_and_ranked_by_the_hectares_at_stake(declared, browse, tmp_path):
    result = parcelcrop.check(**declared)
    visits = pd.read_csv(result["VISITS"])
    assert len(visits) == result["RED"] + result["YELLOW"]
    red = visits[visits["verdict"] == "red"]
    assert red["farm"].tolist() == [1, 0, 0]
    assert (red["parcel_id"].iloc[0], red["rank"].tolist()) == (31, [1, 2, 3])
    assert red["at_stake_ha"].round().tolist() == [4, 1, 1]

    shown = browse(tmp_path / "checked_check.html")
    assert [row["Parcel"] for row in shown.table("Doubt")] == list(map(str, visits["parcel_id"]))
    assert "pattern" in shown.tags  # the map
    for fact in ("2021", "series.parquet", "parcels.gpkg", "pretrained model", "ParcelCrop 0."):
        assert fact in shown.text

    assert parcelcrop.check(**declared)["VISITS"] == result["VISITS"]
    visits.assign(visited="yes").to_csv(result["VISITS"], index=False)
    assert parcelcrop.check(**declared)["VISITS"].endswith("checked_visits_2.csv")
    assert "visited" in pd.read_csv(result["VISITS"])


def test_the_report_and_the_visits_are_french_and_the_map_is_not(
    declared, browse, tmp_path, monkeypatch
):
    monkeypatch.setenv("PARCELCROP_LANGUAGE", "fr")
    result = parcelcrop.check(**declared, visits=tmp_path / "visits.xlsx")
    first = browse(tmp_path / "checked_check.html").table("Doute")[0]
    assert (first["Verdict"], first["Hectares"][:2]) == ("Rouge", "4,")
    assert "ressemble" in first["Raison"]
    assert parcelcrop.read_layer(result["VISITS"])["reason"][0] == first["Raison"]
    assert "looks like" in parcelcrop.read_layer(result["OUTPUT"])["reason"][30]
