"""What `refine` and `check` know before they read a label: the curves, and a model's answers."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..errors import ParcelCropError, listing
from ..feedback import SILENT, Feedback
from ..learn.evidence import evidence
from ..learn.fingerprints import held_out_classes
from ..learn.inputs import Inputs
from ..learn.model import Model
from ..learn.predict import Scores, score
from ..learn.statuses import assess, is_too_short
from ..series.screening import UNMASKED_CLOUD
from ..series.table import Series
from ..terms.crops import NOT_FARMLAND
from .classes import Classes
from .crossfit import Problem, spatial_folds
from .features import Features, local_inputs
from .space import Space

#: The weight of the model's log-probabilities once there are labels, on a parcel that is familiar
#: to it and on one that is not. Both were chosen on the reference sets, with five labels a crop.
_FAMILIAR_WEIGHT, _UNFAMILIAR_WEIGHT = 0.5, 0.15
_FEW_LABELS = 8  # With this many, the first weight is halfway down from 1.
#: From this probability of woods, buildings or water, no label makes a parcel a reliable crop.
#: It catches every wood and two thirds of the villages of Hérault, and 2% of the parcels of Tarn.
MAX_NOT_FARMLAND = 0.15


@dataclass(frozen=True)
class StartingPoint:
    """Every array has a row for each parcel of `series`."""

    series: Series
    features: Features
    #: The curves, followed by the model's embedding if it has one.
    rows: np.ndarray
    #: The clear observations in each period of `features.inputs`.
    clear: np.ndarray
    #: The columns of `evidence`.
    facts: pd.DataFrame
    #: The model's answers, and the crop map's fields that follow from them. None without a model.
    scores: Scores | None
    fields: pd.DataFrame | None

    @classmethod
    def of(
        cls,
        series: Series,
        model: Model,
        feedback: Feedback,
        *,
        required: bool,
        screen_clouds: bool = True,
    ) -> "StartingPoint":
        """A model that cannot read the series is left out, unless it is `required`."""
        wanted = Inputs(
            variables=(),
            season_start=model.inputs.season_start,
            screening=UNMASKED_CLOUD if screen_clouds else (),
        )
        inputs = local_inputs(series, wanted, also=model.inputs)
        model = model if screen_clouds else model.without_screening()
        features = Features.built_on(model, inputs, feedback, required=required, any_kind=True)
        rows, clear = Features(inputs).read(series, feedback)
        facts = evidence(series, inputs, clear)
        if not (facts["status"] == "ok").any():
            raise ParcelCropError("nothing_seen", statuses=listing(facts["status"].unique()))
        if not features.encoder:
            return cls(series, features, rows, clear, facts, None, None)
        scores = _as_if_unseen(score(series, model), series, model)
        if scores.embedding is not None:
            rows = np.hstack([rows, np.nan_to_num(scores.embedding)])
        fields = assess(series, model, SILENT, scores)
        by_radar = np.flatnonzero((facts["status"] == "ok") & (fields["status"] == "too_cloudy"))
        if inputs.completion and len(by_radar):  # The network reads their completed curves.
            rows[by_radar] = features.read(series.take(by_radar))[0]
        return cls(series, features, rows, clear, facts, scores, fields)

    @property
    def model(self) -> Model | None:
        return self.features.encoder

    @property
    def seen(self) -> np.ndarray:
        """bool[parcels]: seen well enough to be given a crop."""
        return np.asarray(self.facts["status"] == "ok")

    @property
    def familiar(self) -> np.ndarray:
        """bool[parcels]: whether the model's answer means something."""
        if self.fields is None:
            return np.zeros(len(self.series), bool)
        return np.asarray(self.fields["status"].isin(["ok", "uncertain"]))

    @property
    def too_short(self) -> np.ndarray:
        """bool[parcels]: seen for less of the season than the model needs."""
        if not (self.model and self.scores):
            return np.zeros(len(self.series), bool)
        return np.asarray(self.familiar & is_too_short(self.model, self.scores))

    @property
    def may_not_be_farmland(self) -> np.ndarray:
        """bool[parcels]."""
        if not (self.model and self.scores and NOT_FARMLAND in self.model.classes):
            return np.zeros(len(self.series), bool)
        chance = self.scores.probabilities[:, self.model.classes.index(NOT_FARMLAND)]
        return np.asarray(self.familiar & (chance >= MAX_NOT_FARMLAND))

    def prior_logits(self, classes: Classes) -> np.ndarray:
        """float32[parcels, classes]: the model's answers."""
        return classes.prior_logits(self.scores.probabilities if self.scores else self.rows[:, :0])

    def prior_weights(self, labels: int) -> np.ndarray:
        """float32[parcels]: how much the model's answers count beside that many trusted labels."""
        familiar = _FAMILIAR_WEIGHT + (1 - _FAMILIAR_WEIGHT) / (1 + labels / _FEW_LABELS)
        return np.where(self.familiar, familiar, _UNFAMILIAR_WEIGHT).astype(np.float32)

    def problem(
        self, classes: Classes, allowed: np.ndarray, *, on_trial: bool = False
    ) -> tuple[Space, Problem]:
        """The problem of learning these labels, and the space in which it is posed.

        Labels that are `on_trial` take no weight from the model.
        """
        count, labels = len(allowed), int(allowed.any(axis=1).sum())
        space = Space.fit(self.rows, self.features.curves, labels, self.seen)
        return space, Problem(
            points=space(self.rows),
            allowed=allowed,
            offset=self.prior_logits(classes)
            * self.prior_weights(0 if on_trial else labels)[:, None],
            folds=spatial_folds(self.series.positions, labels),
            n_pretrained=classes.n_pretrained,
            certain=np.zeros(count, bool),
            pseudo_label=np.full(count, -1),
        )


def _as_if_unseen(scores: Scores, series: Series, model: Model) -> Scores:
    """For a parcel that the model was trained on, its answer in validation, with little weight."""
    held_out = held_out_classes(series, model)
    if held_out is None:
        return scores
    count = len(model.classes)
    vague = (np.eye(count, dtype=np.float32)[held_out] + 1 / count) / 2
    return replace(
        scores, probabilities=np.where(held_out[:, None] < 0, scores.probabilities, vague)
    )
