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
from ..terms.language import tr
from .curves import MAX_CURVES, MONTHS, NO_RESULT_RULE, Crops, line
from .page import GOOD, MUTED, Page, colour, percent
from .provenance import Provenance

_MAX_POINTS = 3000
_MAX_LOADINGS = 6
_LOW_TO_HIGH = ("#8c510a", "#d8b365", "#f3efe0", "#5ab4ac", "#01665e")


def component_style(first: Curves) -> str:
    """Colour the parcels by the quintiles of the first component."""
    edges = np.percentile(first, [20, 40, 60, 80]).round(2).tolist()
    rules = [Rule(f"PC1 below {edges[0]:g}", f'"PC1" < {edges[0]}', _LOW_TO_HIGH[0])]
    for (low, high), fill in zip(pairwise(edges), _LOW_TO_HIGH[1:], strict=False):
        rules.append(Rule(f"{low:g} to {high:g}", f'"PC1" >= {low} AND "PC1" < {high}', fill))
    rules.append(Rule(f"{edges[-1]:g} and above", f'"PC1" >= {edges[-1]}', _LOW_TO_HIGH[-1]))
    return qml([*rules, NO_RESULT_RULE])


def write_components(
    components: Components,
    profiles: Profiles,
    ids: "pd.Index",
    crops: Crops,
    path: Path,
    about: Provenance,
) -> None:
    """Write the report. `ids` and `crops` cover only the parcels that have scores."""
    page = Page(
        tr("Principal components"),
        tr("Computed from standardised {names}.", names=", ".join(profiles.variables)),
    )
    names, explained = components.names, components.explained
    page.figures(
        {
            tr("Parcels"): len(ids),
            tr("Left out (too few observations)"): np.count_nonzero(~profiles.used),
            tr("Components"): len(names),
            tr("Variance explained"): percent(float(explained.sum())),
        }
    )
    page.section(
        tr("Explained variance"),
        tr("The share of the variance between parcels that each component explains."),
    )
    bars = {
        "type": "bar",
        "x": names,
        "y": explained,
        "name": tr("This component"),
        "marker": {"color": GOOD},
    }
    bars["text"] = [percent(share, 1) for share in explained]
    total = {
        "x": names,
        "y": explained.cumsum(),
        "name": tr("Cumulative"),
        "line": {"color": MUTED},
    }
    page.chart([bars, total], y={"tickformat": ".0%", "range": [0, 1.03]}, height=300)

    rows = sample(np.ones(len(ids), bool), _MAX_POINTS)
    if len(names) > 1:
        page.section(tr("Parcels"), tr("Parcels that lie close together had similar seasons."))
        if len(rows) < len(ids):
            page.text(tr("The charts show a random sample of {count:,} parcels.", count=len(rows)))
    unlabelled = tr("Other or unknown") if crops.names else ""
    group = np.where(crops.number[rows] < MAX_CURVES, crops.number[rows], -1)
    for other in range(1, min(3, len(names))):
        traces = [
            {
                "x": components.scores[rows[group == n], 0].astype(float).round(2),
                "y": components.scores[rows[group == n], other].astype(float).round(2),
                "text": [str(parcel) for parcel in ids[rows[group == n]]],
                "name": crops.names[n] if n >= 0 else unlabelled,
                "mode": "markers",
                "marker": {
                    "color": crops.colours[n] if n >= 0 else MUTED,
                    "size": 6,
                    "opacity": 0.7,
                },
                "hovertemplate": tr("Parcel") + " %{text}",
            }
            for n in np.unique(group)
        ]
        page.chart(traces, x=names[0], y=names[other], height=440)

    page.section(
        tr("Loadings over time"),
        tr(
            "The correlation of each variable, on each date, with the component. A parcel scores "
            "high when its values are high where the line is above zero, and low where it is "
            "below."
        ),
    )
    y = {"title": tr("Correlation"), "range": [-1, 1], "zeroline": True, "zerolinecolor": MUTED}
    for name, share, loadings in zip(
        names[:_MAX_LOADINGS], explained, components.loadings, strict=False
    ):
        traces = [
            line(profiles.dates, loadings[n], variable, colour(n), width=1.5)
            for n, variable in enumerate(profiles.variables)
        ]
        page.chart(
            traces, title=f"{name} ({percent(share, 1)})", x=MONTHS, y=y, columns=2, showlegend=True
        )
    page.write(path, about)
