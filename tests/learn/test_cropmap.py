import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import parcelcrop
import pyogrio
import pytest
from parcelcrop.core.errors import ParcelCropError


def correct(path, **crops):
    """Edit crop_user as QGIS does, for parcels given as p<id>."""
    for key, crop in crops.items():
        layer = pyogrio.read_dataframe(path, layer="map")
        layer["crop_user"] = layer["crop_user"].astype(object)
        layer.loc[layer["parcel_id"] == int(key[1:]), "crop_user"] = crop
        metadata = pyogrio.read_info(path, layer="map")["layer_metadata"]
        pyogrio.write_dataframe(layer, path, layer="map", layer_metadata=metadata)


@pytest.fixture
def predict(run, farm, model):
    output = farm.folder / "map.gpkg"
    return lambda **more: run("predict", **farm.files() | {"model": model, "output": output} | more)


def test_every_parcel_comes_back_once_with_a_status(farm, predict):
    farm.layer["Crop"] = "mine"
    farm.rows = farm.rows[farm.rows["parcel_id"] != 1]
    farm.rows.loc[farm.rows["parcel_id"] == 2, "pixels"] = 2
    farm.rows = farm.rows[(farm.rows["parcel_id"] != 3) | (farm.rows["date"] < "2021-01-20")]
    outcome = predict(report=farm.folder / "areas.html")
    layer = outcome.layer()
    assert list(layer["parcel_id"]) == list(range(1, 61))
    assert list(layer["status"][:4]) == ["no_imagery", "too_small", "too_cloudy", "ok"]
    assert layer.loc[:2, ["crop", "confidence", "crop_2", "crop_group"]].isna().all(axis=None)
    assert list(layer["crop"][3:]) == list(layer["label"][3:])
    assert set(layer["Crop_in"]) == {"mine"}
    assert layer.crs == farm.layer.crs
    assert not layer["trained"].any()
    for crop, count in layer["crop"][layer["status"] == "ok"].value_counts().items():
        assert count > 10
        assert f"{crop}: {count} ok ({count}.0 ha)" in outcome.log
    assert "1 no imagery (1.0 ha)" in outcome.log
    assert "Hectares by crop" in Path(outcome["REPORT"]).read_text(encoding="utf-8")


def test_the_pretrained_model_needs_no_parcels(run, farm):
    layer = run("predict", series=farm.files()["series"], output=farm.folder / "m.parquet").layer()
    assert len(layer) == 60
    assert layer["crop"].notna().all()
    assert "trained" not in layer


def test_the_map_records_where_its_series_is(farm, predict):
    metadata = pyogrio.read_info(predict()["OUTPUT"], layer="map")["layer_metadata"]
    assert metadata["PARCELCROP_SERIES"] == "series.parquet"
    assert json.loads(metadata["PARCELCROP_CLASSES"]) == ["early", "late", "mid"]


def test_corrections_survive_a_rerun_while_the_map_is_open(farm, model, predict):
    path = predict()["OUTPUT"]
    options = farm.files() | {"model": model, "output": path}
    command = [sys.executable, "-P", "-m", "parcelcrop", "predict"]
    command += [f"--{name}={value}" for name, value in options.items()]
    # As in QGIS, another process holds the file open, with the edit still in its write-ahead log.
    with closing(sqlite3.connect(path, isolation_level=None)) as viewer:
        for name in ("IsEmpty", "MinX", "MaxX", "MinY", "MaxY"):
            viewer.create_function(f"ST_{name}", 1, lambda shape: 0)
        viewer.execute("PRAGMA journal_mode = WAL")
        viewer.execute("UPDATE map SET crop = NULL, crop_user = ? WHERE parcel_id = 5", ["d'hiver"])
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        seen = viewer.execute("SELECT parcel_id, crop, crop_user FROM map WHERE crop_user NOTNULL")
        assert seen.fetchall() == [(5, "mid", "d'hiver")]
    assert "d'hiver: 1 set by user (1.0 ha)" in done.stderr


def test_corrections_follow_the_ground_when_parcels_are_renumbered(farm, predict):
    correct(predict()["OUTPUT"], p5="late")
    for table in (farm.layer, farm.rows):
        table["parcel_id"] = 61 - table["parcel_id"]
    layer = predict().layer()
    assert list(layer["parcel_id"][layer["crop_user"].notna()]) == [56]


def test_corrections_stay_with_a_redrawn_parcel(farm, predict):
    correct(predict()["OUTPUT"], p5="late")
    farm.layer.geometry = farm.layer.translate(30, 0)
    assert predict().layer()["crop_user"][4] == "late"


