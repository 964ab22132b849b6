"""Emergence, harvest and winter cover of arable crops, from the curve of NDVI.

No dated records were available to test these rules, so their thresholds are conventions.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..explore.phenology import Thresholds, phenology
from ..series.grid import as_cube, days_of
from ..series.table import Series
from ..terms.season import Season
from ..threads import in_threads
from .observations import timeline

BARE_SOIL = 0.3  # NDVI, as in `temporal`
GREEN_COVER = 0.35  # NDVI. Between the two, the cover is unclear.
#: Emergence and harvest are where the main crop's curve is at this share of its rise and its fall.
_THRESHOLDS = Thresholds(threshold=0.15, amplitude=0.25, bare_soil=BARE_SOIL)
_FULL_CANOPY = 0.8  # NDVI
_TOLERANCE = 12  # days, as for cuts
#: The winter before the harvest.
WINTER = (Season.day("1 December") - 365, Season.day("28 February"))
_MIN_WINTER_IMAGES = 2
_SNOW_OR_WATER = 0.08  # NDVI. Bare soil is above it.
_PARCELS_PER_TASK = 4096


def emergence_and_harvest(
    series: Series, sown_in_autumn: NDArray[np.bool_]
) -> dict[str, pd.DataFrame]:
    """For each of the two events, a table like that of `find_cuts`, with one row a parcel at most.

    The confidence is a score, not a probability. It falls as the two images lie farther apart,
    and as the crop's canopy is thinner.
    """
    days, time = days_of(series), timeline(series)

    def measure(first: int) -> NDArray[np.floating]:
        ndvi = as_cube(series.take(slice(first, first + _PARCELS_PER_TASK)), ["NDVI"], days)[0]
        found = phenology(ndvi, ~np.isnan(ndvi), days, (days[0], days[-1]), _THRESHOLDS)[1]
        return np.stack([found["greenup"], found["senescence"], np.fmax.reduce(ndvi, axis=1)])

    firsts = range(0, len(series), _PARCELS_PER_TASK)
    emergence, harvest, peak = (
        np.concatenate(in_threads(measure, firsts, numerical=True), axis=1)
        if len(days)
        else np.full((3, len(series)), np.nan)
    )
    # What rises in spring on a winter crop is its regrowth. It emerged too thinly to be seen.
    emergence[sown_in_autumn & (emergence > WINTER[1])] = np.nan
    canopy = ((peak - BARE_SOIL) / (_FULL_CANOPY - BARE_SOIL)).clip(0, 1)

    def table(dated: NDArray[np.floating]) -> pd.DataFrame:
        parcel = np.flatnonzero(~np.isnan(dated))
        day = dated[parcel].astype(int)
        after = np.searchsorted(time, parcel * 1000 + day).clip(
            series.starts[parcel] + 1, series.starts[parcel + 1] - 1
        )
        earliest, latest = series.day[after - 1], series.day[after]
        near = np.minimum(latest, day + _TOLERANCE) - np.maximum(earliest, day - _TOLERANCE)
        confidence = canopy[parcel] * near / (latest - earliest)
        columns = {"day": day, "earliest": earliest, "latest": latest, "confidence": confidence}
        return pd.DataFrame({"parcel": parcel, **columns})

    return {"emergence": table(emergence), "harvest": table(harvest)}


def winter_cover(series: Series, sown_in_autumn: NDArray[np.bool_]) -> NDArray[np.str_]:
    """For each parcel: covered, bare, unclear or not_observed.

    Bare means that no image shows green. A winter crop is never called bare, however thin it is.
    """
    ndvi = series.values["NDVI"]
    rows = (series.day >= WINTER[0]) & (series.day <= WINTER[1]) & (ndvi > _SNOW_OR_WATER)
    winter = pd.Series(ndvi[rows]).groupby(series.parcel[rows]).agg(["size", "median", "max"])
    winter = winter.reindex(range(len(series)))
    return np.select(
        [
            ~(winter["size"] >= _MIN_WINTER_IMAGES),
            winter["median"] >= GREEN_COVER,
            (winter["max"] < BARE_SOIL) & ~sown_in_autumn,
        ],
        ["not_observed", "covered", "bare"],
        "unclear",
    )
