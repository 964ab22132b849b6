"""Reading a series table, ours or one from Earth Engine, openEO or a spreadsheet."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files import cells
from ..files.parcels import Parcels, read_parcels
from ..files.tables import SPREADSHEETS, read_table, required_column
from ..jobs.options import Layer
from ..jobs.shared import OptionalParcelOptions, ParcelOptions, SeriesOptions
from ..terms.fields import ID
from ..terms.statuses import UNSEEN
from .season import in_season
from .table import Series, parcel_facts, variable_of
from .units import is_known, to_physical

_OWN = ("date", "pixels", "filled", "status", "parcel_lon", "parcel_lat", "narrow")
_NOT_MEASURED = (ID, *_OWN, "fid", "id", "index", "year", "month", "day", "doy", "scl", "qa60")


def read_season(job: SeriesOptions, feedback: Feedback) -> Series:
    """A job's series, cut to its season."""
    series = read_series(job.series, getattr(job, "id_field", None))
    return in_season(series, job.calendar, feedback)


def read_with_parcels(job: SeriesOptions, feedback: Feedback) -> tuple[Series, Parcels]:
    """A job's series, cut to its season, and its parcels, one for one in the parcels' order.

    Without a parcel layer, the parcels are the series' ids and have no geometry.
    """
    if not isinstance(job, ParcelOptions | OptionalParcelOptions) or job.parcels is None:
        series = read_season(job, feedback)
        return series, Parcels.from_ids(series.ids, job.series)
    parcels = read_parcels(job.parcels, job.id_field)
    series = read_series(job.series, job.id_field)
    absent = (~cells.id_keys(parcels.ids).isin(cells.id_keys(series.ids))).sum()
    left_out = len(series) - (len(parcels) - absent)
    series = series.aligned(parcels)
    if absent:
        feedback.warn(f"{absent:,} parcels are not in the series, and have the status no_imagery.")
    if left_out:
        feedback.info(f"{left_out:,} parcels of the series are not in the layer, and are left out.")
    return in_season(series, job.calendar, feedback), parcels


def read_series(layer: Layer, id_field: str | None = None) -> Series:
    """Read a series table. Its ids are in `parcel_id`, or else in `id_field`."""
    table = read_table(layer, numeric=_is_measure)
    id_name = cells.find_column(table.column_names, ID) or required_column(
        table, id_field or ID, layer
    )
    own = {name: cells.find_column(table.column_names, name) for name in _OWN}
    date = cells.dates(table[required_column(table, "date", layer)])
    parcel, ids = _number_parcels(table[id_name], layer)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    del table, columns[id_name]
    extras = {key: columns.pop(name) for key, name in own.items() if name}
    marks = {name: columns.pop(f"{name}_filled", None) for name in list(columns)}
    values = _measures(columns, parcel, layer)
    to_physical(values, date, layer)
    for name, column in values.items():
        if marks[name] is not None:  # `impute` filled this value in an otherwise observed row
            column[_flags(marks[name])] = np.nan

    seen = np.zeros(len(parcel), bool)
    for column in values.values():
        seen |= ~np.isnan(column)
    for lacking, what in ((parcel < 0, id_name), (np.isnat(date), "date")):
        if len(rows := np.flatnonzero(seen & lacking)):
            raise ParcelCropError(
                f"Data row {rows[0] + 1:,} of {layer} has values but no {what}: fill it in, or "
                "delete the row."
            )
    if not len(ids):
        raise ParcelCropError(f"{layer} has no rows: choose a series table with observations.")
    pixels = _floats(extras["pixels"], "pixels") if "pixels" in extras else None
    filled = _flags(extras["filled"]) if "filled" in extras else None
    facts = _facts(extras, parcel, len(ids))
    series = _merge_repeats(Series(ids, facts, parcel, date, values, pixels, filled).rows(seen))
    observed = np.diff(series.starts) > 0
    facts.loc[observed, "status"] = None
    if series.pixels is not None and observed.any():
        facts.loc[observed, "pixels"] = np.fmax.reduceat(
            series.pixels, series.starts[:-1][observed]
        )
    return replace(series, blank_dates=tuple(np.unique(date[~seen & ~np.isnat(date)])))


def _is_measure(column: str) -> bool:
    variable, statistic = variable_of(column)
    return bool(statistic or is_known(variable))


