"""The report of `inspect`, and its layer's style."""

from pathlib import Path

import numpy as np

from ..explore.diagnosis import MIN_PEERS
from ..explore.inspection import Inspection
from ..files.styles import Rule, qml
from ..imagery.variables import variable
from ..series.season import harvest_year
from ..series.similarity import sample
from ..terms.language import number, tr
from ..terms.statuses import STATUSES
from .curves import MONTHS, NO_RESULT_RULE, Crops, add_groups, median_with_bands, spread_text
from .page import BAD, GOOD, Page, Trace, percent
from .provenance import Provenance

_MAX_ROWS = 120  # parcels in the heat map of missing data
_MAX_LISTED = 50
_MAX_DRAWN = 6
_MAX_BARS = 40
_MAX_HISTOGRAMS = 24
_DAY_MS = 86_400_000  # Plotly measures dates in milliseconds


def outlier_style() -> str:
    rules = [
        Rule("Outlying", '"outlier"', BAD),
        Rule("Like others", '"status" = \'ok\' AND NOT coalesce("outlier", false)', "#dfe8e2"),
    ]
    return qml([*rules, NO_RESULT_RULE])


def write_inspection(
    found: Inspection, crops: Crops, filled: int, path: Path, about: Provenance
) -> None:
    """Write the report. `filled` is the number of rows that `impute` had added."""
    series, n_obs = found.series, found.coverage.n_obs
    page = Page(
        tr("What the series holds"),
        tr("From {first} to {last}.", first=series.date.min(), last=series.date.max()),
    )
    page.figures(
        {
            tr("Parcels"): len(series),
            tr("Dates"): len(found.dates),
            tr("Observations"): len(series.date),
            tr("Missing"): percent(1 - n_obs.mean() / len(found.dates), 1),
            tr("Suspect dates"): len(found.suspects),
            tr("Outlying parcels"): found.outliers.outlying.sum(),
        }
    )
    if filled:
        page.text(
            tr(
                "The table also has {filled:,} filled rows, which are not counted here.",
                filled=filled,
            )
        )
    years = np.unique(harvest_year(np.asarray(series.origin)[n_obs > 0]))
    if len(years) > 1:
        page.warning(
            tr(
                "The table pools the seasons of {names}. They are drawn on the calendar of the "
                "commonest, so each parcel seems to miss the other years' dates.",
                names=", ".join(map(str, years)),
            )
        )
    _add_gaps(page, found)
    _add_distributions(page, found)
    _add_curves(page, found, crops)
    _add_suspects(page, found)
    _add_outliers(page, found, crops.take(found.compared))
    page.write(path, about)


def _add_gaps(page: Page, found: Inspection) -> None:
    page.section(tr("Missing data"), tr("Red bars are suspect dates.") if found.suspects else "")
    name, coverage = next(iter(found.series.values)), found.coverage
    seen = ~np.isnan(found.values)
    fills = np.full(len(found.dates), GOOD)
    fills[[suspect.date for suspect in found.suspects]] = BAD
    bars = {"type": "bar", "x": found.dates, "y": seen.mean(axis=0), "marker": {"color": fills}}
    bars["width"] = _DAY_MS * np.clip(np.diff(found.dates).astype(int).min(initial=6) * 0.8, 1.3, 5)
    y = {"title": tr("Parcels seen"), "tickformat": ".0%", "range": [0, 1]}
    page.chart([bars], title=tr("{name} by date", name=name), x=MONTHS, y=y, height=250)

    ranked = np.argsort(coverage.n_obs, kind="stable")
    rows = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _MAX_ROWS)).astype(int)]
    picture = {
        "type": "heatmap",
        "x": found.dates,
        "y": [str(parcel) for parcel in found.series.ids[rows]],
        "z": seen[rows].astype(int),
        "zmin": 0,
        "zmax": 1,
        "colorscale": [[0, "#f1f1f1"], [1, GOOD]],
        "showscale": False,
        "hovertemplate": tr("Parcel") + " %{y}, %{x}<extra></extra>",
    }
    page.chart(
        [picture],
        title=tr(
            "Green where observed: {count:,} parcels, sorted by number of observations",
            count=len(rows),
        ),
        x={"type": "category", "nticks": 12},
        y={"title": tr("Parcels"), "type": "category", "showticklabels": False},
        height=300,
    )
    for title, counts in (
        (tr("Observations per parcel"), coverage.n_obs),
        (tr("Longest gap per parcel, in days"), coverage.longest_gap[coverage.n_obs > 1]),
    ):
        if len(counts):
            least, most = int(counts.min()), int(counts.max())
            width = (most - least) // 50 + 1
            edges = np.arange(least, most + width + 1, width)
            x = {"dtick": 1} if most - least < 10 else {}
            bars = _histogram(counts, edges - 0.5)
            page.chart([bars], title=title, x=x, y=tr("Parcels"), height=220, columns=2)
    reasons, counts = np.unique(
        coverage.fields(found.compared)["status"][~found.compared], return_counts=True
    )
    if len(reasons):
        words = [tr(STATUSES[reason].english) for reason in reasons]
        page.table([tr("Parcels without a curve"), tr("Parcels")], zip(words, counts, strict=True))


