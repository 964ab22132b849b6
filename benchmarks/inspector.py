"""The parcel inspector's waits in the QGIS desktop, on 100 and 100,000 parcels.

The series are the real ones of the Tarn, repeated over the parcels; one declaration in ten is
another parcel's. Each wait ends when the dock has been painted.
"""

import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # QGIS runs this file too

from measure import ROOT, WORK, print_table  # noqa: E402

CLICKS = 60


def checked_map(count: int) -> Path:
    import geopandas as gpd
    import landscape
    import numpy as np
    import pandas as pd
    import parcelcrop

    output = WORK / f"inspector-{count}" / "checked.gpkg"
    if output.exists():
        return output
    output.parent.mkdir(exist_ok=True)
    parcels = gpd.read_file(landscape.parcels(count, 10980 if count > 1000 else 300))
    tarn = Path(os.environ["PARCELCROP_DATA"], "series", "fr-tarn-2018")
    rng = np.random.default_rng(0)
    known = pd.read_parquet(tarn / "parcels.parquet").sample(count, replace=True, random_state=0)
    mixed = np.where(rng.random(count) < 0.1, rng.permutation(known["crop"]), known["crop"])
    parcels.assign(claimed=mixed).to_file(output.with_name("parcels.gpkg"))
    copies = pd.DataFrame({"original": known["parcel_id"].to_numpy(), "parcel_id": range(count)})
    rows = pd.read_parquet(tarn / "series.parquet").rename(columns={"parcel_id": "original"})
    rows = copies.merge(rows[["original", "date", "B03", "B04", "B08", "B11"]])
    rows.drop(columns="original").to_parquet(output.with_name("observed.parquet"))
    series = output.with_name("series.gpkg")
    parcelcrop.impute(series=output.with_name("observed.parquet"), method="linear", output=series)
    parcelcrop.check(
        series=series,
        parcels=output.with_name("parcels.gpkg"),
        label_field="claimed",
        output=output,
    )
    return output


def waits(path: str) -> list[object]:
    from qgis import utils
    from qgis.core import QgsApplication, QgsProject, QgsVectorLayer

    utils.iface.mapCanvas().setRenderFlag(False)
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(path, "map"))
    menu = utils.plugins["parcelcrop"].menu

    def timed(do: Callable[[], object]) -> float:
        QgsApplication.processEvents()
        start = time.perf_counter()
        do()
        menu.inspector.repaint()
        return 1000 * (time.perf_counter() - start)

    opening = timed(menu.inspect.trigger)
    dock = menu.inspector
    fids = random.Random(0).sample(layer.allFeatureIds(), CLICKS)
    places = [layer.getGeometry(fid).pointOnSurface().asPoint() for fid in fids]
    utils.iface.mapCanvas().zoomScale(10_000)
    clicks = []
    for place in places:
        clicks.append(timed(lambda place=place: dock.pointer.clicked.emit(place)))
        if not (dock.parcel and dock.panel.season.chart.curve.days):
            sys.exit("The inspector drew no curve.")
    dock.panel.next.click()
    decisions = [timed(dock.panel.choices.rows[0].button.click) for _ in range(CLICKS // 4)]
    row = [f"{layer.featureCount():,}", f"{len(dock.review.order):,}", round(opening)]
    row += [f"{statistics.median(ms):.0f} ({max(ms):.0f})" for ms in (clicks, decisions)]
    layer.rollBack()
    dock.close()
    QgsProject.instance().clear()
    return row


if __name__ == "__main__" and "qgis.core" in sys.modules:
    header = ["Parcels", "Doubtful", "Opening, ms", "Click, ms: median (worst)"]
    print_table([*header, "Confirm and go to the next, ms"], map(waits, sys.argv[1:]))
elif __name__ == "__main__":
    maps = [checked_map(count) for count in (100, 100_000)]
    subprocess.run([sys.executable, ROOT / "tools" / "in_qgis.py", __file__, *maps], check=True)
