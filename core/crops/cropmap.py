"""The crop map: every parcel once, with its crop, its status and the user's corrections."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import listing
from ..feedback import Feedback
from ..files.cells import find_column
from ..files.outputs import ResultLayer, as_frame, write_layer
from ..files.parcels import Parcels
from ..files.tables import locate
from ..jobs.imagery import Imagery
from ..jobs.options import Frame, Layer
from ..jobs.records import metadata, original
from ..series.season import harvest_year, mixed_in_season
from ..series.table import Series
from ..terms.credits import version
from ..terms.crops import Label
from ..terms.fields import (
    CORRECTION,
    FINAL_CROP,
    ID_KEY,
    INCOMPLETE_KEY,
    PERIOD_KEY,
    READING_KEY,
    REGISTER_KEYS,
    SCENES_KEY,
    SEASON_KEY,
    SERIES_KEY,
    START_KEY,
    VERSION_KEY,
    result_fields,
)
from ..terms.language import tr
from .labels import Labels
from .legends import spelling
from .mapstyle import crop_style, verdict_style


@dataclass(frozen=True)
class CropMap(ResultLayer):
    """A layer whose final crop, review order and legend follow the user's corrections."""

    classes: Sequence[Label] = ()

    def completed(self, table: pa.Table) -> tuple[pa.Table, str]:
        crop, correction = table["crop"], table[CORRECTION]
        if correction.type != crop.type:
            crop, correction = crop.cast(pa.string()), correction.cast(pa.string())
        corrected = pc.not_equal(pc.utf8_trim_whitespace(correction.cast(pa.string())), "")
        corrected = corrected.fill_null(False)
        review = table["review"].to_pandas().mask(corrected.to_numpy()).rank()
        for name, column in (
            (FINAL_CROP, pc.if_else(corrected, correction, crop)),
            ("review", pa.array(review, pa.int32(), from_pandas=True)),
        ):
            table = table.set_column(table.column_names.index(name), name, column)
        if "verdict" in self.fields:
            return table, verdict_style()
        shown = table.select(["crop", "status", "crop_group", "group_ok", CORRECTION])
        return table, crop_style(self.classes, as_frame(shown), self.metadata.get(INCOMPLETE_KEY))


def crop_map(
    series: Series,
    parcels: Parcels,
    fields: pd.DataFrame,
    classes: Sequence[Label],
    ok_threshold: float,
    records: Mapping[str, str | None] | None = None,
) -> CropMap:
    """The layer of these `fields`, with `crop_user`, and with records for the parcel inspector.

    If the parcels are themselves a map of this season, their corrections are taken over.
    """
    corrections = pd.Series([None] * len(parcels), dtype=object)
    names, replaced = parcels.fields.column_names, []
    if inherited := corrections_field(parcels, series):
        corrections, replaced = parcels.field(inherited), [inherited]
    if "area_ha" in result_fields(names):  # It was computed in the same way before.
        replaced.append("area_ha")
    fields = _with_mixed(fields, mixed_in_season(series)).assign(
        pixels=fields["pixels"].round().astype("Int32"),
        n_obs=fields["n_obs"].astype("int32"),
        area_ha=parcels.hectares.round(4),
        crop_user=_typed_like(corrections, classes),
        crop_final=fields["crop"],
    )
    earlier = original_records(parcels.source) if parcels.source.suffix == ".gpkg" else {}
    recorded = {
        **{key: earlier.get(key) for key in REGISTER_KEYS},
        SEASON_KEY: season_name(series),
        VERSION_KEY: version(),
        PERIOD_KEY: f"{series.date.min()}/{series.date.max()}" if len(series.date) else "",
        "PARCELCROP_CLASSES": json.dumps(list(classes), ensure_ascii=False),
        START_KEY: str(np.asarray(series.origin)[0])[5:],
        ID_KEY: parcels.id_field,
        "PARCELCROP_OK_THRESHOLD": str(ok_threshold),
        **(records or {}),
    }
    return CropMap(
        parcels.with_fields(parcels.fields.drop_columns(replaced)),
        fields,
        metadata={key: text for key, text in recorded.items() if text},
        classes=classes,
    )


