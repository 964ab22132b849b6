"""The whole chain, from scenes to a crop map."""

import geopandas as gpd
import pandas as pd
import parcelcrop
import pytest
from parcelcrop import ParcelCropError

FIELDS = [
    "parcel_id",
    "crop",
    "confidence",
    "crop_2",
    "conf_2",
    "crop_group",
    "status",
    "n_obs",
    "pixels",
]


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    """The sample as a Shapefile without ids, with a parcel elsewhere and one without outline."""
    folder = tmp_path_factory.mktemp("Données été") / "作物 2024"
    sample = parcelcrop.sample(output=folder)
    parcels = gpd.read_file(sample["PARCELS"])[["declared", "geometry"]]
    parcels.loc[3, "geometry"] = None
    parcels.loc[5, "geometry"] = parcels.translate(50_000)[5]
    parcels.to_file(folder / "parcels.shp")
    inputs = {"scenes": sample["SCENES"], "parcels": folder / "parcels.shp"}
    parcelcrop.extract(**inputs, output=folder / "series.csv")
    result = parcelcrop.classify(**inputs, output=folder / "map.gpkg")
    return folder, inputs, result


def crop_map(path):
    return gpd.read_file(path, layer=0)[FIELDS]


def test_extract_then_predict_equals_classify(season, tmp_path):
    folder, inputs, result = season
    expected = crop_map(result["OUTPUT"])
    assert expected["status"][[3, 5]].tolist() == ["bad_geometry", "no_imagery"]
    assert expected["crop"].nunique() > 4
    for series in (folder / "series.csv", result["SERIES"], result["OUTPUT"]):
        parcelcrop.predict(series=series, parcels=inputs["parcels"], output=tmp_path / "map.gpkg")
        pd.testing.assert_frame_equal(crop_map(tmp_path / "map.gpkg"), expected)


def test_a_crop_map_stands_for_the_series_that_it_was_made_from(season, tmp_path):
    folder, inputs, result = season
    series = f"{folder / 'map.gpkg'}|layername=map"
    for name in ("R&D.gpkg", "second.gpkg", "second.gpkg"):
        output = tmp_path / name
        series = parcelcrop.predict(series=series, parcels=inputs["parcels"], output=output)[
            "OUTPUT"
        ]
        pd.testing.assert_frame_equal(crop_map(series), crop_map(result["OUTPUT"]))


def test_a_copy_of_the_parcels_joins_and_a_shifted_one_is_refused(season, tmp_path):
    folder, inputs, result = season
    parcels = gpd.read_file(inputs["parcels"])

    def predict(layer):
        layer.to_file(tmp_path / "copy.gpkg")
        options = {"parcels": tmp_path / "copy.gpkg", "output": tmp_path / "map.gpkg"}
        return crop_map(parcelcrop.predict(series=folder / "series.csv", **options)["OUTPUT"])

    pd.testing.assert_frame_equal(predict(parcels.to_crs(4326)), crop_map(result["OUTPUT"]))
    for changed in (parcels[1:], parcels[::-1], parcels[20:40]):
        with pytest.raises(ParcelCropError, match="not where the series has those ids"):
            predict(changed)


def test_the_series_can_go_to_a_file_of_its_own(season, tmp_path):
    folder, inputs, _ = season
    result = parcelcrop.classify(**inputs, output=tmp_path / "map.gpkg", series=tmp_path / "s.csv")
    assert result["SERIES"] == str(tmp_path / "s.csv")
    assert (tmp_path / "s.csv").read_bytes() == (folder / "series.csv").read_bytes()


def test_bad_input_gets_one_message_and_leaves_no_output(season, tmp_path):
    _, inputs, _ = season
    (tmp_path / "empty").mkdir()
    gpd.read_file(inputs["parcels"]).set_crs(32721, allow_override=True).to_file(
        tmp_path / "far.gpkg"
    )
    for wrong, message in [
        ({"scenes": tmp_path / "missing"}, "missing does not exist"),
        ({"scenes": tmp_path / "empty"}, "empty"),
        ({"parcels": tmp_path / "far.gpkg"}, r"parcels \(longitude -5.* outside .*longitude \d"),
        ({"season": 1999}, "outside the season of 1999"),
    ]:
        with pytest.raises(ParcelCropError, match=message):
            parcelcrop.classify(**inputs | wrong, output=tmp_path / "out/map.gpkg")
    assert not (tmp_path / "out").exists()
