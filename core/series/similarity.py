"""What the methods that learn from other parcels share: a scale, a sample and rough groups."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .curves import Curves, Mask

_MAX_SPREADS = 8  # spreads from the centre; beyond that a value is a fault, not a measurement


@dataclass(frozen=True)
class Scale:
    """A variable's centre and spread, which a few wild values do not move."""

    centre: float
    spread: float

    @classmethod
    def of(cls, values: Curves) -> "Scale":
        known = values[~np.isnan(values)]
        if not len(known):
            return cls(0.0, 1.0)
        low, centre, high = np.percentile(known[:: len(known) // 50_021 + 1], [2, 50, 98]).tolist()
        return cls(centre, (high - low) / 4 or float(known.std()) or 1.0)

    def standard(self, values: Curves) -> Curves:
        return np.clip((values - self.centre) / self.spread, -_MAX_SPREADS, _MAX_SPREADS)


def sample(eligible: Mask, most: int, seed: int = 0) -> NDArray[np.intp]:
    """The sorted numbers of the eligible parcels, or of `most` of them drawn at random."""
    numbers = np.flatnonzero(eligible)
    if len(numbers) <= most:
        return numbers
    return np.sort(np.random.default_rng(seed).choice(numbers, most, replace=False))


def distances(points: Curves, centres: Curves) -> Curves:
    """[points, centres] squared distances, less each point's own constant term."""
    return (centres**2).sum(axis=1) - 2 * points @ centres.T


def unit_length(points: Curves) -> Curves:
    """Each row over its length, so that the product of two rows is their cosine."""
    return points / (np.linalg.norm(points, axis=1, keepdims=True) + np.float32(1e-9))


def rough_groups(points: Curves, count: int, seed: int = 0) -> NDArray[np.intp]:
    """A few rounds of k-means, as a start for better methods. No group number is left unused."""
    centres = points[sample(np.ones(len(points), bool), count, seed)]
    some = points[sample(np.ones(len(points), bool), max(5000, 16 * count), seed)]
    for _ in range(4):
        nearest = distances(some, centres).argmin(axis=1)
        centres = np.array([some[nearest == group].mean(axis=0) for group in np.unique(nearest)])
    parts = np.array_split(points, len(points) // 4096 + 1)
    nearest = np.concatenate([distances(part, centres).argmin(axis=1) for part in parts])
    return np.unique(nearest, return_inverse=True)[1]
