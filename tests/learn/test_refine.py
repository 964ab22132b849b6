"""`refine`, the review order and the map's final crop. The farm is simulated."""

import geopandas
import numpy as np
import pandas as pd
import parcelcrop
import pyogrio
import pytest
from parcelcrop import ParcelCropError
from parcelcrop.core.crops.labels import Labels
from parcelcrop.core.learn.review import review_order
from parcelcrop.core.learn.support import Support
from parcelcrop.core.train.classes import Classes


@pytest.fixture(scope="module")
def tarn(data):
    """800 real parcels, and a network that was not trained on their region."""
    folder = data / "series" / "fr-tarn-2018"
    parcels = pd.read_parquet(folder / "parcels.parquet").sample(800, random_state=0)
    parcels = parcels[["parcel_id", "crop"]].rename(columns={"crop": "truth"})
    series = pd.read_parquet(folder / "series.parquet")
    model = parcelcrop.load_model(__file__.replace("test_refine.py", "held_out.onnx"))
    return {
        "series": series[series["parcel_id"].isin(parcels["parcel_id"])],
        "parcels": parcels.reset_index(drop=True),
        "model": model,
    }


def errors(crop_map):
    return (crop_map["crop_final"] != crop_map["truth"]).sum()


def correct(path, crops):
    """Set crop_user by parcel id, as QGIS does."""
    layer = pyogrio.read_dataframe(path, layer=path.stem)
    layer["crop_user"] = layer["parcel_id"].map(crops).astype(object).fillna(layer["crop_user"])
    metadata = pyogrio.read_info(path, layer=path.stem)["layer_metadata"]
    pyogrio.write_dataframe(layer, path, layer=path.stem, layer_metadata=metadata)


def test_two_rounds_of_review_beat_correcting_the_least_confident(tarn):
    first = crop_map = parcelcrop.predict(**tarn)
    for _ in range(2):
        asked = crop_map["review"].le(10).fillna(False)
        assert asked.sum() == 10
        crop_map = crop_map.assign(crop_user=crop_map["crop_user"].mask(asked, crop_map["truth"]))
        crop_map = parcelcrop.refine(**tarn | {"parcels": crop_map})
    assert crop_map["crop_user"].notna().sum() == 20
    assert crop_map["review"][crop_map["crop_user"].notna()].isna().all()
    assert errors(crop_map) < errors(first.sort_values("confidence")[20:])
    ok = crop_map[crop_map["status"] == "ok"]
    assert len(ok) > 400
    assert errors(ok) < 0.03 * len(ok)


@pytest.mark.parametrize("count", [1, 150])
def test_crops_that_nobody_labelled_are_kept(tarn, count):
    parcels = tarn["parcels"]
    known = parcels["truth"].where(parcels["truth"] == "grassland").dropna()[:count]
    refined = parcelcrop.refine(
        **tarn | {"parcels": parcels.assign(seen=known)}, label_field="seen"
    )
    assert errors(refined) <= errors(parcelcrop.predict(**tarn)) + 10


@pytest.mark.parametrize("method", ["auto", "transfer"])
def test_training_on_corrections_keeps_every_crop(tarn, method):
    first = parcelcrop.predict(**tarn)
    doubtful = first["confidence"].rank(method="first") <= 20
    corrected = first.assign(crop_user=first["truth"].where(doubtful))
    model = parcelcrop.train(
        **tarn | {"parcels": corrected}, label_field="crop_user", method=method
    )
    assert errors(parcelcrop.predict(**tarn | {"model": model})) <= errors(first)


def test_another_method_refuses_corrections_that_lack_a_crop(tarn):
    first = parcelcrop.predict(**tarn)
    corrected = first.assign(
        crop_user=first["truth"].where(first["truth"].str.startswith("winter"))
    )
    with pytest.raises(ParcelCropError, match="no parcel of grassland, maize.*Refine"):
        parcelcrop.train(
            series=tarn["series"], parcels=corrected, label_field="crop_user", method="svm"
        )


def test_wrong_declarations_are_overruled_and_asked_about_first(tarn):
    parcels = tarn["parcels"]
    declared = parcels["truth"].mask(parcels.index % 10 == 0, np.roll(parcels["truth"], 1))
    wrong = declared != parcels["truth"]
    refined = parcelcrop.refine(
        **tarn | {"parcels": parcels.assign(said=declared)}, label_field="said"
    )
    assert (refined["crop"] == refined["truth"])[wrong].mean() > 0.9
    assert refined["review"][wrong].notna().mean() > 0.95
    assert refined["review"][~wrong].notna().mean() < 0.06


def test_a_saved_model_gives_the_refined_map(tarn, tmp_path):
    parcels = tarn["parcels"]
    seen = parcels["truth"].replace("maize", "Sorghum").where(parcels.index < 120)
    inputs = tarn | {"parcels": parcels.assign(seen=seen)}
    refined = parcelcrop.refine(**inputs, label_field="seen", save_model=tmp_path / "own.onnx")
    again = parcelcrop.predict(**inputs | {"model": tmp_path / "own.onnx"})
    assert (refined["crop"][parcels["truth"] == "maize"] == "Sorghum").mean() > 0.85
    assert (again["crop"] == refined["crop"])[120:].mean() > 0.98
    assert (again["confidence"] - refined["confidence"])[120:].abs().mean() < 0.02
    learnt = parcelcrop.load_model(tmp_path / "own.onnx").training["parcels"]
    assert again["trained"].sum() == again["trained"][:120].sum() == learnt
    assert learnt > 110  # The others may be woods.


