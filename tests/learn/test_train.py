from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.jobs.train import METHODS as OFFERED
from parcelcrop.core.learn.model import load_model
from parcelcrop.core.train import fitting
from parcelcrop.core.train.methods import METHODS, Head
from parcelcrop.core.train.validation import assign_folds, blend_weights, ok_threshold
from scipy.special import softmax


@pytest.fixture
def train(run, farm):
    usual = {"label_field": "label", "method": "least-squares", "output": farm.folder / "m.onnx"}
    return lambda **more: run("train", **farm.files() | usual | more)


@pytest.fixture
def predict(run, farm):
    def predict(on=farm):
        output = on.folder / "map.gpkg"
        return run("predict", **on.files(), model=farm.folder / "m.onnx", output=output).layer()

    return predict


@pytest.mark.parametrize("method", OFFERED)
def test_each_method_predicts_another_year_on_other_dates(farm, make_farm, train, predict, method):
    if method in fitting.NETWORKS:
        pytest.importorskip("torch")
    outcome = train(method=method, folds=2, steps=60)
    assert outcome["ACCURACY"] > 0.9
    assert Path(outcome["REPORT"]).parent == farm.folder
    later = predict(make_farm(farm.folder / "later", year=2024, step=9, seed=2))
    assert (later["crop"] == later["label"]).mean() > 0.9
    assert not later["trained"].any()


@pytest.mark.parametrize(
    "names", [(1, 5, 28), ("BTH", "Maïs", "d'hiver"), ("01", "1", "001"), (0.5, 1.5, 2.0)]
)
def test_labels_come_back_in_their_own_type(farm, train, predict, names):
    truth = farm.named(*names)
    farm.layer["label"] = truth.copy()
    farm.layer.loc[:5, "label"] = None
    farm.layer.loc[6, "label"] = rare = names[0] * 9
    outcome = train()
    assert f"does not learn them: {rare} (1)" in outcome.log
    assert [type(name) for name in load_model(outcome["OUTPUT"]).classes] == [type(names[0])] * 3
    layer = predict()
    assert list(layer["crop"]) == list(truth)
    assert list(layer["trained"]) == [False] * 7 + [True] * 53


def test_a_legend_or_the_register_codes_merge_labels(run, farm, train, predict):
    farm.layer["label"] = np.tile(["BTH", "TTH", "MIS", "BDH", "TTH", "MIE"], 10)
    model = load_model(train(merge_codes=True)["OUTPUT"])
    assert dict(zip(model.classes, model.groups, strict=True)) == {
        "Winter triticale": "winter_cereal",
        "maize": "summer_crop",
        "winter_wheat": "winter_cereal",
    }
    legend = farm.folder / "legend.csv"
    legend.write_text("code,crop\nBTH,straw\nBDH,straw\nTTH,straw\nMIS,corn\nMIE,corn\n")
    outcome = train(legend=legend, validation=farm.folder / "held.gpkg")
    assert set(predict()["crop"]) == {"straw", "corn"}
    options = {"label_field": "label", "legend": legend, "output": farm.folder / "r.html"}
    assert run("evaluate", parcels=outcome["VALIDATION"], **options)["ACCURACY"] == 1


def test_small_and_unseen_parcels_are_not_trained_on(farm, train):
    farm.rows = farm.rows[farm.rows["parcel_id"] != 1]
    farm.rows.loc[farm.rows["parcel_id"].isin([2, 3]), "pixels"] = 9
    outcome = train(validation=farm.folder / "held.gpkg")
    assert "2 too small (under 10 pixels), 1 no imagery" in outcome.log
    assert list(outcome.layer("VALIDATION")["parcel_id"]) == list(range(4, 61))


def test_too_few_classes_leave_no_output(farm, train):
    farm.layer["label"] = ["rye"] * 59 + ["oats"]
    with pytest.raises(ParcelCropError, match="two classes.*oats: 1, rye: 59"):
        train()
    assert not list(farm.folder.glob("m*"))


def test_random_labels_get_chance_accuracy_and_no_confidence(farm, train, predict):
    farm.layer["label"] = np.random.default_rng(1).permutation(farm.layer["label"])
    outcome = train(method="auto", folds=3, validation=farm.folder / "held.gpkg")
    held = outcome.layer("VALIDATION")
    assert outcome["ACCURACY"] == (held["crop"] == held["reference"]).mean() < 0.55
    assert "ok" not in set(held["status"])
    assert (predict()["status"] == "ok").mean() < 0.1


def test_a_fold_is_predicted_without_its_own_parcels(farm, train, monkeypatch):
    taught, tested = [], []

    def spy(training):
        head = METHODS["knn"](training)
        seen = {row.tobytes() for row in (*training.features, *training.unlabelled)}
        taught.append(len(seen))

        def logits(rows):
            tested.extend(row.tobytes() in seen for row in rows)
            return head.logits(rows)

        return Head(head.add_to_graph, logits)

    monkeypatch.setitem(METHODS, "transfer", spy)
    farm.layer.loc[30:, "label"] = None
    train(method="transfer")
    assert tested == [False] * 30
    assert max(taught) == 60


