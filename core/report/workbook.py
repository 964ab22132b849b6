"""A workbook of two sheets: a table for formulas and programs, and the same laid out to print."""

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..crops.summary import COLUMNS, RELIABILITY
from ..errors import ParcelCropError
from ..files import workbooks
from ..files.outputs import staged
from ..jobs.options import Layer
from ..terms.credits import incomplete_season
from ..terms.language import tr
from .provenance import Provenance

MAX_ROWS = 100_000  # Styled cells take about a kilobyte of memory each.
_GREEN, _PALE_GREEN = "14532D", "E3EFE7"
_MAX_WIDTH = 48  # of a column, in characters


@dataclass(frozen=True)
class Printout:
    """The sheet that people read. `stressed` holds the numbers of the rows of totals."""

    title: str
    notes: Sequence[str]
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    stressed: set[int] = field(default_factory=set)


def totals_printout(table: pd.DataFrame, recorded: Mapping[str, str]) -> Printout:
    """The table of `summary`, with a total for each group and then the whole map by crop."""
    keys, figures = list(table.columns[: -len(COLUMNS)]), ["parcels", "area_ha", *RELIABILITY]
    rows: list[list[object]] = []
    stressed = set()

    def add(group: Sequence[object], crops: pd.DataFrame) -> None:
        listed = crops[["crop_name", *figures]].itertuples(index=False)
        rows.extend([*group, *row] for row in listed)
        stressed.add(len(rows))
        rows.append([*group, tr("Total"), *(crops[name].sum() for name in figures)])

    if keys:
        for group, crops in table.groupby(keys, dropna=False, sort=False):
            add([tr("(none)") if pd.isna(value) else str(value) for value in group], crops)
        table = table.groupby("crop_name", as_index=False)[figures].sum()
        table = table.sort_values("area_ha", ascending=False)
    add([tr("All")] * len(keys), table)
    header = [tr("Crop"), tr("Parcels"), tr("Hectares"), tr("Reliable (ha)")]
    header += [tr("Set by you (ha)"), tr("Uncertain (ha)"), tr("No crop (ha)")]
    notes = [tr("Totals for uncertain parcels are estimates: each is under its likeliest crop.")]
    notes += filter(None, [incomplete_season(recorded)])
    return Printout(tr("Hectares by crop"), notes, [*keys, *header], rows, stressed)


def write_workbook(
    table: pd.DataFrame, printout: Printout, about: Provenance, output: Layer
) -> str:
    """Write both sheets, and return where the table is.

    The workbook's other sheets are kept. Ours are replaced only if nobody has edited them.
    """
    import openpyxl
    from openpyxl.packaging.custom import StringProperty

    if len(table) > MAX_ROWS:
        raise ParcelCropError(
            "too_many_rows", count=len(table), limit=MAX_ROWS, file=output.path.name
        )
    name = workbooks.sheet_name(output.title)
    names, record = (name, tr("{name} to print", name=name[:20])), f"ParcelCrop {name.lower()}"
    with staged(output, keep_sheets=False) as draft:
        if output.path.exists() and output.path.stat().st_size:
            book = workbooks.load(output)
            _remove_earlier(book, record, names, output)
        else:
            book = openpyxl.Workbook()
            book.remove(book.active)
        data, printed = map(book.create_sheet, names)
        _add_table(data, 1, list(table.columns), list(table.itertuples(index=False)), "0.0000")
        data.auto_filter.ref = data.dimensions
        _add_printout(printed, printout, about)
        for sheet in book:
            sheet.sheet_view.tabSelected = sheet is printed
        book.active = printed
        checksums = {sheet.title: _checksum(sheet) for sheet in (data, printed)}
        book.custom_doc_props.append(StringProperty(record, json.dumps(checksums)))
        book.save(draft)
    return str(Layer(output.path, name))


