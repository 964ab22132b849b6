"""How many days each field is behind the nearest fields of the same crop.

The field's recent curve is slid along the median curve of its neighbours, and the lag is the shift
at which they agree best. A lag is given only where a shift is what tells the two curves apart.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..constants import METRES_A_DEGREE
from ..feedback import SILENT, Feedback
from ..series.curves import Brackets
from ..series.grid import as_cube
from ..series.similarity import sample
from ..threads import in_threads
from .forecasts import MAX_AGE, Floats, History, Numbers

NEIGHBOURS, MIN_NEIGHBOURS = 20, 4
MAX_DISTANCE = 30_000  # metres. Farther fields have another soil and other weather.
MAX_LAG = 35  # days. A field that is farther behind is more likely another crop.
WINDOW = 90  # days before the last image over which the curves are compared
MIN_OVERLAP = 20  # days
MAX_GAP = 45  # days between two images, over which a straight line still stands for the curve
# benchmarks/outlook.py shows how often these two leave a field without a lag.
MIN_SPREAD = 0.05  # The standard deviation of NDVI under which a curve is too flat to date.
MAX_UNEXPLAINED = 0.6  # The error that remains at the best shift, as a share of that deviation.
#: What the map and the report point out.
NOTABLE_LAG, NOTABLE_DIFFERENCE = 7, 0.15

_PARCELS_PER_TASK = 1024


@dataclass(frozen=True)
class Lags:
    """For the parcels of a history. NaN stands where there is no answer."""

    days: Floats  # behind the neighbours; negative if ahead
    difference: Floats  # NDVI less the neighbours', on the last day on which both are known


def measure_lags(history: History, crops: "pd.Series", feedback: Feedback = SILENT) -> Lags:
    """`crops` has the crop of each parcel of the history, or None."""
    today = int(history.last_day.max())
    days = np.arange(max(today - WINDOW - MAX_LAG - MAX_GAP, 0), today + 1)
    series = history.series.rows(history.series.day >= days[0]).take(history.parcels)
    parts = [slice(n, n + _PARCELS_PER_TASK) for n in range(0, len(series), _PARCELS_PER_TASK)]

    def daily(part: slice) -> Floats:
        values = as_cube(series.take(part), ["NDVI"], days)[0]
        brackets = Brackets(~np.isnan(values), days)
        curves = np.where(
            brackets.inside & (brackets.gap <= MAX_GAP), brackets.line(values), np.nan
        )
        return curves[:, -WINDOW - MAX_LAG :]

    curves = np.concatenate(in_threads(daily, parts))
    curves = np.pad(curves, ((0, 1), (0, 0)), constant_values=np.nan)  # for a missing neighbour
    neighbours = nearest_of_same_crop(series.positions, crops)

    def compare(part: slice) -> tuple[Floats, Floats]:
        own, usual = curves[:-1][part], _median(curves[neighbours[part]])
        difference = (own - usual)[:, : -MAX_AGE - 2 : -1]
        latest = np.isfinite(difference).argmax(axis=1)
        return _best_shift(own, usual), difference[np.arange(len(own)), latest]

    return Lags(*map(np.concatenate, zip(*in_threads(compare, parts, feedback), strict=True)))


def nearest_of_same_crop(positions: Floats, crops: "pd.Series") -> Numbers:
    """[parcels, NEIGHBOURS] the numbers of each parcel's neighbours, and -1 where it lacks some.

    A parcel without a position is compared with a sample of all those of its crop.
    """
    from scipy.spatial import KDTree

    lon, lat = np.radians(positions.T)
    points = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    points *= np.degrees(METRES_A_DEGREE)
    found = np.full((len(positions), NEIGHBOURS + 1), -1)
    for members in crops.groupby(crops.to_numpy(), sort=False).indices.values():
        some = members[sample(np.ones(len(members), bool), NEIGHBOURS + 1)]
        found[members, : len(some)] = some
        if len(located := members[np.isfinite(points[members, 0])]):
            nearest = KDTree(points[located]).query(
                points[located], NEIGHBOURS + 1, distance_upper_bound=MAX_DISTANCE
            )[1]
            found[located] = np.append(located, -1)[nearest]
    return np.where(found == np.arange(len(found))[:, None], -1, found)


def _median(curves: Floats) -> Floats:
    """Of [parcels, neighbours, days], on the days on which enough neighbours have a value."""
    ordered = np.sort(np.ascontiguousarray(curves.mT), axis=2)  # NaN comes last
    count = np.count_nonzero(~np.isnan(ordered), axis=2, keepdims=True)
    middle = np.take_along_axis(ordered, np.concatenate([(count - 1) // 2, count // 2], 2), 2)
    return np.where(count[..., 0] >= MIN_NEIGHBOURS, middle.mean(axis=2), np.nan)


def _best_shift(own: Floats, usual: Floats) -> Floats:
    """The days by which daily `own` curves are behind the `usual` ones."""
    shifts, length = np.arange(-MAX_LAG, MAX_LAG + 1), own.shape[1]
    errors = np.empty((len(shifts), len(own)), np.float32)
    for error, shift in zip(errors, shifts, strict=True):
        # The future of neither curve is known, so the one that leads is read on earlier days.
        late, early = (own, usual) if shift > 0 else (usual, own)
        overlap = int(np.clip(length - abs(shift), 0, WINDOW))
        difference = (
            late[:, length - overlap :] - early[:, length - overlap - abs(shift) :][:, :overlap]
        )
        days = np.count_nonzero(~np.isnan(difference), axis=1)
        squares = np.nansum(difference**2, axis=1) / np.maximum(days, 1)
        error[:] = np.where(days >= MIN_OVERLAP, np.sqrt(squares), np.inf)
    lag, spread = shifts[errors.argmin(axis=0)], np.minimum(_spread(own), _spread(usual))
    is_clear = (spread >= MIN_SPREAD) & (errors.min(axis=0) <= MAX_UNEXPLAINED * spread)
    return np.where(is_clear & (np.abs(lag) < MAX_LAG), lag, np.nan)


def _spread(curves: Floats) -> NDArray[np.float64]:
    return np.asarray(np.ma.masked_invalid(curves[:, -WINDOW:]).std(axis=1).filled(0))
