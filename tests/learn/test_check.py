from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.learn.model import load_model
from parcelcrop.core.terms.crops import GROUP_OF
from parcelcrop.core.train.crossfit import Problem


@pytest.fixture
def check(run, farm):
    usual = {"label_field": "label", "output": farm.folder / "checked.gpkg"}
    return lambda **more: run("check", **farm.files() | usual | more)


@pytest.fixture
def tarn(run, data, tmp_path):
    """Real parcels, and a check of any of them with a network that never saw the region.

    The shipped model was trained on Tarn. `benchmarks/checking.py encoder` makes this one.
    """
    folder = data / "series" / "fr-tarn-2018"
    model = Path(__file__).with_name("held_out.onnx")
    assert folder.name not in load_model(model).training["sets"]

    def check(parcels, series=folder / "series.parquet", **more):
        parcels.to_parquet(tmp_path / "parcels.parquet")
        files = {"parcels": tmp_path / "parcels.parquet", "output": tmp_path / "checked.parquet"}
        return run("check", series=series, label_field="crop", model=model, **files, **more)

    return pd.read_parquet(folder / "parcels.parquet"), check


def test_a_wrong_declaration_is_red_and_first_to_visit(farm, check):
    farm.layer["label"] = farm.named(1, 5, 28)
    farm.layer.loc[[0, 1], "label"] = [28, None]
    outcome = check()
    layer = outcome.layer()
    assert list(layer["verdict"])[:2] == ["red", "none"]
    assert outcome["YELLOW"] <= 2  # a simulated curve can look like nothing the encoder knows
    assert (layer["crop"][0], layer["declared"][0]) == (1, 28)
    assert layer["doubt"].idxmax() == 0
    assert list(layer["reason"][:2]) == ["Declared 28, looks like 1.", "No crop is declared."]
    assert list(layer["reason_code"][:2]) == ["other_crop", "not_declared"]
    assert outcome["RED"] == 1
    assert "Declared 28, looks like 1." in Path(outcome["REPORT"]).read_text(encoding="utf-8")


def test_weak_evidence_is_never_red(farm, check):
    farm.layer.loc[[0, 3, 6, 9], "label"] = "late"
    parcel = farm.rows["parcel_id"]
    farm.rows["narrow"] = parcel == 1
    farm.rows.loc[parcel == 4, "pixels"] = 9
    farm.rows = farm.rows[(parcel != 7) | (farm.rows["date"] < "2021-05-15")]
    layer = check().layer().loc[[0, 3, 6, 9]]
    assert list(layer["verdict"]) == ["yellow", "yellow", "none", "red"]
    for reason, cause in zip(layer["reason"], ["narrow", "10 pixels", "season"], strict=False):
        assert cause in reason


def test_a_strip_that_lost_its_buffer_cannot_be_red(run, tmp_path):
    import geopandas
    import shapely

    sample = run("sample", output=tmp_path / "sample")
    parcels = geopandas.read_file(sample["PARCELS"])
    strip, whole = parcels[parcels["declared"] == "maize"].area.nlargest(2).index
    parcels.loc[[strip, whole], "declared"] = "rapeseed"
    shape = parcels.geometry[strip]
    x, y = shape.centroid.x // 10 * 10 + 5, shape.centroid.y
    parcels.loc[strip, "geometry"] = shapely.box(x - 4, y - 60, x + 4, y + 60)
    parcels.to_file(files := tmp_path / "parcels.gpkg")
    series = run("extract", scenes=sample["SCENES"], parcels=files, output=tmp_path / "s.parquet")
    options = {"label_field": "declared", "output": tmp_path / "checked.gpkg"}
    layer = run("check", series=series["OUTPUT"], parcels=files, **options).layer()
    assert list(layer["verdict"][[strip, whole]]) == ["yellow", "red"]
    assert layer["pixels"][strip] >= 10
    assert "narrow" in layer["reason"][strip]