def _floats(column: pa.ChunkedArray, name: str) -> NDArray[np.float32]:
    return np.require(cells.numbers(column, name).to_numpy(), np.float32, ["W"])


def _flags(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    if cells.is_text(column):
        column = pc.match_substring_regex(column, r"(?i)^(1|1[.,]0|t|true|yes|vrai|wahr|waar)$")
    return np.asarray(column.cast(pa.bool_()).fill_null(False).to_numpy())


def _number_parcels(column: pa.ChunkedArray, layer: Layer) -> tuple[NDArray[np.int32], "pd.Index"]:
    """Each row's parcel, -1 without an id, and the ids in the order in which they come."""
    coded = column.combine_chunks().dictionary_encode()
    ids = cells.typed(coded.dictionary) if layer.suffix in SPREADSHEETS else coded.dictionary
    return coded.indices.fill_null(-1).to_numpy(), pd.Index(ids.to_pandas())


def _measures(
    columns: dict[str, pa.ChunkedArray], parcel: NDArray[np.int32], layer: Layer
) -> dict[str, NDArray[np.float32]]:
    """The columns that hold observations. Empties `columns`."""
    values = {}
    meanings: dict[tuple[str, str | None], str] = {}
    for name in list(columns):
        column = columns.pop(name)
        if not _is_measure(name):
            column = cells.typed(column) if layer.suffix in SPREADSHEETS else column
            # Another number is a measure only if it changes with time: a label or an area is not.
            if cells.plain(name) in _NOT_MEASURED or not pa.types.is_floating(column.type):
                continue
            if not (pd.Series(column.to_numpy()).groupby(parcel).nunique() > 1).any():
                continue
        if (twin := meanings.setdefault(variable_of(name), name)) != name:
            raise ParcelCropError(
                f"The columns {twin} and {name} of {layer} mean the same: keep one."
            )
        values[name] = _floats(column, name)
        del column
        pa.default_memory_pool().release_unused()
    if not values:
        raise ParcelCropError(
            f"{layer} has no column of observations: name them like B04, NDVI or NDVI_median."
        )
    return values


def _facts(
    extras: dict[str, pa.ChunkedArray], parcel: NDArray[np.int32], count: int
) -> pd.DataFrame:
    row = np.zeros(count + 1, np.intp)  # one row of each parcel; the last place takes those of -1
    row[parcel] = np.arange(len(parcel))
    chosen = {name: column.take(row[:-1]) for name, column in extras.items()}
    known: dict[str, Any] = {}
    for name in ("lon", "lat"):
        if f"parcel_{name}" in chosen:
            column = chosen[f"parcel_{name}"]
            column = cells.typed(column) if cells.is_text(column) else column
            known[name] = cells.numbers(column, f"parcel_{name}").to_numpy()
    if "narrow" in chosen:
        known["narrow"] = _flags(chosen["narrow"])
    if "status" in chosen:
        words = (str(word).lower() for word in chosen["status"].to_pylist())
        known["status"] = np.array([word if word in UNSEEN else None for word in words], object)
    return parcel_facts(count, **known)


def _merge_repeats(series: Series) -> Series:
    """Sort the rows, and average those of one parcel and date, by their pixels where known."""
    key = (series.parcel.astype(np.int64) << 20) + series.date.view(np.int64)
    if (key[1:] > key[:-1]).all():
        return series
    order = np.argsort(key, kind="stable")
    series, key = series.rows(order), key[order]
    starts = np.flatnonzero(np.diff(key, prepend=-1))
    if len(starts) == len(key):
        return series
    weight = np.ones(len(key)) if series.pixels is None else np.fmax(series.pixels, 1.0)
    filled = None
    if series.filled is not None:  # an observation outweighs anything filled
        filled = np.logical_and.reduceat(series.filled, starts)
        weight = weight * (series.filled == np.repeat(filled, np.diff(starts, append=len(key))))

    def average(column: NDArray[np.float32]) -> NDArray[np.float32]:
        used = np.where(np.isnan(column), 0.0, weight).astype(np.float64)
        with np.errstate(invalid="ignore"):
            mean = np.add.reduceat(np.nan_to_num(column) * used, starts) / np.add.reduceat(
                used, starts
            )
        return np.asarray(mean, np.float32)

    return replace(
        series.rows(starts),
        values={name: average(column) for name, column in series.values.items()},
        pixels=None if series.pixels is None else np.fmax.reduceat(series.pixels, starts),
        filled=filled,
    )
