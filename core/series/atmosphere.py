"""Telling clear ground from cloud by colour, and bringing Level-1C values to the surface.

The measure is blue less half of red, which is near zero over clear land and rises with haze.
Fmask's haze test (Zhu and Woodcock 2012) uses the same difference, with another threshold.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

#: Top of atmosphere = path + transmission * surface. These are rough values for a clear sky, with
#: no published source, and they are used for every place and date.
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

# Limits on blue less half of red, in reflectance. They were tuned on the Danish and Austrian
# Level-1C series, and no benchmark repeats that choice.
MIN_CLEAR_L1C, MAX_CLEAR_L1C = 0.04, 0.09
MAX_CLEAR_L2A = 0.045
BLUE_AT_SURFACE = (-0.02, 0.3)
MAX_BLUE_CHANGE = 0.05  # how far the blue of a bright surface strays from its median


def at_surface(parcel: np.ndarray, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The columns, with the bands of Level-1C parcels corrected. This needs B02 and B04."""
    columns = dict(columns)
    if "B02" not in columns or "B04" not in columns:
        return columns
    excess = _blue_excess(columns)
    low = np.bincount(parcel, excess < MIN_CLEAR_L1C)
    raised = np.bincount(parcel, excess < MAX_CLEAR_L1C) - low
    if (uncorrected := raised > 3 * low).any():
        rows = uncorrected[parcel]
        for band in columns.keys() & PATH_AND_TRANSMISSION.keys():
            path, transmission = PATH_AND_TRANSMISSION[band]
            columns[band] = np.where(rows, (columns[band] - path) / transmission, columns[band])
    return columns


def white(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return which rows are too white for bare or green ground, as cloud and snow are."""
    blue, (darkest, brightest) = columns["B02"], BLUE_AT_SURFACE
    return (_blue_excess(columns) > MAX_CLEAR_L2A) | (blue < darkest) | (blue > brightest)


def steady(parcel: np.ndarray, blue: np.ndarray, is_white: np.ndarray) -> np.ndarray:
    """Return which rows are about as white as most dates of their parcel, unlike cloud."""
    dates = np.bincount(parcel)
    rows = np.flatnonzero((2 * np.bincount(parcel, is_white) > dates)[parcel] & is_white)
    usual = pd.Series(blue[rows]).groupby(parcel[rows]).transform("median").to_numpy()
    alike = np.zeros(len(parcel), bool)
    alike[rows] = np.abs(blue[rows] - usual) < MAX_BLUE_CHANGE
    return alike & (2 * np.bincount(parcel, alike) > dates)[parcel]


def _blue_excess(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.asarray(columns["B02"] - columns["B04"] / 2)
