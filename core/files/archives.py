"""The data files inside an archive, which is how most parcel registers are published."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path, PurePosixPath
from typing import IO, cast

from ..errors import ParcelCropError, listing
from ..jobs.options import Layer

_GDAL_FORMATS = (".gpkg", ".shp", ".gdb", ".geojson", ".fgb", ".gml", ".kml", ".tab", ".gpx")
_OTHER_FORMATS = (".parquet", ".geoparquet")
_TABLE_FORMATS = (".csv", ".tsv", ".xlsx")
# The French RPG comes with a second layer, of blocks of parcels, which names no crop.
_PARCEL_FILES = ("parcelles_graphiques", "rpg_parcelles")


def is_archive(layer: Layer) -> bool:
    return layer.path.name.lower().endswith((".zip", ".7z", ".7z.001", ".rar"))


@contextmanager
def opened(layer: Layer, spatial: bool) -> Iterator[tuple[str, str | None]]:
    """The path of the data file that is meant, and the name of the layer in it, if one was given.

    GDAL reads its own formats inside a ZIP file. Anything else is unpacked to a temporary folder.
    """
    if layer.suffix == ".rar":
        raise ParcelCropError("unpack_archive", path=layer.path, reason="RAR is not supported")
    if layer.suffix != ".zip":
        with _unpack_7z(layer, spatial) as found:
            yield found
        return
    with zipfile.ZipFile(layer.path) as archive, tempfile.TemporaryDirectory() as folder:
        member, name = _choose(layer, archive.namelist(), spatial)
        if member.suffix.lower() in _GDAL_FORMATS:
            yield f"/vsizip/{{{layer.path.absolute().as_posix()}}}/{member}", name
        else:
            _check_room(layer, archive.getinfo(str(member)).file_size, folder)
            yield archive.extract(str(member), folder), name


@contextmanager
def _unpack_7z(layer: Layer, spatial: bool) -> Iterator[tuple[str, str | None]]:
    import multivolumefile
    import py7zr

    in_volumes = layer.suffix == ".001"
    with (
        multivolumefile.open(layer.path.with_suffix(""), "rb")
        if in_volumes
        else layer.path.open("rb") as file,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
    ):
        try:
            with py7zr.SevenZipFile(cast("IO[bytes]", file)) as archive:
                member, name = _choose(layer, archive.getnames(), spatial)
                stem = f"{member.with_suffix('')}."  # A Shapefile is several files.
                wanted = [info for info in archive.list() if info.filename.startswith(stem)]
                _check_room(layer, sum(info.uncompressed for info in wanted), folder)
                archive.extract(folder, [info.filename for info in wanted])
        except (py7zr.exceptions.ArchiveError, py7zr.PasswordRequired, LZMAError, EOFError):
            reason = "it is damaged or locked, or one of its numbered parts is missing"
            raise ParcelCropError("unpack_archive", path=layer.path, reason=reason) from None
        yield str(Path(folder, member)), name


def _choose(layer: Layer, names: Sequence[str], spatial: bool) -> tuple[PurePosixPath, str | None]:
    """The one data file of an archive. Of several, the layer's name says which."""
    paths = [PurePosixPath(name.replace("\\", "/")) for name in names if "__MACOSX" not in name]
    paths = sorted({path.parent if path.parent.suffix == ".gdb" else path for path in paths})
    layers = [path for path in paths if path.suffix.lower() in _GDAL_FORMATS + _OTHER_FORMATS]
    tables = [path for path in paths if path.suffix.lower() in _TABLE_FORMATS]
    found = layers if spatial and layers else layers + tables
    if not found:
        reason = f"no layer is among its files, {listing(path.name for path in paths) or '(none)'}"
        raise ParcelCropError("unpack_archive", path=layer.path, reason=reason)
    wanted = {layer.name.lower()} if layer.name else set(_PARCEL_FILES)
    named = [path for path in found if wanted & {path.stem.lower(), str(path).lower()}]
    if len(found) == 1:
        return found[0], layer.name
    if len(named) == 1:
        return named[0], None
    raise ParcelCropError(
        "which_layer",
        path=layer.path,
        layers=listing(found),
        file=layer.path.name,
        example=found[0],
    )


def _check_room(layer: Layer, size: int, folder: str) -> None:
    if size > shutil.disk_usage(folder).free:
        reason = f"the folder of temporary files has no room for {size / 2**30:,.1f} GB"
        raise ParcelCropError("unpack_archive", path=layer.path, reason=reason)
