"""When each parcel turned green, peaked and ripened, from the curve of a vegetation index.

The curve is joined by straight lines, sampled daily and lightly smoothed. It is then cut into
cycles wherever it turns by at least `amplitude`. A date that the observations do not show is NaN.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..jobs.temporal import PhenologyOptions
from .curves import Brackets, Curves, Days, Mask, linear
from .grid import interpolation
from .season import GROWING

DATES = ("greenup", "peak", "senescence")
MEASURES = (*DATES, "peak_value", "season_days", "cycles", "bare_days")

FEWEST_OBSERVATIONS = 5
LONGEST_GAP = 100  # days of the growing season without an observation; a crop could hide in more
LONGEST_AROUND_DATE = 62  # days between the observations around an event: two monthly composites
SMOOTHING = 4  # days, the standard deviation of a Gaussian
_EDGE = 10  # days from an end of the observations, within which a low may not be the true one


@dataclass(frozen=True)
class _Cycles:
    """Every rise or fall of the parcels' curves, in order: positions on the daily curves."""

    parcel: NDArray[np.intp]
    start: NDArray[np.intp]  # the low before the peak
    peak: NDArray[np.intp]
    end: NDArray[np.intp]  # the low after it


def phenology(
    values: Curves, observed: Mask, days: Days, window: tuple[int, int], options: PhenologyOptions
) -> tuple[Mask, dict[str, NDArray[np.float64]]]:
    """Which parcels were seen well enough, and their `MEASURES`, with dates as days of season.

    `values` is [parcels, days] with NaN in the gaps, and `observed` is where it was not filled.
    Only the days from the first to the last of `window` are looked at.
    """
    daily = np.arange(window[0], window[1] + 1)
    seen = np.zeros((len(values), days[-1] - days[0] + 1), bool)
    seen[:, days - days[0]] = observed
    around = Brackets(seen, np.arange(seen.shape[1]))
    inside, gap = around.inside[:, daily - days[0]], around.gap[:, daily - days[0]]
    enough = inside.any(axis=1) & (observed.sum(axis=1) >= FEWEST_OBSERVATIONS)
    enough &= _longest_gap(observed, days, window) <= LONGEST_GAP

    values = np.nan_to_num(linear(values, days))
    every_day = np.arange(days[0], days[-1] + 1)
    kernel = np.exp(-0.5 * ((every_day[:, None] - daily) / SMOOTHING) ** 2)
    kernel = (kernel / kernel.sum(axis=0) * (kernel > 1e-6)).astype(np.float32)
    curves = values @ (interpolation(days, every_day) @ kernel)
    curves[~inside | ~enough[:, None]] = np.nan

    cycles = _cycles(curves, options.amplitude)
    start, top, end = (curves[cycles.parcel, at] for at in (cycles.start, cycles.peak, cycles.end))
    turned = np.minimum(top - start, top - end) >= options.amplitude / 4
    finished = turned & (top - end >= options.amplitude)
    growing = (daily[cycles.peak] >= GROWING[0]) & (daily[cycles.peak] <= GROWING[1])
    order = np.lexsort((-top, ~growing, cycles.parcel))
    parcel, first = np.unique(cycles.parcel[order], return_index=True)
    main = order[first]

    # A curve that is still green where the observations end has not shown its low on that side.
    first_day, last_day = inside.argmax(axis=1), len(daily) - 1 - inside[:, ::-1].argmax(axis=1)
    cut_start = (cycles.start - first_day[cycles.parcel] < _EDGE) & (start > options.bare_soil)
    cut_end = (last_day[cycles.parcel] - cycles.end < _EDGE) & (end > options.bare_soil)
    lower = np.minimum(start, end)
    lows = np.where(cut_start, lower, start)[main], np.where(cut_end, lower, end)[main]

    found = {name: np.full(len(values), np.nan) for name in MEASURES}
    position, peak = np.arange(len(daily)), cycles.peak[main]
    own = (position >= cycles.start[main, None]) & (position <= cycles.end[main, None])
    for name, low, side in zip(("greenup", "senescence"), lows, (-1, 1), strict=True):
        level = low + options.threshold * (top[main] - low)
        away = side * (position - peak[:, None])
        beyond = own & (away > 0) & (curves[parcel] < level[:, None])
        at = np.where(beyond, away, len(daily)).argmin(axis=1)
        at -= side * _nearer(curves[parcel, at], curves[parcel, (at - side) % len(daily)], level)
        shown = beyond.any(axis=1) & (top[main] - low >= options.amplitude)
        found[name][parcel[shown]] = at[shown]
    found["peak"][parcel[turned[main]]] = peak[turned[main]]
    for name in DATES:
        at = np.nan_to_num(found[name]).astype(int)
        found[name][gap[np.arange(len(at)), at] > LONGEST_AROUND_DATE] = np.nan
        found[name] += daily[0]

    during = (days >= daily[cycles.start[main], None]) & (days <= daily[cycles.end[main], None])
    found["peak_value"][parcel] = np.where(during, values[parcel], top[main, None]).max(axis=1)
    found["peak_value"][np.isnan(found["peak"])] = np.nan
    found["season_days"] = found["senescence"] - found["greenup"]
    found["cycles"][enough] = np.bincount(cycles.parcel[finished], minlength=len(values))[enough]
    found["bare_days"][enough] = np.count_nonzero(curves < options.bare_soil, axis=1)[enough]
    return enough, found


