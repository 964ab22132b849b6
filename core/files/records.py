"""What the engine records with a crop map, read with the standard library so that QGIS can too."""

import html
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from ..errors import ParcelCropError
from ..jobs.options import Layer
from . import geopackage

SERIES_KEY = "PARCELCROP_SERIES"


def with_name(layer: Layer) -> Layer:
    """The layer that QGIS shows for a path without a name: the first with geometry."""
    if layer.name or layer.suffix != ".gpkg":
        return layer
    found = geopackage.layers(layer.path)
    return Layer(layer.path, max(found, key=found.__getitem__, default=None))


def metadata(layer: Layer, patience: float = 10) -> dict[str, str]:
    """A named layer's records; only a GeoPackage holds any. Waits `patience` seconds if busy."""
    if layer.suffix != ".gpkg" or not layer.path.is_file():
        return {}
    try:
        with closing(sqlite3.connect(layer.path, timeout=patience)) as database:
            if not database.execute("PRAGMA table_info(gpkg_metadata_reference)").fetchone():
                return {}
            records = database.execute(
                "SELECT metadata FROM gpkg_metadata JOIN gpkg_metadata_reference "
                "ON id = md_file_id WHERE table_name = ?",
                [layer.name],
            ).fetchall()
    except sqlite3.Error as error:
        raise ParcelCropError(
            f"{layer.path} cannot be read now ({error}). Try again when no run is writing it."
        ) from None
    items = re.findall(r'<MDI key="([^"]*)">([^<]*)<', "".join(text for (text,) in records))
    return {key: html.unescape(value) for key, value in items}


def series_behind(crop_map: Layer, recorded: dict[str, str]) -> Layer | None:
    """Where a map's `metadata` says that its series is, or else the table stored with it."""
    if SERIES_KEY in recorded:
        found = Layer.parse(recorded[SERIES_KEY])
        folder = crop_map.path.resolve().parent
        return Layer(Path(os.path.normpath(folder / found.path)), found.name)
    beside = geopackage.companion(crop_map, "series")
    return beside if beside.title in geopackage.layers(beside.path) else None


def as_series(layer: Layer) -> Layer:
    """The series that a layer stands for: a crop map's own, or else the layer itself."""
    if layer.suffix not in (".gpkg", ".shp", ".geojson", ".fgb"):
        return layer
    named = with_name(layer)
    return series_behind(named, metadata(named)) or layer
