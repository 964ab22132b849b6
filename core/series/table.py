"""The series table: one row per parcel and date, in memory and in a file."""

import json
import re
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import ParcelCropError, listing
from ..files.cells import plain
from ..terms.fields import ID, STATISTIC

LEAST_PIXELS = 3
"""A parcel with fewer is too small to classify."""

ROW_NUMBER = "feature_index"
"""openEO's column for the row of the parcel layer."""

ORBIT = "orbit"
"""The column of radar's relative orbits. It is kept among the values, but is no variable."""

CENTRAL = ("median", None, "mean")
_ROWS_PER_BATCH = 2**18


def variable_of(column: str) -> tuple[str, str | None]:
    """A column's variable and statistic, if any: `b4_Median` is ("B04", "median")."""
    match = re.fullmatch(rf"(.+?)(?:_({STATISTIC}))?", plain(column))
    if not match:
        return column, None
    return re.sub(r"^B0?8A$", "B8A", re.sub(r"^B(\d)$", r"B0\1", match[1].upper())), match[2]


def parcel_facts(count: int, **known: Any) -> pd.DataFrame:
    """`Series.facts` for that many parcels, unknown but for the columns given."""
    unknown = {"status": None, "pixels": np.nan, "lon": np.nan, "lat": np.nan, "narrow": False}
    facts = pd.DataFrame(unknown | {"mixed": None} | known, index=pd.RangeIndex(count))
    return facts.astype({"status": object, "mixed": object, "pixels": float})


@dataclass(frozen=True)
class ExtractionRecord:
    """How a table's values were measured. A table stores this unless it is the default."""

    buffer: float = 5.0  # metres left out along each parcel's edge
    formulas: str = ""  # the user's own variables, as `--formula` takes them
    screen_haze: bool = True


