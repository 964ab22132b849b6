"""A Gaussian mixture of whole curves, fitted by EM over the observed values alone.

Each component is a kind of parcel: a mean curve and a covariance between dates. A gap is filled
with its expectation given the parcel's observations. Three things differ from the textbook:

- Each parcel has its own scale of variation (Student's t), so hazy parcels do not steer the fit.
- Covariances are drawn towards a prior that is smooth in real time, which stands in for the
  parcels that a small table, a rare crop or a cloudy date lacks.
- A parcel is conditioned on its likeliest components only, which a quick approximation picks.

The settings were chosen on the series that `docs/gaps.md` names.
"""

import numpy as np
from numpy.typing import NDArray

from ..series.curves import Curves, Days, has_values, linear
from ..series.similarity import Scale, rough_groups, sample
from .gaussian import Gaussian

MAX_PARCELS = 5000  # to fit on
EM_ROUNDS = 3
DEGREES = 4  # of freedom of Student's t
PRIOR_PARCELS = 60  # the prior weighs as much as this many parcels
PRIOR_DAYS = 20  # the time scale of its correlation
PRIOR_NOISE = 0.06  # the share of its variance that belongs to one date alone
MAX_COMPONENTS = 3  # that one parcel is conditioned on
NEGLIGIBLE = 0.05  # A component is skipped below this share of the likeliest one's weight.
TEMPERATURE = 3  # This softens the components' weights, which are otherwise overconfident.
COVARIANCE_PARCELS = 32  # of a component, from which EM estimates the covariance of its gaps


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
            start, gaps = self._first_guess(values)
            group = self._approximate_log_probability(start, gaps).argmax(axis=0)
            gap_covariances = {}
            for number in np.unique(group).tolist():
                component, rows = self._components[number], group == number
                curves[rows], distance = component.condition(start[rows], gaps[rows])
                weight[rows] = _weight(distance, (1 - gaps[rows]).sum(axis=1))
                some = gaps[sample(rows, COVARIANCE_PARCELS, seed)]
                gap_covariances[number] = component.mean_gap_covariance(some) * rows.sum()
            self._maximise(curves, group, weight, gap_covariances)

    def __call__(self, values: Curves) -> Curves:
        """The expected curves of these parcels."""
        return self.estimate(values, errors=False)[0]

    def estimate(self, values: Curves, errors: bool = True) -> tuple[Curves, Curves]:
        """The expected curves, and their standard errors if asked for."""
        start, gaps = self._first_guess(self._scale.standard(values))
        counts = (1 - gaps).sum(axis=1)
        scores = self._approximate_log_probability(start, gaps)
        chosen = np.argsort(-scores, axis=0)[:MAX_COMPONENTS]
        scores = np.take_along_axis(scores, chosen, axis=0)
        chosen[scores < scores[0] + TEMPERATURE * np.log(NEGLIGIBLE)] = -1
        means = np.zeros((len(chosen), *values.shape), np.float32)
        variances = np.zeros(means.shape if errors else 0, np.float32)
        shares = np.full(chosen.shape, -np.inf, np.float32)
        for number in np.unique(chosen[chosen >= 0]).tolist():
            rank, rows = np.nonzero(chosen == number)
            component, missing = self._components[number], gaps[rows]
            means[rank, rows], distance = component.condition(start[rows], missing)
            likelihood = _log_t(distance, component.log_root(missing), counts[rows])
            shares[rank, rows] = likelihood + self._log_sizes[number]
            if errors:
                weight = _weight(distance, counts[rows])
                variances[rank, rows] = component.gap_variances(missing) / weight[:, None]
        shares = np.exp((shares - shares.max(axis=0)) / TEMPERATURE)
        shares /= shares.sum(axis=0)
        mean = np.einsum("cp,cpd->pd", shares, means)
        if errors:
            variances = np.einsum("cp,cpd->pd", shares, variances + (means - mean) ** 2)
        scale = self._scale
        return mean * scale.spread + scale.centre, np.asarray(np.sqrt(variances) * scale.spread)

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
        self._components = list(map(Gaussian, means, covariances))
        self._log_sizes = np.log(sizes, dtype=np.float32)
        self._typical = curves.mean(axis=0)

    def _first_guess(self, values: Curves) -> tuple[Curves, Curves]:
        """Roughly completed curves, and their gaps as ones.

        A parcel's departure from the typical curve is interpolated linearly across its gaps.
        """
        departures = linear(values - self._typical, self._days)
        departures[np.isnan(departures[:, 0])] = 0  # These parcels were never seen.
        return self._typical + departures, np.isnan(values).astype(np.float32)

    def _approximate_log_probability(self, curves: Curves, gaps: Curves) -> Curves:
        """[components, parcels] a quick approximation of the log probability, up to a constant."""
        seen = 1 - gaps
        counts = seen.sum(axis=1)
        rows = [_log_t(*c.rough_distances(curves, seen), counts) for c in self._components]
        return np.stack(rows) + self._log_sizes[:, None]


def _log_t(distance: Curves, log_root: Curves, counts: Curves) -> Curves:
    """The log density of Student's t for `counts` observations, up to a constant."""
    return np.asarray(np.log1p(distance / DEGREES) * (-(DEGREES + counts) / 2) - log_root)


def _weight(distance: Curves, counts: Curves) -> Curves:
    """The inverse of each parcel's own scale of variance."""
    return np.asarray((DEGREES + counts) / (DEGREES + distance))