def _remove_earlier(book: Any, record: str, names: Sequence[str], output: Layer) -> None:
    written = {}
    if record in book.custom_doc_props.names:
        written = json.loads(book.custom_doc_props[record].value)
        del book.custom_doc_props[record]
    for sheet in list(book):
        if sheet.title in written or sheet.title.lower() in map(str.lower, names):
            if _checksum(sheet) not in (0, written.get(sheet.title)):
                raise ParcelCropError("sheet_edited", path=output.path, sheet=sheet.title)
            book.remove(sheet)


def _checksum(sheet: Any) -> int:
    """Of the values and comments, which a spreadsheet keeps when it saves. 0 if there are none."""
    texts = (
        f"{cell.coordinate} {cell.value:{'.9g' if cell.data_type == 'n' else ''}} {cell.comment}"
        if cell.value is not None
        else str(cell.comment or "")
        for row in sheet
        for cell in row
    )
    return zlib.crc32("".join(texts).encode())


def _add_printout(sheet: Any, printout: Printout, about: Provenance) -> None:
    from openpyxl.styles import Font, PatternFill

    _put(sheet, 1, 1, about.titled(printout.title)).font = Font("Calibri", 15, b=True, color=_GREEN)
    sheet.row_dimensions[1].height = 26
    for row, note in enumerate(printout.notes, 2):
        _put(sheet, row, 1, note)
    top = len(printout.notes) + 3
    _add_table(sheet, top, printout.header, printout.rows, "#,##0.00")
    bold, pale = Font("Calibri", 11, b=True), PatternFill("solid", fgColor=_PALE_GREEN)
    for row in printout.stressed:
        for column in range(len(printout.header)):
            cell = sheet.cell(top + 1 + row, column + 1)
            cell.font, cell.fill = bold, pale
    small = Font("Calibri", 9, color="52615A")
    for row, (label, fact) in enumerate(about.rows(), top + len(printout.rows) + 2):
        _put(sheet, row, 1, tr("{label}: {fact}", label=label, fact=fact)).font = small
    sheet.sheet_view.showGridLines = False
    sheet.print_title_rows = f"{top}:{top}"
    sheet.page_setup.paperSize = sheet.PAPERSIZE_A4
    sheet.page_setup.orientation = "landscape" if len(printout.header) > 8 else "portrait"
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    sheet.page_setup.fitToHeight = 0  # It is one page wide, and as long as it needs.


def _add_table(
    sheet: Any, top: int, header: Sequence[str], rows: Sequence[Sequence[Any]], decimals: str
) -> None:
    from openpyxl.styles import Alignment, Font, PatternFill

    wrapped = Alignment(wrap_text=True, vertical="top")
    for column, title in enumerate(header, 1):
        values = [row[column - 1] for row in rows]
        is_text = any(isinstance(value, str) for value in values)
        head = _put(sheet, top, column, title)
        head.font = Font("Calibri", 11, b=True, color="FFFFFF")
        head.fill = PatternFill("solid", fgColor=_GREEN)
        head.alignment = Alignment("left" if is_text else "right")
        # Bold letters, and the fonts that stand in for Calibri, are wider than a column's unit.
        width = 1.25 * max(len(text) for text in (title, *values) if isinstance(text, str)) + 3
        sheet.column_dimensions[head.column_letter].width = min(max(width, 11), _MAX_WIDTH)
        for row, value in enumerate(values, top + 1):
            cell = _put(sheet, row, column, value)
            if isinstance(cell.value, float):
                cell.number_format = decimals
            elif width > _MAX_WIDTH:
                cell.alignment = wrapped
    sheet.freeze_panes = f"A{top + 1}"


def _put(sheet: Any, row: int, column: int, value: Any) -> Any:
    """Fill a cell. Text stays text, even if it starts with an equals sign."""
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    cell = sheet.cell(row, column)
    if pd.isna(value) or value == "":
        return cell
    if pd.api.types.is_float(value):
        cell.value = round(float(value), 6)
    elif pd.api.types.is_integer(value) and abs(value) < 10**15:  # Excel keeps 15 digits.
        cell.value = int(value)
    else:
        cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", str(value))
        cell.data_type = "s"
    return cell
