"""What each declared parcel looks like, to a model that never saw its own declaration."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from ..feedback import Feedback
from .labels import Label, Labels
from .legends import Meaning, meanings, spelling
from .model import Model
from .transfer import CLIP, fit_softmax, main_directions, sparing_sample, standardiser

LEARNT = 10  # usable parcels from which a crop is learnt from the layer itself
FOLDS = 8
NEIGHBOURS = 0.1  # kilometres within which parcels, and so duplicates, share a fold
_MOST_TAUGHT = 12_000  # parcels a fit
_DIRECTIONS = 128
_WHITENING = 0.4
_LEAST_LIKELY = 1e-3  # what the pretrained model says is never taken as more certain than this


@dataclass(frozen=True)
class Declarations:
    """The classes that the judge can answer, and how each distinct label relates to them.

    `allowed` is bool[labels, classes]: one class, all those of a group, or none. `basis` says
    which: "crop", "group", or else why not, "varied" or "rare". `name` is the label as a class or
    group, and `parcels` how many usable ones each class has in the layer.
    """

    classes: list[Label]
    groups: list[Label]
    allowed: np.ndarray
    basis: list[str]
    name: list[Label]
    parcels: np.ndarray

    @classmethod
    def read(
        cls, labels: Labels, usable: np.ndarray, teacher: Model | None, legend: Path | None
    ) -> "Declarations":
        """`teacher` is the model whose classes need no parcels of this layer, if there is one."""
        found = [meaning or Meaning() for meaning in meanings(labels.values, legend)]
        taught = list(map(spelling, teacher.classes)) if teacher else []
        group_of = dict(
            zip(taught, map(spelling, (teacher and teacher.groups) or taught), strict=True)
        )
        # Tomatoes and hemp are both "other", which must not make them one crop.
        names = [
            spelling(m.crop if m.crop not in (None, "other") else (not m.crop and m.group) or label)
            for label, m in zip(labels.values, found, strict=True)
        ]
        if not any(
            name in group_of or m.group in group_of.values()
            for name, m in zip(names, found, strict=True)
        ):
            group_of = {}
        counts = dict.fromkeys(names, 0)
        for name, count in zip(
            names, Labels(labels.values, labels.number[usable]).counts, strict=True
        ):
            counts[name] += count
        known = dict(group_of)
        for name, m in zip(names, found, strict=True):
            by_group = not m.crop and m.group in group_of.values()
            if counts[name] >= LEARNT and not (m.varied or by_group or name == "other"):
                known.setdefault(name, m.group if m.group not in (None, "other") else name)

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
            [typed.get(group, group) for group in groups],
            allowed,
            basis,
            [typed.get(name, name) for name in names],
            np.array([counts.get(name, 0) for name in classes]),
        )

    def opinion(self, teacher: Model | None, probabilities: np.ndarray) -> np.ndarray:
        """The teacher's float[parcels, its classes] as logits of these; 0 if it knows none."""
        taught = list(map(spelling, teacher.classes)) if teacher else []
        if not taught or list(map(spelling, self.classes[: len(taught)])) != taught:
            return np.zeros((len(probabilities), len(self.classes)), np.float32)
        # A crop of the layer's own starts as likely as its group, or else as any of the others.
        shares = np.full((len(taught), len(self.classes)), 1 / len(taught), np.float32)
        shares[:, : len(taught)] = np.eye(len(taught))
        for number, group in list(enumerate(self.groups))[len(taught) :]:
            if group in self.groups[: len(taught)]:
                shares[:, number] = [other == group for other in self.groups[: len(taught)]]
        return np.log(probabilities @ shares + _LEAST_LIKELY).astype(np.float32)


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
    blocks: np.ndarray,
    feedback: Feedback,
) -> np.ndarray:
    """Logits [parcels, classes], each from a fit on the `teaching` parcels of the other folds.

    A fit starts from `opinion`, and moves away from it as far as its parcels justify. `allowed`
    is bool[parcels, classes]. Folds follow `blocks` alone, so no label decides them.
    """
    rng = np.random.default_rng(0)
    folds = rng.permutation(blocks.max() + 1)[blocks] % FOLDS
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
    return fit_softmax(points, allowed, 3, weights=right / (right + 0.05), offset=opinion)
