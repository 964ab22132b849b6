"""Probes: a fixed number of pixels, spread evenly over each parcel, whose NDVI is kept.

They show whether a parcel is one field, at a cost that does not grow with its size. Probe k lies
the share `PLACES[k, 0]` of the way down the parcel's pixels, and `PLACES[k, 1]` of the way along
that row. So it is on nearly the same ground in every scene, whatever the scene's grid.
A probe on the parcel's outermost pixels is not used: hedges and neighbours show there.
"""

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from .runs import Integers, Runs

PROBES = 55
#: A Fibonacci lattice on the unit square.
PLACES = (np.column_stack([np.arange(PROBES), np.arange(PROBES) * 34 % PROBES]) + 0.5) / PROBES
MISSING = -128  # NDVI is stored in hundredths, as int8.


class Probes:
    """The probes of the parcels on one grid. They are numbered by parcel, then by place."""

    def __init__(self, runs: Runs, sizes: NDArray[np.int64]) -> None:
        runs = runs.take(np.lexsort((runs.start, runs.row, runs.parcel)))
        parcels = np.flatnonzero(sizes)
        before = (np.cumsum(sizes) - sizes)[parcels, None]
        pixel = before + (sizes[parcels, None] * PLACES[:, 0]).astype(np.int64)
        widths = runs.stop - runs.start
        run = np.searchsorted(np.cumsum(widths), pixel, side="right")
        column = runs.start[run] + (widths[run] * PLACES[:, 1]).astype(np.int64)
        row, number = runs.row[run], parcels[:, None] * PROBES + np.arange(PROBES)
        inner = (column > runs.start[run]) & (column < runs.stop[run] - 1)
        for step in (-1, 1):
            inner &= _holds(runs, parcels[:, None], row + step, column)
        order = np.argsort(row[inner], stable=True)
        self._row, self._column, self._number = (
            each[inner][order].astype(np.int32) for each in (row, column, number)
        )
        self._found: dict[Window, tuple[NDArray[np.int32], NDArray[np.int32]]] = {}

    def within(self, window: Window) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The numbers of the probes in a window, and their flat offsets in it."""
        if window not in self._found:
            rows = np.array([window.row_off, window.row_off + window.height], np.int32)
            band = slice(*np.searchsorted(self._row, rows))
            row, column = self._row[band] - window.row_off, self._column[band] - window.col_off
            inside = (column >= 0) & (column < window.width)
            offsets = row[inside] * np.int32(window.width) + column[inside]
            self._found[window] = self._number[band][inside], offsets
        return self._found[window]


def _holds(runs: Runs, parcel: Integers, row: Integers, column: Integers) -> NDArray[np.bool_]:
    """Whether each parcel holds the pixel at that row and column. `runs` is in order."""
    top, left = runs.row.min(initial=0) - 1, runs.start.min(initial=0)
    rows, columns = runs.row.max(initial=0) + 2 - top, runs.stop.max(initial=0) + 1 - left

    def key(parcel: Integers, row: Integers, column: Integers) -> Integers:
        return (parcel * rows + row - top) * columns + column - left

    starts, wanted = key(runs.parcel, runs.row, runs.start), key(parcel, row, column)
    run = np.searchsorted(starts, wanted, side="right") - 1
    return (run >= 0) & (wanted < (starts + runs.stop - runs.start)[run])


def in_hundredths(ndvi: NDArray[np.float32]) -> NDArray[np.int8]:
    """NDVI as it is stored, with `MISSING` for NaN."""
    return np.nan_to_num(np.rint(ndvi.clip(-1, 1) * 100), nan=MISSING).astype(np.int8)
