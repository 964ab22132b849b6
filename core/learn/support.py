"""Find parcels that are given a crop, yet form a cluster in which no example of that crop lies.

A classifier gives a crop that nobody labelled to its closest relative, and confidently: barley
becomes wheat. But examples of wheat are spread among the wheat, and none is among the barley.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..series.similarity import distances, sample

#: The share of a crop's true parcels that each test flags by chance, if its examples are random.
FALSE_ALARMS = 0.015
_MAX_PEERS = 1000
_STRAY_EXAMPLES = 0.07  # share of a crop's examples that may be wrongly labelled


@dataclass(frozen=True)
class Support:
    """Labelled examples: float[examples, features], and the number of each one's class."""

    points: np.ndarray
    classes: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, allowed: np.ndarray, limit: int = 60) -> "Support":
        """Up to `limit` examples a class, by bool[parcels, classes] of what each parcel may be."""
        rows = [sample(column, limit) for column in allowed.T]
        classes = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        return cls(points[np.concatenate(rows)], classes)

    def is_lacking(self, points: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """bool[parcels], from each parcel's class, or -1 for one that is not to be tested.

        Rank the examples and the parcels of a class by their distance from one parcel. If the
        examples are a random sample of that class, the number of parcels that come before the
        k-th example has a negative hypergeometric distribution. The first example reveals a small
        cluster, and a later one a large cluster in which a few wrong labels lie.
        """
        lacking = np.zeros(len(points), bool)
        for number in np.intersect1d(predicted, self.classes):
            examples, rows = (
                self.points[self.classes == number],
                np.flatnonzero(predicted == number),
            )
            peers = points[sample(predicted == number, _MAX_PEERS)]
            ranks = {0, int(_STRAY_EXAMPLES * len(examples))}
            limits = {rank: _most_peers_before(rank, len(examples), len(peers)) for rank in ranks}
            for part in np.array_split(rows, len(rows) // 4096 + 1):
                to_examples = np.sort(distances(points[part], examples), axis=1)
                to_peers = distances(points[part], peers)
                for rank, limit in limits.items():  # One of the peers is the parcel itself.
                    lacking[part] |= (to_peers < to_examples[:, [rank]]).sum(axis=1) - 1 > limit
        return lacking


def _most_peers_before(rank: int, examples: int, peers: int) -> int:
    """How many peers come before the example of this rank, from 0, in all but `FALSE_ALARMS`."""
    count, log_factorial = np.arange(peers + 1), np.vectorize(lambda n: math.lgamma(n + 1))
    orders = log_factorial(count + rank) - log_factorial(count)
    orders += log_factorial(peers - count + examples - rank - 1) - log_factorial(peers - count)
    chances = np.exp(orders - orders.max()).cumsum()
    return int(np.searchsorted(chances, (1 - FALSE_ALARMS) * chances[-1]))
