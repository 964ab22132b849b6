"""Reading a GeoPackage as SQLite, for what QGIS does not show or cannot fetch at once."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from qgis.PyQt.QtXml import QDomDocument

from ...core.errors import ParcelCropError
from ...core.files import geopackage
from ...core.jobs.options import Layer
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


def with_name(layer: Layer) -> Layer:
    """The layer that QGIS shows for a path without a name: the first with geometry."""
    if layer.name or layer.suffix != ".gpkg":
        return layer
    found = geopackage.layers(layer.path)
    return Layer(layer.path, max(found, key=found.__getitem__, default=None))


def metadata(layer: Layer) -> dict[str, str]:
    """What the engine recorded with a named layer. Only a GeoPackage holds any."""
    listed = "SELECT 1 FROM sqlite_master WHERE name = 'gpkg_metadata_reference'"
    if layer.suffix != ".gpkg" or not layer.path.is_file() or not query(layer.path, listed):
        return {}
    records = query(
        layer.path,
        "SELECT metadata FROM gpkg_metadata JOIN gpkg_metadata_reference ON id = md_file_id "
        "WHERE table_name = ?",
        layer.name,
    )
    found = {}
    for (record,) in records:
        document = QDomDocument()
        document.setContent(record)
        items = document.elementsByTagName("MDI")
        elements = (items.item(number).toElement() for number in range(items.count()))
        found |= {element.attribute("key"): element.text() for element in elements}
    return found
