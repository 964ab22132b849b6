"""Tell the parcels that are like nothing a model learnt."""

from dataclasses import dataclass

import numpy as np

from ..series import similarity

PROTOTYPES = 128
SAMPLE = 4000  # training parcels from which the usual distance is measured
MARGIN = 1.5  # times the distance that 99% of training parcels stay within
CLASS_MARGIN = 1.15  # times the distance from their centre that 95% stay within


@dataclass(frozen=True)
class Familiarity:
    """Typical training parcels, and the distance from them past which a parcel is strange.

    Features are float[parcels, features]: a network's embedding, or else the flattened grid.
    """

    prototypes: np.ndarray
    scale: np.ndarray
    limit: float

    @classmethod
    def fit(cls, features: np.ndarray) -> "Familiarity":
        """Choose far-apart training parcels, so that a rare crop has its prototype too."""
        features = np.nan_to_num(features.reshape(len(features), -1)).astype(np.float32)
        features = features[np.random.default_rng(0).permutation(len(features))[:SAMPLE]]
        spread = features.std(axis=0)
        scale = spread + 0.2 * spread.mean() + np.float32(1e-4)
        points = features / scale
        chosen, nearest = [0], np.full(len(points), np.inf)
        while len(chosen) < min(PROTOTYPES, len(points)):
            nearest = np.minimum(nearest, ((points - points[chosen[-1]]) ** 2).sum(axis=1))
            chosen.append(int(nearest.argmax()))
        distances = _distances(points, points[chosen])
        distances[chosen, np.arange(len(chosen))] = np.inf
        usual = np.quantile(np.nan_to_num(distances.min(axis=1), posinf=1), 0.99)
        return cls(points[chosen], scale, max(float(MARGIN * usual), 1e-3))

    @classmethod
    def around_classes(cls, embedding: np.ndarray, labels: np.ndarray) -> "Familiarity":
        """Take the centre of each class, numbered from 0.

        In a frozen embedding, a crop that nobody labelled lies nearer to some stray training parcel
        than to any centre, and a centre hardly moves from one year to the next.
        """
        counts = np.bincount(labels)
        centres = np.stack([embedding[labels == n].mean(axis=0) for n in np.flatnonzero(counts)])
        distances = _distances(embedding, centres)
        # A parcel helped to make its centre, so it is nearer to it than a newcomer would be.
        sizes = counts[counts > 0][distances.argmin(axis=1)]
        usual = np.quantile(distances.min(axis=1) * sizes / np.maximum(sizes - 1, 1), 0.95)
        limit = max(float(usual) * (CLASS_MARGIN + 2 / len(labels)), 1e-3)
        return cls(centres, np.ones(embedding.shape[1], np.float32), limit)

    def strangeness(self, features: np.ndarray) -> np.ndarray:
        """float[parcels]; above 1 is unfamiliar."""
        points = np.nan_to_num(features.reshape(len(features), len(self.scale))) / self.scale
        return _distances(points, self.prototypes).min(axis=1) / self.limit


def _distances(points: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    squares = (points**2).sum(axis=1)[:, None] + similarity.distances(points, prototypes)
    return np.sqrt(np.maximum(squares, 0))
