"""Tell the parcels that are like nothing a model learnt."""

from dataclasses import dataclass

import numpy as np

PROTOTYPES = 128
SAMPLE = 4000  # training parcels from which the usual distance is measured
MARGIN = 1.5  # times the distance that 99% of training parcels stay within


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

    def strangeness(self, features: np.ndarray) -> np.ndarray:
        """float[parcels]; above 1 is unfamiliar."""
        points = np.nan_to_num(features.reshape(len(features), len(self.scale))) / self.scale
        return _distances(points, self.prototypes).min(axis=1) / self.limit


def _distances(points: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    squares = (points**2).sum(axis=1)[:, None] - 2 * points @ prototypes.T
    return np.sqrt(np.maximum(squares + (prototypes**2).sum(axis=1), 0))
