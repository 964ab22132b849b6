"""A GeoPackage as the SQLite database that it is: its layers, its styles, a safe update."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..terms.expressions import field

_PAGES_PER_STEP = 8  # fewer than any GeoPackage has, so that a copy takes several steps
_EDITED = "edits were saved to it during the run"
_STYLE_TABLE = """
CREATE TABLE IF NOT EXISTS layer_styles (
    id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256),
    f_table_schema TEXT(256), f_table_name TEXT(256), f_geometry_column TEXT(256),
    styleName TEXT(30), styleQML TEXT, styleSLD TEXT, useAsDefault BOOLEAN, description TEXT,
    owner TEXT(30), ui TEXT(30),
    update_time DATETIME DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ', 'now')));
INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier, srs_id)
    VALUES ('layer_styles', 'attributes', 'layer_styles', 0);
"""


@contextmanager
def updating(path: Path, draft: Path) -> Iterator[None]:
    """Copy a GeoPackage to `draft`, and on success copy that back in one transaction.

    Unlike replacing the file, this works while QGIS has it open.
    """
    checked = False

    def give_up_when_locked(status: int, remaining: int, total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("another program is using it")

    def give_up_when_changed(status: int, remaining: int, total: int) -> None:
        # The first step has taken the write lock, so no edit can slip in after this check. The
        # lock also keeps `watcher` from reading, which is why the files' times are compared.
        nonlocal checked
        give_up_when_locked(status, remaining, total)
        if not checked and times != _modified(path):
            raise sqlite3.OperationalError(_EDITED)
        checked = True

    with closing(sqlite3.connect(path, timeout=10)) as watcher:
        version = watcher.execute("PRAGMA data_version").fetchone()
        with closing(sqlite3.connect(draft)) as copy:
            watcher.backup(copy, progress=give_up_when_locked)
        yield
        times = _modified(path)
        if watcher.execute("PRAGMA data_version").fetchone() != version:
            raise sqlite3.OperationalError(_EDITED)
        with (
            closing(sqlite3.connect(draft)) as copy,
            closing(sqlite3.connect(path, timeout=10)) as original,
        ):
            copy.backup(original, pages=_PAGES_PER_STEP, progress=give_up_when_changed)


def _modified(path: Path) -> list[int]:
    """When the database and its write-ahead log, if that holds anything, were last written."""
    files = [file.stat() for file in (path, Path(f"{path}-wal")) if file.exists()]
    return [status.st_mtime_ns for status in files if status.st_size]


def store_style(path: Path, name: str, qml: str) -> None:
    """Make `qml` the default style of a layer. Styles that the user saved stay, as choices."""
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_STYLE_TABLE)
        database.execute(
            "DELETE FROM layer_styles WHERE f_table_name = ? AND styleName = 'ParcelCrop'", [name]
        )
        database.execute("UPDATE layer_styles SET useAsDefault = 0 WHERE f_table_name = ?", [name])
        database.execute(
            "INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, "
            "f_geometry_column, styleName, styleQML, styleSLD, useAsDefault) "
            "SELECT '', '', table_name, column_name, 'ParcelCrop', ?, '', 1 "
            "FROM gpkg_geometry_columns WHERE table_name = ?",
            [qml, name],
        )


def index_ids(path: Path, name: str) -> None:
    """Index a long table by parcel, so that the inspector finds a parcel's rows quickly."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE INDEX {field(name + '_parcel_id')} ON {field(name)} (parcel_id)")
