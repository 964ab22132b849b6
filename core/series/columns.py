"""Another tool's table, rearranged into ParcelCrop's columns: an id, a date and the variables.

The names that other tools use are listed in `core/terms/columns.toml`.
"""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import ParcelCropError, listing
from ..files import cells
from ..files.parcels import stated_positions
from ..files.tables import required_column
from ..imagery.sensors import SENTINEL_2, sensor_of
from ..jobs.options import Layer
from ..terms.fields import ID, STATISTIC
from ..terms.language import tr
from .table import CENTRAL, ORBIT, ROW_NUMBER, variable_of

_ALIASES = tomllib.loads((Path(__file__).parents[1] / "terms" / "columns.toml").read_text("utf-8"))
_STATISTIC = "|".join([STATISTIC, *_ALIASES["statistics"]])
_DATE_IN_NAME = re.compile(
    r"(?<![\d.])X?((?:19|20)\d\d([-_./]?)[01]\d\2[0-3]\d|\d\d?[-./]\d\d?[-./](?:19|20)\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]20\d\d|[A-Z][a-z]{2} \d\d?, 20\d\d"
    r"|(?<=_)(?:19|20)\d\d[01]\d$)(?![\d.])(?:[T ]\d[\d:.]+Z?)?"
)
_MAX_ROWS_PER_DATE = 2  # on average, for one parcel: two tiles overlap, but seldom more


@dataclass
class Columns:
    """A table that is being rearranged. `understood` says what was done, for the log."""

    source: Layer
    table: pa.Table
    found: list[str]  # the names as the user knows them
    understood: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    id_column: str = ""  # as in `Series`

    def find(self, kind: str) -> list[str]:
        """The columns that have one of the usual names for an id, a date and so on."""
        names = {_words(name): name for name in reversed(self.table.column_names)}
        return [names[alias] for alias in _ALIASES[kind] if alias in names]

    def replace(self, old: Sequence[str], name: str, column: cells.Column) -> None:
        taken = [n for n in self.table.column_names if cells.plain(n) == name and n not in old]
        self.unused += taken
        self.table = self.table.drop_columns([*old, *taken]).append_column(name, column)


def rearrange(
    table: pa.Table,
    source: Layer,
    id_field: str | None,
    date_field: str | None,
    variables: Sequence[str],
) -> Columns:
    """The table with a row per parcel and date, under the names parcel_id, date and B04_mean.

    `variables` names the columns of values that do not say what they measure.
    """
    columns = Columns(source, table, table.column_names)
    is_wide = not date_field and _stack_dated_columns(columns)
    dates = [required_column(table, date_field, source)] if date_field else columns.find("date")
    if not dates:
        raise ParcelCropError("no_date_column", layer=source, columns=listing(columns.found, 30))
    # In a table from `extract`, a name such as GREEN is the user's own formula.
    if not {"parcel_lon", "extraction"} & set(columns.found):
        _spread_variables(columns)
        _rename_variables(columns, variables)
    if orbits := columns.find("orbit"):
        columns.replace(orbits[:1], ORBIT, columns.table[orbits[0]])
    _set_ids(columns, id_field, dates[0], is_wide)
    if not is_wide:
        _set_dates(columns, dates[0])
    return columns


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


def _split(name: str) -> tuple[str, str | None]:
    """What a column's name says is measured, in lower case, and its statistic if it has one."""
    words = re.sub(r"(?<![a-z\d])(?:p|percentiles?_)(\d+)(_0)?$", r"percentile_\1", _words(name))
    if match := re.fullmatch(rf"(?:(.+?)_)?({_STATISTIC})", words):
        subject, statistic = match[1] or "", match[2]
    elif match := re.fullmatch(rf"({_STATISTIC})_(.+)", words):
        statistic, subject = match[1], match[2]
    else:
        return words, None
    return subject, _ALIASES["statistics"].get(statistic, statistic)


def _known_variable(subject: str) -> str | None:
    """The band or index that a subject such as nir, bands_b04 or ndvi_b0 names."""
    subject = re.sub(rf"^({'|'.join(_ALIASES['prefixes'])})_(?!l2a)|_b0$", "", subject)
    name = SENTINEL_2.aliases.get(subject.replace("_", "").upper()) or variable_of(subject)[0]
    return name if sensor_of(name) else None


