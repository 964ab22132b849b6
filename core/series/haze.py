"""Find the dates on which a parcel lay under haze, cloud edge or shadow that the mask missed.

Each observation is compared with the same parcel's dates before and after it. The atmosphere
leaves no trace on the next date, whereas mowing, harvest and ploughing last. They also look
different: bared soil is brighter in red than in blue, haze is brighter in blue.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

NEEDS = ("B02", "B04", "B08", "B11", "NDVI")

# The thresholds were tuned on one set of real scenes, from Flanders. benchmarks/haze.py measures
# their joint effect there and in Hérault.
MIN_DATES = 5  # A shorter series cannot say what is usual for the parcel.
MAX_DAYS_APART = 45  # Observations farther apart are not compared.
MAX_BLUE_RISE = 0.03  # in reflectance, beyond what the rise of red explains
MAX_BLUE_RISE_IN_DIP = 0.008  # the same, where NDVI dips too
MAX_RED_RISE = 0.1  # Without blue, a larger rise is cloud if infrared rises too.
MIN_DIP = 0.1  # NDVI below both neighbours
MAX_REGROWTH = 0.03  # NDVI a day. A faster recovery is taken for a cloud that has passed.
SHADOW_SHARE = 0.7  # A shadow leaves less than this share of the neighbours' infrared.
CHUNK = 4096  # parcels at a time, which bounds memory


def hazy_rows(parcel: np.ndarray, day: np.ndarray, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """`hazy` for the rows of a table that is sorted by parcel, as bool[rows]."""
    place, days = pd.factorize(day, sort=True)
    found = np.zeros(len(day), bool)
    for first in range(0, int(parcel[-1]) + 1, CHUNK):
        rows = slice(*np.searchsorted(parcel, np.array([first, first + CHUNK], parcel.dtype)))
        cell = (parcel[rows] - first) * len(days) + place[rows]
        cubes = {}
        for name in columns.keys() & set(NEEDS):
            cubes[name] = np.full(
                (min(CHUNK, parcel[-1] + 1 - first), len(days)), np.nan, np.float32
            )
            cubes[name].reshape(-1)[cell] = columns[name][rows]
        found[rows] = hazy(days, cubes).take(cell)
    return found


def hazy(dates: np.ndarray, values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return bool[parcels, dates], true where the observation looks hazy.

    `dates` are sorted dates or day numbers; `values` holds at least one of `NEEDS`, each
    float32[parcels, dates] of central values with NaN for no observation. A test whose
    variables are missing is left out. A parcel's result depends on that parcel alone.
    """
    days = dates.astype(np.int64).astype(np.float32)
    found = np.zeros(next(iter(values.values())).shape, bool)
    if len(days) < MIN_DATES:
        return found
    for start in range(0, len(found), CHUNK):
        rows = np.arange(start, min(start + CHUNK, len(found)))
        for _ in range(2):  # A hazy date can hide its neighbour, which a second pass finds.
            left = {k: np.where(found[rows], np.nan, values[k][rows]) for k in NEEDS if k in values}
            if not left or not len(rows):
                break
            new = _outliers(days, left)
            found[rows] |= new
            rows = rows[new.any(axis=1)]
    return found


class _Neighbours:
    """Each cell's nearest observed date before it and after it, within `MAX_DAYS_APART`."""

    def __init__(self, days: np.ndarray, seen: np.ndarray) -> None:
        rows, size = seen.shape
        column = np.arange(size)
        before = np.full(seen.shape, -1)
        after = np.full(seen.shape, size)
        before[:, 1:] = np.maximum.accumulate(np.where(seen, column, -1), axis=1)[:, :-1]
        after[:, :-1] = np.minimum.accumulate(np.where(seen, column, size)[:, ::-1], axis=1)[
            :, -2::-1
        ]
        padded = np.append(days, np.float64("nan"))
        self.wait = padded[after] - days
        first = np.arange(rows)[:, None] * size
        self._before = np.where(days - padded[before] <= MAX_DAYS_APART, first + before, -1)
        self._after = np.where(self.wait <= MAX_DAYS_APART, first + after, -1)

    def before(self, values: np.ndarray) -> np.ndarray:
        return np.append(values, np.float32("nan"))[self._before]

    def after(self, values: np.ndarray) -> np.ndarray:
        return np.append(values, np.float32("nan"))[self._after]

    def fall(self, values: np.ndarray) -> np.ndarray:
        """How far below both neighbours; NaN without one on each side."""
        return np.minimum(self.before(values), self.after(values)) - values

    def rise(self, values: np.ndarray) -> np.ndarray:
        """How far above the lower of two dates on each side; halved with only one side."""
        before, after = self.before(values), self.after(values)
        before, after = np.fmin(before, self.before(before)), np.fmin(after, self.after(after))
        excess = values - np.fmax(before, after)
        return np.where(np.isnan(before + after), excess / 2, excess)


def _outliers(days: np.ndarray, values: dict[str, np.ndarray]) -> np.ndarray:
    absent = np.full_like(next(iter(values.values())), np.nan)
    blue, red, nir, swir, ndvi = (values.get(name, absent) for name in NEEDS)
    seen = np.isfinite(ndvi) | np.isfinite(red)
    near = _Neighbours(days, seen)

    haze = np.minimum(near.rise(blue - red / 2), near.rise(blue))
    dip = near.fall(ndvi)
    shadow = (near.fall(nir) > nir * (1 / SHADOW_SHARE - 1)) & (
        near.fall(swir) > swir * (1 / SHADOW_SHARE - 1)
    )
    bright = (near.fall(-red) > MAX_RED_RISE) & (near.fall(-nir) > MAX_RED_RISE / 2)
    found = (haze > MAX_BLUE_RISE) | shadow | (bright & np.isnan(blue))
    found |= (dip > MIN_DIP) & ((haze > MAX_BLUE_RISE_IN_DIP) | (dip > MAX_REGROWTH * near.wait))
    return found & (seen.sum(axis=1) >= MIN_DATES)[:, None]
