"""The crop map: every parcel once, with its crop, its status and the user's corrections."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import listing
from ..feedback import Feedback
from ..files.cells import find_column
from ..files.outputs import ResultLayer, write_layer
from ..files.parcels import Parcels
from ..files.tables import locate
from ..jobs.options import Frame, Layer, MapParcels
from ..jobs.records import metadata
from ..series.season import harvest_year
from ..series.table import Series
from ..terms.crops import Label
from ..terms.fields import CORRECTION, SEASON_KEY, SERIES_KEY
from .labels import Labels
from .legends import spelling


def crop_map(
    series: Series,
    parcels: Parcels,
    fields: pd.DataFrame,
    classes: Sequence[Label],
    style: str,
    ok_threshold: float,
) -> ResultLayer:
    """The layer of these `fields`, with `crop_user`, and with records for the parcel inspector.

    If the parcels are themselves a map of this season, their corrections are taken over.
    """
    season = listing(np.unique(harvest_year(np.asarray(series.origin))))
    corrections = pd.Series([None] * len(parcels), dtype=object)
    inherited = find_column(parcels.fields.column_names, CORRECTION)
    if inherited and _is_map_of(parcels.source, season):
        corrections = parcels.field(inherited)
        parcels = parcels.with_fields(parcels.fields.drop_columns(inherited))
    fields = fields.assign(
        pixels=fields["pixels"].round().astype("Int32"),
        n_obs=fields["n_obs"].astype("int32"),
        crop_user=_typed_like(corrections, classes),
    )
    recorded = {
        SEASON_KEY: season,
        "PARCELCROP_PERIOD": f"{series.date.min()}/{series.date.max()}" if len(series.date) else "",
        "PARCELCROP_CLASSES": json.dumps(list(classes), ensure_ascii=False),
        "PARCELCROP_ID_FIELD": parcels.id_field,
        "PARCELCROP_OK_THRESHOLD": str(ok_threshold),
    }
    return ResultLayer(
        parcels, fields, style, {key: text for key, text in recorded.items() if text}
    )


def deliver_map(
    layer: ResultLayer,
    output: Layer | None,
    series: Series,
    series_at: Layer | None,
    feedback: Feedback,
) -> tuple[str | pd.DataFrame, pa.Table]:
    """Write a crop map, or return it as a frame. Also returns its fields, with any corrections.

    The map records that its series is in the file `series_at`. Without one, it stores the series.
    """
    if output is None:
        return layer.frame(), layer.table()
    if series_at is None or isinstance(series_at, Frame):
        address, table = write_layer(layer, output, series.batches())
    else:
        recorded = {**layer.metadata, SERIES_KEY: _relative(series_at, output)}
        address, table = write_layer(replace(layer, metadata=recorded), output)
    if kept := len(table) - table[CORRECTION].null_count:
        feedback.info(f"Your corrections in {CORRECTION} are kept: {kept:,}.")
    return address, table


def _is_map_of(layer: Layer, season: str) -> bool:
    """Whether a layer is a crop map of this harvest year."""
    if isinstance(layer, Frame):
        return bool(layer.data.attrs.get(SEASON_KEY) == season)
    if layer.suffix == ".gpkg":
        return metadata(locate(layer)).get(SEASON_KEY) == season
    return isinstance(layer, MapParcels)  # It records no year, but its own series is being read.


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
