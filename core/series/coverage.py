"""Whether each parcel was seen well enough: the one rule behind the status `too_cloudy`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..imagery.sensors import SENSORS, sensor_of
from ..terms.season import Season
from .curves import Mask
from .grid import TimeGrid
from .table import Series, variable_of

MIN_PERIODS = 4  # ten-day periods with an observation: fewer cannot show a rise and a fall
MAX_GAP = 100  # days of summer without an observation. A whole crop could grow in a longer gap.
SUMMER = (Season.day("1 April"), Season.day("1 October"))


def deciding_columns(columns: Iterable[str]) -> list[str]:
    """Those of a job's columns on which coverage is counted: the ones of its first sensor.

    A column of another kind, such as a weather series, does not make up for missing images.
    """
    sensors = {column: sensor_of(variable_of(column)[0]) for column in columns}
    first = next((sensor for sensor in SENSORS if sensor in sensors.values()), None)
    return [column for column, sensor in sensors.items() if sensor is first]


def observations(series: Series, columns: Iterable[str]) -> Series:
    """The rows that count for a job that reads these columns, without their values."""
    first, *others = (series.values[name] for name in deciding_columns(columns))
    empty = np.flatnonzero(np.isnan(first))
    for column in others:
        empty = empty[np.isnan(column[empty])]
    counted = np.ones(len(first), bool) if series.filled is None else ~series.filled
    counted[empty] = False
    return replace(series, values={}, filled=None).rows(counted)


def too_cloudy(
    seen: Mask, grid: TimeGrid, *, like_others: bool = False, window: tuple[int, int] = SUMMER
) -> Mask:
    """Which parcels have too few periods in `seen`, bool[parcels, steps], or too long a gap.

    A short grid asks for fewer periods. With `like_others`, a parcel need not be seen better than
    the median one, which suits a job that only compares parcels. Gaps count within `window`.
    """
    days, periods = grid.days.astype(np.float32), seen.sum(axis=1)
    latest = np.fmax.accumulate(np.where(seen, days, np.float32("nan")), axis=1)
    start, end = max(window[0], SUMMER[0]), min(window[1], SUMMER[1])
    gaps = np.minimum(days[1:], end) - np.maximum(latest[:, :-1], start)
    longest = np.fmax.reduce(np.where(seen[:, 1:], gaps, 0), axis=1, initial=0)
    min_periods, max_gap = float(min(MIN_PERIODS, max(grid.steps // 4, 1))), float(MAX_GAP)
    if like_others and periods.any():
        min_periods = min(min_periods, float(np.median(periods[periods > 0])))
        max_gap = max(max_gap, float(np.median(longest[periods > 0])))
    return np.asarray((periods < min_periods) | (longest > max_gap))


@dataclass(frozen=True)
class Coverage:
    """How each parcel was seen, on the columns of a series. Filled rows never count."""

    n_obs: NDArray[np.intp]
    longest_gap: NDArray[np.float64]  # days between two observations; NaN with fewer than two
    seen: Mask  # [parcels, periods of the whole season]
    stated: "pd.Series"  # why the table has no observation of it, where it says so

    @classmethod
    def of(cls, series: Series) -> "Coverage":
        series = observations(series, series.values)
        n_obs = np.diff(series.starts)
        firsts = series.starts[:-1][n_obs > 0]
        waits = np.diff(series.day, prepend=series.day[:1])
        waits[firsts] = 0
        longest = np.zeros(len(series))
        longest[n_obs > 0] = np.maximum.reduceat(waits, firsts)
        seen = TimeGrid().count(series.parcel, series.day, len(series)) > 0
        return cls(n_obs, np.where(n_obs > 1, longest, np.nan), seen, series.facts["status"])

    @property
    def comparable(self) -> Mask:
        """The parcels that were seen well enough to be compared with the others."""
        return ~too_cloudy(self.seen, TimeGrid(), like_others=True)

    def fields(self, enough: Mask) -> dict[str, NDArray[np.generic]]:
        """n_obs, and the status that says why a parcel without `enough` has no result."""
        reason = self.stated.fillna("too_cloudy").to_numpy(object)
        return {"status": np.where(enough, "ok", reason), "n_obs": self.n_obs}
