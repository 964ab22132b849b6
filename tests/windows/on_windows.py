"""What QGIS does on Windows, without QGIS: set the engine up, run every job, cancel one.

`python on_windows.py FOLDER new|old`. FOLDER holds the unpacked ZIP and takes the outputs. The
last word says which Visual C++ runtime is beside this Python.
"""

import os
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

folder = Path(sys.argv[1])
sys.path[:0] = [str(folder), str(Path(__file__).resolve().parents[2] / "tools")]
os.environ |= {"PARCELCROP_HOME": str(folder / "home"), "PARCELCROP_CACHE": str(folder / "cache")}

import tour  # noqa: E402
from parcelcrop.core.feedback import Feedback  # noqa: E402
from parcelcrop.processing.engine import client, installer, process  # noqa: E402

warnings = Feedback(lambda event: event["type"] == "warning" and print(event["message"]))


def set_up():
    assert client.find() is None
    installer.Installer(warnings).install()
    engine = client.find()
    assert engine.interpreter.own
    print("Installed in", *engine.folders)
    return engine


def run_every_job(engine):
    results = {"sample": engine.run_job("sample", {"output": str(folder / "sample")}, warnings)}
    with tour.local_catalogue(folder / "sample" / "scenes") as address:
        for name, step in tour.steps(address).items():
            start = time.perf_counter()
            results[name] = engine.run_job(name, tour.resolve(step, results, folder), warnings)
            print(f"{name}: {time.perf_counter() - start:.1f} s")
    return tour.resolve(tour.steps("")["classify"], results, folder)


def classify_onto_an_open_map(engine, options):
    with closing(sqlite3.connect(options["output"])) as database:
        database.execute("PRAGMA journal_mode = WAL")  # as QGIS holds a GeoPackage
        for (trigger,) in database.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger' AND name LIKE 'rtree%'"
        ).fetchall():  # they call GDAL's functions
            database.execute(f"DROP TRIGGER {trigger}")
        database.execute("UPDATE crops SET crop_user = 'rice', n_obs = 0 WHERE parcel_id = 3")
        database.commit()
        engine.run_job("classify", options, warnings)
        kept = database.execute("SELECT crop_user, n_obs > 0 FROM crops WHERE parcel_id = 3")
        assert kept.fetchall() == [("rice", 1)]
    print("A correction survived a run onto the open map.")


def cancel_while_writing(engine):
    output = folder / "cancelled"
    try:
        engine.run_job(
            "sample", {"output": str(output)}, warnings, lambda: any(output.rglob("*.tif"))
        )
    except process.Cancelled:
        time.sleep(3)  # an engine that lived on would write more
        assert not [path for path in output.rglob("*") if path.is_file()]
        print("Cancel left nothing.")
    else:
        raise AssertionError("The run was not cancelled")


engine = set_up()
fell_back = any(engine.folders[0].glob("onnxruntime-1.20.*"))
classify = run_every_job(engine)
assert fell_back == (sys.argv[2] == "old"), "Only the old runtime needs the older onnxruntime"
classify_onto_an_open_map(engine, classify)
cancel_while_writing(engine)
