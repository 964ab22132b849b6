"""Predict each parcel's crop from the labels of the other parcels, some of which are wrong.

The classifier is a penalised softmax regression on the curves and the embedding, with a pretrained
model's log-probabilities as an offset. It is cross-fitted: no parcel is predicted by a fit that
saw its label. `benchmarks/checking.py` measures what each step contributes.

Everything here works on plain arrays. `allowed` is always bool[parcels, classes]: one class for a
crop, several for a group, and none for a parcel that is not to be learnt from.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from ..feedback import Feedback
from ..train.transfer import CLIP, fit_softmax, main_directions, sparing_sample, standardiser
from ..train.validation import squares

FOLDS = 8
_BLOCK_KM = 0.1
_MAX_TRAINING_PARCELS = 12_000  # This limits the time of one fit.
_COMPONENTS = 128
_WHITENING = 0.4


def spatial_folds(positions: np.ndarray) -> np.ndarray:
    """A random fold for each (longitude, latitude). Labels play no part in it.

    Parcels in one square of 100 m share a fold, so a duplicate cannot reveal a parcel's label.
    """
    blocks = squares(positions, _BLOCK_KM)
    return np.random.default_rng(0).permutation(blocks.max() + 1)[blocks] % FOLDS


def principal_components(curves: np.ndarray, embedding: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """float32[parcels, components] of the curves and embedding, fitted on the `seen` parcels.

    The components are partly whitened, because the minor ones tell similar crops apart.
    """
    rows = np.flatnonzero(seen)
    sample = rows[:: len(rows) // 5000 + 1]
    centre, scale, weight = standardiser(
        np.hstack([curves[sample], embedding[sample]]), curves.shape[1]
    )

    def scaled(part: np.ndarray) -> np.ndarray:
        features = np.hstack([curves[part], embedding[part]])
        return np.asarray(((features - centre) * scale).clip(-CLIP, CLIP) * weight)

    axes = main_directions(scaled(sample), min(_COMPONENTS, len(sample) // 4 + 1))
    axes /= ((scaled(sample) @ axes).std(axis=0) + 0.05) ** _WHITENING
    parts = np.array_split(np.arange(len(curves)), len(curves) // 4096 + 1)
    return np.concatenate([scaled(part) @ axes for part in parts])


def cross_fit(
    features: np.ndarray,
    allowed: np.ndarray,
    offset: np.ndarray,
    folds: np.ndarray,
    feedback: Feedback,
) -> np.ndarray:
    """Logits [parcels, classes], each from a fit on the labelled parcels of the other folds.

    With few labels the result stays near `offset`, and with many it follows the labels.
    """
    logits = offset.copy()
    for fold in np.unique(folds):
        rows = np.flatnonzero(allowed.any(axis=1) & (folds != fold))
        rows = rows[sparing_sample(allowed[rows].argmax(axis=1), _MAX_TRAINING_PARCELS)]
        if len(rows):
            weights, bias = fit_with_noisy_labels(features[rows], allowed[rows], offset[rows])
            logits[folds == fold] += features[folds == fold] @ weights + bias
        feedback.progress((fold + 1) / FOLDS)
    return logits


def fit_with_noisy_labels(
    features: np.ndarray, allowed: np.ndarray, offset: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and bias of `softmax(features @ weights + bias + offset)`.

    Fit twice. The first fit is strongly regularised, so it cannot memorise wrong labels. The
    second down-weights the labels that the first found unlikely.
    """
    weights, bias = fit_softmax(features, allowed, penalty=25, offset=offset, noise=0.5)
    likelihood = (softmax(features @ weights + bias + offset, axis=1) * allowed).sum(axis=1)
    trust = likelihood**2 / (likelihood**2 + 0.07**2)
    return fit_softmax(features, allowed, penalty=3, weights=trust, offset=offset)


def calibrate(logits: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Probabilities by temperature scaling, on labels of which an unknown share is wrong.

    A wrong label is taken to be any other declared crop at random. Its share is fitted too.
    """
    rows = np.flatnonzero(allowed.any(axis=1))
    rows = rows[:: len(rows) // 20_000 + 1]
    tested, truth = logits[rows].astype(float), allowed[rows]
    others = max(truth.any(axis=0).sum() - 1, 1)

    def loss(values: np.ndarray) -> float:
        scale, wrong = values
        right = (softmax(tested * scale, axis=1) * truth).sum(axis=1)
        likelihood = (1 - wrong) * right + wrong * (1 - right) / others
        # The prior keeps the scale near 1 when there are few labels.
        return float(20 * np.log(scale) ** 2 - np.log(likelihood).sum())

    scale = minimize(loss, [1, 0.05], bounds=[(0.2, 2), (1e-4, 0.6)]).x[0]
    return np.asarray(softmax(logits * np.float32(scale), axis=1))
