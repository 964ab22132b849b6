"""The default way to fill gaps: the mix of methods that best recovers hidden observations."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from itertools import product

import numpy as np

from . import network
from .curves import Curves, Days, Mask, least_squares, linear
from .hiding import cloudy_runs
from .likeness import sample
from .mixture import Mixture

FEWEST_PARCELS = 20  # to learn from
TESTED_PARCELS = 400
STIFFNESS = 20  # days
CONVINCING = 2.5  # standard errors by which a mix must beat straight lines
NAMES = ("linear", "least-squares", "gmm", "network")


class Blend:
    """Fitted to float32[variables, parcels, dates] with NaN in the gaps.

    `weights` is [variables, NAMES]. `errors` is [variables, 2]: the mean absolute error of the mix
    and of straight lines on the hidden observations, NaN if none could be hidden.
    """

    def __init__(
        self, cube: Curves, days: Days, seed: int, pool: Executor, progress: Callable[[float], None]
    ) -> None:
        self._days = days
        trial = cube[:, sample(~np.isnan(cube).all(axis=(0, 2)), network.MOST_PARCELS, seed)]
        parcels = trial.shape[1]
        tested = sample(np.ones(parcels, bool), TESTED_PARCELS, seed)
        truth = trial[:, tested]
        seen = ~np.isnan(truth)
        hidden = seen & cloudy_runs(
            seen.any(axis=0), days, np.random.default_rng(seed), 2, (10, 45)
        )
        hidden &= (seen & ~hidden).any(axis=2, keepdims=True)
        trial[:, tested] = left = np.where(hidden, np.nan, truth)

        methods = 2
        fit = partial(Mixture, days=days, seed=seed)
        if parcels >= FEWEST_PARCELS:
            methods = len(NAMES)
            mixtures = pool.map(fit, trial)
            # Where most parcels were tested, the mixture misses what was hidden: fit it again.
            final = pool.map(fit, cube) if parcels < 10 * TESTED_PARCELS else None
            self._network = network.Network(trial, days, seed + 1, progress)
            self._mixtures = list(mixtures)
        estimates = np.stack(
            [
                self._estimate(left, np.tile(one, (len(cube), 1)))
                for one in np.eye(len(NAMES))[:methods]
            ],
            axis=-1,
        )
        choices = [_choose(*variable) for variable in zip(estimates, truth, hidden, strict=True)]
        self.weights = np.array([np.pad(w, (0, len(NAMES) - methods)) for w, _ in choices])
        self.errors = np.array([errors for _, errors in choices])
        if parcels >= FEWEST_PARCELS and final:
            self._mixtures = list(final)

    def __call__(self, cube: Curves) -> Curves:
        """The estimated curves of these parcels."""
        return self._estimate(cube, self.weights)

    def _estimate(self, cube: Curves, weights: Curves) -> Curves:
        *single, learnt = weights.astype(np.float32).T
        mix = self._network(cube) * learnt[:, None, None] if learnt.any() else np.zeros_like(cube)
        for number, (straight, smooth, mixed) in enumerate(zip(*single, strict=True)):
            if straight:
                mix[number] += straight * linear(cube[number], self._days)
            if smooth:
                mix[number] += smooth * least_squares(cube[number], self._days, STIFFNESS)
            if mixed:
                mix[number] += mixed * self._mixtures[number](cube[number])
        return mix


def _choose(estimates: Curves, truth: Curves, hidden: Mask) -> tuple[Curves, tuple[float, float]]:
    """The best weights, in fifths, for [parcels, dates, methods] estimates; and their errors."""
    fifths = product(range(5, -1, -1), repeat=estimates.shape[-1])
    mixes = np.array([mix for mix in fifths if sum(mix) == 5]) / 5  # the first is linear alone
    if not hidden.any():
        return mixes[0], (np.nan, np.nan)
    errors = np.abs(estimates[hidden] @ mixes.T - truth[hidden][:, None])
    best = errors.mean(axis=0).argmin()
    # A parcel's errors come together, so the parcels are the independent trials.
    parcel = np.unique(np.nonzero(hidden)[0], return_inverse=True)[1]
    gains = np.bincount(parcel, errors[:, 0] - errors[:, best])
    if len(gains) < 3 or gains.sum() <= CONVINCING * gains.std(ddof=1) * np.sqrt(len(gains)):
        best = 0
    return mixes[best], (errors[:, best].mean(), errors[:, 0].mean())
