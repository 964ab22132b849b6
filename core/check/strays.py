"""Find the parcels whose crop nobody declared.

A model that learns from one layer answers with that layer's crops: among a thousand maize
contracts, a meadow would pass for maize. Such a parcel lies far from every declared crop, and
the pretrained model names another.
"""

import numpy as np
from scipy.special import expit, logit

from .judging import LEARNT, Declarations

#: Log-odds of being a stray: a constant, per unit of remoteness, and per unit of the pretrained
#: model's log-odds. Fitted on five regions, with some crops hidden among the others.
_ODDS = (-5.8, 1.35, 0.7)
_CORE = 0.8  # share of a crop's parcels, the nearest, that set its centre
_USUAL_SPREAD = 0.3  # of the logarithm of the distance to a crop's centre
_NAMING = 0.2  # the pretrained model's probability of undeclared crops needed to name one in full


def with_strays(
    probabilities: np.ndarray,
    opinion: np.ndarray,
    points: np.ndarray,
    crop: np.ndarray,
    folds: np.ndarray,
    declared: Declarations,
) -> np.ndarray:
    """Move each parcel's chance of being a stray to the undeclared crops that `opinion` favours.

    What no crop can take is left out, so a row may add up to less than 1. `crop` is the class
    that each parcel teaches, or -1, and `points` is float[parcels, any].
    """
    local = np.flatnonzero(declared.parcels >= LEARNT)
    if not len(local):
        return probabilities
    remoteness = np.full((len(points), len(local)), np.inf, np.float32)
    for fold in np.unique(folds):
        tested = points[folds == fold]
        for column, number in enumerate(local):
            peers = np.flatnonzero((crop == number) & (folds != fold))
            if len(peers) >= LEARNT // 2:
                sample = points[peers[:: len(peers) // 1000 + 1]]
                remoteness[folds == fold, column] = _remoteness(tested, sample)
    # A crop that could not be measured in some fold may be the parcel's own.
    remoteness[np.isinf(remoteness)] = 0

    others = np.exp(opinion) * (np.arange(opinion.shape[1]) < declared.taught)
    others[:, local] = 0
    elsewhere = others.sum(axis=1)
    # The pretrained model has no say on a parcel that is nearest to a crop it does not know.
    informed = local[remoteness.argmin(axis=1)] < declared.taught
    odds = np.where(informed, logit(elsewhere.clip(1e-3, 1 - 1e-3)), 0)
    stray = expit(_ODDS[0] + _ODDS[1] * remoteness.min(axis=1) + _ODDS[2] * odds)[:, None]
    named = others / np.maximum(elsewhere, _NAMING)[:, None]
    return np.asarray((1 - stray) * probabilities + stray * named, np.float32)


def _remoteness(points: np.ndarray, peers: np.ndarray) -> np.ndarray:
    """How much farther each point is from the centre of `peers` than they are, in their spreads."""

    def logs(rows: np.ndarray) -> np.ndarray:
        return np.log(np.linalg.norm(rows - centre, axis=1) + 1e-6)

    centre = np.median(peers, axis=0)
    for _ in range(2):
        own = logs(peers)
        centre = peers[own <= np.quantile(own, _CORE)].mean(axis=0)
    own = logs(peers)
    usual = np.median(own)
    spread = np.hypot(1.48 * np.median(np.abs(own - usual)), _USUAL_SPREAD) / np.sqrt(2)
    # The peers made the centre, so they are a little nearer to it than newcomers would be.
    return np.asarray((logs(points) - usual - 1 / len(peers)) / spread)
