"""Improve a model's map with whatever is known of the parcels' crops."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..crops.labels import Labels
from ..errors import ParcelCropError, listing
from ..feedback import SILENT, Feedback
from ..jobs.options import Layer
from ..learn import fingerprints
from ..learn.familiarity import Familiarity
from ..learn.model import Model
from ..learn.predict import Scores
from ..learn.review import review_order
from ..learn.statuses import assess, withhold
from ..learn.support import Support
from ..learn.validity import Validity
from ..terms.crops import NOT_FARMLAND
from ..terms.language import tr
from .classes import MIN_PROBABILITY, Classes
from .crossfit import FEW_CROPS, CrossFit, Problem
from .graphs import Graph
from .space import Space
from .starting_point import MAX_NOT_FARMLAND, StartingPoint

#: The confidence needed for `ok` falls from the first to the second as labels calibrate it, and is
#: halfway with `_CALIBRATING_LABELS`. `benchmarks/refining.py` shows how often `ok` is then right.
_THRESHOLD_FEW_LABELS, _THRESHOLD_MANY_LABELS = 0.985, 0.85
_CALIBRATING_LABELS = 75
_THRESHOLD_CONFIRMED = 0.9  # is enough for a parcel that the first model had `ok` as the same crop
_MAX_EXAMPLES = 200  # of a crop, in a test of support


@dataclass(frozen=True)
class Refinement:
    """A fit to some labels, from which come the refined map and the refined model."""

    start: StartingPoint
    classes: Classes
    space: Space
    problem: Problem
    fit: CrossFit

    @classmethod
    def of(
        cls,
        start: StartingPoint,
        labels: Labels,
        corrected: np.ndarray,
        legend: Layer | None,
        feedback: Feedback,
    ) -> "Refinement":
        """Learn `labels`. Those of the `corrected` parcels are trusted; others may be wrong."""
        classes = Classes.from_labels(labels, start.seen, start.model, legend, learn_all=True)
        allowed = classes.allowed_by_parcel(labels) & start.seen[:, None]
        # Woods that are declared as pasture must not teach what pasture looks like.
        is_crop = np.array(classes.classes, str) != NOT_FARMLAND
        if (
            clear := allowed & ~((start.may_not_be_farmland & ~corrected)[:, None] & is_crop)
        ).any():
            allowed = clear
        labelled = allowed.any(axis=1)
        if not labelled.any():
            statuses = start.facts["status"][labels.number >= 0].unique()
            raise ParcelCropError("labels_unseen", statuses=listing(statuses))
        feedback.info(tr("Learning from {count:,} labelled parcels.", count=labelled.sum()))
        if unused := ((labels.number >= 0) & ~labelled).sum():
            feedback.info(
                tr(
                    "{unused:,} labels are not learnt, because the parcel was not seen well enough "
                    "or may not be farmland, or the crop is among the rarest of very many.",
                    unused=unused,
                )
            )
        space, problem = start.problem(classes, allowed)
        problem = replace(
            problem, certain=corrected, pseudo_label=_pseudo_labels(start, problem.points, allowed)
        )
        return cls(start, classes, space, problem, problem.solve(feedback))

    @cached_property
    def labelled(self) -> np.ndarray:
        """bool[parcels]: those that were learnt from."""
        return np.asarray(self.problem.allowed.any(axis=1))

    @cached_property
    def predicted(self) -> np.ndarray:
        """int[parcels]: each one's class, from a fit that did not see its label."""
        return np.asarray(self.fit.probabilities.argmax(axis=1))

    @property
    def agreement(self) -> float:
        """The share of the labelled parcels whose label was found while it was held out."""
        return float(self.problem.allowed[self.labelled, self.predicted[self.labelled]].mean())

    @cached_property
    def threshold(self) -> float:
        """The confidence from which a parcel is `ok`."""
        left = 1 / (1 + (self.labelled.sum() / _CALIBRATING_LABELS) ** 2)
        spread = _THRESHOLD_FEW_LABELS - _THRESHOLD_MANY_LABELS
        return round(float(_THRESHOLD_MANY_LABELS + left * spread), 2)

    def fields(self) -> pd.DataFrame:
        """The crop map's fields, a row for each parcel."""
        start, count = self.start, len(self.predicted)
        scores = Scores(self.fit.probabilities, np.zeros(count), start.clear)
        thresholds = np.full(count, self.threshold)
        if start.scores and start.fields is not None:
            same = np.nan_to_num(start.scores.probabilities).argmax(axis=1) == self.predicted
            thresholds[same & (start.fields["status"] == "ok")] = min(
                self.threshold, _THRESHOLD_CONFIRMED
            )
        fields = assess(start.series, self._without_graph(), SILENT, scores, thresholds)
        is_crop = (fields["crop"].astype("string") != NOT_FARMLAND).fillna(False).to_numpy(bool)
        withhold(fields, start.too_short | (start.may_not_be_farmland & is_crop))
        withhold(fields, self._unsupported(fields["group_ok"].to_numpy(bool)))
        if len(rows := np.flatnonzero(start.seen & ~start.familiar & ~self.labelled)):
            known = Familiarity.fit(self.problem.points[self.labelled])
            strange = np.isin(
                np.arange(count), rows[known.strangeness(self.problem.points[rows]) > 1]
            )
            withhold(fields, strange)
            fields.loc[strange, "status"] = "unfamiliar"

        status, doubt = fields["status"], 1 - fields["confidence"].to_numpy()
        contradicted = ~self.problem.allowed[np.arange(count), self.predicted]
        # A label that the other parcels contradict needs a look, unless the user gave it.
        needs_look = np.where(self.labelled, contradicted, start.seen & (status != "ok"))
        settled = self.labelled & (self.problem.certain | ~contradicted)
        fields["review"] = review_order(
            self.problem.points, np.where(settled, 0, doubt), needs_look & ~settled, self.labelled
        )
        return fields

    def model(self, label_field: str) -> Model:
        """The fit on all the labels, as a model that `predict` can apply to other parcels."""
        start, fit, base = self.start, self.fit, self.start.model
        graph = Graph(start.features.curves)
        inner = start.features.add_to_graph(graph)
        points = self.space.add_to_graph(graph, inner["features"])
        logits = graph.affine(points, fit.weights, fit.bias)
        if base:
            logs = graph.op("Log", graph.op("Max", inner["probabilities"], 1e-12))
            answers = graph.op("Softmax", graph.op("Div", logs, float(base.temperature)), axis=1)
            floor = np.full(len(fit.bias), MIN_PROBABILITY)
            prior = graph.op("Log", graph.affine(answers, self.classes.shares, floor))
            weight = np.median(start.prior_weights(int(self.labelled.sum()))[start.seen])
            logits = graph.op("Add", logits, graph.op("Mul", prior, weight))
        outputs = {"probabilities": graph.op("Softmax", graph.op("Mul", logits, fit.scale), axis=1)}
        if base and NOT_FARMLAND in base.classes and start.familiar.any():
            # What the first model takes for woods, and this one for a crop, is unfamiliar.
            column = [base.classes.index(NOT_FARMLAND)]
            before, after = (
                graph.op("Gather", each, column, axis=1)
                for each in (answers, outputs["probabilities"])
            )
            lost = graph.op("Mul", before, graph.op("Round", graph.op("Sub", 1.0, after)))
            outputs["strangeness"] = graph.op("Div", lost, MAX_NOT_FARMLAND)
        described = start.rows[start.seen]
        if "embedding" in inner:
            outputs["embedding"], described = (
                inner["embedding"],
                described[:, start.features.curves :],
            )
        learnt = start.series.take(np.flatnonzero(self.labelled))
        return replace(
            self._without_graph(),
            graph=graph.finish(outputs),
            familiarity=Familiarity.fit(described),
            validity=Validity.of(start.series),
            training={
                "method": "refine",
                "label_field": label_field,
                "parcels": len(learnt),
                "accuracy": self.agreement,
                "folds": int(self.problem.folds.max()) + 1,
                "block_km": None,
                fingerprints.KEY: fingerprints.record(learnt, self.predicted[self.labelled]),
            },
        )

    def _without_graph(self) -> Model:
        classes, groups = tuple(self.classes.classes), tuple(self.classes.groups)
        return Model(b"", self.start.features.inputs, classes, groups, ok_threshold=self.threshold)

    def _unsupported(self, reliable: np.ndarray) -> np.ndarray:
        """bool[parcels]: neither the first model nor any similar labelled parcel has its crop."""
        start, points = self.start, self.problem.points
        prior = start.prior_logits(self.classes)[np.arange(len(points)), self.predicted]
        known = start.familiar & (self.predicted < self.classes.n_pretrained)
        doubted = reliable & ~self.labelled & ~(known & (prior > np.log(0.5)))
        support = Support.of(points, self.problem.allowed, _MAX_EXAMPLES)
        tested = np.where(
            start.seen & np.isin(self.predicted, self.predicted[doubted]), self.predicted, -1
        )
        return np.asarray(
            doubted & (support.is_lacking(points, tested) | ~np.isin(tested, support.classes))
        )


def _pseudo_labels(start: StartingPoint, points: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """int[parcels]: the first model's class where it stands in for a label, and else -1.

    That is where the model is sure, and where it has an opinion on parcels unlike any labelled one.
    Its opinion on unfamiliar parcels that are labelled is included, and shows how far it holds.
    """
    if start.scores is None or start.fields is None:
        return np.full(len(points), -1)
    labelled = np.asarray(allowed.any(axis=1))
    free = start.seen & ~labelled
    unlike = Support.of(points, labelled[:, None], _MAX_EXAMPLES).is_lacking(points, free - 1)
    asked = unlike | (labelled & ~start.familiar & (allowed.any(axis=0).sum() > FEW_CROPS))
    sure = (start.fields["status"] == "ok") | (asked & (start.fields["confidence"] >= 0.5))
    return np.where(start.seen & sure, np.nan_to_num(start.scores.probabilities).argmax(axis=1), -1)
