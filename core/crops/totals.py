"""Parcels and hectares by crop and status."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ..feedback import Feedback
from ..terms.fields import CORRECTION
from ..terms.statuses import STATUSES
from .mapstyle import class_names

CORRECTED = "set_by_user"
"""Stands for the status, in totals, of a parcel that has a `crop_user`."""
_NAMED = ("ok", "uncertain")  # the statuses with which a parcel is shown as its crop


def totals(crop_map: pa.Table, hectares: np.ndarray) -> pd.DataFrame:
    """Rows of crop, status, parcels and hectares (0 where unknown).

    The crop is text, and empty for the parcels that are unfamiliar or were not assessed.
    """
    names = ("crop", "status", CORRECTION)
    fields = pa.table({name: crop_map[name].cast(pa.string()) for name in names}).to_pandas()
    corrected = fields[CORRECTION].notna()
    crop = fields["crop"].where(fields["status"].isin(_NAMED))
    parcels = pd.DataFrame(
        {
            "crop": crop.mask(corrected, fields[CORRECTION]).fillna(""),
            "status": fields["status"].mask(corrected, CORRECTED),
            "parcels": 1,
            "hectares": hectares,
        }
    )
    summary = parcels.groupby(["crop", "status"], as_index=False).sum()
    size = summary.groupby("crop")[["hectares", "parcels"]].transform("sum")
    order = summary["status"].map([*STATUSES, CORRECTED].index)
    keys = (order, summary["crop"], -size["parcels"], -size["hectares"], summary["crop"] == "")
    return summary.iloc[np.lexsort(keys)].reset_index(drop=True)


def log_totals(summary: pd.DataFrame, feedback: Feedback) -> None:
    measured = summary["hectares"].any()
    names = class_names([crop for crop in summary["crop"].unique() if crop])
    for crop, rows in summary.groupby("crop", sort=False):
        parts = [
            f"{count:,} {status.replace('_', ' ')}" + (f" ({area:,.1f} ha)" if measured else "")
            for _, status, count, area in rows.itertuples(index=False)
        ]
        feedback.info(f"{names.get(crop, 'No crop given')}: {', '.join(parts)}.")
