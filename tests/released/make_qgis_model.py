"""Save a QGIS model into a folder. Run it in QGIS with a release's plugin; see README.md."""

import sys

from qgis import core

Source = core.QgsProcessingModelChildParameterSource
SCENES, PARCELS = Source.fromModelParameter("SCENES"), Source.fromModelParameter("PARCELS")
PREPARED, SERIES = (Source.fromChildOutput(step, "OUTPUT") for step in ("parcels", "extract"))
STEPS = {
    "scenes": {"SCENES": SCENES, "CLOUD_BUFFER": 20},
    "parcels": {"SCENES": SCENES, "PARCELS": PARCELS, "CLOUD_BUFFER": 20, "OFFSET": "0"},
    "extract": {"SCENES": SCENES, "PARCELS": PREPARED},
    "train": {"SERIES": SERIES, "PARCELS": PREPARED, "LABEL_FIELD": "declared", "METHOD": "knn"},
    "predict": {
        "SERIES": SERIES,
        "PARCELS": PREPARED,
        "MODEL": Source.fromChildOutput("train", "OUTPUT"),
    },
}

model = core.QgsProcessingModelAlgorithm("Crop map", "Saved")
folder = core.Qgis.ProcessingFileParameterBehavior.Folder
for parameter in (
    core.QgsProcessingParameterFile("SCENES", "Scenes", folder),
    core.QgsProcessingParameterFeatureSource("PARCELS", "Parcels"),
):
    model.addModelParameter(parameter, core.QgsProcessingModelParameter(parameter.name()))
for name, values in STEPS.items():
    step = core.QgsProcessingModelChildAlgorithm(f"parcelcrop:{name}")
    step.setChildId(name)
    step.setDescription(name)
    # The model designer stores every parameter, including those left at their defaults.
    for parameter in step.algorithm().parameterDefinitions():
        if not parameter.isDestination():
            value = values.get(parameter.name(), parameter.defaultValue())
            source = value if isinstance(value, Source) else Source.fromStaticValue(value)
            step.addParameterSources(parameter.name(), [source])
    if name in ("scenes", "predict"):
        output = core.QgsProcessingModelOutput("result", name)
        output.setChildId(name)
        output.setChildOutputName("OUTPUT")
        step.setModelOutputs({"result": output})
    model.addChildAlgorithm(step)
model.updateDestinationParameters()
sys.exit(not model.toFile(f"{sys.argv[1]}/crop_map.model3"))
