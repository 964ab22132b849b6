"""The engine's packages: its parts, their pins, and the private folders that hold them."""

import hashlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from .interpreters import Interpreter, identify

REQUIREMENTS = Path(__file__).resolve().parents[2] / "requirements"


@dataclass(frozen=True)
class Part:
    """Packages that are installed together, with their rough size in megabytes."""

    name: str
    download_mb: int
    disk_mb: int

    @property
    def pins(self) -> Path:
        return REQUIREMENTS / f"{self.name}.txt"


_LINUX = sys.platform == "linux"
ENGINE = Part("engine", 270, 880) if _LINUX else Part("engine", 200, 650)
# On Linux, PyTorch's wheels bring NVIDIA's libraries with them.
TORCH = Part("torch", 3000, 5500) if _LINUX else Part("torch", 130, 550)
DASK = Part("dask", 10, 30)
PARTS = (ENGINE, TORCH, DASK)


def home() -> Path:
    """The folder for all private packages. Its path is short because Windows limits paths."""
    if os.environ.get("PARCELCROP_HOME"):
        return Path(os.environ["PARCELCROP_HOME"]).absolute()
    if sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"], "ParcelCrop")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support" / "ParcelCrop"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share", "parcelcrop")


def folder(part: Part, interpreter: Interpreter) -> Path:
    """The folder of a part. Its name changes with the pins and with the Python."""
    version, processor = identify(interpreter)
    # A wheel that loads in another Python may be refused by QGIS's, so they share nothing.
    key = [processor, str(interpreter.own), *part.pins.read_text(encoding="utf-8").split()]
    digest = hashlib.sha256(" ".join(key).encode()).hexdigest()[:8]
    return home() / f"{part.name}-{version}-{digest}"


def installed(interpreter: Interpreter) -> dict[Part, Path]:
    """The folder of each installed part. A folder gets its name only after it passes its test."""
    folders = {part: folder(part, interpreter) for part in PARTS}
    return {part: path for part, path in folders.items() if path.is_dir()}
