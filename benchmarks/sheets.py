"""The time for 500 sheets, and the wait for a parcel's chips in the inspector.

The parcels have real shapes and the pixels are simulated: 20 dates of GeoTIFFs over 20 km. The peer
for the sheets is `extract`, which reads the same parcels from the same scenes.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # QGIS runs this file too

from measure import ROOT, WORK, measure, parcelcrop, print_table  # noqa: E402

PARCELS, DATES, SIDE, CLICKS = 500, 20, 2048, 20


def time_sheets() -> Path:
    import landscape

    (folder := WORK / "sheets").mkdir(exist_ok=True)
    crops, page = folder / "crops.gpkg", folder / "sheets.html"
    inputs = ["--scenes", landscape.season(DATES, SIDE, "cog"), "--offset", "0"]
    inputs += ["--parcels", landscape.parcels(PARCELS, SIDE)]
    if not crops.exists():
        measure(parcelcrop("classify", *inputs, "--output", crops))
    commands = {
        "extract": parcelcrop("extract", *inputs, "--output", folder / "series.parquet"),
        "sheets": parcelcrop("sheets", "--parcels", crops, "--all-parcels", "--output", page),
    }
    timings = ((name, measure(command)) for name, command in commands.items())
    print_table(
        ["Job", "Wall, s", "CPU, s", "Peak, MB"],
        ([n, t.wall, t.cpu, t.peak_mb] for n, t in timings),
    )
    print(f"\nThe file of {PARCELS} sheets has {page.stat().st_size / 1e6:.0f} MB.")
    return crops


def time_chips(path: str) -> None:
    from qgis import utils
    from qgis.core import QgsApplication, QgsProject, QgsVectorLayer

    utils.iface.mapCanvas().setRenderFlag(False)
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(path, "map"))
    menu = utils.plugins["parcelcrop"].menu
    menu.inspect.trigger()
    strip, waits, blocked = menu.inspector.panel.season.strip, [], []
    for fid in layer.allFeatureIds()[:: PARCELS // CLICKS]:
        start = time.perf_counter()
        layer.selectByIds([fid])
        blocked.append(1000 * (time.perf_counter() - start))
        while strip.is_loading:
            QgsApplication.processEvents()
            time.sleep(0.002)
        waits.append(1000 * (time.perf_counter() - start))
        if strip.chips.count() < 6:
            sys.exit(f"The inspector showed too few chips: {strip.message.text()}")
    later = (f"{statistics.median(ms):.0f} ({max(ms):.0f})" for ms in (waits[1:], blocked))
    header = ["First parcel, with start-up, ms", "Later ones: median (worst)", "QGIS is busy for"]
    print_table(header, [[round(waits[0]), *later]])
    menu.inspector.close()


if __name__ == "__main__" and "qgis.core" in sys.modules:
    time_chips(sys.argv[1])
elif __name__ == "__main__":
    crops = time_sheets()
    subprocess.run([sys.executable, ROOT / "tools" / "in_qgis.py", __file__, crops], check=True)
