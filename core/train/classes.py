"""Relate a layer's labels to the classes of a model, and add the crops that the model lacks."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..crops.labels import Labels
from ..crops.legends import Meaning, declared_name, is_finer_name, spelling
from ..jobs.options import Layer
from ..learn.model import Model
from ..terms.crops import Label

#: A check learns a crop from the layer if this many usable parcels declare it. A rule of thumb.
MIN_LOCAL_PARCELS = 10
#: The time of a fit grows with its classes, so only the most common new crops are learnt.
MAX_NEW_CLASSES = 60
#: Added to the pretrained model's probabilities, so that local parcels can always overrule it.
MIN_PROBABILITY = 1e-3


@dataclass(frozen=True)
class Classes:
    """The crops that can be predicted, and how each distinct label relates to them."""

    #: The pretrained model's classes, followed by those that only this layer has.
    classes: list[Label]
    #: The group of each class.
    groups: list[Label]
    #: int[classes]: how many usable parcels are labelled with each class.
    counts: np.ndarray
    #: How many of `classes` are the pretrained model's; 0 if it is not used.
    n_pretrained: int
    #: bool[labels, classes]: the label's one class, all the classes of its group, or none.
    allowed: np.ndarray
    #: For each label, "crop" or "group"; or "fallow", "land_use" or "unknown_crop" without a class.
    kinds: list[str]
    #: Each label as the name of a class or group.
    names: list[Label]
    #: Each label as messages show it, in the farmer's own words.
    shown: list[str]

    @classmethod
    def from_labels(
        cls,
        labels: Labels,
        usable: np.ndarray,
        model: Model | None,
        legend: Layer | None,
        *,
        learn_all: bool = False,
    ) -> "Classes":
        """The classes of `model`, and the layer's own crops.

        By default only common crops are added, and the model is used only if a label refers to
        it. With `learn_all`, one parcel is enough, and a land use such as fallow is a class too.
        """
        pretrained = _groups_by_class(model)
        found = _meanings(labels, legend, pretrained, learn_all)
        names = list(map(_class_name, labels.values, found))
        counts = Counter[str]()
        for name, count in zip(
            names, Labels(labels.values, labels.number[usable]).counts, strict=True
        ):
            counts[name] += count
        referred = pretrained.keys() & names or {m.group for m in found} & {*pretrained.values()}
        known = dict(pretrained if referred or learn_all else {})
        n_pretrained, new = len(known), {}
        for name, m in zip(names, found, strict=True):
            by_group = not m.crop and m.group in known.values()
            enough = counts[name] >= (1 if learn_all else MIN_LOCAL_PARCELS)
            if enough and not (m.varied or by_group or name in known):
                new[name] = m.group if m.group not in (None, "other") else name
        common = sorted(new, key=lambda name: -counts[name])[:MAX_NEW_CLASSES]
        known |= {name: group for name, group in new.items() if name in common}
        if not known:  # Nothing can be learnt, but the map still gives each parcel a crop.
            known, n_pretrained = pretrained or {"other": "other"}, len(pretrained)

        classes, groups = list(known), np.array(list(known.values()), object)
        allowed, kinds = np.zeros((len(names), len(classes)), bool), []
        for row, name, m in zip(allowed, names, found, strict=True):
            if m.varied:
                kinds.append("fallow" if m.fallow else "land_use")
            elif name in known:
                row[classes.index(name)] = True
                kinds.append("crop" if m.crop or not m.group else "group")
            else:
                row[:] = (groups == m.group) & (m.group != "other")
                kinds.append("group" if row.any() else "unknown_crop")
        # If every name is one of the user's own, numbers stay numbers in the output.
        own = {
            spelling(label): label for label in (*(model.classes if model else ()), *labels.values)
        }
        typed = own if own.keys() >= {*classes, *names, *groups} else {}
        return cls(
            classes=[typed.get(name, name) for name in classes],
            groups=[typed.get(group, group) for group in known.values()],
            counts=np.array([counts[name] for name in classes]),
            n_pretrained=n_pretrained,
            allowed=allowed,
            kinds=kinds,
            names=[typed.get(name, name) for name in names],
            shown=list(map(declared_name, labels.values, labels.meanings(legend))),
        )

    @property
    def is_local(self) -> np.ndarray:
        """bool[classes]: whether the layer has enough parcels of the class to check it."""
        return self.counts >= MIN_LOCAL_PARCELS

    def allowed_by_parcel(self, labels: Labels) -> np.ndarray:
        """bool[parcels, classes]: the row of `allowed` of each parcel's label, if it has one."""
        unlabelled = np.zeros((1, len(self.classes)), bool)
        return np.asarray(np.concatenate([self.allowed, unlabelled])[labels.number])

    @property
    def shares(self) -> np.ndarray:
        """float32[pretrained classes, classes]: from the model's probabilities to these classes'.

        A class that the model lacks gets the probability of its group or, without a known group,
        that of an average class.
        """
        count, groups = self.n_pretrained, np.array(self.groups, str)
        shares = (groups[:count, None] == groups).astype(np.float32)
        shares[:, ~shares.any(axis=0)] = 1 / count
        shares[:, :count] = np.eye(count)
        return shares

    def prior_logits(self, probabilities: np.ndarray) -> np.ndarray:
        """The model's probabilities as log-probabilities of these classes; 0 if it is not used."""
        if not self.n_pretrained:
            return np.zeros((len(probabilities), len(self.classes)), np.float32)
        return np.log(np.nan_to_num(probabilities) @ self.shares + np.float32(MIN_PROBABILITY))


def _meanings(
    labels: Labels, legend: Layer | None, pretrained: dict[str, str], learn_all: bool
) -> list[Meaning]:
    """What each label stands for. One that is spelt like a class of the model is that class."""
    classes, found = {name.casefold(): name for name in pretrained}, []
    for label, meaning in zip(labels.values, labels.meanings(legend), strict=True):
        text, meaning = spelling(label), meaning or Meaning()
        if not legend and (name := classes.get(text.casefold())):
            meaning = Meaning(name, pretrained[name])
        elif learn_all and (meaning.varied or is_finer_name(text, meaning)):
            meaning = Meaning(meaning.local_name or text, meaning.group)
        is_vague = _class_name(label, meaning) == "other" and not learn_all
        found.append(meaning._replace(varied=True) if is_vague else meaning)
    return found


def _class_name(label: Label, meaning: Meaning) -> str:
    """A label's class or group. Tomatoes and hemp both mean `other`, so they keep their names."""
    name = meaning.crop or meaning.group
    return spelling((meaning.local_name or label) if name in (None, "other") else name)


def _groups_by_class(model: Model | None) -> dict[str, str]:
    pairs = zip(model.classes, model.groups or model.classes, strict=True) if model else ()
    return {spelling(crop): spelling(group) for crop, group in pairs}
