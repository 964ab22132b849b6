"""Every algorithm: in its dialog, in a model, and in the background."""

import itertools
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import tour
from parcelcrop.core import jobs
from parcelcrop.processing import parameters
from parcelcrop.ui.background import Run
from qgis import processing
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
)

registry = QgsApplication.processingRegistry()


def test_the_toolbox_lists_every_job_with_its_help():
    hidden = Qgis.ProcessingAlgorithmFlag.HideFromToolbox
    shown = [a for a in registry.providerById("parcelcrop").algorithms() if not a.flags() & hidden]
    assert sorted(a.name() for a in shown) == sorted(tour.steps(""))
    for algorithm in shown:
        assert algorithm.group() and len(algorithm.shortHelpString()) > 100
        assert all(p.help() for p in algorithm.parameterDefinitions()), algorithm.name()


@pytest.mark.parametrize("name", jobs.names())
def test_an_untouched_dialog_gives_the_commands_defaults(name, monkeypatch):
    dialog = processing.createAlgorithmDialog(f"parcelcrop:{name}")
    wrappers, context = dialog.mainWidget().wrappers, QgsProcessingContext()
    for option in jobs.declaration(name).options():
        if option.required or option.kind.is_output or option.kind.name == "FIELD":
            continue
        made = dialog.algorithm().parameterDefinition(option.name.upper())
        value = parameters.given_value(
            made, {made.name(): wrappers[made.name()].parameterValue()}, context
        )
        if value is not None:
            value = parameters.json_value(option, made, value, context)
        assert option.parse(value) == option.parse(None), option.name
    dialog.close()


def chain(steps):
    """The steps as a model, with only the connections that the model builder would offer."""
    model = QgsProcessingModelAlgorithm("tour", "tests")
    sources = QgsProcessingModelChildParameterSource
    for name, step in steps.items():
        child = QgsProcessingModelChildAlgorithm(f"parcelcrop:{name}")
        child.setChildId(name)
        child.setDescription(name)
        model.addChildAlgorithm(child)
        for option, value in step.items():
            if option == "output":
                continue
            source = sources.fromStaticValue(value)
            if isinstance(value, tour.From):
                source = sources.fromChildOutput(value.step, value.output)
                made = child.algorithm().parameterDefinition(option.upper())
                giver = model.childAlgorithm(value.step).algorithm()
                offered = giver.outputDefinition(value.output).type()
                assert offered in ACCEPTED[made.type()], (name, option)
            model.childAlgorithm(name).addParameterSources(option.upper(), [source])
        output = QgsProcessingModelOutput(name, name)
        output.setChildId(name)
        output.setChildOutputName("OUTPUT")
        model.childAlgorithm(name).setModelOutputs({name: output})
    model.updateDestinationParameters()
    return model


ACCEPTED = {
    "source": {"outputVector"},
    "multilayer": {"outputMultilayer", "outputRaster"},
    "file": {"outputFile", "outputFolder"},
}


@pytest.fixture(scope="module")
def steps(sample):
    with tour.local_catalogue(Path(sample["SCENES"])) as address:
        yield tour.steps(address)


@pytest.fixture(scope="module")
def toured(steps, wait, tmp_path_factory):
    """The model of all the algorithms, saved, reopened and run in the background."""
    from processing.gui.Postprocessing import handleAlgorithmResults

    path = str(tmp_path_factory.mktemp("model") / "tour.model3")
    assert chain(steps).toFile(path)
    model = QgsProcessingModelAlgorithm()
    assert model.fromFile(path)
    outputs = {p.description(): p.name() for p in model.destinationParameterDefinitions()}
    values = dict.fromkeys(outputs.values(), "TEMPORARY_OUTPUT")
    project = QgsProject.instance()
    values[outputs["predict"]] = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)
    run, ended = Run(model, values), []
    run.ended.connect(ended.append)
    run.start()
    wait(lambda: ended, 400)
    assert ended == [True], run.error
    handleAlgorithmResults(model, run.context, run)
    loaded = [
        (m.name(), m.renderer().type(), m.featureCount()) for m in project.mapLayers().values()
    ]
    return run.results["CHILD_RESULTS"], loaded


def test_all_the_algorithms_chain_in_a_model_on_temporary_outputs(toured, rows):
    results, loaded = toured
    assert sorted(results) == list(jobs.names())
    for name, outputs in results.items():
        assert Path(outputs["OUTPUT"].partition("|")[0]).exists(), name
    assert loaded == [("predict", "RuleRenderer", 160)]
    predicted = rows(results["predict"]["OUTPUT"])
    assert sum(row["crop"] == row["declared"] for row in predicted) > 140
    assert 0 < results["evaluate"]["ACCURACY"] <= 1


@pytest.mark.parametrize("name", jobs.names())
def test_twenty_background_runs_survive_when_most_are_cancelled(
    name, steps, toured, wait, engines, tmp_path
):
    """Two at a time, so that a run which is left to finish has a cancelled one beside it."""
    delays, finishing, ended = itertools.cycle([0, 0.005, 0.015, 0.03, 0.05]), {5, 19}, {}
    for number in range(20):
        (folder := tmp_path / str(number)).mkdir()
        options = tour.resolve(steps[name], toured[0], folder)
        run = Run(f"parcelcrop:{name}", {key.upper(): v for key, v in options.items()})
        run.ended.connect(partial(ended.__setitem__, number))
        run.start()
        if number not in finishing:
            until = time.monotonic() + next(delays)
            wait(lambda until=until: time.monotonic() > until)
            run.cancel()
        wait(lambda number=number: len(ended) >= number)
    wait(lambda: len(ended) == 20)
    assert {number for number, succeeded in ended.items() if succeeded} == finishing
    assert {int(path.parent.name) for path in tmp_path.glob("*/*")} == finishing
    assert engines() == []


def test_twenty_background_runs_in_a_row_survive(sample, wait, rows, tmp_path):
    from qgis.core import QgsFeatureRequest, QgsVectorLayer

    parcels = QgsVectorLayer(sample["PARCELS"]).materialize(QgsFeatureRequest().setLimit(5))
    QgsProject.instance().addMapLayer(parcels)
    ended, maps = [], [tmp_path / f"map{n}.gpkg" for n in range(20)]
    for started, output in enumerate(maps, 1):
        run = Run("parcelcrop:classify", {**sample, "PARCELS": parcels.id(), "OUTPUT": str(output)})
        run.ended.connect(ended.append)
        run.start()
        wait(lambda started=started: len(ended) >= started - 1)  # two at a time
    wait(lambda: len(ended) == 20)
    assert all(ended)
    assert len(rows(maps[0])) == 5
    assert all(rows(output) == rows(maps[0]) for output in maps)


def test_no_scientific_package_of_ours_is_loaded_in_qgis(toured):
    ours = {"rasterio", "pandas", "pyarrow", "shapely", "pyogrio", "sklearn", "onnxruntime"}
    assert not ours & set(sys.modules)
