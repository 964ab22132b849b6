"""Run a script in the real QGIS desktop, with the plugin's ZIP unpacked in a new profile.

    python tools/in_qgis.py [--qgis PREFIX] SCRIPT [ARGUMENTS]

The script runs as `__main__` once QGIS has started, and its exit code becomes ours. The engine
is this interpreter. The screen is Xvfb's where that is installed, else Qt's offscreen one.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEFAULT_QGIS = ROOT / ".env" / "qgis-3.44"

# Besides turning the plugin on, these keep QGIS from fetching news, updates and fonts.
_SETTINGS = r"""
[PythonPlugins]
parcelcrop=true
processing=true
db_manager=false
grassprovider=false
MetaSearch=false
[core]
httpsfeedqgisorg\disabled=true
[fonts]
downloadMissingFonts=false
[plugin-manager]
automatically-check-for-updates=false
[qgis]
checkVersion=false
"""
_START = """
import json, os, runpy, sys, traceback
from qgis.PyQt.QtCore import QTimer

def run_script():
    sys.argv, code = json.loads(os.environ["PARCELCROP_SCRIPT"]), 0
    sys.stdout, sys.stderr, sys.excepthook = sys.__stdout__, sys.__stderr__, sys.__excepthook__
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        code = stop.code
        if isinstance(code, str):
            print(code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
        code = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code if isinstance(code, int) else bool(code))

QTimer.singleShot(0, run_script)
"""


def make_profile(home: Path) -> None:
    """A new QGIS user in `home`, who has just installed the ZIP."""
    subprocess.run(
        [sys.executable, ROOT / "tools" / "package.py", "zip", home],
        check=True,
        capture_output=True,
    )
    profile = home / "profiles" / "default"
    with zipfile.ZipFile(next(home.glob("*.zip"))) as archive:
        archive.extractall(profile / "python" / "plugins")
    (profile / "QGIS").mkdir()
    (profile / "QGIS" / "QGIS3.ini").write_text(_SETTINGS)


def environment(prefix: Path, home: Path) -> dict[str, str]:
    """What conda's activation would set, for the user in `home`."""
    python = prefix / "share" / "qgis" / "python"
    return {
        **os.environ,
        "PATH": os.pathsep.join([str(prefix / "bin"), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(python), str(python / "plugins")]),
        "PYTHONNOUSERSITE": "1",
        "QGIS_PREFIX_PATH": str(prefix),
        "QT_PLUGIN_PATH": str(prefix / "plugins"),
        "QT_QPA_PLATFORM": "offscreen",
        "GDAL_DATA": str(prefix / "share" / "gdal"),
        "GDAL_DRIVER_PATH": str(prefix / "lib" / "gdalplugins"),
        "PROJ_DATA": str(prefix / "share" / "proj"),
        "PROJ_NETWORK": "OFF",
        "QGIS_CUSTOM_CONFIG_PATH": str(home),
        "XDG_RUNTIME_DIR": str(home),
        "PARCELCROP_HOME": str(home / "engine"),
        "PARCELCROP_PYTHON": sys.executable,
    }


def run(prefix: Path, script: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="parcelcrop-qgis-") as folder:
        home = Path(folder)
        make_profile(home)
        (home / "start.py").write_text(_START)
        (home / "tmp").mkdir()
        variables = environment(prefix, home)
        variables |= {"PARCELCROP_SCRIPT": json.dumps(script), "TMPDIR": str(home / "tmp")}
        command = [str(prefix / "bin" / "qgis"), "--nologo", "--noversioncheck"]
        command += ["--code", str(home / "start.py")]
        if shutil.which("xvfb-run"):
            command = ["xvfb-run", "-a", "-s", "-screen 0 1440x900x24", *command]
            variables["QT_QPA_PLATFORM"] = "xcb"
        else:
            variables.setdefault("DISPLAY", "none")  # QGIS only asks that it be set
            variables["QT_LOGGING_RULES"] = "default.warning=false"  # about the missing screen
        return subprocess.run(command, env=variables, stdin=subprocess.DEVNULL).returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--qgis", type=Path, default=DEFAULT_QGIS, help="its conda environment")
    parser.add_argument("script", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    sys.exit(run(arguments.qgis.absolute(), arguments.script))
