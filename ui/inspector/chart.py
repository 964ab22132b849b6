"""A chart of a parcel's time series against the usual range of two crops."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QDate, QLocale, QPointF, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QPainter, QPalette, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QLabel, QSizePolicy, QToolTip

from ...core.terms.curves import LONG_GAP_DAYS, Curve, Range
from ...i18n import tr

# Colour-blind users can tell blue from orange, but not always two crops' own colours.
_ON_LIGHT, _ON_DARK = ("#1668b8", "#c25400"), ("#6cb8ff", "#ffab52")
_ACCENT_ON_LIGHT, _ACCENT_ON_DARK = "#8e2a8b", "#ee9bea"
_CENTRED, _MIDDLE = Qt.AlignmentFlag.AlignCenter, Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True)
class Band:
    """The range of a crop's values on nearby parcels, and its caption in the legend."""

    caption: str
    range: Range


@dataclass(frozen=True)
class Event:
    """A cut, an emergence or a harvest. Days are `date.toordinal` numbers."""

    name: str
    day: int
    window: tuple[int, int] | None = None  # the days of the images before and after it


@dataclass(frozen=True)
class Forecast:
    """NDVI on `day` with its range, as it was forecast from the observation on `start`."""

    start: int
    start_value: float
    day: int
    value: float
    low: float
    high: float


