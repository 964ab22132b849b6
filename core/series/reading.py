"""Reading a series table, ours or one from Earth Engine, openEO or a spreadsheet."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import ParcelCropError, listing
from ..feedback import SILENT, Feedback
from ..files import cells
from ..files.parcels import POSITION_COLUMNS, stated_positions
from ..files.tables import read_features
from ..imagery.sensors import is_radar, sensor_of
from ..jobs.options import Layer
from ..terms.fields import ID
from ..terms.language import tr
from ..terms.statuses import UNSEEN
from .columns import rearrange
from .table import CENTRAL, ORBIT, ExtractionRecord, Series, parcel_facts, variable_of
from .units import to_physical

_SWAP_SAMPLE = 50  # parcels
_MIN_SWAPPED_DATES, _MIN_SWAP_ROWS = 3, 15  # with fewer, chance alone can make a curve smoother
#: How much of its roughness a curve may keep once the swap is undone. On the reference tables,
#: correct dates give at least 0.88.
_SMOOTHER = 0.85
_REVISIT, _MAX_ORBITS = 5, 3  # days, and orbits from which one place is seen
_OWN_COLUMNS = ("date", "pixels", "filled", "status", "narrow", "mixed", "extraction", ORBIT)
_POSITIONS = {".geo", *(name for pair in POSITION_COLUMNS for name in pair)}
# Numbers that change with time, yet describe the row or the image and not the crop.
_NOT_MEASURED = re.compile(
    r"(parcel_)?(id|lon|lat)|longitude|latitude|fid|index|year|month|day|doy|scl|qa60"
    r"|.*(cloud|percentage|angle|azimuth|zenith|samplecount|nodatacount|time_start).*"
)


def read_series(
    layer: Layer,
    id_field: str | None = None,
    feedback: Feedback = SILENT,
    *,
    date_field: str | None = None,
    variables: Sequence[str] = (),
) -> Series:
    """Read a series table, and log how its columns were understood.

    The ids are in `id_field` if the table has that, or else in a column with a usual name.
    `variables` names the columns of values that do not say what they measure.
    """
    features = read_features(layer, spatial=False, numeric=_is_measure)
    arranged = rearrange(features.fields, layer, id_field, date_field, variables)
    table, is_text, id_name = arranged.table, features.is_text, arranged.id_column or ID
    del features, arranged.table  # so that each column is freed once it is converted
    own = {name: cells.find_column(table.column_names, name) for name in _OWN_COLUMNS}
    date = cells.dates(table["date"])
    parcel, ids = _number_parcels(table[ID], id_name, is_text)
    if len(ids) > 1 and str(ids[-1]).lower() in ("total", "totals", "grand total"):
        raise ParcelCropError("total_row", layer=layer, label=ids[-1])
    facts, has_centroids = _facts(table, parcel, len(ids))
    columns = dict(zip(table.column_names, table.columns, strict=True))
    del table, columns[ID]
    extras = {key: columns.pop(name) for key, name in own.items() if name}
    filled_flags = {name: columns.pop(f"{name}_filled", None) for name in list(columns)}
    candidates = [name for name in columns if cells.plain(name) not in _POSITIONS]
    values = _measures(columns, parcel, layer, is_text)
    if not values:
        raise ParcelCropError(
            "no_observation_columns", layer=layer, columns=listing(arranged.found, 30)
        )
    unused = arranged.unused + [name for name in candidates if name not in values]
    feedback.info(
        tr(
            "In the series table, {understood}. Values: {values}. Not used: {unused}.",
            understood="; ".join(arranged.understood),
            values=listing(values, 15),
            unused=listing(unused, 15) or tr("none"),
        )
    )
    to_physical(values, date, layer, feedback)
    for name, column in values.items():
        if (
            filled_flags[name] is not None
        ):  # `impute` filled this value in an otherwise observed row
            column[_flags(filled_flags[name])] = np.nan

    seen = np.zeros(len(parcel), bool)
    for column in values.values():
        seen |= ~np.isnan(column)
    for lacking, what in ((parcel < 0, id_name), (np.isnat(date), "date")):
        if len(rows := np.flatnonzero(seen & lacking)):
            raise ParcelCropError("incomplete_row", row=rows[0] + 1, layer=layer, column=what)
    if not len(ids):
        raise ParcelCropError("series_empty", layer=layer)
    pixels = _floats(extras["pixels"], "pixels") if "pixels" in extras else None
    filled = _flags(extras["filled"]) if "filled" in extras else None
    measured = date if filled is None else np.where(filled, np.datetime64("NaT", "D"), date)
    _refuse_swapped_dates(parcel, measured, values, layer)
    if ORBIT in extras and any(is_radar(variable_of(name)[0]) for name in values):
        values[ORBIT] = _orbits(extras[ORBIT])
    series = _merge_repeats(Series(ids, facts, parcel, date, values, pixels, filled).rows(seen))
    observed = np.diff(series.starts) > 0
    facts.loc[observed, "status"] = None
    if series.pixels is not None and observed.any():
        facts.loc[observed, "pixels"] = np.fmax.reduceat(
            series.pixels, series.starts[:-1][observed]
        )
    return replace(
        series,
        blank_dates=tuple(np.unique(date[~seen & ~np.isnat(date)])),
        extraction=_extraction_record(extras.get("extraction"), layer),
        has_centroids=has_centroids,
        id_column=arranged.id_column,
    )


def _is_measure(column: str) -> bool:
    variable, statistic = variable_of(column)
    return bool(statistic or sensor_of(variable))


def _floats(column: pa.ChunkedArray, name: str) -> NDArray[np.float32]:
    return np.require(cells.numbers(column, name).to_numpy(), np.float32, ["W"])


def _orbits(column: pa.ChunkedArray) -> NDArray[np.float32]:
    """Orbits as numbers. Words, such as ascending and descending, are numbered from 1."""
    if cells.is_text(column) and cells.decimals(column) is None:
        numbers = pd.factorize(column.to_pandas().replace("", None), sort=True)[0] + 1
        return np.where(numbers > 0, numbers, np.nan).astype(np.float32)
    return _floats(column, ORBIT)


def _flags(column: pa.ChunkedArray) -> NDArray[np.bool_]:
    if cells.is_text(column):
        column = pc.match_substring_regex(column, r"(?i)^(1|1[.,]0|t|true|yes|vrai|wahr|waar)$")
    return np.asarray(column.cast(pa.bool_()).fill_null(False).to_numpy())


def _number_parcels(
    column: pa.ChunkedArray, name: str, is_text: bool
) -> tuple[NDArray[np.int32], "pd.Index"]:
    """Each row's parcel, -1 without an id, and the ids in the order in which they come."""
    coded = column.combine_chunks().dictionary_encode()
    ids = (
        cells.ids(coded.dictionary, name) if is_text and cells.is_text(column) else coded.dictionary
    )
    return coded.indices.fill_null(-1).to_numpy(), pd.Index(ids.to_pandas())


