"""Relate the declared labels to the classes that a check can predict."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..crops.labels import Labels
from ..crops.legends import Meaning, meanings, spelling
from ..jobs.options import Layer
from ..learn.model import Model
from ..terms.crops import Label

#: A crop is learnt from the layer itself if this many usable parcels declare it. A rule of thumb.
MIN_LOCAL_PARCELS = 10
#: Added to the pretrained model's probabilities, so that local parcels can always overrule it.
_MIN_PROBABILITY = 1e-3


@dataclass(frozen=True)
class Declarations:
    """The classes of a check, and how each distinct label relates to them."""

    #: The pretrained model's classes, followed by those that only this layer has.
    classes: list[Label]
    #: The group of each class.
    groups: list[Label]
    #: int[classes]: how many usable parcels declare each class.
    counts: np.ndarray
    #: How many of `classes` are the pretrained model's; 0 if it is not used.
    n_pretrained: int
    #: bool[labels, classes]: the label's one class, all the classes of its group, or none.
    allowed: np.ndarray
    #: For each label, "crop" or "group" if it can be checked, else "land_use" or "unknown_crop".
    kinds: list[str]
    #: Each label as the name of a class or group.
    names: list[Label]

    @classmethod
    def from_labels(
        cls, labels: Labels, usable: np.ndarray, model: Model | None, legend: Layer | None
    ) -> "Declarations":
        """The classes of `model`, if any label refers to them, and the layer's common crops."""
        found = [meaning or Meaning() for meaning in meanings(labels.values, legend)]
        names = list(map(_class_name, labels.values, found))
        counts = Counter[str](names[number] for number in labels.number[usable] if number >= 0)
        pretrained = _groups_by_class(model)
        if not (pretrained.keys() & names or {m.group for m in found} & {*pretrained.values()}):
            pretrained = {}
        known = dict(pretrained)
        for name, m in zip(names, found, strict=True):
            by_group = not m.crop and m.group in pretrained.values()
            if counts[name] >= MIN_LOCAL_PARCELS and not (m.varied or by_group or name == "other"):
                known.setdefault(name, m.group if m.group not in (None, "other") else name)
        if not known:  # Nothing can be checked, but the map still gives each parcel a crop.
            pretrained = _groups_by_class(model)
            known = pretrained or {"other": "other"}

        classes, groups = list(known), np.array(list(known.values()), object)
        allowed, kinds = np.zeros((len(names), len(classes)), bool), []
        for row, name, m in zip(allowed, names, found, strict=True):
            if m.varied or name == "other":
                kinds.append("land_use")
            elif name in known:
                row[classes.index(name)] = True
                kinds.append("crop" if m.crop or not m.group else "group")
            else:
                row[:] = (groups == m.group) & (m.group != "other")
                kinds.append("group" if row.any() else "unknown_crop")
        # If every name is one of the user's labels, numbers stay numbers in the output.
        own = {spelling(label): label for label in labels.values}
        typed = own if own.keys() >= {*classes, *names, *groups} else {}
        return cls(
            classes=[typed.get(name, name) for name in classes],
            groups=[typed.get(group, group) for group in known.values()],
            counts=np.array([counts[name] for name in classes]),
            n_pretrained=len(pretrained),
            allowed=allowed,
            kinds=kinds,
            names=[typed.get(name, name) for name in names],
        )

    @property
    def is_local(self) -> np.ndarray:
        """bool[classes]: whether the layer has enough parcels of the class to learn it."""
        return self.counts >= MIN_LOCAL_PARCELS

    def allowed_by_parcel(self, labels: Labels) -> np.ndarray:
        """bool[parcels, classes]: the row of `allowed` of each parcel's label, if it has one."""
        return np.asarray(self.allowed[labels.number] & (labels.number >= 0)[:, None])

    def prior_logits(self, probabilities: np.ndarray) -> np.ndarray:
        """Turn the pretrained model's probabilities into log-probabilities of these classes.

        A class that the model lacks gets the probability of its group or, without a known group,
        that of an average class. The result is 0 if the pretrained model is not used.
        """
        if not (count := self.n_pretrained):
            return np.zeros((len(probabilities), len(self.classes)), np.float32)
        groups = np.array(self.groups, str)
        shares = (groups[:count, None] == groups).astype(np.float32)
        shares[:, ~shares.any(axis=0)] = 1 / count
        shares[:, :count] = np.eye(count)
        return np.log(np.nan_to_num(probabilities) @ shares + np.float32(_MIN_PROBABILITY))


def _class_name(label: Label, meaning: Meaning) -> str:
    """A label's class or group. Tomatoes and hemp both mean `other`, so they keep their names."""
    name = meaning.crop or meaning.group
    return spelling(label if name in (None, "other") else name)


def _groups_by_class(model: Model | None) -> dict[str, str]:
    pairs = zip(model.classes, model.groups or model.classes, strict=True) if model else ()
    return {spelling(crop): spelling(group) for crop, group in pairs}
