"""A value that is left blank means "not given", in batch mode, in models and in scripts."""

import time
from functools import partial
from pathlib import Path

import pytest
import tour
from parcelcrop.core import jobs
from processing.core.ProcessingResults import resultsList
from qgis import processing
from qgis.core import (
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
)

BLANKS = {
    "spaces": lambda: "  ",
    "definition": lambda: QgsProcessingOutputLayerDefinition(""),
    "definition of spaces": lambda: QgsProcessingOutputLayerDefinition(" "),
    "expression": lambda: QgsProcessingOutputLayerDefinition(QgsProperty.fromExpression("''")),
}


@pytest.fixture(autouse=True)
def no_stray_files(monkeypatch, tmp_path_factory):
    """A blank that is taken for a file name would be written in the working folder."""
    folder = tmp_path_factory.mktemp("working")
    monkeypatch.chdir(folder)
    yield
    assert list(folder.iterdir()) == []


def test_every_algorithm_runs_in_batch_mode_with_its_optional_cells_blank(
    sample, run_batch, monkeypatch, tmp_path
):
    # QGIS 3.44's batch dialog leaves out this argument for any algorithm that writes a web page.
    add_result = partial(resultsList.addResult, timestamp=time.localtime())
    monkeypatch.setattr(resultsList, "addResult", add_result)
    results = {"sample": sample}
    with tour.local_catalogue(Path(sample["SCENES"])) as address:
        steps = tour.steps(address)
        assert set(steps) == set(jobs.names())
        for name, step in steps.items():
            values = {key.upper(): v for key, v in tour.resolve(step, results, tmp_path).items()}
            log = run_batch(f"parcelcrop:{name}", [values])
            output = Path(values["OUTPUT"])
            assert output.exists(), log
            layers = sorted(map(str, output.rglob("*.tif")))
            results.setdefault(name, {"OUTPUT": str(output), "LAYERS": layers})


def test_batch_mode_loads_only_the_outputs_that_have_a_name(sample, run_batch, project, tmp_path):
    rows = [
        {**sample, "OUTPUT": str(tmp_path / "first.gpkg")},
        {**sample, "OUTPUT": str(tmp_path / "second.gpkg"), "SERIES": " ", "REPORT": " "},
        {**sample, "OUTPUT": " "},
    ]
    log = run_batch("parcelcrop:classify", rows, load=True)
    loaded = [Path(layer.source()).stem for layer in project.mapLayers().values()]
    assert sorted(loaded) == ["first", "second"]
    assert "Crop map is missing" in log


@pytest.mark.parametrize("blank", BLANKS)
def test_a_blank_optional_output_of_a_model_is_skipped(blank, sample, tmp_path):
    child = QgsProcessingModelChildAlgorithm("parcelcrop:classify")
    child.setChildId("classify")
    for name, value in {**sample, "OUTPUT": str(tmp_path / "crops.gpkg")}.items():
        source = QgsProcessingModelChildParameterSource.fromStaticValue(value)
        child.addParameterSources(name, [source])
    outputs = {}
    for name in ("OUTPUT", "SERIES"):
        outputs[name] = QgsProcessingModelOutput(name, name)
        outputs[name].setChildId("classify")
        outputs[name].setChildOutputName(name)
    child.setModelOutputs(outputs)
    model = QgsProcessingModelAlgorithm("blank", "tests")
    model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    names = {p.description(): p.name() for p in model.destinationParameterDefinitions()}
    values = {names["OUTPUT"]: str(tmp_path / "crops.gpkg"), names["SERIES"]: BLANKS[blank]()}
    processing.run(model, values)
    assert (tmp_path / "crops.gpkg").exists()


@pytest.mark.parametrize("blank", BLANKS)
def test_a_blank_required_output_is_refused_by_name(blank, sample):
    with pytest.raises(QgsProcessingException, match="Crop map is missing|value for OUTPUT"):
        processing.run("parcelcrop:classify", {**sample, "OUTPUT": BLANKS[blank]()})


def test_blank_optional_inputs_are_skipped(sample, crop_map, tmp_path):
    values = {"SERIES": str(crop_map), "OUTPUT": str(tmp_path / "filled.gpkg"), "ID_FIELD": " "}
    values["PARCELS"] = QgsProcessingFeatureSourceDefinition("")
    processing.run("parcelcrop:temporal", values)
    assert (tmp_path / "filled.gpkg").exists()
