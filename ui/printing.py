"""Print the map: a QGIS layout with a title, legend, scale bar, totals and credits."""

import csv
import datetime
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qgis import core
from qgis.core import Qgis, QgsLayoutItem, QgsLayoutItemMap, QgsPrintLayout, QgsProject
from qgis.PyQt.QtCore import QRectF, Qt
from qgis.PyQt.QtGui import QColor

from ..core.terms import credits
from ..core.terms.fields import PERIOD_KEY
from ..core.terms.language import date_text, number
from ..core.terms.statuses import VERDICTS
from ..i18n import tr
from .inspector.cropmap import CropMap

# Millimetres on an upright A4 page. The legend and the totals stand side by side under the map.
_LEFT, _WIDTH, _MAP_TOP, _CREDITS_TOP, _TOTALS_WIDTH, _ROW_HEIGHT = 12, 186, 31, 274, 90, 4.5
_MAX_ROWS = 13  # of crops in the totals; the smaller ones are added up
_LEGEND_ROWS = 20  # in one column, at the usual size of type
_MAX_NAME = 26  # characters of a crop's name in the totals
_GREEN = "#14532d"


def summary_parameters(crop_map: CropMap, output: str) -> dict[str, str]:
    """The parameters with which `summary` adds up a map as it is shown, with unsaved edits."""
    grouping = {"GROUP_FIELD": "verdict"} if crop_map.is_checked else {}
    return {"PARCELS": crop_map.layer.id(), "OUTPUT": output} | grouping


def add_layout(crop_map: CropMap, summary: Path, background: Sequence[Any] = ()) -> QgsPrintLayout:
    """Add a new layout to the project. `summary` is the CSV file of `summary_parameters`."""
    project, season = QgsProject.instance(), str(crop_map.season or "")
    title = tr("Check of declared crops") if crop_map.is_checked else tr("Crop map")
    title += f", {season}" if season else ""
    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    layout.pageCollection().page(0).setPageSize("A4", core.QgsLayoutItemPage.Orientation.Portrait)
    # An earlier layout may hold the user's changes, so it is never replaced.
    names = itertools.chain([title], (f"{title} ({count})" for count in itertools.count(2)))
    layout.setName(next(n for n in names if not project.layoutManager().layoutByName(n)))

    _label(layout, "title", title, QRectF(_LEFT, 10, _WIDTH, 10), 20, _GREEN)
    _label(layout, "subtitle", _subtitle(crop_map), QRectF(_LEFT, 20, _WIDTH, 11), 8)
    with summary.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    totals = _by_verdict(rows) if crop_map.is_checked else _by_crop(rows)
    entries = len(crop_map.layer.renderer().legendSymbolItems())
    below = _CREDITS_TOP - 4 - _ROW_HEIGHT * max(len(totals), min(entries, _LEGEND_ROWS))
    frame = _add_map(layout, crop_map.layer, background, bottom=below - 4)
    _add_legend(layout, frame, crop_map.layer, entries, top=below)
    _add_table(layout, totals, top=below)
    box = QRectF(_LEFT, _CREDITS_TOP, _WIDTH, 15)
    _label(layout, "credits", _credits(crop_map, background), box, 6.5)
    project.layoutManager().addLayout(layout)
    return layout


def _subtitle(crop_map: CropMap) -> str:
    caution = (
        tr("A red parcel is worth a visit, but it is not proof of a wrong declaration.")
        if crop_map.is_checked
        else tr("Totals for uncertain parcels are estimates: each is under its likeliest crop.")
    )
    return " ".join(filter(None, [caution, credits.incomplete_season(crop_map.recorded)]))


def _credits(crop_map: CropMap, background: Sequence[Any]) -> str:
    recorded = crop_map.recorded
    facts = {
        tr("Crop map"): crop_map.layer.name(),
        tr("Images"): credits.period_text(recorded[PERIOD_KEY]) if PERIOD_KEY in recorded else "",
        tr("Model"): credits.model_text(recorded) if recorded else "",
        tr("Made with"): f"ParcelCrop {credits.version()}",
        tr("Made on"): date_text(datetime.date.today()),
    }
    lines = (tr("{label}: {fact}", label=label, fact=fact) for label, fact in facts.items() if fact)
    notices = [
        credits.imagery_credit(str(crop_map.season or "")),
        credits.register_credit(recorded),
    ]
    notices += [right for layer in background for right in layer.metadata().rights()]
    return " · ".join(lines) + "\n" + " ".join(filter(None, dict.fromkeys(notices)))


