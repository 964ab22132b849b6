"""What each declared parcel looks like, to a model that never saw its own declaration."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from ..crops.labels import Labels
from ..crops.legends import Meaning, meanings, spelling
from ..feedback import Feedback
from ..learn.model import Model
from ..terms.crops import Label
from ..train.transfer import CLIP, fit_softmax, main_directions, sparing_sample, standardiser
from ..train.validation import squares

LEARNT = 10  # usable parcels from which a crop is learnt from the layer itself
FOLDS = 8
_NEIGHBOURS = 0.1  # kilometres
_MOST_TAUGHT = 12_000  # parcels a fit
_DIRECTIONS = 128
_WHITENING = 0.4
_LEAST_LIKELY = 1e-3  # what the pretrained model says is never taken as more certain than this


@dataclass(frozen=True)
class Declarations:
    """The classes that the judge can answer, and how each distinct label relates to them.

    `allowed` is bool[labels, classes]: one class, all those of a group, or none. `basis` says
    which: "crop", "group", or else why not, "varied" or "rare". `name` is the label as a class or
    group, and `parcels` how many usable ones each class has in the layer. The first `taught`
    classes are the teacher's.
    """

    classes: list[Label]
    groups: list[Label]
    allowed: np.ndarray
    basis: list[str]
    name: list[Label]
    parcels: np.ndarray
    taught: int

    @classmethod
    def read(
        cls, labels: Labels, usable: np.ndarray, teacher: Model | None, legend: Path | None
    ) -> "Declarations":
        """`teacher` is the model whose classes need no parcels of this layer, if there is one."""
        found = [meaning or Meaning() for meaning in meanings(labels.values, legend)]
        names = list(map(_name, labels.values, found))
        counts = Counter[str]()
        for name, count in zip(
            names, Labels(labels.values, labels.number[usable]).counts, strict=True
        ):
            counts[name] += count
        taught = _groups(teacher)
        if not (taught.keys() & set(names) or set(taught.values()) & {m.group for m in found}):
            taught = {}
        known = dict(taught)
        for name, m in zip(names, found, strict=True):
            by_group = not m.crop and m.group in taught.values()
            if counts[name] >= LEARNT and not (m.varied or by_group or name == "other"):
                known.setdefault(name, m.group if m.group not in (None, "other") else name)
        if not known:  # nothing can be checked, but each parcel still looks like something
            taught = _groups(teacher)
            known = taught or {"other": "other"}

        classes, groups = list(known), np.array(list(known.values()), object)
        allowed, basis = np.zeros((len(names), len(classes)), bool), []
        for row, name, m in zip(allowed, names, found, strict=True):
            if m.varied or name == "other":
                basis.append("varied")
            elif name in known:
                row[classes.index(name)] = True
                basis.append("crop" if m.crop or not m.group else "group")
            else:
                row[:] = (groups == m.group) & (m.group != "other")
                basis.append("group" if row.any() else "rare")
        own = {spelling(label): label for label in labels.values}
        typed = own if own.keys() >= {*classes, *names, *groups} else {}
        return cls(
            [typed.get(name, name) for name in classes],
            [typed.get(group, group) for group in known.values()],
            allowed,
            basis,
            [typed.get(name, name) for name in names],
            np.array([counts[name] for name in classes]),
            len(taught),
        )

    def of_parcels(self, labels: Labels) -> np.ndarray:
        """`allowed` for each parcel; no class for one without a label."""
        return np.asarray(self.allowed[labels.number] & (labels.number >= 0)[:, None])

    def opinion(self, probabilities: np.ndarray) -> np.ndarray:
        """The teacher's float[parcels, its classes] as logits of these; 0 without a teacher."""
        if not self.taught:
            return np.zeros((len(probabilities), len(self.classes)), np.float32)
        # A crop of the layer's own starts as likely as its group, or else as any of the others.
        groups = np.array(self.groups, str)
        shares = (groups[: self.taught, None] == groups).astype(np.float32)
        shares[:, ~shares.any(axis=0)] = 1 / self.taught
        shares[:, : self.taught] = np.eye(self.taught)
        return np.log(np.nan_to_num(probabilities) @ shares + np.float32(_LEAST_LIKELY))


