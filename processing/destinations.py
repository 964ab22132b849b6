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

from ..core.errors import ParcelCropError
from ..core.jobs.options import Kind, Layer, Option
from ..i18n import tr
from .legend import renew_legend
from .parameters import Parameter
from .sources import stored_in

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
    """One output. Make it and call `show` on the project's thread."""

    def __init__(
        self, option: Option, made: Parameter, value: Any, context: QgsProcessingContext
    ) -> None:
        self.is_layer = option.kind in LAYERS
        if self.is_layer:
            self._key = QgsProcessingParameters.parameterAsOutputLayer(made, value, context)
        else:
            self._key = QgsProcessingParameters.parameterAsFileOutput(made, value, context)
        # A background task replaces the context's list of layers to load with its own, empty one.
        waiting = context.layersToLoadOnCompletion()
        self._details = waiting.pop(self._key, None)
        context.setLayersToLoadOnCompletion(waiting)
        # The engine cannot write into QGIS's memory; a temporary file serves the same purpose.
        in_memory = self._key.startswith("memory:")
        target = parse(made.generateTemporaryDestination() if in_memory else self._key)
        self.target = Layer(target.path.absolute(), target.name)
        for layer in self._open_layers(context.project()):
            stored = stored_in(layer)
            same = stored and (self.target.suffix != ".gpkg" or stored.title == self.target.title)
            if same and layer.isModified():
                raise ParcelCropError(
                    tr(
                        "The layer {name} has edits that are not saved, and this run would "
                        "replace it: save or discard them first."
                    ).format(name=layer.name())
                )

    def show(self, address: str | None, context: QgsProcessingContext) -> None:
        """Refresh the project's views of the file, and style the layer that is to be loaded."""
        for layer in self._open_layers(context.project()):
            layer.reload()
            layer.updateFields()
            renew_legend(layer)
            layer.triggerRepaint()
        if address and self._details is not None:
            context.addLayerToLoadOnCompletion(address, self._details)
            layer = QgsProcessingUtils.mapLayerFromString(address, context)
            # A layer that is open already keeps the style that the user gave it.
            if layer and layer.project() is None:
                layer.loadDefaultStyle()

    def _open_layers(self, project: QgsProject | None) -> list[QgsVectorLayer]:
        layers = project.mapLayers().values() if project and self.is_layer else ()
        files = ((layer, stored_in(layer)) for layer in layers)
        path = self.target.path.resolve()
        return [layer for layer, file in files if file and file.path.resolve() == path]
