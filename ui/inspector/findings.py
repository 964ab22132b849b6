"""What the layers of `events`, `outlook` and `zones` in the project say about a parcel."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from qgis.core import (
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeatureRequest,
    QgsGeometry,
    QgsMapLayer,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime

from ...core.terms.expressions import literal
from ...core.terms.language import date_text, number, tr
from .chart import Event, Forecast
from .cropmap import Parcel, has_fields, is_events_layer, is_outlook_layer


@dataclass
class Findings:
    lines: list[str] = field(default_factory=list)  # one for each layer, after its name
    events: list[Event] = field(default_factory=list)
    forecasts: list[Forecast] = field(default_factory=list)

    @property
    def cuts(self) -> list[tuple[int, int]]:
        """The days of the two images between which each cut happened."""
        return [event.window for event in self.events if event.window]


def findings_about(parcel: Parcel, layer: QgsVectorLayer) -> Findings:
    """Read the project's result layers, in the order of the Layers panel."""
    found = Findings()
    readers: dict[Callable[[QgsMapLayer], bool], Callable[..., Iterator[str]]] = {
        is_events_layer: _events,
        is_outlook_layer: _outlook,
        lambda other: has_fields(other, "parcel_id zone n_zones NDVI_mean area_ha"): _zones,
    }
    for node in QgsProject.instance().layerTreeRoot().findLayers():
        for is_of_kind, read in readers.items():
            if is_of_kind(other := node.layer()) and (rows := _same_parcel(parcel, layer, other)):
                with suppress(ValueError, TypeError):  # The user may have edited the fields.
                    if text := " ".join(read(rows, found)):
                        found.lines.append(tr("{layer}: {text}", layer=other.name(), text=text))
    return found


def _same_parcel(parcel: Parcel, layer: QgsVectorLayer, other: QgsVectorLayer) -> list[Parcel]:
    """The features of `other` that have the parcel's id and lie on it."""
    if other is layer:
        return [parcel]
    request = QgsFeatureRequest().setFilterExpression(
        f'"parcel_id" = {literal(parcel["parcel_id"])}'
    )
    outline = QgsGeometry(parcel.feature.geometry())
    if not other.isSpatial() or outline.isEmpty():
        return []  # Ids are often row numbers, which prove nothing without a place.
    try:
        outline.transform(QgsCoordinateTransform(layer.crs(), other.crs(), QgsProject.instance()))
    except QgsCsException:
        return []
    box = outline.boundingBox().buffered(outline.boundingBox().width() / 100 + 1e-6)
    features = other.getFeatures(request.setFilterRect(box))
    return [Parcel(f) for f in features if box.contains(f.geometry().boundingBox().center())]


def _events(rows: Sequence[Parcel], found: Findings) -> Iterator[str]:
    row = rows[0]
    dates, spans = (str(row[name] or "").split(",") for name in ("cut_dates", "cut_spans"))
    if cuts := [_day(date) for date in dates if date]:
        for day, span in zip(cuts, spans, strict=True):
            earliest, latest = map(_day, span.split("/"))
            found.events.append(Event(tr("Cut"), day, (earliest, latest)))
        yield tr("Mown around {dates}.", dates=_listed(cuts))
    verdicts = {
        "not_mown": tr("Not mown."),
        "unclear": tr("There is a weak sign of a cut."),
        "not_observed": tr("It was not seen often enough to say whether it was mown."),
    }
    if row["mowing"] in verdicts:
        yield verdicts[row["mowing"]]
    if row["in_period"]:
        yield {
            "mown": tr("It was mown in the chosen period."),
            "not_mown": tr("It was not mown in the chosen period."),
        }.get(row["in_period"], tr("The images do not show whether it was mown in the period."))
    for name, label in (("emergence", tr("Emergence")), ("harvest", tr("Harvest"))):
        if row[name] is not None:
            found.events.append(Event(label, day := _day(row[name])))
            yield tr("{event} around {date}.", event=label, date=_listed([day]))
    cover = {"covered": tr("Green in winter."), "bare": tr("Not green in winter.")}
    if row["winter"] in cover:
        yield cover[row["winter"]]


def _outlook(rows: Sequence[Parcel], found: Findings) -> Iterator[str]:
    row = rows[0]
    if row["NDVI_next"] is None:
        yield tr("It has no recent clear image.")
        return
    start, day = _day(row["date_now"]), _day(row["date_next"])
    now, value, low, high = (float(row[f"NDVI_{end}"]) for end in ("now", "next", "low", "high"))
    found.forecasts.append(Forecast(start, now, day, value, low, high))
    if row["lag_days"] is not None:
        lag = int(row["lag_days"])
        text = tr("In step with its neighbours on {date}.")
        if lag > 1:
            text = tr("{days} days behind its neighbours on {date}.")
        elif lag < -1:
            text = tr("{days} days ahead of its neighbours on {date}.")
        yield text.format(days=abs(lag), date=_listed([start]))
    yield tr(
        "NDVI is forecast at {value:.2f} for {date} (80% range: {low:.2f} to {high:.2f}).",
        value=value,
        date=_listed([day]),
        low=low,
        high=high,
    )


def _zones(rows: Sequence[Parcel], found: Findings) -> Iterator[str]:
    zones = sorted((row for row in rows if row["zone"] is not None), key=lambda row: row["zone"])
    if len(zones) == 1 and zones[0]["n_zones"] == 1:
        yield tr("It is one zone.")
        return
    for zone in zones:
        yield tr(
            "Zone {zone}: {area} ha, NDVI {ndvi}.",
            zone=zone["zone"],
            area=number(zone["area_ha"], ".2f"),
            ndvi=number(zone["NDVI_mean"], ".2f"),
        )


def _day(value: Any) -> int:
    """The ordinal of a date, which some formats store as text."""
    if isinstance(value, QDate | QDateTime):
        value = value.toString("yyyy-MM-dd")
    return datetime.date.fromisoformat(str(value).strip()[:10]).toordinal()


def _listed(days: Sequence[int]) -> str:
    """Dates, of which the last has its year."""
    dates = list(map(datetime.date.fromordinal, days))
    return ", ".join(date_text(date, year=date == dates[-1]) for date in dates)
