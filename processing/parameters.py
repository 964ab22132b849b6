"""Turns a job's options into Processing parameters, and reads their values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from qgis import core
from qgis.core import Qgis, QgsProcessingContext, QgsProcessingParameters, QgsVariantUtils

from ..core.jobs.options import Kind, Layer, Option
from ..i18n import tr

Parameter: TypeAlias = core.QgsProcessingParameterDefinition


def existing_file(value: Any) -> Layer | None:
    """The file that a value names, or None if the engine cannot open it directly."""
    if not isinstance(value, str) or not value:
        return None
    layer = Layer.parse(value)
    try:
        return layer if layer.path.exists() and "|" not in (layer.name or "") else None
    except OSError:  # A data source's address can be too long for a path.
        return None


# QGIS checks a file by opening it, which is slow for long tables and hundreds of rasters, and
# fails on formats that only the engine reads.
class _FeatureSourceParameter(core.QgsProcessingParameterFeatureSource):
    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return bool(existing_file(value) or super().checkValueIsAcceptable(value, context))


class _FolderParameter(core.QgsProcessingParameterFile):
    """A dialog may show this as required although it has an alternative. The engine checks it."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return not value or bool(super().checkValueIsAcceptable(value, context))


class _RastersParameter(core.QgsProcessingParameterMultipleLayers):
    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        files = isinstance(value, list) and value and all(map(existing_file, value))
        return bool(files or super().checkValueIsAcceptable(value, context))


class _AreaParameter(core.QgsProcessingParameterExtent):
    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return bool(existing_file(value) or super().checkValueIsAcceptable(value, context))


def make_parameter(option: Option, needs_geometry: bool) -> Parameter:
    """Make an option's parameter. With `needs_geometry`, parcels cannot be a plain table."""
    parameter = _parameter_for_kind(option, option.name.upper(), tr(option.label), needs_geometry)
    flags = parameter.flags()
    if not option.required and option.default in (None, ()):
        flags |= Qgis.ProcessingParameterFlag.Optional
    elif not option.required:
        listed = isinstance(option.default, tuple)
        joined = ",".join(option.default) if listed else option.default
        parameter.setDefaultValue(list(option.default) if listed and option.choices else joined)
    if option.advanced:
        flags |= Qgis.ProcessingParameterFlag.Advanced
    parameter.setFlags(flags)
    parameter.setHelp(tr(option.help))
    if option.kind is Kind.NUMBER and option.minimum is not None:
        parameter.setMetadata(
            {"widget_wrapper": {"decimals": 3 if 0 < option.minimum < 0.01 else 2}}
        )
    if option.kind in (Kind.LAYER_OUTPUT, Kind.TABLE_OUTPUT, Kind.FOLDER_OUTPUT):
        parameter.setCreateByDefault(option.required)
    return parameter


def _parameter_for_kind(option: Option, name: str, label: str, needs_geometry: bool) -> Parameter:
    sources = Qgis.ProcessingSourceType
    files = ";;".join(f"{suffix.upper()} files (*.{suffix})" for suffix in option.extensions)
    match option.kind:
        case Kind.NAMES | Kind.CHOICE if option.choices:
            several = option.kind is Kind.NAMES
            return core.QgsProcessingParameterEnum(
                name, label, option.choices, allowMultiple=several, usesStaticStrings=True
            )
        case Kind.INTEGER | Kind.NUMBER:
            types = Qgis.ProcessingNumberParameterType
            kind = types.Integer if option.kind is Kind.INTEGER else types.Double
            limits = {"minValue": option.minimum, "maxValue": option.maximum}
            given = {key: limit for key, limit in limits.items() if limit is not None}
            return core.QgsProcessingParameterNumber(name, label, kind, **given)
        case Kind.SWITCH:
            return core.QgsProcessingParameterBoolean(name, label)
        case Kind.DATE:
            date = Qgis.ProcessingDateTimeParameterDataType.Date
            return core.QgsProcessingParameterDateTime(name, label, date)
        case Kind.FIELD:
            parent = option.parent.upper()
            return core.QgsProcessingParameterField(name, label, parentLayerParameterName=parent)
        case Kind.FILE:
            return core.QgsProcessingParameterFile(name, label, fileFilter=files)
        case Kind.FOLDER:
            folder = Qgis.ProcessingFileParameterBehavior.Folder
            return _FolderParameter(name, label, folder)
        case Kind.AREA:
            return _AreaParameter(name, label)
        case Kind.PARCELS if option.name == "boundary":
            return _FeatureSourceParameter(name, label, [sources.VectorPolygon])
        case Kind.RASTERS:
            return _RastersParameter(name, label, sources.Raster)
        case Kind.PARCELS if needs_geometry:
            return _FeatureSourceParameter(name, label, [sources.VectorAnyGeometry])
        case Kind.POINTS:
            return _FeatureSourceParameter(name, label, [sources.VectorPoint])
        case Kind.PARCELS | Kind.TABLE:
            return _FeatureSourceParameter(name, label, [sources.Vector])
        case Kind.LAYER_OUTPUT:
            return core.QgsProcessingParameterVectorDestination(name, label)
        case Kind.TABLE_OUTPUT:
            return core.QgsProcessingParameterVectorDestination(name, label, sources.Vector)
        case Kind.FILE_OUTPUT:
            return core.QgsProcessingParameterFileDestination(name, label, files)
        case Kind.FOLDER_OUTPUT:
            return core.QgsProcessingParameterFolderDestination(name, label)
    return core.QgsProcessingParameterString(name, label)


