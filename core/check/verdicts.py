"""From what each parcel looks like to a verdict on its declaration."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..crops.labels import TRAINING_PIXELS, Labels
from ..crops.mapstyle import class_names
from ..terms.crops import Label
from ..terms.reasons import REASONS
from ..terms.season import Season
from ..terms.statuses import VERDICTS
from .judging import LEARNT, Declarations

#: The crops that the pretrained model knows well enough to contradict without local examples.
WELL_KNOWN = ("grassland", "winter_wheat", "winter_barley", "maize", "rapeseed")
PLENTY = 30  # parcels of each of two crops of one group before the two are told apart
CONFUSED = 0.08  # share of a crop that looks like another, past which they cannot be separated
#: Odd but honest parcels are about this much commoner than calibrated probabilities say.
HEAVY_TAIL = 2.0
#: Days of season to which a parcel must be seen: the end of May, of June and of July.
_MAY, _JUNE, _JULY = map(Season.day, ("24 May", "23 June", "23 July"))
_SOWN_IN_SPRING = ("spring_crop", "summer_crop")
_BEHIND = 60  # days by which a parcel's images may end before those of the others
_FEWEST_MISREAD = 5  # parcels


@dataclass(frozen=True)
class Verdicts:
    """`fields` has declared, verdict, doubt and reason for each parcel."""

    fields: pd.DataFrame
    threshold: float  # red is below this probability of the declared crop and its look-alikes
    false_reds: float  # how many of the reds are expected to be honest
    alike: list[tuple[Label, Label]]  # declared crops, each with one that it is confused with

    @property
    def counts(self) -> dict[str, int]:
        """The number of parcels with each verdict."""
        return {verdict: int((self.fields["verdict"] == verdict).sum()) for verdict in VERDICTS}


def decide(
    labels: Labels,
    declared: Declarations,
    probabilities: np.ndarray,
    facts: pd.DataFrame,
    false_alarms: float,
) -> Verdicts:
    """Judge each parcel so that at most the share `false_alarms` of honest ones should be red.

    `probabilities` is float[parcels, classes]; what a row lacks of 1 is the chance of a crop
    that has no class. `facts` has the columns of `evidence`, `narrow`,
    and `strange` where the pretrained model's own opinion is not to be trusted.
    """
    basis = labels.spread(declared.basis, "blank")
    allowed = declared.of_parcels(labels)
    support, best = (probabilities * allowed).sum(axis=1), probabilities.argmax(axis=1)
    rows, claim = np.arange(len(best)), allowed.argmax(axis=1)
    first, last = facts["first_day"], facts["last_day"]
    # A parcel seen for less of the season than the others cannot be compared with them, and bare
    # soil in spring confirms no summer crop.
    unseen = (first > _MAY) | (last < min(last.median() - _BEHIND, _JULY))
    unseen |= np.isin(declared.groups, _SOWN_IN_SPRING)[claim] & (last < _MAY) & (support >= 0.5)
    status = facts["status"].mask(unseen & (facts["status"] == "ok"), "unseen").to_numpy(str)
    judged = (status == "ok") & allowed.any(axis=1)
    in_use = allowed[judged & (basis == "crop")].any(axis=0)

    # Every test is made for every crop that a parcel might have declared, [parcels, classes].
    alike = _look_alikes(probabilities[judged], declared)
    local = declared.parcels >= LEARNT
    taught = np.isin(np.array(declared.classes, str), WELL_KNOWN)
    limits = {
        "few": ~(local | (taught & ~facts[["strange"]].to_numpy(bool))),
        "small": facts[["pixels"]].to_numpy(float, na_value=np.nan) < TRAINING_PIXELS,
        "narrow": facts[["narrow"]].to_numpy(bool),
        "season": last.to_numpy()[:, None] < _days_needed(declared)[best],
        "alike": alike.T[best],
    }
    # A crop learnt here needs no benefit of the doubt from look-alikes that nobody grows here.
    plausible = probabilities @ (alike & (~local[:, None] | local)).T.astype(np.float32)
    free = judged[:, None] & in_use
    for limit in limits.values():
        free &= ~limit
    threshold, expected = _threshold(
        probabilities[free], plausible[free], judged.sum(), false_alarms
    )

    unlike = probabilities.sum(axis=1) < 0.5
    green = judged & (support >= 0.5)
    misread = _misread(labels, best, judged, judged & (support < 0.1))
    causes = {"unlike": unlike, "group": basis == "group"}
    causes |= {
        key: np.broadcast_to(limit, free.shape)[rows, claim] for key, limit in limits.items()
    }
    causes |= {"label": labels.spread(misread, False), "weak": plausible[rows, claim] >= threshold}
    cause = np.select(list(causes.values()), list(causes), "differs")
    red = judged & ~green & ~allowed[rows, best] & (cause == "differs")
    verdict = np.select([red, green, judged], ["red", "green", "yellow"], "none")
    reason = np.select(
        [
            ~allowed.any(axis=1),
            ~judged,
            green & (basis == "group"),
            green,
            allowed[rows, best] & ~unlike,
        ],
        [basis, status, "group_match", "match", "close"],
        cause,
    )
    fields = pd.DataFrame(
        {
            "declared": labels.renamed(declared.name).column(),
            "verdict": verdict,
            "doubt": np.where(judged, (1 - support.astype(float)).clip(0, 1).round(6), np.nan),
            "reason": _sentences(reason, labels, best, declared),
        }
    )
    pairs = np.argwhere(alike & in_use[:, None] & in_use & ~np.eye(len(alike), dtype=bool))
    named = [
        (declared.classes[a], declared.classes[b]) for a, b in pairs if a < b or not alike[b, a]
    ]
    return Verdicts(fields, threshold, min(expected, red.sum()), named)


def _misread(
    labels: Labels, best: np.ndarray, judged: np.ndarray, flagged: np.ndarray
) -> np.ndarray:
    """bool[labels]: most of its parcels look like one same other crop, so the model is at fault."""
    looks = np.zeros((len(labels.values), best.max() + 1), int)
    np.add.at(looks, (labels.number[flagged], best[flagged]), 1)
    size = Labels(labels.values, labels.number[judged]).counts
    return np.asarray(looks.max(axis=1) >= np.maximum(size / 2, _FEWEST_MISREAD))


def _look_alikes(probabilities: np.ndarray, declared: Declarations) -> np.ndarray:
    """bool[classes, classes]: whether an honest parcel of the row may well look like the column.

    It is read from the probabilities, which wrong declarations hardly disturb.
    """
    likely = np.where(probabilities > 0.05, probabilities, 0)
    looks = np.eye(len(declared.classes), dtype=np.float32)[probabilities.argmax(axis=1)]
    confused = likely.T @ looks / (likely.sum(axis=0)[:, None] + 3) > CONFUSED
    groups, plenty = np.array(declared.groups, str), declared.parcels >= PLENTY
    cousins = (groups[:, None] == groups) & ~(plenty[:, None] & plenty)
    return np.asarray(confused | cousins | np.eye(len(groups), dtype=bool))


def _days_needed(declared: Declarations) -> np.ndarray:
    """int[classes, classes]: the day of season by which two crops have come to differ."""
    groups = np.array(declared.groups, str)
    late = np.isin(groups, _SOWN_IN_SPRING)
    needed = np.where((groups[:, None] == groups) | (late[:, None] & late), _JUNE, _MAY)
    needed[np.ix_(*[groups == "summer_crop"] * 2)] = _JULY
    return needed


def _threshold(
    chances: np.ndarray, scores: np.ndarray, parcels: int, share: float
) -> tuple[float, float]:
    """The score below which to flag, and how many honest parcels that should flag.

    Each entry is a crop that a parcel could be flagged for declaring: `chances` that it truly has
    that crop, and the score that it would get. Adding up the chances counts the honest parcels
    below a score, without knowing which declarations are wrong.
    """
    highest = min(5 * share, 0.5)
    low = np.flatnonzero(scores < highest)
    low = low[np.argsort(scores[low])]
    honest = HEAVY_TAIL * np.concatenate([[0], chances[low].cumsum(dtype=float)])
    count = np.searchsorted(honest, share * parcels, side="right") - 1
    return float(scores[low[count]]) if count < len(low) else highest, float(honest[count])


def _sentences(
    reason: np.ndarray, labels: Labels, best: np.ndarray, declared: Declarations
) -> np.ndarray:
    """Each parcel's reason in words, which are put together once for each distinct case."""
    names = class_names(list(dict.fromkeys([*declared.classes, *declared.name])))
    number, cases = pd.MultiIndex.from_arrays([reason, labels.number, best]).factorize()
    sentences = [
        REASONS[key].format(
            declared=names[declared.name[label]], seen=names[declared.classes[seen]]
        )
        for key, label, seen in cases
    ]
    return np.array(sentences, object)[number]
