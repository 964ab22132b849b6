"""The classifiers that need no PyTorch. To add one, write a function and list it in `METHODS`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..learn.model import OPSET
from ..learn.runtime import Session
from .graphs import INPUT, ML_OPSET, Graph
from .softmax import fit_softmax
from .space import Scaler, Space
from .validation import stratified_sample

TREES = 200
MAX_LEAVES = 512  # of a tree; more make the model file large for little gain
MAX_SUPPORT = 4000  # parcels that an SVM is fitted on, since its cost grows with their square
MAX_TUNED = 900  # parcels on which a penalty is chosen
MAX_NEIGHBOURS = 20_000
# The reservoir's settings are usual ones for an echo state network, and were not tuned.
_UNITS, _SPECTRAL_RADIUS, _LEAK = 150, 0.9, 0.5
_READINGS = 8  # times in the season at which its state is read
_FLOOR = 0.01  # added to shares of votes, in which 0 does not mean impossible


@dataclass(frozen=True)
class TrainingSet:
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
    variables: int = 1  # in each step of the grid

    @property
    def grid(self) -> np.ndarray:
        return self.features[:, : self.curves]

    @property
    def targets(self) -> np.ndarray:
        """bool[parcels, classes]."""
        return self.labels[:, None] == np.arange(self.labels.max() + 1)


@dataclass(frozen=True)
class Head:
    """A fitted classifier: `add_to_graph` adds the steps from features to logits to a graph.

    `direct` gives the same logits without a graph, where one is slow to build.
    """

    add_to_graph: Callable[[Graph, str], str]
    direct: Callable[[np.ndarray], np.ndarray] | None = None

    def logits(self, features: np.ndarray) -> np.ndarray:
        if self.direct:
            return self.direct(features)
        graph = Graph(features.shape[1])
        session = Session(graph.finish({"logits": self.add_to_graph(graph, INPUT)}))
        parts = np.array_split(features, len(features) // 512 + 1)
        return np.concatenate([session.run(part[:, None])["logits"] for part in parts])


def transfer(training: TrainingSet) -> Head:
    """The classifier of `refine`, without a model's answers to start from."""
    everything = np.concatenate([training.features, training.unlabelled])
    space = Space.fit(everything, training.curves, len(training.labels))
    return _layers(space, [fit_softmax(space(training.features), training.targets)])


def mlp(training: TrainingSet) -> Head:
    from sklearn.neural_network import MLPClassifier

    scaled, count = Scaler.fit(training.grid, training.curves), len(training.labels)
    batch = min(count, 128)
    epochs = int(np.clip(1500 * batch / count, 20, 200))
    network = MLPClassifier(
        (128,), alpha=2 * batch / count, batch_size=batch, learning_rate_init=0.003, max_iter=epochs
    ).set_params(random_state=training.seed)
    network.fit(scaled(training.features), training.labels)
    layers = list(zip(network.coefs_, network.intercepts_, strict=True))
    if network.n_outputs_ == 1:  # two classes share one output
        layers[-1] = (layers[-1][0] * [-0.5, 0.5], layers[-1][1] * [-0.5, 0.5])
    return _layers(scaled, layers)


def least_squares(training: TrainingSet) -> Head:
    """One against all, with the ridge penalty that leave-one-out finds best."""
    from sklearn.linear_model import Ridge, RidgeCV

    scaled, layers = Scaler.fit(training.grid, training.curves), []
    points = scaled(training.features)
    if width := training.random_features:
        rng = np.random.default_rng(training.seed)
        weights = rng.standard_normal((training.curves, width), np.float32)
        spread = (points @ weights).std() + 1e-6
        layers = [(weights / spread, rng.standard_normal(width, np.float32))]
        points = np.maximum(points @ layers[0][0] + layers[0][1], 0)
    targets = np.where(training.targets, np.float32(4), np.float32(-4))
    rows = stratified_sample(training.labels, MAX_TUNED, training.seed)
    ridge = RidgeCV(np.logspace(-1, 4, 11)).fit(points[rows], targets[rows])
    if len(rows) < len(points):
        ridge = Ridge(ridge.alpha_).fit(points, targets)
    return _layers(scaled, [*layers, (ridge.coef_.T, ridge.intercept_)])


