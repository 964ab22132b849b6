"""The values with which a dialog opens. Scripts and models keep the declared defaults."""

import itertools
import re
import tomllib
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProcessingAlgorithm, QgsProcessingUtils, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QStandardPaths, QTimer
from qgis.PyQt.QtWidgets import QComboBox

from ..core.terms.fields import CORRECTION
from ..i18n import tr
from .sources import layer_file

SCENES_PROPERTY = "parcelcrop/scenes"
"""The layer property in which the inspector keeps the folder of scenes that the user chose."""

_SERVICES = Path(__file__).parents[1] / "core" / "terms" / "services.toml"
#: Fields that usually hold a declared or observed crop, the likeliest first.
_CROP_FIELDS = (
    *("crop_seen", "CODE_CULTU", "gewascode", "EC_hcat_n", "declared", "decl_crop", "crop_in"),
    *("label", "culture", "crop_type", "crop_name"),
)
_NEEDS_LABELS = ("check", "evaluate", "train")


def preset(algorithm: QgsProcessingAlgorithm, layer: Any, window: Any) -> None:
    """Adapt the copy of an algorithm that a dialog is about to show to the active layer."""
    layer = layer if isinstance(layer, QgsVectorLayer) else None
    job, values = algorithm.name(), {}
    if job in ("summary", "sheets"):  # The active layer may be the table of the run before.
        layers = [layer, *QgsProject.instance().layerTreeRoot().layerOrder()]
        layer = next(filter(_is_map, layers), None)
        values["PARCELS"] = layer.id() if layer else None
    # These inputs have an alternative, so scripts may leave them out. A person usually needs them.
    main_input = {"refine": "SERIES", "sheets": ""}.get(job, "SCENES")
    if job != "parcels" and (main := algorithm.parameterDefinition(main_input)):
        main.setFlags(main.flags() & ~Qgis.ProcessingParameterFlag.Optional)
    if job in _NEEDS_LABELS and layer:
        values["LABEL_FIELD"] = _crop_field(layer)
    if job == "sheets" and layer:
        values["SCENES"] = layer.customProperty(SCENES_PROPERTY)
    values["OUTPUT"] = _lasting_output(job, layer)
    for name, value in values.items():
        if value:
            algorithm.parameterDefinition(name).setGuiDefaultValueOverride(value)
    if algorithm.parameterDefinition("SOURCE"):
        QTimer.singleShot(0, lambda: _list_sources(algorithm, window))


def _is_map(layer: Any) -> bool:
    return isinstance(layer, QgsVectorLayer) and layer.fields().lookupField(CORRECTION) >= 0


def _crop_field(layer: QgsVectorLayer) -> str | None:
    fields = layer.fields()
    # On a crop map, the field crop holds the model's answer.
    names = _CROP_FIELDS if _is_map(layer) else (*_CROP_FIELDS, "crop")
    return next((fields[n].name() for n in map(fields.lookupField, names) if n >= 0), None)


def _lasting_output(job: str, layer: QgsVectorLayer | None) -> str | None:
    """A place for the outputs that should outlive QGIS: beside the layer, or in Documents."""
    file = layer_file(layer) if layer else None
    stem = re.sub(r"[^\w-]+", "_", file.title) if file else "ParcelCrop"
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    if job == "download":  # The folder may exist already, and the download then carries on.
        home = QgsProject.instance().homePath() or Path(documents, "ParcelCrop")
        return str(Path(home, f"{stem}_scenes"))
    if not (
        ending := {"summary": tr("totals") + ".xlsx", "sheets": tr("sheets") + ".html"}.get(job)
    ):
        return None
    is_lasting = file and not file.path.is_relative_to(QgsProcessingUtils.tempFolder())
    first = Path(file.path.parent if file and is_lasting else documents, f"{stem}_{ending}")
    others = (first.with_stem(f"{first.stem}_{count}") for count in itertools.count(2))
    return str(next(path for path in itertools.chain([first], others) if not path.exists()))


def _list_sources(algorithm: QgsProcessingAlgorithm, window: Any) -> None:
    """Offer the named sources in a list. QGIS's own lists would not also take an address."""
    from qgis.gui import QgsProcessingParametersWidget

    for panel in window.findChildren(QgsProcessingParametersWidget):
        if hasattr(panel, "wrappers") and panel.algorithm() is algorithm:
            line, choices = panel.wrappers["SOURCE"].wrappedWidget(), QComboBox()
            text = line.text()
            choices.addItems(list(tomllib.loads(_SERVICES.read_text("utf-8"))["sources"]))
            choices.setToolTip(line.toolTip())
            line.parentWidget().layout().replaceWidget(line, choices)
            choices.setLineEdit(line)
            choices.setCurrentText(text)
