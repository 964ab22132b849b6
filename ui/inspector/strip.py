"""A strip of satellite pictures of the parcel, on the dates that matter most."""

import base64
import datetime
from typing import Any

from qgis.PyQt.QtCore import QBuffer, QPointF, QSize, Qt
from qgis.PyQt.QtGui import QColor, QIcon, QImage, QPainter, QPen, QPixmap, QPolygonF
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QListView,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ...core.terms.language import date_text
from ...i18n import tr
from ..labels import plain_label
from .chip_client import ChipClient
from .cropmap import CropMap, Parcel

_CHIP = Qt.ItemDataRole.UserRole
_ENLARGED = 360  # pixels a side, in a tooltip


class Strip(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.client, self.message = ChipClient(self), plain_label()
        self.infrared = QCheckBox(tr("Infrared"))
        self.infrared.setToolTip(tr("Show green vegetation in red, where it is easier to see"))
        self.chips = QListWidget()
        line = self.fontMetrics().height()
        self._side = 5 * line
        self.chips.setViewMode(QListView.ViewMode.IconMode)
        self.chips.setMovement(QListView.Movement.Static)
        self.chips.setWrapping(False)
        self.chips.setIconSize(QSize(self._side, self._side))
        self.chips.setFixedHeight(self._side + round(2.5 * line))
        self.chips.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.chips.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.chips.setMouseTracking(True)
        self._parcel: dict[str, Any] | None = None  # the request, without its days and colours
        self._why: dict[int, str] = {}
        self._picked: int | None = None
        self.is_loading = False

        top, layout = QHBoxLayout(), QVBoxLayout(self)
        top.addWidget(self.message, 1)
        top.addWidget(self.infrared)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(top)
        layout.addWidget(self.chips)
        self.client.chip.connect(self._add)
        self.client.done.connect(self._finish)
        self.infrared.toggled.connect(self._load)
        self.chips.itemEntered.connect(self._enlarge)
        self.chips.itemSelectionChanged.connect(self._describe)

    def prepare(self, crop_map: CropMap | None) -> None:
        """Find a map's scenes ahead of the first click. Without a map, stop the engine."""
        self.client.stop()
        self._parcel = None
        if crop_map and (scenes := _scenes(crop_map)):
            self.client.ask(scenes)

    def show_parcel(self, crop_map: CropMap, parcel: Parcel, why: dict[int, str]) -> None:
        """Load the pictures of the days in `why`, or of some days of the season if it is empty."""
        scenes, outline, crs = _scenes(crop_map), parcel.feature.geometry(), crop_map.layer.crs()
        if not scenes or outline.isEmpty() or not crs.isValid():
            self._parcel = None
            self.client.withdraw()
            self.chips.clear()
            self._finish(
                tr("For pictures, choose the folder of scenes under Sources.") if not scenes else ""
            )
            return
        outline.convertToStraightSegment()
        request = scenes | {"outline": bytes(outline.asWkb()).hex(), "crs": crs.toWkt()}
        # An edit shows the same parcel again, and must not make its pictures flicker.
        if (request, why) != (self._parcel, self._why):
            self._parcel, self._why, self._picked = request, why, None
            self._load()

    def show_day(self, day: int) -> None:
        """Add the picture of a day that the user chose, and select it."""
        self._picked = day
        self._load()

    def _load(self) -> None:
        if not self._parcel:
            return
        days = sorted({*self._why, *filter(None, [self._picked])})
        colours = "infrared" if self.infrared.isChecked() else "true-colour"
        self.chips.clear()
        self.chips.show()
        self.is_loading = True
        self.message.setText(tr("Loading pictures…"))
        self.client.ask(self._parcel | {"days": days, "colours": colours})

    def _add(self, chip: dict[str, Any]) -> None:
        date = datetime.date.fromordinal(chip["day"])
        icon, picture = QIcon(), _picture(chip, round(self._side * self.devicePixelRatioF()))
        for mode in (QIcon.Mode.Normal, QIcon.Mode.Selected):  # Qt would tint a selected icon.
            icon.addPixmap(picture, mode)
        item = QListWidgetItem(icon, date_text(date, year=False, short=True), self.chips)
        item.setData(_CHIP, chip)
        self.infrared.setVisible(True)
        if chip["wanted"] == self._picked:
            self.chips.setCurrentItem(item)

    def _finish(self, problem: str) -> None:
        self.is_loading = False
        self.chips.setVisible(self.chips.count() > 0)
        self.infrared.setVisible(self.chips.count() > 0)
        if problem or not self.chips.count():
            self.message.setText(problem or tr("No scene shows this parcel."))
        else:
            self._describe()

    def _describe(self) -> None:
        if selected := self.chips.selectedItems():
            self.message.setText(self._caption(selected[0].data(_CHIP)))
            self.chips.scrollToItem(selected[0])
        else:
            self.message.setText(tr("Click the curve to see another date."))

    def _caption(self, chip: dict[str, Any]) -> str:
        date = date_text(datetime.date.fromordinal(chip["day"]))
        return " · ".join(filter(None, [date, self._why.get(chip["day"])]))

    def _enlarge(self, item: QListWidgetItem) -> None:
        """Give a picture a large copy as its tooltip, once the pointer reaches it."""
        if not item.toolTip():
            chip, png = item.data(_CHIP), QBuffer()
            _picture(chip, _ENLARGED).save(png, "PNG")
            image = (
                f'<img src="data:image/png;base64,{base64.b64encode(bytes(png.data())).decode()}">'
            )
            item.setToolTip(f"{image}<br>{self._caption(chip)}")


def _scenes(crop_map: CropMap) -> dict[str, Any] | None:
    """The part of a request that says where the scenes are."""
    if not (scenes := crop_map.scenes):
        return None
    period = "/".join(crop_map.period)
    return {"folder": str(scenes.folder), "reading": scenes.reading, "period": period}


def _picture(chip: dict[str, Any], side: int) -> QPixmap:
    """A chip with the parcel's outline. Its pixels stay square, so they can be counted."""
    picture = QPixmap.fromImage(QImage.fromData(base64.b64decode(chip["png"])).scaled(side, side))
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor("#ffee00"), max(1.2, side / 200)))
        for ring in chip["outline"]:
            painter.drawPolyline(QPolygonF([QPointF(x * side, y * side) for x, y in ring]))
    return picture
