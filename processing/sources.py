"""Gives the engine a file for each input layer.

That is the layer's own file if it holds exactly what QGIS shows, and a temporary copy otherwise.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameters,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QMetaType

from ..core.jobs.options import Kind, Layer, Option
from ..core.jobs.records import as_series
from ..core.terms.fields import COPY_KEY, COPY_NUMBER, COPY_OF, ID
from ..i18n import tr
from .engine.process import Cancelled
from .errors import PluginError
from .parameters import Parameter, existing_file

# Any other encoding may have been chosen in QGIS. The Shapefile does not record that choice, so
# such a layer is copied.
_USUAL_ENCODINGS = ("", "system", "utf-8", "iso-8859-1", "cp1252", "windows-1252")


def layer_file(layer: QgsMapLayer) -> Layer | None:
    """The file behind a vector layer, if there is one."""
    if layer.providerType() not in ("ogr", "delimitedtext"):
        return None
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = Path(parts.get("path") or "")
    return Layer(path.absolute(), parts.get("layerName") or None) if path.name else None


def raster_paths(value: Any, context: QgsProcessingContext) -> list[str]:
    """The sources of rasters given as files or as layers, in any nesting."""
    if isinstance(value, list):
        return [path for item in value for path in raster_paths(item, context)]
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink.staticValue()
    if isinstance(value, str) and not existing_file(value):
        raster = QgsProcessingUtils.LayerHint.Raster
        value = QgsProcessingUtils.mapLayerFromString(value, context, False, raster) or value
    if not isinstance(value, QgsMapLayer):
        return [str(value)]
    if value.providerType() != "gdal":
        raise PluginError(
            tr("The layer {name} is not a raster file: export it as a GeoTIFF first.").format(
                name=value.name()
            )
        )
    return [value.source()]


class Source:
    """A vector input. Create it on the main thread. `file` can then run on any thread."""

    def __init__(
        self, option: Option, parameter: Parameter, value: Any, context: QgsProcessingContext
    ) -> None:
        self.option = option
        # A name or path that is open in the project means that layer, with its edits.
        self.original = None if _is_open(value, context) else existing_file(value)
        self.name = str(self.original)
        self._features = None
        if self.original:
            self.original = Layer(self.original.path.absolute(), self.original.name)
            return
        is_subset = isinstance(value, QgsProcessingFeatureSourceDefinition)
        whole = value.source if is_subset else value
        layer = QgsProcessingParameters.parameterAsVectorLayer(parameter, whole, context)
        if layer is None or not layer.isValid():
            shown = whole.staticValue() if is_subset else whole
            raise PluginError(
                tr("{label}: {value} cannot be opened. Choose a layer or file that exists.").format(
                    label=parameter.description(), value=layer.source() if layer else shown
                )
            )
        self.original, self.name = layer_file(layer), layer.name()
        if (
            option.kind is Kind.TABLE
            and self.original
            and as_series(self.original) != self.original
        ):
            return  # This is a crop map. The engine reads the series that it was made from.
        is_subset = is_subset and bool(
            value.selectedFeaturesOnly or value.featureLimit >= 0 or value.filterExpression
        )
        if is_subset or not (self.original and _matches_its_file(layer, self.original, option)):
            self._features = QgsProcessingParameters.parameterAsSource(parameter, value, context)
            self._fields, self._crs, self._type = layer.fields(), layer.crs(), layer.wkbType()
            self._numbering = _numbering(layer)

    @property
    def is_copied(self) -> bool:
        return self._features is not None

    def file(self, has_id_field: bool, cancelled: Callable[[], bool]) -> Layer:
        """Return the file for the engine, copying the features if needed.

        Parcels without ids are numbered by their position in the whole layer, so that a parcel
        has the same id in every selection.
        """
        if self._features is None:
            return Layer.parse(str(self.original))
        skip_checks = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
        features = []
        for feature in self._features.getFeatures(QgsFeatureRequest(), skip_checks):
            if cancelled():
                raise Cancelled
            features.append(feature)
        names = [name.lower() for name in self._fields.names()]
        if self.option.kind is Kind.PARCELS and not has_id_field and ID not in names:
            self._fields.append(QgsField(COPY_NUMBER, QMetaType.Type.LongLong))
            number = self._numbering()
            features.sort(key=lambda feature: number(feature.id()))
            for feature in features:
                feature.setAttributes([*feature.attributes(), number(feature.id())])
        else:  # A selection has no order. Unsaved features have the ids -1, -2 and so on.
            features.sort(key=lambda feature: (feature.id() < 0, abs(feature.id())))
        return self._write(features, cancelled)

    def _write(self, features: list[QgsFeature], cancelled: Callable[[], bool]) -> Layer:
        path = QgsProcessingUtils.generateTempFilename(f"{self.option.name}.gpkg")
        options = QgsVectorFileWriter.SaveVectorOptions()
        # A field of the user's called fid or geom stays an ordinary field.
        options.layerOptions = [
            f"FID={COPY_KEY}",
            f"GEOMETRY_NAME={COPY_KEY}_geom",
            "SPATIAL_INDEX=NO",
            f"DESCRIPTION={COPY_OF}{self.original or self.name}",
        ]
        writer = QgsVectorFileWriter.create(
            path, self._fields, self._type, self._crs, QgsCoordinateTransformContext(), options
        )
        written = writer.hasError() == QgsVectorFileWriter.WriterError.NoError
        for start in range(0, len(features), 2000):
            if cancelled():
                raise Cancelled
            written = written and writer.addFeatures(features[start : start + 2000])
        error = writer.errorMessage()
        del writer  # This is the only way to close the file.
        if not written:
            raise PluginError(
                tr("The layer {name} could not be copied for the engine ({error}).").format(
                    name=self.name, error=error
                )
            )
        return Layer(Path(path))


def _is_open(value: Any, context: QgsProcessingContext) -> bool:
    found = isinstance(value, str) and QgsProcessingUtils.mapLayerFromString(value, context, False)
    return isinstance(found, QgsVectorLayer) and found.project() is not None


def _matches_its_file(layer: QgsVectorLayer, file: Layer, option: Option) -> bool:
    """Whether reading the file gives just what QGIS shows."""
    provider = layer.dataProvider()
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    if layer.providerType() == "delimitedtext":
        plain = option.kind is Kind.TABLE
    else:
        plain = not any(value for key, value in parts.items() if key not in ("path", "layerName"))
    return (
        plain
        and file.path.exists()
        and not (layer.subsetString() or layer.isModified())
        and layer.fields().names() == provider.fields().names()  # No joined or virtual fields.
        and layer.crs() == provider.crs()
        and (file.suffix != ".shp" or provider.encoding().lower() in _USUAL_ENCODINGS)
    )


def _numbering(layer: QgsVectorLayer) -> Callable[[], Callable[[int], int]]:
    """Prepare to number the features of the whole layer from 1, with unsaved ones last.

    The result can be called on any thread. It reads the layer, and returns a function from a
    feature id to its number.
    """
    address, provider = layer.source(), layer.providerType()
    unsaved = sorted(layer.editBuffer().addedFeatures(), reverse=True) if layer.isEditable() else []
    in_memory = _all_ids(layer.clone()) if provider == "memory" else None

    def find() -> Callable[[int], int]:
        ids = in_memory
        if ids is None:
            options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
            ids = _all_ids(QgsVectorLayer(address, "", provider, options))
        return {fid: n for n, fid in enumerate([*ids, *unsaved], 1)}.__getitem__

    return find


def _all_ids(layer: QgsVectorLayer) -> list[int]:
    """Remove a temporary layer's filter, and return its feature ids in file order."""
    layer.setSubsetString("")
    if layer.storageType() != "GeoJSON":
        return sorted(layer.allFeatureIds())
    return [feature.id() for feature in layer.getFeatures()]
