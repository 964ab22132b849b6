"""A Gaussian mixture of whole curves, fitted by EM over the observed values alone.

Each component is a kind of parcel: a mean curve and a covariance between dates. A gap is filled
with its expectation given the parcel's observations. Three things differ from the textbook:

- Each parcel has its own scale of variation (Student's t), so hazy parcels do not steer the fit.
- Covariances are drawn towards a prior that is smooth in real time, which stands in for the
  parcels that a small table, a rare crop or a cloudy date lacks.
- A parcel is worked out exactly only for its likeliest components, so the cost does not grow with
  their number.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..series.curves import Brackets, Curves, Days, has_values, linear
from ..series.similarity import Scale, rough_groups, sample

MOST_PARCELS = 5000  # to fit on
ROUNDS = 3
FREEDOM = 4  # of Student's t
PRIOR_PARCELS = 60  # the prior weighs as much as this many parcels
PRIOR_DAYS = 20  # the time scale of its correlation
PRIOR_NOISE = 0.06  # the share of its variance that belongs to one date alone
LIKELIEST = 3
NEGLIGIBLE = 0.05  # of the weight of a parcel's likeliest component
TEMPERATURE = 3  # dates are not as independent as the model says, which makes it too sure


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
        self._days, self._seed = days, seed
        self._scale = Scale.of(values)
        curves = linear(self._sample(values), days)
        group = rough_groups(curves, round(len(curves) ** 0.5 / 3.5) or 1, seed)
        self._maximise(curves, group, np.ones(len(curves), np.float32), {})
        self.refine(values, ROUNDS)

    def refine(self, values: Curves, rounds: int) -> None:
        """Run more rounds of EM, on these parcels."""
        values = self._sample(values)
        curves, weight = np.empty_like(values), np.empty(len(values), np.float32)
        for _ in range(rounds):
            group = self._plausibility(values).argmax(axis=1)
            unseen = {}
            for number in np.unique(group):
                rows = group == number
                posterior = self._condition(values[rows], number, spread=True)
                curves[rows], weight[rows] = posterior.mean, posterior.weight
                unseen[number] = posterior.covariance
            self._maximise(curves, group, weight, unseen)

    def __call__(self, values: Curves) -> Curves:
        """The expected curves of these parcels."""
        return self.estimate(values, errors=False)[0]

    def estimate(self, values: Curves, errors: bool = True) -> tuple[Curves, Curves]:
        """The expected curves, and their standard errors if asked for."""
        values = self._scale.standard(values)
        plausible = self._plausibility(values)
        chosen = np.argsort(-plausible, axis=1)[:, :LIKELIEST].T
        plausible = np.take_along_axis(plausible.T, chosen, axis=0)
        chosen[plausible < plausible[0] + TEMPERATURE * np.log(NEGLIGIBLE)] = -1
        means, variances = np.zeros((2, len(chosen), *values.shape), np.float32)
        shares = np.full(chosen.shape, -np.inf, np.float32)
        for number in np.unique(chosen[chosen >= 0]):
            cells = np.nonzero(chosen == number)
            posterior = self._condition(values[cells[1]], number, spread=errors)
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
        return mean * self._scale.spread + self._scale.centre, np.sqrt(
            variance
        ) * self._scale.spread

    def _sample(self, values: Curves) -> Curves:
        seen = has_values(values, axis=1)
        return self._scale.standard(values[sample(seen, MOST_PARCELS, self._seed)])

    def _maximise(
        self, curves: Curves, group: NDArray[np.intp], weight: Curves, unseen: dict[int, Curves]
    ) -> None:
        """Estimate the components from completed curves and the covariance of what was filled."""
        numbers, sizes = np.unique(group, return_counts=True)
        means, scatters = [], []
        for number in numbers:
            members, weights = curves[group == number], weight[group == number]
            means.append(weights @ members / weights.sum())
            apart = members - means[-1]
            scatters.append((apart.T * weights) @ apart + unseen.get(number, 0))
        pooled = (
            np.sum(scatters, axis=0, dtype=float) / len(curves) + np.eye(curves.shape[1]) * 1e-4
        )
        usual = np.diag(pooled)
        lag = np.abs(self._days[:, None] - self._days) / PRIOR_DAYS
        smooth = (1 - PRIOR_NOISE) * (1 + lag) * np.exp(-lag) + PRIOR_NOISE * (lag == 0)
        trust = 0.6 * len(curves) / (len(curves) + PRIOR_PARCELS)
        correlation = trust * pooled / np.sqrt(np.outer(usual, usual)) + (1 - trust) * smooth
        covariances = []
        for scatter, size in zip(scatters, sizes, strict=True):
            deviation = np.sqrt((np.diag(scatter).clip(0) + 5 * usual) / (size + 5) + 1e-5)
            prior = correlation * np.outer(deviation, deviation)
            covariances.append((scatter + PRIOR_PARCELS * prior) / (size + PRIOR_PARCELS))
        self._means = np.array(means, np.float32)
        self._covariances = np.array(covariances, np.float32)
        self._whiteners = np.linalg.inv(np.linalg.cholesky(covariances)).astype(np.float32)
        self._log_sizes = np.log(sizes)

    def _plausibility(self, values: Curves) -> Curves:
        """[parcels, components] a quick approximation of the log probability, up to a constant.

        A parcel's departure from the component's mean is drawn straight across its gaps.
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

    def _condition(self, values: Curves, number: int, spread: bool) -> _Posterior:
        mean, covariance = self._means[number], self._covariances[number]
        parcels, dates = values.shape
        counts = np.count_nonzero(~np.isnan(values), axis=1)
        # Made-up dates, unrelated to anything, give every parcel of a batch as many observations.
        spare = max(counts.max(), 1)
        padded = np.eye(dates + spare, dtype=np.float32)
        padded[:dates, :dates] = covariance
        apart = np.pad(values - mean, ((0, 0), (0, spare)))

        solved = np.zeros_like(apart)
        distance, log_root = np.empty((2, parcels), np.float32)
        explained = np.zeros_like(values)
        left = covariance * parcels
        for rows in _batches(counts, dates if spread else 0):
            size = max(counts[rows].max(), 1)
            seen = np.argsort(np.isnan(apart[rows]), axis=1, kind="stable")[:, :size].T.copy()
            sides = apart[rows, seen][None]
            if spread:
                sides = np.concatenate([sides, padded[:dates].take(seen, axis=1)])
            lower, white = _cholesky(padded, seen, sides)
            distance[rows] = (white[0] ** 2).sum(axis=0)
            log_root[rows] = np.log(np.diagonal(lower)).sum(axis=1)
            solved[rows, seen] = _substitute_back(lower, white[0])
            if spread:
                explained[rows] = np.einsum("dsp,dsp->pd", white[1:], white[1:])
                flat = white[1:].reshape(dates, -1)
                left -= flat @ flat.T
        return _Posterior(
            mean + solved[:, :dates] @ covariance,
            _log_t(distance, counts) - log_root,
            (FREEDOM + counts) / (FREEDOM + distance),
            (np.diag(covariance) - explained).clip(0),
            left,
        )


def _log_t(distance: Curves, dates: np.ndarray) -> Curves:
    return np.log1p(distance / FREEDOM) * (-(FREEDOM + dates) / 2)


def _batches(counts: NDArray[np.intp], sides: int) -> Iterator[NDArray[np.intp]]:
    """Parcels with about as many observations, as many as keep their matrices to 8 MB."""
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
