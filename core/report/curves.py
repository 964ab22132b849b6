"""Charts of curves over a season, and the crop labels that they are grouped by."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..crops.labels import read_labels
from ..crops.mapstyle import colours, shown_names
from ..files.parcels import Parcels
from ..files.styles import Rule
from ..series.curves import Curves
from ..series.similarity import sample
from ..terms.language import tr
from .page import Page, Trace

Dates = NDArray[np.datetime64]

MONTHS = {"type": "date", "tickformat": "%b", "hoverformat": "%e %b %Y"}
LEGEND_BELOW = {"orientation": "h", "y": -0.15, "yanchor": "top"}
MAX_CURVES = 24
NO_RESULT_RULE = Rule("Too few observations", "ELSE", "#f0f0f0", hatch="#b0b0b0")


def spread_text() -> str:
    return tr("The line is the median. The dark band holds half of the parcels, the pale one 80%.")


@dataclass(frozen=True)
class Crops:
    """The labels, the commonest first. `number` gives each parcel's label, or -1 for none."""

    names: list[str]
    colours: list[str]
    number: NDArray[np.intp]

    @classmethod
    def read(cls, parcels: Parcels, field: str | None) -> "Crops":
        """Read the labels in `field`. Without a field, no parcel has a crop."""
        if not field:
            return cls([], [], np.full(len(parcels), -1))
        labels = read_labels(parcels, field)
        order = np.argsort(-labels.counts, kind="stable")
        values = [labels.values[n] for n in order]
        number = np.append(np.argsort(order), -1)[labels.number]
        return cls([*map(str, shown_names(values).values())], [*colours(values).values()], number)

    def take(self, rows: NDArray[np.bool_]) -> "Crops":
        return Crops(self.names, self.colours, self.number[rows])


def line(dates: Dates, values: Curves, name: str, colour: str, **style: object) -> Trace:
    line = {"color": colour, "width": 2} | style
    return {
        "x": dates,
        "y": values.astype(float).round(4),
        "name": name,
        "mode": "lines",
        "line": line,
    }


def median_with_bands(dates: Dates, curves: Curves, name: str, colour: str) -> list[Trace]:
    """Traces of the 10-90% and 25-75% bands of [parcels, dates], then of their median."""
    some = curves[sample(np.ones(len(curves), bool), 5000)]
    lowest, low, median, high, highest = np.percentile(some, [10, 25, 50, 75, 90], axis=0)
    quiet = {"hoverinfo": "skip", "showlegend": False}
    traces = []
    for bottom, top in ((lowest, highest), (low, high)):
        shaded = {"fill": "tonexty", "fillcolor": f"{colour}38"}
        traces.append(line(dates, bottom, "", colour, width=0) | quiet)
        traces.append(line(dates, top, "", colour, width=0) | quiet | shaded)
    return [*traces, line(dates, median, name, colour)]


def add_groups(page: Page, dates: Dates, curves: Curves, variable: str, groups: Crops) -> None:
    """Draw the groups' median curves in one chart, then a chart of each with its bands."""
    sizes = np.bincount(groups.number + 1, minlength=len(groups.names) + 1)[1:]
    shown = np.flatnonzero(sizes)[:MAX_CURVES]
    spreads = [
        median_with_bands(dates, curves[groups.number == n], groups.names[n], groups.colours[n])
        for n in shown
    ]
    page.chart([traces[-1] for traces in spreads], x=MONTHS, y=variable, height=380)
    low = min(traces[0]["y"].min() for traces in spreads)
    high = max(traces[1]["y"].max() for traces in spreads)
    y = {"title": variable, "range": [low - (high - low) / 20, high + (high - low) / 20]}
    for n, traces in zip(shown, spreads, strict=True):
        title = tr("{name} ({count:,})", name=groups.names[n], count=sizes[n])
        page.chart(traces, title=title, x=MONTHS, y=y, height=210, columns=3, showlegend=False)
    if rest := np.count_nonzero(sizes) - len(shown):
        page.text(tr("The {rest:,} smallest groups are not drawn.", rest=rest))