def test_a_rerun_that_would_lose_a_correction_is_refused(farm, predict):
    path = predict()["OUTPUT"]
    correct(path, p5="late")
    before = Path(path).read_bytes()
    farm.layer = farm.layer[farm.layer["parcel_id"] != 5]
    with pytest.raises(ParcelCropError, match=r"corrections for parcels .*\(5\)"):
        predict()
    assert Path(path).read_bytes() == before


def test_corrections_do_not_pass_to_another_season(farm, make_farm, predict):
    path = predict()["OUTPUT"]
    correct(path, p5="late")
    same_year = predict(parcels=path, output=farm.folder / "again.gpkg").layer()
    assert same_year["crop_user"][4] == "late"

    farm.rows = make_farm(farm.folder, year=2022).rows
    with pytest.raises(ParcelCropError, match="corrections for 2021, and this run is for 2022"):
        predict()
    next_year = predict(parcels=path, output=farm.folder / "next.gpkg").layer()
    assert next_year["crop_user"].isna().all()
    assert next_year["crop_user_in"][4] == "late"


def test_corrections_can_be_trained_on_but_predictions_cannot(run, farm, predict):
    path = predict()["OUTPUT"]
    correct(path, p1="a", p4="a", p2="b", p5="b")
    options = farm.files() | {"parcels": path, "output": farm.folder / "own.onnx"}
    trained = run("train", **options, label_field="crop_user", method="transfer")
    layer = predict(model=trained["OUTPUT"]).layer()
    assert list(layer["crop"][[6, 7]]) == ["a", "b"]
    assert layer["trained"].sum() == 4

    remade = predict(parcels=path, output=farm.folder / "again.gpkg")["OUTPUT"]
    for name, suffix in (("train", "onnx"), ("check", "gpkg")):
        for parcels, field in ((path, "CROP"), (path, "crop_group"), (remade, "crop_in")):
            given = options | {"parcels": parcels, "output": farm.folder / f"no.{suffix}"}
            with pytest.raises(ParcelCropError, match="own prediction"):
                run(name, **given, label_field=field)


PAINT = """
import json, sys
from qgis.core import *
application = QgsApplication([], False)
application.initQgis()
layer = QgsVectorLayer(sys.argv[1])
context = QgsRenderContext()
context.expressionContext().appendScope(layer.createExpressionContextScope())
renderer, looks = layer.renderer(), []
renderer.startRender(context, layer.fields())
for feature in layer.getFeatures():
    context.expressionContext().setFeature(feature)
    drawn = renderer.legendKeysForFeature(feature, context)
    symbols = [r.symbol() for r in renderer.rootRule().children() if r.ruleKey() in drawn]
    fill, outline = symbols[0].symbolLayer(0), symbols[-1].symbolLayer(0)
    is_hatched = symbols[0].symbolLayerCount() > 1
    looks.append([fill.color().name(), is_hatched, outline.strokeWidth() > 0.5])
renderer.stopRender(context)
print(json.dumps({"looks": looks, "aliases": layer.attributeAliases()}))
"""


def test_qgis_draws_each_status_differently_whatever_the_labels(run, farm, predict):
    root = Path(parcelcrop.__file__).resolve().parent
    qgis = Path(os.environ.get("PARCELCROP_QGIS", root / ".env" / "qgis-3.44"))
    if not (qgis / "bin" / "python").exists() or sys.platform != "linux":
        pytest.skip("QGIS is not installed")
    farm.layer["label"] = farm.named("d'hiver", "<b>x</b>", "=1+1")
    options = {"label_field": "label", "method": "svm", "output": farm.folder / "odd.onnx"}
    model = run("train", **farm.files(), **options)["OUTPUT"]
    farm.rows = farm.rows[(farm.rows["parcel_id"] != 4) | (farm.rows["date"] < "2021-07-01")]
    farm.rows.loc[farm.rows["parcel_id"] == 5, "pixels"] = 1
    correct(predict(model=model)["OUTPUT"], p6="d'hiver")
    done = subprocess.run(
        [qgis / "bin" / "python", "-P", "-c", PAINT, predict(model=model)["OUTPUT"]],
        env={"PYTHONPATH": qgis / "share/qgis/python", "QT_QPA_PLATFORM": "offscreen"},
        capture_output=True,
        check=True,
    )
    shown = json.loads(done.stdout)
    *reliable, uncertain, too_small, corrected = shown["looks"][:6]
    assert len({look[0] for look in (*reliable, uncertain, too_small)}) == 5
    assert [look[1:] for look in reliable] == [[False, False]] * 3
    assert uncertain[1]
    assert corrected == [reliable[0][0], False, True]
    assert shown["aliases"]["crop_user"] == "Corrected crop"
