"""Outputs: where the engine writes them, and how they come back into the project."""

import re
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameters,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
)

from ..core.jobs.options import Kind, Layer, Option
from ..i18n import tr
from .errors import PluginError
from .legend import update_legend
from .parameters import Parameter
from .sources import layer_file

LAYERS = (Kind.LAYER_OUTPUT, Kind.TABLE_OUTPUT)
_GEOPACKAGE_LAYER = re.compile(r"""ogr:dbname='((?:[^'\\]|\\.)*)' table="((?:[^"\\]|\\.)*)".*""")


def parse(destination: str) -> Layer:
    """Read a path, `path|layername=x`, or Processing's `ogr:dbname='path' table="x"`."""
    found = _GEOPACKAGE_LAYER.fullmatch(destination)
    if not found:
        return Layer.parse(destination)
    path, name = (re.sub(r"""\\([\\'"])""", r"\1", text) for text in found.groups())
    return Layer(Path(path), name)


class Destination:
    """One output of a run. Create it, and call `show`, on the main thread."""

    def __init__(
        self, option: Option, parameter: Parameter, value: Any, context: QgsProcessingContext
    ) -> None:
        self.is_layer = option.kind in LAYERS
        if self.is_layer:
            self._destination = QgsProcessingParameters.parameterAsOutputLayer(
                parameter, value, context
            )
        else:
            self._destination = QgsProcessingParameters.parameterAsFileOutput(
                parameter, value, context
            )
        # A background task replaces the context's list of layers to load with its own, empty one.
        to_load = context.layersToLoadOnCompletion()
        self._load_details = to_load.pop(self._destination, None)
        context.setLayersToLoadOnCompletion(to_load)
        # The engine cannot write into QGIS's memory; a temporary file serves the same purpose.
        in_memory = self._destination.startswith("memory:")
        target = parse(parameter.generateTemporaryDestination() if in_memory else self._destination)
        self.target = Layer(target.path.absolute(), target.name)
        for layer in self._open_layers(context.project()):
            stored = layer_file(layer)
            same = stored and (self.target.suffix != ".gpkg" or stored.title == self.target.title)
            if same and layer.isModified():
                raise PluginError(
                    tr(
                        "The layer {name} has edits that are not saved, and this run would "
                        "replace it: save or discard them first."
                    ).format(name=layer.name())
                )

    def show(self, address: str | None, context: QgsProcessingContext) -> None:
        """Reload the project's layers that use this file, and style the layer to be added."""
        for layer in self._open_layers(context.project()):
            layer.reload()
            layer.updateFields()
            update_legend(layer)
            layer.triggerRepaint()
        if address and self._load_details is not None:
            context.addLayerToLoadOnCompletion(address, self._load_details)
            layer = QgsProcessingUtils.mapLayerFromString(address, context)
            # A layer that is open already keeps the style that the user gave it.
            if layer and layer.project() is None:
                layer.loadDefaultStyle()

    def _open_layers(self, project: QgsProject | None) -> list[QgsVectorLayer]:
        layers = project.mapLayers().values() if project and self.is_layer else ()
        files = ((layer, layer_file(layer)) for layer in layers)
        path = self.target.path.resolve()
        return [layer for layer, file in files if file and file.path.resolve() == path]
