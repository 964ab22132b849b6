"""Turn each parcel's crop probabilities into a verdict on its declaration.

`benchmarks/checking.py` measures what each rule contributes. The numbers in the rules are rules of
thumb unless their comment says otherwise.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..crops.labels import TRAINING_PIXELS, Labels
from ..crops.mapstyle import class_names
from ..learn.model import Model
from ..terms.crops import NOT_FARMLAND, Label
from ..terms.reasons import REASONS
from ..terms.season import Season
from ..terms.statuses import VERDICTS
from ..train.classes import Classes

#: The pretrained model may contradict these crops without local examples. See its model card.
WELL_KNOWN = ("grassland", "winter_wheat", "winter_barley", "maize", "rapeseed")
#: Two crops are not told apart if more than this share of one is predicted as the other.
MAX_CONFUSION = 0.08
#: Correctly declared parcels get very low probabilities about this much more often than the
#: probabilities themselves imply.
SAFETY_FACTOR = 2.0
#: A parcel seen in the last period of ten days of one of these months has reached this day.
_MAY, _JUNE, _JULY = map(Season.day, ("24 May", "23 June", "23 July"))
_SOWN_IN_SPRING = ("spring_crop", "summer_crop")
_SOWN = (*_SOWN_IN_SPRING, "winter_cereal", "winter_oilseed")
_MIN_CROP_ON_FALLOW = 0.9  # the probability of the sown crops together
_MAX_DAYS_BEHIND = 60  # A parcel's images may end this long before those of the median parcel.
_MIN_SUSPECT_PARCELS = 5


@dataclass(frozen=True)
class Verdicts:
    """The result of a check."""

    #: A row for each parcel, with `declared`, `verdict`, `doubt`, `reason` and `reason_code`.
    fields: pd.DataFrame
    #: The crops that a parcel can be found to look like.
    classes: list[Label]
    #: A parcel is red below this probability of its declared crop and the similar ones.
    threshold: float
    #: The expected number of red parcels that are correctly declared.
    false_reds: float
    #: The pairs of declared crops that cannot be told apart.
    similar: list[tuple[Label, Label]]
    #: The confidence from which the crop that a parcel looks like has the status `ok`.
    ok_threshold: float = Model.ok_threshold

    @property
    def counts(self) -> dict[str, int]:
        """The number of parcels with each verdict."""
        return {verdict: int((self.fields["verdict"] == verdict).sum()) for verdict in VERDICTS}


def decide(
    labels: Labels,
    declared: Classes,
    probabilities: np.ndarray,
    facts: pd.DataFrame,
    false_alarms: float,
) -> Verdicts:
    """Give verdicts, expecting at most the share `false_alarms` of correct declarations to be red.

    `probabilities` is float[parcels, classes]. What a row lacks of 1 is the chance of a crop that
    has no class. `facts` has the columns of `evidence`, `narrow`, `unfamiliar` for the parcels on
    which the pretrained model cannot be trusted, and `not_farmland` for those that may be woods.
    """
    kind = labels.spread(declared.kinds, "not_declared")
    allowed = declared.allowed_by_parcel(labels)
    support, best = (probabilities * allowed).sum(axis=1), probabilities.argmax(axis=1)
    rows, claim = np.arange(len(best)), allowed.argmax(axis=1)
    first, last = facts["first_day"], facts["last_day"]
    # A parcel seen for less of the season than the others cannot be compared with them, and bare
    # soil in spring confirms no summer crop.
    short = (first > _MAY) | (last < min(last.median() - _MAX_DAYS_BEHIND, _JULY))
    short |= np.isin(declared.groups, _SOWN_IN_SPRING)[claim] & (last < _MAY) & (support >= 0.5)
    status = facts["status"].mask(short & (facts["status"] == "ok"), "season_not_covered")
    checked = (status == "ok").to_numpy() & allowed.any(axis=1)
    in_use = allowed[checked & (kind == "crop")].any(axis=0)

    # Each obstacle to a red verdict is found for every crop that the parcel could have declared,
    # as bool[parcels, classes], because the threshold is set from all these possible declarations.
    similar, local = _similar_crops(probabilities[checked]), declared.is_local
    well_known = np.isin(np.array(declared.classes, str), WELL_KNOWN)
    obstacles = {
        "few_examples": ~(local | (well_known & ~facts[["unfamiliar"]].to_numpy(bool))),
        "few_pixels": facts[["pixels"]].to_numpy(float, na_value=np.nan) < TRAINING_PIXELS,
        "narrow": facts[["narrow"]].to_numpy(bool),
        "short_season": last.to_numpy()[:, None] < _days_needed(declared)[best],
        "similar_crops": similar.T[best],
    }
    # A declaration scores the probability of its crop and the similar ones. For a crop learnt from
    # the layer, only the similar crops that are grown here count.
    scores = probabilities @ (similar & (~local[:, None] | local)).T.astype(np.float32)
    testable = checked[:, None] & in_use
    for obstacle in obstacles.values():
        testable &= ~obstacle
    threshold, expected = _threshold(
        probabilities[testable], scores[testable], checked.sum(), false_alarms
    )

    # The first condition that holds gives a parcel its reason.
    no_match = probabilities.sum(axis=1) < 0.5
    suspect = _suspect_labels(labels, best, checked, checked & (support < 0.1))
    is_crop = ~allowed[:, np.array(declared.classes, str) == NOT_FARMLAND].any(axis=1)
    # A pasture or an orchard can be wooded, so looking like woods only makes it yellow. A parcel
    # that is declared as a sown crop, and does not match it, can still be red.
    sown = np.isin(declared.groups, _SOWN)
    may_be_wooded = is_crop & (~sown[claim] | (support >= 0.5))
    conditions = {
        "not_farmland": facts["not_farmland"].to_numpy() & may_be_wooded,
        "group_match": (support >= 0.5) & (kind == "group"),
        "match": support >= 0.5,
        "no_match": no_match,
        "weak_match": allowed[rows, best],
        "group_only": kind == "group",
        **{code: np.broadcast_to(o, allowed.shape)[rows, claim] for code, o in obstacles.items()},
        "suspect_label": labels.spread(suspect, False),
        "weak_evidence": scores[rows, claim] >= threshold,
    }
    codes = np.select(
        [~allowed.any(axis=1), ~checked, *conditions.values()],
        [kind, status.to_numpy(str), *conditions],
        "other_crop",
    )
    # Fallow has no look of its own, but it does not look like a crop that was sown.
    cropped = (kind == "fallow") & (status == "ok").to_numpy() & sown[best]
    cropped &= probabilities[:, sown].sum(axis=1) >= _MIN_CROP_ON_FALLOW
    cropped &= ~(obstacles["few_examples"][rows, best] | (last < _JULY).to_numpy())
    cropped &= ~(obstacles["few_pixels"] | obstacles["narrow"])[:, 0]
    codes = np.where(cropped, "crop_on_fallow", codes)
    checked = checked | cropped
    support = np.where(cropped, 1 - probabilities[:, sown].sum(axis=1), support)
    # Whatever the larger part of a mixed parcel is, one declared crop cannot be right for all.
    mixed = facts["mixed"].to_numpy() & checked & ~np.isin(codes, ["other_crop", "crop_on_fallow"])
    codes, support = np.where(mixed, "mixed", codes), np.where(mixed, support.clip(0, 0.5), support)
    red, green = (
        np.isin(codes, ["other_crop", "crop_on_fallow"]),
        np.isin(codes, ["match", "group_match"]),
    )
    fields = pd.DataFrame(
        {
            "declared": labels.renamed(declared.names).column(),
            "verdict": np.select([~checked, red, green], ["none", "red", "green"], "yellow"),
            "doubt": np.where(checked, (1 - support.astype(float)).clip(0, 1).round(6), np.nan),
            "reason": _sentences(codes, labels, best, declared),
            "reason_code": codes,
            "decl_as": labels.renamed(declared.shown).column(),
        }
    )
    pairs = [
        (declared.classes[a], declared.classes[b])
        for a, b in np.argwhere(similar & in_use[:, None] & in_use)
        if a < b or not similar[b, a]
    ]
    return Verdicts(
        fields, declared.classes, threshold, min(float(expected), float(red.sum())), pairs
    )


def _suspect_labels(
    labels: Labels, best: np.ndarray, checked: np.ndarray, contradicted: np.ndarray
) -> np.ndarray:
    """bool[labels]: whether most of a label's parcels look like the same other crop.

    The label then probably means something else here, or the model is wrong about that crop.
    """
    predicted = np.zeros((len(labels.values), best.max() + 1), int)
    np.add.at(predicted, (labels.number[contradicted], best[contradicted]), 1)
    size = Labels(labels.values, labels.number[checked]).counts
    return np.asarray(predicted.max(axis=1) >= np.maximum(size / 2, _MIN_SUSPECT_PARCELS))


def _similar_crops(probabilities: np.ndarray) -> np.ndarray:
    """bool[classes, classes]: whether the row's crop is easily taken for the column's.

    The confusion matrix is estimated from the probabilities, which wrong labels hardly disturb.
    """
    likely = np.where(probabilities > 0.05, probabilities, 0)
    predicted = np.eye(probabilities.shape[1], dtype=np.float32)[probabilities.argmax(axis=1)]
    confused = likely.T @ predicted / (likely.sum(axis=0)[:, None] + 3) > MAX_CONFUSION
    return np.asarray(confused | np.eye(len(confused), dtype=bool))


def _days_needed(declared: Classes) -> np.ndarray:
    """int[classes, classes]: the day of season from which two crops can be told apart."""
    groups = np.array(declared.groups, str)
    late = np.isin(groups, _SOWN_IN_SPRING)
    needed = np.where((groups[:, None] == groups) | (late[:, None] & late), _JUNE, _MAY)
    needed[np.ix_(*[groups == "summer_crop"] * 2)] = _JULY
    return needed


def _threshold(
    chances: np.ndarray, scores: np.ndarray, parcels: int, share: float
) -> tuple[float, float]:
    """The score below which a parcel is red, and the expected number of false alarms.

    Each entry is a crop that some parcel could declare: the chance that the parcel has that crop,
    and the score that the declaration would get. The sum of the chances below a score is the
    expected number of correct declarations below it. This needs no knowledge of which are wrong.
    """
    highest = min(5 * share, 0.5)
    low = np.flatnonzero(scores < highest)
    low = low[np.argsort(scores[low])]
    expected = SAFETY_FACTOR * np.concatenate([[0], chances[low].cumsum(dtype=float)])
    count = np.searchsorted(expected, share * parcels, side="right") - 1
    return float(scores[low[count]]) if count < len(low) else highest, float(expected[count])


def _sentences(
    codes: np.ndarray, labels: Labels, best: np.ndarray, declared: Classes
) -> np.ndarray:
    """Each parcel's reason in English. Each distinct sentence is formatted only once."""
    names = class_names(declared.classes)
    number, cases = pd.MultiIndex.from_arrays([codes, labels.number, best]).factorize()
    sentences = [
        REASONS[code].format(declared=declared.shown[label], seen=names[declared.classes[seen]])
        for code, label, seen in cases
    ]
    return np.array(sentences, object)[number]
