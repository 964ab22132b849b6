"""Adds the rasters of `indices` to the project, in a group for each variable."""

import re
from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsProcessingContext, QgsProcessingParameterBoolean, QgsProcessingUtils

from ..i18n import tr

LOAD = "LOAD"


def load_parameter() -> QgsProcessingParameterBoolean:
    """The switch is on in a dialog, and off for scripts and for models that lack it."""
    parameter = QgsProcessingParameterBoolean(LOAD, tr("Add the rasters to the project"), False)
    parameter.setGuiDefaultValueOverride(True)
    parameter.setHelp(tr("Each index gets a group, which the Temporal Controller can play."))
    return parameter


def load_in_groups(paths: Sequence[str], context: QgsProcessingContext) -> None:
    """Load them when the run ends, the latest on top. Their styles give each one its period."""
    project = context.project()
    held = {layer.source() for layer in project.mapLayers().values()} if project else set()
    for order, path in enumerate(paths):
        if path not in held:
            name = Path(path).stem
            details = QgsProcessingContext.LayerDetails(
                name, project, LOAD, QgsProcessingUtils.LayerHint.Raster
            )
            details.groupName = re.sub(r"_\d{4}-\d\d-\d\d.*", "", name)
            details.layerSortKey, details.forceName = order, True
            context.addLayerToLoadOnCompletion(path, details)
            if layer := QgsProcessingUtils.mapLayerFromString(
                path, context, True, details.layerTypeHint
            ):
                layer.loadDefaultStyle()
