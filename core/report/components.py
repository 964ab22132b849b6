"""The report of `pca`, and its layer's style."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ..explore.components import Components
from ..explore.profiles import Profiles
from ..files.styles import Rule, qml
from ..series.curves import Curves
from ..series.similarity import sample
from .curves import MONTHS, MOST_CURVES, UNSEEN, Crops, line
from .page import GOOD, MUTED, Page, colour, percent

_MOST_POINTS = 3000
_MOST_LOADINGS = 6
_LOW_TO_HIGH = ("#8c510a", "#d8b365", "#f3efe0", "#5ab4ac", "#01665e")


def component_style(first: Curves) -> str:
    """PC1 in five classes of as many parcels."""
    edges = np.percentile(first, [20, 40, 60, 80]).round(2).tolist()
    rules = [Rule(f"PC1 below {edges[0]:g}", f'"PC1" < {edges[0]}', _LOW_TO_HIGH[0])]
    for (low, high), fill in zip(pairwise(edges), _LOW_TO_HIGH[1:], strict=False):
        rules.append(Rule(f"{low:g} to {high:g}", f'"PC1" >= {low} AND "PC1" < {high}', fill))
    rules.append(Rule(f"{edges[-1]:g} and above", f'"PC1" >= {edges[-1]}', _LOW_TO_HIGH[-1]))
    return qml([*rules, UNSEEN])


def write_components(
    components: Components, profiles: Profiles, ids: "pd.Index", crops: Crops, path: Path
) -> None:
    """`ids` and `crops` are those of the parcels used."""
    page = Page("Principal components", f"Of {', '.join(profiles.variables)}, standardised.")
    names, explained = components.names, components.explained
    page.figures(
        {
            "Parcels": len(ids),
            "Left out, too seldom seen": np.count_nonzero(~profiles.used),
            "Components": len(names),
            "Variance explained": percent(explained.sum()),
        }
    )
    page.section("Explained variance", "The share of the differences between parcels in each.")
    bars = {"type": "bar", "x": names, "y": explained, "name": "Its own", "marker": {"color": GOOD}}
    bars["text"] = [percent(share, 1) for share in explained]
    total = {"x": names, "y": explained.cumsum(), "name": "Cumulative", "line": {"color": MUTED}}
    page.chart([bars, total], y={"tickformat": ".0%", "range": [0, 1.03]}, height=300)

    rows = sample(np.ones(len(ids), bool), _MOST_POINTS)
    if len(names) > 1:
        drawn = f" {len(rows):,} parcels are drawn, chosen at random." * (len(rows) < len(ids))
        page.section("Parcels", f"Parcels that lie close together had similar seasons.{drawn}")
    group = np.where(crops.number[rows] < MOST_CURVES, crops.number[rows], -1)
    for other in range(1, min(3, len(names))):
        traces = [
            {
                "x": components.scores[rows[group == n], 0].astype(float).round(2),
                "y": components.scores[rows[group == n], other].astype(float).round(2),
                "text": [str(parcel) for parcel in ids[rows[group == n]]],
                "name": crops.names[n] if n >= 0 else "Other or unknown" * bool(crops.names),
                "mode": "markers",
                "marker": {
                    "color": crops.colours[n] if n >= 0 else MUTED,
                    "size": 6,
                    "opacity": 0.7,
                },
                "hovertemplate": "Parcel %{text}",
            }
            for n in np.unique(group)
        ]
        page.chart(traces, x=names[0], y=names[other], height=440)

    page.section(
        "Loadings over time",
        "The correlation of each variable, on each date, with the component. A parcel scores high "
        "when its values are high where the line is above zero, and low where it is below.",
    )
    y = {"title": "Correlation", "range": [-1, 1], "zeroline": True, "zerolinecolor": MUTED}
    for name, share, loadings in zip(
        names[:_MOST_LOADINGS], explained, components.loadings, strict=False
    ):
        traces = [
            line(profiles.dates, loadings[n], variable, colour(n), width=1.5)
            for n, variable in enumerate(profiles.variables)
        ]
        page.chart(
            traces, title=f"{name} ({percent(share, 1)})", x=MONTHS, y=y, columns=2, showlegend=True
        )
    page.write(path)
