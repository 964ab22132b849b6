"""The one screening step: it flags observations that may not show the ground, and deletes none.

Each job, and each model, says which flags it skips.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from ..feedback import Feedback
from ..terms.language import tr
from . import atmosphere, haze
from .table import Series
from .variables import obtainable, with_variables

# The thresholds for finding cloud from NDVI alone. They were tuned on the Danish and Austrian
# Level-1C series, whose clouds are left in, and no benchmark repeats that choice.
DIP_DEPTH, DIP_REACH = 0.15, 20  # A dip lies this far below values within so many days each side.
MAX_REGROWTH = 0.04  # NDVI a day. Mown grass and lucerne come back more slowly.
RECOVERY_MARGIN = 0.1  # After a cloud, NDVI is back to within this of what it was.
MAX_DIP_SHARE = 0.12  # If a larger share of a parcel's dates dip, its clouds were not masked.


class Flag(StrEnum):
    """Why an observation is in doubt. Model files store these words."""

    HAZE = "haze"  # bluer or darker than the dates around it, as under haze or shadow
    CLOUD = "cloud"  # white, as cloud and snow are
    BRIGHT = "bright"  # white on most dates, as greenhouses and plastic are
    DIP = "dip"  # without a blue band: NDVI drops, and is back too soon for a crop
    TROUGH = "trough"  # without a blue band: NDVI drops for under 20 days, which a cut also does


UNMASKED_CLOUD = (Flag.CLOUD, Flag.DIP)
"""What a newly trained model skips."""


def flag(
    parcel: NDArray[np.integer],
    day: NDArray[np.integer],
    columns: Mapping[str, NDArray[np.float32]],
    wanted: Collection[str],
) -> dict[Flag, NDArray[np.bool_]]:
    """The rows that have each `wanted` flag. A flag whose variables are lacking is left out.

    Rows are sorted by `parcel`, numbered from 0, and then by `day`. `columns` holds each
    variable's central value. A parcel's flags depend on that parcel alone.
    """
    flags = {}
    if Flag.HAZE in wanted and len(day) and columns.keys() & set(haze.NEEDS):
        flags[Flag.HAZE] = haze.hazy_rows(parcel, day, columns)
    if "B02" in columns and "B04" in columns:
        if Flag.CLOUD in wanted or Flag.BRIGHT in wanted:
            white = atmosphere.white(columns)
            flags[Flag.BRIGHT] = atmosphere.steady(parcel, columns["B02"], white)
            flags[Flag.CLOUD] = white & ~flags[Flag.BRIGHT]
    elif "NDVI" in columns:
        for kind in {Flag.DIP, Flag.TROUGH}.intersection(wanted):
            flags[kind] = _dips(parcel, day, columns["NDVI"], keep_cuts=kind == Flag.DIP)
    return {kind: rows for kind, rows in flags.items() if kind in wanted}


def skipped(
    parcel: NDArray[np.integer],
    day: NDArray[np.integer],
    columns: Mapping[str, NDArray[np.float32]],
    flags: Collection[str],
) -> NDArray[np.bool_]:
    """The rows that have any of these flags."""
    found = flag(parcel, day, columns, flags).values()
    return np.asarray(np.any([np.zeros(len(day), bool), *found], axis=0))


def log_skipped(count: int, total: int, feedback: Feedback) -> None:
    if count:
        feedback.info(
            tr(
                "{count:,} of {total:,} observations look like cloud, haze or shadow, and are "
                "skipped.",
                count=count,
                total=total,
            )
        )


def without_haze(chosen: Series, whole: Series, feedback: Feedback) -> Series:
    """`chosen`, some variables of `whole`, with NaN in the rows that are hazy in `whole`."""
    if not (names := obtainable(whole, haze.NEEDS)):
        return chosen
    real = slice(None) if whole.filled is None else ~whole.filled
    observed = with_variables(whole, names).observed()
    hazy = np.zeros(len(whole.date), bool)
    hazy[real] = skipped(observed.parcel, observed.day, observed.values, [Flag.HAZE])
    log_skipped(int(hazy.sum()), len(observed.date), feedback)
    return replace(chosen, values={n: np.where(hazy, np.nan, v) for n, v in chosen.values.items()})


def _dips(parcel: np.ndarray, day: np.ndarray, ndvi: np.ndarray, keep_cuts: bool) -> np.ndarray:
    """Return the rows where NDVI falls and comes back. Rows are sorted by parcel, then day.

    With `keep_cuts`, it must come back in full and faster than a mown crop can. A parcel with
    many dips was never masked, and keeps only the top of its curve.
    """
    time = parcel * 1000 + day
    before, after = _highest_near(time, ndvi, DIP_REACH)
    found = np.minimum(before, after) - ndvi > DIP_DEPTH
    if keep_cuts:
        found &= _jumps_back(time, ndvi, before)
    found |= (np.fmax(before, after) > 0.35) & (ndvi < 0.08)  # lower than bare soil, next to a crop

    unmasked = np.bincount(parcel, found) > np.maximum(MAX_DIP_SHARE * np.bincount(parcel), 3)
    rows = np.flatnonzero(unmasked[parcel])
    time, ndvi = time[rows], ndvi[rows]
    near, far = _highest_near(time, ndvi, 10), _highest_near(time, ndvi, 50)
    found[rows] |= (np.minimum(*near) - ndvi > 0.04) | (np.fmax(*near) - ndvi > 0.3)
    found[rows] |= (np.minimum(*far) - ndvi > 0.25) | (ndvi < 0.14)
    return found


def _jumps_back(time: np.ndarray, ndvi: np.ndarray, before: np.ndarray) -> np.ndarray:
    jumps = np.zeros(len(ndvi), bool)
    for lag in range(1, DIP_REACH // 3 + 1):
        fast = ndvi[lag:] - ndvi[:-lag] > MAX_REGROWTH * (time[lag:] - time[:-lag])
        jumps[:-lag] |= fast & (ndvi[lag:] > before[:-lag] - RECOVERY_MARGIN)
    return jumps


def _highest_near(time: np.ndarray, ndvi: np.ndarray, reach: int) -> np.ndarray:
    """Return the highest NDVI within `reach` days before each row, and after; NaN for none."""
    highest = np.full((2, len(ndvi)), np.nan, np.float32)
    before, after = highest
    for lag in range(1, reach // 3 + 1):
        near = time[lag:] - time[:-lag] <= reach
        np.fmax(before[lag:], ndvi[:-lag], out=before[lag:], where=near)
        np.fmax(after[:-lag], ndvi[lag:], out=after[:-lag], where=near)
    return highest
