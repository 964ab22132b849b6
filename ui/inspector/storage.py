"""Reading a GeoPackage as SQLite, for what QGIS does not show or cannot fetch at once."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from ...core.errors import ParcelCropError
from ...i18n import tr


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def query(path: Path, text: str, *values: Any) -> list[Any]:
    """Never waits long for a file that is being written, since the caller is the interface."""
    try:
        with closing(sqlite3.connect(path, timeout=0.2)) as database:
            return database.execute(text, values).fetchall()
    except sqlite3.Error as error:
        raise ParcelCropError(
            tr("{path} cannot be read now ({error}). Try again when no run is writing it.").format(
                path=path.name, error=error
            )
        ) from None