def test_crops_that_look_alike_are_never_red(make_farm, run, tmp_path):
    farm = make_farm(tmp_path, count=240)
    twin = (farm.crop == 0) & (np.random.default_rng(0).random(240) < 0.3)
    farm.layer.loc[twin, "label"] = "twin"
    outcome = run("check", **farm.files(), label_field="label", output=tmp_path / "c.gpkg")
    assert outcome["RED"] == 0
    assert outcome["YELLOW"] > 5
    assert "twin and early" in Path(outcome["REPORT"]).read_text(encoding="utf-8")


def test_a_parcels_own_label_has_no_effect_on_its_prediction():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(90, 30)).astype(np.float32)
    allowed = np.eye(3, dtype=bool)[rng.integers(3, size=90)]
    rest = np.zeros((90, 3), np.float32), np.arange(90) % 8, 3, np.zeros(90, bool), np.full(90, -1)

    def logits():
        fit = Problem(points, allowed, *rest).solve(Feedback())
        logs = np.log(fit.probabilities) / fit.scale
        return logs - logs[:, :1]

    before = logits()
    allowed[0] = np.roll(allowed[0], 1)
    after = logits()
    np.testing.assert_allclose(before[0], after[0], atol=1e-5)
    assert not np.allclose(before, after)


def test_a_model_that_learnt_these_declarations_is_refused(run, farm, check):
    options = {"label_field": "label", "method": "transfer", "output": farm.folder / "m.onnx"}
    with pytest.raises(ParcelCropError, match="trained on 60 of these"):
        check(model=run("train", **farm.files(), **options)["OUTPUT"])


def test_a_few_parcels_of_unknown_crops_are_not_checked_and_the_log_says_why(farm, check):
    farm.layer = farm.layer[:12]
    outcome = check()
    assert list(outcome.layer()["verdict"]) == ["none"] * 12
    assert "(early, late, mid) can be checked" in outcome.log
    assert "--legend" in outcome.log


def test_a_parcel_like_no_declared_crop_is_not_green(farm, check):
    farm.layer = farm.layer[(farm.crop == 0) | (farm.layer["parcel_id"] == 3)].assign(
        label="teff 7"
    )
    layer = check().layer().set_index("parcel_id")
    assert list(layer.index[layer["verdict"] != "green"]) == [3]
    assert "looks like none of the crops" in layer["reason"][3]


def test_a_crop_that_nobody_declared_is_found_among_contracts_for_one_crop(tarn):
    parcels, check = tarn
    meadows = parcels[parcels["crop"] == "grassland"][:10]
    layer = check(
        pd.concat([meadows, parcels[parcels["crop"] == "maize"]]).assign(crop="MIS")
    ).layer()
    assert (layer["verdict"][:10] == "red").sum() >= 8
    assert (layer["crop"][:10] == "grassland").sum() >= 8
    assert (layer["verdict"][10:] == "green").mean() > 0.97


@pytest.mark.parametrize("share", [0, 0.05, 0.15])
def test_the_threshold_holds_whatever_the_share_of_wrong_declarations(tarn, share):
    parcels, check = tarn
    rng, truth = np.random.default_rng(0), parcels["crop"].copy()
    swapped = rng.random(len(parcels)) < share
    crops = set(truth)
    parcels.loc[swapped, "crop"] = [rng.choice(sorted(crops - {c})) for c in truth[swapped]]
    outcome = check(parcels)
    red = outcome.layer()["verdict"] == "red"
    between = truth.map(GROUP_OF) != parcels["crop"].map(GROUP_OF)
    assert red[between].sum() >= 0.95 * between.sum()
    assert red[~swapped].mean() <= 0.01
    assert outcome["FALSE_REDS"] == pytest.approx(red[~swapped].sum(), abs=10)


def test_a_lower_share_of_false_alarms_flags_fewer(tarn):
    parcels, check = tarn
    assert check(parcels, false_alarms=0.05)["RED"] < check(parcels, false_alarms=5)["RED"]


