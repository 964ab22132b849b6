"""Survey points as labels."""

import geopandas
import pandas as pd
import parcelcrop
import pytest
import shapely
from parcelcrop.core.errors import ParcelCropError


@pytest.fixture
def survey(farm):
    """A GPS point in each parcel, in reverse order. The parcels lose their own labels."""
    centres = farm.layer.centroid.to_crs(4326)
    return geopandas.GeoDataFrame({"crop": farm.layer.pop("label")}, geometry=centres)[::-1]


def test_points_train_a_model(farm, survey, run):
    survey.to_file(farm.folder / "survey.geojson")
    outcome = run(
        "train",
        **farm.files(),
        label_points=farm.folder / "survey.geojson",
        label_field="crop",
        method="svm",
        output=farm.folder / "model.onnx",
        validation=farm.folder / "validation.gpkg",
    )
    assert outcome["ACCURACY"] == 1
    assert list(outcome.layer("VALIDATION")["crop"]) == list(farm.named("early", "mid", "late"))


def test_doubtful_points_are_counted_and_label_nothing(farm, survey, run):
    farm.layer["crop"] = farm.named("early", "mid", "late")
    farm.layer.loc[4, "geometry"] = farm.layer.geometry[4] | farm.layer.geometry[3]
    places = [*survey.geometry[[0, 1, 2]], shapely.Point(0, 0)]
    more = geopandas.GeoDataFrame(
        {"crop": ["late", " MID", None, "mid"]}, geometry=places, crs=4326
    )
    outcome = run(
        "evaluate",
        parcels=farm.layer,
        label_points=pd.concat([survey, more]),
        points_field="crop",
        output=farm.folder / "report.html",
    )
    assert outcome["ACCURACY"] == 1
    assert "64 survey points give a label to 58 parcels" in outcome.log
    assert "1 survey points have no label, and are not used (rows 63)" in outcome.log
    assert "1 survey points lie in no parcel, and are not used (rows 64)" in outcome.log
    assert "1 survey points lie in several parcels, and are not used (rows 57)" in outcome.log
    assert "1 parcels hold survey points with different labels, and get no label: 1." in outcome.log


def test_a_spreadsheet_of_positions_is_checked(farm, survey, run):
    table = pd.DataFrame({"Latitude": survey.geometry.y, "Longitude": survey.geometry.x})
    table["seen"] = survey["crop"].where(survey.index != 0, "late")
    table.to_csv(farm.folder / "survey.csv", sep=";", decimal=",", index=False)
    options = {"label_points": farm.folder / "survey.csv", "label_field": "seen"}
    layer = run("check", **farm.files(), **options, output=farm.folder / "checked.gpkg").layer()
    assert list(layer["parcel_id"][layer["verdict"] == "red"]) == [1]


def test_unusable_surveys_are_refused(farm, survey):
    farm.layer["crop"] = "early"
    for points, field, message in (
        (survey.set_geometry(survey.translate(1, 0)), "crop", "No labelled point"),
        (farm.layer, "crop", "not a layer of points"),
        (pd.DataFrame({"crop": ["a", "a"]}), "crop", "not a layer of points"),
        (survey, None, "give --points-field"),
        (None, None, "give --label-field"),
    ):
        with pytest.raises(ParcelCropError, match=message):
            parcelcrop.evaluate(parcels=farm.layer, label_points=points, label_field=field)


def test_points_split_a_report_by_crop(farm, survey, run):
    survey["crop"] = survey["crop"].replace("late", "Hemp")
    options = {"label_points": survey, "points_field": "crop", "output": farm.folder / "a.html"}
    run("inspect", **farm.files(), **options)
    assert "Hemp" in (farm.folder / "a.html").read_text("utf-8")
    with pytest.raises(ParcelCropError, match="give --parcels"):
        run("inspect", series=farm.rows, **options)


def test_corrections_on_a_map_of_points_are_kept(farm, model, run):
    farm.layer = farm.layer.set_geometry(farm.layer.centroid)
    options = farm.files() | {"model": model, "output": farm.folder / "map.geojson"}
    edited = run("predict", **options).layer()
    edited["crop_user"] = edited["parcel_id"].map({3: "early"})
    edited.to_file(options["output"])
    assert list(run("predict", **options).layer()["crop_user"].dropna()) == ["early"]
