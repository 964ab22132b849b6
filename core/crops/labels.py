"""A field of crop labels, of any type."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..errors import ParcelCropError, listing
from ..files.parcels import Parcels
from ..jobs.options import Layer
from ..terms.crops import Label
from ..terms.fields import ID
from .legends import Meaning, meanings, spelling

MOST_LABELS = 1000
_MOST_LONERS = 25  # labels, each of a single parcel, that could still be crops
TRAINING_PIXELS = 10  # a smaller parcel shows too much of its neighbours to be learnt from
FEWEST_PARCELS = 2  # of a class: one to learn it from while the other tests it


@dataclass(frozen=True)
class Labels:
    """The distinct labels, sorted and in their own type, and each parcel's: -1 if it has none."""

    values: list[Label]
    number: np.ndarray
    code_list: str = ""  # the national list that explains them, if one does

    @classmethod
    def of(cls, column: pd.Series) -> "Labels":
        """Blank text is no label. Spellings that differ by case or outer spaces are one label."""
        number, distinct = pd.factorize(column)
        found = cls(distinct.tolist(), number)
        if all(isinstance(value, int | float) for value in found.values):
            return found.renamed(found.values)
        texts = [spelling(value) for value in found.values]
        usual = {texts[n].casefold(): texts[n] for n in np.argsort(found.counts, kind="stable")}
        return found.renamed([usual[text.casefold()] or None for text in texts])

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.number[self.number >= 0], minlength=len(self.values))

    def meanings(self, legend: Layer | None = None) -> list[Meaning | None]:
        """What each of `values` stands for; None for one that no legend or list holds."""
        return meanings(self.values, legend, self.code_list)

    def renamed(self, names: Sequence[Label | None]) -> "Labels":
        """With each label replaced by its entry in `names`: equal ones merge, None is dropped."""
        if any(isinstance(name, str) for name in names):
            names = [None if name is None else spelling(name) for name in names]
        values = sorted({name for name in names if name is not None})
        place = {value: n for n, value in enumerate(values)}
        lookup = np.array([-1 if name is None else place[name] for name in names] + [-1])
        return Labels(values, lookup[self.number], self.code_list)

    def keeping(self, kept: np.ndarray) -> "Labels":
        """Without the labels for which `kept` is false."""
        return self.renamed(
            [v if keep else None for v, keep in zip(self.values, kept, strict=True)]
        )

    def spread(self, facts: Sequence[object] | np.ndarray, unlabelled: object = None) -> np.ndarray:
        """For each parcel, the entry of `facts` that goes with its label."""
        return np.array([*facts, unlabelled])[self.number]

    def take(self, rows: np.ndarray) -> "Labels":
        """Those of some parcels, without the labels that none of them has."""
        part = replace(self, number=self.number[rows])
        return part.keeping(part.counts > 0)

    def column(self) -> pd.Series:
        """The labels as a field in their own type, which a missing value does not change."""
        return pd.Series(pd.array(self.values or [""]).take(self.number, allow_fill=True))


def read_labels(parcels: Parcels, field: str) -> Labels:
    """The labels in a field, which must hold some, and not be an id or a measurement."""
    column = parcels.field(field)
    try:
        labels = replace(Labels.of(column), code_list=parcels.code_list)
    except TypeError:
        raise ParcelCropError("label_field_nested", field=column.name) from None
    an_id = str(column.name).lower() in ("fid", ID) or len(labels.values) >= _MOST_LONERS
    if an_id and labels.counts.max(initial=0) == 1:
        raise ParcelCropError(
            "label_field_unique", field=column.name, labels=listing(labels.values, 3)
        )
    if len(labels.values) > MOST_LABELS:
        raise ParcelCropError(
            "too_many_labels",
            field=column.name,
            count=len(labels.values),
            labels=listing(labels.values, 3),
            limit=MOST_LABELS,
        )
    return labels


def read_reference(parcels: Parcels, field: str) -> Labels:
    """Labels to learn from or to test, which cannot be what a model predicted."""
    name = str(parcels.field(field).name)
    if is_prediction(parcels, name):
        raise ParcelCropError("label_is_prediction", field=name, layer=parcels.source)
    labels = read_labels(parcels, name)
    if not labels.values:
        raise ParcelCropError("label_field_empty", field=name, layer=parcels.source)
    return labels


def is_prediction(parcels: Parcels, field: str) -> bool:
    """Whether a field is a crop that ParcelCrop wrote, on this map or on one it was made from."""
    names = [name.lower() for name in parcels.fields.column_names]
    field = field.lower()
    if "confidence" not in names or not {"status", "crop_2"} & set(names):
        return False
    if re.fullmatch(r"crop(_in)+", field):
        return "".join(names[names.index(field) + 1 :][:1]).startswith("confidence_in")
    return bool(re.fullmatch(r"crop|crop_(2|group|cv)(_in)*", field))
