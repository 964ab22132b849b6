"""Compare predicted crops with known ones, which may be written in another legend."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import ParcelCropError, listing
from ..jobs.options import Layer
from ..terms.crops import CROPS, GROUP_OF, GROUPS
from ..terms.language import tr
from .labels import Labels
from .legends import Meaning, meanings, spelling
from .metrics import Confusion


@dataclass(frozen=True)
class Evaluation:
    """Confusion matrices over the assessed parcels; None where one does not apply."""

    crops: Confusion
    area: Confusion | None  # in hectares
    ok: Confusion | None
    ok_area: Confusion | None
    groups: Confusion | None
    #: The share of the labelled parcels that have no prediction, and how many that is by status.
    not_assessed: float
    statuses: dict[str, int]
    #: Sentences on the parcels that are not in `crops`, and on labels that no legend holds.
    notes: list[str]
    warnings: list[str]


def evaluate(
    reference: Labels,
    predicted: Labels,
    status: np.ndarray | None,
    hectares: np.ndarray,
    legend: Layer | None = None,
) -> Evaluation:
    """Compare parcel by parcel. `hectares` is NaN where unknown, `status` None without statuses."""
    crops, given = common_names(reference, predicted, legend)
    known = [spelling(label) for label in reference.values]
    spelt = [spelling(label) for label in predicted.values]
    pretrained = set(spelt) <= set(CROPS)
    decoded, answers = reference.meanings(legend), meanings(spelt, legend)
    labelled, assessed = reference.number >= 0, predicted.number >= 0

    def confusion(
        truth: list[str | None], answer: list, rows: np.ndarray, weights: np.ndarray | None = None
    ) -> Confusion | None:
        names = sorted({name for name in truth + answer if name})
        place = {name: number for number, name in enumerate(names)}
        left = reference.spread([place.get(name, -1) for name in truth], -1)
        right = predicted.spread([place.get(name, -1) for name in answer], -1)
        rows = rows & (left >= 0) & (right >= 0)
        if weights is not None:
            rows &= np.isfinite(weights)
            weights = weights[rows]
        if not rows.any():
            return None
        return Confusion.of(names, left[rows], right[rows], weights)

    overall = confusion(crops, given, labelled)
    groups = None
    known_groups = [meaning.group if meaning else None for meaning in decoded]
    given_groups = [meaning.group if meaning else None for meaning in answers]
    if all(given_groups) and given_groups != given:
        groups = confusion(known_groups, given_groups, labelled)
    if not (labelled & assessed).any():
        raise ParcelCropError("nothing_to_compare")
    strangers = [
        text for text, m in zip(known, decoded, strict=True) if not m and text not in given
    ]
    if not overall or not (set(crops) & set(given) or (pretrained and any(decoded))):
        raise ParcelCropError("no_common_crops", known=listing(known, 4), given=listing(given, 4))

    notes, warnings = [], []
    counts = np.bincount(reference.number[labelled & assessed], minlength=len(known))
    for grouped in (True, False):
        which = [n for n, crop in enumerate(crops) if not crop and bool(known_groups[n]) == grouped]
        count, names = counts[which].sum(), listing(known[n] for n in which)
        if count and grouped:
            notes.append(
                tr(
                    "{count:,} parcels ({names}) are known only by their group, and count in the "
                    "figures by group.",
                    count=count,
                    names=names,
                )
            )
        elif count:
            notes.append(
                tr(
                    "{count:,} parcels ({names}) have no counterpart among the predicted crops, "
                    "and are left out.",
                    count=count,
                    names=names,
                )
            )
    if pretrained and strangers:
        warnings.append(
            tr(
                "No legend holds the labels {names}, so their parcels count as errors. Give a "
                "legend if they are other names for the predicted crops.",
                names=listing(strangers),
            )
        )
    missing = labelled & ~assessed
    reliable = np.zeros_like(labelled) if status is None else status == "ok"
    return Evaluation(
        overall,
        confusion(crops, given, labelled, hectares),
        confusion(crops, given, reliable),
        confusion(crops, given, reliable, hectares),
        groups,
        float(missing.sum() / labelled.sum()),
        {} if status is None else pd.Series(status[missing]).value_counts().to_dict(),
        notes,
        warnings,
    )


def common_names(
    reference: Labels, predicted: Labels, legend: Layer | None
) -> tuple[list[str | None], list[str]]:
    """The known and the predicted labels in one legend; None for one that has no place."""
    given = [spelling(label) for label in predicted.values]
    known = [spelling(label) for label in reference.values]
    pretrained, decoded = set(given) <= set(CROPS), reference.meanings(legend)
    if legend:
        # A crop that the legend itself names, such as corn, keeps that name.
        named = {meaning.crop for meaning in decoded if meaning}
        given = [
            m.crop if m and m.crop and text not in named else text
            for text, m in zip(given, meanings(given, legend), strict=True)
        ]
    crops = [
        _counterpart(text, meaning, given, pretrained, bool(legend))
        for text, meaning in zip(known, decoded, strict=True)
    ]
    return crops, given


def _counterpart(
    label: str, meaning: Meaning | None, given: list[str], pretrained: bool, regroup: bool
) -> str | None:
    """The predicted class that a known label should have; None if it cannot have any."""
    same = next((text for text in given if text.casefold() == label.casefold()), None)
    if meaning is None or (same and not regroup):
        return same or label
    if pretrained and set(given) <= set(GROUPS) and not set(given) <= set(GROUP_OF):
        return meaning.group
    for candidate in (meaning.crop, same, meaning.local_name, meaning.name):
        if candidate in given and (pretrained or candidate != "other"):
            return candidate
    return meaning.crop if pretrained else (regroup and meaning.crop) or label
