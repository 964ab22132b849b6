"""Recognise a model's training parcels in a later run, without keeping who or where they are."""

import base64
from typing import Any

import numpy as np
import pandas as pd

from ..files.cells import id_keys
from ..series.table import Series
from .model import Model

KEY = "fingerprints"


def record(series: Series, held_out: np.ndarray) -> dict[str, Any]:
    """What to keep under `KEY` of a model's training summary.

    `held_out` is, for each training parcel, the number of the class that validation gave it.
    """
    variable = next(iter(series.variables))
    marks = _marks(series, variable)
    return {
        "variable": variable,
        "marks": base64.b64encode(marks.astype("<u8").tobytes()).decode(),
        "held_out": held_out,
    }


def held_out_classes(series: Series, model: Model) -> np.ndarray | None:
    """Each parcel's class in the model's validation; -1 if it was not trained on.

    None for a model that keeps no record, such as the pretrained one.
    """
    if not (kept := model.training.get(KEY)):
        return None
    known = np.frombuffer(base64.b64decode(kept["marks"]), "<u8").reshape(2, -1)
    classes = np.full(len(series), -1)
    for old, new in zip(known, _marks(series, kept["variable"]), strict=True):
        distinct, first = np.unique(old, return_index=True)
        found = pd.Index(distinct).get_indexer(new)
        same = (found >= 0) & (new != 0)
        classes[same] = np.asarray(kept["held_out"])[first[found[same]]]
    return classes


def _marks(series: Series, variable: str) -> np.ndarray:
    """uint64[2, parcels]: hashes of place and season, and of id and first observation.

    0 is unknown. An id alone would not do: every layer has a parcel 1.
    """
    series = series.observed()
    where = pd.DataFrame(series.positions.round(5)).assign(
        season=np.asarray(series.origin).view(np.int64)
    )
    seen = np.diff(series.starts) > 0
    what = pd.DataFrame({"id": id_keys(series.ids), "day": np.nan, "value": np.nan})
    if variable in series.variables:
        first = series.starts[:-1][seen]
        what.loc[seen, "day"] = series.date[first].view(np.int64)
        what.loc[seen, "value"] = (
            np.nan_to_num(series.central(variable)[first]).astype(float).round(3)
        )
    return np.stack(
        [
            np.where(part.notna().all(axis=1), pd.util.hash_pandas_object(part, index=False), 0)
            for part in (where, what)
        ]
    )
