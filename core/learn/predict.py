"""Apply a model to a series: a crop, a confidence and a status for every parcel."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..feedback import SILENT, Feedback
from ..series.screening import log_skipped
from ..series.table import Series
from ..terms.crops import Label
from ..threads import in_threads
from .evidence import evidence
from .inputs import Gridder, Inputs
from .model import Model, calibrate

STRANGE_RUN = 0.25  # share of unfamiliar parcels past which none of the run is trusted
STRANGE_OWN_RUN = 0.6  # the same for a user's model, which may well lack some of a region's crops
SMALLEST_RUN = 10  # parcels; fewer say nothing about a region
WHOLE_SEASON = 0.75  # share of its grid that a model trained on whole seasons needs for `ok`
#: Any other model needs an observation after the first of these shares of its grid, and one
#: before the second: 4 May and 13 June for the pretrained one. A cover crop looks like grass.
SPRING = (0.37, 0.49)


@dataclass(frozen=True)
class Scores:
    """A model's answers for every parcel of a series; NaN for a parcel never seen clear."""

    #: float32[parcels, classes], calibrated.
    probabilities: np.ndarray
    #: float32[parcels]; above 1 is unfamiliar.
    strangeness: np.ndarray
    #: int[parcels, steps]: the cloud-free observations in each period of the model's grid.
    clear: np.ndarray
    #: float32[parcels, features], when asked of a network.
    embedding: np.ndarray | None = None


