"""Estimate what one sensor missed from what the other saw, by probabilistic PCA.

A straight line across a cloudy summer looks like a crop that never grew. In a layer's well-seen
parcels, optical and radar curves vary together, so radar tells how the hidden part probably went.
"""

from dataclasses import dataclass

import numpy as np

_COMPONENTS = 30


@dataclass(frozen=True, eq=False)
class Completion:
    """A Gaussian over flattened grids: `centre + scale * (factors @ loadings + noise)`."""

    centre: np.ndarray  # [cells]
    scale: np.ndarray  # [cells]
    loadings: np.ndarray  # [components, cells]
    noise: float  # its variance

    @classmethod
    def fit(cls, grids: np.ndarray) -> "Completion":
        """From complete float32[parcels, steps, variables]."""
        rows = grids.reshape(len(grids), -1).astype(float)
        centre, scale = rows.mean(axis=0), rows.std(axis=0) + 1e-4
        scaled = (rows - centre) / scale
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(rows))
        kept = min(_COMPONENTS, len(rows) // 5 + 1, rows.shape[1] // 2)
        # The second term allows for the error of components that few parcels have fixed.
        noise = float(variances[:-kept].mean() + kept / len(rows))
        loadings = axes[:, -kept:] * np.sqrt(np.maximum(variances[-kept:] - noise, 0))
        centre, scale, loadings = (part.astype(np.float32) for part in (centre, scale, loadings.T))
        return cls(centre, scale, loadings, noise)

    def __call__(self, grids: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """The grids with their `missing` cells replaced by the expected values."""
        rows, unknown = grids.reshape(len(grids), -1), missing.reshape(len(grids), -1)
        scaled = np.where(unknown, 0, (rows - self.centre) / self.scale)
        count = len(self.loadings)
        products = (self.loadings[:, None] * self.loadings).reshape(count**2, -1)
        precision = (~unknown).astype(np.float32) @ products.T
        precision = precision.reshape(-1, count, count) + self.noise * np.eye(count)
        factors = np.linalg.solve(precision, (scaled @ self.loadings.T)[..., None])[..., 0]
        expected = self.centre + self.scale * (factors @ self.loadings)
        return np.where(unknown, expected, rows).reshape(grids.shape).astype(np.float32)
