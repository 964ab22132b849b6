"""When each parcel has_peak green, peaked and ripened, from the curve of a vegetation index.

The curve is joined by straight lines, sampled daily and lightly smoothed. It is then cut into
cycles at its deep lows. A date that the observations do not show is NaN.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..series.coverage import too_cloudy
from ..series.curves import Brackets, Curves, Days, Mask, linear
from ..series.grid import TimeGrid, interpolation
from ..terms.season import Season

DATES = ("greenup", "peak", "senescence")
COUNTS = ("season_days", "cycles", "bare_days")
MEASURES = (*DATES, "peak_value", *COUNTS)

#: An event is not dated inside a longer gap. This many days allow for monthly composites.
MAX_GAP_AT_EVENT = 62
#: The standard deviation of the Gaussian that smooths the daily curve.
SMOOTHING_DAYS = 4
#: A low ends a cycle only in this bottom share of the curve's range. The dip of flowering rapeseed
#: stays above it.
DEEP_LOW = 1 / 3
#: A curve that returns above the threshold within this many days still shows the same crop.
MAX_DIP_DAYS = 30
#: The main crop is the cycle with the most green between these days.
MAIN_CROP = (Season.day("1 May"), Season.day("15 August"))
#: This close to the first or last observation, the true low may lie outside the series.
_EDGE_DAYS = 10

Positions = NDArray[np.intp]


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """What counts as a cycle and as bare soil, in the index's unit."""

    threshold: float  # the share of the way from the low to the peak at which events are dated
    amplitude: float  # the smallest rise or fall of a cycle
    bare_soil: float


@dataclass(frozen=True)
class _Cycles:
    """Cycles of the parcels' daily curves. Side 0 is before the peak, and side 1 after it."""

    parcel: Positions
    peak: Positions
    ends: Positions  # [sides, cycles]: at a deep low, or else where the curve itself ends
    lows: Curves  # [sides, cycles]: the least value between there and the peak

    def take(self, chosen: Positions) -> "_Cycles":
        return _Cycles(*(part[..., chosen] for part in vars(self).values()))


def phenology(
    values: Curves, observed: Mask, days: Days, window: tuple[int, int], options: Thresholds
) -> tuple[Mask, dict[str, NDArray[np.float64]]]:
    """Which parcels were seen well enough, and their `MEASURES`, with dates as days of season.

    `values` is [parcels, days] with NaN in the gaps, and `observed` is where it was not filled.
    Only the days from the first to the last of `window` are looked at.
    """
    daily = np.arange(window[0], window[1] + 1)
    around = Brackets(observed, days)
    first, last = days[observed.argmax(axis=1)], days[::-1][observed[:, ::-1].argmax(axis=1)]
    span = np.stack([np.maximum(first, daily[0]), np.minimum(last, daily[-1])]) - daily[0]
    parcel, date = np.nonzero(observed)
    seen = TimeGrid().count(parcel, days[date], len(values)) > 0
    enough = (span[0] <= span[1]) & ~too_cloudy(seen, TimeGrid(), window=window)

    values = np.nan_to_num(around.level_ends(linear(values, days)))
    curves = values @ _smoother(days, daily)
    curves[(daily < first[:, None]) | (daily > last[:, None]) | ~enough[:, None]] = np.nan

    found = {name: np.full(len(values), np.nan) for name in MEASURES}
    cycles = _find_cycles(curves, span, options.amplitude)
    rise, fall = curves[cycles.parcel, cycles.peak] - cycles.lows
    has_peak = np.minimum(rise, fall) >= options.amplitude / 4
    finished = cycles.parcel[has_peak & (fall >= options.amplitude)]
    found["cycles"][enough] = np.bincount(finished, minlength=len(values))[enough]
    found["bare_days"][enough] = np.count_nonzero(curves < options.bare_soil, axis=1)[enough]

    chosen = _main_cycles(curves, daily, cycles)
    main = cycles.take(chosen)
    parcel = main.parcel
    greenup, senescence = _crossings(curves[parcel], span[:, parcel], main, options)
    peak = np.where(has_peak[chosen], main.peak, np.nan)
    for name, event in zip(DATES, daily[0] + np.array([greenup, peak, senescence]), strict=True):
        before = around.before[parcel, np.searchsorted(days, event, side="right") - 1]
        after = around.after[parcel, np.searchsorted(days, event).clip(max=len(days) - 1)]
        gap = days[after % len(days)] - days[before % len(days)]
        found[name][parcel] = np.where(gap <= MAX_GAP_AT_EVENT, event, np.nan)
    start, end = daily[main.ends][..., None]
    top = curves[parcel, main.peak, None]
    highest = np.where((days >= start) & (days <= end), values[parcel], top).max(axis=1)
    found["peak_value"][parcel] = np.where(np.isnan(found["peak"][parcel]), np.nan, highest)
    found["season_days"] = found["senescence"] - found["greenup"]
    return enough, found


