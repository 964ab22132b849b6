"""Excel workbooks: reading one sheet, and replacing one while the others stay."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import ParcelCropError, listing
from ..jobs.options import Layer

MAX_UNPACKED_BYTES = 2**30
MAX_ROWS = 1_048_575  # Excel's limit, less the header
MAX_SHEET_NAME = 31

# The parts of a workbook that openpyxl would drop or change when it saves the file.
_FRAGILE_PARTS = re.compile(
    r"xl/(drawings/drawing|charts|media|pivot|slicer|threadedComments|embeddings|connections)"
)


@contextmanager
def _opened(layer: Layer) -> Iterator[pd.ExcelFile]:
    try:
        with zipfile.ZipFile(layer.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError("it unpacks to more than 1 GB")
        with warnings.catch_warnings(action="ignore"), pd.ExcelFile(layer.path, "openpyxl") as book:
            yield book
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise ParcelCropError("workbook_unreadable", layer=layer, error=error) from None


def sheet_names(layer: Layer) -> list[str]:
    with _opened(layer) as book:
        return list(map(str, book.sheet_names))


def read_sheet(layer: Layer) -> list[list[str]]:
    """The rows that hold something, as text, of the named sheet or of the only one in use."""
    with _opened(layer) as book:
        wanted = [layer.name] if layer.name else None
        sheets = book.parse(wanted, header=None, dtype=str, na_filter=False)
    used = [name for name, sheet in sheets.items() if len(sheet)] or list(sheets)[:1]
    if len(used) > 1:
        raise ParcelCropError(
            "which_sheet",
            path=layer.path,
            sheets=listing(used),
            file=layer.path.name,
            example=used[0],
        )
    return [row for row in sheets[used[0]].to_numpy().tolist() if any(row)]


def sheet_name(title: str) -> str:
    """A title within Excel's limits on the name of a sheet."""
    return re.sub(r"[][\\/*?:]", "_", title)[:MAX_SHEET_NAME]


def load(layer: Layer) -> Any:
    """A workbook to change and save, unless saving it would lose something."""
    import openpyxl

    with _opened(layer), zipfile.ZipFile(layer.path) as archive:
        if any(map(_FRAGILE_PARTS.match, archive.namelist())):
            raise ParcelCropError("workbook_extras", path=layer.path, sheet=layer.title)
    return openpyxl.load_workbook(layer.path, rich_text=True)


def add_other_sheets(draft: Path, earlier: Path, name: str) -> None:
    """Turn `draft`, a workbook of the one sheet `name`, into `earlier` with that sheet in it."""
    import openpyxl

    with zipfile.ZipFile(earlier) as archive:
        fragile = any(map(_FRAGILE_PARTS.match, archive.namelist()))
    book = openpyxl.load_workbook(earlier, rich_text=True)
    replaced = next((sheet for sheet in book if sheet.title.lower() == name.lower()), None)
    filled = [c for row in replaced or () for c in row if c.value is not None or c.comment]
    headed = {cell.column for cell in filled if cell.row == 1}
    if fragile or any(c.data_type == "f" or c.comment or c.column not in headed for c in filled):
        raise ParcelCropError("workbook_extras", path=earlier, sheet=name)
    if replaced and len(book.sheetnames) == 1:
        return
    place = book.index(replaced) if replaced else None
    if replaced:
        book.remove(replaced)
    sheet = book.create_sheet(name, place)
    for row in openpyxl.load_workbook(draft).active:
        for cell in row:
            # Copying the type keeps text that starts with = from becoming a formula.
            sheet.cell(cell.row, cell.column, cell.value).data_type = cell.data_type
    book.save(draft)
