"""The example models, in the desktop and under qgis_process."""

import random
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from qgis.core import QgsApplication, QgsVectorLayer
from qgis.gui import QgsModelDesignerDialog

CHAIN, CHECK = "parcelcrop_examples:xgboost_map", "parcelcrop_examples:declaration_check"


def legend(layer):
    return [item.label() for item in layer.renderer().legendSymbolItems()]


def stated_accuracy(log):
    return float(re.search(r"Accuracy: ([\d.]+)% of", log)[1]) / 100


def test_the_examples_are_in_the_toolbox_and_fit_todays_algorithms():
    examples = QgsApplication.processingRegistry().providerById("parcelcrop_examples").algorithms()
    assert {example.id() for example in examples} == {CHAIN, CHECK}
    for example in examples:
        assert example.validate() == (True, [])
        for step in example.childAlgorithms().values():
            known = {parameter.name() for parameter in step.algorithm().parameterDefinitions()}
            assert set(step.parameterSources()) <= known


def test_the_chain_on_temporary_outputs_loads_a_styled_map(
    sample, project, rows, press_run, tmp_path
):
    # The known crop is in a field called crop, which the map's own field displaces.
    parcels = shutil.copy(sample["PARCELS"], tmp_path / "parcels.gpkg")
    with closing(sqlite3.connect(parcels)) as database:
        database.execute("ALTER TABLE parcels RENAME COLUMN declared TO crop")
    values = {"SCENES": sample["SCENES"], "PARCELS": str(parcels), "LABEL_FIELD": "crop"}
    _, log = press_run(CHAIN, values)
    [layer] = project.mapLayersByName("Crop map")
    assert {"Maize", "Set by you"} <= set(legend(layer))
    assert layer.featureCount() == len(rows(parcels))
    assert stated_accuracy(log) > 0.8


def test_the_chains_accuracy_is_not_that_of_the_training_parcels(
    sample, rows, qgis_process, tmp_path
):
    """Labels drawn at random can be learnt by heart, and cannot be predicted."""
    parcels = shutil.copy(sample["PARCELS"], tmp_path / "parcels.gpkg")
    layer, draw = QgsVectorLayer(str(parcels)), random.Random(0)
    field = layer.fields().indexOf("declared")
    drawn = {fid: {field: draw.choice("ABCD")} for fid in sorted(layer.allFeatureIds())}
    assert layer.dataProvider().changeAttributeValues(drawn)
    del layer
    crops, report = tmp_path / "crops.gpkg", tmp_path / "report.html"
    done = qgis_process(
        CHAIN,
        SCENES=sample["SCENES"],
        PARCELS=parcels,
        LABEL_FIELD="declared",
        crop_map=crops,
        report=report,
        series_table="TEMPORARY_OUTPUT",
        model="TEMPORARY_OUTPUT",
    )
    assert done.returncode == 0, done.stderr
    trained = [row for row in rows(crops) if row["trained"]]
    assert sum(row["crop"] == row["declared"] for row in trained) > 0.7 * len(trained)
    held_out = sum(row["crop_cv"] == row["declared"] for row in trained) / len(trained)
    assert stated_accuracy(done.stdout) == pytest.approx(held_out, abs=0.01)
    assert held_out < 0.45
    assert "Set by you" in legend(QgsVectorLayer(str(crops)))


def test_the_check_flags_the_false_claims_and_its_curves_are_found(
    sample, project, plugin, press_run
):
    press_run(CHECK, {**sample, "LABEL_FIELD": "claimed"})
    [layer] = project.mapLayersByName("Checked parcels")
    assert "Looks like another crop" in legend(layer)
    false = {f["parcel_id"] for f in layer.getFeatures() if f["claimed"] != f["declared_in"]}
    red = {f["parcel_id"] for f in layer.getFeatures() if f["verdict"] == "red"}
    assert red
    assert red <= false

    plugin.menu.iface.setActiveLayer(layer)
    plugin.menu.inspect.trigger()
    inspector = plugin.menu.inspector
    inspector.panel.next.click()
    assert inspector.parcel["parcel_id"] in red
    chart = inspector.panel.season.chart
    assert len(chart.curve.days) == inspector.parcel["n_obs"]
    assert [bool(band.range.days) for band in chart.bands] == [True, True]
    assert "(declared)" in chart.bands[1].caption
    inspector.close()


def test_an_example_opens_in_the_designer_as_an_unsaved_copy(plugin):
    plugin.menu.examples.actions()[0].trigger()
    [designer] = [
        w for w in QgsApplication.topLevelWidgets() if isinstance(w, QgsModelDesignerDialog)
    ]
    assert "check" in designer.model().childAlgorithms()
    assert not designer.model().sourceFilePath()
    designer.close()
