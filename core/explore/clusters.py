"""Cluster the parcels' curves with k-means, fitted on a sample so that large tables stay fast."""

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
from ..terms.language import tr
from .components import Components
from .profiles import Profiles

MAX_SUGGESTED = 20  # clusters
_PARCELS_TO_SUGGEST = 3000  # The number of clusters is chosen on a sample of this size.
_PARCELS_TO_FIT = 20_000


@dataclass(frozen=True)
class Clusters:
    """Clusters numbered from 0, the largest first."""

    number: NDArray[np.intp]  # [parcels]
    distance: Curves  # [parcels] to its cluster's centre; 1 is the typical distance to the mean
    inertia: NDArray[np.float64]  # the share of the variance that 1, 2, ... clusters leave
    suggested: int

    @classmethod
    def of(cls, points: Curves, count: int | None, seed: int, feedback: Feedback) -> "Clusters":
        """Cluster centred [parcels, features]. Without `count`, the elbow method chooses it."""
        if count and count > len(points):
            raise ParcelCropError("too_many_clusters", parcels=len(points), clusters=count)
        everyone = np.ones(len(points), bool)
        some = points[sample(everyone, _PARCELS_TO_SUGGEST, seed)]
        tried = range(1, min(MAX_SUGGESTED, max(len(some) // 2, 2)) + 1)
        inertia = np.zeros(len(tried))
        # With several threads, the order of the sums and so the clusters would vary between runs.
        with (
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            for k in tried:
                inertia[k - 1] = KMeans(k, n_init=2, tol=1e-3, random_state=seed).fit(some).inertia_
                feedback.progress(0.7 * k / len(tried))
            inertia /= inertia[0] or 1
            suggested = _elbow(inertia)
            kmeans = KMeans(count or suggested, n_init=10, random_state=seed)
            kmeans.fit(points[sample(everyone, _PARCELS_TO_FIT, seed)])
            number = kmeans.predict(points)
        offsets = points - kmeans.cluster_centers_[number]
        squares = np.einsum("ij,ij->i", offsets, offsets)
        rank = np.argsort(np.argsort(-np.bincount(number), kind="stable"))
        typical = np.einsum("ij,ij->i", points, points).mean()
        return cls(rank[number], np.sqrt(squares / typical), inertia, suggested)

    @property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.number)

    def contingency_table(self, label: NDArray[np.intp], labels: int) -> NDArray[np.intp]:
        """[clusters, labels]: the number of parcels with each pair. -1 means no label."""
        cells = (self.number * labels + label)[label >= 0]
        return np.bincount(cells, minlength=len(self.sizes) * labels).reshape(-1, labels)


def purity(by_crop: NDArray[np.intp]) -> float:
    """The share of the labelled parcels that have their cluster's commonest label."""
    return float(by_crop.max(axis=1).sum() / by_crop.sum())


def _elbow(inertia: NDArray[np.float64]) -> int:
    """The k at which the logarithm of the inertia lies farthest below the line between its ends."""
    curve = np.log(inertia + 0.02)  # Without this floor, tiny inertias would move the elbow.
    return max(2, int((np.linspace(curve[0], curve[-1], len(curve)) - curve).argmax()) + 1)


def with_positions(points: Curves, positions: NDArray[np.float64], weight: float) -> Curves:
    """Add the parcels' positions as features that hold the share `weight` of all the variance.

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
    feedback.info(
        tr(
            "Made {count} clusters. The elbow method suggests {suggested}.",
            count=count,
            suggested=clusters.suggested,
        )
    )
    if count < (settings.clusters or 0):
        feedback.warn(tr("The parcels have only {count} different curves.", count=count))
    return clusters