def make_output(name: str, kind: Kind, label: str) -> core.QgsProcessingOutputDefinition:
    """Declare a result that is not a parameter, with a type so that models can connect it."""
    types = {
        Kind.INTEGER: core.QgsProcessingOutputNumber,
        Kind.NUMBER: core.QgsProcessingOutputNumber,
        Kind.RASTERS: core.QgsProcessingOutputMultipleLayers,
        Kind.LAYER_OUTPUT: core.QgsProcessingOutputVectorLayer,
        Kind.TABLE_OUTPUT: core.QgsProcessingOutputVectorLayer,
        Kind.FILE_OUTPUT: core.QgsProcessingOutputFile,
        Kind.FOLDER_OUTPUT: core.QgsProcessingOutputFolder,
    }
    return types.get(kind, core.QgsProcessingOutputString)(name, tr(label))


def given_value(
    parameter: Parameter, values: Mapping[str, Any], context: QgsProcessingContext
) -> Any:
    """The parameter's value with any expression evaluated, or None if it was left blank."""
    value = _evaluate(values.get(parameter.name()), context)
    # Batch mode and models wrap a layer's path in a definition, even when the path is blank.
    content = value
    if isinstance(value, core.QgsProcessingOutputLayerDefinition):
        content = _evaluate(value.sink, context)
    elif isinstance(value, core.QgsProcessingFeatureSourceDefinition):
        content = _evaluate(value.source, context)
    if isinstance(content, str):
        content = content.strip()
    return None if content in ("", []) or QgsVariantUtils.isNull(content) else value


def _evaluate(value: Any, context: QgsProcessingContext) -> Any:
    if isinstance(value, core.QgsProperty):
        return value.value(context.expressionContext())[0]
    return value


def json_value(
    option: Option, parameter: Parameter, value: Any, context: QgsProcessingContext
) -> Any:
    """Convert a value for JSON. The engine validates it, as QGIS would fall back on a default."""
    if option.kind is Kind.DATE and not isinstance(value, str):
        return QgsProcessingParameters.parameterAsDate(parameter, value, context).toString(
            "yyyy-MM-dd"
        )
    if option.kind is Kind.AREA:
        return _area(parameter, value, context)
    if option.kind in (Kind.FILE, Kind.FOLDER):
        return str(
            Path(QgsProcessingParameters.parameterAsFile(parameter, value, context)).absolute()
        )
    return value if isinstance(value, bool | int | float | list) else str(value)


def _area(parameter: Parameter, value: Any, context: QgsProcessingContext) -> str:
    """A file of polygons, or an extent with its CRS. QGIS's order of the numbers holds here."""
    if file := existing_file(value):
        return str(Layer(file.path.absolute(), file.name))
    values = {parameter.name(): value}
    box = QgsProcessingParameters.parameterAsExtent(parameter, values, context)
    crs = QgsProcessingParameters.parameterAsExtentCrs(parameter, values, context)
    if box.isNull():
        return str(value)
    known = crs.authid() if crs.authid().startswith("EPSG") else crs.toWkt()
    edges = f"{box.xMinimum()},{box.xMaximum()},{box.yMinimum()},{box.yMaximum()}"
    return f"{edges} [{known or 'EPSG:4326'}]"