def reservoir(training: TrainingSet) -> Head:
    """An echo state network (Jaeger 2001): a fixed, random recurrent layer and a ridge read-out.

    The layer forgets within weeks, so the read-out sees its state at several times of the season.
    """
    scaled, width = Scaler.fit(training.grid, training.curves), training.variables
    rng, steps = np.random.default_rng(training.seed), training.curves // width
    incoming = rng.standard_normal((width, _UNITS)) * 0.5 / (scaled.weight[0] * np.sqrt(width))
    recurrent = rng.standard_normal((_UNITS, _UNITS))
    recurrent *= _SPECTRAL_RADIUS / np.abs(np.linalg.eigvals(recurrent)).max()
    bias = rng.normal(0, 0.2, _UNITS)
    read_at = np.ceil(np.linspace(0, steps, _READINGS + 1)[1:]) - 1

    def add_states(graph: Graph, features: str) -> str:
        values, state, readings = scaled.add_to_graph(graph, features), None, []
        shared = [graph.op("Identity", each) for each in (incoming, bias, recurrent)]
        for step in range(steps):
            inputs = graph.op("Slice", values, [step * width], [(step + 1) * width], [1])
            drive = graph.op("Gemm", inputs, shared[0], shared[1])
            if state:
                drive = graph.op("Gemm", state, shared[2], drive)
            change = graph.op("Mul", graph.op("Tanh", drive), _LEAK)
            state = graph.op("Add", change, graph.op("Mul", state, 1 - _LEAK)) if state else change
            if step in read_at:
                readings.append(state)
        return graph.op("Concat", *readings, axis=1)

    states = Head(add_states).logits(training.features)
    read_out = least_squares(
        replace(training, features=states, curves=states.shape[1], random_features=0)
    )
    return Head(lambda graph, features: read_out.add_to_graph(graph, add_states(graph, features)))


def svm(training: TrainingSet) -> Head:
    """One against all, on a Gaussian kernel that all the classes share."""
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVC

    scaled, rows = (
        Scaler.fit(training.grid, training.curves),
        stratified_sample(training.labels, MAX_SUPPORT, training.seed),
    )
    points = scaled(training.features[rows])
    gamma = float(0.5 / (points.var(axis=0).sum() + 1e-6))
    kernel = rbf_kernel(points, gamma=gamma).astype(float)
    weights, bias = np.zeros(training.targets[rows].shape), []
    for number, target in enumerate(training.targets[rows].T):
        machine = SVC(C=5, kernel="precomputed").fit(kernel, target)
        weights[machine.support_, number] = 3 * machine.dual_coef_[0]
        bias.append(3 * machine.intercept_[0])
    support = weights.any(axis=1)

    def add_to_graph(graph: Graph, features: str) -> str:
        values = scaled.add_to_graph(graph, features)
        own = graph.op("ReduceSumSquare", values, axes=[1])
        closeness = graph.op("Sub", _closeness(graph, values, points[support]), own)
        similarity = graph.op("Exp", graph.op("Mul", closeness, gamma))
        return graph.affine(similarity, weights[support], np.array(bias))

    return Head(add_to_graph)


