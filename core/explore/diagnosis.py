"""What looks wrong in a series table: whole dates, and single parcels.

Arrays are [parcels, dates] with NaN in the gaps, as in `curves`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..series import haze
from ..series.curves import Brackets, Curves, Days, Mask
from ..series.similarity import Scale, distances, sample

HAZY_SHARE = 0.3  # of the parcels seen on a date
SPIKE = 0.5  # of a variable's spread: how far the median parcel lies beyond both its neighbours
_REACH = 45  # days between those neighbours; over more, a spike may be the crop's own peak
FEWEST_PEERS = 10
OUTLYING = 4  # robust standard deviations above its peers' own distance to their nearest
_NEAREST = 5
_MOST_PEERS = 1000


@dataclass(frozen=True)
class SuspectDate:
    date: int  # its position among the dates
    hazy: float  # the share of the parcels seen that look hazy
    variable: str  # the one that stands out most
    spike: float  # the median of how far it lies beyond the dates before and after


def suspect_dates(variables: Mapping[str, Curves], days: Days) -> list[SuspectDate]:
    """The dates on which many parcels look hazy, or on which most jump and then come back."""
    seen = np.any([~np.isnan(values) for values in variables.values()], axis=0)
    hazy = haze.hazy(days.astype("datetime64[D]"), variables).sum(axis=0)
    shares = np.where(hazy >= min(3, len(seen)), hazy / seen.sum(axis=0).clip(1), 0)
    spikes = np.array([_spikes(values, days) for values in variables.values()])
    sizes = np.abs(spikes) / [[Scale.of(values).spread] for values in variables.values()]
    worst = sizes.argmax(axis=0)
    return [
        SuspectDate(date, shares[date], list(variables)[worst[date]], spikes[worst[date], date])
        for date in np.flatnonzero((shares >= HAZY_SHARE) | (sizes.max(axis=0) >= SPIKE)).tolist()
    ]


def _spikes(values: Curves, days: Days) -> NDArray[np.float64]:
    spikes = np.zeros(len(days))
    around = Brackets(~np.isnan(values), days)
    for date in range(1, len(days) - 1):
        before, after = around.before[:, date - 1], around.after[:, date + 1]
        first, last = days[before % len(days)], days[after % len(days)]
        judged = (first < days[date]) & (days[date] < last) & (last - first <= _REACH)
        judged &= ~np.isnan(values[:, date])
        if judged.sum() >= min(3, len(values)):
            low, high = np.sort(values.take([before[judged], after[judged]]), axis=0)
            spikes[date] = np.median(values[judged, date] - values[judged, date].clip(low, high))
    return spikes


@dataclass(frozen=True)
class Outliers:
    """For each parcel; NaN and -1 where it could not be judged."""

    distance: Curves  # root mean square, to its nearest peers, in the variable's unit
    score: Curves  # how unusual that is among its peers; outlying above `OUTLYING`
    resembles: NDArray[np.intp]  # the label whose median curve is nearest

    @classmethod
    def of(cls, curves: Curves, seen: Mask, label: NDArray[np.intp]) -> "Outliers":
        """Of completed curves, where they were `seen`.

        A parcel's peers have its label or, if that is -1 or rare, any.
        """
        distance, score = np.full((2, len(curves)), np.nan, np.float32)
        counts = np.bincount(label + 1)
        group = np.where(counts[label + 1] >= FEWEST_PEERS, label, -1)
        curves = curves - curves.mean(axis=0)
        for number in np.unique(group):
            peers = group == number if number >= 0 else np.ones(len(curves), bool)
            if peers.sum() >= FEWEST_PEERS:
                rows = np.flatnonzero(group == number)
                chosen = sample(peers, _MOST_PEERS)
                distance[rows] = _apart(curves, seen, rows, chosen)
                usual = _apart(curves, seen, chosen, chosen)
                middle = np.median(usual)
                spread = 1.4826 * np.median(np.abs(usual - middle))
                floor = max(middle / 5, curves.std() / 50, 1e-9)  # for peers that are all alike
                score[rows] = (distance[rows] - middle) / max(spread, floor)
        common = np.unique(group[group >= 0])
        if not len(common):
            return cls(distance, score, np.full(len(curves), -1))
        medians = np.array([np.median(curves[group == number], axis=0) for number in common])
        return cls(distance, score, common[distances(curves, medians).argmin(axis=1)])

    @property
    def outlying(self) -> Mask:
        return self.score > OUTLYING


def _apart(curves: Curves, seen: Mask, rows: NDArray[np.intp], peers: NDArray[np.intp]) -> Curves:
    """How far each of `rows` lies from its few nearest `peers`, itself not being one."""
    terms = np.hstack([curves[peers] ** 2, -2 * curves[peers]]).T
    found = []
    for some in np.array_split(rows, len(rows) // 2048 + 1):
        values = curves[some] * seen[some]
        squares = np.hstack([seen[some], values]) @ terms
        own = np.flatnonzero(np.isin(some, peers))
        squares[own, np.searchsorted(peers, some[own])] = np.inf
        squares.partition(_NEAREST - 1, axis=1)
        total = squares[:, :_NEAREST].mean(axis=1) + (values**2).sum(axis=1)
        found.append(total / seen[some].sum(axis=1))
    return np.sqrt(np.concatenate(found).clip(0))
