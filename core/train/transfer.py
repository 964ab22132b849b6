"""A new linear head on a frozen encoder, which a handful of parcels is enough to fit."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

CURVE_WEIGHT = 0.3  # the curves' total spread, against that of the embedding, is set by this
_REFERENCE_WIDTH = 300
CLIP = 4  # standard deviations: a missed cloud must not outweigh a season
ENOUGH = 25  # labelled parcels of a class past which unlabelled ones add nothing
_DIRECTIONS = 48
_REACH = 1.15  # times a class's radius
_ROUNDS = 5


def standardiser(features: np.ndarray, curves: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(centre, scale, weight): use `((features - centre) * scale).clip(-CLIP, CLIP) * weight`.

    The first `curves` columns are brought to one spread; the embedding keeps its own geometry.
    """
    spread = features.std(axis=0)
    scale, weight = 1 / (spread + 0.05 * spread[:curves].mean() + 1e-6), np.ones_like(spread)
    weight[:curves] = CURVE_WEIGHT * np.sqrt(_REFERENCE_WIDTH / curves)
    weight[curves:] = 1 / scale[curves:]
    return features.mean(axis=0), scale, weight


def main_directions(points: np.ndarray, count: int) -> np.ndarray:
    """float[features, at most count]: the principal axes of centred points."""
    return np.linalg.eigh(points.T @ points)[1][:, ::-1][:, :count].copy()


def sparing_sample(labels: np.ndarray, most: int, seed: int = 0) -> np.ndarray:
    """The numbers of at most that many parcels, with the common classes thinned first."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    counts, label = np.bincount(labels), labels[order]
    rank = np.arange(len(order)) - (counts.cumsum() - counts)[label]
    return np.sort(order[np.argsort(rank / np.sqrt(counts[label]), kind="stable")[:most]])


def adopt(
    points: np.ndarray, labels: np.ndarray, unlabelled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Let unlabelled parcels show how each thinly labelled class varies in this region.

    Returns the points, labels and weights to learn from. A parcel is adopted only within reach
    of a class's labelled ones, so that crops which nobody labelled do not pull the classes away.
    """
    counts = np.bincount(labels)
    if counts.min() >= ENOUGH or not len(unlabelled):
        return points, labels, np.ones(len(labels))
    both = np.concatenate([points, unlabelled])
    axes = main_directions(both - both.mean(axis=0), _DIRECTIONS)
    own, others = points @ axes, unlabelled @ axes
    centres = _centres(own, labels)
    left_out = (counts / np.maximum(counts - 1, 1))[labels]
    squares = ((own - centres[labels]) ** 2).sum(axis=1) * left_out**2
    radius = np.sqrt((np.bincount(labels, squares) + 3 * squares.mean()) / (counts + 3))

    near, guess = np.zeros(len(others), bool), np.zeros(len(others), int)
    for _ in range(_ROUNDS):
        known = np.concatenate([own, others[near]]), np.concatenate([labels, guess[near]])
        guess = _discriminant(*known, others, shrinkage=0.3 if near.any() else 0.5)
        near = np.linalg.norm(others - centres[guess], axis=1) < _REACH * radius[guess]
    adopted = np.bincount(guess[near], minlength=len(counts))
    weight = np.minimum(np.maximum(ENOUGH - counts, 0) / np.maximum(adopted, 1), 1)
    near &= weight[guess] > 0
    return (
        np.concatenate([points, unlabelled[near]]),
        np.concatenate([labels, guess[near]]),
        np.concatenate([np.ones(len(labels)), weight[guess[near]]]),
    )


def fit_softmax(
    points: np.ndarray,
    allowed: np.ndarray,
    penalty: float,
    *,
    weights: np.ndarray | None = None,
    offset: np.ndarray | float = 0.0,
    noise: float = 0.01,
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and bias of `softmax(points @ weights + bias + offset)`, which tolerates bad labels.

    `allowed` is bool[parcels, classes]: several classes where only the group is known. Each label
    is taken to be random with the chance `noise`, so one that cannot be right stops pulling.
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


def _centres(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    members = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    return members.T @ points / members.sum(axis=0)[:, None]


def _discriminant(
    points: np.ndarray, labels: np.ndarray, others: np.ndarray, shrinkage: float
) -> np.ndarray:
    """The class of each of `others` by linear discriminant analysis, all classes equally likely."""
    centres = _centres(points, labels)
    residuals = points - centres[labels]
    within = residuals.T @ residuals / len(points)
    sphere = (np.trace(within) / len(within) + 1e-6) * np.eye(len(within))
    axes = np.linalg.solve((1 - shrinkage) * within + shrinkage * sphere, centres.T)
    return np.asarray((others @ axes - (centres.T * axes).sum(axis=0) / 2).argmax(axis=1))