def _name(label: Label, meaning: Meaning) -> str:
    """A label as a class or group. Tomatoes and hemp are both `other`, yet not one crop."""
    name = meaning.crop or meaning.group
    return spelling(label if name in (None, "other") else name)


def _groups(model: Model | None) -> dict[str, str]:
    """The group of each of a model's classes."""
    pairs = zip(model.classes, model.groups or model.classes, strict=True) if model else ()
    return {spelling(crop): spelling(group) for crop, group in pairs}


def folds_of(positions: np.ndarray) -> np.ndarray:
    """Each parcel's fold, which no label decides. Close neighbours, so duplicates, share one."""
    blocks = squares(positions, _NEIGHBOURS)
    return np.random.default_rng(0).permutation(blocks.max() + 1)[blocks] % FOLDS


def summarise(curves: np.ndarray, embedding: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """float32[parcels, a hundred or so]: the main ways in which these parcels differ.

    No label is involved. Faint directions are raised, since they tell similar crops apart.
    """
    rows = np.flatnonzero(usable)
    sample = rows[:: len(rows) // 5000 + 1]
    centre, scale, weight = standardiser(
        np.hstack([curves[sample], embedding[sample]]), curves.shape[1]
    )

    def scaled(part: np.ndarray) -> np.ndarray:
        features = np.hstack([curves[part], embedding[part]])
        return np.asarray(((features - centre) * scale).clip(-CLIP, CLIP) * weight)

    axes = main_directions(scaled(sample), min(_DIRECTIONS, len(sample) // 4 + 1))
    axes /= ((scaled(sample) @ axes).std(axis=0) + 0.05) ** _WHITENING
    parts = np.array_split(np.arange(len(curves)), len(curves) // 4096 + 1)
    return np.concatenate([scaled(part) @ axes for part in parts])


def judge(
    points: np.ndarray,
    allowed: np.ndarray,
    teaching: np.ndarray,
    opinion: np.ndarray,
    folds: np.ndarray,
    feedback: Feedback,
) -> np.ndarray:
    """Logits [parcels, classes], each from a fit on the `teaching` parcels of the other folds.

    A fit starts from `opinion`, and moves away from it as far as its parcels justify. `allowed`
    is bool[parcels, classes].
    """
    logits = opinion.copy()
    for fold in np.unique(folds):
        rows = np.flatnonzero(teaching & (folds != fold))
        rows = rows[sparing_sample(allowed[rows].argmax(axis=1), _MOST_TAUGHT)]
        if len(rows):
            weights, bias = _wary_fit(points[rows], allowed[rows], opinion[rows])
            logits[folds == fold] += points[folds == fold] @ weights + bias
        feedback.progress((fold + 1) / FOLDS)
    return logits


def calibrated(logits: np.ndarray, allowed: np.ndarray, teaching: np.ndarray) -> np.ndarray:
    """Probabilities, as sharp as the declarations bear out, though some of them are wrong.

    Each declaration is taken to be either true, or another of the declared crops at random.
    """
    rows = np.flatnonzero(teaching)
    rows = rows[:: len(rows) // 20_000 + 1]
    tested, truth = logits[rows], allowed[rows]
    others = max(truth.any(axis=0).sum() - 1, 1)

    def loss(values: np.ndarray) -> float:
        sharpness, wrong = values
        right = (softmax(tested.astype(float) * sharpness, axis=1) * truth).sum(axis=1)
        likelihood = (1 - wrong) * right + wrong * (1 - right) / others
        return float(20 * np.log(sharpness) ** 2 - np.log(likelihood).sum())

    sharpness = minimize(loss, [1, 0.05], bounds=[(0.2, 2), (1e-4, 0.6)]).x[0]
    return np.asarray(softmax(logits * np.float32(sharpness), axis=1))


def _wary_fit(
    points: np.ndarray, allowed: np.ndarray, opinion: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A fit too stiff to learn wrong labels finds them, and a supple one then does without them."""
    weights, bias = fit_softmax(points, allowed, 25, offset=opinion, noise=0.5)
    right = (softmax(points @ weights + bias + opinion, axis=1) * allowed).sum(axis=1)
    trust = right**2 / (right**2 + 0.07**2)
    return fit_softmax(points, allowed, 3, weights=trust, offset=opinion)
