"""The one screening step: it flags observations that may not show the ground, and deletes none.

Each job, and each model, says which flags it skips.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from ..feedback import Feedback
from . import atmosphere, haze
from .dips import dips
from .table import Series
from .variables import obtainable, with_variables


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
            flags[kind] = dips(parcel, day, columns["NDVI"], keep_cuts=kind == Flag.DIP)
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
            f"{count:,} of {total:,} observations look like cloud, haze or shadow, and are skipped."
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