def knn(training: TrainingSet) -> Head:
    """The vote of the nearest parcels, in which the nearer count for more."""
    scaled, rows = (
        Scaler.fit(training.grid, training.curves),
        stratified_sample(training.labels, MAX_NEIGHBOURS, training.seed),
    )
    count = int(np.clip(np.median(np.bincount(training.labels)) // 2 + 1, 1, min(9, len(rows))))
    votes = np.linspace(2, 1, count)[:, None]

    def add_to_graph(graph: Graph, features: str) -> str:
        values = scaled.add_to_graph(graph, features)
        closeness = _closeness(graph, values, scaled(training.features[rows]))
        nearest = graph.op("TopK", closeness, [count], outputs=2)
        theirs = graph.op("Gather", training.targets[rows].astype(float), nearest)
        shares = graph.op(
            "ReduceSum", graph.op("Mul", theirs, votes / votes.sum()), [1], keepdims=0
        )
        return graph.op("Log", graph.op("Add", shares, _FLOOR))

    return Head(add_to_graph)


def random_forest(training: TrainingSet) -> Head:
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(TREES, max_leaf_nodes=MAX_LEAVES, random_state=training.seed)
    if len(training.labels) > 6000:
        forest.set_params(max_samples=6000)
    return _trees(training, forest, _from_sklearn)


def cart(training: TrainingSet) -> Head:
    from sklearn.tree import DecisionTreeClassifier

    leaf = int(np.clip(np.bincount(training.labels).min() // 4, 1, 5))
    tree = DecisionTreeClassifier(min_samples_leaf=leaf, max_leaf_nodes=MAX_LEAVES)
    return _trees(training, tree.set_params(random_state=training.seed), _from_sklearn)


def xgboost(training: TrainingSet) -> Head:
    from xgboost import XGBClassifier

    trees = XGBClassifier(
        n_estimators=100,
        learning_rate=0.15,
        max_depth=5,
        max_bin=32,
        min_child_weight=0.3,
        subsample=0.8,
        colsample_bytree=min(1, max(0.1, 30 / training.curves)),
        n_jobs=1,
        random_state=training.seed,
    )
    return _trees(training, trees, _from_xgboost)


METHODS: dict[str, Callable[[TrainingSet], Head]] = {
    "transfer": transfer,
    "xgboost": xgboost,
    "random-forest": random_forest,
    "cart": cart,
    "svm": svm,
    "knn": knn,
    "mlp": mlp,
    "least-squares": least_squares,
    "reservoir": reservoir,
    "random-features": lambda training: least_squares(replace(training, random_features=1000)),
}


def _closeness(graph: Graph, values: str, points: np.ndarray) -> str:
    """Minus the squared distance to each point, but for a term that all of them share."""
    return graph.affine(values, 2 * points.T, -(points**2).sum(axis=1))


def _layers(scaled: Scaler | Space, layers: list[tuple[np.ndarray, np.ndarray]]) -> Head:
    """Dense layers, as (weights, bias), with ReLU between them."""

    def add_to_graph(graph: Graph, features: str) -> str:
        values = graph.affine(scaled.add_to_graph(graph, features), *layers[0])
        for layer in layers[1:]:
            values = graph.affine(graph.op("Relu", values), *layer)
        return values

    return Head(add_to_graph)


def _trees(training: TrainingSet, estimator: Any, convert: Callable[[Any, int], Any]) -> Head:
    estimator.fit(training.grid, training.labels)
    width = training.curves

    def add_to_graph(graph: Graph, features: str) -> str:
        with warnings.catch_warnings(action="ignore"):
            outputs = graph.include(convert(estimator, width), graph.first_columns(features, width))
        return graph.op("Log", graph.op("Add", outputs["probabilities"], _FLOOR))

    return Head(
        add_to_graph, lambda rows: np.log(estimator.predict_proba(rows[:, :width]) + _FLOOR)
    )


def _from_sklearn(estimator: Any, width: int) -> Any:
    from skl2onnx import to_onnx

    sample, opsets = np.zeros((1, width), np.float32), {"": OPSET, "ai.onnx.ml": ML_OPSET}
    return to_onnx(estimator, sample, options={"zipmap": False}, target_opset=opsets)


def _from_xgboost(estimator: Any, width: int) -> Any:
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    return convert_xgboost(estimator, initial_types=[("grid", FloatTensorType([None, width]))])
