"""The button that refines the map in the background, and what it says afterwards."""

from typing import Any

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QLocale, pyqtSignal
from qgis.PyQt.QtWidgets import QPushButton, QVBoxLayout, QWidget

from ...core.errors import ParcelCropError
from ...i18n import tr
from ...processing.errors import translated
from ..background import Run
from ..labels import plain_label
from .cropmap import CropMap

_SETTLED = 0.01  # A round that changes a smaller share of the parcels is hardly worth another.


class Updater(QWidget):
    ended = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.button, self.message = QPushButton(tr("Update the map")), plain_label()
        self.button.setToolTip(tr("Save your decisions, and let the other parcels learn from them"))
        self.is_running = False
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.button)
        layout.addWidget(self.message)
        self.say("")

    def say(self, message: str) -> None:
        self.message.setText(message)
        self.message.setVisible(bool(message))

    def start(self, crop_map: CropMap) -> None:
        """Save the edits, and refine the map in its own file."""
        try:
            crop_map.decisions.save(stop_editing=True)
            values = crop_map.refining_parameters()
        except ParcelCropError as error:
            self.say(translated(error))
            return
        layer_id, was_read_only = crop_map.layer.id(), crop_map.layer.readOnly()
        # The features may be numbered anew, so an edit made meanwhile could reach another parcel.
        crop_map.layer.setReadOnly(True)
        run, self.is_running = Run("parcelcrop:refine", values), True

        def end(succeeded: bool) -> None:
            self.is_running = False
            if layer := QgsProject.instance().mapLayer(layer_id):
                layer.setReadOnly(was_read_only)
            self.say(_summary(run.results) if succeeded else run.error)
            self.ended.emit()

        run.ended.connect(end)
        self.say(tr("Updating the map…"))
        run.start()


def _summary(results: dict[str, Any]) -> str:
    numbers = {
        name: QLocale().toString(results[name.upper()]) for name in ("changed", "reliable", "total")
    }
    summary = tr(
        "The update changed the crop of {changed} of {total} parcels. {reliable} are now reliable "
        "or set by you."
    ).format(**numbers)
    if results["CHANGED"] < _SETTLED * results["TOTAL"]:
        return summary + " " + tr("That is under 1%, so more answers may change little.")
    return summary + " " + tr("Answer about ten more, and update again.")
