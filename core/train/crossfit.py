"""Predict each parcel's crop from a model's answer and the labels of the other parcels.

This is the classifier behind `refine` and `check`: a softmax regression in a `Space`, with the
model's log-probabilities as an offset. With few labels it stays near the model, and with many it
follows the labels. It is cross-fitted, so no parcel is predicted by a fit that saw its label.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ..feedback import Feedback
from ..series.similarity import sample
from ..threads import in_threads
from .softmax import calibration, fit_with_noisy_labels
from .validation import squares, stratified_sample

#: With many labels, fewer folds save time, and each fit still has enough labels to learn from.
_FOLDS, _FOLDS_OF_MANY, _MANY_LABELS = 8, 4, 8000
_BLOCK_KM = 0.1
_MAX_TRAINING_PARCELS = 12_000  # This limits the time of one fit.
_PSEUDO_LABELS = 30  # of each crop
#: How many labels those of a labelled crop are worth. With 3, one round of review could still move
#: the boundary between wheat and barley far enough to double the errors.
_PSEUDO_WORTH = 10
#: While no more crops than this are labelled, the model's mistakes on them do not lower the weight
#: of its other crops. Nothing else would keep those crops on the map.
FEW_CROPS = 3
_IMPOSSIBLE = -30  # as a logit


def spatial_folds(positions: np.ndarray, labels: int = 0) -> np.ndarray:
    """A random fold for each (longitude, latitude). Only the number of `labels` matters.

    Parcels in one square of 100 m share a fold, so a duplicate cannot reveal a parcel's label.
    """
    blocks = squares(positions, _BLOCK_KM)
    count = _FOLDS if labels < _MANY_LABELS else _FOLDS_OF_MANY
    return np.random.default_rng(0).permutation(blocks.max() + 1)[blocks] % count


@dataclass(frozen=True)
class CrossFit:
    """Each parcel's probabilities, and the fit on all the labels.

    That fit is `softmax(scale * (points @ weights + bias + offset))`.
    """

    probabilities: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    scale: float


@dataclass(frozen=True)
class Problem:
    """What is known of each parcel."""

    points: np.ndarray  # float32[parcels, components]
    allowed: np.ndarray  # bool[parcels, classes], as in `fit_softmax`
    offset: np.ndarray  # float32[parcels, classes]
    folds: np.ndarray
    #: How many of the classes the model knows. Any other needs a label before it is predicted.
    n_pretrained: int
    #: bool[parcels]: the label is the user's own decision, so it is never taken for a mistake.
    certain: np.ndarray
    #: int[parcels]: the model's class where that may stand in for a label, or else -1.
    pseudo_label: np.ndarray

    def solve(self, feedback: Feedback) -> CrossFit:
        labelled = self.allowed.any(axis=1)
        folds = [*np.unique(self.folds[labelled]), -1]  # The last fit leaves nothing out.
        fits = in_threads(self._fit_without, folds, feedback, numerical=True)
        logits = self.offset.copy()
        for fold, (weights, bias) in zip(folds, fits, strict=True):
            rows = ~labelled if fold < 0 else labelled & (self.folds == fold)
            logits[rows] += self.points[rows] @ weights + bias
        scale = calibration(logits, self.allowed)
        return CrossFit(softmax(logits * np.float32(scale), axis=1), *fits[-1], scale)

    def _fit_without(self, fold: int) -> tuple[np.ndarray, np.ndarray]:
        classes = np.arange(self.allowed.shape[1])
        rows = np.flatnonzero(self.allowed.any(axis=1) & (self.folds != fold))
        # The user's decisions count as a rare class, so that thinning spares them.
        strata = np.where(self.certain[rows], len(classes), self.allowed[rows].argmax(axis=1))
        rows = rows[stratified_sample(strata, _MAX_TRAINING_PARCELS)]
        counts = self.allowed[rows].sum(axis=0)
        unknown = (classes >= self.n_pretrained) & (counts == 0)
        barred = np.where(unknown, _IMPOSSIBLE, 0).astype(np.float32)
        if not len(rows):
            return np.zeros((self.points.shape[1], len(classes)), np.float32), barred

        # Labels of a few crops would spread over the whole map, and a few odd parcels would move a
        # good boundary. So each crop is also represented by parcels of which the model is sure.
        # Their weight falls where labelled parcels show the model to be wrong when it is sure.
        free = np.where(self.allowed.any(axis=1), -1, self.pseudo_label)
        extra = np.concatenate([sample(free == n, _PSEUDO_LABELS) for n in classes])
        said = self.pseudo_label[rows, None] == classes
        mistakes = (said & ~self.allowed[rows]).sum(axis=0)
        accuracy = 1 - mistakes.sum() / (said.sum() + 2) if (counts > 0).sum() > FEW_CROPS else 1
        worth = np.where(counts > 0, _PSEUDO_WORTH, 0.5 * np.median(counts[counts > 0]))
        weight = np.minimum(worth / _PSEUDO_LABELS, 1) * accuracy**3 / (1 + mistakes**2 / 4)
        both = np.concatenate([rows, extra])
        weights, bias = fit_with_noisy_labels(
            self.points[both],
            self.allowed[both] | (free[both, None] == classes),
            self.offset[both] + barred,
            np.concatenate([np.ones(len(rows)), weight[free[extra]]]),
            np.concatenate([self.certain[rows], np.ones(len(extra), bool)]),
        )
        return weights, bias + barred