def _smoother(days: Days, daily: Days) -> Curves:
    """The [days, daily] matrix that turns curves without gaps into smoothed daily curves."""
    every_day = np.arange(days[0], days[-1] + 1)
    kernel = np.exp(-0.5 * ((every_day[:, None] - daily) / SMOOTHING_DAYS) ** 2)
    kernel[kernel < 1e-6] = 0
    return interpolation(days, every_day) @ (kernel / kernel.sum(axis=0)).astype(np.float32)


def _find_cycles(curves: Curves, span: Positions, amplitude: float) -> _Cycles:
    """Walk along all the curves at once, confirming a low or a peak once the curve has left it."""
    count = len(curves)
    deep = (1 - DEEP_LOW) * np.fmin.reduce(curves, axis=1) + DEEP_LOW * np.fmax.reduce(
        curves, axis=1
    )
    low, high = np.full(count, np.inf, np.float32), np.full(count, -np.inf, np.float32)
    low_at, high_at = np.zeros((2, count), np.intp)
    rising, falling = np.zeros((2, count), bool)
    turns = np.zeros(curves.shape, np.int8)  # -1 at a low, 1 at a peak
    for day, value in enumerate(np.ascontiguousarray(curves.T)):
        up = ~rising & (value >= low + amplitude) & (low <= deep)
        down = ~falling & (value <= high - amplitude) & (value <= deep)
        turns[up, low_at[up]], turns[down, high_at[down]] = -1, 1
        rising, falling = up | rising & ~down, down | falling & ~up
        lower, higher = down | (value < low), up | (value > high)
        low, low_at = np.where(lower, value, low), np.where(lower, day, low_at)
        high, high_at = np.where(higher, value, high), np.where(higher, day, high_at)
    turns[rising, high_at[rising]], turns[falling, low_at[falling]] = 1, -1

    parcels, at = np.nonzero(turns)
    peaks = np.flatnonzero(turns[parcels, at] > 0)
    parcel, peak = parcels[peaks], at[peaks]
    beside = np.stack([peaks - 1, peaks + 1])
    closed = np.append(parcels, -1)[beside] == parcel
    ends = np.where(closed, np.append(at, 0)[beside], span[:, parcel])
    least_before = np.fmin.accumulate(curves, axis=1)[parcel, peak]
    least_after = np.fmin.accumulate(curves[:, ::-1], axis=1)[parcel, -1 - peak]
    lows = np.where(closed, curves[parcel, ends], [least_before, least_after])
    return _Cycles(parcel, peak, ends, lows)


def _main_cycles(curves: Curves, daily: Days, cycles: _Cycles) -> Positions:
    """Each parcel's cycle with the most green when the main crop stands, or else its highest."""
    standing = (daily >= MAIN_CROP[0]) & (daily <= MAIN_CROP[1])
    green = np.fmax(curves[:, standing] - np.fmin.reduce(curves, axis=1, keepdims=True), 0)
    start, end = daily[cycles.ends][..., None]
    own = (daily[standing] >= start) & (daily[standing] <= end)
    area = (green[cycles.parcel] * own).sum(axis=1)
    order = np.lexsort((-curves[cycles.parcel, cycles.peak], -area, cycles.parcel))
    return order[np.unique(cycles.parcel[order], return_index=True)[1]]


def _crossings(
    curves: Curves, span: Positions, cycles: _Cycles, options: Thresholds
) -> NDArray[np.float64]:
    """[sides, cycles]: the days of green-up and senescence. Each curve has one cycle here."""
    rows, position = np.arange(len(curves)), np.arange(curves.shape[1])
    # A curve that is still green where the observations end has not shown its low on that side.
    cut = (np.abs(cycles.ends - span) < _EDGE_DAYS) & (cycles.lows > options.bare_soil)
    lows = np.where(cut, cycles.lows.min(axis=0), cycles.lows)
    heights = curves[rows, cycles.peak] - lows
    levels = lows + options.threshold * heights
    own = (position >= cycles.ends[0, :, None]) & (position <= cycles.ends[1, :, None])
    from_peak = position - cycles.peak[:, None]
    outer = np.empty_like(cycles.ends)
    for side, away in enumerate((-from_peak, from_peak)):
        green = Brackets(own & (curves >= levels[side, :, None]), position)
        beyond = own & (away > 0) & (~green.inside | (green.gap > MAX_DIP_DAYS))
        outer[side] = np.where(beyond, away, len(position)).argmin(axis=1)
        heights[side, ~beyond.any(axis=1)] = 0
    inner = (outer + [[1], [-1]]).clip(0, position[-1])
    nearer = np.where(levels - curves[rows, outer] < curves[rows, inner] - levels, outer, inner)
    return np.where(heights >= options.amplitude, nearer, np.nan)
