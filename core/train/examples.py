"""Choose the parcels that a model can learn from, and say why the others are not used."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..crops.labels import FEWEST_PARCELS, TRAINING_PIXELS, Labels
from ..crops.legends import Meaning
from ..errors import ParcelCropError, listing
from ..jobs.options import Layer
from ..terms.crops import Label
from ..terms.language import number, tr
from ..terms.statuses import STATUSES

RARE = 5  # parcels


@dataclass(frozen=True)
class Examples:
    """The numbers of the training parcels, their labels, and sentences about the rest."""

    rows: np.ndarray
    labels: Labels
    notes: list[str]
    warnings: list[str]


def merged(labels: Labels, legend: Layer | None) -> Labels:
    """Each label as its crop; one that has no crop goes by its name, or by its legend's group."""

    def crop(label: Label, meaning: Meaning | None) -> Label | None:
        if meaning is None:
            return label
        return meaning.crop or meaning.name or meaning.group or label

    return labels.renamed(list(map(crop, labels.values, labels.meanings(legend))))


def groups_of(
    classes: list[Label], labels: Labels, legend: Layer | None
) -> tuple[Label, ...] | None:
    """The group of each class, read from it or from a label of it; None if none has a group."""
    found = labels.meanings(legend)
    groups: dict[Label, str] = {
        m.crop or m.name or m.group: m.group for m in found if m and m.group
    }
    groups |= {
        label: m.group for label, m in zip(labels.values, found, strict=True) if m and m.group
    }
    if not groups.keys() & set(classes):
        return None
    return tuple(groups.get(label, str(label)) for label in classes)


def large_enough(evidence: pd.DataFrame) -> np.ndarray:
    """bool[parcels]: true also where the pixels are not known."""
    return ~(evidence["pixels"].to_numpy(float, na_value=np.nan) < TRAINING_PIXELS)


def choose(labels: Labels, evidence: pd.DataFrame, field: str) -> Examples:
    """The labelled parcels that were seen well, of the classes that have enough of them."""
    labelled, status = labels.number >= 0, evidence["status"].to_numpy(object)
    status = np.where(evidence["mixed"] & (status == "ok"), "mixed", status)
    usable = labelled & (status == "ok") & large_enough(evidence)
    reasons = pd.Series(np.where(status == "ok", "too_small", status)[labelled & ~usable])
    skipped = ", ".join(
        f"{number(count)} {tr(STATUSES[str(reason)].english).lower()}"
        + (
            " " + tr("(under {limit} pixels)", limit=TRAINING_PIXELS)
            if reason == "too_small"
            else ""
        )
        for reason, count in reasons.value_counts().items()
    )
    counts = Labels(labels.values, labels.number[usable]).counts
    enough = counts >= FEWEST_PARCELS
    if enough.sum() < 2:
        tally = listing(f"{label}: {n}" for label, n in zip(labels.values, counts, strict=True))
        raise ParcelCropError(
            "too_few_labels",
            limit=FEWEST_PARCELS,
            field=field,
            tally=tally,
            skipped=skipped or tr("none"),
        )

    def named(which: np.ndarray) -> str:
        return listing((f"{labels.values[n]} ({counts[n]})" for n in np.flatnonzero(which)), 30)

    warnings = []
    if not enough.all():
        warnings.append(
            tr(
                "These rare classes have fewer than {fewest_parcels} usable parcels, so the model "
                "does not learn them: {names}.",
                fewest_parcels=FEWEST_PARCELS,
                names=named(~enough),
            )
        )
    if (rare := enough & (counts < RARE)).any():
        warnings.append(
            tr(
                "These rare classes have fewer than {rare} parcels, and will often be missed: "
                "{names}.",
                rare=RARE,
                names=named(rare),
            )
        )
    notes = (
        [tr("Labelled parcels that are left out: {skipped}.", skipped=skipped)] if skipped else []
    )
    rows = np.flatnonzero(usable & labels.spread(enough, False))
    return Examples(rows, labels.take(rows), notes, warnings)
