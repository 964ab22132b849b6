"""Train a model on a user's labels, and validate it on parcels that it has not seen."""

from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np
from scipy.special import softmax

from ..crops.labels import Labels
from ..errors import ParcelCropError
from ..feedback import Feedback
from ..learn.familiarity import Familiarity
from ..learn.inputs import to_grid
from ..learn.model import Model
from ..learn.support import Support
from ..series.table import Series
from ..terms.language import tr
from ..threads import in_threads
from .features import Features
from .graphs import Graph
from .methods import METHODS, TrainingSet
from .validation import blend_weights, ok_threshold

NETWORKS = ("lstm", "tempcnn")
MAX_BLENDED = 20_000  # parcels that a blend learns from, since it fits each method six times
#: Parcels times classes. On the American samples, XGBoost took six times as long as the other
#: methods together, and the blend gave it no weight.
_TOO_MANY_FOR_TREES = 50_000
_SMALL_CLASS = 300
_FEW = 10  # parcels in the median class, under which validation can hardly rank methods
_UNSEEN = -8.0  # the logit, below the best, of a class that a fold had no parcel of


@dataclass(frozen=True)
class Fitted:
    """A model and its out-of-fold results, each float[parcels, classes]."""

    model: Model
    probabilities: np.ndarray
    logits: dict[str, np.ndarray]
    shares: dict[str, float]  # of each method in the blend


def auto_priors(labels: Labels, features: Features) -> dict[str, float]:
    """What `auto` blends, and each one's share until the parcels show better."""
    others = {"least-squares": 0.15, "random-features": 0.1, "svm": 0.05, "xgboost": 0.1}
    is_large = len(labels.number) * len(labels.values) >= _TOO_MANY_FOR_TREES
    if is_large:
        del others["xgboost"]
    if not features.encoder:
        return others if is_large else others | {"random-forest": 0.1}
    if np.median(labels.counts) < _FEW:
        return {"transfer": 0.9, "random-features": 0.1}
    return {"transfer": 0.6} | others


def fit_methods(
    priors: dict[str, float],
    features: Features,
    training: TrainingSet,
    labels: Labels,
    folds: np.ndarray,
    feedback: Feedback,
) -> Fitted:
    """Validate each method, blend them, and fit those that count on all the folds together."""
    learnt = np.ones(len(folds), bool)
    if len(priors) > 1 and len(folds) > MAX_BLENDED:
        learnt = _thinned(training)
        feedback.info(
            tr(
                "The blend learns from a random {count:,} of the parcels, and is validated on all. "
                "To learn from every one, choose a single method.",
                count=learnt.sum(),
            )
        )

    def part_of(rows: np.ndarray, numbers: np.ndarray) -> TrainingSet:
        return replace(training, features=training.features[rows], labels=numbers)

    def held_out(task: tuple[str, int]) -> np.ndarray:
        method, fold = task
        tested = folds == fold
        present, numbers = np.unique(training.labels[learnt & ~tested], return_inverse=True)
        if len(present) == 1:
            return _widened(np.zeros((tested.sum(), 1)), present, labels)
        head = METHODS[method](part_of(learnt & ~tested, numbers))
        return _widened(head.logits(training.features[tested]), present, labels)

    tasks = [(method, fold) for method in priors for fold in range(folds.max() + 1)]
    logits = {method: np.empty((len(folds), len(labels.values))) for method in priors}
    for (method, fold), part in zip(
        tasks, in_threads(held_out, tasks, feedback.part(0, 0.8), numerical=True), strict=True
    ):
        logits[method][folds == fold] = part
    weights, probabilities = _blend(logits, priors, training.labels, folds)

    used = [method for method in priors if weights[method]]
    whole = part_of(learnt, training.labels[learnt])
    heads = in_threads(
        lambda method: METHODS[method](whole), used, feedback.part(0.8, 1), numerical=True
    )
    if "transfer" not in used:
        features = replace(features, encoder=None)
    graph = Graph(features.curves)
    names = features.add_to_graph(graph)
    terms = [
        graph.op("Mul", head.add_to_graph(graph, names["features"]), weights[method])
        for method, head in zip(used, heads, strict=True)
    ]
    outputs = {"probabilities": graph.op("Softmax", graph.op("Sum", *terms), axis=1)}
    if features.encoder:
        outputs["embedding"] = names["embedding"]
    model = Model(
        graph.finish(outputs),
        features.inputs,
        tuple(labels.values),
        ok_threshold=ok_threshold(probabilities, training.labels),
        familiarity=_familiarity(training, features),
        support=Support.of(training.features[:, training.curves :], training.targets)
        if features.encoder
        else None,
    )
    shares = {method: weight / sum(weights.values()) for method, weight in weights.items()}
    return Fitted(model, probabilities, logits, shares)


