"""The report of `cluster`, and its layer's style."""

from pathlib import Path

import numpy as np

from ..explore.clusters import Clusters, purity
from ..explore.profiles import Profiles
from ..files.styles import Rule, qml
from ..terms.language import tr
from .curves import (
    MAX_CURVES,
    MONTHS,
    NO_RESULT_RULE,
    Crops,
    add_groups,
    median_with_bands,
    spread_text,
)
from .page import BAD, GOOD, Page, Trace, colour, percent
from .provenance import Provenance


def cluster_style(clusters: Clusters) -> str:
    """Each cluster in the colour that it has in the report."""
    numbers = range(1, len(clusters.sizes) + 1)
    return qml(
        [
            *(Rule(f"Cluster {n}", f'"cluster" = {n}', colour(n - 1)) for n in numbers),
            NO_RESULT_RULE,
        ]
    )


def write_clusters(
    clusters: Clusters, profiles: Profiles, crops: Crops, path: Path, about: Provenance
) -> None:
    """Write the report. `crops` holds the labels of the clustered parcels only."""
    sizes, dates = clusters.sizes, profiles.dates
    numbers = range(len(sizes))
    groups = Crops(
        [tr("Cluster {number}", number=n + 1) for n in numbers],
        [colour(n) for n in numbers],
        clusters.number,
    )
    page = Page(
        tr("Clusters of parcels"),
        tr(
            "Parcels with similar curves of {names}. A cluster is not a crop: one crop can be "
            "split over several clusters, and two crops can share one.",
            names=", ".join(profiles.variables),
        ),
    )
    figures: dict[str, object] = {
        tr("Clusters"): len(sizes),
        tr("Parcels"): sizes.sum(),
        tr("Left out (too few observations)"): np.count_nonzero(~profiles.used),
    }
    header = [tr("Cluster"), tr("Parcels"), tr("Share")]
    rows: list[list[object]] = [
        [n + 1, size, percent(size / sizes.sum())] for n, size in enumerate(sizes)
    ]
    if labelled := (crops.number >= 0).any():
        by_crop = clusters.contingency_table(crops.number, len(crops.names))
        figures[tr("Purity")] = percent(purity(by_crop))
        header += [tr("Main crop"), tr("Share of the main crop"), tr("Second crop")]
        for row, counts in zip(rows, by_crop, strict=True):
            first, second, *_ = (
                *(crops.names[n] for n in np.argsort(-counts, kind="stable")[:2] if counts[n]),
                None,
                None,
            )
            row += [first, percent(counts.max() / counts.sum() if first else None), second]
    page.figures(figures)

    page.section(tr("Each cluster's curve"), spread_text())
    add_groups(page, dates, profiles.curves[:, 0], profiles.variables[0], groups)
    if len(profiles.variables) > 1:
        page.section(tr("The other variables"), tr("The median of each cluster."))
    for v, variable in enumerate(profiles.variables[1:], 1):
        medians = [
            median_with_bands(
                dates, profiles.curves[clusters.number == n, v], groups.names[n], colour(n)
            )[-1]
            for n in numbers[:MAX_CURVES]
        ]
        page.chart(medians, title=variable, x=MONTHS, height=240, columns=3, showlegend=False)

    page.section(tr("Sizes and crops") if labelled else tr("Sizes"))
    if labelled:
        page.text(
            tr(
                "Purity is the share of the labelled parcels that have their cluster's main crop. "
                "The labels were not used to make the clusters. Purity rises with their number."
            )
        )
    page.table(header, rows)

    page.section(
        tr("How many clusters"),
        tr(
            "The curve shows the share of the variance between parcels that remains within the "
            "clusters. It falls slowly after about {suggested} clusters, but more clusters can "
            "still separate crops that look alike.",
            suggested=clusters.suggested,
        ),
    )
    tried = np.arange(1, len(clusters.inertia) + 1)
    mark: Trace = {"x": [clusters.suggested], "y": [clusters.inertia[clusters.suggested - 1]]}
    mark |= {"name": tr("Suggested"), "mode": "markers", "marker": {"color": BAD, "size": 13}}
    curve = {
        "x": tried,
        "y": clusters.inertia,
        "name": tr("Variance within clusters"),
        "mode": "lines+markers",
    }
    page.chart(
        [curve | {"line": {"color": GOOD}}, mark],
        x={"title": tr("Clusters"), "dtick": 1},
        y={"title": tr("Variance within clusters"), "tickformat": ".0%", "rangemode": "tozero"},
        height=300,
    )
    page.write(path, about)
