"""One Gaussian distribution of curves, conditioned on many parcels whose gaps differ.

`gaps` is float32[parcels, dates], 1 in a gap and 0 on an observation, so that it can be multiplied.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..series.curves import Curves

#: The solver stops at this root mean square of the gradient in the gaps, in units of each date's
#: deviation given all others. A lower value gains under 1% in `benchmarks/gaps.py`.
TOLERANCE = 0.01
#: The solver is preconditioned with the covariance, whose largest eigenvalues this damps. Values
#: from 0.03 to 0.3 take equally many steps, and the lowest gives the least error.
DAMPING = 0.03
MAX_SOLVER_STEPS = 50
_CELLS_PER_BATCH = 2**20


class Gaussian:
    """A mean curve, and a covariance between dates."""

    def __init__(self, mean: Curves, covariance: NDArray[np.float64]) -> None:
        self.mean, self.covariance = mean.astype(np.float32), covariance
        whitener = np.linalg.inv(np.linalg.cholesky(covariance))
        self._whitener = whitener.T.astype(np.float32)
        self._log_scales = np.log(np.diag(self._whitener))
        self._precision = whitener.T @ whitener
        # The solver needs fewer steps in the units that give the precision a diagonal of 1.
        unit = np.diag(self._precision) ** -0.5
        self._unit = unit.astype(np.float32)
        self._scaled = (self._precision * np.outer(unit, unit)).astype(np.float32)
        damped = self._scaled + DAMPING * np.eye(len(mean), dtype=np.float32)
        self._preconditioner = np.linalg.inv(damped)
        self._pair_terms = np.log1p(-(np.triu(self._scaled, 1) ** 2)) / 2
        np.fill_diagonal(self._pair_terms, -np.log(unit))

    def rough_distances(self, curves: Curves, seen: Curves) -> tuple[Curves, Curves]:
        """A quick approximation of `condition`'s distance and of `log_root`.

        It takes the gaps of `curves` as they are, and counts the dates where `seen` is 1.
        """
        white = (curves - self.mean) @ self._whitener
        white *= seen
        return np.vecdot(white, white), -(seen @ self._log_scales)

    def condition(self, curves: Curves, gaps: Curves) -> tuple[Curves, Curves]:
        """The curves with their expectation in the gaps, and their squared Mahalanobis distances.

        The expectation is the completion that has the least distance. Conjugate gradients find it,
        starting from `curves`, and each step is one matrix product for all parcels.
        """
        residuals = (curves - self.mean) / self._unit
        _minimise(residuals, gaps, self._scaled, self._preconditioner)
        return residuals * self._unit + self.mean, np.vecdot(residuals @ self._scaled, residuals)

    def log_root(self, gaps: Curves) -> Curves:
        """Half the log determinant of the covariance between each parcel's observed dates.

        The part that depends on the gaps is approximated from single dates and pairs of dates.
        """
        return np.asarray(np.vecdot(gaps @ self._pair_terms, gaps) - self._log_scales.sum())

    def gap_variances(self, gaps: Curves) -> Curves:
        """[parcels, dates] the variance in each gap, given the observations; 0 elsewhere."""
        variances = np.zeros_like(gaps)
        for rows, dates, covariances in self._gap_covariances(gaps):
            variances[rows[:, None], dates] = np.diagonal(covariances, axis1=1, axis2=2)
        return variances

    def mean_gap_covariance(self, gaps: Curves) -> NDArray[np.float64]:
        """[dates, dates] the covariance given the observations, averaged over the parcels."""
        total = np.zeros(self._precision.size)
        for _, dates, covariances in self._gap_covariances(gaps):
            cells = dates[:, :, None] * len(self.mean) + dates[:, None]
            np.add.at(total, cells.ravel(), covariances.ravel())
        return total.reshape(self._precision.shape) / len(gaps)

    def _gap_covariances(
        self, gaps: Curves
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]]:
        """Batches of parcels with equally many gaps: their rows, gap dates and covariances."""
        counts = np.count_nonzero(gaps, axis=1)
        for count in np.unique(counts[counts > 0]).tolist():
            alike, size = np.flatnonzero(counts == count), _CELLS_PER_BATCH // count**2 + 1
            for first in range(0, len(alike), size):
                rows = alike[first : first + size]
                dates = np.nonzero(gaps[rows])[1].reshape(-1, count)
                yield rows, dates, np.linalg.inv(self._precision[dates[:, :, None], dates[:, None]])


def _minimise(points: Curves, free: Curves, matrix: Curves, preconditioner: Curves) -> None:
    """Minimise x `matrix` xᵀ for each row x of `points`, in place. Cells move where `free` is 1.

    The method is preconditioned conjugate gradients (Hestenes and Stiefel, 1952). SciPy's version
    takes all rows as one system, and then needs several times as many steps.
    """

    def times(rows: Curves, square: Curves) -> Curves:
        product = rows @ square
        product *= free
        return product

    def dot(left: Curves, right: Curves) -> Curves:
        # The constant keeps a row that is already at its minimum from dividing 0 by 0.
        return np.asarray(np.vecdot(left, right)[:, None] + np.float32(1e-12))

    enough = TOLERANCE**2 * np.vdot(free, free)
    gradient = times(points, matrix)
    direction = times(gradient, preconditioner)
    norm = dot(gradient, direction)
    for _ in range(MAX_SOLVER_STEPS):
        change = times(direction, matrix)
        step = norm / dot(direction, change)
        points -= step * direction
        gradient -= step * change
        if np.vdot(gradient, gradient) <= enough:
            break
        smoothed = times(gradient, preconditioner)
        earlier, norm = norm, dot(gradient, smoothed)
        direction *= norm / earlier
        direction += smoothed
