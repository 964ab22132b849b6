"""From a model's scores to a crop, a confidence and a status for every parcel."""

import numpy as np
import pandas as pd

from ..crops.labels import Labels
from ..feedback import Feedback
from ..series.table import Series
from ..terms.language import tr
from ..terms.season import Season
from .evidence import evidence
from .model import Model
from .predict import WHOLE_SEASON, Scores, coverage, score
from .validity import outside

STRANGE_RUN = 0.25  # share of unfamiliar parcels past which none of the run is trusted
STRANGE_OWN_RUN = 0.6  # the same for a user's model, which may well lack some of a region's crops
SMALLEST_RUN = 10  # parcels; fewer say nothing about a region
GROUP_THRESHOLD = 0.9  # the least confidence in a group that is reliable without its crop
#: Until mid-June, a cover crop before maize looks like grass, and summer crops are bare soil.
#: So a model that takes seasons of any length needs an observation before and after this day.
MIDSEASON = Season.day("13 June")
#: Winter crops are known sooner, once the cereals that were only sown as cover have been cut.
WINTER_CROPS_KNOWN = Season.day("24 May")
_WINTER_GROUPS = ("winter_cereal", "winter_oilseed")


def assess(
    series: Series,
    model: Model,
    feedback: Feedback,
    scores: Scores | None = None,
    thresholds: np.ndarray | None = None,
) -> pd.DataFrame:
    """One row for each of `series.ids`, in order, with the crop map's fields.

    The crops and confidences are missing for a parcel that could not be assessed. Pass the result
    of `score` as `scores` to save running the model again. `thresholds` replaces the confidence
    that the model asks of each parcel.
    """
    scores = scores or score(series, model, feedback)
    facts = evidence(series, model.inputs, scores.clear)
    assessed = (facts["status"] == "ok").to_numpy()
    probabilities = np.nan_to_num(scores.probabilities)
    ranked = np.argsort(-probabilities, axis=1, kind="stable")[:, :2]
    best = np.take_along_axis(probabilities, ranked, axis=1).astype(float)
    groups = model.groups or model.classes
    names = list(dict.fromkeys(groups))
    by_group = probabilities @ np.array([[g == name for name in names] for g in groups], np.float32)

    def labels(values: list, numbers: np.ndarray) -> pd.Series:
        return Labels(values, np.where(assessed, numbers, -1)).column()

    def shares(values: np.ndarray) -> np.ndarray:
        return np.where(assessed, values.astype(float).round(4).clip(0, 1), np.nan)

    confidence, group_confidence = shares(best[:, 0]), shares(by_group.max(axis=1))
    threshold = model.thresholds(series, ranked[:, 0]) if thresholds is None else thresholds
    ok = confidence >= threshold
    fields = pd.DataFrame(
        {
            "crop": labels(list(model.classes), ranked[:, 0]),
            "confidence": confidence,
            "crop_2": labels(list(model.classes), ranked[:, -1]),
            "conf_2": shares(best[:, -1]),
            "crop_group": labels(names, by_group.argmax(axis=1)),
            "group_conf": group_confidence,
            "group_ok": ok | (group_confidence >= np.maximum(threshold, GROUP_THRESHOLD)),
            "status": facts["status"].mask(assessed & ~ok, "uncertain").astype(object),
            "n_obs": facts["n_obs"],
            "pixels": facts["pixels"],
        }
    )
    short = is_too_short(model, scores)
    withhold(fields, short)
    strange = assessed & (scores.strangeness > 1) & ~short  # A short series is strange anyway.
    if scores.hangs_on_calendar is not None:
        withhold(fields, scores.hangs_on_calendar)
    validated = model.is_validated_on(series)
    if model.support and scores.embedding is not None:
        tested = np.where(assessed & validated & ~strange, ranked[:, 0], -1)
        withhold(fields, model.support.is_lacking(scores.embedding, tested))
    unfamiliar = strange | _elsewhere(series, model, assessed, strange, feedback)
    withhold(fields, unfamiliar)
    fields.loc[unfamiliar, "status"] = "unfamiliar"
    if count := (assessed & ~validated & ~unfamiliar).sum():
        feedback.info(
            tr(
                "{count:,} parcels are of another place or season than the model was validated in, "
                "so it asks more of them before they are ok. To do better, correct some and "
                "refine the map.",
                count=count,
            )
        )
    return fields


def withhold(fields: pd.DataFrame, rows: np.ndarray) -> None:
    """Make these parcels of a map uncertain, by crop and by group, whatever their confidence."""
    fields.loc[rows & (fields["status"] == "ok"), "status"] = "uncertain"
    fields.loc[rows, "group_ok"] = False


def is_too_short(model: Model, scores: Scores) -> np.ndarray:
    """bool[parcels]: seen over too little of the season to be `ok`, however confident."""
    if not model.any_length:
        return coverage(scores.clear) < WHOLE_SEASON
    seen, days = scores.clear > 0, model.inputs.days
    is_winter = np.isin(np.array(model.groups or model.classes, str), _WINTER_GROUPS)
    needed = np.where(is_winter, WINTER_CROPS_KNOWN, MIDSEASON)
    needed = needed[np.nan_to_num(scores.probabilities).argmax(axis=1), None]
    late, early = (seen & (days >= needed)).any(axis=1), seen[:, days < MIDSEASON].any(axis=1)
    return np.asarray(~(late & early))


def _elsewhere(
    series: Series, model: Model, assessed: np.ndarray, strange: np.ndarray, feedback: Feedback
) -> np.ndarray:
    """bool[parcels]: those that lie in a climate or hemisphere that the model does not know."""
    remedy = tr("Give a few parcels their crop in the inspector, and update the map.")
    limit = STRANGE_OWN_RUN if model.familiarity else STRANGE_RUN
    if assessed.sum() >= SMALLEST_RUN and strange.sum() > limit * assessed.sum():
        feedback.warn(
            tr(
                "{count:,} of {total:,} parcels are like nothing the model learnt. The region "
                "seems to have another climate or hemisphere, or the values are not Sentinel-2 "
                "reflectance, so every parcel is marked unfamiliar. {remedy}",
                count=strange.sum(),
                total=assessed.sum(),
                remedy=remedy,
            )
        )
        return assessed
    if model.familiarity and strange.sum() > 0.1 * assessed.sum():
        feedback.warn(
            tr(
                "{count:,} of {total:,} parcels look like none of the model's crops, and are "
                "marked unfamiliar. {remedy}",
                count=strange.sum(),
                total=assessed.sum(),
                remedy=remedy,
            )
        )
    beyond = assessed & outside(series.positions, model.area)
    if beyond.any():
        longitude, latitude = np.median(series.positions[beyond], axis=0)
        feedback.warn(
            tr(
                "{count:,} parcels lie near longitude {longitude:.0f}, latitude {latitude:.0f}, in "
                "another climate or hemisphere than the model is made for, so they are marked "
                "unfamiliar. {remedy}",
                count=beyond.sum(),
                longitude=longitude,
                latitude=latitude,
                remedy=remedy,
            )
        )
    return beyond
