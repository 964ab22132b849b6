"""A Processing algorithm that is built from a job's declaration and runs in the engine."""

import html
from pathlib import Path
from typing import Any

from qgis import utils
from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterAuthConfig,
)
from qgis.PyQt.QtCore import QDate, QUrl
from qgis.PyQt.QtGui import QIcon

from ..core.errors import ParcelCropError
from ..core.jobs.download import CatalogueOptions, Download
from ..core.jobs.indices import Indices
from ..core.jobs.options import Job, Kind, Result
from ..core.jobs.paths import check_paths
from ..i18n import tr
from . import messages, parameters, rasters, settings
from .destinations import Destination
from .errors import PluginError
from .manual import manual_url
from .presets import preset
from .sources import Source, raster_paths
from .tags import tags

ICON = str(Path(__file__).resolve().parents[1] / "icon.svg")
KEYS, SUBSCRIPTION = "KEYS", "SUBSCRIPTION_KEY"


class JobAlgorithm(QgsProcessingAlgorithm):
    """Layers are read in `prepareAlgorithm`, because only that step runs on the main thread."""

    def __init__(self, job: type[Job]) -> None:
        super().__init__()
        self.job = job

    def createInstance(self) -> "JobAlgorithm":
        return JobAlgorithm(self.job)

    def name(self) -> str:
        return self.job.name()

    def displayName(self) -> str:
        return tr(self.job.title)

    def group(self) -> str:
        return tr(self.job.group.value)

    def groupId(self) -> str:
        return self.job.group.name.lower()

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def tags(self) -> list[str]:
        return tags(self.name())

    def helpUrl(self) -> str:
        return str(manual_url(self.name()).toString(QUrl.ComponentFormattingOption.FullyEncoded))

    def createCustomParametersWidget(self, parent: Any = None) -> None:
        """QGIS calls this just before it makes the usual dialog, which is when presets are set."""
        if utils.iface:
            preset(self, utils.iface.activeLayer(), utils.iface.mainWindow())

    def shortDescription(self) -> str:
        return html.escape(self._paragraphs()[0], quote=False)

    def shortHelpString(self) -> str:
        """The help as HTML. QGIS makes a paragraph of each line."""
        lines = [html.escape(text, quote=False) for text in self._paragraphs()]
        for option in self.job.options():
            if not option.advanced:
                label, text = (html.escape(tr(t), quote=False) for t in (option.label, option.help))
                lines.append(f"<b>{label}</b><br>{text}")
        if not settings.find_engine():
            lines.insert(0, f"<b>{html.escape(settings.set_up_advice())}</b>")
        return "\n".join(lines)

    def _paragraphs(self) -> list[str]:
        return [tr(" ".join(text.split())) for text in self.job.help().split("\n\n")]

    def initAlgorithm(self, configuration: Any = None) -> None:
        options = self.job.options()
        takes_rasters = any(option.kind is Kind.RASTERS for option in options)
        for option in options:
            self.addParameter(
                parameters.make_parameter(option, takes_rasters or self.job is Download)
            )
        if self.job is Indices:
            self.addParameter(rasters.load_parameter())
        for name, (kind, label) in self.job.results.items():
            self.addOutput(parameters.make_output(name, kind, label))
        if issubclass(self.job, CatalogueOptions):
            self._add_key_parameters()
        if self.job is Download:
            self._preset_dates()
        if any(option.name == "season" and option.required for option in options):
            self.parameterDefinition("SEASON").setGuiDefaultValueOverride(_last_harvest())

    def _add_key_parameters(self) -> None:
        """Add the parameters for keys in QGIS's authentication store."""
        copernicus = QgsProcessingParameterAuthConfig(KEYS, tr("Copernicus keys"), optional=True)
        copernicus.setHelp(tr("The access key as user name, and the secret key as password."))
        label = tr("Planetary Computer subscription key")
        microsoft = QgsProcessingParameterAuthConfig(SUBSCRIPTION, label, optional=True)
        microsoft.setHelp(tr("The key as password. It is needed only if radar is refused."))
        for keys in (copernicus, microsoft):
            keys.setFlags(keys.flags() | Qgis.ProcessingParameterFlag.Advanced)
            self.addParameter(keys)

    def _preset_dates(self) -> None:
        """Preset the dates to the last complete season."""
        harvest = _last_harvest()
        self.parameterDefinition("START").setGuiDefaultValueOverride(QDate(harvest - 1, 9, 1))
        self.parameterDefinition("END").setGuiDefaultValueOverride(QDate(harvest, 10, 31))

    def prepareAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self._replacements = {option.flag: f"'{tr(option.label)}'" for option in self.job.options()}
        self._loads_rasters = self.job is Indices and self.parameterAsBool(
            values, rasters.LOAD, context
        )
        self._input_error: ParcelCropError | None = None
        try:
            self._find_engine(values, context)
            self._read_parameters(values, context)
        except ParcelCropError as error:
            # Scripts never see the message of an error raised here, so it is raised later.
            self._input_error = error
        return True

    def _find_engine(self, values: dict[str, Any], context: QgsProcessingContext) -> None:
        engine = settings.find_engine()
        if engine is None:
            raise PluginError(settings.set_up_advice())
        self._engine = engine
        self._environment: dict[str, str] = {}
        reads_own_scenes = self.parameterDefinition("SCENES") and not self.parameterAsString(
            values, "SOURCE", context
        )
        if self.job.uses_network and not reads_own_scenes:
            self._environment = settings.network_variables()
        if issubclass(self.job, CatalogueOptions):
            if keys := self.parameterAsString(values, KEYS, context):
                self._environment |= settings.key_variables(keys)
            if key := self.parameterAsString(values, SUBSCRIPTION, context):
                self._environment |= settings.subscription_variables(key)

    def _read_parameters(self, values: dict[str, Any], context: QgsProcessingContext) -> None:
        self._options: dict[str, Any] = {}
        self._sources: dict[str, Source] = {}
        self._destinations: dict[str, Destination] = {}
        for option in self.job.options():
            parameter = self.parameterDefinition(option.name.upper())
            value = parameters.given_value(parameter, values, context)
            if value is None:
                continue
            if option.kind.is_output:
                self._destinations[parameter.name()] = Destination(
                    option, parameter, value, context
                )
                value = str(self._destinations[parameter.name()].target)
            elif option.kind in (Kind.PARCELS, Kind.POINTS, Kind.TABLE):
                self._sources[option.name] = Source(option, parameter, value, context)
                continue
            elif option.kind is Kind.RASTERS:
                value = raster_paths(value, context)
            else:
                value = parameters.json_value(option, parameter, value, context)
            self._options[option.name] = value

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Result:
        with messages.as_processing_errors(self._replacements):
            if self._input_error:
                raise self._input_error
            for name, source in self._sources.items():
                file = source.file(bool(self._options.get("id_field")), feedback.isCanceled)
                self._options[name] = str(file)
                if source.is_copied:
                    self._replacements[str(file)] = source.name
            self._protect_originals()
            self._result = self._engine.run_job(
                self.name(),
                self._options,
                messages.engine_feedback(feedback, self._replacements),
                feedback.isCanceled,
                self._environment,
            )
        return self._result

    def _protect_originals(self) -> None:
        """Refuse an output that would replace an input. The engine cannot, if it gets a copy."""
        targets = [destination.target.path.resolve() for destination in self._destinations.values()]
        originals = {
            name: source.original
            for name, source in self._sources.items()
            if source.is_copied and source.original and source.original.path.resolve() in targets
        }
        if originals:
            unset = dict.fromkeys(option.name for option in self.job.options())
            check_paths(self.job(**unset | self._options | originals))

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Result:
        for name, destination in self._destinations.items():
            destination.show(self._result.get(name), context)
        if self._loads_rasters:
            rasters.load_in_groups(self._result["LAYERS"], context)
        return self._result


def _last_harvest() -> int:
    """The year of the last growing season that has ended."""
    return QDate.currentDate().addMonths(-10).year()
