"""A Gaussian mixture of whole curves, fitted by EM over the observed values alone.

Each component is a kind of parcel: a mean curve and a covariance between dates. A gap is filled
with its expectation given the parcel's observations. Three things differ from the textbook:

- Each parcel has its own scale of variation (Student's t), so hazy parcels do not steer the fit.
- Covariances are drawn towards a prior that is smooth in real time, which stands in for the
  parcels that a small table, a rare crop or a cloudy date lacks.
- A parcel is conditioned exactly on its likeliest components only, so the cost does not grow with
  their number.

The settings were chosen on the series that `docs/gaps.md` names.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..series.curves import Brackets, Curves, Days, has_values, linear
from ..series.similarity import Scale, rough_groups, sample

MAX_PARCELS = 5000  # to fit on
EM_ROUNDS = 3
DEGREES = 4  # of freedom of Student's t
PRIOR_PARCELS = 60  # the prior weighs as much as this many parcels
PRIOR_DAYS = 20  # the time scale of its correlation
PRIOR_NOISE = 0.06  # the share of its variance that belongs to one date alone
MAX_COMPONENTS = 3  # that are computed exactly for one parcel
NEGLIGIBLE = 0.05  # A component is skipped below this share of the likeliest one's weight.
TEMPERATURE = 3  # This softens the components' weights, which are otherwise overconfident.


@dataclass(frozen=True)
class _Posterior:
    """Parcels under one component, given their observations."""

    mean: Curves  # [parcels, dates]
    likelihood: Curves  # [parcels], its logarithm
    weight: Curves  # [parcels], the inverse of the parcel's own scale of variance
    variance: Curves  # [parcels, dates], if asked for
    covariance: Curves  # [dates, dates] summed over the parcels, if asked for


class Mixture:
    """The mixture of one variable, fitted to float32[parcels, dates] with NaN in the gaps."""

    def __init__(self, values: Curves, days: Days, seed: int = 0) -> None:
        self._days = days
        self._scale = Scale.of(values)
        values = self._scale.standard(values[sample(has_values(values, axis=1), MAX_PARCELS, seed)])
        curves = linear(values, days)
        group = rough_groups(curves, round(len(curves) ** 0.5 / 3.5) or 1, seed)
        weight = np.ones(len(curves), np.float32)
        self._maximise(curves, group, weight, {})
        for _ in range(EM_ROUNDS):
            group = self._approximate_log_probability(values).argmax(axis=1)
            gap_covariances = {}
            for number in np.unique(group):
                rows = group == number
                posterior = self._condition(values[rows], number, with_variance=True)
                curves[rows], weight[rows] = posterior.mean, posterior.weight
                gap_covariances[number] = posterior.covariance
            self._maximise(curves, group, weight, gap_covariances)

    def __call__(self, values: Curves) -> Curves:
        """The expected curves of these parcels."""
        return self.estimate(values, errors=False)[0]

    def estimate(self, values: Curves, errors: bool = True) -> tuple[Curves, Curves]:
        """The expected curves, and their standard errors if asked for."""
        values = self._scale.standard(values)
        scores = self._approximate_log_probability(values)
        chosen = np.argsort(-scores, axis=1)[:, :MAX_COMPONENTS].T
        scores = np.take_along_axis(scores.T, chosen, axis=0)
        chosen[scores < scores[0] + TEMPERATURE * np.log(NEGLIGIBLE)] = -1
        means, variances = np.zeros((2, len(chosen), *values.shape), np.float32)
        shares = np.full(chosen.shape, -np.inf, np.float32)
        for number in np.unique(chosen[chosen >= 0]).tolist():
            cells = np.nonzero(chosen == number)
            posterior = self._condition(values[cells[1]], number, with_variance=errors)
            means[cells] = posterior.mean
            shares[cells] = posterior.likelihood + self._log_sizes[number]
            if errors:
                variances[cells] = posterior.variance / posterior.weight[:, None]
        shares = np.exp((shares - shares.max(axis=0)) / TEMPERATURE)[..., None]
        shares /= shares.sum(axis=0)
        mean = (shares * means).sum(axis=0)
        variance = (
            (shares * (variances + (means - mean) ** 2)).sum(axis=0) if errors else variances[0]
        )
        scale = self._scale
        return mean * scale.spread + scale.centre, np.sqrt(variance) * scale.spread

    def _maximise(
        self,
        curves: Curves,
        group: NDArray[np.intp],
        weight: Curves,
        gap_covariances: dict[int, Curves],
    ) -> None:
        """Estimate the components from completed curves and the covariance of what was filled."""
        numbers, sizes = np.unique(group, return_counts=True)
        means, scatters = [], []
        for number in numbers:
            members, weights = curves[group == number], weight[group == number]
            means.append(weights @ members / weights.sum())
            residuals = members - means[-1]
            scatters.append(
                (residuals.T * weights) @ residuals + gap_covariances.get(int(number), 0)
            )
        pooled = (
            np.sum(scatters, axis=0, dtype=float) / len(curves) + np.eye(curves.shape[1]) * 1e-4
        )
        usual = np.diag(pooled)
        lag = np.abs(self._days[:, None] - self._days) / PRIOR_DAYS
        smooth = (1 - PRIOR_NOISE) * (1 + lag) * np.exp(-lag) + PRIOR_NOISE * (lag == 0)
        pooled_share = 0.6 * len(curves) / (len(curves) + PRIOR_PARCELS)
        correlation = (
            pooled_share * pooled / np.sqrt(np.outer(usual, usual)) + (1 - pooled_share) * smooth
        )
        covariances = []
        for scatter, size in zip(scatters, sizes, strict=True):
            deviation = np.sqrt((np.diag(scatter).clip(0) + 5 * usual) / (size + 5) + 1e-5)
            prior = correlation * np.outer(deviation, deviation)
            covariances.append((scatter + PRIOR_PARCELS * prior) / (size + PRIOR_PARCELS))
        self._means = np.array(means, np.float32)
        self._covariances = np.array(covariances, np.float32)
        self._whiteners = np.linalg.inv(np.linalg.cholesky(covariances)).astype(np.float32)
        self._log_sizes = np.log(sizes)

    def _approximate_log_probability(self, values: Curves) -> Curves:
        """[parcels, components] a quick approximation of the log probability, up to a constant.

        A parcel's residuals from the component's mean are interpolated linearly across its gaps.
        """
        seen = ~np.isnan(values)
        brackets, counts = Brackets(seen, self._days), seen.sum(axis=1, dtype=np.float32)
        values, seen = np.nan_to_num(values), seen.astype(np.float32)
        columns = []
        for mean, whitener in zip(self._means, self._whiteners, strict=True):
            white = brackets.line(values - mean) @ whitener.T
            distance = np.einsum("ij,ij->i", white, white)
            columns.append(seen @ np.log(np.diag(whitener)) + _log_t(distance, counts))
        return np.column_stack(columns) + self._log_sizes

    def _condition(self, values: Curves, number: int, with_variance: bool) -> _Posterior:
        mean, covariance = self._means[number], self._covariances[number]
        parcels, dates = values.shape
        counts = np.count_nonzero(~np.isnan(values), axis=1)
        # Independent dummy dates pad all parcels of a batch to the same number of observations.
        spare = max(counts.max(), 1)
        padded = np.eye(dates + spare, dtype=np.float32)
        padded[:dates, :dates] = covariance
        residuals = np.pad(values - mean, ((0, 0), (0, int(spare))))

        solved = np.zeros_like(residuals)
        distance, log_root = np.empty((2, parcels), np.float32)
        explained = np.zeros_like(values)
        left = covariance * parcels
        for rows in _batches(counts, dates if with_variance else 0):
            size = max(counts[rows].max(), 1)
            seen = np.argsort(np.isnan(residuals[rows]), axis=1, kind="stable")[:, :size].T.copy()
            sides = residuals[rows, seen][None]
            if with_variance:
                sides = np.concatenate([sides, padded[:dates].take(seen, axis=1)])
            lower, white = _cholesky(padded, seen, sides)
            distance[rows] = (white[0] ** 2).sum(axis=0)
            log_root[rows] = np.log(np.diagonal(lower)).sum(axis=1)
            solved[rows, seen] = _substitute_back(lower, white[0])
            if with_variance:
                explained[rows] = np.einsum("dsp,dsp->pd", white[1:], white[1:])
                flat = white[1:].reshape(dates, -1)
                left -= flat @ flat.T
        return _Posterior(
            mean + solved[:, :dates] @ covariance,
            _log_t(distance, counts) - log_root,
            np.asarray((DEGREES + counts) / (DEGREES + distance)),
            (np.diag(covariance) - explained).clip(0),
            left,
        )


def _log_t(distance: Curves, dates: np.ndarray) -> Curves:
    return np.log1p(distance / DEGREES) * (-(DEGREES + dates) / 2)


def _batches(counts: NDArray[np.intp], sides: int) -> Iterator[NDArray[np.intp]]:
    """Batches of parcels with similar numbers of observations, whose matrices fit in 8 MB."""
    most = int(counts.max()) + 1
    size = np.clip(2**21 // (most * (most + sides)), 16, 768)
    yield from np.array_split(np.argsort(counts), -(-len(counts) // size))


def _cholesky(covariance: Curves, seen: NDArray[np.intp], sides: Curves) -> tuple[Curves, Curves]:
    """Each parcel's factor L of the covariance between its dates `seen`, and L⁻¹ `sides`.

    Parcels are the last axis throughout. Working on all of them a column at a time is about
    five times as fast as calling LAPACK on each small matrix.
    """
    size, parcels = seen.shape
    lower = np.empty((size + len(sides), size, parcels), np.float32)
    lower[size:] = sides
    for n in range(size):
        column = lower[n:, n]
        column[: size - n] = covariance.take(seen[n:] + seen[n] * len(covariance))
        column -= np.einsum("ikp,kp->ip", lower[n:, :n], lower[n, :n])
        column /= np.sqrt(column[0])
    return lower[:size], lower[size:]


def _substitute_back(lower: Curves, white: Curves) -> Curves:
    solved = white.copy()
    for n in reversed(range(len(solved))):
        solved[n] /= lower[n, n]
        solved[:n] -= lower[n, :n] * solved[n]
    return solved
