"""The series table: one row per parcel and date, in memory and in a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..constants import METRES_A_DEGREE
from ..errors import ParcelCropError, listing
from ..files.cells import id_keys, plain
from ..files.outputs import write_table
from ..files.parcels import Parcels
from ..jobs.options import Layer
from ..terms.fields import ID

STATISTIC = (
    r"count|nodata|sum|min|max|range|mean|std|median|iqr|majority|minority|unique|se"
    r"|percentile_[\d.]+"
)
LEAST_PIXELS = 3
"""A parcel with fewer is too small to classify."""


CENTRAL = ("median", None, "mean")
_METRES_APART = 10
_ROWS_A_BATCH = 2**18


def variable_of(column: str) -> tuple[str, str | None]:
    """A column's variable and statistic, if any: `b4_Median` is ("B04", "median")."""
    match = re.fullmatch(rf"(.+?)(?:_({STATISTIC}))?", plain(column))
    if not match:
        return column, None
    return re.sub(r"^B0?8A$", "B8A", re.sub(r"^B(\d)$", r"B0\1", match[1].upper())), match[2]


def parcel_facts(count: int, **known: Any) -> pd.DataFrame:
    """`Series.facts` for that many parcels, unknown but for the columns given."""
    unknown = {"status": None, "pixels": np.nan, "lon": np.nan, "lat": np.nan, "narrow": False}
    facts = pd.DataFrame(unknown | known, index=pd.RangeIndex(count))
    return facts.astype({"status": object, "pixels": float})


@dataclass(frozen=True)
class Series:
    """Observations sorted by parcel, then date, each pair once. A parcel may have none.

    `facts` has a row per parcel: `status` (why it has no observation; otherwise missing),
    `pixels` (the most seen on one date; NaN if unknown), `lon` and `lat` (NaN if unknown), and
    `narrow` (it lost its inner buffer, so its pixels may show its neighbours).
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

    def __len__(self) -> int:
        """The number of parcels."""
        return len(self.ids)

    @cached_property
    def variables(self) -> dict[str, str]:
        """The column of each variable's central value: its median, bare name or mean."""
        columns = {variable_of(column): column for column in self.values}
        return {
            variable: next(columns[variable, s] for s in CENTRAL if (variable, s) in columns)
            for variable, statistic in columns
            if statistic in CENTRAL
        }

    def central(self, variable: str) -> NDArray[np.float32]:
        """(rows,) a variable's central value."""
        if variable not in self.variables:
            raise ParcelCropError(
                f"The series has no {variable}, only {listing(self.variables, 20)}: extract it "
                f"again with {variable} among its variables."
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

    def cube(self, columns: Sequence[str]) -> tuple[NDArray[np.datetime64], NDArray[np.float32]]:
        """The distinct dates, and (parcels, dates, columns) values with NaN in the gaps."""
        place, days = pd.factorize(self.date.view(np.int64), sort=True)
        cube = np.full((len(self), len(days), len(columns)), np.nan, np.float32)
        for number, column in enumerate(columns):
            cube[self.parcel, place, number] = self.values[column]
        return np.asarray(days).view("datetime64[D]"), cube

    def aligned(self, parcels: Parcels) -> "Series":
        """The series of these parcels, in their order. Those that it lacks are `no_imagery`.

        Refuses a join on ids that stand for other places in the series than in the layer.
        """
        found = id_keys(self.ids).get_indexer(id_keys(parcels.ids))
        known = found >= 0
        if not known.any():
            raise ParcelCropError(
                f"No id of {parcels.source} ({listing(parcels.ids[:3])}) is in the series "
                f"({listing(self.ids[:3])}): give the --id-field that the series was made with."
            )
        self._check_places(parcels, found)
        if np.array_equal(found, np.arange(len(self))):
            return replace(self, ids=parcels.ids)
        absent = parcel_facts(1, status="no_imagery")
        padded = replace(
            self,
            ids=pd.RangeIndex(len(self) + 1),
            facts=pd.concat([self.facts, absent], ignore_index=True),
            origin=None
            if self.origin is None
            else np.append(self.origin, self.origin[found.max()]),
        )
        return replace(padded.take(np.where(known, found, len(self))), ids=parcels.ids)

    def _check_places(self, parcels: Parcels, found: NDArray[np.intp]) -> None:
        recorded = self.facts[["lon", "lat"]].to_numpy(float)[found]
        if np.isfinite(recorded).any() and np.isfinite(parcels.positions).any():
            east, north = (parcels.positions - recorded).T
            metres = METRES_A_DEGREE * np.hypot(east * np.cos(np.radians(recorded[:, 1])), north)
            if len(moved := np.flatnonzero((found >= 0) & (metres > _METRES_APART))):
                raise ParcelCropError(
                    f"The parcels {listing(parcels.ids[moved], 5)} of {parcels.source} are not "
                    "where the series has those ids: use the layer and --id-field that the "
                    "series was extracted with, or extract it again."
                )
        elif parcels.id_field is None and len(parcels) != len(self):
            raise ParcelCropError(
                f"{parcels.source} has {len(parcels):,} parcels and no id field, and the series "
                f"has {len(self):,}, so they cannot be matched: give --id-field."
            )

    def batches(self) -> pa.RecordBatchReader:
        """The table as it is stored. A parcel with no observation has one row with no date."""
        step = max(1, _ROWS_A_BATCH * len(self) // max(1, len(self.parcel)))
        optional = {
            "parcel_lon": self.facts["lon"].notna().any(),
            "parcel_lat": self.facts["lat"].notna().any(),
            "narrow": self.facts["lon"].notna().any() or self.facts["narrow"].any(),
        }
        unknown = [name for name, known in optional.items() if not known]
        parts = (
            self.take(slice(first, first + step)).batch().drop_columns(unknown)
            for first in range(0, len(self), step)
        )
        schema = self.take(slice(0, 0)).batch().drop_columns(unknown).schema
        return pa.RecordBatchReader.from_batches(schema, parts)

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
        if self.filled is not None:
            columns["filled"] = column(self.filled).fill_null(False)
        columns |= {
            "status": fact("status", pa.string()),
            "parcel_lon": fact("lon", pa.float64()),
            "parcel_lat": fact("lat", pa.float64()),
            "narrow": fact("narrow", pa.bool_()),
        }
        return pa.record_batch(
            {
                n: c.combine_chunks() if isinstance(c, pa.ChunkedArray) else c
                for n, c in columns.items()
            }
        )


def write_series(series: Series, output: Layer) -> str:
    """Store a series table, and return where it is."""
    return write_table(series.batches(), output)
