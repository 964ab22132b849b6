"""Folds, and what is learnt from out-of-fold predictions: a blend, and when to trust it."""

import warnings

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..constants import METRES_A_DEGREE

RELIABLE = 0.95  # the share of `ok` parcels that should be right
_BLOCKS = 30
_SMALLEST_BLOCK = 0.25  # kilometres
_PRIOR_STRENGTH = 15  # how hard a blend's weights are held to their prior, in parcels
_NEGLIGIBLE = 0.05


def squares(positions: np.ndarray, kilometres: float) -> np.ndarray:
    """The number of the square that each (longitude, latitude) lies in; its own where NaN."""
    east = positions[:, 0] * np.cos(np.radians(positions[:, 1].round()))
    cells = np.floor(np.column_stack([east, positions[:, 1]]) * METRES_A_DEGREE / 1000 / kilometres)
    keys = np.where(np.isnan(east), 1e15 + np.arange(len(east)), cells[:, 0] * 1e6 + cells[:, 1])
    return np.unique(keys, return_inverse=True)[1]


def assign_folds(
    labels: np.ndarray, positions: np.ndarray, count: int, seed: int
) -> tuple[np.ndarray, float | None]:
    """Each parcel's fold, with the classes spread evenly, and the blocks' side in kilometres.

    Neighbours look alike, so the parcels of one block share a fold. Blocks are the largest that
    leave enough of them. The side is None where the parcels have no position.
    """
    from sklearn.model_selection import StratifiedGroupKFold

    blocks, side = np.arange(len(labels)), None
    if np.isfinite(positions).any():
        for side in _SMALLEST_BLOCK * 2.0 ** np.arange(10, -1, -1):
            sizes = np.bincount(blocks := squares(positions, side))
            if len(sizes) >= min(_BLOCKS, len(labels) / 2) and sizes.max() <= len(labels) / count:
                break
        if len(sizes) < count:  # all within a stone's throw: there is nothing to keep apart
            blocks, side = np.arange(len(labels)), None
    count = min(count, int(np.bincount(labels).max()))
    folds = np.empty(len(labels), int)
    if side is None:
        order = np.random.default_rng(seed).permutation(len(labels))
        folds[order[np.argsort(labels[order], kind="stable")]] = np.arange(len(labels)) % count
        return folds, None
    with warnings.catch_warnings(action="ignore"):  # that a class has fewer parcels than folds
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        for fold, (_, rows) in enumerate(splitter.split(labels, labels, blocks)):
            folds[rows] = fold
    return np.unique(folds, return_inverse=True)[1], float(side)


def blend_weights(logits: np.ndarray, labels: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The weights under which a sum of float[methods, parcels, classes] best predicts `labels`.

    Their total sets the confidence, so this calibrates a single method too. With few parcels
    they stay near `prior`, and no amount of success on few parcels gives certainty.
    """
    count, classes = logits.shape[1:]
    doubt = 1 / (count + 2)
    targets = np.eye(classes)[labels] * (1 - doubt) + doubt / classes

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(np.tensordot(weights, logits, 1), axis=1)
        astray = weights - prior * weights.sum()
        value = (
            _PRIOR_STRENGTH * (astray**2).sum() + (weights.sum() - 1) ** 2 - (targets * logs).sum()
        )
        slope = np.tensordot(logits, np.exp(logs) - targets, 2) + 2 * (weights.sum() - 1)
        return value, slope + 2 * _PRIOR_STRENGTH * (astray - astray @ prior)

    weights = minimize(loss, prior, jac=True, bounds=[(0, 20)] * len(prior)).x
    if weights.sum() < _NEGLIGIBLE:  # nothing was learnt
        return prior * _NEGLIGIBLE
    kept = np.where(weights >= _NEGLIGIBLE * weights.sum(), weights, 0)
    return np.asarray(kept * weights.sum() / kept.sum())


def ok_threshold(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The lowest confidence, from 0.8, above which `RELIABLE` of the parcels were right.

    Where few parcels were tested, their own confidence is given some of the say.
    """
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    for threshold in np.arange(80, 100) / 100:
        above = confidence >= threshold
        expected = confidence[above].mean() if above.any() else threshold
        if (right[above].sum() + 20 * expected) / (above.sum() + 20) >= RELIABLE:
            return float(threshold)
    return 0.995


def stratified_sample(labels: np.ndarray, limit: int, seed: int = 0) -> np.ndarray:
    """The numbers of at most `limit` parcels, with the common classes thinned first."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    counts, label = np.bincount(labels), labels[order]
    rank = np.arange(len(order)) - (counts.cumsum() - counts)[label]
    return np.sort(order[np.argsort(rank / np.sqrt(counts[label]), kind="stable")[:limit]])
