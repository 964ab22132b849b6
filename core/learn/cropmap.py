"""The crop map: every parcel once, with its crop, its status and the user's corrections."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..crops.corrections import FIELD, earlier_corrections, recorded_season
from ..crops.labels import Labels
from ..crops.legends import spelling
from ..crops.mapstyle import class_names, crop_style
from ..errors import listing
from ..feedback import Feedback
from ..files.cells import find_column
from ..files.outputs import Rows, write_parcels
from ..files.parcels import Parcels
from ..jobs.options import Layer
from ..series.season import harvest_year
from ..series.table import Series
from ..terms.crops import Label
from ..terms.fields import SEASON_KEY, SERIES_KEY
from ..terms.statuses import STATUSES
from .fingerprints import held_out_classes, positions
from .model import Model
from .predict import assess

CORRECTED = "set_by_user"
"""Stands for the status, in totals, of a parcel that has a `crop_user`."""
_NAMED = ("ok", "uncertain")  # the statuses with which a parcel is shown as its crop


def write_crop_map(
    series: Series,
    parcels: Parcels,
    model: Model,
    output: Layer,
    feedback: Feedback,
    *,
    tables: Mapping[str, Rows] | None = None,
    series_at: Layer | None = None,
) -> tuple[str, pd.DataFrame]:
    """Classify a series, cut to its season and one for one with `parcels`, and write the map.

    Returns where the map is and its `totals`. `tables` are stored with it; `series_at` records
    where the series is when it is not one of them.
    """
    lon, lat = positions(series, parcels).T
    placed = replace(series, facts=series.facts.assign(lon=lon, lat=lat))
    fields = assess(placed, model, feedback.part(0, 0.6))
    if (held_out := held_out_classes(series, parcels, model)) is not None:
        fields["trained"] = held_out >= 0
        fields["crop_cv"] = Labels(list(model.classes), held_out).column()
    style = crop_style(model.classes, fields)
    metadata = {"PARCELCROP_OK_THRESHOLD": str(model.ok_threshold)}
    address = write_map(
        series, parcels, fields, model.classes, output, style, feedback, metadata, series_at, tables
    )
    summary = totals(fields, parcels.hectares)
    _log(summary, feedback)
    return address, summary


def write_map(
    series: Series,
    parcels: Parcels,
    fields: pd.DataFrame,
    classes: Sequence[Label],
    output: Layer,
    style: str,
    feedback: Feedback,
    metadata: Mapping[str, str],
    series_at: Layer | None = None,
    tables: Mapping[str, Rows] | None = None,
) -> str:
    """Add `crop_user` to `fields`, with the corrections made so far, and write the layer.

    Its metadata, with `metadata` added, tells the parcel inspector how the map was made.
    """
    season = listing(np.unique(harvest_year(np.asarray(series.origin))))
    corrections = earlier_corrections(parcels, output, season)
    # The parcels may themselves be a corrected map of this season.
    inherited = find_column(parcels.fields.column_names, FIELD)
    if inherited and recorded_season(parcels.source) == season:
        given = Labels.of(parcels.field(inherited)).column().astype(object)
        corrections = corrections.where(corrections.notna(), given)
    fields[FIELD] = _typed_like(corrections, classes)
    if kept := fields[FIELD].notna().sum():
        feedback.info(f"Your corrections in {FIELD} are kept: {kept:,}.")
    fields["pixels"] = fields["pixels"].round().astype("Int32")
    fields["n_obs"] = fields["n_obs"].astype("int32")
    recorded = {
        SEASON_KEY: season,
        "PARCELCROP_PERIOD": f"{series.date.min()}/{series.date.max()}" if len(series.date) else "",
        "PARCELCROP_CLASSES": json.dumps(list(classes), ensure_ascii=False),
        SERIES_KEY: series_at and _relative(series_at, output),
        "PARCELCROP_ID_FIELD": parcels.id_field,
        **metadata,
    }
    stated = {key: value for key, value in recorded.items() if value}
    return write_parcels(parcels, fields, output, style, tables=tables, metadata=stated)


def totals(fields: pd.DataFrame, hectares: np.ndarray) -> pd.DataFrame:
    """Rows of crop, status, parcels and hectares (0 where unknown).

    The crop is text, and empty for the parcels that are unfamiliar or were not assessed.
    """
    corrected = fields[FIELD].notna()
    crop = fields["crop"].astype("string").where(fields["status"].isin(_NAMED))
    parcels = pd.DataFrame(
        {
            "crop": crop.mask(corrected, fields[FIELD].astype("string")).fillna(""),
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


def _log(summary: pd.DataFrame, feedback: Feedback) -> None:
    measured = summary["hectares"].any()
    names = class_names([crop for crop in summary["crop"].unique() if crop])
    for crop, rows in summary.groupby("crop", sort=False):
        parts = [
            f"{count:,} {status.replace('_', ' ')}" + f" ({area:,.1f} ha)" * bool(measured)
            for _, status, count, area in rows.itertuples(index=False)
        ]
        feedback.info(f"{names.get(crop, 'No crop given')}: {', '.join(parts)}.")


def _typed_like(corrections: pd.Series, classes: Sequence[Label]) -> pd.Series:
    """Corrections in the type of the classes, or as text where one of them is not a class."""
    labels = Labels.of(corrections)
    known = {spelling(label): number for number, label in enumerate(classes)}
    numbers = [known.get(spelling(value)) for value in labels.values]
    if None in numbers:
        return labels.renamed([spelling(value) for value in labels.values]).column()
    return Labels(list(classes), labels.spread(numbers, -1)).column()


def _relative(series: Layer, output: Layer) -> str:
    """From the map's folder, so that both can be moved together."""
    path = series.path.resolve()
    with suppress(ValueError):  # on another drive
        path = Path(os.path.relpath(path, output.path.resolve().parent))
    return path.as_posix() + (f"|layername={series.name}" if series.name else "")
