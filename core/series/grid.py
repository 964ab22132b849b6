"""A series as arrays of parcels by time: on its own dates, or on a regular grid of periods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import ParcelCropError
from ..terms.season import LENGTH
from .curves import Curves, Days
from .table import Series

STEP = 10  # days
MAX_CELLS = 1_000_000_000  # parcels x dates x columns, 4 GB


@dataclass(frozen=True, kw_only=True)
class TimeGrid:
    """`steps` periods of `step` days, from the day of season `start`."""

    start: int = 0
    steps: int = LENGTH // STEP + 1
    step: int = STEP

    @property
    def days(self) -> np.ndarray:
        """The day of season at the middle of each period."""
        return self.start + self.step * (np.arange(self.steps) + 0.5)

    @property
    def end(self) -> int:
        return self.start + self.step * self.steps

    def count(self, parcel: np.ndarray, day: np.ndarray, parcels: int) -> np.ndarray:
        """int8[parcels, steps]: how many of these observations fall in each period."""
        period = (day - self.start) // self.step
        cell = (parcel * np.intp(self.steps) + period)[(period >= 0) & (period < self.steps)]
        return (
            np.bincount(cell, minlength=parcels * self.steps)
            .reshape(-1, self.steps)
            .astype(np.int8)
        )

    def resample(
        self, parcel: np.ndarray, day: np.ndarray, table: np.ndarray, count: int, hold_ends: bool
    ) -> np.ndarray:
        """Finite float32[rows, variables], sorted by parcel then day, to [count, steps, variables].

        A period's value is the mean of the line through the observations at a quarter and at three
        quarters of the period, so that images five days apart all count. Before a parcel's
        first observation and after its last, the values are held level or else are NaN.
        """
        from scipy.sparse import csr_array

        if not len(day):
            return np.full((count, self.steps, table.shape[1]), np.nan, np.float32)
        half = self.step / 2
        points = (self.start + half * (np.arange(2 * self.steps) + 0.5)).astype(np.float32)
        day = day.astype(np.float32)
        slot = np.clip(np.ceil((day - points[0]) / half), 0, len(points)).astype(np.intp)
        tally = np.bincount(parcel * (len(points) + 1) + slot, minlength=count * (len(points) + 1))
        passed = tally.cumsum(dtype=np.int32).reshape(count, -1)
        stop = passed[:, -1:]
        start = np.concatenate([np.zeros((1, 1), np.int32), stop[:-1]])
        first, last = np.minimum(start, len(day) - 1), np.maximum(stop - 1, 0)

        rows = np.empty((count, len(points), 2), np.int32)
        rows[..., 0] = left = np.maximum(passed[:, :-1] - 1, first)
        rows[..., 1] = right = np.minimum(passed[:, :-1], last)
        left_day = day.take(left)
        share = np.clip((points - left_day) / np.maximum(day.take(right) - left_day, 1), 0, 1) / 2
        share[left == right] = 0
        weights = np.empty(rows.shape, np.float32)
        weights[..., 0], weights[..., 1] = 0.5 - share, share
        matrix = csr_array(
            (weights.ravel(), rows.ravel(), np.arange(0, rows.size + 1, 4, dtype=np.int32)),
            shape=(count * self.steps, len(day)),
        )
        values = (matrix @ table).reshape(count, self.steps, -1)
        if not hold_ends:
            values[(self.days < day[first] - half) | (self.days > day[last] + half)] = np.nan
        values[(start == stop).ravel()] = np.nan
        return values


def days_of(series: Series) -> Days:
    """The rising days of season on which some parcel has a row."""
    return np.flatnonzero(np.bincount(series.day, minlength=LENGTH))


def as_cube(series: Series, columns: Sequence[str], days: Days) -> Curves:
    """[columns, parcels, days] with NaN in the gaps. `days` must hold all those of the series."""
    if (cells := len(columns) * len(series) * len(days)) > MAX_CELLS:
        raise ParcelCropError(
            "grid_too_large",
            parcels=len(series),
            dates=len(days),
            columns=len(columns),
            count=cells,
            limit=MAX_CELLS,
        )
    cube = np.full((len(columns), len(series), len(days)), np.nan, np.float32)
    cell = cells_of(series, days)
    for values, column in zip(cube, columns, strict=True):
        values.reshape(-1)[cell] = series.values[column]
    return cube


def cells_of(series: Series, days: Days) -> NDArray[np.intp]:
    """(rows,) where each row lies in a flattened [parcels, days] array."""
    place = np.searchsorted(days, np.arange(LENGTH))
    return series.parcel * np.intp(len(days)) + place.take(series.day)


def calendar(series: Series, days: Days) -> NDArray[np.datetime64]:
    """Days of season as dates of the season that most parcels have."""
    origins, counts = np.unique(np.asarray(series.origin), return_counts=True)
    return origins[counts.argmax()] + days.astype("timedelta64[D]")


def interpolation(days: Days, wanted: Days) -> Curves:
    """The [days, wanted] matrix that interpolates complete curves linearly to the wanted days."""
    return np.array([np.interp(wanted, days, one) for one in np.eye(len(days))], np.float32)
