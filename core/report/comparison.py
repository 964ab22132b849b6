"""The report of `compare`."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..gaps.comparison import Comparison
from ..jobs.impute import METHODS
from ..series.curves import Brackets
from ..terms.language import number, tr
from .curves import LEGEND_BELOW, MONTHS, Dates, line
from .page import BAD, Page, colour, decimal
from .provenance import Provenance

_MIN_HIDDEN = 200  # With fewer hidden observations, the report warns. A rule of thumb.
_GAPS = {"≤ 20": 20, "21–40": 40, "41–60": 60, "61–90": 90, "> 90": np.inf}
_EXAMPLES = (0.1, 0.3, 0.5, 0.7, 0.9, 0.99)  # quantiles of the parcels' errors
_COLOURS = {method: colour(number) for number, method in enumerate(METHODS)}


def write_comparison(
    comparison: Comparison, ids: "pd.Index", dates: Dates, path: Path, about: Provenance
) -> None:
    scores = comparison.scores()
    best = scores.iloc[0]
    page = Page(
        tr("Gap-filling methods compared"),
        tr(
            "Clear observations were hidden in runs, as clouds would hide them, and each method "
            "had to estimate them."
        ),
    )
    page.figures(
        {
            tr("Lowest error on {variable}", variable=best.variable): best.method,
            tr("Its mean error"): decimal(best.mae, 4),
            tr("Observations hidden"): best.hidden,
            tr("Parcels used"): len(ids),
        }
    )
    if best.hidden < _MIN_HIDDEN:
        page.warning(
            tr("So few observations could be hidden that the ranking may be due to chance.")
        )
    for variable, rows in scores.groupby("variable", sort=False):
        page.section(
            tr("Errors on {variable}", variable=variable),
            tr(
                "MAE is the mean absolute error. RMSE gives large errors more weight. Bias is the "
                "mean error, which is positive if the estimates are too high. The time is for "
                "all the variables compared."
            ),
        )
        page.table(
            [tr("Method"), "MAE", "RMSE", tr("Bias"), tr("Seconds"), tr("What it does")],
            (
                (
                    r.method,
                    decimal(r.mae, 4),
                    decimal(r.rmse, 4),
                    number(r.bias, "+.4f"),
                    number(r.seconds, ".2f"),
                    tr(METHODS[r.method]),
                )
                for r in rows.itertuples()
            ),
            bold=0,
        )
        _add_errors(page, comparison, comparison.variables.index(variable), rows, dates)
    _add_examples(page, comparison, best.method, ids, dates)
    page.write(path, about)


def _add_errors(
    page: Page, comparison: Comparison, n: int, rows: pd.DataFrame, dates: Dates
) -> None:
    truth, hidden = comparison.truth[n], comparison.hidden[n]
    bars = {"type": "bar", "orientation": "h", "y": rows["method"], "x": rows["mae"]}
    bars["marker"] = {"color": [_COLOURS[method] for method in rows["method"]]}
    page.chart([bars], title=tr("Mean error"), x="MAE", y={"autorange": "reversed"}, columns=2)

    around = Brackets(~np.isnan(truth) & ~hidden, dates.astype(int))
    inner = hidden & around.inside
    length = np.searchsorted(list(_GAPS.values()), around.gap[inner])
    traces = []
    for method in rows["method"]:
        errors = (
            pd.Series(np.abs(comparison.filled[method][n] - truth)[inner]).groupby(length).mean()
        )
        x = [list(_GAPS)[bin] for bin in errors.index]
        traces.append({"x": x, "y": errors, "name": method, "line": {"color": _COLOURS[method]}})
    x_axis = {"title": tr("Days between the observations left"), "type": "category"}
    y_axis = {"title": "MAE", "rangemode": "tozero"}
    page.chart(traces, title=tr("By the length of the gap"), x=x_axis, y=y_axis, columns=2)


def _add_examples(
    page: Page, comparison: Comparison, best: str, ids: "pd.Index", dates: Dates
) -> None:
    page.section(
        tr("Example curves"),
        tr(
            "Parcels from the easiest to the hardest for {best}. Click a method in a legend to "
            "show or hide it.",
            best=best,
        ),
    )
    truth, hidden = comparison.truth[0], comparison.hidden[0]
    counts = hidden.sum(axis=1)
    tested = np.flatnonzero(counts >= np.median(counts[counts > 0]))
    errors = np.where(hidden, np.abs(comparison.filled[best][0] - truth), 0).sum(axis=1)
    ranked = tested[np.argsort(errors[tested] / counts[tested])]
    words = (
        tr("Easy"),
        tr("Fairly easy"),
        tr("Typical"),
        tr("Fairly hard"),
        tr("Hard"),
        tr("Very hard"),
    )
    chosen = dict(
        zip((ranked[int(share * len(ranked))] for share in _EXAMPLES), words, strict=True)
    )
    for parcel, word in chosen.items():
        traces = [
            line(dates, filled[0, parcel], method, _COLOURS[method])
            | {"visible": True if method in (best, "linear") else "legendonly"}
            for method, filled in comparison.filled.items()
        ]
        for name, cells, marker in (
            (tr("seen"), ~hidden[parcel], {"color": "#333", "size": 5}),
            (tr("hidden"), hidden[parcel], {"color": BAD, "size": 9, "symbol": "circle-open"}),
        ):
            points = {"x": dates[cells], "y": truth[parcel, cells], "marker": marker}
            traces.append(points | {"name": name, "mode": "markers"})
        title = tr("{word}: parcel {id}", word=word, id=str(ids[parcel]))
        page.chart(
            traces, title=title, x=MONTHS, y=comparison.variables[0], columns=2, legend=LEGEND_BELOW
        )