def _text_format(points: float, colour: str = "#1f2a24", bold: bool = False) -> core.QgsTextFormat:
    text = core.QgsTextFormat()
    text.setSize(points)
    text.setColor(QColor(colour))
    text.setForcedBold(bold)
    return text


def _place(layout: QgsPrintLayout, item: QgsLayoutItem, name: str, box: QRectF) -> None:
    item.setId(name)
    layout.addLayoutItem(item)
    item.attemptSetSceneRect(box)


def _label(
    layout: QgsPrintLayout,
    name: str,
    text: str,
    box: QRectF,
    points: float,
    colour: str = "#52615a",
) -> None:
    label = core.QgsLayoutItemLabel(layout)
    # QGIS would evaluate [% ... %] in a layer's name. An invisible word joiner stops that.
    label.setText(text.replace("[%", "[\u2060%"))
    label.setTextFormat(_text_format(points, colour))
    label.setHAlign(Qt.AlignmentFlag.AlignLeft)
    _place(layout, label, name, box)


def _add_map(
    layout: QgsPrintLayout, layer: Any, background: Sequence[Any], bottom: float
) -> QgsLayoutItemMap:
    frame, crs = QgsLayoutItemMap(layout), _true_scale_crs(layer)
    _place(layout, frame, "map", QRectF(_LEFT, _MAP_TOP, _WIDTH, bottom - _MAP_TOP))
    frame.setCrs(crs)
    frame.setLayers([layer, *background])
    frame.setKeepLayerSet(True)
    frame.setFrameEnabled(True)
    move = core.QgsCoordinateTransform(layer.crs(), crs, QgsProject.instance())
    frame.zoomToExtent(move.transformBoundingBox(layer.extent()).scaled(1.15))

    bar = core.QgsLayoutItemScaleBar(layout)
    bar.setLinkedMap(frame)
    metres = frame.scale() * _WIDTH / 1000
    units = Qgis.DistanceUnit.Kilometers if metres > 5000 else Qgis.DistanceUnit.Meters
    bar.applyDefaultSize(units)
    bar.setSegmentSizeMode(Qgis.ScaleBarSegmentSizeMode.FitWidth)
    bar.setMinimumBarWidth(25)
    bar.setMaximumBarWidth(55)
    bar.setNumberOfSegmentsLeft(0)
    bar.setTextFormat(_text_format(8))
    bar.setHeight(1.5)
    bar.setLabelBarSpace(1)
    bar.setBackgroundEnabled(True)
    _place(layout, bar, "scale bar", QRectF(_LEFT + 2, bottom - 11, 10, 5))
    bar.resizeToMinimumWidth()

    arrow = core.QgsLayoutItemPicture(layout)
    arrow.setPicturePath(":/images/north_arrows/layout_default_north_arrow.svg")
    arrow.setLinkedMap(frame)
    arrow.setNorthMode(core.QgsLayoutItemPicture.NorthMode.TrueNorth)
    _place(layout, arrow, "north arrow", QRectF(_LEFT + _WIDTH - 11, _MAP_TOP + 3, 8, 9))
    return frame


