"""From a series cut to its season to the array that a model reads.

Every step looks at one parcel at a time, so a parcel's array is the same in any company.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import ParcelCropError, listing
from ..series.atmosphere import clear_rows
from ..series.table import Series
from ..terms.indices import INDICES

#: Indices that are computed from their bands, (first - second) / (first + second).
INDEX_BANDS = {
    name: match.groups()
    for name, (formula, _) in INDICES.items()
    if (match := re.fullmatch(r"\((\w+) - (\w+)\) / \(\1 \+ \2\)", formula))
}
STEP = 10  # days
CHUNK = 2048  # parcels at a time: their rows stay in the processor's cache


@dataclass(frozen=True)
class Inputs:
    """What a model reads: `variables` on `steps` periods of `step` days from day `start`.

    With `partial` the model takes NaN for a variable that the table lacks and for the periods
    before a parcel's first observation and after its last. Without it, every variable is
    required and the first and last values are held to the ends of the grid.
    """

    variables: tuple[str, ...]
    start: int
    steps: int
    step: int = STEP
    partial: bool = False

    @classmethod
    def covering(cls, series: Series, variables: Sequence[str] | None = None) -> "Inputs":
        """The grid that spans the observations of `series`, for all its variables by default."""
        day = series.observed().day
        start = int(day.min()) // STEP * STEP
        return cls(
            tuple(variables or series.variables), start, (int(day.max()) - start) // STEP + 1
        )

    @property
    def days(self) -> np.ndarray:
        """The day of season at the middle of each period."""
        return self.start + self.step * (np.arange(self.steps) + 0.5)

    @property
    def end(self) -> int:
        return self.start + self.step * self.steps


@dataclass(frozen=True)
class Gridded:
    """Parcels on a model's grid.

    `values` is float32[parcels, steps, variables], all NaN for a parcel never seen clear.
    `clear` is int[parcels, steps], the observations in each period that are free of cloud.
    """

    values: np.ndarray
    clear: np.ndarray


def to_grid(series: Series, inputs: Inputs) -> Gridded:
    """Put every parcel on the grid. Filled rows and clouds are dropped, gaps filled linearly."""
    gridder = Gridder(series, inputs)
    parts = [gridder(parcels) for parcels in gridder.chunks()]
    return Gridded(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.clear for part in parts]),
    )


class Gridder:
    """Grids one series a run of parcels at a time; it may be called from several threads."""

    def __init__(self, series: Series, inputs: Inputs) -> None:
        series = series.observed()
        self._inputs = inputs
        self._parcel, self._day, self._count = series.parcel, series.day, len(series.ids)
        self._columns = _sources(series, inputs)

    def chunks(self) -> Iterator[slice]:
        for first in range(0, max(self._count, 1), CHUNK):
            yield slice(first, min(first + CHUNK, self._count))

    def __call__(self, parcels: slice) -> Gridded:
        inputs, count = self._inputs, parcels.stop - parcels.start
        limits = np.array([parcels.start, parcels.stop], self._parcel.dtype)
        rows = slice(*np.searchsorted(self._parcel, limits))
        parcel = (self._parcel[rows] - parcels.start).astype(np.intp)
        day = self._day[rows].astype(np.intp)
        columns = {name: column[rows] for name, column in self._columns.items()}
        keep, columns = clear_rows(parcel, day, columns)

        table = np.full((len(inputs.variables), len(day)), np.nan, np.float32)
        for row, name in zip(table, inputs.variables, strict=True):
            if name in INDEX_BANDS and columns.keys() >= set(INDEX_BANDS[name]):
                row[:] = normalised_difference(*(columns[band] for band in INDEX_BANDS[name]))
                if name in columns:
                    np.copyto(row, columns[name], where=np.isnan(row))
            elif name in columns:
                row[:] = columns[name]
        known = np.isfinite(table) & keep

        # Variables observed on the same rows, usually all of them, share their weights.
        alike: dict[bytes, list[int]] = {}
        for number, mask in enumerate(known):
            alike.setdefault(mask.tobytes(), []).append(number)
        values = np.empty((count, inputs.steps, len(table)), np.float32)
        for numbers in alike.values():
            mask = known[numbers[0]]
            which = slice(None) if len(alike) == 1 else numbers
            values[..., which] = resample(
                parcel[mask], day[mask], table[which].T[mask], count, inputs
            )

        period = (day - inputs.start) // inputs.step
        seen = known.any(axis=0) & (period >= 0) & (period < inputs.steps)
        clear = np.bincount((parcel * inputs.steps + period)[seen], minlength=count * inputs.steps)
        return Gridded(values, clear.reshape(count, inputs.steps).astype(np.int8))


def normalised_difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(first - second) / (first + second), kept within -1 to 1 even for dark or negative values."""
    return np.clip((first - second) / np.maximum(first + second, 0.01), -1, 1)


def resample(
    parcel: np.ndarray, day: np.ndarray, table: np.ndarray, count: int, inputs: Inputs
) -> np.ndarray:
    """Finite float32[rows, variables], sorted by parcel then day, to [count, steps, variables].

    A period's value is the mean of the line through the observations at a quarter and at three
    quarters of the period, so that images five days apart all count.
    """
    from scipy.sparse import csr_array

    if not len(day):
        return np.full((count, inputs.steps, table.shape[1]), np.nan, np.float32)
    half = inputs.step / 2
    points = (inputs.start + half * (np.arange(2 * inputs.steps) + 0.5)).astype(np.float32)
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
        shape=(count * inputs.steps, len(day)),
    )
    values = (matrix @ table).reshape(count, inputs.steps, -1)
    if inputs.partial:
        values[(inputs.days < day[first] - half) | (inputs.days > day[last] + half)] = np.nan
    values[(start == stop).ravel()] = np.nan
    return values


def _sources(series: Series, inputs: Inputs) -> dict[str, np.ndarray]:
    """The columns of `series` from which the model's variables are read or computed."""
    held = {name: series.central(name) for name in series.variables}
    if inputs.partial and "B08" not in held and "B8A" in held:
        held["B08"] = held["B8A"]
    sources, missing = {}, []
    for name in inputs.variables:
        found = [name] if name in held else []
        bands = set(INDEX_BANDS.get(name, [name]))
        if bands <= held.keys() and (not found or bands <= set(inputs.variables)):
            found += bands
        sources.update({each: held[each] for each in found})
        if not found:
            missing.append("NDVI (or B04 and B08)" if name == "NDVI" else name)
    if inputs.partial and sources:
        missing = [name for name in missing if name.startswith("NDVI")]
    if missing:
        raise ParcelCropError(
            f"The model needs {', '.join(missing)}, but the series holds only "
            f"{listing(series.variables, 20)}. Extract the series again with what is missing, "
            "or train a model on these variables."
        )
    return sources
