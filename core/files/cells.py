"""Numbers, dates and ids as people spell them in a table."""

import re
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import ParcelCropError, listing

Column: TypeAlias = pa.Array | pa.ChunkedArray

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NO_NUMBER = r"(?i)^(|-|--|na|n/a|#n/a|nan|null|none|[-+]?inf(inity)?|#div/0!)$"
_SHORTEST_DECIMAL = r"^-?(0|[1-9]\d{0,14})([.,](0|\d*[1-9]))?([eE]-\d+)?$"
_ROUNDED_ID = r"^\d([.,]\d+)?[eE]\+\d+$"
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d{2})(?:[ T,].*)?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/._]?(\d{2})[-/._]?(\d{2})(?:\.0|[ T_].*)?")
_YEAR_FIRST_SHORT = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[ T].*)?")


def plain(name: str) -> str:
    """A column's name in lower case, with "_" for any spaces and hyphens."""
    return re.sub(r"[\s_-]+", "_", name.strip()).lower()


def find_column(names: Iterable[str], wanted: str) -> str | None:
    """The column that `wanted` means: itself, or else the same in another spelling."""
    alike = [name for name in names if plain(name) == plain(wanted)]
    return wanted if wanted in alike else next(iter(alike), None)


def is_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def _all_match(column: Column, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(column, pattern)).as_py())


def whole_numbers(column: Column) -> Column:
    """A text column as integers if every cell is spelt as one. "007" and "3.10" stay text."""
    return column.cast(pa.int64()) if _all_match(column, r"^(0|-?[1-9]\d{0,17})$") else column


def decimals(column: Column) -> Column | None:
    """A text column as float64 if every cell is a number or empty, with either decimal mark."""
    text = pc.if_else(pc.match_substring_regex(column, _NO_NUMBER), None, column)
    text = pc.replace_substring(text, ",", ".")
    return text.cast(pa.float64()) if _all_match(text, _NUMBER) else None


def typed(column: Column) -> Column:
    """A user's text column as numbers, if that loses nothing and cannot be misread.

    "7" and "1,5" become numbers. "1.10" may be a code and "12,345" may be thousands, so they stay.
    """
    if not is_text(whole := whole_numbers(column)):
        return whole
    marked = column.filter(pc.match_substring_regex(column, "[.,]"))
    if _all_match(marked, r",\d{3}$") or not _all_match(column, _SHORTEST_DECIMAL):
        return column
    values = decimals(column)
    distinct = values is not None and pc.count_distinct(values) == pc.count_distinct(column)
    return values if distinct else column


def ids(column: Column, name: str) -> Column:
    """A text column of ids. Only whole numbers become numbers, also where pandas wrote "7.0"."""
    if len(rounded := column.filter(pc.match_substring_regex(column, _ROUNDED_ID))):
        raise ParcelCropError("rounded_ids", column=name, example=rounded[0])
    if _all_match(column, r"^(0|[1-9]\d*)\.0$"):
        column = pc.utf8_slice_codeunits(column, 0, -2)
    return whole_numbers(column)


def numbers(column: Column, name: str) -> Column:
    """A column as float64, with decimal commas understood and "NA" and the like as null."""
    if pa.types.is_floating(column.type):
        return column
    if not is_text(column):
        return column.cast(pa.float64(), safe=False)
    marked = column.filter(pc.match_substring_regex(column, "[.,]"))
    if _all_match(marked[:5000], r"^-?[1-9]\d?[.,]\d{3}$") and len(marked):
        raise ParcelCropError("ambiguous_number", example=marked[0], column=name)
    if pc.any(pc.match_substring_regex(marked, r"^-?\d+,\d{3}\.\d+$")).as_py():  # as in 2,345.6
        return numbers(pc.replace_substring(column, ",", ""), name)
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        text = pc.replace_substring_regex(column, r"[\s\x{a0}\x{202f}]", "")
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "\u2212", "-")
        text = pc.if_else(pc.match_substring_regex(text, _NO_NUMBER), None, text)
    if len(wrong := column.filter(pc.invert(pc.match_substring_regex(text, _NUMBER)))):
        raise ParcelCropError("not_a_number", example=wrong[0], column=name)
    return text.cast(pa.float64())


def dates(column: Column, name: str = "date") -> NDArray[np.datetime64]:
    """A column as datetime64[D], NaT where it is empty. Ambiguous spellings are refused."""
    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        return np.asarray(column.cast(pa.date32()).to_numpy(zero_copy_only=False), "datetime64[D]")
    distinct = pc.unique(column)
    texts = ["" if value is None else str(value).strip() for value in distinct.to_pylist()]
    day_first = _day_first(texts, name)
    parsed = np.array([_date(text, day_first, name) for text in texts], "datetime64[D]")
    return parsed[np.asarray(pc.index_in(column, distinct))]


def _day_first(texts: list[str], name: str) -> bool:
    found = [match for text in texts if (match := _DAY_AND_MONTH.fullmatch(text))]
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in found)
    month_first = any(int(match[3]) > 12 for match in found)
    unclear = [match[0] for match in found if int(match[1]) != int(match[3])]
    if unclear and day_first == month_first:
        raise ParcelCropError("ambiguous_dates", column=name, examples=listing(unclear, 3))
    return day_first


def _date(text: str, day_first: bool, name: str) -> np.datetime64:
    if re.match(_NO_NUMBER, text):
        return np.datetime64("NaT", "D")
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\d[T ][\d:.]+[-+]\d\d:?\d\d", text):
            moment = pd.Timestamp(text).tz_convert("UTC")  # as images are dated
        elif match := _YEAR_FIRST.fullmatch(text) or _YEAR_FIRST_SHORT.fullmatch(text):
            moment = pd.Timestamp(*map(int, match.groups()))
        elif re.fullmatch(r"\d{5}([.,]\d+)?", text):  # a spreadsheet's day number
            moment = pd.Timestamp("1899-12-30") + pd.Timedelta(days=int(text[:5]))
        elif re.fullmatch(r"1\d{9}(\d{3})?(\.0)?", text):  # seconds since 1970, or milliseconds
            moment = pd.Timestamp(int(text[:10]), unit="s")
        elif _DAY_AND_MONTH.fullmatch(text) or len(re.findall(r"[A-Za-z]{3,}|\d+", text)) >= 3:
            moment = pd.to_datetime(text, dayfirst=day_first, format="mixed")
        else:
            raise ValueError(text)
        if not 1970 < moment.year <= 2100:
            raise ValueError(text)
    except (ValueError, OverflowError):
        raise ParcelCropError("not_a_date", example=text, column=name) from None
    return np.datetime64(moment.date())


def id_keys(ids: "pd.Index") -> "pd.Index":
    """Ids as text, so that 7, 7.0 and "7" from different formats match, but "007" does not."""
    if ids.dtype.kind == "f" and (ids % 1 == 0).all():
        ids = ids.astype("int64")
    return ids.astype(str).str.strip()
