"""Find the suspect dates and the outlying parcels of a series table.

Arrays are [parcels, dates] with NaN in the gaps. The thresholds are rules of thumb. They only
choose what the report of `inspect` points out, and never change a value.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..series import haze
from ..series.curves import Brackets, Curves, Days, Mask
from ..series.similarity import Scale, distances, sample

#: A date is suspect if this share of the parcels that were seen on it look hazy.
MIN_HAZY_SHARE = 0.3
#: It is also suspect if the median parcel jumps by this share of a variable's spread and returns.
MIN_SPIKE = 0.5
#: Between observations that are further apart than this, a spike may be the crop's own peak.
_MAX_SPIKE_DAYS = 45
#: A parcel is compared with those of its crop if there are this many, and otherwise with all.
MIN_PEERS = 10
#: A parcel is an outlier above this robust z-score of its distance to its nearest neighbours.
MIN_OUTLIER_SCORE = 4
_NEIGHBOURS = 5
_MAX_PEERS = 1000


@dataclass(frozen=True)
class SuspectDate:
    """A date on which the values of many parcels look wrong."""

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
        for date in np.flatnonzero(
            (shares >= MIN_HAZY_SHARE) | (sizes.max(axis=0) >= MIN_SPIKE)
        ).tolist()
    ]


def _spikes(values: Curves, days: Days) -> NDArray[np.float64]:
    """For each date, how far the median parcel lies above or below both adjacent observations."""
    spikes = np.zeros(len(days))
    around = Brackets(~np.isnan(values), days)
    for date in range(1, len(days) - 1):
        before, after = around.before[:, date - 1], around.after[:, date + 1]
        first, last = days[before % len(days)], days[after % len(days)]
        judged = (first < days[date]) & (days[date] < last) & (last - first <= _MAX_SPIKE_DAYS)
        judged &= ~np.isnan(values[:, date])
        if judged.sum() >= min(3, len(values)):
            low, high = np.sort(values.take([before[judged], after[judged]]), axis=0)
            spikes[date] = np.median(values[judged, date] - values[judged, date].clip(low, high))
    return spikes


@dataclass(frozen=True)
class Outliers:
    """How unusual each parcel's curve is. NaN and -1 mean that it could not be compared."""

    distance: Curves  # root mean square, to its nearest peers, in the variable's unit
    score: Curves  # how unusual that is among its peers; outlying above `MIN_OUTLIER_SCORE`
    resembles: NDArray[np.intp]  # the label whose median curve is nearest

    @classmethod
    def of(cls, curves: Curves, seen: Mask, label: NDArray[np.intp]) -> "Outliers":
        """Compare gap-filled curves, on the dates on which each parcel was `seen`.

        A parcel's peers are those with its label. If that is -1 or rare, all parcels are.
        """
        distance, score = np.full((2, len(curves)), np.nan, np.float32)
        counts = np.bincount(label + 1)
        group = np.where(counts[label + 1] >= MIN_PEERS, label, -1)
        curves = curves - curves.mean(axis=0)
        for number in np.unique(group):
            peers = group == number if number >= 0 else np.ones(len(curves), bool)
            if peers.sum() >= MIN_PEERS:
                rows = np.flatnonzero(group == number)
                chosen = sample(peers, _MAX_PEERS)
                distance[rows] = _distance_to_nearest(curves, seen, rows, chosen)
                usual = _distance_to_nearest(curves, seen, chosen, chosen)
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
        return self.score > MIN_OUTLIER_SCORE


def _distance_to_nearest(
    curves: Curves, seen: Mask, rows: NDArray[np.intp], peers: NDArray[np.intp]
) -> Curves:
    """How far each of `rows` lies from its nearest `peers` other than itself."""
    terms = np.hstack([curves[peers] ** 2, -2 * curves[peers]]).T
    found = []
    for some in np.array_split(rows, len(rows) // 2048 + 1):
        values = curves[some] * seen[some]
        squares = np.hstack([seen[some], values]) @ terms
        own = np.flatnonzero(np.isin(some, peers))
        squares[own, np.searchsorted(peers, some[own])] = np.inf
        squares.partition(_NEIGHBOURS - 1, axis=1)
        total = squares[:, :_NEIGHBOURS].mean(axis=1) + (values**2).sum(axis=1)
        found.append(total / seen[some].sum(axis=1))
    return np.sqrt(np.concatenate(found).clip(0))
