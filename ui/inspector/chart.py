"""A parcel's curve over the ranges of two crops, in the colours of the current theme."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QDate, QLocale, QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPalette, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QLabel, QSizePolicy, QToolTip

from ...i18n import tr
from .curves import Curve, Range

# Blue and orange stay apart for the colour-blind, where two crops' own colours may not.
_ON_LIGHT, _ON_DARK = ("#1668b8", "#c25400"), ("#6cb8ff", "#ffab52")
_LONG_GAP = 30  # days between observations, past which the line is dashed
_CENTRED, _MIDDLE = Qt.AlignmentFlag.AlignCenter, Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True)
class Band:
    """A crop's local range, and its line of the legend."""

    caption: str
    range: Range


class Chart(QLabel):
    def __init__(self) -> None:
        super().__init__()
        self.curve = Curve()
        self.bands: Sequence[Band] = ()
        self._area = QRectF()
        self._days, self._values = (0, 1), (0.0, 1.0)
        self.setMinimumHeight(13 * self.fontMetrics().height())
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMouseTracking(True)

    def show_curves(self, curve: Curve, bands: Sequence[Band], variable: str) -> None:
        self.curve, self.bands = curve, bands
        days = [*curve.days, *(day for band in bands for day in band.range.days)]
        values = [
            *curve.values,
            *(v for band in bands for v in (*band.range.low, *band.range.high)),
        ]
        values += [0, 1] if variable == "NDVI" else [0]  # so that parcels compare at a glance
        self._days = (min(days, default=0) - 5, max(days, default=0) + 5)
        self._values = (min(values), max(*values, min(values) + 0.01))
        self.update()

    def colours(self) -> tuple[QColor, QColor, list[QColor]]:
        """Paper, ink and one for each band. Every theme gives its text colour to a label."""
        if self.palette().color(QPalette.ColorRole.WindowText).lightnessF() > 0.5:
            return QColor("#1e2226"), QColor("#f2f2f2"), list(map(QColor, _ON_DARK))
        return QColor("#ffffff"), QColor("#1a1a1a"), list(map(QColor, _ON_LIGHT))

    def paintEvent(self, event: Any) -> None:
        paper, ink, tints = self.colours()
        line = self.fontMetrics().height()
        legend = (len(self.bands) + 1) * (line + 2)
        self._area = QRectF(self.rect()).adjusted(2.6 * line, line, -line / 2, -legend - 2 * line)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), paper)
            painter.setPen(ink)
            if self._days[0] < 0:
                painter.drawText(self.rect(), _CENTRED, tr("No observation to draw"))
                return
            self._draw_axes(painter, ink, line)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for band, tint in zip(self.bands, tints, strict=False):
                self._draw_range(painter, band.range, tint)
            self._draw_curve(painter, ink, paper)
            self._draw_legend(painter, line)

    def mouseMoveEvent(self, event: Any) -> None:
        points = list(zip(self.curve.days, self.curve.values, strict=True))
        if points:
            day, value = min(points, key=lambda p: abs(self._at(*p).x() - event.pos().x()))
            date = _locale().toString(_date(day), "d MMMM yyyy")
            filled = f" ({tr('filled')})" if day in self.curve.filled else ""
            text = f"{date}\n{QLocale().toString(value, 'f', 3)}{filled}"
            QToolTip.showText(self.mapToGlobal(self._at(day, value).toPoint()), text, self)

    def _at(self, day: float, value: float) -> QPointF:
        (first, last), (low, high), area = self._days, self._values, self._area
        return QPointF(
            area.left() + area.width() * (day - first) / (last - first),
            area.bottom() - area.height() * (value - low) / (high - low),
        )

    def _line(self, days: Sequence[int], values: Sequence[float]) -> list[QPointF]:
        return list(map(self._at, days, values))

    def _draw_axes(self, painter: QPainter, ink: QColor, line: int) -> None:
        (first, last), (low, high), area = self._days, self._values, self._area

        def mark(start: QPointF, end: QPointF, box: QRectF, align: Any, text: str) -> None:
            painter.setPen(_faded(ink, 0.14))
            painter.drawLine(start, end)
            painter.setPen(_faded(ink, 0.8))
            painter.drawText(box, align, text)

        unit = 10.0 ** math.floor(math.log10((high - low) / 6))
        step = next(unit * n for n in (1, 2, 5, 10) if (high - low) / (unit * n) < 7)
        for number in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1):
            start, end = self._at(first, number * step), self._at(last, number * step)
            box = QRectF(0, start.y() - line / 2, area.left() - 4, line)
            text = QLocale().toString(number * step, "g", 4)
            mark(start, end, box, Qt.AlignmentFlag.AlignRight | _MIDDLE, text)

        months = [day for day in range(first, last) if datetime.date.fromordinal(day).day == 1]
        every = math.ceil(len(months) * 2.4 * line / max(area.width(), 1))
        for number, day in enumerate(months):
            start = self._at(day, low)
            box = QRectF(start.x() - 2 * line, start.y() + 3, 4 * line, line)
            text = "" if number % every else _locale().toString(_date(day), "MMM")
            mark(start, self._at(day, high), box, _CENTRED, text)

    def _draw_range(self, painter: QPainter, span: Range, tint: QColor) -> None:
        outline = self._line(span.days, span.low) + self._line(span.days, span.high)[::-1]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(_faded(tint, 0.24))
        painter.drawPolygon(QPolygonF(outline))
        painter.setPen(QPen(tint, 1.2))
        painter.drawPolyline(QPolygonF(self._line(span.days, span.middle)))

    def _draw_curve(self, painter: QPainter, ink: QColor, paper: QColor) -> None:
        points = dict(
            zip(self.curve.days, self._line(self.curve.days, self.curve.values), strict=True)
        )
        seen = self.curve.observed().days
        ends = sorted({*seen, *self.curve.days[:1], *self.curve.days[-1:]})
        for start, end in pairwise(ends):
            style = Qt.PenStyle.DashLine if end - start > _LONG_GAP else Qt.PenStyle.SolidLine
            painter.setPen(QPen(ink, 1.5, style))
            painter.drawPolyline(QPolygonF([p for day, p in points.items() if start <= day <= end]))
        painter.setPen(QPen(ink, 1))
        for day, point in points.items():
            painter.setBrush(paper if day in self.curve.filled else ink)
            painter.drawEllipse(point, 2.8, 2.8)

    def _draw_legend(self, painter: QPainter, line: int) -> None:
        paper, ink, tints = self.colours()
        own = (
            tr("Parcel: observed (dots), filled (circles)")
            if self.curve.filled
            else tr("Parcel: observed (dots), filled (line)")
        )
        top, left = self._area.bottom() + 1.6 * line, line / 2
        captions = [own, *(band.caption for band in self.bands)]
        for caption, tint in zip(captions, [ink, *tints], strict=False):
            key = QRectF(left, top + line / 6, 1.5 * line, line * 2 / 3)
            painter.setPen(QPen(tint, 1.5))
            painter.drawLine(
                QPointF(left, key.center().y()), QPointF(key.right(), key.center().y())
            )
            if tint is ink:
                painter.setBrush(ink)
                painter.drawEllipse(key.center(), 2.4, 2.4)
            else:
                painter.fillRect(key, _faded(tint, 0.24))
            box = QRectF(key.right() + left, top, self.width() - key.right() - left, line)
            shown = self.fontMetrics().elidedText(
                caption, Qt.TextElideMode.ElideMiddle, int(box.width())
            )
            painter.setPen(ink)
            painter.drawText(box, _MIDDLE, shown)
            top += line + 2


def _faded(colour: QColor, opacity: float) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), round(255 * opacity))


def _date(day: int) -> QDate:
    return QDate(*datetime.date.fromordinal(day).timetuple()[:3])


def _locale() -> QLocale:
    """That of QGIS's language, for the names of months."""
    return QLocale(QgsApplication.locale())
