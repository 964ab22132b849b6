"""CSV and Excel files as people save them: any separator, a title above the header, empty rows."""

import csv
import io
import itertools
import locale
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..errors import ParcelCropError, listing
from ..jobs.options import Layer
from ..threads import threads
from . import cells, workbooks

MAX_COLUMNS = 16_384  # as in Excel
_SAMPLE_BYTES = 2**20
_SAMPLE_ROWS = 200
_CELLS_PER_THREAD = 2**19
# Excel saves a plain CSV in the computer's own code page, and the file does not say which.
_CODE_PAGE = locale.getencoding() if sys.platform == "win32" else "cp1252"
_SYMBOL_IN_A_WORD = r"([£¥¯³¹¼¾]|(?<=[a-z])¿)[^\W\d_]+"  # where Polish and Slovak have letters
_FORMULA = r"[=+@\t\r]|-.*[^\d.]"


def read(
    layer: Layer, numeric: Callable[[str], bool], columns: Sequence[str] | None = None
) -> pa.Table:
    """The table under the header: `numeric` columns as float32, the others as text.

    Only the given `columns` are kept. An empty list reads the header alone, and keeps all.
    """
    batches = _read_workbook(layer) if layer.suffix == ".xlsx" else _read_text(layer.path)
    if columns:
        batches = (batch.select(columns) for batch in batches)
    elif columns is not None:
        batches = (batch[:0] for batch in itertools.islice(batches, 1))
    try:
        return pa.concat_tables(_clean(batch, numeric) for batch in batches)
    except (pa.ArrowInvalid, UnicodeError, csv.Error) as error:
        raise ParcelCropError("table_unreadable", path=layer.path, error=str(error)[:200]) from None


def write_csv(rows: pa.RecordBatchReader, path: Path) -> None:
    """Write a CSV in which no text would run as a spreadsheet's formula."""

    def escape_formulas(column: pa.Array) -> pa.Array:
        if not cells.is_text(column):
            return column
        return pc.replace_substring_regex(column, f"^({_FORMULA})", r"'\1")

    names = escape_formulas(pa.array(rows.schema.names)).to_pylist()
    schema = pa.schema(zip(names, rows.schema.types, strict=True))

    def text(batch: pa.RecordBatch | pa.Table, header: bool = False) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        table = pa.table([escape_formulas(column) for column in batch.columns], schema=schema)
        pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=header))
        return sink.getvalue()

    step = _CELLS_PER_THREAD // len(schema) + 1
    with path.open("wb") as file, threads() as pool:
        file.write(text(rows.schema.empty_table(), header=True))
        for batch in rows:
            file.writelines(
                pool.map(text, (batch[n : n + step] for n in range(0, len(batch), step)))
            )


def _header(rows: Sequence[Sequence[str]], path: Path) -> tuple[int, list[str]]:
    """The header's position and names: the first row that spans the columns in use below it.

    The first column needs no heading, since pandas and R write their row numbers there.
    """
    filled = [{n for n, cell in enumerate(row) if cell.strip()} for row in rows]
    if not any(filled):
        raise ParcelCropError("table_empty", path=path)
    uses = Counter(n for columns in filled for n in columns)
    most = max(uses.values())
    usual = {n for n, count in uses.items() if 2 * count >= most}
    spanning = (
        position
        for position, columns in enumerate(filled)
        if columns
        and len(columns | {0}) >= min(len(uses), 2)
        and len(usual - columns - {0}) <= len(usual) // 4
    )
    position = next(spanning, next(n for n, columns in enumerate(filled) if columns))
    names = [cell.strip() for cell in rows[position]]
    if len(names) > MAX_COLUMNS:
        raise ParcelCropError("too_many_columns", path=path, count=len(names), limit=MAX_COLUMNS)
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ParcelCropError("repeated_column", path=path, columns=listing(repeated))
    return position, names


def _read_text(path: Path) -> Iterable[pa.Table]:
    import charset_normalizer

    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES)
    text = charset_normalizer.from_bytes(
        sample, cp_isolation=["utf_8", "utf_16", _CODE_PAGE], threshold=1
    ).best()
    if text is None:
        raise ParcelCropError("not_text", path=path)
    if text.encoding == "cp1252" and (word := re.search(_SYMBOL_IN_A_WORD, str(text))):
        raise ParcelCropError("other_alphabet", path=path, example=word[0])

    csv.field_size_limit(2 * _SAMPLE_BYTES)  # an exported outline is one long cell

    def split(separator: str) -> list[list[str]]:
        reader = csv.reader(io.StringIO(str(text), newline=""), delimiter=separator)
        return list(itertools.islice(reader, _SAMPLE_ROWS))

    def regular_rows(separator: str) -> int:
        return max(Counter(len(row) for row in split(separator) if len(row) > 1).values() or [0])

    separator = max(";\t|,", key=regular_rows)
    rows = split(separator)
    position, names = _header(rows, path)
    width = max(len(row) for row in rows[position:])
    places = [str(place) for place in range(width)]
    uneven: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven.append(row.text)
        return "skip"

    with path.open("rb") as file:
        reader = pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(column_names=places, encoding=text.encoding, block_size=2**23),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
        )
        above = [row for row in rows[: position + 1] if row]
        skip = sum(len(row) == width for row in above)
        for batch in reader:
            yield _with_headings(pa.table(batch).slice(skip), names, path)
            skip = 0
    for line in uneven[sum(len(row) != width for row in above) :]:
        if line.strip(f'{separator}" \t'):
            raise pa.ArrowInvalid(f"the row '{line[:80]}' does not have {width} columns")


def _read_workbook(layer: Layer) -> Iterable[pa.Table]:
    rows = workbooks.read_sheet(layer)
    position, names = _header(rows[:_SAMPLE_ROWS], layer.path)
    body = rows[position + 1 :]  # what lies to the right of the header is a note
    columns = {str(n): pa.array([row[n] for row in body], pa.string()) for n in range(len(names))}
    yield _with_headings(pa.table(columns), names, layer.path)


def _with_headings(table: pa.Table, names: list[str], path: Path) -> pa.Table:
    """The columns that have a heading. Values beyond the last heading mean a shifted row."""
    for column in table.columns[len(names) :]:
        if len(extra := column.filter(pc.not_equal(pc.utf8_trim_whitespace(column), ""))):
            raise ParcelCropError("value_beyond_header", path=path, example=extra[0])
    return pa.table({name: table.column(n) for n, name in enumerate(names) if name})


def _clean(table: pa.Table, numeric: Callable[[str], bool]) -> pa.Table:
    """Trim the cells, make empty ones null, and drop empty rows."""
    columns = {}
    used = pa.repeat(False, len(table))
    for name in table.column_names:
        column = pc.utf8_trim_whitespace(table[name])
        filled = pc.not_equal(column, "")
        used = pc.or_(used, filled)
        column = pc.if_else(filled, column, None)
        if numeric(name):
            column = cells.numbers(column, name).cast(pa.float32())
        elif pc.any(pc.starts_with(column, "'")).as_py():
            column = pc.replace_substring_regex(column, f"^'({_FORMULA})", r"\1")
        columns[name] = column
    return pa.table(columns).filter(used)