def deliver_map(
    layer: CropMap,
    output: Layer | None,
    series: Series,
    series_at: Layer | None,
    feedback: Feedback,
    files: Mapping[str, Layer] | None = None,
    scenes: Imagery | None = None,
) -> tuple[str | pd.DataFrame, pa.Table]:
    """Write a crop map, or return it as a frame. Also returns its fields, with any corrections.

    The map records that its series is in the file `series_at`. Without one, it stores the series.
    It also records where the other `files` that made it are, by their keys, and its `scenes`.
    """
    stores_series = series_at is None or isinstance(series_at, Frame)
    files = {
        **(files or {}),
        **({SERIES_KEY: series_at} if series_at and not stores_series else {}),
    }
    places = {key: _relative(file, output) for key, file in files.items()}
    if scenes and scenes.folder:
        places[SCENES_KEY] = _relative(Layer(scenes.folder), output)
        places[READING_KEY] = json.dumps(scenes.reading)
    layer = replace(layer, metadata={**layer.metadata, **places})
    if output is None:
        return layer.frame(), layer.table()
    address, table = write_layer(layer, output, series.batches() if stores_series else None)
    if kept := len(table) - table[CORRECTION].null_count:
        feedback.info(
            tr(
                "Your corrections in {correction} are kept: {kept:,}.",
                correction=CORRECTION,
                kept=kept,
            )
        )
    return address, table


def series_records(
    series: Series, parcels: Parcels, series_at: Layer, output: Layer | None
) -> dict[str, str]:
    """The records from which the inspector finds the series of a layer that is not a crop map."""
    if isinstance(series_at, Frame) or not len(series.date):
        return {}
    return {
        SERIES_KEY: _relative(series_at, output),
        "PARCELCROP_PERIOD": f"{series.date.min()}/{series.date.max()}",
        ID_KEY: parcels.id_field or "",
    }


def season_name(series: Series) -> str:
    """The harvest year of a series that is cut to its season."""
    return listing(np.unique(harvest_year(np.asarray(series.origin))))


def records_of(layer: Layer) -> Mapping[str, str]:
    """What a crop map records. Only a GeoPackage and a frame hold records."""
    if isinstance(layer, Frame):
        return dict(layer.data.attrs)
    return metadata(locate(layer)) if layer.suffix == ".gpkg" else {}


def original_records(layer: Layer) -> Mapping[str, str]:
    """`records_of` a map, also if QGIS has passed on a copy of a selection or of edits."""
    source = original(layer)
    return records_of(source) if source.path.exists() else {}


def corrections_field(parcels: Parcels, series: Series) -> str | None:
    """The name of `crop_user`, if the parcels are a crop map of the season of `series`."""
    if not (name := find_column(parcels.fields.column_names, CORRECTION)):
        return None
    season = records_of(parcels.source).get(SEASON_KEY)
    is_same = season == season_name(series) if season else parcels.results is not None
    return name if is_same else None


def _with_mixed(fields: pd.DataFrame, mixed: np.ndarray) -> pd.DataFrame:
    """Give the status `mixed`, which overrules whatever a model made of the parcel's median."""
    mixed = mixed & fields["crop"].notna().to_numpy()
    if not mixed.any():
        return fields
    unlisted = mixed & fields["review"].isna().to_numpy()
    last = fields["review"].fillna(0).max()
    return fields.assign(
        status=fields["status"].mask(mixed, "mixed"),
        group_ok=fields["group_ok"] & ~mixed,
        review=fields["review"].mask(unlisted, last + unlisted.cumsum()),
    )


def _typed_like(corrections: pd.Series, classes: Sequence[Label]) -> pd.Series:
    """Corrections in the type of the classes, or as text where one of them is not a class."""
    labels = Labels.of(corrections)
    known = {spelling(label): number for number, label in enumerate(classes)}
    numbers = [known.get(spelling(value)) for value in labels.values]
    if None in numbers:
        return labels.renamed([spelling(value) for value in labels.values]).column()
    return Labels(list(classes), labels.spread(numbers, -1)).column()


def _relative(file: Layer, output: Layer | None) -> str:
    """From the map's folder, so that both can be moved together."""
    path = file.path.resolve()
    with suppress(ValueError):  # on another drive
        path = Path(os.path.relpath(path, output.path.resolve().parent)) if output else path
    return path.as_posix() + (f"|layername={file.name}" if file.name else "")
