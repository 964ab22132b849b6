"""The report of `compare`."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..gaps.comparison import Comparison
from ..jobs.impute import METHODS
from ..series.curves import Brackets
from .curves import LEGEND_BELOW, MONTHS, Dates, line
from .page import BAD, Page, colour

_MIN_HIDDEN = 200  # With fewer hidden observations, the report warns. A rule of thumb.
_GAPS = {"to 20": 20, "21 to 40": 40, "41 to 60": 60, "61 to 90": 90, "over 90": np.inf}
_EXAMPLES = {
    "Easy": 0.1,
    "Fairly easy": 0.3,
    "Typical": 0.5,
    "Fairly hard": 0.7,
    "Hard": 0.9,
    "Very hard": 0.99,
}
_COLOURS = {method: colour(number) for number, method in enumerate(METHODS)}


def write_comparison(comparison: Comparison, ids: "pd.Index", dates: Dates, path: Path) -> None:
    scores = comparison.scores()
    best = scores.iloc[0]
    page = Page(
        "Gap-filling methods compared",
        "Clear observations were hidden in runs, as clouds would hide them, and each method had "
        "to estimate them.",
    )
    page.figures(
        {
            f"Lowest error on {best.variable}": best.method,
            "Its mean error": best.mae,
            "Observations hidden": best.hidden,
            "Parcels used": len(ids),
        }
    )
    if best.hidden < _MIN_HIDDEN:
        page.warning("So few observations could be hidden that the ranking may be due to chance.")
    for variable, rows in scores.groupby("variable", sort=False):
        page.section(
            f"Errors on {variable}",
            "MAE is the mean absolute error. RMSE gives large errors more weight. Bias is the "
            "mean error, which is positive if the estimates are too high."
            " The time is for all the variables compared.",
        )
        page.table(
            ["Method", "MAE", "RMSE", "Bias", "Seconds", "What it does"],
            (
                (r.method, r.mae, r.rmse, f"{r.bias:+.4f}", f"{r.seconds:.2f}", METHODS[r.method])
                for r in rows.itertuples()
            ),
            bold=0,
        )
        _add_errors(page, comparison, comparison.variables.index(variable), rows, dates)
    _add_examples(page, comparison, best.method, ids, dates)
    page.write(path)


def _add_errors(
    page: Page, comparison: Comparison, n: int, rows: pd.DataFrame, dates: Dates
) -> None:
    truth, hidden = comparison.truth[n], comparison.hidden[n]
    bars = {"type": "bar", "orientation": "h", "y": rows["method"], "x": rows["mae"]}
    bars["marker"] = {"color": [_COLOURS[method] for method in rows["method"]]}
    page.chart([bars], title="Mean error", x="MAE", y={"autorange": "reversed"}, columns=2)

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
    x_axis = {"title": "Days between the observations left", "type": "category"}
    y_axis = {"title": "MAE", "rangemode": "tozero"}
    page.chart(traces, title="By the length of the gap", x=x_axis, y=y_axis, columns=2)


def _add_examples(
    page: Page, comparison: Comparison, best: str, ids: "pd.Index", dates: Dates
) -> None:
    page.section(
        "Example curves",
        f"Parcels from the easiest to the hardest for {best}. Click a method in a legend to show "
        "or hide it.",
    )
    truth, hidden = comparison.truth[0], comparison.hidden[0]
    counts = hidden.sum(axis=1)
    tested = np.flatnonzero(counts >= np.median(counts[counts > 0]))
    errors = np.where(hidden, np.abs(comparison.filled[best][0] - truth), 0).sum(axis=1)
    ranked = tested[np.argsort(errors[tested] / counts[tested])]
    chosen = {ranked[int(share * len(ranked))]: word for word, share in _EXAMPLES.items()}
    for parcel, word in chosen.items():
        traces = [
            line(dates, filled[0, parcel], method, _COLOURS[method])
            | {"visible": True if method in (best, "linear") else "legendonly"}
            for method, filled in comparison.filled.items()
        ]
        for name, cells, marker in (
            ("seen", ~hidden[parcel], {"color": "#333", "size": 5}),
            ("hidden", hidden[parcel], {"color": BAD, "size": 9, "symbol": "circle-open"}),
        ):
            points = {"x": dates[cells], "y": truth[parcel, cells], "marker": marker}
            traces.append(points | {"name": name, "mode": "markers"})
        title = f"{word}: parcel {ids[parcel]}"
        page.chart(
            traces, title=title, x=MONTHS, y=comparison.variables[0], columns=2, legend=LEGEND_BELOW
        )
