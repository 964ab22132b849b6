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


def use_only(packages: list[str]) -> None:
    """Put private package folders in place of the host's, once `site` has done its other work."""
    if packages[0] in sys.path:  # a worker, which was handed the finished path
        return
    hosts = ("site-packages", "dist-packages")
    first = next((n for n, entry in enumerate(sys.path) if entry.endswith(hosts)), len(sys.path))
    sys.path[first:] = packages
    # A .pth file of the host may have claimed this name, under which onnx finds protobuf.
    sys.modules.pop("google", None)


def load_plugin() -> None:
    spec = importlib.util.spec_from_file_location("parcelcrop", ROOT / "__init__.py")
    if spec and spec.loader:
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])


def end_with_parent() -> None:
    """Stop when standard input closes, as it does when QGIS quits or crashes."""
    # On Windows a library that loads would hang on a standard input that is being read.
    lifeline = os.dup(0)
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def watch() -> None:
        os.read(lifeline, 1)
        signal.raise_signal(signal.SIGTERM)  # the job removes its unfinished files
        time.sleep(5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


if os.environ.get("PARCELCROP_PACKAGES"):
    use_only(os.environ["PARCELCROP_PACKAGES"].split(os.pathsep))
load_plugin()

if __name__ == "__main__":
    end_with_parent()
    # The parent cannot know this where the interpreter is a launcher, as in a venv on Windows.
    print(json.dumps({"type": "started", "pid": os.getpid()}), flush=True)
    sys.exit(importlib.import_module(f"parcelcrop.core.{sys.argv[1]}").main(sys.argv[2:]))