def _thinned(training: TrainingSet) -> np.ndarray:
    """bool[parcels]: about `MAX_BLENDED` at random. A small class is kept whole."""
    share = np.maximum(
        MAX_BLENDED / len(training.labels), _SMALL_CLASS / np.bincount(training.labels)
    )
    return (
        np.random.default_rng(training.seed).random(len(training.labels)) < share[training.labels]
    )


def require_torch(method: str) -> None:
    if not find_spec("torch"):
        raise ParcelCropError("torch_missing", method=method)


def fit_networks(
    method: str,
    features: Features,
    series: Series,
    labels: Labels,
    folds: np.ndarray,
    feedback: Feedback,
    steps: int | None = None,
    seed: int = 0,
) -> Fitted:
    """The same for a network, which starts from the encoder of `features` if it has one."""
    from .torch.training import fit_network

    count = folds.max() + 1

    def fit(rows: np.ndarray, turn: int) -> Model:
        return fit_network(
            series.take(np.flatnonzero(rows)),
            labels.number[rows],
            method,
            features.encoder,
            inputs=features.inputs,
            steps=steps,
            seed=seed,
            feedback=feedback.part(turn / (count + 1), (turn + 1) / (count + 1)),
        )

    logits = np.empty((len(folds), len(labels.values)))
    for fold in range(count):
        model = fit(folds != fold, fold)
        grid = to_grid(series.take(np.flatnonzero(folds == fold)), model.inputs).values
        logs = np.log(np.maximum(model.run(grid)["probabilities"], 1e-12))
        logits[folds == fold] = _widened(logs, np.array(model.classes), labels)
    weights, probabilities = _blend({method: logits}, {method: 1}, labels.number, folds)
    model = replace(
        fit(folds >= 0, count),
        classes=tuple(labels.values),
        temperature=1 / weights[method],
        ok_threshold=ok_threshold(probabilities, labels.number),
    )
    return Fitted(model, probabilities, {method: logits}, {method: 1.0})


def _familiarity(training: TrainingSet, features: Features) -> Familiarity:
    if not features.encoder:
        return Familiarity.fit(training.grid)
    return Familiarity.around_classes(training.features[:, training.curves :], training.labels)


def _blend(
    logits: dict[str, np.ndarray], priors: dict[str, float], labels: np.ndarray, folds: np.ndarray
) -> tuple[dict[str, float], np.ndarray]:
    """Each method's weight, and probabilities under weights that were found without each fold."""
    stacked = np.stack([logits[method] for method in priors])
    prior = np.array([*priors.values()]) / sum(priors.values())
    # A parcel whose class was absent from its training folds says nothing about confidence.
    fair = np.array([len(set(folds[labels == n])) > 1 for n in range(labels.max() + 1)])[labels]
    fair &= np.random.default_rng(0).random(len(fair)) < MAX_BLENDED / len(fair)
    probabilities = np.empty(stacked.shape[1:])
    for fold in range(folds.max() + 1):
        others = fair & (folds != fold)
        weights = blend_weights(stacked[:, others], labels[others], prior)
        probabilities[folds == fold] = softmax(
            np.tensordot(weights, stacked[:, folds == fold], 1), axis=1
        )
    weights = blend_weights(stacked[:, fair], labels[fair], prior)
    return dict(zip(priors, weights.tolist(), strict=True)), probabilities


def _widened(logits: np.ndarray, present: np.ndarray, labels: Labels) -> np.ndarray:
    """Logits of the `present` classes as those of all, the best at 0."""
    wide = np.full((len(logits), len(labels.values)), _UNSEEN)
    wide[:, present] = logits - logits.max(axis=1, keepdims=True)
    return wide
