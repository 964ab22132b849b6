"""Outputs are whole or absent, and nothing of the user's is lost to them."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from qgis import processing
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor


def content(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_new_layer_joins_the_parcels_geopackage_and_loads_styled(sample, project, rows, tmp_path):
    farm = shutil.copy(sample["PARCELS"], tmp_path / "l'été.gpkg")
    parcels = project.addMapLayer(QgsVectorLayer(f"{farm}|layername=parcels"))
    before = rows(parcels.source())
    escaped = str(farm).replace("'", "\\'")
    values = {
        **sample,
        "PARCELS": parcels,
        "OUTPUT": f"ogr:dbname='{escaped}' table=\"map\" (geom)",
    }
    result = processing.runAndLoadResults("parcelcrop:classify", values)
    assert result["OUTPUT"] == f"{farm}|layername=map"
    assert rows(parcels.source()) == before
    (loaded,) = (layer for layer in project.mapLayers().values() if layer is not parcels)
    assert (loaded.featureCount(), loaded.renderer().type()) == (160, "RuleRenderer")


@pytest.mark.parametrize("selected", [False, True])
def test_the_input_is_never_replaced(selected, sample, project, rows, tmp_path):
    path = shutil.copy(sample["PARCELS"], tmp_path)
    layer = project.addMapLayer(QgsVectorLayer(f"{path}|layername=parcels"))
    layer.selectByIds([1, 2])
    before = rows(path)
    source = QgsProcessingFeatureSourceDefinition(layer.id(), selected)
    with pytest.raises(QgsProcessingException, match="'Crop map' would replace .* 'Parcels'"):
        processing.run("parcelcrop:classify", {**sample, "PARCELS": source, "OUTPUT": path})
    assert rows(path) == before


def test_corrections_survive_a_new_run_while_the_map_is_open(
    sample, crop_map, project, rows, tmp_path
):
    path = shutil.copy(crop_map, tmp_path)
    layer = project.addMapLayer(QgsVectorLayer(f"{path}|layername=crops", "Map"))
    layer.startEditing()
    layer.changeAttributeValue(5, layer.fields().indexOf("crop_user"), "potato")
    layer.changeAttributeValue(5, layer.fields().indexOf("n_obs"), -1)
    values = {**sample, "OUTPUT": path}
    with pytest.raises(QgsProcessingException, match="Map has edits that are not saved"):
        processing.run("parcelcrop:classify", values)
    assert layer.commitChanges(stopEditing=False)

    processing.runAndLoadResults("parcelcrop:classify", values)
    shown = layer.getFeature(5)
    assert (shown["crop_user"], shown["n_obs"]) == ("potato", rows(crop_map)[4]["n_obs"])
    layer.changeAttributeValue(6, layer.fields().indexOf("crop_user"), "rice")
    assert layer.commitChanges()
    assert [row["crop_user"] for row in rows(path)[3:7]] == [None, "potato", "rice", None]


def test_a_new_run_gives_an_open_map_its_new_crops_and_keeps_the_users_colours(
    sample, project, tmp_path
):
    def rules():
        return {rule.label(): rule for rule in layer.renderer().rootRule().children()}

    maize = QgsVectorLayer(sample["PARCELS"])
    maize.setSubsetString("declared = 'maize'")
    values = {**sample, "OUTPUT": str(tmp_path / "crops.gpkg")}
    layer = QgsVectorLayer(
        processing.run("parcelcrop:classify", values | {"PARCELS": maize})["OUTPUT"]
    )
    project.addMapLayer(layer)
    assert "Grassland" not in rules()
    rules()["Maize"].symbol().setColor(QColor("#123456"))

    processing.run("parcelcrop:classify", values)
    assert "Grassland" in rules()
    assert rules()["Maize"].symbol().color().name() == "#123456"
    processing.run("parcelcrop:classify", values | {"PARCELS": maize})
    assert "Grassland" not in rules()


@pytest.mark.parametrize(
    ("how", "message"), [("cancel", "^Cancelled"), ("kill", r"^The engine stopped .*code -9")]
)
def test_a_run_stopped_while_writing_leaves_the_earlier_output(
    how, message, sample, engines, tmp_path
):
    shutil.copytree(Path(sample["SCENES"]).parent, tmp_path / "sample")
    before, stopped = content(tmp_path), []

    class Saboteur(QgsProcessingFeedback):
        def isCanceled(self):
            if not stopped and any(tmp_path.rglob(".parcelcrop-*/*")):
                stopped.append(time.monotonic())
                if how == "kill":
                    os.kill(*engines(), signal.SIGKILL)
            return how == "cancel" and bool(stopped)

    with pytest.raises(QgsProcessingException, match=message):
        processing.run(
            "parcelcrop:sample", {"OUTPUT": str(tmp_path / "sample")}, feedback=Saboteur()
        )
    assert engines() == []
    assert content(tmp_path) == before


def test_a_full_disk_leaves_the_earlier_map(sample, crop_map, monkeypatch, tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nulimit -f 300\nexec "{os.environ["PARCELCROP_PYTHON"]}" "$@"\n')
    python.chmod(0o755)
    monkeypatch.setenv("PARCELCROP_PYTHON", str(python))
    path = shutil.copy(crop_map, tmp_path)
    before = content(tmp_path)
    with pytest.raises(QgsProcessingException, match="^[^\n]*disk has room[^\n]*$"):
        processing.run("parcelcrop:classify", {**sample, "OUTPUT": path})
    assert content(tmp_path) == before


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("missing", "does not exist"),
        ("empty", "no Sentinel-2 scene"),
        ("elsewhere", "imagery|scenes"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_output(fault, message, sample, project, tmp_path):
    values = {**sample, "OUTPUT": str(tmp_path / "crops.gpkg")}
    if fault == "elsewhere":
        values["PARCELS"] = project.addMapLayer(QgsVectorLayer(sample["PARCELS"]))
        values["PARCELS"].setCrs(QgsCoordinateReferenceSystem("EPSG:32755"))
    else:
        values["SCENES"] = str(tmp_path / "nowhere" if fault == "missing" else tmp_path)
    with pytest.raises(QgsProcessingException, match=f"(?i){message}") as error:
        processing.run("parcelcrop:classify", values)
    assert "\n" not in str(error.value) and "--" not in str(error.value)
    assert content(tmp_path) == {}