@dataclass(frozen=True)
class Series:
    """Observations sorted by parcel, then date, each pair once. A parcel may have none.

    `facts` has a row per parcel: `status` (why it has no observation; otherwise missing),
    `pixels` (the most seen on one date; NaN if unknown), `lon` and `lat` (NaN if unknown),
    `narrow` (it lost its inner buffer, so its pixels may show its neighbours), and `mixed` (the
    harvest years in which it held two crops, as text; otherwise missing).
    """

    ids: "pd.Index"  # (parcels,)
    facts: pd.DataFrame
    parcel: NDArray[np.int32]  # (rows,) positions in `ids`
    date: NDArray[np.datetime64]  # (rows,) datetime64[D]
    values: dict[str, NDArray[np.float32]]  # (rows,) by column name; NaN is not observed
    pixels: NDArray[np.float32] | None = None  # (rows,); NaN in filled rows
    filled: NDArray[np.bool_] | None = None  # (rows,); None where nothing was filled
    origin: NDArray[np.datetime64] | None = None  # (parcels,) day 0, once cut to a season
    blank_dates: tuple[np.datetime64, ...] = ()  # those of the table's rows that had no value
    extraction: ExtractionRecord = ExtractionRecord()
    #: `lon` and `lat` are the centroids that we measured, and not another tool's positions.
    has_centroids: bool = True
    #: The table's column of ids; empty if it had none. The ids of `ROW_NUMBER` count from 1.
    id_column: str = ID

    def __len__(self) -> int:
        """The number of parcels."""
        return len(self.ids)

    @cached_property
    def variables(self) -> dict[str, str]:
        """The column of each variable's central value: its median, bare name or mean."""
        return self.central_columns()

    def central_columns(self, preferred: str | None = None) -> dict[str, str]:
        """The same, but with the `preferred` statistic wherever the table has it."""
        columns = {variable_of(column): column for column in self.values if column != ORBIT}
        order = (preferred, *CENTRAL) if preferred else CENTRAL
        return {
            variable: next(columns[variable, s] for s in order if (variable, s) in columns)
            for variable, statistic in columns
            if statistic in CENTRAL
        }

    def central(self, variable: str) -> NDArray[np.float32]:
        """(rows,) a variable's central value."""
        if variable not in self.variables:
            raise ParcelCropError(
                "variable_missing", variable=variable, held=listing(self.variables, 20)
            )
        return self.values[self.variables[variable]]

    @cached_property
    def day(self) -> NDArray[np.int16]:
        """(rows,) the day of season, 0 to 486."""
        if self.origin is None:
            raise ValueError("Cut the series to a season first.")
        return (self.date - self.origin[self.parcel]).astype(np.int16)

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """(parcels + 1,) parcel n has the rows `starts[n]:starts[n + 1]`."""
        return np.searchsorted(self.parcel, np.arange(len(self) + 1, dtype=np.int32))

    @property
    def positions(self) -> NDArray[np.float64]:
        """(parcels, 2) longitude and latitude; NaN where they are unknown."""
        return np.asarray(self.facts[["lon", "lat"]].to_numpy(float))

    def rows(self, keep: NDArray[Any] | slice) -> "Series":
        """The same parcels with some of the rows."""
        if isinstance(keep, np.ndarray) and keep.dtype == bool and keep.all():
            return self
        return replace(
            self,
            parcel=self.parcel[keep],
            date=self.date[keep],
            values={name: column[keep] for name, column in self.values.items()},
            pixels=None if self.pixels is None else self.pixels[keep],
            filled=None if self.filled is None else self.filled[keep],
        )

    def observed(self) -> "Series":
        """Without what `impute` filled, which is never evidence."""
        if self.filled is None:
            return self
        return replace(self.rows(~self.filled), filled=None)

    def take(self, parcels: NDArray[np.integer] | slice) -> "Series":
        """These parcels, in this order. A slice copies no values."""
        counts = np.diff(self.starts)[parcels]
        rows: NDArray[Any] | slice
        if isinstance(parcels, slice):
            first, last, _ = parcels.indices(len(self))
            rows = slice(self.starts[first], self.starts[last])
        else:
            shift = self.starts[:-1][parcels] - (np.cumsum(counts) - counts)
            rows = np.repeat(shift, counts) + np.arange(counts.sum())
        return replace(
            self.rows(rows),
            ids=self.ids[parcels],
            facts=self.facts.iloc[parcels].reset_index(drop=True),
            parcel=np.repeat(np.arange(len(counts), dtype=np.int32), counts),
            origin=None if self.origin is None else self.origin[parcels],
        )

    def batches(self) -> pa.RecordBatchReader:
        """The table as it is stored. A parcel with no observation has one row with no date."""
        step = max(1, _ROWS_PER_BATCH * len(self) // max(1, len(self.parcel)))
        located = self.facts["lon"].notna().any()
        unknown = [] if located else list(self._position_columns)
        if not (located and self.has_centroids) and not self.facts["narrow"].any():
            unknown.append("narrow")
        if not (located and self.has_centroids) and self.facts["mixed"].isna().all():
            unknown.append("mixed")
        parts = (
            self.take(slice(first, first + step)).batch().drop_columns(unknown)
            for first in range(0, len(self), step)
        )
        schema = self.take(slice(0, 0)).batch().drop_columns(unknown).schema
        return pa.RecordBatchReader.from_batches(schema, parts)

    @property
    def _position_columns(self) -> tuple[str, str]:
        return ("parcel_lon", "parcel_lat") if self.has_centroids else ("lon", "lat")

    def batch(self) -> pa.RecordBatch:
        """All of the stored table at once, with every optional column."""
        counts = np.diff(self.starts)
        parcel = np.repeat(np.arange(len(self)), np.maximum(counts, 1))
        seen = counts[parcel] > 0
        rows = None if seen.all() else pa.array(np.cumsum(seen) - 1, mask=~seen)

        def column(values: NDArray[Any]) -> pa.Array:
            array = pa.array(values, from_pandas=True)
            return array if rows is None else array.take(rows)

        def fact(name: str, kind: pa.DataType) -> pa.Array:
            return pa.array(self.facts[name], kind, from_pandas=True).take(parcel)

        ids = pa.array(self.ids, None if len(self) or self.ids.dtype != object else pa.string())
        columns = {ID: ids.take(parcel), "date": column(self.date)}
        if self.pixels is not None:
            columns["pixels"] = column(self.pixels.round()).cast(pa.int32())
        columns |= {name: column(values) for name, values in self.values.items()}
        if ORBIT in self.values:
            columns[ORBIT] = column(self.values[ORBIT].round()).cast(pa.int32())
        if self.filled is not None:
            columns["filled"] = column(self.filled).fill_null(False)
        columns |= {
            "status": fact("status", pa.string()),
            self._position_columns[0]: fact("lon", pa.float64()),
            self._position_columns[1]: fact("lat", pa.float64()),
            "narrow": fact("narrow", pa.bool_()),
            "mixed": fact("mixed", pa.string()),
        }
        if self.extraction != ExtractionRecord():
            columns["extraction"] = pa.repeat(json.dumps(asdict(self.extraction)), len(parcel))
        return pa.record_batch(
            {
                n: c.combine_chunks() if isinstance(c, pa.ChunkedArray) else c
                for n, c in columns.items()
            }
        )
