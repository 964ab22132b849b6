"""k-means on the parcels' curves. Nothing here compares every parcel with every other."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..series.curves import Curves
from ..series.similarity import sample
from .components import Components
from .profiles import Profiles

MOST_SUGGESTED = 20
_TO_SUGGEST = 3000  # parcels
_TO_FIT = 20_000


@dataclass(frozen=True)
class Clusters:
    """Clusters numbered from 0, the largest first."""

    number: NDArray[np.intp]  # [parcels]
    distance: Curves  # [parcels] to its cluster's centre; 1 is the typical distance to the mean
    energy: NDArray[np.float64]  # the share of the variance that 1, 2, ... clusters leave
    suggested: int

    @classmethod
    def of(cls, points: Curves, count: int | None, seed: int, feedback: Feedback) -> "Clusters":
        """Of [parcels, features] centred points; as many as is suggested, without `count`."""
        if count and count > len(points):
            raise ParcelCropError("too_many_clusters", parcels=len(points), clusters=count)
        everyone = np.ones(len(points), bool)
        some = points[sample(everyone, _TO_SUGGEST, seed)]
        tried = range(1, min(MOST_SUGGESTED, max(len(some) // 2, 2)) + 1)
        energy = np.zeros(len(tried))
        # With several threads, the order of the sums and so the clusters would vary between runs.
        with (
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            for k in tried:
                energy[k - 1] = KMeans(k, n_init=2, tol=1e-3, random_state=seed).fit(some).inertia_
                feedback.progress(0.7 * k / len(tried))
            energy /= energy[0] or 1
            suggested = _elbow(energy)
            means = KMeans(count or suggested, n_init=10, random_state=seed)
            means.fit(points[sample(everyone, _TO_FIT, seed)])
            number = means.predict(points)
        apart = points - means.cluster_centers_[number]
        squares = np.einsum("ij,ij->i", apart, apart)
        rank = np.argsort(np.argsort(-np.bincount(number), kind="stable"))
        typical = np.einsum("ij,ij->i", points, points).mean()
        return cls(rank[number], np.sqrt(squares / typical), energy, suggested)

    @property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.number)

    def crossed(self, label: NDArray[np.intp], labels: int) -> NDArray[np.intp]:
        """[clusters, labels] how many parcels have both. A label of -1 is none."""
        cells = (self.number * labels + label)[label >= 0]
        return np.bincount(cells, minlength=len(self.sizes) * labels).reshape(-1, labels)


def purity(crossed: NDArray[np.intp]) -> float:
    """The share of the labelled parcels that have their cluster's commonest label."""
    return float(crossed.max(axis=1).sum() / crossed.sum())


def _elbow(energy: NDArray[np.float64]) -> int:
    """The k at which the logarithm of the energy lies farthest below the line between its ends."""
    curve = np.log(energy + 0.02)  # the last few percent are not worth clusters
    return max(2, int((np.linspace(curve[0], curve[-1], len(curve)) - curve).argmax()) + 1)


def with_positions(points: Curves, positions: NDArray[np.float64], weight: float) -> Curves:
    """Add the parcels' places as features that hold the share `weight` of all the variance.

    `positions` is [parcels, 2] longitude and latitude. A parcel with NaN is put at the centre.
    """
    lon, lat = np.radians(positions).T
    places = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    known = np.isfinite(places).all(axis=1)
    if not known.any() or not np.ptp(places[known], axis=0).any():
        raise ParcelCropError("clusters_need_positions")
    places = np.where(known[:, None], places - places[known].mean(axis=0), 0)
    parts = ((points, 1 - weight), (places, weight))
    return np.hstack(
        [part * float(np.sqrt(share / part.var(axis=0).sum())) for part, share in parts],
        dtype=np.float32,
    )


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    """The options of `cluster` explain each setting."""

    clusters: int | None = None
    components: int | None = None
    position_weight: float = 0
    seed: int = 0


def cluster_parcels(
    profiles: Profiles,
    positions: NDArray[np.float64],
    settings: ClusterSettings,
    feedback: Feedback,
) -> Clusters:
    """Cluster the curves, or their principal components, and optionally the parcels' positions."""
    if settings.components:
        points = Components.of(profiles, settings.components).scores
    else:
        points = profiles.standardised(by_date=False)
    if settings.position_weight:
        points = with_positions(points, positions, settings.position_weight)
    clusters = Clusters.of(points, settings.clusters, settings.seed, feedback)
    count = len(clusters.sizes)
    feedback.info(f"{count} clusters; the energy curve suggests {clusters.suggested}.")
    if count < (settings.clusters or 0):
        feedback.warn(f"The parcels have only {count} different curves.")
    return clusters
