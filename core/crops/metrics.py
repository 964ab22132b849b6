"""Accuracy figures, all read from one confusion matrix."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Confusion:
    """Parcels (or hectares) by reference class, in rows, and predicted class, in columns.

    A figure that would divide by zero is NaN: a class that was never predicted has no precision.
    """

    labels: list[str]
    matrix: np.ndarray

    @classmethod
    def of(
        cls,
        labels: list[str],
        reference: np.ndarray,
        predicted: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> "Confusion":
        """Count pairs of indices into `labels`, leaving out the labels that occur in neither."""
        used, codes = np.unique(np.concatenate([reference, predicted]), return_inverse=True)
        rows, columns = np.split(codes, 2)
        size = len(used)
        matrix = np.bincount(rows * size + columns, weights, size * size).reshape(size, size)
        return cls([labels[index] for index in used], matrix)

    @property
    def total(self) -> float:
        return float(self.matrix.sum())

    @property
    def support(self) -> np.ndarray:
        """How much of each class the reference holds."""
        return self.matrix.sum(axis=1)

    @property
    def predicted(self) -> np.ndarray:
        return self.matrix.sum(axis=0)

    @property
    def accuracy(self) -> float:
        return float(_ratio(self.matrix.trace(), self.total))

    @property
    def precision(self) -> np.ndarray:
        return _ratio(self.matrix.diagonal(), self.predicted)

    @property
    def recall(self) -> np.ndarray:
        return _ratio(self.matrix.diagonal(), self.support)

    @property
    def f1(self) -> np.ndarray:
        return _ratio(2 * self.matrix.diagonal(), self.support + self.predicted)

    @property
    def macro_f1(self) -> float:
        return float(_ratio(np.nansum(self.f1), int(np.isfinite(self.f1).sum())))

    @property
    def kappa(self) -> float:
        """Cohen's kappa; NaN when both sides hold one and the same class."""
        chance = _ratio(self.support.astype(float) @ self.predicted, self.total**2)
        return float(_ratio(self.accuracy - chance, 1 - chance))


def wilson_interval(right: float, total: float) -> tuple[float, float]:
    """The 95% interval of a share of `right` among `total` independent parcels."""
    z = 1.96
    centre = (right + z * z / 2) / (total + z * z)
    spread = z * np.sqrt(right * (total - right) / max(total, 1) + z * z / 4) / (total + z * z)
    return max(0.0, float(centre - spread)), min(1.0, float(centre + spread))


def _ratio(top: np.ndarray | float, bottom: np.ndarray | float) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.asarray(bottom) > 0, np.divide(top, bottom), np.nan)
