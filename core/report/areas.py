"""The report of a crop map: hectares by crop and status."""

from pathlib import Path

import pandas as pd

from ..crops.mapstyle import class_names, colours
from ..crops.totals import CORRECTED
from ..terms.statuses import STATUSES
from .page import Page, percent

_COLUMNS = {"ok": "Reliable", CORRECTED: "Set by you", "uncertain": "Uncertain"}


def write_areas(totals: pd.DataFrame, path: Path, ends: str | None = None) -> None:
    """Write the `totals` of a crop map; in parcels where it has no geometry.

    `ends` is the last date of a season that is incomplete.
    """
    unit = "hectares" if totals["hectares"].any() else "parcels"
    page = Page(
        "Crop map",
        "Totals for uncertain parcels are estimates: each is listed under its likeliest crop.",
    )
    if ends:
        page.warning(
            f"The season is incomplete: the images end on {ends}. A crop that was sown in spring "
            "may still look like bare soil, or like the cover crop before it."
        )
    reliable = totals[totals["status"] == "ok"]
    figures: dict[str, object] = {"Parcels": totals["parcels"].sum()}
    if unit == "hectares":
        figures["Hectares"] = totals["hectares"].sum()
    page.figures(
        figures | {f"Of the {unit}, reliable": percent(reliable[unit].sum() / totals[unit].sum())}
    )

    named = totals[totals["crop"] != ""]
    if len(named):
        crops = list(named["crop"].unique())
        table = named.pivot_table(unit, "crop", "status", "sum", fill_value=0).loc[crops]
        table = table[[status for status in _COLUMNS if status in table]]
        names, fills = list(class_names(crops).values()), list(colours(crops).values())
        page.section(f"{unit.capitalize()} by crop", "Hatched bars are uncertain.")
        page.chart(
            [
                {
                    "type": "bar",
                    "orientation": "h",
                    "name": _COLUMNS[status],
                    "y": names,
                    "x": table[status].to_numpy(),
                    "marker": {
                        "color": fills,
                        "pattern": {"shape": "/" if status == "uncertain" else ""},
                    },
                }
                for status in table
            ],
            x=unit.capitalize(),
            y={"type": "category", "autorange": "reversed"},
            height=90 + 28 * len(crops),
            barmode="stack",
            showlegend=False,
        )
        page.table(
            ["Crop", *(_COLUMNS[status] for status in table)],
            ([name, *row] for name, row in zip(names, table.to_numpy(), strict=True)),
        )

    page.section("By status")
    shown = ["parcels", "hectares"] if unit == "hectares" else ["parcels"]
    by_status = totals.groupby("status")[shown].sum()
    labels = {status: term.english for status, term in STATUSES.items()} | _COLUMNS
    page.table(
        ["Status", *map(str.capitalize, shown)],
        (
            [label, *(by_status[column][status] for column in shown)]
            for status, label in labels.items()
            if status in by_status.index
        ),
    )
    page.write(path)
