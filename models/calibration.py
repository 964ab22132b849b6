"""Find the temperature and the `ok` threshold from sets that a network did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.learn.model import Model, calibrate
from ..core.learn.predict import score
from .sources import Source, members

RIGHT_WHEN_OK = 0.96  # aimed at, so that 0.95 still holds in the next region
LOWEST_THRESHOLD = 0.75  # the sets hold few crops from outside the legend; real layers hold more


@dataclass(frozen=True)
class HeldOut:
    """Raw probabilities and the classes that count as right, both [parcels, classes]."""

    probabilities: np.ndarray
    right: np.ndarray
    #: bool[parcels]: the usual threshold applies, and no stricter one for its place or its crop.
    usual: np.ndarray

    @classmethod
    def of(cls, model: Model, source: Source) -> "HeldOut":
        probabilities = score(source.series, replace(model, temperature=1.0)).probabilities
        right = members(source.crop)
        keep = right.any(axis=1) & np.isfinite(probabilities[:, 0])
        predicted = np.nan_to_num(probabilities).argmax(axis=1)
        usual = model.thresholds(source.series, predicted) <= model.ok_threshold
        return cls(probabilities[keep], right[keep], usual[keep])


def calibrated(model: Model, sets: Sequence[HeldOut]) -> Model:
    """The model with the temperature of best likelihood, and the threshold that is safe."""
    raw = np.concatenate([each.probabilities for each in sets])
    right = np.concatenate([each.right for each in sets])
    temperature = max(
        np.arange(0.5, 3, 0.02),
        key=lambda value: np.log((calibrate(raw, value) * right).sum(axis=1)).sum(),
    )
    usual = np.concatenate([each.usual for each in sets])
    probabilities, right = calibrate(raw[usual], temperature), right[usual]
    order = np.argsort(-probabilities.max(axis=1))
    hits = right[order, probabilities[order].argmax(axis=1)]
    safe = np.flatnonzero(hits.cumsum() >= RIGHT_WHEN_OK * np.arange(1, len(hits) + 1))
    threshold = max(float(probabilities[order[safe.max(initial=0)]].max()), LOWEST_THRESHOLD)
    return replace(
        model, temperature=round(float(temperature), 2), ok_threshold=round(threshold, 2)
    )
