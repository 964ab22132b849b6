"""A parcel's curve in a few numbers: a column per date or period, and summaries of a window."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..series.curves import Curves, Days, linear
from ..series.grid import interpolation

Dates = NDArray[np.datetime64]
_DAY = np.timedelta64(1, "D")

#: A parcel has an integral or a word only if its observations span this share of the window.
_MIN_COVERED_SHARE = 0.75
_LETTERS = np.array(list("abcd"), object)
_BREAKPOINTS = (-0.6745, 0.0, 0.6745)  # the quartiles of the standard normal distribution
_FLAT = 0.05  # A curve whose spread is under this share of its mean has no shape but noise.


def period_starts(dates: Dates, period: str) -> Dates:
    """The first day of each date's week (a Monday), dekad, half-month or month."""
    if period == "date":
        return dates
    if period == "week":
        return dates - (dates - np.datetime64("1970-01-05")) % (7 * _DAY)
    month = dates.astype("datetime64[M]").astype("datetime64[D]")
    length, most = {"dekad": (10, 2), "half-month": (15, 1), "month": (31, 0)}[period]
    return month + length * _DAY * np.minimum((dates - month).astype(int) // length, most)


def periods(dates: Dates, period: str) -> tuple[list[str], NDArray[np.intp]]:
    """The names of the periods from the first date to the last, and each date's period."""
    place, distinct = pd.factorize(dates.view(np.int64), sort=True)
    distinct = distinct.view("datetime64[D]")
    spanned = distinct if period == "date" else np.arange(distinct[0], distinct[-1] + _DAY, _DAY)
    starts = np.unique(period_starts(spanned, period))
    names = [str(start).replace("-", "")[: 6 if period == "month" else 8] for start in starts]
    return names, np.searchsorted(starts, period_starts(distinct, period))[place]


def period_means(values: Curves, cell: NDArray[np.intp], shape: tuple[int, int]) -> Curves:
    """[periods, parcels] the mean of the rows in each `cell` of that shape; NaN without any."""
    known = ~np.isnan(values)
    sums = np.bincount(cell, np.where(known, values, 0), shape[0] * shape[1])
    with np.errstate(invalid="ignore"):
        return (sums / np.bincount(cell, known, len(sums))).astype(np.float32).reshape(shape)


def summaries(
    values: Curves, days: Days, window: tuple[int, int], names: Sequence[str]
) -> dict[str, Curves]:
    """Summarise [parcels, days], with NaN in the gaps, over the days of `window`.

    Except for the integral, gaps are ignored. A parcel without any value gets NaN.
    """
    within = values[:, (days >= window[0]) & (days <= window[1])]
    ordered = np.sort(np.pad(within, ((0, 0), (0, 1)), constant_values=np.nan), axis=1)
    last = np.count_nonzero(~np.isnan(within), axis=1) - 1

    def ranked(rank: NDArray[np.intp]) -> Curves:
        return ordered[np.arange(len(ordered)), rank]

    def average(cells: Curves) -> Curves:
        return np.nansum(cells, axis=1) / np.where(last < 0, np.nan, last + 1).astype(np.float32)

    mean = average(within)
    formulas = {
        "min": lambda: ordered[:, 0].copy(),
        "max": lambda: ranked(last),
        "mean": lambda: mean,
        "median": lambda: (ranked(last // 2) + ranked((last + 1) // 2)) / 2,
        "std": lambda: np.sqrt(average((within - mean[:, None]) ** 2)),
        "amplitude": lambda: ranked(last) - ordered[:, 0],
        "integral": lambda: np.where(last >= 0, _integral(values, days, window), np.nan),
    }
    return {name: formulas[name]() for name in names}


def _integral(values: Curves, days: Days, window: tuple[int, int]) -> Curves:
    """The area under straight lines, level at the ends so that all parcels get the same days."""
    weights = np.trapezoid(interpolation(days, np.arange(window[0], window[1] + 1)), axis=1)
    return np.where(_covers(values, days, window), linear(values, days) @ weights, np.nan)


def sax_words(
    values: Curves, days: Days, window: tuple[int, int], length: int
) -> NDArray[np.object_]:
    """Each curve's shape as a word: symbolic aggregate approximation (Lin et al. 2003).

    The curve is standardised, and each of `length` equal parts of the window gets the letter of
    its mean. A flat curve is all b. A parcel that was seen over too little of it gets None.
    """
    times = np.linspace(window[0], window[1], 40 * length).round().astype(int)
    curves = linear(values, days) @ interpolation(days, times)
    mean, spread = curves.mean(axis=1, keepdims=True), curves.std(axis=1, keepdims=True)
    spread[spread <= _FLAT * np.abs(mean)] = np.inf
    parts = ((curves - mean) / spread).reshape(len(curves), length, -1).mean(axis=2)
    words = _LETTERS[np.searchsorted(_BREAKPOINTS, parts)].sum(axis=1)
    return np.where(_covers(values, days, window), words, np.array(None))


def _covers(values: Curves, days: Days, window: tuple[int, int]) -> NDArray[np.bool_]:
    seen = ~np.isnan(values)
    first, last = days[seen.argmax(axis=1)], days[::-1][seen[:, ::-1].argmax(axis=1)]
    spanned = np.minimum(last, window[1]) - np.maximum(first, window[0])
    enough = (spanned >= _MIN_COVERED_SHARE * (window[1] - window[0])) & (spanned > 0)
    return np.asarray(enough & seen.any(axis=1))
