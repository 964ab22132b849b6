"""The report of `cluster`, and its layer's style."""

from pathlib import Path

import numpy as np

from ..explore.clusters import Clusters, purity
from ..explore.profiles import Profiles
from ..files.styles import Rule, qml
from .curves import MONTHS, MOST_CURVES, SPREAD_TEXT, UNSEEN, Crops, add_groups, spread
from .page import BAD, GOOD, Page, Trace, colour, percent


def cluster_style(clusters: Clusters) -> str:
    """Each cluster in the colour that it has in the report."""
    numbers = range(1, len(clusters.sizes) + 1)
    return qml(
        [*(Rule(f"Cluster {n}", f'"cluster" = {n}', colour(n - 1)) for n in numbers), UNSEEN]
    )


def write_clusters(clusters: Clusters, profiles: Profiles, crops: Crops, path: Path) -> None:
    """`crops` are those of the parcels used."""
    sizes, dates = clusters.sizes, profiles.dates
    numbers = range(len(sizes))
    groups = Crops(
        [f"Cluster {n + 1}" for n in numbers], [colour(n) for n in numbers], clusters.number
    )
    page = Page(
        "Clusters of parcels",
        f"Parcels whose {', '.join(profiles.variables)} ran alike. A cluster is not a crop: one "
        "crop can fill several, and two crops can share one.",
    )
    figures: dict[str, object] = {
        "Clusters": len(sizes),
        "Parcels": sizes.sum(),
        "Left out, too seldom seen": np.count_nonzero(~profiles.used),
    }
    header = ["Cluster", "Parcels", "Share"]
    rows: list[list[object]] = [
        [n + 1, size, percent(size / sizes.sum())] for n, size in enumerate(sizes)
    ]
    if labelled := (crops.number >= 0).any():
        crossed = clusters.crossed(crops.number, len(crops.names))
        figures["Purity"] = percent(purity(crossed))
        header += ["Main crop", "Its share", "Second crop"]
        for row, counts in zip(rows, crossed, strict=True):
            first, second, *_ = (
                *(crops.names[n] for n in np.argsort(-counts, kind="stable")[:2] if counts[n]),
                None,
                None,
            )
            row += [first, percent(counts.max() / counts.sum() if first else None), second]
    page.figures(figures)

    page.section("Each cluster's curve", SPREAD_TEXT)
    add_groups(page, dates, profiles.curves[:, 0], profiles.variables[0], groups)
    if len(profiles.variables) > 1:
        page.section("The other variables", "The median of each cluster.")
    for v, variable in enumerate(profiles.variables[1:], 1):
        medians = [
            spread(dates, profiles.curves[clusters.number == n, v], groups.names[n], colour(n))[-1]
            for n in numbers[:MOST_CURVES]
        ]
        page.chart(medians, title=variable, x=MONTHS, height=240, columns=3, showlegend=False)

    page.section("Sizes and crops" if labelled else "Sizes")
    if labelled:
        page.text(
            "Purity is the share of the labelled parcels that have their cluster's main crop. "
            "The labels played no part in the clustering, but more clusters always look purer."
        )
    page.table(header, rows)

    page.section(
        "How many clusters",
        "The energy is the share of the differences between parcels that remains within the "
        f"clusters. Beyond about {clusters.suggested} it falls slowly; more clusters can still "
        "part crops that look alike.",
    )
    tried = np.arange(1, len(clusters.energy) + 1)
    mark: Trace = {"x": [clusters.suggested], "y": [clusters.energy[clusters.suggested - 1]]}
    mark |= {"name": "Suggested", "mode": "markers", "marker": {"color": BAD, "size": 13}}
    curve = {"x": tried, "y": clusters.energy, "name": "Energy", "mode": "lines+markers"}
    page.chart(
        [curve | {"line": {"color": GOOD}}, mark],
        x={"title": "Clusters", "dtick": 1},
        y={"title": "Energy", "tickformat": ".0%", "rangemode": "tozero"},
        height=300,
    )
    page.write(path)
