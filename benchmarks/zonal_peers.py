"""The peers of the zonal benchmark, each as the command of one process that writes a CSV."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from measure import QGIS, WORK

OUTPUT = WORK / "peer.csv"
QGIS_ENV = {
    "PROJ_DATA": f"{QGIS}/share/proj",
    "GDAL_DRIVER_PATH": f"{QGIS}/lib/gdalplugins",
    "GDAL_CACHEMAX": "4000",
    "GDAL_NUM_THREADS": "ALL_CPUS",
    "PYTHONPATH": f"{QGIS}/share/qgis/python",
    "QT_QPA_PLATFORM": "offscreen",
}

_DECODE = """
import os, sys, rasterio
from concurrent.futures import ThreadPoolExecutor
def decode(path):
    with rasterio.Env(GDAL_NUM_THREADS="1"), rasterio.open(path) as file:
        file.read(1)
with rasterio.Env(GDAL_CACHEMAX=2**26), ThreadPoolExecutor(os.cpu_count()) as pool:
    list(pool.map(decode, sys.argv[1:]))
"""

# Ten files a call: with all of them at once it runs out of memory.
_EXACTEXTRACT = """
import sys, geopandas, pandas, exactextract
output, strategy, statistics, parcels, *rasters = sys.argv[1:]
parcels = geopandas.read_file(parcels)
statistics = statistics.replace("std", "stdev").split(",")
parts = [
    exactextract.exact_extract(
        rasters[n : n + 10], parcels, statistics, strategy=strategy + "-sequential", output="pandas"
    )
    for n in range(0, len(rasters), 10)
]
import pyarrow, pyarrow.csv
pyarrow.csv.write_csv(pyarrow.table(pandas.concat(parts, axis=1)), output)
"""

# A fresh memory layer a raster: adding fields to one layer gets slower with each.
_QGIS = """
import csv, sys
from qgis.analysis import QgsZonalStatistics
from qgis.core import Qgis, QgsApplication, QgsFeatureRequest, QgsRasterLayer, QgsVectorLayer
output, statistics, parcels, *rasters = sys.argv[1:]
app = QgsApplication([], False)
app.initQgis()
names = {"mean": "Mean", "std": "StDev", "min": "Min", "max": "Max", "median": "Median"}
wanted = Qgis.ZonalStatistics()
for name in statistics.split(","):
    wanted |= getattr(Qgis.ZonalStatistic, names[name])
parcels = QgsVectorLayer(parcels).materialize(QgsFeatureRequest())
with open(output, "w") as file:
    for path in rasters:
        raster, layer = QgsRasterLayer(path), parcels.materialize(QgsFeatureRequest())
        QgsZonalStatistics(layer, raster, "", 1, wanted).calculateStatistics(None)
        csv.writer(file).writerows(feature.attributes() for feature in layer.getFeatures())
"""


def decoding(rasters: Sequence[Path]) -> list[object]:
    return [sys.executable, "-c", _DECODE, *rasters]


def gdal(rasters: Sequence[Path], parcels: Path, statistics: str, strategy: str) -> list[object]:
    """All the files as the bands of one VRT, which is built beforehand and not timed."""
    stack = WORK / "stack.vrt"
    build = [QGIS / "bin/gdalbuildvrt", "-q", "-overwrite", "-separate", stack, *rasters]
    subprocess.run(build, check=True, env=QGIS_ENV)
    flags = [f"--stat={name}" for name in statistics.replace("std", "stdev").split(",")]
    command = [QGIS / "bin/gdal", "raster", "zonal-stats", f"--zones={parcels}"]
    return [*command, *flags, f"--strategy={strategy}", stack, OUTPUT]


def exactextract(
    rasters: Sequence[Path], parcels: Path, statistics: str, strategy: str
) -> list[object]:
    return [sys.executable, "-c", _EXACTEXTRACT, OUTPUT, strategy, statistics, parcels, *rasters]


def qgis(rasters: Sequence[Path], parcels: Path, statistics: str) -> list[object]:
    return [QGIS / "bin/python", "-c", _QGIS, OUTPUT, statistics, parcels, *rasters]
