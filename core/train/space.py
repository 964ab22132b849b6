"""The space in which a linear classifier tells a region's crops apart.

It is fitted without labels, so every parcel of a layer helps to shape it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from ..series.similarity import sample, unit_length
from .graphs import Graph

CLIP = 4  # standard deviations: a missed cloud must not outweigh a season
# The numbers below were chosen on the reference sets, with five labels a crop.
_CURVES_SPREAD = 5.2  # of all the curves' values together, beside the embedding's own
_COMPONENTS = 128
_WHITENING = 0.4  # from 0 to 1. The minor components tell similar crops apart.
_ANCHORS = 500
_SHARPNESS = 6
_SMOOTHING = 0.8
_SMALL_LAYER, _MANY_LABELS = 150, 500  # parcels; at either, the smoothing is halved
_SAMPLE = 5000  # parcels on which the space is fitted


@dataclass(frozen=True)
class Scaler:
    """Brings the first features to comparable spreads, in NumPy and in a graph."""

    centre: np.ndarray
    scale: np.ndarray
    weight: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, curves: int) -> "Scaler":
        """The first `curves` columns get one spread. An embedding after them keeps its own."""
        spread = features.std(axis=0)
        scale, weight = 1 / (spread + 0.05 * spread[:curves].mean() + 1e-6), np.ones_like(spread)
        weight[:curves] = _CURVES_SPREAD / np.sqrt(curves)
        weight[curves:] = 1 / scale[curves:]
        return cls(features.mean(axis=0), scale, weight)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scaled = (features[:, : len(self.scale)] - self.centre) * self.scale
        return np.asarray(scaled.clip(-CLIP, CLIP) * self.weight)

    def add_to_graph(self, graph: Graph, features: str) -> str:
        values = graph.op("Sub", graph.first_columns(features, len(self.scale)), self.centre)
        values = graph.op("Clip", graph.op("Mul", values, self.scale), -1.0 * CLIP, 1.0 * CLIP)
        return graph.op("Mul", values, self.weight)


@dataclass(frozen=True)
class Space:
    """Principal components, with each parcel drawn towards the parcels that resemble it.

    This smoothing lets a few labels speak for whole clusters. It runs over an anchor graph (Liu,
    He and Chang 2010), so it takes linear time and also applies to new parcels.
    """

    scaler: Scaler
    axes: np.ndarray  # [features, components]
    anchors: np.ndarray  # [components, anchors]: the directions of some parcels, times a sharpness
    centres: np.ndarray  # [anchors, components]: where each anchor draws its parcels
    smoothing: float  # from 0 to 1

    @classmethod
    def fit(
        cls, features: np.ndarray, curves: int, labels: int, seen: np.ndarray | None = None
    ) -> "Space":
        """Fit on the `seen` rows of `features`, which is as in `TrainingSet`.

        The more `labels` there are, the less smoothing is needed.
        """
        features = features[sample(np.ones(len(features), bool) if seen is None else seen, _SAMPLE)]
        scaler, count = Scaler.fit(features, curves), len(features)
        scaled = scaler(features)
        axes = np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1][:, : min(_COMPONENTS, count // 4 + 3)]
        axes = axes / ((scaled @ axes).std(axis=0) + 0.05) ** _WHITENING
        points = scaled @ axes

        directions = unit_length(points)
        anchors = directions[sample(np.ones(count, bool), min(_ANCHORS, count // 3 + 1))].T
        nearby = np.sort(1 - directions @ anchors, axis=1)[:, :4][:, -1]
        anchors = anchors * np.float32(_SHARPNESS / (np.median(nearby) + 1e-3))
        smoothing = _SMOOTHING / (1 + _SMALL_LAYER / count) / (1 + labels / _MANY_LABELS)
        space = cls(scaler, axes, anchors, anchors.T, smoothing)

        members = space._memberships(points)
        shares = members.T / (members.sum(axis=0)[:, None] + np.float32(1e-6))
        centres = own = shares @ points
        for _ in range(3):
            centres = (1 - smoothing) * own + smoothing * shares @ (members @ centres)
        return replace(space, centres=centres)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """float32[parcels, components]."""

        def place(part: np.ndarray) -> np.ndarray:
            points = self.scaler(part) @ self.axes
            return points + self.smoothing * (self._memberships(points) @ self.centres - points)

        parts = np.array_split(features, len(features) // 4096 + 1)
        return np.concatenate([place(part) for part in parts], dtype=np.float32)

    def add_to_graph(self, graph: Graph, features: str) -> str:
        points = graph.op("MatMul", self.scaler.add_to_graph(graph, features), self.axes)
        closeness = graph.op("MatMul", graph.op("LpNormalization", points, axis=1), self.anchors)
        members = graph.op("Softmax", closeness, axis=1)
        drawn = graph.op("MatMul", members, self.smoothing * self.centres)
        return graph.op("Add", graph.op("Mul", points, 1 - self.smoothing), drawn)

    def _memberships(self, points: np.ndarray) -> np.ndarray:
        closeness = unit_length(points) @ self.anchors
        # Shares too small to matter would be denormal numbers, which are very slow to multiply.
        floor = closeness.max(axis=1, keepdims=True) - 30
        return np.asarray(softmax(np.maximum(closeness, floor), axis=1))
