"""Another tool's numbers as reflectance and index values, with NaN for no data."""

import numpy as np
from numpy.typing import NDArray

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..imagery.sensors import SENTINEL_2, sensor_of
from ..jobs.options import Layer
from ..terms.indices import INDICES
from ..terms.language import tr
from ..zonal.statistics import COUNTS
from .table import CENTRAL, variable_of

Column = NDArray[np.float32]

_NO_DATA = (-999, -9999, -10000, -32768, 65535)
_SCALE = SENTINEL_2.scale
_SAMPLE = 50_021  # values from which a column's scale is read
#: Vegetation always takes these past 0.1, so stored numbers under 1,000 have another scale.
_HIGH_OVER_CROPS = ("NDVI", "EVI", "SAVI", "NDRE", "NDWI_GREEN", "B07", "B08", "B8A")

# The test for ESA's offset, which adds 0.1 to every band in products made since this date.
_OFFSET_SINCE = np.datetime64("2022-01-25")
_MIN_GREEN_CONTRAST = 0.25  # near infrared less red over a green crop, which no offset changes
_MIN_GREEN_ROWS = 20
_MIN_GREEN_DATES = 4  # rapeseed in flower is as red as the offset, but only for a few weeks
_OFFSET_SAMPLE = 200_000  # rows


def to_physical(
    values: dict[str, Column], date: NDArray[np.datetime64], layer: Layer, feedback: Feedback
) -> None:
    """Convert the columns in place. A value that its variable cannot have becomes missing."""
    kinds = {name: variable_of(name) for name in values if variable_of(name)[1] not in COUNTS}
    missing = dict.fromkeys(kinds, 0)
    for name, (_, statistic) in kinds.items():
        column = values[name]
        if statistic != "sum" and np.fmax.reduce(np.abs(column), initial=0) >= 999:
            codes = np.isinf(column) | np.isin(column, _NO_DATA)
            column[codes], missing[name] = np.nan, int(codes.sum())
    bands = {
        variable: values[name]
        for wanted in reversed(CENTRAL)
        for name, (variable, statistic) in kinds.items()
        if variable in SENTINEL_2.bands and statistic == wanted
    }
    if len(bands) > 1:  # exports write 0 in every band where a pixel was masked
        rows = np.flatnonzero(next(iter(bands.values())) == 0)
        rows = rows[np.all([band[rows] == 0 for band in bands.values()], axis=0)]
        for column in values.values():
            column[rows] = np.nan

    known = {name: kind for name, kind in kinds.items() if sensor_of(kind[0]) is SENTINEL_2}
    samples = {name: _distinct_values(values[name]) for name in known if known[name][1] != "sum"}
    scaled = _scaled_variables({name: s for name, s in samples.items() if len(s)}, layer)
    for name, (variable, statistic) in known.items():
        scale = np.float32(_SCALE if variable in scaled else 1)
        if variable in scaled:
            values[name] /= scale
        if name in samples:
            limits = _physical_range(variable, statistic)
            missing[name] += _blank_impossible(
                values[name], samples[name] / scale, limits, name, layer
            )
    if counted := [f"{count:,} in {name}" for name, count in missing.items() if count]:
        feedback.info(
            tr(
                "Values that are no-data codes or physically impossible are taken as missing: "
                "{names}.",
                names=listing(counted, 15),
            )
        )
    if {"B04", "B08"} <= bands.keys():
        _refuse_offset(bands["B04"], bands["B08"], date, layer, "B04" in scaled)


def _distinct_values(column: Column) -> Column:
    """A sample of the distinct values, in which a code for cloud counts once however common."""
    known = column[~np.isnan(column)]
    return np.unique(known[:: len(known) // _SAMPLE + 1])


def _scaled_variables(samples: dict[str, Column], layer: Layer) -> set[str]:
    """The variables that are multiplied by 10,000. The median decides, so outliers do not."""
    typical: dict[str, float] = {}
    largest: dict[str, float] = {}
    for name, sample in samples.items():
        variable = variable_of(name)[0]
        middle, high = np.percentile(np.abs(sample), [50, 90], method="lower").tolist()
        typical[variable] = max(middle, typical.get(variable, 0))
        if variable_of(name)[1] in CENTRAL:
            largest[variable] = high
    scaled = {variable for variable, size in typical.items() if size >= 100}
    if scaled & set(SENTINEL_2.bands):  # a band as dark as B10 shares the scale of the others
        scaled |= {name for name in SENTINEL_2.bands if typical.get(name, 0) > 2}
    for variable, size in typical.items():
        too_low = variable in _HIGH_OVER_CROPS and largest.get(variable, np.inf) <= _SCALE / 10
        if (too_low or size > 1.2 * _SCALE) if variable in scaled else size > 2:
            raise ParcelCropError("unknown_scale", variable=variable, layer=layer, size=size)
    return scaled


def _physical_range(variable: str, statistic: str | None) -> tuple[float, float]:
    low, high = SENTINEL_2.possible
    if variable in INDICES:
        high = INDICES[variable][1] + 1e-4  # with room for rounding
        low = -high
    return (0, high - low) if statistic in ("std", "iqr", "range", "se") else (low, high)


def _blank_impossible(
    column: Column, sample: Column, limits: tuple[float, float], name: str, layer: Layer
) -> int:
    """Make the values outside `limits` missing, and count them."""
    low, high = limits
    if 2 * np.count_nonzero((sample < low) | (sample > high)) > len(sample):
        raise ParcelCropError("out_of_range", name=name, layer=layer, low=low, high=high)
    impossible = (column < low) | (column > high)
    column[impossible] = np.nan
    return int(np.count_nonzero(impossible))


def _refuse_offset(
    red: Column, infrared: Column, date: NDArray[np.datetime64], layer: Layer, scaled: bool
) -> None:
    """Green crops are dark in red. Where none is, the numbers still hold ESA's offset."""
    sample = slice(None, None, len(red) // _OFFSET_SAMPLE | 1)
    red, date, green = (
        red[sample],
        date[sample],
        infrared[sample] - red[sample] > _MIN_GREEN_CONTRAST,
    )
    unit, dates = (_SCALE, 1) if scaled else (1, _MIN_GREEN_DATES)
    for era in (green & (date < _OFFSET_SINCE), green & (date >= _OFFSET_SINCE)):
        enough = era.sum() >= _MIN_GREEN_ROWS and len(np.unique(date[era])) >= dates
        if enough and (darkest := np.percentile(red[era], 5)) > 0.1:
            raise ParcelCropError(
                "offset_left_in",
                since=date[era].min(),
                layer=layer,
                darkest=darkest * unit,
                offset=unit / 10,
            )
