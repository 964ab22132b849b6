"""Find the parcels whose crop nobody in the layer declared.

A classifier fitted to one layer can only answer with that layer's crops: among a thousand maize
contracts, a meadow would pass for maize. Such a parcel is an outlier for every declared crop, and
the pretrained model gives it another crop. A logistic regression combines these two signs.
"""

import numpy as np
from scipy.special import expit, logit

from ..train.classes import MIN_LOCAL_PARCELS, Classes

#: The log-odds of an undeclared crop: the intercept, and a weight for each column of `signs`.
#: `python benchmarks/checking.py coefficients` fits them, on Denmark and Brabant.
COEFFICIENTS = (-3.51, 3.54, 0.43)
#: An outlier is given the undeclared crops in full once their probability reaches this.
_MIN_TO_NAME = 0.2


def with_undeclared_crops(
    probabilities: np.ndarray,
    prior: np.ndarray,
    features: np.ndarray,
    allowed: np.ndarray,
    folds: np.ndarray,
    declared: Classes,
) -> np.ndarray:
    """Move each parcel's chance of an undeclared crop to the classes that `prior` favours.

    `prior` has the pretrained log-probabilities. Where they favour no undeclared crop, that chance
    goes to no class, so a row may add up to less than 1. `allowed` is as in `fit_softmax`.
    """
    if not declared.is_local.any():
        return probabilities
    pretrained = np.arange(len(declared.classes)) < declared.n_pretrained
    others = np.exp(prior) * (pretrained & ~declared.is_local)
    found = signs(others.sum(axis=1), features, allowed, folds, declared)
    chance = expit(COEFFICIENTS[0] + found @ COEFFICIENTS[1:])[:, None]
    others /= np.maximum(others.sum(axis=1, keepdims=True), _MIN_TO_NAME)
    return np.asarray((1 - chance) * probabilities + chance * others, np.float32)


def signs(
    undeclared: np.ndarray,
    features: np.ndarray,
    allowed: np.ndarray,
    folds: np.ndarray,
    declared: Classes,
) -> np.ndarray:
    """float[parcels, 2]: the outlier score for the nearest declared crop, and a log-odds.

    The log-odds is that of `undeclared`, the pretrained model's probability of the other crops.
    """
    local = np.flatnonzero(declared.is_local)
    crop = np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), -1)
    # The score stays 0 for a crop with too few parcels in a fold, since it may be the right one.
    scores = np.zeros((len(features), len(local)), np.float32)
    for fold in np.unique(folds):
        tested = features[folds == fold]
        for column, number in enumerate(local):
            peers = np.flatnonzero((crop == number) & (folds != fold))
            if len(peers) >= MIN_LOCAL_PARCELS // 2:
                sample = features[peers[:: len(peers) // 1000 + 1]]
                scores[folds == fold, column] = _outlier_score(tested, sample)
    # The pretrained model is ignored where the nearest crop is one that it does not know.
    known = local[scores.argmin(axis=1)] < declared.n_pretrained
    odds = np.where(known, logit(undeclared.clip(1e-3, 1 - 1e-3)), 0)
    return np.column_stack([scores.min(axis=1), odds])


def _outlier_score(points: np.ndarray, peers: np.ndarray) -> np.ndarray:
    """The logarithm of each point's distance to the median of `peers`, over their usual one."""
    centre = np.median(peers, axis=0)
    distance, usual = (np.linalg.norm(rows - centre, axis=1) + 1e-6 for rows in (points, peers))
    return np.asarray(np.log(distance / np.median(usual)))
