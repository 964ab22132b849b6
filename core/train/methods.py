"""The classifiers that need no PyTorch. To add one, write a function and list it in `METHODS`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..learn.model import OPSET
from ..learn.runtime import Session
from .graphs import INPUT, ML_OPSET, Graph
from .transfer import CLIP, adopt, fit_softmax, sparing_sample, standardiser

TREES = 200
MOST_LEAVES = 512  # of a tree; more make the model file large for little gain
MOST_SUPPORT = 4000  # parcels that an SVM is fitted on, since its cost grows with their square
MOST_TUNED = 900  # parcels on which a penalty is chosen
MOST_NEIGHBOURS = 20_000
_FLOOR = 0.01  # added to shares of votes, in which 0 does not mean impossible


@dataclass(frozen=True)
class Lesson:
    """What a method learns from.

    `features` is float32[parcels, numbers], of which the first `curves` are the grid and the rest
    an embedding. `labels` numbers the classes from 0, and each of them occurs.
    """

    features: np.ndarray
    labels: np.ndarray
    curves: int
    unlabelled: np.ndarray
    random_features: int = 0
    seed: int = 0

    @property
    def grid(self) -> np.ndarray:
        return self.features[:, : self.curves]

    @property
    def targets(self) -> np.ndarray:
        """bool[parcels, classes]."""
        return self.labels[:, None] == np.arange(self.labels.max() + 1)


@dataclass(frozen=True)
class Head:
    """A fitted classifier: `graft` adds the steps from features to logits to a graph.

    `direct` gives the same logits without a graph, where one is slow to build.
    """

    graft: Callable[[Graph, str], str]
    direct: Callable[[np.ndarray], np.ndarray] | None = None

    def logits(self, features: np.ndarray) -> np.ndarray:
        if self.direct:
            return self.direct(features)
        graph = Graph(features.shape[1])
        session = Session(graph.finish({"logits": self.graft(graph, INPUT)}))
        parts = np.array_split(features, len(features) // 512 + 1)
        return np.concatenate([session.run(part[:, None])["logits"] for part in parts])


class _Scaled:
    """The first `width` features, brought to comparable spreads, in NumPy and in a graph."""

    def __init__(self, lesson: Lesson, width: int) -> None:
        self._width = width
        self._centre, self._scale, self._weight = standardiser(
            lesson.features[:, :width], lesson.curves
        )

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scaled = (features[:, : self._width] - self._centre) * self._scale
        return np.asarray(scaled.clip(-CLIP, CLIP) * self._weight)

    def graft(self, graph: Graph, features: str) -> str:
        values = graph.op("Sub", _first(graph, features, self._width), self._centre)
        values = graph.op("Clip", graph.op("Mul", values, self._scale), -1.0 * CLIP, 1.0 * CLIP)
        return graph.op("Mul", values, self._weight)


def transfer(lesson: Lesson) -> Head:
    scaled = _Scaled(lesson, lesson.features.shape[1])
    points, labels, weights = adopt(
        scaled(lesson.features), lesson.labels, scaled(lesson.unlabelled)
    )
    allowed = labels[:, None] == np.arange(labels.max() + 1)
    return _layers(scaled, [fit_softmax(points, allowed, 2.0, weights=weights)])


def mlp(lesson: Lesson) -> Head:
    from sklearn.neural_network import MLPClassifier

    scaled, count = _Scaled(lesson, lesson.curves), len(lesson.labels)
    batch = min(count, 128)
    epochs = int(np.clip(1500 * batch / count, 20, 200))
    network = MLPClassifier(
        (128,), alpha=2 * batch / count, batch_size=batch, learning_rate_init=0.003, max_iter=epochs
    ).set_params(random_state=lesson.seed)
    network.fit(scaled(lesson.features), lesson.labels)
    layers = list(zip(network.coefs_, network.intercepts_, strict=True))
    if network.n_outputs_ == 1:  # two classes share one output
        layers[-1] = (layers[-1][0] * [-0.5, 0.5], layers[-1][1] * [-0.5, 0.5])
    return _layers(scaled, layers)


def least_squares(lesson: Lesson) -> Head:
    """One against all, with the ridge penalty that leave-one-out finds best."""
    from sklearn.linear_model import Ridge, RidgeCV

    scaled, layers = _Scaled(lesson, lesson.curves), []
    points = scaled(lesson.features)
    if width := lesson.random_features:
        rng = np.random.default_rng(lesson.seed)
        weights = rng.standard_normal((lesson.curves, width), np.float32)
        spread = (points @ weights).std() + 1e-6
        layers = [(weights / spread, rng.standard_normal(width, np.float32))]
        points = np.maximum(points @ layers[0][0] + layers[0][1], 0)
    targets = np.where(lesson.targets, np.float32(4), np.float32(-4))
    rows = sparing_sample(lesson.labels, MOST_TUNED, lesson.seed)
    ridge = RidgeCV(np.logspace(-1, 4, 11)).fit(points[rows], targets[rows])
    if len(rows) < len(points):
        ridge = Ridge(ridge.alpha_).fit(points, targets)
    return _layers(scaled, [*layers, (ridge.coef_.T, ridge.intercept_)])


def svm(lesson: Lesson) -> Head:
    """One against all, on a Gaussian kernel that all the classes share."""
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVC

    scaled, rows = (
        _Scaled(lesson, lesson.curves),
        sparing_sample(lesson.labels, MOST_SUPPORT, lesson.seed),
    )
    points = scaled(lesson.features[rows])
    gamma = float(0.5 / (points.var(axis=0).sum() + 1e-6))
    kernel = rbf_kernel(points, gamma=gamma).astype(float)
    weights, bias = np.zeros(lesson.targets[rows].shape), []
    for number, target in enumerate(lesson.targets[rows].T):
        machine = SVC(C=5, kernel="precomputed").fit(kernel, target)
        weights[machine.support_, number] = 3 * machine.dual_coef_[0]
        bias.append(3 * machine.intercept_[0])
    support = weights.any(axis=1)

    def graft(graph: Graph, features: str) -> str:
        values = scaled.graft(graph, features)
        own = graph.op("ReduceSumSquare", values, axes=[1])
        closeness = graph.op("Sub", _closeness(graph, values, points[support]), own)
        similarity = graph.op("Exp", graph.op("Mul", closeness, gamma))
        return graph.affine(similarity, weights[support], np.array(bias))

    return Head(graft)


def knn(lesson: Lesson) -> Head:
    """The vote of the nearest parcels, in which the nearer count for more."""
    scaled, rows = (
        _Scaled(lesson, lesson.curves),
        sparing_sample(lesson.labels, MOST_NEIGHBOURS, lesson.seed),
    )
    count = int(np.clip(np.median(np.bincount(lesson.labels)) // 2 + 1, 1, min(9, len(rows))))
    votes = np.linspace(2, 1, count)[:, None]

    def graft(graph: Graph, features: str) -> str:
        values = scaled.graft(graph, features)
        closeness = _closeness(graph, values, scaled(lesson.features[rows]))
        nearest = graph.op("TopK", closeness, [count], outputs=2)
        theirs = graph.op("Gather", lesson.targets[rows].astype(float), nearest)
        shares = graph.op(
            "ReduceSum", graph.op("Mul", theirs, votes / votes.sum()), [1], keepdims=0
        )
        return graph.op("Log", graph.op("Add", shares, _FLOOR))

    return Head(graft)


def random_forest(lesson: Lesson) -> Head:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(TREES, max_leaf_nodes=MOST_LEAVES, random_state=lesson.seed)
    if len(lesson.labels) > 6000:
        forest.set_params(max_samples=6000)
    return _trees(lesson, forest, _from_sklearn)


def cart(lesson: Lesson) -> Head:
    from sklearn.tree import DecisionTreeClassifier

    leaf = int(np.clip(np.bincount(lesson.labels).min() // 4, 1, 5))
    tree = DecisionTreeClassifier(min_samples_leaf=leaf, max_leaf_nodes=MOST_LEAVES)
    return _trees(lesson, tree.set_params(random_state=lesson.seed), _from_sklearn)


def xgboost(lesson: Lesson) -> Head:
    from xgboost import XGBClassifier

    trees = XGBClassifier(
        n_estimators=100,
        learning_rate=0.15,
        max_depth=5,
        max_bin=32,
        min_child_weight=0.3,
        subsample=0.8,
        colsample_bytree=min(1, max(0.1, 30 / lesson.curves)),
        n_jobs=1,
        random_state=lesson.seed,
    )
    return _trees(lesson, trees, _from_xgboost)


METHODS: dict[str, Callable[[Lesson], Head]] = {
    "transfer": transfer,
    "xgboost": xgboost,
    "random-forest": random_forest,
    "cart": cart,
    "svm": svm,
    "knn": knn,
    "mlp": mlp,
    "least-squares": least_squares,
    "random-features": lambda lesson: least_squares(replace(lesson, random_features=1000)),
}


def _first(graph: Graph, features: str, width: int) -> str:
    return graph.op("Slice", features, [0], [width], [1])


def _closeness(graph: Graph, values: str, points: np.ndarray) -> str:
    """Minus the squared distance to each point, but for a term that all of them share."""
    return graph.affine(values, 2 * points.T, -(points**2).sum(axis=1))


def _layers(scaled: _Scaled, layers: list[tuple[np.ndarray, np.ndarray]]) -> Head:
    """Dense layers, as (weights, bias), with ReLU between them."""

    def graft(graph: Graph, features: str) -> str:
        values = graph.affine(scaled.graft(graph, features), *layers[0])
        for layer in layers[1:]:
            values = graph.affine(graph.op("Relu", values), *layer)
        return values

    return Head(graft)


def _trees(lesson: Lesson, estimator: Any, convert: Callable[[Any, int], Any]) -> Head:
    estimator.fit(lesson.grid, lesson.labels)
    width = lesson.curves

    def graft(graph: Graph, features: str) -> str:
        with warnings.catch_warnings(action="ignore"):
            outputs = graph.include(convert(estimator, width), _first(graph, features, width))
        return graph.op("Log", graph.op("Add", outputs["probabilities"], _FLOOR))

    return Head(graft, lambda rows: np.log(estimator.predict_proba(rows[:, :width]) + _FLOOR))


def _from_sklearn(estimator: Any, width: int) -> Any:
    from skl2onnx import to_onnx

    sample, opsets = np.zeros((1, width), np.float32), {"": OPSET, "ai.onnx.ml": ML_OPSET}
    return to_onnx(estimator, sample, options={"zipmap": False}, target_opset=opsets)


def _from_xgboost(estimator: Any, width: int) -> Any:
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    return convert_xgboost(estimator, initial_types=[("grid", FloatTensorType([None, width]))])