def _true_scale_crs(layer: Any) -> core.QgsCoordinateReferenceSystem:
    """The layer's own CRS or, for degrees and Web Mercator, the UTM zone of its centre."""
    crs = layer.crs()
    if not (crs.isGeographic() or crs.authid() == "EPSG:3857"):
        return crs
    lon_lat = core.QgsCoordinateReferenceSystem("EPSG:4326")
    move = core.QgsCoordinateTransform(crs, lon_lat, QgsProject.instance())
    centre = move.transform(layer.extent().center())
    zone = int((centre.x() + 180) // 6) % 60 + 1
    return core.QgsCoordinateReferenceSystem(f"EPSG:{(32600 if centre.y() >= 0 else 32700) + zone}")


def _add_legend(
    layout: QgsPrintLayout, frame: QgsLayoutItemMap, layer: Any, entries: int, top: float
) -> None:
    legend = core.QgsLayoutItemLegend(layout)
    legend.setLinkedMap(frame)
    legend.setAutoUpdateModel(False)
    root = legend.model().rootGroup()
    root.removeAllChildren()
    root.addLayer(layer).setCustomProperty("legend/title-style", "hidden")
    legend.setLegendFilterByMapEnabled(True)
    columns = 1 if entries <= _LEGEND_ROWS else 2
    scale = min(1 if columns == 1 else 0.8, _LEGEND_ROWS * columns / max(entries, 1))
    legend.setColumnCount(columns)
    legend.setSplitLayer(True)
    legend.setSymbolWidth(6 * scale)
    legend.setSymbolHeight(3 * scale)
    legend.setBoxSpace(0)
    parts = core.QgsLegendStyle
    legend.rstyle(parts.Symbol).setMargin(parts.Side.Top, 1.1 * scale)
    legend.rstyle(parts.SymbolLabel).setTextFormat(_text_format(8 * scale))
    _place(layout, legend, "legend", QRectF(_LEFT, top, _WIDTH - _TOTALS_WIDTH - 4, 10))


def _sum(rows: Sequence[Mapping[str, str]], *columns: str) -> float:
    return sum(float(row[column]) for row in rows for column in columns)


def _totals(name: str, rows: Sequence[Mapping[str, str]]) -> list[str]:
    return [name, number(_sum(rows, "parcels"), ",.0f"), number(_sum(rows, "area_ha"), ",.2f")]


def _by_verdict(rows: list[dict[str, str]]) -> list[list[str]]:
    table = [[tr("Verdict"), tr("Parcels"), tr("Hectares")]]
    for verdict, term in VERDICTS.items():
        table.append(_totals(tr(term.english), [r for r in rows if r["verdict"] == verdict]))
    return [*table, _totals(tr("Total"), rows)]


def _by_crop(rows: list[dict[str, str]]) -> list[list[str]]:
    crops, unnamed = [r for r in rows if r["crop"]], [r for r in rows if not r["crop"]]
    groups = [(row["crop_name"], [row]) for row in crops[:_MAX_ROWS]]
    groups += [(tr("All other crops"), crops[_MAX_ROWS:]), (tr("No crop given"), unnamed)]
    table = [[tr("Crop"), tr("Parcels"), tr("Hectares"), tr("Uncertain (ha)")]]
    for name, members in [*groups, (tr("Total"), rows)]:
        if members:
            short = name if len(name) <= _MAX_NAME else name[: _MAX_NAME - 1] + "…"
            table.append([*_totals(short, members), number(_sum(members, "uncertain_ha"), ",.2f")])
    return table


def _add_table(layout: QgsPrintLayout, rows: list[list[str]], top: float) -> None:
    """The first row holds the headings, and the last the total."""
    table = core.QgsLayoutItemManualTable.create(layout)
    layout.addMultiFrame(table)
    cells = [[core.QgsTableCell(text) for text in row] for row in rows]
    for place, row in enumerate(cells):
        is_stressed = place in (0, len(cells) - 1)
        for column, cell in enumerate(row):
            cell.setTextFormat(_text_format(7, bold=is_stressed))
            cell.setBackgroundColor(QColor("#e3efe7" if is_stressed else "#ffffff"))
            if column:
                cell.setHorizontalAlignment(Qt.AlignmentFlag.AlignRight)
    table.setContentTextFormat(_text_format(7))
    table.setTableContents(cells)
    table.setVerticalGrid(False)
    table.setGridColor(QColor("#c9d1cd"))
    table.setGridStrokeWidth(0.1)
    table.setCellMargin(0.9)
    frame = core.QgsLayoutFrame(layout, table)
    frame.setId("totals")
    frame.attemptSetSceneRect(QRectF(0, top, 10, _CREDITS_TOP - top + 4))
    table.addFrame(frame)
    table.recalculateFrameSizes()
    frame.attemptMove(core.QgsLayoutPoint(_LEFT + _WIDTH - frame.rect().width(), top))