def _histogram(values: np.ndarray, edges: np.ndarray) -> Trace:
    middles, counts = (edges[1:] + edges[:-1]) / 2, np.histogram(values, edges)[0]
    return {"type": "bar", "x": middles, "y": counts, "marker": {"color": GOOD}}


def _add_distributions(page: Page, found: Inspection) -> None:
    page.section(
        tr("Distributions"),
        tr(
            "Impossible values lie outside the physical range, such as a reflectance above 1. The "
            "histograms leave out the most extreme 1% of the values."
        ),
    )
    rows, charts = [], {}
    for name, column in found.series.values.items():
        values = column[~np.isnan(column)]
        if not len(values):
            continue
        known = variable(name)
        low, high = known.limits if known and known.limits else (-np.inf, np.inf)
        impossible = np.count_nonzero((values < low) | (values > high))
        first, *marks, last = np.percentile(np.sort(values), [0.5, 0, 5, 50, 95, 100, 99.5])
        rows.append([name, len(values), *(number(mark, ".3f") for mark in marks), impossible])
        charts[name] = _histogram(values, np.linspace(first, max(last, first + 0.001), 41))
    page.table(
        [
            tr("Variable"),
            tr("Values"),
            tr("Minimum"),
            "5%",
            tr("Median"),
            "95%",
            tr("Maximum"),
            tr("Impossible"),
        ],
        rows,
    )
    for name in list(charts)[:_MAX_HISTOGRAMS]:
        page.chart([charts[name]], title=name, height=150, columns=3, bargap=0)


def _add_curves(page: Page, found: Inspection, crops: Crops) -> None:
    name = next(iter(found.series.values))
    if not (crops.number[found.compared] >= 0).any():
        page.section(
            tr("The typical curve"),
            spread_text() + " " + tr("Give a crop field for a curve per crop."),
        )
        page.chart(
            median_with_bands(found.dates, found.curves, name, GOOD),
            x=MONTHS,
            y=name,
            showlegend=False,
        )
        return
    unlabelled, *counts = np.bincount(crops.number + 1)
    page.section(
        tr("Parcels by crop"),
        tr("{unlabelled:,} parcels have no crop.", unlabelled=unlabelled) if unlabelled else "",
    )
    if rare := sum(count < MIN_PEERS for count in counts):
        page.warning(
            tr(
                "{rare:,} of the crops have under {limit} parcels. A model needs more examples.",
                rare=rare,
                limit=MIN_PEERS,
            )
        )
    shown = slice(_MAX_BARS)
    bars: Trace = {"type": "bar", "orientation": "h", "y": crops.names[shown], "x": counts[shown]}
    bars |= {"marker": {"color": crops.colours[shown]}, "text": counts[shown], "textangle": 0}
    y = {"type": "category", "autorange": "reversed", "dtick": 1}
    page.chart([bars], x=tr("Parcels"), y=y, height=70 + 24 * len(counts[shown]))
    if len(counts) > _MAX_BARS:
        rest = slice(_MAX_BARS, None)
        page.table(
            [tr("Rarer crop"), tr("Parcels")], zip(crops.names[rest], counts[rest], strict=True)
        )
    page.section(tr("Each crop's curve"), spread_text())
    add_groups(page, found.dates, found.curves, name, crops.take(found.compared))