def test_triticale_grassy_fallow_and_rare_crops_are_never_red(tarn):
    parcels, check = tarn
    parcels = parcels[::3].reset_index(drop=True)
    changes = {
        "TTH": parcels.index[parcels["crop"] == "winter_wheat"][:40],
        "J6S": parcels.index[parcels["crop"] == "grassland"][::10],
        "saffron": [1, 301, 601],
        "sunflower": parcels.index[parcels["crop"] == "rapeseed"][1:4],
    }
    for label, rows in changes.items():
        parcels.loc[rows, "crop"] = label
    layer = check(parcels).layer().set_index("crop_in")
    assert (layer.loc["TTH", "verdict"] == "green").mean() > 0.9
    assert "red" not in set(layer.loc[list(changes), "verdict"])
    assert set(layer.loc[["J6S", "saffron"], "reason"]) == {
        "Not checked: J6S (Fallow) is fallow, and no sown crop is evident on it.",
        "Not checked: the model does not know saffron, and too few parcels here declare it.",
    }


@pytest.mark.parametrize("fallow", ["J6S", "Fallow", "fallow_land_not_crop"])
def test_maize_on_declared_fallow_is_red(tarn, fallow):
    parcels, check = tarn
    parcels = parcels[::3].reset_index(drop=True)
    hidden = parcels.index[parcels["crop"] == "maize"][:12]
    parcels.loc[hidden, "crop"] = fallow
    layer = check(parcels).layer().loc[hidden]
    assert (layer["reason_code"] == "crop_on_fallow").sum() >= 10
    assert set(layer["verdict"][layer["reason_code"] == "crop_on_fallow"]) == {"red"}


def test_a_single_farm_leans_on_the_pretrained_model(tarn):
    parcels, check = tarn
    parcels = parcels.groupby("crop").head(2).reset_index(drop=True)
    wrong = parcels.index[parcels["crop"] == "maize"][0]
    parcels.loc[wrong, "crop"] = "BTH"
    layer = check(parcels).layer()
    assert list(layer.index[layer["verdict"] == "red"]) == [wrong]
    assert layer["crop"][wrong] == "maize"
    assert list(check(parcels.loc[[wrong]]).layer()["verdict"]) == ["red"]


def test_nothing_is_red_in_early_spring(tarn, data, tmp_path):
    parcels, check = tarn
    series = pd.read_parquet(data / "series" / "fr-tarn-2018" / "series.parquet")
    series[pd.to_datetime(series["date"]) < "2018-05-10"].to_parquet(tmp_path / "spring.parquet")
    parcels.loc[::20, "crop"] = "rapeseed"
    outcome = check(parcels, tmp_path / "spring.parquet")
    assert outcome["RED"] == 0
    assert outcome["YELLOW"] > 50
    assert "green" not in set(outcome.layer().query("declared == 'maize'")["verdict"])


@pytest.mark.parametrize("field", ["fid", "owner"])
def test_a_field_with_another_value_for_every_parcel_is_no_label(farm, check, field):
    farm.layer["owner"] = [f"farmer {number}" for number in range(60)]
    with pytest.raises(ParcelCropError, match=f"{field} has another value for every parcel"):
        check(label_field=field)


def test_the_shipped_model_finds_wrong_declarations_in_scenes_that_it_never_saw(
    run, data, tmp_path
):
    import geopandas

    folder = data / "imagery" / "fr-herault-2018"
    parcels = geopandas.read_file(folder / "parcels" / "france_data_2018.shp")
    wheat, vines = (parcels["EC_hcat_n"].str.contains(word) for word in ("wheat", "vineyards"))
    wrong = parcels[vines].area.nlargest(3).index
    parcels.loc[wrong, "EC_hcat_n"] = "winter_common_soft_wheat"
    parcels.to_file(layer := tmp_path / "parcels.gpkg")
    series = run("extract", scenes=folder / "scenes", parcels=layer, output=tmp_path / "s.parquet")
    options = {"label_field": "EC_hcat_n", "output": tmp_path / "checked.gpkg"}
    red = (
        run("check", series=series["OUTPUT"], parcels=layer, **options).layer()["verdict"] == "red"
    )
    assert red[wrong].all()
    assert red[wheat | vines].drop(wrong).sum() <= 2