def test_neighbours_share_a_fold():
    rng = np.random.default_rng(0)
    village = np.repeat(np.arange(60), 10)
    positions = rng.uniform((1, 45), (2, 46), (60, 2))[village] + rng.normal(0, 1e-5, (600, 2))
    folds, side = assign_folds(village % 3, positions, 5, 0)
    assert pd.Series(folds).groupby(village).nunique().max() == 1
    assert side >= 4
    assert np.bincount(folds).min() > 60


def test_filled_rows_change_nothing(farm, train):
    plain = train(validation=farm.folder / "a.gpkg").layer("VALIDATION")
    invented = farm.rows.assign(date=farm.rows["date"] + pd.Timedelta(days=3), B08=0.9, filled=True)
    farm.rows = pd.concat([farm.rows.assign(filled=False), invented])
    filled = train(validation=farm.folder / "b.gpkg").layer("VALIDATION")
    pd.testing.assert_frame_equal(plain, filled)


def test_a_transfer_model_needs_its_bands_and_doubts_a_short_season(farm, train, predict):
    train(method="transfer")
    whole = predict()
    farm.rows = farm.rows[farm.rows["date"] < "2021-06-01"]
    short = predict()
    assert (short["confidence"] < whole["confidence"]).all()
    assert "ok" not in set(short["status"])
    farm.rows = farm.rows.drop(columns="B08")
    with pytest.raises(ParcelCropError, match="needs B08"):
        predict()


def test_auto_does_without_the_pretrained_model_where_it_cannot_read_the_series(farm, train):
    farm.rows = farm.rows.drop(columns="B04")
    outcome = train(method="auto", folds=2)
    assert outcome["ACCURACY"] > 0.9
    assert "pretrained model is not used" in outcome.log
    with pytest.raises(ParcelCropError, match="needs NDVI"):
        train(method="transfer")


def test_a_network_without_pytorch_says_what_to_do(train, monkeypatch):
    monkeypatch.setattr(fitting, "find_spec", lambda name: None)
    with pytest.raises(ParcelCropError, match="needs PyTorch.*set-up"):
        train(method="lstm")
    assert train(method="transfer")["ACCURACY"] > 0.9


def test_a_blend_follows_the_better_method_and_is_calibrated():
    rng = np.random.default_rng(0)
    true, noise = rng.normal(0, 2, (2, 4000, 4))
    labels = (true + rng.gumbel(size=true.shape)).argmax(axis=1)
    weights = blend_weights(np.stack([noise, 3 * true]), labels, np.array([0.8, 0.2]))
    assert weights == pytest.approx([0, 1 / 3], abs=0.03)
    overconfident = softmax(1.6 * true, axis=1)
    reliable = overconfident.max(axis=1) >= ok_threshold(overconfident, labels)
    assert (true.argmax(axis=1) == labels)[reliable].mean() > 0.945


def test_a_blend_on_very_many_parcels_keeps_its_small_classes(farm, train, monkeypatch):
    monkeypatch.setattr(fitting, "MAX_BLENDED", 30)
    monkeypatch.setattr(fitting, "_SMALL_CLASS", 6)
    farm.layer.loc[(farm.crop == 2) & (farm.layer.index > 18), "label"] = None
    outcome = train(method="auto", folds=2, validation=farm.folder / "held.gpkg")
    held = outcome.layer("VALIDATION")
    assert "The blend learns from a random" in outcome.log
    assert len(held) == 46
    assert (held["crop"] == held["reference"]).all()


def test_a_crop_that_nobody_labelled_is_seldom_ok_and_spares_the_others(run, data, tmp_path):
    folder = data / "series/fr-brittany-2018"
    parcels = pd.read_parquet(folder / "parcels.parquet")
    labelled = parcels[parcels["crop"] != "grassland"].groupby("crop").head(50)
    labelled.to_parquet(tmp_path / "labelled.parquet")
    series = {"series": folder / "series.parquet"}
    model = run(
        "train",
        **series,
        parcels=tmp_path / "labelled.parquet",
        label_field="crop",
        method="transfer",
        output=tmp_path / "model.onnx",
    )["OUTPUT"]
    result = run("predict", **series, model=model, output=tmp_path / "map.parquet")
    ok = result.layer().set_index("parcel_id").loc[parcels["parcel_id"], "status"] == "ok"
    grass = (parcels["crop"] == "grassland").to_numpy()
    assert ok[grass].mean() < 0.05
    assert ok[~grass].mean() > 0.85
    assert "look like none of the model's crops" in result.log


def test_a_winter_of_unmasked_clouds_is_no_part_of_a_models_season(run, data, tmp_path):
    folder = data / "series/dk-2017-l1c"
    inputs = {"series": folder / "series.parquet", "parcels": folder / "parcels.parquet"}
    options = {"label_field": "crop", "method": "least-squares", "output": tmp_path / "model.onnx"}
    model = run("train", **inputs, **options)["OUTPUT"]
    crops = run("predict", **inputs, model=model, output=tmp_path / "map.parquet").layer()
    assert (crops["status"] == "ok").mean() > 0.8
