"""The engine's set-up without a screen: `qgis_process run parcelcrop:setup -- CONSENT=true`."""

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputFolder,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
)

from ..i18n import tr
from . import messages, settings
from .engine import packages
from .engine.installer import Installer
from .engine.packages import DASK, ENGINE, TORCH, Part


def consent_text() -> str:
    """The text that the user agrees to before the download."""
    return tr(
        "ParcelCrop computes in a separate program, its engine, made of open-source Python "
        "packages. The set-up downloads them from the Python Package Index, about {download} MB, "
        "and they take about {disk} MB in {folder}. QGIS and its other plugins are not changed, "
        "and none of your data is sent."
    ).format(download=ENGINE.download_mb, disk=ENGINE.disk_mb, folder=packages.home())


def extras() -> dict[Part, str]:
    """The optional parts, each with its label."""
    labels = {
        TORCH: tr("PyTorch, only to train your own neural network ({download} MB more)"),
        DASK: tr("Dask, only to share work with other computers ({download} MB more)"),
    }
    return {part: label.format(download=part.download_mb) for part, label in labels.items()}


class SetupAlgorithm(QgsProcessingAlgorithm):
    """The set-up as an algorithm. The toolbox hides it, because the desktop has a dialog for it."""

    def createInstance(self) -> "SetupAlgorithm":
        return SetupAlgorithm()

    def name(self) -> str:
        return "setup"

    def displayName(self) -> str:
        return tr("Set up the engine")

    def shortHelpString(self) -> str:
        return consent_text()

    def flags(self) -> Any:
        hidden = Qgis.ProcessingAlgorithmFlag
        return super().flags() | hidden.HideFromToolbox | hidden.HideFromModeler

    def initAlgorithm(self, configuration: Any = None) -> None:
        switches = {"CONSENT": tr("I agree to the download")}
        switches |= {part.name.upper(): label for part, label in extras().items()}
        for name, label in switches.items():
            self.addParameter(QgsProcessingParameterBoolean(name, label, False))
        label = tr("Folder of wheels to install from, instead of downloading")
        folder = Qgis.ProcessingFileParameterBehavior.Folder
        self.addParameter(QgsProcessingParameterFile("WHEELS", label, folder, optional=True))
        self.addOutput(QgsProcessingOutputFolder("OUTPUT", tr("The engine's packages")))

    def processAlgorithm(
        self, values: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, str]:
        if not self.parameterAsBoolean(values, "CONSENT", context):
            raise QgsProcessingException(f"{consent_text()} {tr('To agree, give CONSENT=true.')}")
        wanted = [p for p in extras() if self.parameterAsBoolean(values, p.name.upper(), context)]
        wheels = self.parameterAsFile(values, "WHEELS", context)
        installer = Installer(
            messages.engine_feedback(feedback, {}),
            feedback.isCanceled,
            Path(wheels) if wheels else None,
            settings.proxy_variables(),
        )
        with messages.as_processing_errors({}):
            return {"OUTPUT": str(installer.install(wanted).folders[0])}