def _measures(
    columns: dict[str, pa.ChunkedArray], parcel: NDArray[np.int32], layer: Layer, is_text: bool
) -> dict[str, NDArray[np.float32]]:
    """The columns that hold observations. Empties `columns`."""
    values = {}
    meanings: dict[tuple[str, str | None], str] = {}
    for name in list(columns):
        column = columns.pop(name)
        if not _is_measure(name):
            if _NOT_MEASURED.fullmatch(cells.plain(name)):
                continue
            if is_text and cells.is_text(column) and cells.is_text(cells.whole_numbers(column)):
                column = cells.decimals(column)
            if column is None or not pa.types.is_floating(column.type):
                continue
            # Another number is a measure only if it changes with time: a label or an area is not.
            if not (pd.Series(column.to_numpy()).groupby(parcel).nunique() > 1).any():
                continue
        if (twin := meanings.setdefault(variable_of(name), name)) != name:
            raise ParcelCropError("twin_columns", twin=twin, name=name, layer=layer)
        values[name] = _floats(column, name)
        del column
        pa.default_memory_pool().release_unused()
    return values


def _facts(table: pa.Table, parcel: NDArray[np.int32], count: int) -> tuple[pd.DataFrame, bool]:
    """`Series.facts` from one row of each parcel, and `Series.has_centroids`."""
    row = np.zeros(count + 1, np.intp)  # the last place takes the rows without an id
    row[parcel] = np.arange(len(parcel))
    first = table.select([n for n in table.column_names if not _is_measure(n)]).take(row[:-1])
    names = first.column_names
    known: dict[str, Any] = dict(zip(("lon", "lat"), stated_positions(first, count).T, strict=True))
    if name := cells.find_column(names, "narrow"):
        known["narrow"] = _flags(first[name])
    if name := cells.find_column(names, "mixed"):
        known["mixed"] = np.array(
            [year and str(year) or None for year in first[name].to_pylist()], object
        )
    if name := cells.find_column(names, "status"):
        words = (str(word).lower() for word in first[name].to_pylist())
        known["status"] = np.array([word if word in UNSEEN else None for word in words], object)
    return parcel_facts(count, **known), bool(cells.find_column(names, "parcel_lon"))


