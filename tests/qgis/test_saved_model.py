"""A QGIS model that was saved with 0.1.0. `tests/released/README.md` says how."""

from qgis import processing
from qgis.core import QgsProcessingModelAlgorithm


def test_a_model_of_the_first_release_runs_with_its_removed_options(released, sample, rows):
    model = QgsProcessingModelAlgorithm()
    assert model.fromFile(str(released / "crop_map.model3"))
    step = model.childAlgorithm("parcels")
    assert "CLOUD_BUFFER" in step.parameterSources()
    assert step.algorithm().parameterDefinition("CLOUD_BUFFER") is None
    assert model.validate() == (True, [])

    outputs = {p.description(): p.name() for p in model.destinationParameterDefinitions()}
    paths = {step: released / f"new_{step}.gpkg" for step in ("scenes", "predict")}
    processing.run(model, sample | {outputs[step]: str(path) for step, path in paths.items()})
    assert len(rows(paths["scenes"])) == 30
    crops = rows(paths["predict"])
    assert len(crops) == 160
    assert sum(row["crop"] == row["declared"] for row in crops) > 150
