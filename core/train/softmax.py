"""Penalised softmax regression that tolerates wrong labels.

`allowed` is always bool[parcels, classes]: one class for a crop, several where only the group is
known, and none for a parcel without a label.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

PENALTY = 3  # on the squared weights. The reference sets do about as well with 1.
_RARE = 15  # labels of a crop; among many fewer, a wrong one cannot be told from a surprise


def fit_softmax(
    points: np.ndarray,
    allowed: np.ndarray,
    penalty: float = PENALTY,
    *,
    weights: np.ndarray | None = None,
    offset: np.ndarray | float = 0.0,
    noise: float = 0.01,
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and bias of `softmax(points @ weights + bias + offset)`, which tolerates bad labels.

    Each label is taken to be random with the chance `noise`, so one that cannot be right stops
    pulling.
    """
    count, classes = allowed.shape
    # Steps are scaled to each column's spread, which cuts the iterations several times.
    design = np.column_stack([points, np.full(count, 2, np.float32)]).astype(np.float32)
    share = np.ones(count, np.float32) if weights is None else weights.astype(np.float32)
    step = 1 / np.sqrt(0.02 * share @ design**2 + penalty)[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        matrix = flat.reshape(-1, classes) * step
        p = softmax(design @ matrix.astype(np.float32) + offset, axis=1)
        fitting = p * allowed
        right = fitting.sum(axis=1, keepdims=True)
        likelihood = right + noise / classes
        slope = (p * right - fitting) * (share[:, None] / likelihood)
        value = penalty / 2 * (matrix**2).sum() - share @ np.log(likelihood[:, 0], dtype=float)
        return value, ((design.T @ slope + penalty * matrix) * step).ravel()

    start = np.zeros(design.shape[1] * classes)
    found = minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 80, "ftol": 1e-5}
    )
    matrix = (found.x.reshape(-1, classes) * step).astype(np.float32)
    return matrix[:-1], 2 * matrix[-1]


def fit_with_noisy_labels(
    points: np.ndarray,
    allowed: np.ndarray,
    offset: np.ndarray,
    weights: np.ndarray,
    certain: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit twice. The first fit is strongly regularised, so it cannot memorise wrong labels.

    The second down-weights the labels that the first found unlikely, unless they are `certain` or
    their crop has few labels.
    """
    counts = allowed.sum(axis=0)[allowed.argmax(axis=1)]
    trust = np.where(certain, 1, 1 / (1 + (counts / _RARE) ** 4))
    if trust.min() < 0.9:
        matrix, bias = fit_softmax(points, allowed, 25, weights=weights, offset=offset, noise=0.5)
        likelihood = (softmax(points @ matrix + bias + offset, axis=1) * allowed).sum(axis=1)
        trust = np.maximum(trust, likelihood**2 / (likelihood**2 + 0.07**2))
    return fit_softmax(points, allowed, weights=weights * trust, offset=offset)


def calibration(logits: np.ndarray, allowed: np.ndarray) -> float:
    """The factor on held-out logits that fits their labels best: temperature scaling.

    An unknown share of the labels is taken to be any other labelled crop, at random.
    """
    rows = np.flatnonzero(allowed.any(axis=1))
    rows = rows[:: len(rows) // 20_000 + 1]
    tested, truth = logits[rows].astype(float), allowed[rows]
    others = max(truth.any(axis=0).sum() - 1, 1)

    def loss(values: np.ndarray) -> float:
        scale, wrong = values
        right = (softmax(tested * scale, axis=1) * truth).sum(axis=1)
        likelihood = (1 - wrong) * right + wrong * (1 - right) / others
        # The priors keep the factor near 1, and the share near 0, when there are few labels.
        return float(20 * np.log(scale) ** 2 + 20 * wrong - np.log(likelihood).sum())

    return float(minimize(loss, [1, 0.05], bounds=[(0.2, 2), (1e-4, 0.6)]).x[0])
