"""The script that an engine process starts with: `launch.py <module of core> [arguments]`.

It makes this copy of the plugin the package `parcelcrop`, whatever its folder is called. That
part runs on import too, because worker processes import their parent's script.
"""

import importlib
import importlib.util
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def use_private_packages(packages: list[str]) -> None:
    """Replace the interpreter's site-packages with the private folders on `sys.path`."""
    if packages[0] in sys.path:  # A worker process inherits the path from its parent.
        return
    site_folders = ("site-packages", "dist-packages")
    first = next(
        (n for n, entry in enumerate(sys.path) if entry.endswith(site_folders)), len(sys.path)
    )
    sys.path[first:] = packages
    # A .pth file may have imported another `google` package, which would hide our protobuf.
    sys.modules.pop("google", None)


def load_plugin() -> None:
    spec = importlib.util.spec_from_file_location("parcelcrop", ROOT / "__init__.py")
    if spec and spec.loader:
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])


def end_with_parent() -> None:
    """Stop when standard input closes, as it does when QGIS quits or crashes.

    Until then, what the parent writes there is passed on to `sys.stdin`.
    """
    # On Windows, loading a library hangs while a thread reads standard input, so read a copy.
    parent_pipe = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    reading, writing = os.pipe()
    sys.stdin = os.fdopen(reading, encoding="utf-8")

    def watch() -> None:
        while data := os.read(parent_pipe, 4096):
            os.write(writing, data)
        signal.raise_signal(signal.SIGTERM)  # The job then removes its unfinished files.
        time.sleep(5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


if os.environ.get("PARCELCROP_PACKAGES"):
    use_private_packages(os.environ["PARCELCROP_PACKAGES"].split(os.pathsep))
load_plugin()

if __name__ == "__main__":
    end_with_parent()
    # In a Windows venv, python.exe starts a second process, whose id the parent cannot know.
    print(json.dumps({"type": "started", "pid": os.getpid()}), flush=True)
    sys.exit(importlib.import_module(f"parcelcrop.core.{sys.argv[1]}").main(sys.argv[2:]))