class Chart(QLabel):
    clicked = pyqtSignal(int)  # with the day of the nearest observation

    def __init__(self) -> None:
        super().__init__()
        self.curve = Curve()
        self.bands: Sequence[Band] = ()
        self.events: Sequence[Event] = ()
        self.forecasts: Sequence[Forecast] = ()
        self._area = QRectF()
        self._days, self._values = (0, 1), (0.0, 1.0)
        self.setMinimumHeight(13 * self.fontMetrics().height())
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMouseTracking(True)

    def show_curves(
        self,
        curve: Curve,
        bands: Sequence[Band],
        variable: str,
        events: Sequence[Event] = (),
        forecasts: Sequence[Forecast] = (),
    ) -> None:
        """Events and forecasts of another season than the curve's are left out."""
        self.curve, self.bands = curve, bands
        span = range(min(curve.days, default=0), max(curve.days, default=-1) + 1)
        self.events = [event for event in events if event.day in span]
        self.forecasts = [each for each in forecasts if each.start in span and variable == "NDVI"]
        days = [*curve.days, *(day for band in bands for day in band.range.days)]
        days += [forecast.day for forecast in self.forecasts]
        values = [
            *curve.values,
            *(v for band in bands for v in (*band.range.low, *band.range.high)),
        ]
        values += [forecast.low for forecast in self.forecasts]
        values += [0, 1] if variable == "NDVI" else [0]  # Parcels then share one scale.
        self._days = (min(days, default=0) - 5, max(days, default=0) + 5)
        self._values = (min(values), max(*values, min(values) + 0.01))
        self.update()

    def colours(self) -> tuple[QColor, QColor, list[QColor]]:
        """The colours of the background, the foreground and each band.

        A dark theme is recognised by its light text, which every theme sets on a QLabel.
        """
        if self.palette().color(QPalette.ColorRole.WindowText).lightnessF() > 0.5:
            return QColor("#1e2226"), QColor("#f2f2f2"), list(map(QColor, _ON_DARK))
        return QColor("#ffffff"), QColor("#1a1a1a"), list(map(QColor, _ON_LIGHT))

    def paintEvent(self, event: Any) -> None:
        background, foreground, band_colours = self.colours()
        line = self.fontMetrics().height()
        legend = (len(self.bands) + 1 + bool(self.forecasts)) * (line + 2)
        self._area = QRectF(self.rect()).adjusted(2.6 * line, line, -line / 2, -legend - 2 * line)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), background)
            painter.setPen(foreground)
            if self._days[0] < 0:
                painter.drawText(self.rect(), _CENTRED, tr("No observation to draw"))
                return
            self._draw_axes(painter, foreground, line)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for band, colour in zip(self.bands, band_colours, strict=False):
                self._draw_range(painter, band.range, colour)
            self._draw_events(painter, line)
            self._draw_curve(painter, foreground, background)
            for forecast in self.forecasts:
                self._draw_forecast(painter, forecast)
            self._draw_legend(painter, line)

    def mousePressEvent(self, event: Any) -> None:
        if days := self.curve.observed().days:
            x = event.pos().x()
            self.clicked.emit(min(days, key=lambda day: abs(self._to_pixel(day, 0).x() - x)))

    def mouseMoveEvent(self, event: Any) -> None:
        points = list(zip(self.curve.days, self.curve.values, strict=True))
        if points:
            day, value = min(points, key=lambda p: abs(self._to_pixel(*p).x() - event.pos().x()))
            date = _locale().toString(_date(day), "d MMMM yyyy")
            filled = f" ({tr('filled')})" if day in self.curve.filled else ""
            text = f"{date}\n{QLocale().toString(value, 'f', 3)}{filled}"
            QToolTip.showText(self.mapToGlobal(self._to_pixel(day, value).toPoint()), text, self)

    def _to_pixel(self, day: float, value: float) -> QPointF:
        (first, last), (low, high), area = self._days, self._values, self._area
        return QPointF(
            area.left() + area.width() * (day - first) / (last - first),
            area.bottom() - area.height() * (value - low) / (high - low),
        )

    def _line(self, days: Sequence[int], values: Sequence[float]) -> list[QPointF]:
        return list(map(self._to_pixel, days, values))

    def _draw_axes(self, painter: QPainter, foreground: QColor, line: int) -> None:
        (first, last), (low, high), area = self._days, self._values, self._area

        def mark(start: QPointF, end: QPointF, box: QRectF, align: Any, text: str) -> None:
            painter.setPen(_faded(foreground, 0.14))
            painter.drawLine(start, end)
            painter.setPen(_faded(foreground, 0.8))
            painter.drawText(box, align, text)

        unit = 10.0 ** math.floor(math.log10((high - low) / 6))
        step = next(unit * n for n in (1, 2, 5, 10) if (high - low) / (unit * n) < 7)
        for number in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1):
            start, end = self._to_pixel(first, number * step), self._to_pixel(last, number * step)
            box = QRectF(0, start.y() - line / 2, area.left() - 4, line)
            text = QLocale().toString(number * step, "g", 4)
            mark(start, end, box, Qt.AlignmentFlag.AlignRight | _MIDDLE, text)

        months = [day for day in range(first, last) if datetime.date.fromordinal(day).day == 1]
        every = math.ceil(len(months) * 2.4 * line / max(area.width(), 1))
        for number, day in enumerate(months):
            start = self._to_pixel(day, low)
            box = QRectF(start.x() - 2 * line, start.y() + 3, 4 * line, line)
            text = "" if number % every else _locale().toString(_date(day), "MMM")
            mark(start, self._to_pixel(day, high), box, _CENTRED, text)

    def _draw_range(self, painter: QPainter, span: Range, colour: QColor) -> None:
        outline = self._line(span.days, span.low) + self._line(span.days, span.high)[::-1]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(_faded(colour, 0.24))
        painter.drawPolygon(QPolygonF(outline))
        painter.setPen(QPen(colour, 1.2))
        painter.drawPolyline(QPolygonF(self._line(span.days, span.middle)))

    def _draw_curve(self, painter: QPainter, foreground: QColor, background: QColor) -> None:
        points = dict(
            zip(self.curve.days, self._line(self.curve.days, self.curve.values), strict=True)
        )
        seen = self.curve.observed().days
        ends = sorted({*seen, *self.curve.days[:1], *self.curve.days[-1:]})
        for start, end in pairwise(ends):
            style = Qt.PenStyle.DashLine if end - start > LONG_GAP_DAYS else Qt.PenStyle.SolidLine
            painter.setPen(QPen(foreground, 1.5, style))
            painter.drawPolyline(QPolygonF([p for day, p in points.items() if start <= day <= end]))
        painter.setPen(QPen(foreground, 1))
        for day, point in points.items():
            painter.setBrush(background if day in self.curve.filled else foreground)
            painter.drawEllipse(point, 2.8, 2.8)

    def _accent(self) -> QColor:
        """The colour of events and forecasts."""
        return QColor(_ACCENT_ON_LIGHT if self.colours()[0].lightnessF() > 0.5 else _ACCENT_ON_DARK)

    def _draw_events(self, painter: QPainter, line: int) -> None:
        """A line on each event's day, over its window. It is named where there is room."""
        (low, high), colour, free_from = self._values, self._accent(), 0.0
        for event in sorted(self.events, key=lambda event: event.day):
            if event.window:
                corners = (
                    self._to_pixel(event.window[0], high),
                    self._to_pixel(event.window[1], low),
                )
                painter.fillRect(QRectF(*corners), _faded(colour, 0.16))
            top = self._to_pixel(event.day, high)
            painter.setPen(QPen(colour, 1.5))
            painter.drawLine(top, self._to_pixel(event.day, low))
            width = self.fontMetrics().horizontalAdvance(event.name) + 4
            box = QRectF(
                min(top.x() - width / 2, self.width() - width), top.y() - line, width, line
            )
            if box.left() >= free_from:
                painter.drawText(box, _CENTRED, event.name)
                free_from = box.right()

    def _draw_forecast(self, painter: QPainter, forecast: Forecast) -> None:
        start = self._to_pixel(forecast.start, forecast.start_value)
        low, end, high = self._line(
            [forecast.day] * 3, [forecast.low, forecast.value, forecast.high]
        )
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(_faded(self._accent(), 0.24))
        painter.drawPolygon(QPolygonF([start, low, high]))
        painter.setPen(QPen(self._accent(), 1.5))
        painter.setBrush(self._accent())
        painter.drawLine(start, end)
        painter.drawEllipse(end, 2.8, 2.8)

    def _draw_legend(self, painter: QPainter, line: int) -> None:
        background, foreground, band_colours = self.colours()
        own = (
            tr("Parcel: observed (dots), filled (circles)")
            if self.curve.filled
            else tr("Parcel: observed (dots), filled (line)")
        )
        top, left = self._area.bottom() + 1.6 * line, line / 2
        captions = [own, *(band.caption for band in self.bands)]
        keys = list(zip(captions, [foreground, *band_colours], strict=False))
        if self.forecasts:
            keys.append((tr("Forecast, with its 80% range"), self._accent()))
        for caption, colour in keys:
            key = QRectF(left, top + line / 6, 1.5 * line, line * 2 / 3)
            painter.setPen(QPen(colour, 1.5))
            painter.drawLine(
                QPointF(left, key.center().y()), QPointF(key.right(), key.center().y())
            )
            if colour is foreground:
                painter.setBrush(foreground)
                painter.drawEllipse(key.center(), 2.4, 2.4)
            else:
                painter.fillRect(key, _faded(colour, 0.24))
            box = QRectF(key.right() + left, top, self.width() - key.right() - left, line)
            shown = self.fontMetrics().elidedText(
                caption, Qt.TextElideMode.ElideMiddle, int(box.width())
            )
            painter.setPen(foreground)
            painter.drawText(box, _MIDDLE, shown)
            top += line + 2


def _faded(colour: QColor, opacity: float) -> QColor:
    return QColor(colour.red(), colour.green(), colour.blue(), round(255 * opacity))


def _date(day: int) -> QDate:
    return QDate(*datetime.date.fromordinal(day).timetuple()[:3])


def _locale() -> QLocale:
    """The locale of QGIS's language, which is used for the names of months."""
    return QLocale(QgsApplication.locale())
