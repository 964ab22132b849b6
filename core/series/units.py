"""A foreign table's numbers as reflectance and index values, with NaN for no data."""

import numpy as np
from numpy.typing import NDArray

from ..errors import ParcelCropError
from ..imagery.sensors import SENTINEL_2
from ..jobs.options import Layer
from ..terms.indices import INDICES
from ..zonal.statistics import COUNTS
from .table import CENTRAL, variable_of

Column = NDArray[np.float32]

_NO_DATA = (-9999, -10000, -32768, 65535)
_SCALE = 10_000
_OFFSET_SINCE = np.datetime64("2022-01-25")
_GREEN = 0.25  # near infrared less red, which no offset changes
_WITNESSES = 20
_DATES = 4  # for reflectance, which may be our own: rapeseed in flower is as red for a few weeks
_SAMPLE = 200_000  # rows


def is_known(variable: str) -> bool:
    return variable in SENTINEL_2.bands or variable in INDICES


def to_physical(values: dict[str, Column], date: NDArray[np.datetime64], layer: Layer) -> None:
    """Convert the columns in place."""
    by_variable: dict[str, dict[str | None, Column]] = {}
    for name, column in values.items():
        variable, statistic = variable_of(name)
        if statistic not in COUNTS:
            by_variable.setdefault(variable, {})[statistic] = column
            if statistic != "sum" and np.fmax.reduce(np.abs(column), initial=0) > 9000:
                column[np.isinf(column) | np.isin(column, _NO_DATA)] = np.nan
    bands = {
        variable: columns[statistic]
        for variable, columns in by_variable.items()
        for statistic in reversed(CENTRAL)
        if variable in SENTINEL_2.bands and statistic in columns
    }
    if len(bands) > 1:  # exports write 0 in every band where a pixel was masked
        rows = np.flatnonzero(next(iter(bands.values())) == 0)
        rows = rows[np.all([band[rows] == 0 for band in bands.values()], axis=0)]
        for column in values.values():
            column[rows] = np.nan
    scaled = {v for v in filter(is_known, by_variable) if _rescale(v, by_variable[v], layer)}
    if {"B04", "B08"} <= bands.keys():
        _refuse_offset(bands["B04"], bands["B08"], date, layer, "B04" in scaled)


def _rescale(variable: str, columns: dict[str | None, Column], layer: Layer) -> bool:
    """Divide by 10,000 where the median shows that scale: outliers prove nothing."""
    typical = max(
        (_typical(c) for statistic, c in columns.items() if statistic != "sum"), default=0
    )
    if 2 < typical < 100 or typical > 12_000:
        raise ParcelCropError(
            f"The {variable} of {layer} has values around {typical:.4g}: give reflectance and "
            "indices as 0 to 1, or multiplied by 10,000."
        )
    if typical >= 100:
        for column in columns.values():
            column /= np.float32(_SCALE)
    return typical >= 100


def _typical(column: Column) -> float:
    known = column[~np.isnan(column)]
    return float(np.median(np.abs(known[:: len(known) // 50_021 + 1]))) if len(known) else 0.0


def _refuse_offset(
    red: Column, infrared: Column, date: NDArray[np.datetime64], layer: Layer, scaled: bool
) -> None:
    """Green crops are dark in red. Where none is, the numbers still hold ESA's offset."""
    sample = slice(None, None, len(red) // _SAMPLE | 1)
    red, date, green = red[sample], date[sample], infrared[sample] - red[sample] > _GREEN
    unit, dates = (_SCALE, 1) if scaled else (1, _DATES)
    for era in (green & (date < _OFFSET_SINCE), green & (date >= _OFFSET_SINCE)):
        witnessed = era.sum() >= _WITNESSES and len(np.unique(date[era])) >= dates
        if witnessed and (darkest := np.percentile(red[era], 5)) > 0.1:
            raise ParcelCropError(
                f"From {date[era].min()} on, green crops in {layer} have a B04 of "
                f"{darkest * unit:.4g} or more, so the bands still hold Sentinel-2's offset: "
                f"subtract {unit / 10:g} from them, or export a harmonised collection."
            )