def _nearer(outer: Curves, inner: Curves, level: Curves) -> Mask:
    return np.abs(inner - level) < np.abs(outer - level)


def _longest_gap(observed: Mask, days: Days, window: tuple[int, int]) -> Curves:
    """Between two observations, counting only the days in the window and the growing season."""
    first, last = max(window[0], GROWING[0]), min(window[1], GROWING[1])
    return Brackets(observed, days.clip(first, max(first, last))).gap.max(axis=1)


def _cycles(curves: Curves, amplitude: float) -> _Cycles:
    """Walk along all the curves at once, confirming a low or a peak once the curve has left it."""
    count = len(curves)
    low, high = np.full(count, np.inf, np.float32), np.full(count, -np.inf, np.float32)
    low_at, high_at = np.zeros((2, count), np.intp)
    rising, falling = np.zeros((2, count), bool)
    turns = np.zeros(curves.shape, np.int8)  # -1 at a low, 1 at a peak
    for day, value in enumerate(np.ascontiguousarray(curves.T)):
        up, down = ~rising & (value >= low + amplitude), ~falling & (value <= high - amplitude)
        turns[up, low_at[up]], turns[down, high_at[down]] = -1, 1
        rising, falling = up | rising & ~down, down | falling & ~up
        for extreme, at, moved in (
            (low, low_at, down | (value < low)),
            (high, high_at, up | (value > high)),
        ):
            np.copyto(extreme, value, where=moved)
            np.copyto(at, day, where=moved)
    turns[rising, high_at[rising]], turns[falling, low_at[falling]] = 1, -1

    parcel, at = np.nonzero(turns)
    peaks = np.flatnonzero(turns[parcel, at] > 0)
    sides = []
    for side in (-1, 1):
        # Next to a peak lies a low, or else the lowest of what is left of the curve.
        beside = (peaks + side) % max(len(at), 1)
        lows = at[beside]
        lacking = (parcel[beside] != parcel[peaks]) | (side * (lows - at[peaks]) <= 0)
        rest = side * (np.arange(curves.shape[1]) - at[peaks[lacking], None]) >= 0
        lows[lacking] = np.nanargmin(np.where(rest, curves[parcel[peaks[lacking]]], np.nan), axis=1)
        sides.append(lows)
    return _Cycles(parcel[peaks], sides[0], at[peaks], sides[1])
