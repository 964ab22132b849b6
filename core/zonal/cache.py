"""Keep each scene's result on disk, so that a later run reads only the new scenes."""

import hashlib
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import platformdirs
from numpy.typing import NDArray

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.paths import replacing, scratch_beside
from ..imagery.scene import Scene
from ..terms.language import tr
from .scenes import Recipe
from .zones import Zones

_PATTERN = "[0-9a-f]" * 64 + ".npy"
_CHECKSUM_BYTES = 4


def folder() -> Path:
    chosen = os.environ.get("PARCELCROP_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("parcelcrop", appauthor=False), "extract")


def _max_bytes() -> float:
    text = os.environ.get("PARCELCROP_CACHE_GB") or "5"
    try:
        return float(text) * 1e9
    except ValueError:
        raise ParcelCropError("bad_cache_size", text=text) from None


def _is_writable(feedback: Feedback) -> bool:
    try:
        with scratch_beside(folder() / "probe"):
            return True
    except OSError as error:
        feedback.warn(
            tr(
                "The cache {folder} cannot be written ({strerror}), so this run does not use it. "
                "Set PARCELCROP_CACHE to another folder to make later runs faster.",
                folder=folder(),
                strerror=error.strerror,
            )
        )
        return False


@contextmanager
def opened(keep: bool, feedback: Feedback) -> Iterator[Path]:
    """The cache's folder, trimmed to its limit afterwards.

    Without `keep`, or if the cache is read-only, this is a temporary folder.
    """
    if not (keep and _is_writable(feedback)):
        with TemporaryDirectory(prefix="parcelcrop-", ignore_cleanup_errors=True) as temporary:
            yield Path(temporary)
        return
    room = _max_bytes()
    try:
        yield folder()
    finally:
        with suppress(OSError):  # another run may be trimming too
            files = [(path.stat(), path) for path in folder().glob(_PATTERN)]
            for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
                room -= status.st_size
                if room < 0:
                    path.unlink()


@cache
def _source_digest() -> bytes:
    """A hash of the code that computes results, so that another version's are not reused."""
    core = Path(__file__).parent.parent
    files = [*sorted(core.glob("imagery/*.py")), *sorted(core.glob("zonal/*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()


def entry(home: Path, zones: Zones, recipe: Recipe, scene: Scene) -> Path:
    """The file for this result. Its name changes with anything that would change the result."""
    columns = [(variable.name, variable.tree, statistic) for variable, statistic in recipe.columns]
    key = repr((zones.fingerprint, columns, recipe.clear_share, recipe.masking, scene))
    return (
        home / f"{hashlib.sha256(_source_digest() + key.encode(errors='replace')).hexdigest()}.npy"
    )


def _checksum(path: Path, content: bytes) -> bytes:
    """A CRC of the name and the content, so that a renamed result is rejected too."""
    return zlib.crc32(content, zlib.crc32(path.name.encode())).to_bytes(_CHECKSUM_BYTES)


def is_stored(path: Path) -> bool:
    """Whether the result exists and is undamaged. This also marks it as recently used."""
    try:
        content = path.read_bytes()
        os.utime(path)
    except OSError:
        return False
    return content[-_CHECKSUM_BYTES:] == _checksum(path, content[:-_CHECKSUM_BYTES])


def store(path: Path, result: NDArray[np.void]) -> None:
    """Write a NumPy file followed by its checksum: a power cut can leave a file full of zeros."""
    buffer = io.BytesIO()
    np.save(buffer, result)
    content = buffer.getvalue()
    with replacing(path) as temporary:
        temporary.write_bytes(content + _checksum(path, content))


def rows(path: Path) -> NDArray[np.void]:
    """A stored result, as a memory-mapped array."""
    return np.asarray(np.load(path, mmap_mode="r"))
