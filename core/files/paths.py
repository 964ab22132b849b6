"""Checks on a job's paths before any work, and replacing a file in one step."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import ParcelCropError, listing
from ..jobs.options import Job, Kind, Layer, Option
from . import geopackage

DRIVERS = {
    ".gpkg": "GPKG",
    ".parquet": None,
    ".csv": None,
    ".xlsx": "XLSX",
    ".shp": "ESRI Shapefile",
    ".geojson": "GeoJSON",
    ".fgb": "FlatGeobuf",
}
"""The formats that layers are written in, with GDAL's driver where GDAL writes them."""

GEOMETRY_ONLY = (".shp", ".fgb")
_MOST_COLUMNS = {".shp": 255, ".gpkg": 1998, ".xlsx": 2000}
_SHAPEFILE_NAME = 10


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A temporary folder on the disk of `path`, named so that QGIS can clear it after a kill."""
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".parcelcrop-{os.getpid()}-"
    with tempfile.TemporaryDirectory(
        prefix=prefix, dir=path.parent, ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to. On success it replaces `path`, and so do files written beside it."""
    with scratch_beside(path) as folder:
        yield folder / path.name
        for written in sorted(folder.iterdir(), key=lambda file: file.name == path.name):
            written.replace(path.with_name(written.name))


def check_columns(output: Layer, names: Sequence[str]) -> None:
    """Refuse a format that cannot hold these columns."""
    most = _MOST_COLUMNS.get(output.suffix)
    if most and len(names) > most:
        fits = ".gpkg, .parquet" if len(names) <= _MOST_COLUMNS[".gpkg"] else ".parquet"
        raise ParcelCropError(
            f"The result has {len(names):,} columns and a {output.suffix} file holds {most:,}: "
            f"write {fits} or .csv instead of {output.path.name}, or ask for fewer columns."
        )
    if output.suffix == ".shp":
        short = [name[:_SHAPEFILE_NAME].lower() for name in names]
        if alike := [name for name, cut in zip(names, short, strict=True) if short.count(cut) > 1]:
            raise ParcelCropError(
                f"A Shapefile cuts field names to {_SHAPEFILE_NAME} letters, which would confuse "
                f"{listing(alike, 4)}: write .gpkg instead of {output.path.name}."
            )


def check_paths(job: Job) -> None:
    """Inputs exist, outputs have a known format, and no output would replace an input."""
    used: list[tuple[Option, Layer]] = []
    for option in job.options():
        value = getattr(job, option.name)
        if option.kind is Kind.RASTERS:
            used += [(option, Layer(Path(path))) for path in value or ()]
        elif isinstance(value, Path | Layer):
            layer = Layer.parse(value)
            if option.kind.is_output:
                _check_output(option, layer)
                _check_distinct(option, layer, used)
            else:
                _check_input(option, layer.path)
            used.append((option, layer))


def _check_input(option: Option, path: Path) -> None:
    if not path.exists():
        noun = "folder" if option.kind is Kind.FOLDER else "file"
        raise ParcelCropError(f"The {noun} {path} does not exist: check the path in {option.flag}.")
    if option.kind is Kind.FILE and path.is_dir():
        raise ParcelCropError(f"{path} is a folder: give {option.flag} a file.")


def _check_output(option: Option, output: Layer) -> None:
    path = output.path
    if path.exists() and path.is_dir() != (option.kind is Kind.FOLDER_OUTPUT):
        found, wanted = ("folder", "file") if path.is_dir() else ("file", "folder")
        raise ParcelCropError(f"{path} is a {found}: give {option.flag} the name of a {wanted}.")
    suffixes = {
        Kind.LAYER_OUTPUT: list(DRIVERS),
        Kind.TABLE_OUTPUT: [suffix for suffix in DRIVERS if suffix not in GEOMETRY_ONLY],
    }.get(option.kind, [f".{extension}" for extension in option.extensions])
    if suffixes and output.suffix not in suffixes:
        raise ParcelCropError(
            f"{option.flag} cannot be written as {path.name}: end its name in "
            f"{' or '.join(suffixes)}."
        )
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ParcelCropError(f"Nothing can be written in {folder}: choose another {option.flag}.")
    if output.suffix == ".gpkg":
        geopackage.layers(path)


def _check_distinct(option: Option, output: Layer, used: list[tuple[Option, Layer]]) -> None:
    for other, layer in used:
        both_exist = layer.path.exists() and output.path.exists()
        if layer.path.resolve() != output.path.resolve() and not (
            both_exist and layer.path.samefile(output.path)
        ):
            continue
        named = layer.name or other.kind.is_output
        if output.suffix == ".gpkg" and (named or output.name):
            taken = [layer.title] if named else _candidates(layer, other.kind)
            if output.title.lower() not in map(str.lower, taken):
                continue
        raise ParcelCropError(
            f"{option.flag} would replace {layer}, which is given as {other.flag}: "
            "choose another file or layer name."
        )


def _candidates(layer: Layer, kind: Kind) -> list[str]:
    """The layers that an input without a layer name may stand for."""
    found = geopackage.layers(layer.path)
    return geopackage.likely(layer, found, spatial=kind is not Kind.TABLE)
