"""Each job through Processing, the command line and Python: `interfaces.py [PARCELS]`.

The inputs are the simulated sample at half its scale (0.45 ha a parcel), repeated until it holds
enough parcels, each copy with its own gains. Processing is timed inside a running desktop and
Python inside a running session; the command line and qgis_process are whole processes.
Without an argument: every job on 100 parcels, then `classify` alone on 100,000.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import pandas as pd
import rasterio
from measure import QGIS, ROOT, WORK, measure, parcelcrop, print_table
from parcelcrop.core import api
from parcelcrop.core.feedback import Feedback

sys.path.append(str(ROOT / "tools"))

import in_qgis  # noqa: E402
import tour  # noqa: E402

Jobs = dict[str, dict[str, Any]]

_IN_THE_DESKTOP = """
import json, os, pathlib, sys, tempfile, time
from qgis import processing
from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject, QgsVectorLayer

file, seconds = pathlib.Path(sys.argv[1]), {}
for name, options in json.loads(file.read_text()).items():
    values = {key.upper(): value for key, value in options.items()}
    if "PARCELS" in values:
        values["PARCELS"] = QgsProject.instance().addMapLayer(QgsVectorLayer(values["PARCELS"]))
    if name.endswith(" selected"):
        values["PARCELS"].selectAll()
        values["PARCELS"] = QgsProcessingFeatureSourceDefinition(values["PARCELS"].id(), True)
    os.environ["PARCELCROP_CACHE"] = tempfile.mkdtemp()
    start = time.perf_counter()
    processing.run("parcelcrop:" + name.split()[0], values)
    seconds[name] = time.perf_counter() - start
file.write_text(json.dumps(seconds))
"""


def season(count: int) -> dict[str, str]:
    """Scenes and labelled parcels, as `sample` returns them."""
    home = WORK / f"interfaces-{count}"
    made = {"SCENES": str(home / "scenes"), "PARCELS": str(home / "parcels.gpkg")}
    if Path(made["PARCELS"]).exists():
        return made
    sample = api.run("sample", {"output": home / "sample"}, Feedback())
    parcels = geopandas.read_file(sample["PARCELS"])
    across, rng = int(np.ceil(np.sqrt(count / len(parcels)))), np.random.default_rng(0)
    (home / "scenes").mkdir(exist_ok=True)
    for path in sorted(Path(sample["SCENES"]).glob("*.tif")):
        with rasterio.open(path) as file:
            profile, names, bounds = file.profile, file.descriptions, file.bounds
            values = file.read()[:, None, ::2, None, ::2]
        spread = 0 if "SCL" in path.name else 0.02
        gains = rng.normal(1, spread, (len(values), across, 1, across, 1)).astype(np.float32)
        values = (values * gains).astype(profile["dtype"])
        values = values.reshape(len(values), across * values.shape[2], -1)
        profile |= {"height": values.shape[1], "width": values.shape[2], "zlevel": 1}
        profile |= {"tiled": True, "blockxsize": 512, "blockysize": 512, "interleave": "band"}
        with rasterio.open(home / "scenes" / path.name, "w", **profile) as file:
            file.write(values)
            file.descriptions = names
    small = parcels.scale(0.5, 0.5, origin=(bounds.left, bounds.top))
    east, south = (bounds.right - bounds.left) / 2, (bounds.bottom - bounds.top) / 2
    places = [(east * column, south * row) for row in range(across) for column in range(across)]
    copies = pd.concat(parcels.set_geometry(small.translate(*place)) for place in places)
    copies.iloc[:count].assign(parcel_id=np.arange(1, count + 1)).to_file(made["PARCELS"])
    return made


def elsewhere(options: dict[str, Any], way: str) -> dict[str, Any]:
    output = Path(options["output"])
    return options | {"output": str(output.parent / way / output.name)}


def in_python(name: str, options: dict[str, Any]) -> tuple[float, dict[str, Any]]:
    with tempfile.TemporaryDirectory(dir=WORK) as os.environ["PARCELCROP_CACHE"]:
        start = time.perf_counter()
        result = api.run(name, options, Feedback())
        return time.perf_counter() - start, result


def on_the_command_line(name: str, options: dict[str, Any]) -> float:
    words = []
    for key, value in elsewhere(options, "command").items():
        words += [f"--{key.replace('_', '-')}", *(value if isinstance(value, list) else [value])]
    return measure(parcelcrop(name, *words)).wall


def in_the_desktop(jobs: Jobs, folder: Path) -> dict[str, float]:
    script, file = folder / "time.py", folder / "jobs.json"
    script.write_text(_IN_THE_DESKTOP)
    # The first run of a new profile compiles the plugin, which a user pays once.
    jobs = {"sample first": {"output": str(folder / "sample")}} | jobs
    file.write_text(json.dumps({name: elsewhere(jobs[name], name) for name in jobs}))
    subprocess.run([sys.executable, ROOT / "tools/in_qgis.py", script, file], check=True)
    return json.loads(file.read_text())


def in_qgis_process(name: str, options: dict[str, Any], folder: Path) -> float:
    (home := folder / "profile").mkdir()
    in_qgis.make_profile(home)
    environment = in_qgis.environment(QGIS, home)
    environment.pop("PARCELCROP_CACHE", None)  # `measure` gives each run an empty one
    values = [f"{key.upper()}={value}" for key, value in elsewhere(options, "process").items()]
    command = [QGIS / "bin/qgis_process", "run"]
    measure([*command, "parcelcrop:sample", "--", f"OUTPUT={home}/sample"], environment)
    return measure([*command, f"parcelcrop:{name}", "--", *values], environment).wall


def every_job(count: int, folder: Path) -> None:
    inputs, results, jobs, seconds = season(count), {}, {}, {}
    with tour.local_catalogue(Path(inputs["SCENES"])) as address:
        for name, step in tour.steps(address).items():
            jobs[name] = tour.resolve(step, results, folder)
            python, result = in_python(name, jobs[name])
            results[name] = inputs if name == "sample" else result
            seconds[name] = on_the_command_line(name, jobs[name]), python
            print(f"{name}: {seconds[name][0]:.1f} s, {python:.1f} s in Python", file=sys.stderr)
        desktop = in_the_desktop(jobs, folder)
    print_table(
        [
            f"{count:,} parcels",
            "Processing (s)",
            "Command (s)",
            "Python (s)",
            "Processing / command",
        ],
        ([name, desktop[name], *seconds[name], desktop[name] / seconds[name][0]] for name in jobs),
    )


def classify_alone(count: int, folder: Path) -> None:
    options = {key.lower(): value for key, value in season(count).items()}
    options["output"] = str(folder / "crops.gpkg")
    seconds = {"command line": on_the_command_line("classify", options)}
    desktop = in_the_desktop({"classify": options, "classify selected": options}, folder)
    seconds["desktop, whole layer"] = desktop["classify"]
    seconds["desktop, every parcel selected"] = desktop["classify selected"]
    seconds["qgis_process, with its start"] = in_qgis_process("classify", options, folder)
    # The first run may have paid for reading the scenes from disk.
    again = on_the_command_line("classify", options | {"output": str(folder / "again.gpkg")})
    seconds["command line"] = min(seconds["command line"], again)
    print_table(
        [f"classify, {count:,} parcels, 30 dates", "Seconds", "To the command line"],
        ([way, time, time / seconds["command line"]] for way, time in seconds.items()),
    )


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else None
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        every_job(size or 100, Path(scratch))
    if size is None:
        with tempfile.TemporaryDirectory(dir=WORK) as scratch:
            classify_alone(100_000, Path(scratch))
