"""Take the atmosphere out of series that nobody masked or corrected.

Over clear land, blue is close to half of red whatever grows there. Air adds about 0.06 to the
difference and cloud adds more, which tells surface reflectance from top-of-atmosphere values
(Level-1C) and either from cloud. Faint haze and shadow stay: the networks train with them.
"""

from collections.abc import Mapping

import numpy as np

#: Top of atmosphere = path + transmission * surface, for a clear mid-latitude summer sky.
PATH_AND_TRANSMISSION = {
    "B02": (0.072, 0.76),
    "B03": (0.044, 0.77),
    "B04": (0.029, 0.84),
    "B05": (0.022, 0.82),
    "B06": (0.015, 0.87),
    "B07": (0.013, 0.92),
    "B08": (0.010, 0.86),
    "B8A": (0.009, 0.94),
    "B11": (0.002, 0.91),
    "B12": (0.001, 0.84),
}
# Limits on blue - red / 2, in reflectance.
SURFACE = 0.04  # a clear Level-1C value is never lower
THROUGH_AIR = 0.09  # nor higher
CLOUD = 0.045  # at the surface, or once brought there
DIP, REACH = 0.15, 20  # NDVI below what was seen within so many days, both before and after
UNMASKED = 0.12  # share of a parcel's dates that dip, past which nobody masked its clouds


def clear_rows(
    parcel: np.ndarray, day: np.ndarray, columns: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return bool[rows], false under cloud or snow, and the columns as surface reflectance.

    `parcel` numbers the rows of `columns` from 0. Without blue and red, only a brief dip of
    NDVI shows a cloud; without NDVI either, every row is kept.
    """
    columns = dict(columns)
    if "B02" not in columns or "B04" not in columns:
        if "NDVI" in columns:
            return ~dips(parcel, day, columns["NDVI"]), columns
        return np.ones(len(parcel), bool), columns
    excess = columns["B02"] - columns["B04"] / 2
    low = np.bincount(parcel, excess < SURFACE)
    raised = np.bincount(parcel, excess < THROUGH_AIR) - low
    uncorrected = raised > 3 * low
    if uncorrected.any():
        rows = uncorrected[parcel]
        for band in columns.keys() & PATH_AND_TRANSMISSION.keys():
            path, transmission = PATH_AND_TRANSMISSION[band]
            columns[band] = np.where(rows, (columns[band] - path) / transmission, columns[band])
        excess = columns["B02"] - columns["B04"] / 2
    return ~((excess > CLOUD) | (columns["B02"] < -0.02) | (columns["B02"] > 0.3)), columns


def dips(parcel: np.ndarray, day: np.ndarray, ndvi: np.ndarray) -> np.ndarray:
    """bool[rows]: NDVI falls and comes back too soon for a crop. Rows go by parcel, then day.

    A parcel with many such dips was never masked, and keeps only the top of its curve.
    """
    time = parcel * 1000 + day
    before, after = _highest_near(time, ndvi, REACH)
    found = np.minimum(before, after) - ndvi > DIP
    found |= (np.fmax(before, after) > 0.35) & (ndvi < 0.08)

    unmasked = np.bincount(parcel, found) > np.maximum(UNMASKED * np.bincount(parcel), 3)
    rows = np.flatnonzero(unmasked[parcel])
    time, ndvi = time[rows], ndvi[rows]
    near, far = _highest_near(time, ndvi, 10), _highest_near(time, ndvi, 50)
    found[rows] |= (np.minimum(*near) - ndvi > 0.04) | (np.fmax(*near) - ndvi > 0.3)
    found[rows] |= (np.minimum(*far) - ndvi > 0.25) | (ndvi < 0.14)
    return found


def _highest_near(time: np.ndarray, ndvi: np.ndarray, reach: int) -> np.ndarray:
    """float32[2, rows]: the most within `reach` days before each row, and after; NaN for none."""
    highest = np.full((2, len(ndvi)), np.nan, np.float32)
    before, after = highest
    for lag in range(1, reach // 3 + 1):
        near = time[lag:] - time[:-lag] <= reach
        np.fmax(before[lag:], ndvi[:-lag], out=before[lag:], where=near)
        np.fmax(after[:-lag], ndvi[lag:], out=after[:-lag], where=near)
    return highest