def _extraction_record(column: pa.ChunkedArray | None, layer: Layer) -> ExtractionRecord:
    texts = [] if column is None else pc.unique(column).drop_null().to_pylist()
    try:
        (record,) = {ExtractionRecord(**json.loads(text)) for text in texts} or {ExtractionRecord()}
    except (TypeError, ValueError):
        raise ParcelCropError("mixed_extractions", layer=layer, texts=listing(texts, 2)) from None
    return record


def _refuse_swapped_dates(
    parcel: NDArray[np.int32],
    date: NDArray[np.datetime64],
    values: dict[str, NDArray[np.float32]],
    layer: Layer,
) -> None:
    """A spreadsheet in another language swaps day and month wherever the day is 12 or less.

    Crops change gradually, so this shows as curves that are smoother once it is undone. Where
    clouds make any curve rough, it shows as dates that only then follow the satellite's revisits.
    """
    rows = np.flatnonzero((parcel < _SWAP_SAMPLE) & ~np.isnat(date))
    dates = pd.DatetimeIndex(date[rows])
    year, month, day = (np.asarray(part) for part in (dates.year, dates.month, dates.day))
    swappable = (day <= 12) & (day != month)
    if len(dates[swappable].unique()) < _MIN_SWAPPED_DATES:
        return
    undone = {"year": year, "month": np.where(swappable, day, month)}
    undone["day"] = np.where(swappable, month, day)
    as_read, swapped = (
        np.asarray(each, "datetime64[D]").view(np.int64) for each in (dates, pd.to_datetime(undone))
    )
    if len(set(as_read % _REVISIT)) <= _MAX_ORBITS and len(set(as_read)) >= 2 * _REVISIT:
        return
    follows_orbits = len(set(swapped % _REVISIT)) <= _MAX_ORBITS
    follows_orbits &= len(dates[swappable].unique()) >= 2 * _REVISIT  # or it could be chance

    def roughness(order: NDArray[np.int64], column: NDArray[np.float32]) -> float:
        ranked = rows[np.lexsort((order, parcel[rows]))]
        ranked = ranked[~np.isnan(column[ranked])]
        steps = np.diff(column[ranked])[np.diff(parcel[ranked]) == 0]
        return float(np.sqrt(np.abs(steps)).sum())  # The root keeps clouds from deciding.

    if follows_orbits or any(
        roughness(swapped, column) < _SMOOTHER * roughness(as_read, column)
        for name, column in values.items()
        if variable_of(name)[1] in CENTRAL and len(rows) >= _MIN_SWAP_ROWS
        if not is_radar(variable_of(name)[0])  # Its orbits make it rough in the true order.
    ):
        raise ParcelCropError("swapped_dates", layer=layer, example=dates[swappable][0].date())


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
