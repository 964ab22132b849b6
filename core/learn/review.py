"""The order in which to look at a map's parcels, so that each answer helps the most."""

import numpy as np
import pandas as pd

from ..series.similarity import sample, unit_length

_CHOSEN = 50  # parcels that are picked one by one; the others follow by their doubt
_CANDIDATES = 250  # of the most doubtful parcels, and as many again at random
_SAMPLE = 2000  # parcels on which a candidate's reach is measured
# `benchmarks/refining.py` changes little when either of these is halved or doubled.
_OWN_GAIN = 0.01  # a parcel's own doubt counts as much as that of this share of the map
_SHARPNESS = 4  # similarity is exp(_SHARPNESS * (cosine - 1))


def review_order(
    points: np.ndarray, doubt: np.ndarray, needs_look: np.ndarray, labelled: np.ndarray
) -> pd.Series:
    """Number the parcels that need a look, from 1. `doubt` is NaN for those without a crop.

    An answer settles its own parcel, and teaches the model about similar ones. So the next parcel
    is the one that stands for the most doubt which no earlier answer covers: greedy facility
    location. On a good map that is one of the least confident, and on a poor map the centre of a
    large cluster.
    """
    by_doubt = np.flatnonzero(needs_look)
    by_doubt = by_doubt[np.argsort(-doubt[by_doubt], kind="stable")]
    if not len(by_doubt):
        return numbered(by_doubt, len(doubt))
    others = sample(np.isfinite(doubt), _SAMPLE)
    centre = points[others].mean(axis=0)
    targets = unit_length(points[others] - centre).T

    def similarity(rows: np.ndarray) -> np.ndarray:
        return np.exp(_SHARPNESS * (unit_length(points[rows] - centre) @ targets - 1))

    candidates = np.union1d(by_doubt[:_CANDIDATES], sample(needs_look, _CANDIDATES))
    covered = similarity(sample(labelled, _SAMPLE)).max(axis=0, initial=0)
    reach, own = similarity(candidates), _OWN_GAIN * doubt[candidates]
    weight = (doubt[others] ** 1.5 / len(others)).astype(np.float32)
    chosen = []
    for _ in range(min(_CHOSEN, len(candidates))):
        best = (own + np.maximum(reach - covered, 0) @ weight).argmax()
        own[best], covered = -np.inf, np.maximum(covered, reach[best])
        chosen.append(candidates[best])
    return numbered(pd.unique(np.concatenate([chosen, by_doubt])), len(doubt))


def numbered(rows: np.ndarray, count: int) -> pd.Series:
    """A field of `count` parcels in which these rows are 1, 2 and so on, and the others empty."""
    return pd.Series(np.arange(1, len(rows) + 1), rows, "Int32").reindex(range(count))
