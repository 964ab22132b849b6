"""Parcels that hold two crops."""

import geopandas
import numpy as np
import pandas as pd
import parcelcrop
import pytest
import shapely


def mixed(inputs):
    years = parcelcrop.extract(**inputs).groupby("parcel_id")["mixed"].first()
    return years.dropna().to_dict()


def test_a_second_crop_is_found_and_nothing_else(fields):
    wheat, maize, row, column = fields.crop(130), fields.crop(220), fields.row, fields.column
    trees = np.full_like(wheat, 0.8)
    cloud = maize.copy()
    cloud[7, :, :8] = 0.05
    parcels = {
        "halves": np.where(column < 9, wheat, maize),
        "corner": np.where(row + column < 14, wheat, maize),
        "strip": np.where(row < 5, wheat, maize),
        "uniform": wheat,
        "hedge": np.where((column < 2) | (row > 17), trees, wheat),
        "headland": np.where(np.maximum(abs(row - 9.5), abs(column - 9.5)) > 8, trees, maize),
        "weak half": fields.crop(220, np.where(column < 10, 0.55, 1)),
        "missed cloud": cloud,
        "scattered trees": np.where(np.random.default_rng(0).random(row.shape) < 0.3, trees, wheat),
    }
    assert mixed(fields.write(parcels)) == dict.fromkeys(["halves", "corner", "strip"], "2021")


def test_the_southern_growing_season_is_half_a_year_later(fields):
    parcels = {"a": np.where(fields.column < 9, fields.crop(130), fields.crop(220))}
    assert mixed(fields.write(parcels, fields.dates + pd.Timedelta(days=183), 32731)) == {
        "a": "2021"
    }


@pytest.mark.parametrize("suffix", ["csv", "gpkg", "xlsx"])
def test_the_status_is_for_that_season_only(fields, suffix):
    halves = np.where(fields.column < 9, fields.crop(130), fields.crop(220))
    fields.write({"a": fields.crop(220), "b": halves}, fields.dates - pd.Timedelta(days=365))
    inputs = fields.write({"a": halves, "b": fields.crop(220)})
    series = parcelcrop.extract(**inputs, output=fields.folder / f"series.{suffix}")["OUTPUT"]
    for season, expected in ((2020, [False, True]), (2021, [True, False])):
        crops = parcelcrop.predict(series=series, season=season)
        assert list(crops["status"] == "mixed") == expected
        assert not crops["group_ok"][expected].any()
        assert crops["review"][expected].notna().all()


def test_a_mixed_parcel_is_not_green_and_is_not_learnt(farm, run, model):
    farm.rows["mixed"] = np.where(farm.rows["parcel_id"] == 1, "2021", None)
    inputs = farm.files() | {"label_field": "label"}
    checked = parcelcrop.check(**inputs, model=model)
    assert checked.loc[0, ["status", "verdict", "reason_code"]].tolist() == [
        "mixed",
        "yellow",
        "mixed",
    ]
    assert (checked["verdict"][1:] == "green").all()
    assert parcelcrop.refine(**inputs)["status"][0] == "mixed"
    trained = run("train", **inputs, method="knn", output=farm.folder / "model.onnx")
    assert "1 more than one crop" in trained.log


def test_a_box_of_real_countryside_is_mixed_and_few_real_fields_are(data):
    folder = data / "imagery" / "fr-herault-2018"
    fields = geopandas.read_file(folder / "parcels" / "france_data_2018.shp")
    box = shapely.buffer(fields.union_all().centroid, 935, cap_style="square")
    parcels = geopandas.GeoDataFrame(geometry=[box, *fields.geometry], crs=fields.crs)
    found = mixed({"scenes": folder / "scenes", "parcels": parcels, "variables": "NDVI"})
    assert found.pop(1) == "2018"
    assert len(found) <= 0.03 * len(fields)
