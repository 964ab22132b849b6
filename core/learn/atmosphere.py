"""Take the atmosphere out of series that nobody masked or corrected.

Over clear land, blue is close to half of red whatever grows there. Air adds about 0.06 to the
difference and cloud adds more, which tells surface reflectance from top-of-atmosphere values
(Level-1C) and either from cloud. Faint haze and shadow stay: the networks train with them.
"""

from collections.abc import Mapping

import numpy as np

#: Top of atmosphere = path + transmission * surface, for a clear mid-latitude summer sky.
PATH_AND_TRANSMISSION = {
    "B02": (0.068, 0.76),
    "B03": (0.040, 0.77),
    "B04": (0.023, 0.84),
    "B05": (0.018, 0.82),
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


def clear_rows(
    parcel: np.ndarray, columns: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return bool[rows], false under cloud or snow, and the columns as surface reflectance.

    `parcel` numbers the rows of `columns` from 0. Without blue and red nothing can be told,
    and every row is kept as it is.
    """
    columns = dict(columns)
    if "B02" not in columns or "B04" not in columns:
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