def test_a_labelled_parcel_is_predicted_without_its_label(farm):
    farm.layer["label"] = farm.layer["label"].mask(farm.layer.index == 7, "quinoa")
    refined = parcelcrop.refine(**farm.files(), label_field="label")
    assert refined.loc[7, "crop"] == "mid"
    assert "quinoa" not in set(refined["crop"])
    assert list(refined.index[refined["review"].notna()]) == [7]


def test_a_map_is_refined_in_place_from_what_made_it(run, farm, model):
    path = farm.folder / "map.gpkg"
    farm.layer["seen"] = farm.layer["label"].where(farm.crop == 0).replace("early", "first")
    run("refine", **farm.files(), label_field="seen", model=model, output=path)
    correct(path, dict.fromkeys(range(3, 31, 3), "last"))
    before = pyogrio.read_dataframe(path, layer="map")
    outcome = run("refine", series=path, output=path)
    after = outcome.layer()
    assert list(after) == list(before)
    assert list(after["crop_final"]) == list(farm.named("first", "mid", "last"))
    assert (outcome["CHANGED"], outcome["TOTAL"]) == (10, 60)
    assert run("refine", parcels=path, output=path)["CHANGED"] == 0
    np.testing.assert_allclose(after["area_ha"], 1, rtol=0.01)


def test_a_correction_overrules_a_declaration(run, farm):
    path = farm.folder / "map.gpkg"
    run("refine", **farm.files(), label_field="label", output=path)
    correct(path, dict.fromkeys(range(1, 61, 3), "rye"))
    layer = run("refine", series=path, output=path).layer()
    assert list(layer["crop"]) == list(farm.named("rye", "mid", "late"))


def test_survey_points_refine_a_map(farm):
    points = geopandas.GeoDataFrame(farm.layer[["label"]], geometry=farm.layer.centroid)[:9]
    refined = parcelcrop.refine(**farm.files(), label_points=points, points_field="label")
    assert list(refined["crop"][9:]) == list(farm.layer["label"][9:])


def test_numbers_stay_numbers(run, farm):
    farm.layer["label"] = farm.named(1, 5, 28)
    model = parcelcrop.train(**farm.files(), label_field="label", method="svm")
    refined = parcelcrop.refine(**farm.files(), label_field="label", model=model)
    assert refined["crop_final"].tolist() == farm.layer["label"].tolist()


def test_what_cannot_be_refined_is_refused(run, farm, make_farm):
    path = farm.folder / "map.gpkg"
    run("predict", **farm.files(), output=path)
    with pytest.raises(ParcelCropError, match="holds no known crop"):
        run("refine", series=path, output=path)
    with pytest.raises(ParcelCropError, match="nothing to refine"):
        run("refine", output=path)
    correct(path, {1: "rye"})
    later = make_farm(farm.folder / "later", year=2024).files()["series"]
    with pytest.raises(ParcelCropError, match="map of another season"):
        run("refine", series=later, parcels=path, output=farm.folder / "later.gpkg")


def test_the_review_visits_each_cluster_before_the_least_confident_twice():
    rng = np.random.default_rng(0)
    cluster = np.arange(400) % 4
    points = (rng.normal(size=(400, 8)) + 9 * np.eye(8)[cluster]).astype(np.float32)
    doubt = np.where(cluster == 0, 0.8, 0.6)
    order = review_order(points, doubt, np.arange(400) > 3, np.arange(400) == 3)
    assert sorted(order.dropna()) == list(range(1, 397))
    assert sorted(cluster[order.le(3).fillna(False)]) == [0, 1, 2]


def test_support_is_lacking_where_no_example_lies_and_seldom_elsewhere():
    points = np.random.default_rng(0).normal(size=(1000, 6)).astype(np.float32)
    points[800:] += 4
    support = Support.of(points, (np.arange(1000) < 50)[:, None])
    lacking = support.is_lacking(points[50:], np.zeros(950, int))
    assert lacking[750:].mean() > 0.95
    assert lacking[:750].mean() < 0.03


@pytest.mark.parametrize(
    ("label", "crop"),
    [
        ("lucerne", "lucerne"),
        ("triticale", "triticale"),
        ("Fallow", "Fallow"),
        ("Maïs", "maize"),
        ("MIE", "maize"),
        ("potatoes", "potato"),
        ("winter_durum_hard_wheat", "winter_wheat"),
    ],
)
def test_a_label_becomes_a_new_crop_only_if_it_says_more_than_a_known_one(label, crop):
    labels = Labels.of(pd.Series([label]))
    found = Classes.from_labels(
        labels, np.ones(1, bool), parcelcrop.load_model(), None, learn_all=True
    )
    assert np.array(found.classes)[found.allowed[0]].tolist() == [crop]
