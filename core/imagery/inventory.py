"""The files under a folder, those in ZIP archives included, as paths that GDAL opens."""

import os
import posixpath
import zipfile
import zlib
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from ..errors import ParcelCropError
from ..terms.language import tr
from .rasters import file_of, is_netcdf
from .scene import Skipped

RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".vrt", ".img")
UNSUPPORTED_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".7z", ".rar")
MAX_FILES = 1_000_000
MAX_MEMBERS = 50_000
MAX_MEMBER_BYTES = 8 * 2**30  # a 13-band stack of a full tile is 3 GB
MAX_TEXT_BYTES = 20 * 2**20  # product metadata is under 3 MB
MAX_BOXES = 50  # before the pixels of a JPEG 2000 file
_ZIP = "/vsizip/"
_ZIP_ERRORS = (OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class Inventory:
    """Lists and reads files. Paths are absolute, with forward slashes."""

    def __init__(self) -> None:
        self.skipped: list[Skipped] = []
        self._names: dict[str, list[str]] = {}
        self._members: dict[str, tuple[str, zipfile.ZipInfo]] = {}

    def rasters(self, root: Path) -> list[str]:
        """Every raster under a folder, or in an archive, or the file itself."""
        root = root.absolute()
        if not root.is_dir():
            return self._expand(root.as_posix())
        found: list[str] = []
        visited: set[str] = set()
        count = 0
        for folder, folders, files in os.walk(root, onerror=self._unlisted, followlinks=True):
            if (real := os.path.realpath(folder)) in visited:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(filter(_visible, folders))
            if (count := count + len(files)) > MAX_FILES:
                raise ParcelCropError("too_many_files", root=root, limit=MAX_FILES)
            place = Path(folder).as_posix()
            self._names[place] = sorted(filter(_visible, files))
            for name in self._names[place]:
                found += self._expand(posixpath.join(place, name))
        return found

    def names(self, folder: str) -> list[str]:
        """What a folder holds."""
        if folder not in self._names:
            try:
                self._names[folder] = sorted(
                    filter(_visible, (p.name for p in Path(folder).iterdir()))
                )
            except OSError:
                self._names[folder] = []
        return self._names[folder]

    def text(self, path: str) -> str:
        """A metadata file; empty if it is unreadable or too large to be one."""
        try:
            if path in self._members:
                archive, member = self._members[path]
                with zipfile.ZipFile(archive) as opened, opened.open(member) as file:
                    content = file.read(MAX_TEXT_BYTES + 1)
            else:
                with Path(path).open("rb") as file:
                    content = file.read(MAX_TEXT_BYTES + 1)
        except _ZIP_ERRORS:
            return ""
        return content.decode("utf-8-sig", "replace") if len(content) <= MAX_TEXT_BYTES else ""

    def stamp(self, path: str) -> tuple[int, int]:
        """A file's size, and its time or checksum. These change when the file does."""
        if path in self._members:
            member = self._members[path][1]
            return member.file_size, member.CRC
        try:
            status = Path(file_of(path)).stat()
        except OSError:
            return 0, 0
        return status.st_size, status.st_mtime_ns

    def is_truncated(self, path: str) -> bool:
        """Whether a JPEG 2000 file ends before its codestream does. Nothing is decoded."""
        if path.startswith("/vsi") or not path.lower().endswith(".jp2"):
            return False
        with suppress(OSError), Path(path).open("rb") as file:
            size, place = file.seek(0, os.SEEK_END), 0
            for _ in range(MAX_BOXES):
                file.seek(place)
                box = file.read(16)
                length = int.from_bytes(box[:4])
                length = {0: size - place, 1: int.from_bytes(box[8:])}.get(length, length)
                if box[4:8] == b"jp2c":
                    file.seek(min(size, max(0, place + length - 2)))
                    return file.read(2) != b"\xff\xd9"  # the marker that ends a codestream
                if (place := place + length) >= size:
                    break
        return False

    def _unlisted(self, error: OSError) -> None:
        self.skipped.append(
            Skipped(
                str(error.filename), tr("it cannot be listed ({strerror})", strerror=error.strerror)
            )
        )

    def _expand(self, path: str) -> list[str]:
        lower = path.lower()
        if lower.endswith(".zip"):
            return self._archive(path)
        if lower.endswith(UNSUPPORTED_SUFFIXES):
            self.skipped.append(Skipped(path, tr("this format is not read: unpack it first")))
        return [path] if lower.endswith(RASTER_SUFFIXES) or is_netcdf(path) else []

    def _archive(self, path: str) -> list[str]:
        try:
            with zipfile.ZipFile(path) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
        except _ZIP_ERRORS:
            self.skipped.append(
                Skipped(path, tr("the archive is damaged or incomplete: fetch it again"))
            )
            return []
        if len(members) > MAX_MEMBERS or any(m.file_size > MAX_MEMBER_BYTES for m in members):
            limits = tr(
                "{count:,} files of {size} GB", count=MAX_MEMBERS, size=MAX_MEMBER_BYTES >> 30
            )
            self.skipped.append(
                Skipped(path, tr("an archive may hold {limits}: unpack it", limits=limits))
            )
            return []
        names, found = defaultdict(list), []
        for member in sorted(members, key=lambda member: member.filename):
            name = posixpath.normpath(member.filename.replace("\\", "/"))
            if all(map(_visible, name.split("/"))):
                inner = f"{_ZIP}{path}/{name}"
                self._members[inner] = path, member
                names[posixpath.dirname(inner)].append(posixpath.basename(inner))
                if name.lower().endswith(RASTER_SUFFIXES):
                    found.append(inner)
                elif name.lower().endswith(".zip") or is_netcdf(name):
                    self.skipped.append(
                        Skipped(
                            inner, tr("it cannot be read inside an archive: unpack the outer one")
                        )
                    )
        self._names.update(names)
        return found


def _visible(name: str) -> bool:
    """Hidden files include unfinished downloads, and the copies that macOS adds to archives."""
    return not name.startswith((".", "__MACOSX", "$RECYCLE"))