def _stack_dated_columns(columns: Columns) -> bool:
    """Turn a table with a column per date into one with a row per date, if it is such a table."""
    table = columns.table
    dated: dict[str, dict[str, str]] = {}  # by variable, each column's date
    for name in table.column_names:
        if match := _DATE_IN_NAME.search(name):
            words = re.findall(r"[^\W_]+", f"{name[: match.start()]} {name[match.end() :]}")
            endings = ("_".join(words[n:]) for n in range(len(words)))  # without a file's name
            known = next((e for e in endings if _known_variable(_split(e)[0])), None)
            date = f"{match[1]}15" if len(match[1]) == 6 else match[1]  # the middle of a month
            dated.setdefault(known or "_".join(words) or "value", {})[name] = date
    dated = {variable: dates for variable, dates in dated.items() if len(dates) > 1}
    has_known = any(_known_variable(_split(variable)[0]) for variable in dated)
    if not dated or (columns.find("date") and not has_known and "value" not in dated):
        return False

    used = {name for dates in dated.values() for name in dates}
    # A summary such as NDVI_max is no observation. Any other column might be the id.
    others = [name for name in table.column_names if name not in used]
    summaries = [name for name in others if _holds_values(name) or cells.plain(name) == "date"]
    columns.unused += summaries
    rest = table.drop_columns([*used, *summaries])
    days = {
        variable: cells.dates(pa.array(dates.values()), "headings")
        for variable, dates in dated.items()
    }
    slots = sorted({slot for dates in days.values() for slot in _numbered(dates)})
    rows = np.tile(np.arange(len(table)), len(slots))
    kept = {name: rest[name].take(rows) for name in rest.column_names}
    stacked = {"date": pa.array(np.repeat([day for day, _ in slots], len(table)))}
    for variable, dates in dated.items():
        parts = dict(zip(_numbered(days[variable]), table.select(list(dates)).columns, strict=True))
        kind = pa.string() if any(map(cells.is_text, parts.values())) else pa.float64()
        empty = pa.chunked_array([pa.nulls(len(table), kind)])
        chunks = [c for slot in slots for c in parts.get(slot, empty).cast(kind).chunks]
        stacked[variable] = pa.chunked_array(chunks, kind)
    columns.table = pa.table(kept | stacked)
    columns.understood.append(tr("the dates are in the headings, such as {first}", first=min(used)))
    return True


def _holds_values(name: str) -> bool:
    subject, statistic = _split(name)
    return bool(statistic or _known_variable(subject))


def _numbered(days: np.ndarray) -> list[tuple[np.datetime64, int]]:
    """Each day with the count of its earlier repeats, since two tiles can share a day."""
    return [(day, int((days[:n] == day).sum())) for n, day in enumerate(days)]


def _spread_variables(columns: Columns) -> None:
    """Turn a column of band names and a column of values into a column for each band."""
    table, (kind, *_) = columns.table, columns.find("variable") or [""]
    values = [name for name in table.column_names if _split(name)[0] in ("", "value", "values")]
    if not (kind and values and cells.is_text(table[kind])):
        return
    keys = [name for name in table.column_names if name not in (kind, *values)]
    spread = {}
    for name in values:
        numbers, statistic = cells.numbers(table[name], name), _split(name)[1]
        for variable in pc.unique(table[kind]).drop_null().to_pylist():
            chosen = pc.if_else(pc.equal(table[kind], variable), numbers, None)
            spread[f"{variable}_{statistic}" if statistic else variable] = chosen
    table = pa.table({name: table[name] for name in keys} | spread)
    merged = table.group_by(keys, use_threads=False).aggregate([(n, "mean") for n in spread])
    columns.table = merged.rename_columns([*keys, *spread])
    columns.understood.append(tr("the variables are named in {kind}", kind=kind))


