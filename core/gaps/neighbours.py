"""Filling from the most similar parcels, as scikit-learn's KNNImputer does, at any size.

The distance and the weights are KNNImputer's. Instead of every pair of parcels, each group of
similar parcels is compared with the few thousand that lie nearest to it, so time and memory grow
linearly with the table. Up to `CANDIDATES` parcels, the result is KNNImputer's own.
"""

import numpy as np
from numpy.typing import NDArray

from ..series.curves import Curves, Days, has_values, linear
from ..series.similarity import distances, rough_groups, sample

MAX_DONORS = 25_000
CANDIDATES = 2500
GROUP_SIZE = 250  # parcels, on average
BATCH = 512


class Neighbours:
    """The donors of one variable, from float32[parcels, dates] with NaN in the gaps."""

    def __init__(self, values: Curves, days: Days, count: int, seed: int = 0) -> None:
        donors = values[sample(has_values(values, axis=1), MAX_DONORS, seed)]
        self._days, self._count = days, count
        self._centre = np.nanmean(donors)  # Centring reduces rounding errors in the distances.
        self._donors = donors - self._centre
        held, known = ~np.isnan(donors), np.nan_to_num(self._donors)
        self._terms = np.hstack([held, known, known**2])
        curves = linear(self._donors, days)
        group = rough_groups(curves, len(curves) // GROUP_SIZE + 1, seed)
        self._centres = np.array([curves[group == n].mean(axis=0) for n in range(group.max() + 1)])
        self._candidates = [
            self._nearest(distance) for distance in distances(self._centres, curves)
        ]

    def __call__(self, values: Curves) -> Curves:
        """These parcels with their gaps filled; NaN where no donor has the date."""
        values = values - self._centre
        group = distances(np.nan_to_num(linear(values, self._days)), self._centres).argmin(axis=1)
        for number in np.unique(group):
            candidates = self._candidates[number]
            donors, terms = self._donors[candidates], self._terms[candidates]
            members = np.flatnonzero(group == number)
            for rows in np.array_split(members, len(members) // BATCH + 1):
                distance = _mean_square_distances(values[rows], terms)
                values[rows] = _fill_from_nearest(values[rows], donors, distance, self._count)
        return values + self._centre

    def _nearest(self, distance: Curves) -> NDArray[np.intp]:
        """The nearest donors, and for a date that few of them have, the nearest that have it."""
        order = np.argsort(distance)
        chosen = [order[:CANDIDATES]]
        enough = 10 * self._count
        held = np.count_nonzero(~np.isnan(self._donors[chosen[0]]), axis=0)
        for date in np.flatnonzero(held < enough):
            chosen.append(order[~np.isnan(self._donors[order, date])][:enough])
        return np.unique(np.concatenate(chosen))


def _fill_from_nearest(values: Curves, donors: Curves, distance: Curves, count: int) -> Curves:
    """Fill each gap from the `count` nearest donors that have its date."""
    # Nearly every gap finds its donors on a short list, which is sorted once for all dates.
    short = min(12 * count, len(donors))
    nearest = np.argpartition(distance, short - 1, axis=1)[:, :short]
    near = np.take_along_axis(distance, nearest, axis=1)
    nearest = np.take_along_axis(nearest, np.argsort(near, axis=1), axis=1)
    near.sort(axis=1)

    parcel, date = np.nonzero(np.isnan(values))
    donated = donors.take(nearest[parcel] * donors.shape[1] + date[:, None])
    held = ~np.isnan(donated)
    rank = np.cumsum(held, axis=1, dtype=np.int16)
    found = rank[:, -1] >= count
    used = held & (rank <= count) & found[:, None]
    values[parcel[found], date[found]] = _average(
        donated[used].reshape(-1, count), near[parcel][used].reshape(-1, count)
    )
    for rare in np.unique(date[~found]):
        rows = parcel[~found & (date == rare)]
        if len(holders := np.flatnonzero(~np.isnan(donors[:, rare]))):
            far = distance[rows][:, holders]
            best = np.argpartition(far, min(count, len(holders)) - 1, axis=1)[:, :count]
            values[rows, rare] = _average(
                donors[holders[best], rare], np.take_along_axis(far, best, axis=1)
            )
    return values


def _mean_square_distances(values: Curves, terms: Curves) -> Curves:
    """[parcels, donors], over the dates that both have; infinite without any.

    `terms` has, for each donor, its values to the powers 0, 1 and 2, with zeros in its gaps.
    """
    seen, known = (~np.isnan(values)).astype(np.float32), np.nan_to_num(values)
    squares = np.hstack([known**2, -2 * known, seen]) @ terms.T
    with np.errstate(invalid="ignore"):
        squares /= seen @ terms[:, : values.shape[1]].T
    return np.fmin(squares, np.inf, out=squares)


def _average(donated: Curves, squares: Curves) -> Curves:
    weights = np.maximum(squares, 1e-14) ** -0.5
    with np.errstate(invalid="ignore"):
        return (donated * weights).sum(axis=1) / weights.sum(axis=1)
