"""Replacing a file in one step, and the limits of each format."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..errors import ParcelCropError, listing
from ..jobs.options import Layer

_MAX_COLUMNS = {".shp": 255, ".gpkg": 1998, ".xlsx": 2000}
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


def stored_name(name: str, output: Layer) -> str:
    """A field's name as the output's format compares it: in lower case, and cut if need be."""
    return (name[:_SHAPEFILE_NAME] if output.suffix == ".shp" else name).lower()


def check_columns(output: Layer | None, names: Sequence[str]) -> None:
    """Refuse a format that cannot hold these columns."""
    if output is None:
        return
    limit = _MAX_COLUMNS.get(output.suffix)
    if limit and len(names) > limit:
        fits = ".gpkg, .parquet" if len(names) <= _MAX_COLUMNS[".gpkg"] else ".parquet"
        raise ParcelCropError(
            "too_many_result_columns",
            count=len(names),
            suffix=output.suffix,
            limit=limit,
            fits=fits,
            file=output.path.name,
        )
    if output.suffix == ".shp":
        short = [stored_name(name, output) for name in names]
        if alike := [name for name, cut in zip(names, short, strict=True) if short.count(cut) > 1]:
            raise ParcelCropError(
                "shapefile_names",
                limit=_SHAPEFILE_NAME,
                fields=listing(alike, 4),
                file=output.path.name,
            )
