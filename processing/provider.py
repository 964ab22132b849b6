"""The toolbox's two entries: the algorithms, and example models that chain them."""

from typing import Any

from qgis.core import (
    QgsProcessingOutputLayerDefinition,
    QgsProcessingProvider,
)
from qgis.PyQt.QtGui import QIcon

from ..core import jobs
from ..core.terms.formats import DRIVERS, GEOMETRY_ONLY
from ..i18n import tr
from .algorithm import ICON, JobAlgorithm
from .example import EXAMPLES, Example
from .setup import SetupAlgorithm


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "parcelcrop"

    def name(self) -> str:
        return "ParcelCrop"

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def loadAlgorithms(self) -> None:
        for name in jobs.names():
            self.addAlgorithm(JobAlgorithm(jobs.declaration(name)))
        self.addAlgorithm(SetupAlgorithm())

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def defaultVectorFileExtension(self, has_geometry: bool = True) -> str:
        return "gpkg"

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return [suffix[1:] for suffix in DRIVERS]

    def supportedOutputTableExtensions(self) -> list[str]:
        return [suffix[1:] for suffix in DRIVERS if suffix not in GEOMETRY_ONLY]

    def isSupportedOutputValue(self, value: Any, parameter: Any, context: Any) -> tuple[bool, str]:
        """Accept any output that has a name. The engine checks it, and allows GeoPackage layers."""
        named = isinstance(value, QgsProcessingOutputLayerDefinition) or value
        return (True, "") if named else super().isSupportedOutputValue(value, parameter, context)


class ExampleProvider(QgsProcessingProvider):
    """This is a second provider because a model loads only after its algorithms are registered."""

    def id(self) -> str:
        return "parcelcrop_examples"

    def name(self) -> str:
        return tr("ParcelCrop examples")

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def loadAlgorithms(self) -> None:
        for path in EXAMPLES:
            self.addAlgorithm(Example(path))
