"""Each method's ONNX graph gives what scikit-learn or XGBoost gives for the same parcels."""

import numpy as np
import pytest
from parcelcrop.core.train.methods import METHODS, Head, TrainingSet
from parcelcrop.core.train.softmax import PENALTY
from parcelcrop.core.train.space import Scaler, Space
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

CURVES, TRAINED = 8, 120  # The other four features stand for an embedding.
FLOOR = 0.01  # The graphs add this to shares of votes before they take the logarithm.

pytestmark = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")


class Problem:
    """Overlapping classes in unequal units, with some test values far out of range."""

    def __init__(self, classes):
        rng = np.random.default_rng(0)
        labels = np.arange(2 * TRAINED) % classes
        points = (rng.normal(size=(len(labels), 12)) + 3 * np.eye(12)[labels]).astype(np.float32)
        points[:, :CURVES] = points[:, :CURVES] * np.arange(1, CURVES + 1) / 20 + 0.3
        points[-3:, 5] = 50
        self.train, self.test = points[:TRAINED], points[TRAINED:]
        self.labels, self.truth = labels[:TRAINED], labels[TRAINED:]

    def logits(self, method):
        """What the graph of a freshly fitted method gives for the test parcels."""
        head = METHODS[method](TrainingSet(self.train, self.labels, CURVES, self.train[:0]))
        logits = Head(head.add_to_graph).logits(self.test)
        assert (logits.argmax(axis=1) == self.truth).mean() > 0.75
        return logits

    def scaled(self):
        """The training and the test parcels, standardised in NumPy."""
        return list(map(Scaler.fit(self.train[:, :CURVES], CURVES), (self.train, self.test)))


@pytest.fixture(params=[2, 4], ids="{} classes".format)
def problem(request):
    return Problem(request.param)


@pytest.fixture
def fitted(monkeypatch):
    """fitted(kind) is a list that collects each estimator of that class as it is fitted."""

    def watch(kind):
        estimators, fit = [], kind.fit

        def recording_fit(self, *data, **options):
            estimators.append(self)
            return fit(self, *data, **options)

        monkeypatch.setattr(kind, "fit", recording_fit)
        return estimators

    return watch


def test_every_method_has_a_test_here():
    trees, ridges = {"xgboost", "random-forest", "cart"}, {"least-squares", "random-features"}
    assert set(METHODS) == trees | ridges | {"mlp", "svm", "knn", "transfer", "reservoir"}


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        ("xgboost", XGBClassifier),
        ("random-forest", RandomForestClassifier),
        ("cart", DecisionTreeClassifier),
    ],
)
def test_trees(problem, fitted, method, kind):
    estimators = fitted(kind)
    shares = np.exp(problem.logits(method)) - FLOOR
    expected = estimators[0].predict_proba(problem.test[:, :CURVES])
    np.testing.assert_allclose(shares, expected, atol=1e-5)


def test_mlp(problem, fitted):
    networks = fitted(MLPClassifier)
    probabilities = softmax(problem.logits("mlp"), axis=1)
    expected = networks[0].predict_proba(problem.scaled()[1])
    np.testing.assert_allclose(probabilities, expected, atol=1e-5)


@pytest.mark.parametrize("method", ["least-squares", "random-features"])
def test_ridge(problem, fitted, method):
    ridges = fitted(RidgeCV)
    logits, (train, test) = problem.logits(method), problem.scaled()
    if method == "random-features":
        rng = np.random.default_rng(0)
        weights = rng.standard_normal((CURVES, 1000), np.float32)
        weights /= (train @ weights).std()
        test = np.maximum(test @ weights + rng.standard_normal(1000, np.float32), 0)
    np.testing.assert_allclose(logits, ridges[0].predict(test), atol=1e-3)


def test_reservoir(problem):
    problem.logits("reservoir")
    # Whether two steps agree is beyond a linear model, and needs the layer's memory.
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (400, 2))
    curves = (np.repeat(signs, 4, axis=1) + rng.normal(0, 0.2, (400, 8))).astype(np.float32)
    labels = (signs[:, 0] == signs[:, 1]).astype(int)
    head = METHODS["reservoir"](TrainingSet(curves[:200], labels[:200], 8, curves[:0], variables=2))
    assert (head.logits(curves[200:]).argmax(axis=1) == labels[200:]).mean() > 0.95


def test_svm(problem):
    train, test = problem.scaled()
    machines = OneVsRestClassifier(SVC(C=5, gamma=0.5 / train.var(axis=0).sum()))
    margins = machines.fit(train, problem.labels).decision_function(test)
    if margins.ndim == 1:
        margins = np.column_stack([-margins, margins])
    # The solver stops within 0.001 of its optimum, and a logit is three times the margin.
    np.testing.assert_allclose(problem.logits("svm") / 3, margins, atol=5e-3)


def test_knn(problem):
    def by_rank(distances):
        return np.linspace(2, 1, 9) * np.ones_like(distances)

    train, test = problem.scaled()
    expected = KNeighborsClassifier(9, weights=by_rank).fit(train, problem.labels)
    shares = np.exp(problem.logits("knn")) - FLOOR
    np.testing.assert_allclose(shares, expected.predict_proba(test), atol=1e-5)


def test_transfer(problem):
    """Ours allows for 1% of wrong labels and stops early, so it is close rather than equal."""
    points = map(Space.fit(problem.train, CURVES, TRAINED), (problem.train, problem.test))
    train, test = ([*p.T, np.full(len(p), 2)] for p in points)  # a penalised intercept
    # With two classes, scikit-learn penalises one vector of weights where we penalise two halves.
    inverse_penalty = (2 if problem.labels.max() == 1 else 1) / PENALTY
    regression = LogisticRegression(C=inverse_penalty, fit_intercept=False)
    expected = regression.fit(np.transpose(train), problem.labels).predict_proba(np.transpose(test))
    difference = np.abs(softmax(problem.logits("transfer"), axis=1) - expected)
    assert difference.mean() < 0.005
    assert difference.max() < 0.06
