"""The crop codes and names of other countries, and EuroCrops mappings as legends."""

import geopandas
import pandas as pd
import parcelcrop
import pytest
import shapely
from parcelcrop.core.crops.legends import FOLDER, declared_name, meanings
from parcelcrop.core.files import regions
from parcelcrop.core.terms.code_lists import CODE_LISTS

CROPS = ["winter_wheat", "maize", "grassland", "winter_barley"]
DANISH = [11, 216, 252, 10]
JUTLAND, CHAMPAGNE, KANSAS = (9.2, 56.2), (4.2, 48.9), (-98, 38.5)


def layer(labels, place=CHAMPAGNE):
    x, y = place
    boxes = [shapely.box(x + n / 500, y, x + n / 500 + 0.001, y + 0.001) for n in range(20)]
    return geopandas.GeoDataFrame(
        {"label": labels * 5, "crop": CROPS * 5}, geometry=boxes, crs=4326
    )


def decoded(labels, place=CHAMPAGNE, **options):
    found = parcelcrop.parcels(parcels=layer(labels, place), label_field="label", **options)
    return list(found["decl_crop"][:4].fillna(""))


@pytest.fixture(autouse=True)
def logged(caplog):
    caplog.set_level("INFO", "parcelcrop")


def test_every_list_has_its_files_and_its_region():
    shipped = {path.stem for path in (FOLDER / "eurocrops").glob("*.csv")}
    assert {file for each in CODE_LISTS.values() for file in each.files} == shipped
    assert {each.region for each in CODE_LISTS.values()} <= set(regions.outlines())


@pytest.mark.parametrize(
    "labels",
    [
        ["Winterweizen", "Silomais", "Dauergrünland", "Wintergerste"],
        ["Tarwe, winter-", "Mais, snij-", "Grasland, blijvend", "Gerst, winter-"],
        ["Winter wheat", "Corn", "Pasture", "Winter barley"],
    ],
)
def test_names_are_understood_anywhere(labels):
    assert decoded(labels) == CROPS


@pytest.mark.parametrize("labels", [DANISH, [f"{code}.0" for code in DANISH]])
def test_codes_are_read_with_the_list_of_their_place(labels, caplog):
    assert decoded(labels, JUTLAND) == CROPS
    assert "codes and names of Denmark" in caplog.text


@pytest.mark.parametrize("place", [CHAMPAGNE, KANSAS])
def test_a_number_is_never_guessed_but_the_user_can_name_its_list(place, caplog):
    assert decoded(DANISH, place) == [""] * 4
    assert "Denmark (dk)" in caplog.text and "--code-list" in caplog.text
    assert decoded(DANISH, place, code_list="dk") == CROPS


def test_a_users_own_numbers_are_left_alone():
    assert decoded([1, 2, 3, 4], JUTLAND) == [""] * 4
    assert decoded(DANISH, JUTLAND, code_list="none") == [""] * 4


def test_older_names_and_codes_are_known():
    barley, hemp = meanings(["summer_barley"])[0], meanings(["CNA", "BTH"])[0]
    assert barley == meanings(["spring_barley"])[0] and barley.group
    assert hemp is not None


@pytest.mark.parametrize(
    ("file", "least"),
    [
        ("nl-brp-2023/brpgewaspercelen_definitief_2023.gpkg", 0.9),
        ("be-flanders-2023/Landbouwgebruikspercelen_2023_GPKG.zip", 0.9),
        ("dk-2026/Marker_2026.gpkg", 0.8),
        ("at-2025/inspire_schlaege_2025-1_polygon.gpkg.zip", 0.79),  # 20 are hedges and banks
    ],
)
def test_real_registers_are_decoded_without_any_option(data, file, least):
    assert parcelcrop.parcels(parcels=data / "registers" / file)["decl_name"].notna().mean() > least


HCAT = [
    "winter_common_soft_wheat",
    "green_silo_maize",
    "pasture_meadow_grassland_grass",
    "winter_barley",
]


@pytest.mark.parametrize(
    "legend",
    [
        {"code": DANISH, "crop": HCAT},
        {"original_code": DANISH, "original_name": list("abcd"), "HCAT3_name": HCAT},
    ],
)
def test_a_legend_may_be_a_eurocrops_mapping_or_hold_hcat_names(legend, tmp_path):
    pd.DataFrame(legend).to_csv(tmp_path / "legend.csv", index=False)
    result = parcelcrop.evaluate(
        parcels=layer(DANISH),
        label_field="label",
        predicted_field="crop",
        legend=tmp_path / "legend.csv",
        output=tmp_path / "accuracy.html",
    )
    assert result["ACCURACY"] == 1


def test_messages_keep_the_farmers_own_name(farm):
    assert declared_name(258, meanings([258], code_list="nl")[0]) == "258 (Luzerne)"
    farm.layer["label"] = farm.named("winter wheat", "lucerne", "maize")
    farm.layer.loc[0, "label"] = "lucerne"
    checked = parcelcrop.check(**farm.files(), label_field="label")
    reasons = " ".join(checked["reason"][checked["label"] == "lucerne"])
    assert "Declared lucerne" in reasons and "Declared Grassland" not in reasons
