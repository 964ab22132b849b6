"""Parcels and hectares by crop and status."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.cells import find_column
from ..files.parcels import Parcels
from ..terms.fields import CORRECTION
from ..terms.language import language, number, tr
from ..terms.statuses import STATUSES
from .mapstyle import shown_names

CORRECTED = "set_by_user"
"""Stands for the status, in totals, of a parcel that has a `crop_user`."""
_NAMED = ("ok", "uncertain")  # the statuses with which a parcel is shown as its crop


def final_crops(crop_map: pa.Table) -> pd.DataFrame:
    """Each parcel's `crop` and `status`, with the user's corrections in place of the model's.

    The crop is text, and empty for the parcels that are unfamiliar or were not assessed.
    """
    crop, status, correction = (as_text(crop_map, name) for name in ("crop", "status", CORRECTION))
    corrected = correction != ""
    return pd.DataFrame(
        {
            "crop": crop.where(status.isin(_NAMED), "").mask(corrected, correction),
            "status": status.mask(corrected, CORRECTED),
        }
    )


def as_text(table: pa.Table, name: str) -> pd.Series:
    """A field as text without outer spaces. It is empty for NULL, and if there is no such field."""
    found = find_column(table.column_names, name)
    column = table[found] if found else pa.nulls(len(table))
    return column.cast(pa.string()).fill_null("").to_pandas().str.strip()


def require_crop_map(parcels: Parcels) -> None:
    """Refuse a layer that lacks a crop map's fields."""
    if not all(find_column(parcels.fields.column_names, name) for name in ("crop", "status")):
        raise ParcelCropError("not_a_crop_map", layer=parcels.source)


def hectares_of(parcels: Parcels) -> np.ndarray:
    """The areas of the outlines or, for a plain table, its field `area_ha`; NaN where unknown."""
    if parcels.has_geometry or not find_column(parcels.fields.column_names, "area_ha"):
        return parcels.hectares
    return pd.to_numeric(parcels.field("area_ha"), errors="coerce").to_numpy(float, na_value=np.nan)


def status_name(status: str) -> str:
    """A status of `final_crops` in the user's language."""
    if status == CORRECTED:
        return tr("Set by you")
    return tr(STATUSES[status].english) if status in STATUSES else status


def totals(crop_map: pa.Table, hectares: np.ndarray) -> pd.DataFrame:
    """Rows of crop, status, parcels and hectares (0 where unknown), the largest crop first."""
    parcels = final_crops(crop_map).assign(parcels=1, hectares=hectares)
    summary = parcels.groupby(["crop", "status"], as_index=False).sum()
    size = summary.groupby("crop")[["hectares", "parcels"]].transform("sum")
    order = summary["status"].map([*STATUSES, CORRECTED].index)
    keys = (order, summary["crop"], -size["parcels"], -size["hectares"], summary["crop"] == "")
    return summary.iloc[np.lexsort(keys)].reset_index(drop=True)


def log_totals(summary: pd.DataFrame, feedback: Feedback) -> None:
    measured = summary["hectares"].any()
    names = shown_names([crop for crop in summary["crop"].unique() if crop])
    for crop, rows in summary.groupby("crop", sort=False):
        parts = []
        for _, status, count, area in rows.itertuples(index=False):
            # English uses the values of the field `status`, which the manual explains.
            word = status.replace("_", " ") if language() == "en" else status_name(status).lower()
            size = f" ({number(area, ',.1f')} ha)" if measured else ""
            parts.append(tr("{count:,} {status}", count=count, status=word) + size)
        name = names.get(crop) or tr("No crop given")
        feedback.info(tr("{crop}: {totals}.", crop=name, totals=", ".join(parts)))
