"""What a path given to a job stands for: a GeoPackage's layers, and a crop map's series."""

import html
import json
import os
import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from ..errors import ParcelCropError
from ..terms.fields import COPY_OF, READING_KEY, SCENES_KEY, SEASON_KEY, SERIES_KEY
from .imagery import Imagery
from .options import Layer

STYLES = "layer_styles"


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
        raise ParcelCropError("geopackage_unreadable", path=path, error=error) from None
    return {name: bool(spatial) for name, spatial in rows if name != STYLES}


def likely(layer: Layer, found: dict[str, bool], spatial: bool) -> list[str]:
    """Which of a file's layers a path without a layer name means: one, unless it is ambiguous."""
    fitting = [name for name in found if found[name] == spatial] or list(found)
    return [name for name in fitting if name == layer.path.stem] or fitting


def with_name(layer: Layer) -> Layer:
    """The layer that QGIS shows for a path without a name: the first with geometry."""
    if layer.name or layer.suffix != ".gpkg":
        return layer
    found = layers(layer.path)
    return Layer(layer.path, max(found, key=found.__getitem__, default=None))


def metadata(layer: Layer, patience: float = 10) -> dict[str, str]:
    """A layer's records; only a GeoPackage holds any. Waits `patience` seconds if busy."""
    if layer.suffix != ".gpkg" or not layer.path.is_file():
        return {}
    try:
        with closing(sqlite3.connect(layer.path, timeout=patience)) as database:
            if not database.execute("PRAGMA table_info(gpkg_metadata_reference)").fetchone():
                return {}
            records = database.execute(
                "SELECT metadata FROM gpkg_metadata JOIN gpkg_metadata_reference "
                "ON id = md_file_id WHERE table_name = ? COLLATE NOCASE",
                [layer.title],
            ).fetchall()
    except sqlite3.Error as error:
        raise ParcelCropError("geopackage_busy", path=layer.path, error=error) from None
    items = re.findall(r'<MDI key="([^"]*)">([^<]*)<', "".join(text for (text,) in records))
    return {key: html.unescape(value) for key, value in items}


def original(layer: Layer) -> Layer:
    """The layer itself or, if it is QGIS's copy of a selection or of edits, the one copied."""
    if layer.suffix != ".gpkg" or not layers(layer.path):
        return layer
    with closing(sqlite3.connect(layer.path)) as database:
        (text,) = database.execute("SELECT description FROM gpkg_contents").fetchone()
    is_copy = (text or "").startswith(COPY_OF)
    return Layer.parse(text.removeprefix(COPY_OF)) if is_copy else layer


def recorded_file(crop_map: Layer, recorded: Mapping[str, str], key: str) -> Layer | None:
    """The file that a map's `metadata` names under a key, relative to the map's folder."""
    if key not in recorded:
        return None
    found, folder = Layer.parse(recorded[key]), crop_map.path.resolve().parent
    return Layer(Path(os.path.normpath(folder / found.path)), found.name)


def scenes_behind(crop_map: Layer, recorded: Mapping[str, str]) -> Imagery | None:
    """The scenes that a map's `metadata` says it was made from."""
    if not (folder := recorded_file(crop_map, recorded, SCENES_KEY)):
        return None
    reading = json.loads(recorded.get(READING_KEY, "{}"))
    return Imagery(
        folder.path, **{key: reading[key] for key in Imagery().reading if key in reading}
    )


def series_behind(crop_map: Layer, recorded: Mapping[str, str]) -> Layer | None:
    """Where a map's `metadata` says that its series is, or else the table stored with it."""
    stored = filter(exists, reversed(series_places(crop_map)))
    return recorded_file(crop_map, recorded, SERIES_KEY) or next(stored, None)


def exists(layer: Layer) -> bool:
    """Whether a GeoPackage has a layer of that name, in any letter case."""
    return layer.title.lower() in map(str.lower, layers(layer.path))


def series_places(crop_map: Layer) -> list[Layer]:
    """Where a map's series is stored: in its GeoPackage, or in one beside it.

    The second place is used when the user has something of their own in the first.
    """
    endings = ("series", "parcelcrop_series")
    if crop_map.suffix == ".gpkg":
        return [Layer(crop_map.path, f"{crop_map.title}_{ending}") for ending in endings]
    names = [f"{crop_map.path.stem}_{ending}.gpkg" for ending in endings]
    return [Layer(crop_map.path.with_name(name)) for name in names]


def as_series(layer: Layer) -> Layer:
    """The series that a layer stands for: a crop map's own, or else the layer itself."""
    if layer.suffix not in (".gpkg", ".shp", ".geojson", ".fgb"):
        return layer
    named = with_name(layer)
    recorded = metadata(named)
    if layer.suffix == ".gpkg" and SEASON_KEY not in recorded:
        return layer
    return series_behind(named, recorded) or layer
