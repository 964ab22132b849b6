"""A GeoPackage as the SQLite database that it is: its layers, its styles, a safe update."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..errors import ParcelCropError
from ..jobs.options import Layer
from .styles import field

STYLES = "layer_styles"
COPY_KEY = "parcelcrop_row"
"""The key of a copy that QGIS made of a selection: it is not one of the user's fields."""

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


def layers(path: Path) -> dict[str, bool]:
    """Each layer's name, and whether it has geometry. Empty where there is no file yet."""
    if not path.exists() or not path.stat().st_size:
        return {}
    try:
        with closing(sqlite3.connect(path)) as database:
            rows = database.execute(
                "SELECT table_name, data_type = 'features' FROM gpkg_contents "
                "WHERE data_type IN ('features', 'attributes') ORDER BY rowid"
            ).fetchall()
    except sqlite3.Error as error:
        raise ParcelCropError(
            f"{path} cannot be opened as a GeoPackage ({error}): choose another file."
        ) from None
    return {name: bool(spatial) for name, spatial in rows if name != STYLES}


def companion(output: Layer, key: str) -> Layer:
    """Where a table that belongs to a layer is kept: in its GeoPackage, or in one beside it."""
    if output.suffix == ".gpkg":
        return Layer(output.path, f"{output.title}_{key}")
    return Layer(output.path.with_name(f"{output.path.stem}_{key}.gpkg"))


def likely(layer: Layer, found: dict[str, bool], spatial: bool) -> list[str]:
    """Which of a file's layers a path without a layer name means: one, unless it is ambiguous."""
    fitting = [name for name in found if found[name] == spatial] or list(found)
    return [name for name in fitting if name == layer.path.stem] or fitting


@contextmanager
def updating(path: Path, draft: Path) -> Iterator[None]:
    """Copy a GeoPackage to `draft`, and on success copy that back in one transaction.

    Unlike replacing the file, this works while QGIS has it open.
    """

    def give_up_when_locked(status: int, remaining: int, total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("another program is using it")

    with closing(sqlite3.connect(path, timeout=10)) as original:
        version = original.execute("PRAGMA data_version").fetchone()
        if path.stat().st_size:
            with closing(sqlite3.connect(draft)) as copy:
                original.backup(copy, progress=give_up_when_locked)
        yield
        if original.execute("PRAGMA data_version").fetchone() != version:
            raise sqlite3.OperationalError("edits were saved to it during the run")
        with closing(sqlite3.connect(draft)) as copy:
            copy.backup(original, progress=give_up_when_locked)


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
    """Let one parcel's rows of a long table be found at once."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE INDEX {field(name + '_parcel_id')} ON {field(name)} (parcel_id)")
