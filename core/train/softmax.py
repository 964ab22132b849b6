"""Penalised softmax regression that tolerates wrong labels.

`allowed` is always bool[parcels, classes]: one class for a crop, several where only the group is
known, and none for a parcel without a label.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

PENALTY = 3  # on the squared weights. The reference sets do about as well with 1.
_LOWEST_LOGIT = -25  # Lower ones would lead to denormal numbers, which are very slow to multiply.
_RARE = 15  # labels of a crop; among many fewer, a wrong one cannot be told from a surprise


def fit_softmax(
    points: np.ndarray,
    allowed: np.ndarray,
    penalty: float = PENALTY,
    *,
    weights: np.ndarray | None = None,
    offset: np.ndarray | float = 0.0,
    noise: float = 0.01,
    start: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and bias of `softmax(points @ weights + bias + offset)`, which tolerates bad labels.

    Each label is taken to be random with the chance `noise`, so one that cannot be right stops
    pulling. `start` is an earlier result to go on from.
    """
    count, classes = allowed.shape
    design = np.column_stack([points, np.full(count, 2, np.float32)]).astype(np.float32)
    share = np.ones(count, np.float32) if weights is None else weights.astype(np.float32)
    # Steps are scaled to each column's spread, which cuts the iterations several times.
    step = 1 / np.sqrt(0.02 * share @ design**2 + penalty)
    # Arrays are [classes, parcels], because sums over a short last axis are slow.
    offsets = np.ascontiguousarray(np.broadcast_to(offset, allowed.shape).T, np.float32)
    label, parcel = np.nonzero(allowed.T)
    cells = label * count + parcel

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        matrix = flat.reshape(classes, -1) * step
        odds = matrix.astype(np.float32) @ design.T
        odds += offsets
        odds -= odds.max(axis=0)
        np.exp(np.maximum(odds, _LOWEST_LOGIT, out=odds), out=odds)
        total, fitting = odds.sum(axis=0), odds.take(cells)
        right = np.bincount(parcel, fitting, count) / total
        likelihood = right + noise / classes
        pull = share / (likelihood * total)
        odds *= (pull * right).astype(np.float32)
        odds.reshape(-1)[cells] -= fitting * pull[parcel]
        value = penalty / 2 * (matrix**2).sum() - share @ np.log(likelihood)
        return value, ((odds @ design + penalty * matrix) * step).ravel()

    first = np.zeros((classes, design.shape[1]))
    if start:
        first = np.column_stack([start[0].T, start[1] / 2]) / step
    # With many labels, the last thousandth of the loss changes no accuracy and doubles the time.
    options = {"maxiter": 80, "ftol": float(np.clip(count * 1e-7, 1e-5, 1e-3))}
    found = minimize(loss, first.ravel(), jac=True, method="L-BFGS-B", options=options)
    matrix = (found.x.reshape(classes, -1) * step).T.astype(np.float32)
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
    first = None
    if trust.min() < 0.9:
        first = fit_softmax(points, allowed, 25, weights=weights, offset=offset, noise=0.5)
        likelihood = (softmax(points @ first[0] + first[1] + offset, axis=1) * allowed).sum(axis=1)
        trust = np.maximum(trust, likelihood**2 / (likelihood**2 + 0.07**2))
    return fit_softmax(points, allowed, weights=weights * trust, offset=offset, start=first)


def calibration(logits: np.ndarray, allowed: np.ndarray) -> float:
    """The factor on held-out logits that fits their labels best: temperature scaling.

    An unknown share of the labels is taken to be any other labelled crop, at random.
    """
    rows = np.flatnonzero(allowed.any(axis=1))
    rows = rows[:: len(rows) // 5000 + 1]
    tested, truth = logits[rows].astype(float), allowed[rows]
    tested -= tested.max(axis=1, keepdims=True)
    others = max(truth.any(axis=0).sum() - 1, 1)

    def loss(values: np.ndarray) -> float:
        scale, wrong = values
        odds = np.exp(tested * scale)
        right = np.einsum("pc,pc->p", odds, truth) / odds.sum(axis=1)
        likelihood = (1 - wrong) * right + wrong * (1 - right) / others
        # The priors keep the factor near 1, and the share near 0, when there are few labels.
        return float(20 * np.log(scale) ** 2 + 20 * wrong - np.log(likelihood).sum())

    return float(minimize(loss, [1, 0.05], bounds=[(0.2, 2), (1e-4, 0.6)]).x[0])
