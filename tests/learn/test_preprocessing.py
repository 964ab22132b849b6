"""What a model sees, and that it sees the same when it is applied as when it was trained."""

import json

import geopandas as gpd
import numpy as np
import onnx
import pandas as pd
import parcelcrop
import pytest
from parcelcrop import ParcelCropError
from parcelcrop.core.learn.model import load_model


def train(run, farm, **options):
    options = {"label_field": "label", "method": "svm", "output": farm.folder / "m.onnx"} | options
    return run("train", **farm.files() | options)


def predict(run, farm, **options):
    return run("predict", **farm.files() | {"output": farm.folder / "map.parquet"} | options)


def test_a_class_that_is_always_bright_is_learnt(run, farm):
    noise = np.random.default_rng(0).normal(0, 0.01, (3, len(farm.rows)))
    farm.rows["B02"] = farm.rows["B04"] / 2
    covered = (farm.rows["parcel_id"] % 3 == 0).to_numpy()
    farm.rows.loc[covered, ["B02", "B04", "B08"]] = (noise.T + [0.28, 0.29, 0.35])[covered]
    cloudy = farm.rows["date"] == farm.rows["date"].iloc[9]
    farm.rows.loc[cloudy, ["B02", "B04", "B08"]] = 0.6
    trained = train(run, farm)
    assert "60 of 1,560 observations look like cloud" in trained.log
    layer = predict(run, farm, model=trained["OUTPUT"]).layer()
    assert layer["crop"].tolist() == layer["label"].tolist()


def test_screening_can_be_turned_off_and_stays_off_for_that_model(run, farm):
    farm.rows["B02"] = np.where(farm.rows.index % 9 == 0, 0.6, farm.rows["B04"] / 2)
    trained = train(run, farm, screen_clouds=False)
    assert "look like cloud" not in trained.log + predict(run, farm, model=trained["OUTPUT"]).log
    assert "look like cloud" in predict(run, farm).log
    assert "look like cloud" not in predict(run, farm, screen_clouds=False).log


@pytest.mark.parametrize("step", [5, 10])
def test_the_cuts_of_lucerne_reach_the_model(run, make_farm, tmp_path, step):
    """Without its cuts, the simulated lucerne is the same as the other two classes."""
    farm, rng = make_farm(tmp_path, step=step), np.random.default_rng(0)
    day = farm.rows["date"].dt.day_of_year.to_numpy()
    since_cut = np.where((day >= 124) & (day < 284), (day - 124) % 32, 99)
    is_lucerne = farm.rows["parcel_id"] % 3 == 1
    ndvi = 0.85 - 0.55 * np.clip(1 - since_cut / 18, 0, 1) * is_lucerne
    farm.rows = farm.rows[["parcel_id", "date"]].assign(NDVI=ndvi + rng.normal(0, 0.01, len(day)))
    farm.layer["label"] = farm.named("lucerne", "grass", "grass")
    trained = train(run, farm)
    assert trained["ACCURACY"] == 1
    assert "look like cloud" not in trained.log
    summer = np.concatenate(load_model(trained["OUTPUT"]).familiarity.prototypes)
    scale = np.resize(load_model(trained["OUTPUT"]).familiarity.scale, len(summer))
    assert (summer * scale).min() < 0.52


def test_a_model_keeps_the_season_start_of_its_training(run, farm):
    model = train(run, farm, season_start="11-01")["OUTPUT"]
    layer = predict(run, farm, model=model).layer()
    assert layer["crop"].tolist() == layer["label"].tolist()
    assert "start on 11-01" in predict(run, farm, model=model, season_start="09-01").log


def test_a_model_reads_the_statistic_of_its_training(run, farm):
    farm.rows = farm.rows.rename(columns={"B04": "B04_mean", "B08": "B08_mean"})
    model = train(run, farm)["OUTPUT"]
    farm.rows = farm.rows.assign(B04_median=0.1, B08_median=0.3)
    layer = predict(run, farm, model=model).layer()
    assert layer["crop"].tolist() == layer["label"].tolist()


@pytest.mark.parametrize("suffix", ["csv", "gpkg"])
def test_classify_measures_the_scenes_as_the_training_series_was(run, tmp_path, suffix):
    made = parcelcrop.sample(output=tmp_path)
    inputs, series = {"parcels": made["PARCELS"]}, tmp_path / f"series.{suffix}"
    how = {"formula": "RATIO = B08 / B11", "statistics": "mean", "buffer": 20}
    run("extract", **inputs, scenes=made["SCENES"], variables="B04", **how, output=series)
    options = {"label_field": "declared", "method": "knn", "season_start": "11-01"}
    inputs["model"] = run("train", **inputs, series=series, **options, output=tmp_path / "m.onnx")[
        "OUTPUT"
    ]
    expected = run("predict", **inputs, series=series, output=tmp_path / "a.parquet").layer()
    found = run("classify", **inputs, scenes=made["SCENES"], output=tmp_path / "b.parquet").layer()
    pd.testing.assert_frame_equal(found, expected, atol=2e-4)

    with pytest.raises(ParcelCropError, match="trained on RATIO = B08 / B11"):
        other = {"formula": "RATIO = B11 / B08", "output": tmp_path / "c.parquet"}
        run("classify", **inputs, scenes=made["SCENES"], **other)