def score(
    series: Series, model: Model, feedback: Feedback = SILENT, *, embedding: bool = False
) -> Scores:
    """Run the model on all cores over a series that is cut to its season."""
    gridder = Gridder(series, model.inputs)
    embedding = embedding and "embedding" in model.session.outputs

    hidden = []

    def answer(parcels: slice) -> list[np.ndarray]:
        grid = gridder(parcels)
        hidden.append(grid.skipped)
        values, blind = grid.values, ~grid.clear.any(axis=1)
        if not model.inputs.partial:
            blind |= np.isnan(values).any(axis=(1, 2))
            grid.clear[blind] = 0
        values[blind] = 0
        outputs = model.run(values)
        probabilities = calibrate(outputs["probabilities"], model.temperature)
        if not model.any_length:  # what was not seen was guessed: move towards a blind choice
            trust = np.minimum(_coverage(grid.clear) / WHOLE_SEASON, 1)[:, None]
            probabilities = trust * probabilities + (1 - trust) / len(model.classes)
        strangeness = outputs.get("strangeness", np.zeros(len(values)))
        if model.familiarity:
            features = outputs.get("embedding", values)
            strangeness = np.maximum(strangeness, model.familiarity.strangeness(features))
        answers = [probabilities, strangeness] + ([outputs["embedding"]] if embedding else [])
        answers = [array.astype(np.float32) for array in answers]
        for array in answers:
            array[blind] = np.nan
        return [*answers[:2], grid.clear, *answers[2:]]

    parts = in_threads(answer, list(gridder.chunks()), feedback)
    log_skipped(sum(hidden), len(series.observed().date), feedback)
    return Scores(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def assess(
    series: Series, model: Model, feedback: Feedback, scores: Scores | None = None
) -> pd.DataFrame:
    """One row for each of `series.ids`, in order, with the crop map's fields.

    The columns are crop, confidence, crop_2, conf_2, crop_group, status, n_obs and pixels; the
    first five are missing for a parcel that could not be assessed. Pass the result of `score`
    as `scores` to keep the full probabilities without running the model twice.
    """
    scores = scores or score(series, model, feedback)
    facts = evidence(series, model.inputs, scores.clear)
    status = facts["status"].to_numpy(object, copy=True)
    assessed = status == "ok"
    probabilities = np.nan_to_num(scores.probabilities)
    ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
    best = np.take_along_axis(probabilities, ranked, axis=1).astype(float).round(4)
    best[~assessed] = np.nan

    status[assessed & (best[:, 0] < model.ok_threshold)] = "uncertain"
    strange = assessed & (scores.strangeness > 1)
    short = assessed & _too_short(model, scores.clear)
    status[short], strange[short] = "uncertain", False  # it is strange for a plain reason
    status[strange] = "unfamiliar"
    status[_elsewhere(series, model, assessed, strange, feedback)] = "unfamiliar"
    _note_limits(model.inputs, scores.clear[assessed], feedback)

    groups = model.groups or model.classes
    names = tuple(dict.fromkeys(groups))
    members = np.array([[group == name for name in names] for group in groups], np.float32)
    return pd.DataFrame(
        {
            "crop": _labels(model.classes, ranked[:, 0], assessed),
            "confidence": best[:, 0],
            "crop_2": _labels(model.classes, ranked[:, -1], assessed),
            "conf_2": best[:, -1],
            "crop_group": _labels(names, (probabilities @ members).argmax(axis=1), assessed),
            "status": status,
            "n_obs": facts["n_obs"],
            "pixels": facts["pixels"],
        }
    )


def _labels(labels: tuple[Label, ...], numbers: np.ndarray, valid: np.ndarray) -> pd.Series:
    """The numbered labels in their own type, which a missing value does not change."""
    return pd.Series(pd.array(list(labels)).take(np.where(valid, numbers, -1), allow_fill=True))


def _coverage(clear: np.ndarray) -> np.ndarray:
    """The share of the grid from each parcel's first clear observation to its last."""
    seen = clear > 0
    return 1 - (seen.argmax(axis=1) + seen[:, ::-1].argmax(axis=1)) / seen.shape[1]


def _too_short(model: Model, clear: np.ndarray) -> np.ndarray:
    """bool[parcels]: seen over too little of the season to be `ok`, however confident."""
    if not model.any_length:
        return _coverage(clear) < WHOLE_SEASON
    after, before = (round(share * model.inputs.steps) for share in SPRING)
    return np.minimum(clear[:, after:].sum(axis=1), clear[:, :before].sum(axis=1)) == 0


def _elsewhere(
    series: Series, model: Model, assessed: np.ndarray, strange: np.ndarray, feedback: Feedback
) -> np.ndarray:
    """bool[parcels]: those that lie in a climate or hemisphere that the model does not know."""
    remedy = "Train a model on a few labelled parcels of the region."
    most = STRANGE_OWN_RUN if model.familiarity else STRANGE_RUN
    if assessed.sum() >= SMALLEST_RUN and strange.sum() > most * assessed.sum():
        feedback.warn(
            f"{strange.sum():,} of {assessed.sum():,} parcels are like nothing the model learnt. "
            "The region seems to have another climate or hemisphere, or the values are not "
            f"Sentinel-2 reflectance, so every parcel is marked unfamiliar. {remedy}"
        )
        return assessed
    if model.familiarity and strange.sum() > 0.1 * assessed.sum():
        feedback.warn(
            f"{strange.sum():,} of {assessed.sum():,} parcels look like none of the model's crops, "
            "and are marked unfamiliar. Label some of them, and train again."
        )
    if model.area is None:
        return np.zeros_like(assessed)
    places = series.positions
    outside = assessed & ((places < model.area[:2]) | (places > model.area[2:])).any(axis=1)
    if outside.any():
        longitude, latitude = np.median(places[outside], axis=0)
        feedback.warn(
            f"{outside.sum():,} parcels lie near longitude {longitude:.0f}, latitude "
            f"{latitude:.0f}, in another climate or hemisphere than the model is made for, so "
            f"they are marked unfamiliar. {remedy}"
        )
    return outside


def _note_limits(inputs: Inputs, clear: np.ndarray, feedback: Feedback) -> None:
    if len(clear) and (share := np.median(_coverage(clear))) < 0.6:
        feedback.info(
            f"The images span {share:.0%} of the {inputs.end - inputs.start} days that the model "
            "reads, so expect lower confidence than from a whole season."
        )
