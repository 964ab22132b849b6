"""Which Python the engine can run on, and the environment that it is given."""

import os
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import process

VERSIONS = ("3.14", "3.13", "3.12", "3.11")

# QGIS sets these for its own Python, GDAL and PROJ. They would mislead the engine's copies. With
# OSGeo4W's PYTHONEXECUTABLE, for example, a virtual environment finds none of its packages.
_QGIS_VARIABLES = (
    "PYTHONEXECUTABLE",
    "PYTHONPATH",
    "PYTHONDONTWRITEBYTECODE",
    "PROJ_DATA",
    "PROJ_LIB",
    "GDAL_DATA",
    "GDAL_DRIVER_PATH",
    "GDAL_PAM_PROXY_DIR",
)
# A program started from the macOS Finder has none of these on its PATH.
_MACOS_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin")
_PROBE = "import platform, sys; print('%d.%d' % sys.version_info[:2], platform.machine().lower())"
_PROBE_SECONDS = 60


@dataclass(frozen=True)
class Interpreter:
    """A Python executable. `own` is true for the one that QGIS itself runs on."""

    path: Path
    own: bool = False

    def command(self, *arguments: str | Path) -> list[str | Path]:
        return [self.path, "-s", "-P", *arguments]

    def environment(self, extra: Mapping[str, str]) -> dict[str, str]:
        dropped = _QGIS_VARIABLES if self.own else (*_QGIS_VARIABLES, "PYTHONHOME")
        kept = {name: value for name, value in os.environ.items() if name not in dropped}
        return {**kept, "PYTHONIOENCODING": "utf-8", "PROJ_NETWORK": "OFF", **extra}


@cache
def identify(interpreter: Interpreter) -> tuple[str, ...]:
    """The version and processor, such as ("3.12", "amd64"); empty if it does not start."""
    lines: list[str] = []
    deadline = time.monotonic() + _PROBE_SECONDS
    try:
        process.run(
            interpreter.command("-c", _PROBE),
            interpreter.environment({}),
            lines.append,
            lambda line: None,
            lambda: time.monotonic() > deadline,
        )
    except (OSError, process.Cancelled):
        return ()
    return tuple(lines[-1].split()) if lines else ()


def usable() -> Iterator[Interpreter]:
    """Yield each Python of a supported version: QGIS's own first, then others on this computer."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    # sys.executable can be the QGIS binary, or an unrelated Python.
    prefix = Path(sys.prefix)
    places = (
        prefix / "python.exe",
        prefix / "Scripts" / "python.exe",
        prefix / "bin" / f"python{version}",
        prefix.parent / "MacOS" / "python",
    )
    own = (Interpreter(path, own=True) for path in places if path.is_file())
    found = next((python for python in own if identify(python)[:1] == (version,)), None)
    if found and version in VERSIONS:
        yield found
    search = os.pathsep.join([os.environ.get("PATH", ""), *_MACOS_FOLDERS])
    for wanted in VERSIONS:
        path = shutil.which(f"python{wanted}", path=search)
        other = path and not (found and found.path.samefile(path))
        if path and other and identify(Interpreter(Path(path)))[:1] == (wanted,):
            yield Interpreter(Path(path))
