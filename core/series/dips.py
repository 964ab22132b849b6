"""Finding cloud from NDVI alone, as a dip in the curve.

The thresholds were chosen on the Level-1C reference sets, whose clouds are left in.
"""

import numpy as np

DEPTH, REACH = 0.15, 20  # a dip lies this far below values seen within so many days on each side
MAX_REGROWTH = 0.04  # NDVI a day. Mown grass and lucerne come back more slowly.
NO_TRACE = 0.1  # after a cloud, NDVI is back to within this of what it was
UNMASKED = 0.12  # if a larger share of a parcel's dates dip, nobody masked its clouds


def dips(parcel: np.ndarray, day: np.ndarray, ndvi: np.ndarray, keep_cuts: bool) -> np.ndarray:
    """bool[rows]: NDVI falls and comes back. Rows are sorted by parcel, then day.

    With `keep_cuts`, it must come back in full and faster than a mown crop can. A parcel with
    many dips was never masked, and keeps only the top of its curve.
    """
    time = parcel * 1000 + day
    before, after = _highest_near(time, ndvi, REACH)
    found = np.minimum(before, after) - ndvi > DEPTH
    if keep_cuts:
        found &= _jumps_back(time, ndvi, before)
    found |= (np.fmax(before, after) > 0.35) & (ndvi < 0.08)  # barer than soil, beside a crop

    unmasked = np.bincount(parcel, found) > np.maximum(UNMASKED * np.bincount(parcel), 3)
    rows = np.flatnonzero(unmasked[parcel])
    time, ndvi = time[rows], ndvi[rows]
    near, far = _highest_near(time, ndvi, 10), _highest_near(time, ndvi, 50)
    found[rows] |= (np.minimum(*near) - ndvi > 0.04) | (np.fmax(*near) - ndvi > 0.3)
    found[rows] |= (np.minimum(*far) - ndvi > 0.25) | (ndvi < 0.14)
    return found


def _jumps_back(time: np.ndarray, ndvi: np.ndarray, before: np.ndarray) -> np.ndarray:
    jumps = np.zeros(len(ndvi), bool)
    for lag in range(1, REACH // 3 + 1):
        fast = ndvi[lag:] - ndvi[:-lag] > MAX_REGROWTH * (time[lag:] - time[:-lag])
        jumps[:-lag] |= fast & (ndvi[lag:] > before[:-lag] - NO_TRACE)
    return jumps


def _highest_near(time: np.ndarray, ndvi: np.ndarray, reach: int) -> np.ndarray:
    """float32[2, rows]: the most within `reach` days before each row, and after; NaN for none."""
    highest = np.full((2, len(ndvi)), np.nan, np.float32)
    before, after = highest
    for lag in range(1, reach // 3 + 1):
        near = time[lag:] - time[:-lag] <= reach
        np.fmax(before[lag:], ndvi[:-lag], out=before[lag:], where=near)
        np.fmax(after[:-lag], ndvi[lag:], out=after[:-lag], where=near)
    return highest