def _rename_variables(columns: Columns, given: Sequence[str]) -> None:
    meanings = {name: _split(name) for name in columns.table.column_names}
    subjects = {subject for subject, _ in meanings.values()}

    def is_numbered(subject: str) -> bool:
        """Sentinel Hub numbers the bands of an output from B0, so its B2 is not the blue band."""
        match = re.fullmatch(r"(.*b)[1-9]\d?", subject)
        return bool(match and f"{match[1]}0" in subjects)

    known = {s: v for s in subjects if not is_numbered(s) and (v := _known_variable(s))}
    if not known:
        unnamed = {
            subject: name
            for name, (subject, statistic) in meanings.items()
            if statistic in CENTRAL
            and (is_numbered(subject) or re.fullmatch(_ALIASES["unnamed"], subject))
        }
        if unnamed and len(unnamed) != len(given):
            raise ParcelCropError(
                "unnamed_values",
                layer=columns.source,
                unnamed=listing(unnamed.values(), 15),
                columns=listing(columns.found, 30),
            )
        for subject, name in zip(unnamed, given, strict=False):
            known[subject] = _known_variable(_words(name)) or variable_of(name)[0]
    held = set(map(variable_of, meanings))
    renamed = {
        name: f"{known[subject]}_{statistic}" if statistic else known[subject]
        for name, (subject, statistic) in meanings.items()
        if subject in known and (known[subject], statistic) not in held
    }
    if len(set(renamed.values())) < len(renamed):
        twin, name = [n for n in renamed if list(renamed.values()).count(renamed[n]) > 1][:2]
        raise ParcelCropError("twin_columns", twin=twin, name=name, layer=columns.source)
    columns.table = columns.table.rename_columns(renamed)
    if renamed:
        columns.understood.append(
            listing((tr("{old} is {new}", old=old, new=new) for old, new in renamed.items()), 13)
        )


def _set_ids(columns: Columns, id_field: str | None, date: str, is_wide: bool) -> None:
    """Find each row's parcel. A column that the user did not name must behave like an id."""
    table = columns.table
    named = (cells.find_column(table.column_names, name) for name in (id_field or ID, ID))
    usual = (name for name in columns.find("id") if _tells_parcels_apart(table[name], table[date]))
    name = next(filter(None, named), None) or next(usual, None)
    if name and _words(name) == ROW_NUMBER:
        columns.replace([name], ID, pc.add(cells.numbers(table[name], name).cast(pa.int64()), 1))
        columns.id_column = ROW_NUMBER
        columns.understood.append(tr("{name} is the row of the parcel layer", name=name))
    elif name:
        columns.replace([name], ID, table[name])
        columns.id_column = name
        columns.understood.append(tr("the id is {name}", name=name))
    else:
        positions = stated_positions(table, len(table))
        places, ids = np.unique(np.nan_to_num(positions), axis=0, return_inverse=True)
        # A repeated date is an overlap of tiles, unless another column could tell parcels apart.
        others = [n for n in table.column_names if n != date and not _holds_values(n)]
        overlaps = not is_wide and (not others or np.isfinite(positions).all())
        if _rows_per_date(pa.array(ids), table[date]) > (_MAX_ROWS_PER_DATE if overlaps else 1):
            raise ParcelCropError(
                "no_id_column", layer=columns.source, columns=listing(columns.found, 30)
            )
        columns.replace([], ID, pa.array(ids + 1))
        columns.understood.append(
            tr("each position is a parcel") if len(places) > 1 else tr("all rows are of one parcel")
        )


def _tells_parcels_apart(ids: cells.Column, dates: cells.Column) -> bool:
    """Whether each value has several dates, and few rows on each. An image's id has one date."""
    if pa.types.is_nested(ids.type) or not len(ids):
        return False
    rows_per_date = _rows_per_date(ids, dates)
    dates_per_value = len(ids) / rows_per_date / len(pc.unique(ids))
    return rows_per_date <= _MAX_ROWS_PER_DATE and (
        dates_per_value > 1.5 or len(pc.unique(dates)) == 1
    )


def _rows_per_date(ids: cells.Column, dates: cells.Column) -> float:
    pairs = pa.table({"id": ids, "date": dates}).group_by(["id", "date"]).aggregate([])
    return len(ids) / max(len(pairs), 1)


def _set_dates(columns: Columns, name: str) -> None:
    days = cells.dates(columns.table[name], name)
    end = _ALIASES["period_end"].get(_words(name))
    ends = [other for other in columns.table.column_names if _words(other) == end]
    if ends:
        days = days + (cells.dates(columns.table[ends[0]], ends[0]) - days) // 2
    columns.replace([name, *ends], "date", pa.array(days, from_pandas=True))
    columns.understood.append(
        tr("the date is halfway from {name} to {ends}", name=name, ends=ends[0])
        if ends
        else tr("the date is {name}", name=name)
    )