def _add_suspects(page: Page, found: Inspection) -> None:
    if not found.suspects:
        page.section(tr("Suspect dates"), tr("No date stands out from those around it."))
        return
    page.section(
        tr("Suspect dates"),
        tr(
            "On these dates many parcels look hazy, or most of them jump and then come back. The "
            "cause is usually thin cloud, snow or a wrong offset, sometimes wet soil."
        ),
    )
    seen = np.count_nonzero(~np.isnan(found.values), axis=0)
    page.table(
        [
            tr("Date"),
            tr("Parcels seen"),
            tr("Look hazy"),
            tr("Variable with the largest jump"),
            tr("Jump"),
        ],
        (
            (
                str(found.dates[s.date]),
                seen[s.date],
                percent(s.hazy),
                s.variable,
                number(s.spike, "+.3f"),
            )
            for s in found.suspects
        ),
    )


def _add_outliers(page: Page, found: Inspection, crops: Crops) -> None:
    outliers, name = found.outliers, next(iter(found.series.values))
    count = int(outliers.outlying.sum())
    if not count:
        few = len(found.curves) < MIN_PEERS
        text = (
            tr("There are too few parcels to tell.") if few else tr("No parcel's curve stands out.")
        )
        page.section(tr("Outlying parcels"), text)
        return
    page.section(
        tr("Outlying parcels"),
        (
            tr(
                "The {name} of these parcels is far from that of the most similar ones with the "
                "same crop.",
                name=name,
            )
            if crops.names
            else tr(
                "The {name} of these parcels is far from that of the most similar ones.", name=name
            )
        )
        + " "
        + tr(
            "The cause may be a wrong label or outline, two crops in one parcel, a failed crop or "
            "cloud."
        ),
    )
    if count > _MAX_LISTED:
        page.text(tr("The table lists the {count} most unusual parcels.", count=_MAX_LISTED))
    worst = np.argsort(-np.nan_to_num(outliers.score))[: min(count, _MAX_LISTED)]
    parcels = np.flatnonzero(found.compared)[worst]
    columns: dict[str, object] = {
        tr("Parcel"): [str(parcel) for parcel in found.series.ids[parcels]]
    }
    names = [*crops.names, None]
    if crops.names:
        columns[tr("Crop")] = [names[n] for n in crops.number[worst]]
        columns[tr("Nearest typical curve")] = [names[n] for n in outliers.resembles[worst]]
    columns[tr("Observations")] = found.coverage.n_obs[parcels]
    columns[tr("Distance in {name}", name=name)] = outliers.distance[worst]
    for row, parcel in zip(worst[:_MAX_DRAWN], parcels, strict=False):
        crop = crops.number[row]
        alike = crops.number == crop
        if crop < 0 or alike.sum() < MIN_PEERS:
            crop, alike = -1, np.ones_like(alike)
        peers = names[crop] or tr("all parcels")
        own = {"x": found.dates, "y": found.values[parcel], "mode": "lines+markers", "name": ""}
        own |= {"connectgaps": True, "line": {"color": BAD, "width": 1}, "marker": {"size": 4}}
        page.chart(
            [
                *median_with_bands(
                    found.dates, found.curves[sample(alike, 5000)], peers, "#6b7a72"
                ),
                own,
            ],
            title=tr(
                "Parcel {parcel}, against {peers}", parcel=found.series.ids[parcel], peers=peers
            ),
            x=MONTHS,
            y=name,
            height=210,
            columns=3,
            showlegend=False,
        )
    page.table(list(columns), zip(*columns.values(), strict=True))
