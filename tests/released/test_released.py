"""Files and programs made for 0.1.0 still work. README.md says how the files were made."""

import importlib
import inspect
import json
import shlex

import pandas as pd
import parcelcrop
import pyogrio
import pytest
from parcelcrop.core import cli, jobs
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.series.reading import read_series

METHODS = [
    "auto",
    "transfer",
    "xgboost",
    "random-forest",
    "cart",
    "svm",
    "knn",
    "mlp",
    "least-squares",
    "tempcnn",
]
VALUES = ["B04", "B08", "NDVI"]
#: These had no effect. CHANGELOG.md gives the upgrade step.
REMOVED = {
    "parcels": {"cloud_buffer", "mask_classes", "offset", "scale"},
    "scenes": {"cloud_buffer"},
}


@pytest.mark.parametrize("method", METHODS)
def test_a_model_predicts_what_it_did(released, method):
    expected = pd.read_csv(released / "predictions.csv").query("method == @method")
    found = parcelcrop.predict(
        series=released / "series.parquet", model=released / f"{method}.onnx"
    )
    assert len(found) == 28
    for field in ("parcel_id", "crop", "status"):
        assert list(found[field]) == list(expected[field]), field
    assert list(found["confidence"]) == pytest.approx(list(expected["confidence"]), abs=2e-3)


@pytest.mark.parametrize("suffix", ["parquet", "gpkg", "csv", "xlsx", "geojson"])
def test_a_series_table_opens_whole(released, suffix):
    expected = pd.read_csv(released / "series.csv")
    series = read_series(Layer(released / f"series.{suffix}"))
    assert list(map(str, series.ids[series.parcel])) == list(expected["parcel_id"].astype(str))
    assert list(series.date.astype(str)) == list(expected["date"])
    assert list(series.pixels) == list(expected["pixels"])
    assert len(series.values) == len(VALUES)
    for name in VALUES:
        column = series.variables[name]
        assert series.values[column] == pytest.approx(expected[column].to_numpy(), abs=1e-6)


def test_a_filled_table_still_tells_observations_from_estimates(released):
    filled, plain = (read_series(Layer(released / f"{n}.parquet")) for n in ("filled", "series"))
    assert len(filled.date) == len(pd.read_parquet(released / "filled.parquet")) > len(plain.date)
    assert list(filled.observed().date) == list(plain.date)


def test_a_rerun_keeps_the_corrections_and_fields_of_a_map(released):
    path = released / "crops.gpkg"
    before = pyogrio.read_dataframe(path, layer="crops")
    assert list(before["crop_user"].dropna()) == ["sunflower", "Blé noir"]
    parcelcrop.predict(series=path, model=released / "svm.onnx", output=path)
    after = pyogrio.read_dataframe(path, layer="crops")
    kept = ["parcel_id", "declared", "seen", "crop_user", "visit_note"]
    pd.testing.assert_frame_equal(after[kept], before[kept])
    assert after.geometry.geom_equals(before.geometry).all()
    assert list(after["crop"]) != list(before["crop"])


def test_every_option_choice_and_result_keeps_its_name(released):
    for name, earlier in json.loads((released / "names.json").read_bytes()).items():
        job = jobs.declaration(name)
        options = {option.name: option for option in job.options()}
        assert set(earlier["options"].split()) - set(options) == REMOVED.get(name, set()), name
        assert set(options) <= set(inspect.signature(getattr(parcelcrop, name)).parameters)
        assert set(earlier["results"].split()) <= set(job.results), name
        for option in earlier["choices"].keys() & options.keys():
            assert set(earlier["choices"][option].split()) <= set(options[option].choices), option


@pytest.mark.parametrize(
    "path",
    [
        "parcelcrop.ParcelCropError",
        "parcelcrop.core.api.run",
        "parcelcrop.core.learn.model.load_model",
    ],
)
def test_a_documented_name_can_be_imported(path):
    module, _, name = path.rpartition(".")
    assert callable(getattr(importlib.import_module(module), name))


def test_a_model_has_its_documented_attributes(released):
    model = parcelcrop.core.learn.model.load_model(released / "svm.onnx")
    assert model.classes == ("maize", "rapeseed", "winter_wheat")
    assert set(model.inputs.variables) == set(VALUES)
    assert 0 < model.ok_threshold <= 1


def test_the_commands_of_the_manual_run(tmp_path, monkeypatch):
    """In the order of the work, on the sample. `download` and Dask have tests of their own."""
    monkeypatch.chdir(tmp_path)
    scenes, parcels = "--scenes sample/scenes", "--parcels parcels.gpkg"
    series, labels = "--series series.gpkg", "--label-field declared"
    for command in (
        "sample --output sample",
        f"parcels --parcels sample/parcels.gpkg --id-field parcel_id {scenes} "
        "--output parcels.gpkg",
        f"scenes {scenes} --output scenes.csv",
        f"indices {scenes} --variables NDVI,NDRE {parcels} --output rasters",
        f"zonal --rasters rasters/NDVI_2020-09-13.tif rasters/NDRE_2020-09-13.tif {parcels} "
        "--statistics mean,percentile_90 --output statistics.gpkg",
        f"classify {scenes} {parcels} --output crops.gpkg",
        f"extract {scenes} {parcels} --output series.gpkg",
        f"compare {series} --output methods.html",
        f"impute {series} --output filled.gpkg",
        f"inspect {series} --output series.html",
        f"temporal {series} {parcels} --output phenology.gpkg",
        f"pca {series} {parcels} --output pca.gpkg --report pca.html",
        f"cluster {series} {parcels} --output clusters.gpkg --report clusters.html",
        f"train {series} {parcels} {labels} --output mine.onnx",
        f"predict {series} {parcels} --model mine.onnx --output map.gpkg",
        f"evaluate --parcels crops.gpkg {labels} --output accuracy.html",
        f"check --series crops.gpkg {parcels} {labels} --output checked.gpkg",
    ):
        words = shlex.split(command)
        assert cli.main(words) == 0, command
        assert (tmp_path / words[words.index("--output") + 1]).exists(), command


def test_a_map_stands_for_its_series_and_its_labelled_parcels(released):
    options = {"label_field": "declared", "output": released / "clusters.gpkg"}
    assert parcelcrop.cluster(series=released / "crops.gpkg", **options)["PURITY"] > 0.5
