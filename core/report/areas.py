"""The report of a crop map: the map, and hectares by crop and status."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..crops.cropmap import CropMap
from ..crops.mapstyle import colours, shown_names
from ..crops.totals import CORRECTED, final_crops, status_name, totals
from ..terms.credits import incomplete_season
from ..terms.language import tr
from ..terms.statuses import STATUSES
from .maps import Fill, draw, in_metres
from .page import Page, hectares, percent
from .provenance import Provenance

_COLUMNS = ("ok", CORRECTED, "uncertain")


def write_areas(layer: CropMap, fields: pa.Table, path: Path, about: Provenance) -> None:
    """Write the report of a map that has these `fields`; in parcels where it has no geometry."""
    summary = totals(fields, layer.parcels.hectares)
    measured = summary["hectares"].any()
    unit, shown = ("hectares", hectares) if measured else ("parcels", int)
    page = Page(
        tr("Crop map"),
        tr("Totals for uncertain parcels are estimates: each is under its likeliest crop."),
    )
    if warning := incomplete_season(layer.metadata):
        page.warning(warning)
    reliable = percent(summary[unit][summary["status"] == "ok"].sum() / summary[unit].sum())
    figures: dict[str, object] = {tr("Parcels"): summary["parcels"].sum()}
    if measured:
        figures[tr("Hectares")] = hectares(summary["hectares"].sum())
    caption = tr("Of the hectares, reliable") if measured else tr("Of the parcels, reliable")
    page.figures(figures | {caption: reliable})

    named = summary[summary["crop"] != ""]
    crops = list(named["crop"].unique())
    # The colours are those of the layer's legend, which depend on all of its classes.
    classes = list(dict.fromkeys([*map(str, layer.classes), *crops]))
    names, fills = shown_names(classes), colours(classes)
    if (shapes := in_metres(layer.parcels)) is not None:
        legend = {}
        for crop, status in zip(summary["crop"], summary["status"], strict=True):
            if not crop:
                fill = Fill(status_name(status), STATUSES[status].colour)
            elif status == "uncertain":
                fill = Fill(tr("{crop} (uncertain)", crop=names[crop]), f"{fills[crop]}59", True)
            else:
                fill = Fill(names[crop], fills[crop])
            legend[crop, status] = fill
        entries = list(dict.fromkeys(legend.values()))
        place = np.array([entries.index(fill) for fill in legend.values()])
        row = pd.MultiIndex.from_tuples(legend).get_indexer(
            pd.MultiIndex.from_frame(final_crops(fields))
        )
        page.section(tr("Map"))
        page.map(draw(shapes, place[row], entries))

    if crops:
        table = named.pivot_table(unit, "crop", "status", "sum", fill_value=0).loc[crops]
        table = table[[status for status in _COLUMNS if status in table]]
        heading = tr("Hectares by crop") if measured else tr("Parcels by crop")
        page.section(heading, tr("Hatched bars are uncertain."))
        page.chart(
            [
                {
                    "type": "bar",
                    "orientation": "h",
                    "name": status_name(status),
                    "y": [names[crop] for crop in crops],
                    "x": table[status].to_numpy(),
                    "marker": {
                        "color": [fills[crop] for crop in crops],
                        "pattern": {"shape": "/" if status == "uncertain" else ""},
                    },
                }
                for status in table
            ],
            x=tr("Hectares") if measured else tr("Parcels"),
            y={"type": "category", "autorange": "reversed"},
            height=90 + 28 * len(crops),
            barmode="stack",
            showlegend=False,
        )
        page.table(
            [tr("Crop"), *map(status_name, table), tr("Total")],
            ([names[crop], *map(shown, [*row, row.sum()])] for crop, row in table.iterrows()),
        )
    _add_statuses(page, summary, measured)
    page.write(path, about)


def _add_statuses(page: Page, summary: pd.DataFrame, measured: bool) -> None:
    sums = summary.groupby("status")[["parcels", "hectares"]].sum()
    header = [tr("Status"), tr("Parcels"), tr("Hectares")][: 3 if measured else 2]
    rows = (
        [status_name(status), sums["parcels"][status], hectares(sums["hectares"][status])]
        for status in (*STATUSES, CORRECTED)
        if status in sums.index
    )
    page.section(tr("By status"))
    page.table(header, (row[: len(header)] for row in rows))
