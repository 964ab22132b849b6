"""The default way to fill gaps: the mix of methods that best recovers hidden observations."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from itertools import chain, product, repeat

import numpy as np

from ..series.curves import Curves, Days, Mask, has_values, least_squares, linear
from ..series.similarity import sample
from . import network
from .hiding import held_out
from .mixture import Mixture

NETWORK_PARCELS = 150  # fewer teach it too little
TESTED_PARCELS = 400
SMALL_TABLE_TRIALS = 4  # one trial of a few parcels would leave the choice to chance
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
        rng = np.random.default_rng(seed)
        held = has_values(cube, axis=2)
        some = sample(np.logical_or.reduce(held), network.MOST_PARCELS, seed)
        trial = cube[:, np.union1d(some, held.argmax(axis=1))]  # with a rare variable too
        tested = sample(np.ones(trial.shape[1], bool), TESTED_PARCELS, seed)
        truth = trial[:, tested]
        large = trial.shape[1] >= NETWORK_PARCELS
        alone = np.eye(len(NAMES))[: None if large else -1]
        hidden, misses = [], []
        for _ in range(1 if large else SMALL_TABLE_TRIALS):
            hidden.append(held_out(truth, days, rng, 2, (10, 45)))
            trial[:, tested] = left = np.where(hidden[-1], np.nan, truth)
            mixtures = pool.map(partial(Mixture, days=days, seed=seed), trial)
            if large:
                self._network = network.Network(trial, days, seed + 1, progress)
            self._mixtures = list(mixtures)
            each = [self._estimate(left, np.tile(one, (len(cube), 1))) for one in alone]
            misses.append(np.stack(each, axis=-1) - truth[..., None])
        choices = list(map(_choose, np.concatenate(misses, axis=2), np.concatenate(hidden, axis=2)))
        self.weights = np.array([weights for weights, _ in choices]) @ alone
        self.errors = np.array([errors for _, errors in choices])
        # Go on with what was hidden too, and longest for the variable that matters most.
        list(pool.map(Mixture.refine, self._mixtures, cube, chain([5], repeat(1))))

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


def _choose(misses: Curves, hidden: Mask) -> tuple[Curves, tuple[float, float]]:
    """The best weights, in fifths, given each method's [parcels, cells, methods] errors."""
    fifths = product(range(5, -1, -1), repeat=misses.shape[-1])
    mixes = np.array([mix for mix in fifths if sum(mix) == 5]) / 5  # the first is linear alone
    if not hidden.any():
        return mixes[0], (np.nan, np.nan)
    errors = np.abs(misses[hidden] @ mixes.T)
    best = errors.mean(axis=0).argmin()
    # A parcel's errors come together, so the parcels are the independent trials.
    parcel = np.unique(np.nonzero(hidden)[0], return_inverse=True)[1]
    gains = np.bincount(parcel, errors[:, 0] - errors[:, best])
    if len(gains) < 3 or gains.sum() <= CONVINCING * gains.std(ddof=1) * np.sqrt(len(gains)):
        best = 0
    return mixes[best], (errors[:, best].mean(), errors[:, 0].mean())