def test_another_sensors_column_does_not_make_up_for_a_cloudy_summer(run, farm):
    farm.rows["rain"] = np.random.default_rng(0).gamma(2, 2, len(farm.rows))
    model = train(run, farm)["OUTPUT"]
    farm.rows["VV"] = np.random.default_rng(0).normal(-12, 2, len(farm.rows))
    summer = (farm.rows["parcel_id"] == 1) & farm.rows["date"].between("2021-03-01", "2021-10-31")
    farm.rows.loc[summer, ["B04", "B08"]] = np.nan
    optical = farm.rows["B04"][farm.rows["parcel_id"] == 1].count()
    for job, options in (
        ("predict", {"model": model}),
        ("predict", {}),
        ("temporal", {}),
        ("pca", {}),
    ):
        output = farm.folder / f"{job}{len(options)}.parquet"
        first = run(job, **farm.files(), **options, output=output).layer().iloc[0]
        assert (first["status"], first["n_obs"]) == ("too_cloudy", optical)


def test_a_row_that_only_describes_the_image_is_no_observation(run, farm):
    farm.rows["cloudy_pixel_percentage"] = np.linspace(0, 99, len(farm.rows))
    farm.rows.loc[::2, ["B04", "B08"]] = np.nan
    assert set(predict(run, farm).layer()["n_obs"]) == {13}
    assert load_model(train(run, farm)["OUTPUT"]).inputs.variables == ("B04", "B08", "NDVI")


@pytest.mark.parametrize("known_from", ["series", "parcel table", ".geo", "outlines"])
def test_a_parcel_in_america_is_outside_the_pretrained_models_area(run, data, farm, known_from):
    rows = pd.read_parquet(data / "series/fr-tarn-2018/series.parquet")
    ids = rows["parcel_id"].unique()[:60]
    farm.rows = rows[rows["parcel_id"].isin(ids)]
    table = pd.DataFrame({"parcel_id": ids, "label": farm.named("maize", "grassland", "rapeseed")})
    if known_from == "series":
        farm.rows = farm.rows.assign(lon=-94.0, lat=42.0)
    elif known_from == ".geo":
        farm.rows = farm.rows.assign(**{".geo": '{"type":"Point","coordinates":[-94.0,42.0]}'})
    elif known_from == "parcel table":
        table = table.assign(lon=-94.0, lat=42.0)
    else:
        shapes = farm.layer.translate(0, -2_000_000).set_crs(32615, allow_override=True)
        table = gpd.GeoDataFrame(table, geometry=shapes)
    inputs = farm.files() | {"parcels": farm.folder / "table.parquet"}
    table.to_parquet(inputs["parcels"])
    assert set(predict(run, farm, **inputs).layer()["status"]) == {"unfamiliar"}
    checked = run("check", **inputs, label_field="label", output=farm.folder / "checked.parquet")
    assert "only the crops with at least" in checked.log


def test_training_computes_an_index_or_a_formula_from_the_bands(run, farm):
    farm.rows["B02"] = farm.rows["B04"] / 2
    model = train(run, farm, variables="EVI", formula="RATIO = B08 / B04")["OUTPUT"]
    assert load_model(model).inputs.variables == ("EVI", "RATIO")
    layer = predict(run, farm, model=model).layer()
    assert layer["crop"].tolist() == layer["label"].tolist()


def test_an_option_that_the_method_does_not_use_is_named(run, farm):
    assert (
        "--steps has no effect with the method knn" in train(run, farm, method="knn", steps=500).log
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda contract: contract["inputs"].update(steps=7),
        lambda contract: contract["inputs"]["variables"].pop(),
        lambda contract: contract["classes"].append("rice"),
        lambda contract: contract["classes"].pop(),
        lambda contract: contract.update(temperature=0),
        lambda contract: contract["familiarity"]["scale"].pop(),
    ],
)
def test_a_contract_that_does_not_fit_its_graph_is_a_plain_message(run, farm, model, change):
    graph = onnx.load(model)
    contract = json.loads(graph.metadata_props[0].value)
    change(contract)
    graph.metadata_props[0].value = json.dumps(contract)
    onnx.save(graph, farm.folder / "changed.onnx")
    with pytest.raises(ParcelCropError, match="damaged"):
        predict(run, farm, model=farm.folder / "changed.onnx")
