"""`zonal` beside GDAL, exactextract and QGIS. Name cases as arguments to run only those."""

import compileall
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import zonal_peers as peers
from landscape import band, files, parcels
from measure import ROOT, WORK, measure, parcelcrop, print_table

MOMENTS = "mean,std,min,max"
MEDIAN = MOMENTS + ",median"
HEADER = ["Case", "Engine", "Wall (s)", "CPU (s)", "Peak (MB)", "Time over ours"]


def race(
    case: str, rasters: Sequence[Path], zones: Path, statistics: str, strategy: str = "raster"
) -> Iterator[list[object]]:
    """`strategy` is the faster of exactextract's two for the case: by raster or by feature."""

    def ours(output: str) -> list[str]:
        inputs = ["--rasters", *rasters, "--parcels", zones, "--statistics", statistics]
        (WORK / output).unlink(missing_ok=True)
        return parcelcrop("zonal", *inputs, "--output", WORK / output)

    engines = {"ParcelCrop": (ours("zonal.csv"), None)}
    if len(rasters) >= 100:
        engines["ParcelCrop, to a GeoPackage"] = ours("zonal.gpkg"), None
    engines["decoding alone"] = peers.decoding(rasters), None
    if "median" not in statistics:
        for way in ("raster", "feature"):
            engines[f"GDAL, by {way}"] = peers.gdal(rasters, zones, statistics, way), peers.QGIS_ENV
    engines["exactextract"] = peers.exactextract(rasters, zones, statistics, strategy), None
    engines["QGIS"] = peers.qgis(rasters, zones, statistics), peers.QGIS_ENV
    first = None
    for name, (command, env) in engines.items():
        peers.OUTPUT.unlink(missing_ok=True)
        timing = measure(command, env)
        first = first or timing
        yield [case, name, timing.wall, timing.cpu, timing.peak_mb, timing.wall / first.wall]


def rows(chosen: Sequence[str]) -> Iterator[list[object]]:
    zones = parcels(20_000, 3072)
    cases = {
        "season": lambda: (files(100, band(3072)), zones, MOMENTS),
        "median": lambda: (files(100, band(3072)), zones, MEDIAN),
        "float": lambda: (files(10, band(3072, dtype="float32")), zones, MOMENTS),
        "float-median": lambda: (files(10, band(3072, dtype="float32")), zones, MEDIAN),
        "striped": lambda: (files(10, band(3072, "striped")), zones, MOMENTS),
        "vertices": lambda: (files(10, band(3072)), parcels(2000, 3072, 3000), MOMENTS),
        "farm": lambda: (files(10, band(10980)), parcels(50, 10980), MOMENTS, "feature"),
    }
    for case in chosen or cases:
        yield from race(case, *cases[case]())


if __name__ == "__main__":
    compileall.compile_dir(ROOT / "core", quiet=1)  # as installing does, and as the peers are
    print_table(HEADER, rows(sys.argv[1:]))
