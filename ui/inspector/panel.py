"""The inspector's widgets, from top to bottom."""

from qgis.core import QgsApplication
from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFieldComboBox, QgsFileWidget
from qgis.PyQt.QtCore import QLocale, Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import (
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ...i18n import tr
from ..labels import plain_label
from . import wording
from .choices import Choices
from .cropmap import CropMap, Parcel, is_crop_map
from .review import Review
from .season import SeasonView
from .updating import Updater


class Panel(QScrollArea):
    """The most used buttons are at the top, where they stay in place from parcel to parcel."""

    def __init__(self) -> None:
        super().__init__()
        self.pick = QToolButton(checkable=True, toolTip=tr("Pick a parcel on the map"))
        self.pick.setIcon(QgsApplication.getThemeIcon("/mActionIdentify.svg"))
        self.previous, self.next = QPushButton(tr("Previous")), QPushButton(tr("Next doubtful"))
        self.next.setToolTip(tr("Go through the doubtful parcels, those that teach the most first"))
        self.progress, self.hint = plain_label(), plain_label()
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.title, self.status, self.reason = plain_label(bold=True), plain_label(), plain_label()
        self.status.setWordWrap(False)
        self.choices, self.season = Choices(), SeasonView()
        self.undo, self.save = QPushButton(tr("Undo")), QPushButton(tr("Save edits"))
        self.updater = Updater()
        self.series, self.declared = QgsFileWidget(), QgsFieldComboBox()
        self.scenes = QgsFileWidget()
        self.scenes.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.declared.setAllowEmptyFieldName(True)
        self.declared.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

        self.details = QWidget()
        details = QVBoxLayout(self.details)
        details.setContentsMargins(0, 0, 0, 0)
        details.addLayout(_row(self.title, self.status, stretched=self.title))
        details.addWidget(self.choices)
        details.addWidget(self.reason)
        details.addWidget(self.season, 1)
        self.sources = QgsCollapsibleGroupBoxBasic(tr("Sources"))
        sources = QFormLayout(self.sources)
        sources.addRow(tr("Series table"), self.series)
        sources.addRow(tr("Folder of scenes"), self.scenes)
        sources.addRow(tr("Declared crop"), self.declared)

        self.setWidget(QWidget())
        layout = QVBoxLayout(self.widget())
        layout.addLayout(_row(self.pick, self.previous, self.next, stretched=self.next))
        layout.addWidget(self.progress)
        layout.addLayout(_row(self.undo, self.save, stretched=self.save))
        layout.addWidget(self.updater)
        layout.addWidget(self.details, 1)
        layout.addWidget(self.hint, 1)
        layout.addWidget(self.sources)
        self.sources.setCollapsed(True)
        self.season.chart.clicked.connect(lambda: self.ensureWidgetVisible(self.season.strip, 0, 0))
        self.setWidgetResizable(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumWidth(54 * self.fontMetrics().averageCharWidth())

    def show_map(self, crop_map: CropMap) -> None:
        self.choices.show_classes(crop_map.crops_to_offer())
        folder = crop_map.scenes and crop_map.scenes.folder
        for widget, source in ((self.series, crop_map.series), (self.scenes, folder)):
            widget.blockSignals(True)
            widget.setFilePath(str(source or ""))
            widget.blockSignals(False)
        self.declared.setFields(fields := crop_map.layer.fields())
        index = fields.lookupField(crop_map.declared_field)
        self.declared.setField(fields[index].name() if index >= 0 else "")

    def show_state(self, crop_map: CropMap | None, parcel: Parcel | None, review: Review) -> None:
        self.details.setVisible(parcel is not None)
        self.hint.setVisible(parcel is None)
        self.sources.setEnabled(crop_map is not None)
        self.next.setEnabled(review.left > 0)
        self.previous.setEnabled(review.previous() is not None)
        self.undo.setEnabled(bool(crop_map and crop_map.layer.undoStack().canUndo()))
        self.save.setEnabled(bool(crop_map and crop_map.layer.isModified()))
        # A layer of events or of the outlook has no crop to review.
        has_crops = not crop_map or is_crop_map(crop_map.layer)
        for widget in (self.undo, self.save, self.status, self.reason, self.choices):
            widget.setVisible(has_crops)
        # Refining would replace the verdicts of a check.
        self.updater.setVisible(bool(crop_map and has_crops and not crop_map.is_checked))
        self.updater.button.setEnabled(not self.updater.is_running)
        self.choices.setEnabled(not self.updater.is_running)
        if not crop_map:
            self.progress.clear()
            self.hint.setText(tr("Click a crop map in the Layers panel."))
            return
        self.hint.setText(tr("Click a parcel on the map, or go through the doubtful ones."))
        progress = tr("{layer}: {left} of {count} doubtful parcels left")
        left, count = (QLocale().toString(number) for number in (review.left, len(review.order)))
        self.progress.setText(progress.format(layer=crop_map.layer.name(), left=left, count=count))
        if not has_crops:
            self.progress.setText(crop_map.layer.name())
            self.hint.setText(tr("Click a parcel on the map."))
        if parcel:
            self._show_parcel(crop_map, parcel)

    def _show_parcel(self, crop_map: CropMap, parcel: Parcel) -> None:
        term = wording.headline(parcel, crop_map)
        self.title.setText(tr("Parcel {id}").format(id=parcel["parcel_id"]))
        self.status.setText(term.english)
        self.status.setStyleSheet(
            f"background: {term.colour}; color: {_text_colour(term.colour)}; "
            "border-radius: 3px; padding: 2px 6px"
        )
        self.reason.setText(wording.reason(parcel, crop_map))
        self.choices.show_parcel(crop_map, parcel)


def _row(*widgets: QWidget, stretched: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget, int(widget is stretched))
    return row


def _text_colour(colour: str) -> str:
    """Black or white, whichever has more contrast with this background."""
    red, green, blue, _ = QColor(colour).getRgbF()
    return "black" if 0.21 * red**2.2 + 0.72 * green**2.2 + 0.07 * blue**2.2 > 0.18 else "white"
