"""The clear observations that the monitoring jobs work on."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..feedback import SILENT, Feedback
from ..series import haze
from ..series.atmosphere import at_surface
from ..series.screening import log_skipped, skipped
from ..series.table import Series
from ..series.variables import obtainable, with_variables


def clear_observations(
    series: Series, variables: Sequence[str], flags: Collection[str], feedback: Feedback = SILENT
) -> Series:
    """NDVI, and those of `variables` that can be had, without filled and flagged rows."""
    wanted = ["NDVI", *obtainable(series, variables)]
    series = with_variables(series, [*wanted, *obtainable(series, haze.NEEDS)]).observed()
    series = series.rows(~np.isnan(series.values["NDVI"]))
    if not len(series.date):
        return series
    values = at_surface(series.parcel, series.values)
    hidden = skipped(series.parcel, series.day, values, flags)
    log_skipped(int(hidden.sum()), len(hidden), feedback)
    return replace(series, values={name: values[name] for name in wanted}).rows(~hidden)


def timeline(series: Series) -> NDArray[np.int64]:
    """(rows,) days on one rising axis, on which each parcel's season follows the last one's."""
    return series.parcel * np.int64(1000) + series.day
