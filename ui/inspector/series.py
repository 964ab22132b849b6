"""Reads a few parcels at a time from a map's series table, using the table's index."""

import datetime
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from ...core.jobs import records
from ...core.jobs.options import Layer
from ...core.terms.curves import Curve
from ...core.terms.expressions import field
from ...i18n import tr
from ...processing.errors import PluginError

_STATISTIC_SUFFIX = re.compile(r"(?i)_(median|mean)$")
_NOT_DRAWN = re.compile(r"(?i)parcel_(id|lon|lat)|.*_(se|filled)")
_UNPADDED_BAND = re.compile(r"B(?=\d$)")
_REQUIRED_COLUMNS = {"parcel_id", "date", "status"}


class UnsupportedFormat(PluginError):
    """The inspector cannot read this table, but the engine can convert it."""


class SeriesTable:
    """A GeoPackage table as the engine writes it. No file stays open between two calls."""

    def __init__(self, source: Layer, period: tuple[str, str]) -> None:
        """`period` is the first and last ISO date to read."""
        if not source.path.is_file():
            raise PluginError(
                tr(
                    "The series of this map is no longer at {path}. Choose it under Sources."
                ).format(path=source.path)
            )
        found = records.layers(source.path) if source.suffix == ".gpkg" else {}
        names = [source.name] if source.name else records.likely(source, found, False)
        if found and (len(names) > 1 or names[0] not in found):
            raise PluginError(
                tr(
                    "{path} holds {names}: under Sources, end its path with |layername= and the "
                    "name of the series."
                ).format(path=source.path.name, names=", ".join(found))
            )
        self.path, self._period = source.path, period
        self._table = field(names[0]) if found else ""
        columns = _query(self.path, f"PRAGMA table_info({self._table})") if found else []
        self._types = {name: kind for _, name, kind, *_ in columns}
        if not (self._types.keys() >= _REQUIRED_COLUMNS and self._types["date"] == "DATE"):
            raise UnsupportedFormat(
                tr(
                    "The inspector cannot read the series {name} as it is. The engine can make a "
                    "temporary copy that it reads."
                ).format(name=source.path.name)
            )
        self.variables = self._variables()

    def _variables(self) -> dict[str, str]:
        """The SQL for each variable, NDVI first."""
        found: dict[str, str] = {}
        for column in sorted(self._types, key=lambda name: name.lower().endswith("_mean")):
            if self._types[column] in ("FLOAT", "REAL") and not _NOT_DRAWN.fullmatch(column):
                name = _UNPADDED_BAND.sub("B0", _STATISTIC_SUFFIX.sub("", column).upper())
                marks = f"{column}_filled"
                value = field(column)
                if marks in self._types:
                    value = f"(CASE WHEN {field(marks)} THEN NULL ELSE {value} END)"
                found.setdefault(name, value)
        red, infrared = found.get("B04"), found.get("B08") or found.get("B8A")
        if red and infrared:
            found.setdefault("NDVI", f"({infrared} - {red}) / ({infrared} + {red})")
        return dict(sorted(found.items(), key=lambda item: item[0] != "NDVI"))

    def curves(self, ids: Sequence[Any], variable: str) -> list[Curve]:
        """Return a curve for each id. It is empty if the parcel has no values."""
        filled = "filled" if "filled" in self._types else "0"
        found = {_key(parcel): Curve() for parcel in ids}
        rows = self._select(
            f"parcel_id, date, {self.variables[variable]}, {filled}",
            list(found),
            "AND date BETWEEN ? AND ? ORDER BY date",
            *self._period,
        )
        for parcel, date, value, is_filled in rows:
            # SQLite also finds the number 7 for the text 007, which is another parcel.
            if value is not None and (curve := found.get(_key(parcel))) is not None:
                curve.days.append(datetime.date.fromisoformat(date).toordinal())
                curve.values.append(value)
                if is_filled:
                    curve.filled.add(curve.days[-1])
        return [found[_key(parcel)] for parcel in ids]

    def position(self, parcel: Any) -> tuple[float, float] | None:
        """The longitude and latitude at which the parcel of that id was measured, if known."""
        if "parcel_lon" not in self._types:
            return None
        rows = self._select("parcel_lon, parcel_lat", [_key(parcel)], "LIMIT 1")
        return rows[0] if rows and None not in rows[0] else None

    def _select(self, columns: str, ids: list[str], rest: str, *values: str) -> list[Any]:
        marks = ",".join("?" * len(ids))
        text = f"SELECT {columns} FROM {self._table}"  # nosec B608 # names are quoted
        return _query(self.path, f"{text} WHERE parcel_id IN ({marks}) {rest}", *ids, *values)


def _key(parcel: Any) -> str:
    """Convert an id to text, so that 7, 7.0 and "7" are equal."""
    return str(int(parcel) if isinstance(parcel, float) and parcel.is_integer() else parcel)


def _query(path: Path, text: str, *values: Any) -> list[Any]:
    """Run a query. The timeout is short, so that a locked file does not freeze QGIS."""
    try:
        with closing(sqlite3.connect(path, timeout=0.2)) as database:
            return database.execute(text, values).fetchall()
    except sqlite3.Error as error:
        raise PluginError(
            tr("{path} cannot be read now ({error}). Try again when no run is writing it.").format(
                path=path.name, error=error
            )
        ) from None
