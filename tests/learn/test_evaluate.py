import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import parcelcrop
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parcelcrop.core.crops.metrics import Confusion
from parcelcrop.core.errors import ParcelCropError
from sklearn import metrics


@pytest.fixture
def evaluate(run, tmp_path):
    def evaluate(truth, guess, field="guess", columns=None, **options):
        pd.DataFrame({"truth": truth, field: guess} | (columns or {})).to_csv(
            tmp_path / "t.csv", index=False
        )
        outputs = {key: tmp_path / f"{key}.parquet" for key in ("matrix", "scores")}
        options = {"label_field": "truth", "predicted_field": field} | outputs | options
        return run("evaluate", parcels=tmp_path / "t.csv", output=tmp_path / "r.html", **options)

    return evaluate


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.floats(0.1, 50)), min_size=1))
def test_figures_equal_scikit_learns(rows):
    truth, guess, area = map(np.array, zip(*rows, strict=True))
    ours = Confusion.of(list("abcde"), truth, guess, area)
    weighted = {"sample_weight": area}
    with warnings.catch_warnings(action="ignore"):
        theirs = metrics.precision_recall_fscore_support(
            truth, guess, zero_division=np.nan, **weighted
        )
        kappa = metrics.cohen_kappa_score(truth, guess, **weighted)
    np.testing.assert_allclose([ours.precision, ours.recall, ours.f1, ours.support], theirs)
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(truth, guess, **weighted))
    assert ours.macro_f1 == pytest.approx(theirs[2].mean())
    assert ours.kappa == pytest.approx(kappa, abs=1e-9, nan_ok=True)


def test_rows_are_the_reference_and_undefined_is_not_zero(evaluate):
    outcome = evaluate(list("AAAB"), list("AAAA"))
    assert outcome.layer("MATRIX").to_numpy().tolist() == [["A", 3, 0], ["B", 1, 0]]
    precision = outcome.layer("SCORES")["precision"]
    assert precision[0] == 0.75
    assert np.isnan(precision[1])
    assert (outcome["ACCURACY"], outcome["KAPPA"]) == (0.75, 0)
    page = Path(outcome["OUTPUT"]).read_text(encoding="utf-8")
    assert '"text":[["3",""],["1",""]]' in page
    assert '"text":"Reference crop"' in page


def test_area_weights_each_parcel_by_its_hectares(run, farm):
    farm.layer = farm.layer[:2].assign(guess="early")
    farm.layer.geometry = [farm.layer.scale(3, 1).iloc[0], farm.layer.geometry.iloc[1]]
    options = {"label_field": "label", "predicted_field": "guess"}
    outcome = run(
        "evaluate", parcels=farm.files()["parcels"], output=farm.folder / "r.html", **options
    )
    assert outcome["ACCURACY"] == 0.5
    assert outcome["ACCURACY_AREA"] == pytest.approx(0.75, abs=1e-4)


def test_reliable_assessed_and_unassessed_parcels_are_told_apart(evaluate):
    columns = {"status": ["ok", "ok", "uncertain", "too_small", "ok"], "confidence": 0.9}
    outcome = evaluate([*"ABAB", None], [*"ABB", None, "A"], "crop", columns)
    assert outcome["ACCURACY"] == pytest.approx(2 / 3)
    assert (outcome["ACCURACY_OK"], outcome["NOT_ASSESSED"]) == (1, 0.25)


@pytest.mark.parametrize(
    "truth",
    [
        ["BTH", "MIE", "ORH", "TTH", "J6S"],
        ["BDH", "MIS", "ORH", "CAH", "JAC"],
        [3301010101, 3301090400, 3301010401, 3301010801, 3301110000],
        ["winter_durum_hard_wheat", "green_silo_maize", "winter_barley", "rye", "unmaintained"],
    ],
)
def test_register_codes_compare_with_the_pretrained_crops(evaluate, truth):
    outcome = evaluate(truth, ["winter_wheat", "maize", "winter_wheat", "winter_wheat", "maize"])
    assert outcome["ACCURACY"] == pytest.approx(2 / 3)
    assert outcome["ACCURACY_GROUP"] == 1
    assert "known only by their group" in outcome.log
    assert "are left out" in outcome.log
    groups = ["winter_cereal", "summer_crop", "grass", "winter_cereal", "grass"]
    assert evaluate(truth, groups)["ACCURACY"] == 0.75


def test_codes_on_both_sides_are_compared_as_they_are(evaluate):
    assert evaluate(["PPH", "PTR", "J6S", "MIS"], ["PPH", "PPH", "J6S", "MIS"])["ACCURACY"] == 0.75
    assert evaluate([1.0, 5.0, None], [1, 28, 5])["ACCURACY"] == 0.5
    assert evaluate(["01", "1"], ["01", "01"])["ACCURACY"] == 0.5


def test_unrelated_labels_need_a_legend(evaluate, tmp_path):
    with pytest.raises(ParcelCropError, match="--legend"):
        evaluate([259, 265], ["maize", "grassland"])
    (tmp_path / "legend.csv").write_text("code,crop\n259,maize\n265,grassland\n")
    assert (
        evaluate([259, 265], ["maize", "maize"], legend=tmp_path / "legend.csv")["ACCURACY"] == 0.5
    )


def test_a_field_is_not_compared_with_itself(evaluate):
    with pytest.raises(ParcelCropError, match="with itself.*crop_in"):
        evaluate(["A"], ["A"], "crop", {"crop_in": "B"}, label_field="CROP")


def test_training_parcels_are_left_out(evaluate):
    columns = {"trained": [True, True, False, False], "crop_cv": ["B", "A", None, None]}
    outcome = evaluate(list("ABAB"), list("ABAA"), "crop", columns)
    assert outcome["ACCURACY"] == 0.5
    assert "2 parcels were used to train" in outcome.log
    with pytest.raises(ParcelCropError, match="cannot test it"):
        evaluate(list("AB"), list("AB"), "crop", {"trained": True})


def test_a_map_of_the_training_parcels_is_judged_by_cross_validation(run, farm):
    farm.layer["label"] = np.random.default_rng(0).permutation(farm.layer["label"])
    files, model = farm.files(), farm.folder / "m.onnx"
    trained = run("train", **files, label_field="label", method="xgboost", output=model)
    predicted = run("predict", **files, model=model, output=farm.folder / "map.gpkg")
    layer = predicted.layer()
    assert (layer["crop"] == layer["label"]).mean() > 0.9
    outcome = run(
        "evaluate", parcels=predicted["OUTPUT"], label_field="label", output=farm.folder / "r.html"
    )
    assert outcome["ACCURACY"] == trained["ACCURACY"] < 0.6


def test_labels_stay_text_in_the_report_and_the_tables(evaluate, tmp_path):
    labels = ["<b>x</b>", "=1+1", "d'hiver"]
    outcome = evaluate(labels, labels, scores=tmp_path / "scores.csv")
    page = Path(outcome["OUTPUT"]).read_text(encoding="utf-8")
    assert "<b>x</b>" not in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert not pd.read_csv(outcome["SCORES"])["crop"].str.startswith("=").any()


def test_merged_maps_may_repeat_their_ids(tmp_path):
    (tmp_path / "merged.csv").write_text("parcel_id,truth,crop\n1,A,A\n2,B,A\n1,B,B\n2,A,A\n")
    fields = {"label_field": "truth", "predicted_field": "crop"}
    result = parcelcrop.evaluate(
        parcels=tmp_path / "merged.csv", **fields, output=tmp_path / "report.html"
    )
    assert result["ACCURACY"] == 0.75
