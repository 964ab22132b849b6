"""Checks on a job's paths, made before any work starts."""

import os
from pathlib import Path

from ..errors import ParcelCropError
from ..terms.formats import DRIVERS, GEOMETRY_ONLY
from . import records
from .options import Frame, Job, Kind, Layer, MapParcels, Option
from .predict import MapOptions


def check_paths(job: Job) -> None:
    """Inputs exist, outputs have a known format, and no output would replace an input."""
    used: list[tuple[Option, Layer]] = []
    for option in job.options():
        value = getattr(job, option.name)
        if option.kind is Kind.RASTERS:
            used += [(option, Layer(Path(path))) for path in value or ()]
        elif isinstance(value, MapParcels) and isinstance(job, MapOptions):
            continue  # a map may be made again in its own place
        elif isinstance(value, Path | Layer) and not isinstance(value, Frame):
            layer = Layer.parse(value)
            if option.kind.is_output:
                _check_output(option, layer)
                _check_distinct(option, layer, used)
            else:
                _check_input(option, layer.path)
            used.append((option, layer))


def _check_input(option: Option, path: Path) -> None:
    if not path.exists():
        if option.kind is Kind.FOLDER:
            raise ParcelCropError("input_folder_missing", path=path, flag=option.flag)
        raise ParcelCropError("input_file_missing", path=path, flag=option.flag)
    if option.kind is Kind.FILE and path.is_dir():
        raise ParcelCropError("input_is_folder", path=path, flag=option.flag)


def _check_output(option: Option, output: Layer) -> None:
    path = output.path
    if path.exists() and path.is_dir() != (option.kind is Kind.FOLDER_OUTPUT):
        if path.is_dir():
            raise ParcelCropError("output_is_folder", path=path, flag=option.flag)
        raise ParcelCropError("output_is_file", path=path, flag=option.flag)
    suffixes = {
        Kind.LAYER_OUTPUT: list(DRIVERS),
        Kind.TABLE_OUTPUT: [suffix for suffix in DRIVERS if suffix not in GEOMETRY_ONLY],
    }.get(option.kind, [f".{extension}" for extension in option.extensions])
    if suffixes and output.suffix not in suffixes:
        raise ParcelCropError(
            "output_suffix", flag=option.flag, file=path.name, suffixes=" or ".join(suffixes)
        )
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ParcelCropError("output_not_writable", folder=folder, flag=option.flag)
    if output.suffix == ".gpkg":
        records.layers(path)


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
            "output_replaces_input", flag=option.flag, layer=layer, other_flag=other.flag
        )


def _candidates(layer: Layer, kind: Kind) -> list[str]:
    """The layers that an input without a layer name may stand for."""
    found = records.layers(layer.path)
    return records.likely(layer, found, spatial=kind is not Kind.TABLE)
