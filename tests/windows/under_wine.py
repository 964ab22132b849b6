"""`make test-windows`: run on_windows.py under Wine, and compare its crop map with Linux's.

`python under_wine.py PYTHON_FOLDER new|old`, with the age of that folder's Visual C++ runtime.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import parcelcrop

ROOT = Path(__file__).resolve().parents[2]


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def prepare(python):
    """The environment of a Wine prefix that runs this Python on Microsoft's own C runtime."""
    prefix = python.with_name("wine")
    libraries = "ucrtbase,msvcp140,msvcp140_1,vcruntime140,vcruntime140_1=n,b;mscoree,mshtml="
    environment = os.environ | {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "LC_ALL": "C.UTF-8"}
    if not prefix.exists():
        plain = environment | {"WINEDLLOVERRIDES": "mscoree,mshtml="}
        subprocess.run(["wine", "winecfg", "-v", "win10"], env=plain, check=True)
        subprocess.run(["wineserver", "--wait"], env=plain, check=True)
        shutil.copy(python / "ucrtbase.dll", prefix / "drive_c/windows/system32")
    # Wine 8 lacks the management interface that `platform` would ask.
    (python / "Lib/sitecustomize.py").write_text("import sys\nsys.modules['_wmi'] = None\n")
    return environment | {"WINEDLLOVERRIDES": libraries}


def crops(path):
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT parcel_id, crop, status, n_obs, pixels, confidence FROM crops"
        return database.execute(query).fetchall()


def main(python, runtime):
    if not shutil.which("wine"):
        sys.exit("This needs Wine: on Debian, apt-get install wine wine64")
    environment = prepare(python)
    with tempfile.TemporaryDirectory(prefix="Données été 作物 ") as name:
        folder = Path(name)
        subprocess.run([sys.executable, ROOT / "tools/package.py", "zip", folder], check=True)
        with zipfile.ZipFile(next(folder.glob("*.zip"))) as archive:
            archive.extractall(folder)
        script = [python / "python.exe", Path(__file__).with_name("on_windows.py"), folder]
        done = subprocess.run(
            ["wine", *map(windows_path, script), runtime],
            env=environment | {"PYTHONIOENCODING": "utf-8", "PYTHONUNBUFFERED": "1"},
            input=b"",
            capture_output=True,  # under Wine, Python does not start with a file as its output
        )
        print((done.stdout + done.stderr).decode(errors="replace"))
        subprocess.run(["wineserver", "--wait"], env=environment, check=True)
        assert done.returncode == 0, "The run on Windows failed"
        os.environ["PARCELCROP_CACHE"] = str(folder / "linux")
        here = folder / "linux" / "crops.gpkg"
        parcelcrop.classify(
            scenes=folder / "sample/scenes", parcels=folder / "parcels.gpkg", output=here
        )
        for windows, linux in zip(crops(folder / "crops.gpkg"), crops(here), strict=True):
            assert windows[:-1] == linux[:-1] and abs(windows[-1] - linux[-1]) < 2e-3, windows
        print(f"Windows and Linux agree on {len(crops(here))} parcels.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2])
