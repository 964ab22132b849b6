"""`indices` against gdal_calc: cloud-masked float32 rasters with the same tiles and compression.

The scenes are simulated. gdal_calc cannot mix resolutions, so it reads the 20 m mask through a
virtual raster, whose making is not timed. It runs once for each raster, as it is normally used,
and then on all cores: several runs at a time, or one with GDAL's own threads.
"""

import shlex
import shutil
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from measure import QGIS, WORK, measure, parcelcrop, print_table
from parcelcrop.core.constants import CORES
from parcelcrop.core.imagery import simulation
from parcelcrop.core.imagery.index_rasters import CREATION

GDAL = {"PROJ_DATA": str(QGIS / "share" / "proj")}
PAIRS = {"NDVI": ("B08", "B04"), "GRVI": ("B03", "B04"), "NDWI_GREEN": ("B03", "B08")}
CASES = (  # side in pixels, dates, indices
    (10_980, 1, ("NDVI",)),
    (4096, 4, ("NDVI",)),
    (4096, 2, tuple(PAIRS)),
    (500, 10, ("NDVI",)),
)


def make_scenes(folder: Path, side: int, dates: int, bands: set[str]) -> None:
    """The sample landscape repeated, with noise so that it compresses as real scenes do."""
    random = np.random.default_rng(0)
    season = list(simulation.season(*simulation.landscape(random), random))[16 : 16 + dates]
    rows, columns = (np.arange(side) % size for size in (simulation.HEIGHT, simulation.WIDTH))

    def write(path: Path, values: np.ndarray) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        move = simulation.TRANSFORM @ Affine.scale(side / len(values))
        with rasterio.open(
            path, "w", "GTiff", *values.shape, 1, simulation.CRS, move, values.dtype, 0,
            tiled=True, blockxsize=1024, blockysize=1024, compress="deflate", predictor=2, zlevel=1,
        ) as file:  # fmt: skip
            file.write(values, 1)

    for date, reflectance, classes in season:
        for band in bands:
            numbers = (reflectance[simulation.BANDS.index(band)] * 10_000).astype(np.uint16)
            noise = random.integers(1, 64, (side, side), np.uint16)
            write(folder / "scenes" / f"{date}_{band}.tif", numbers[rows][:, columns] + noise)
        classes = classes[rows[::2]][:, columns[::2]]
        write(folder / "scenes" / f"{date}_SCL.tif", classes)
        (folder / "masks").mkdir(exist_ok=True)
        paths = folder / "scenes" / f"{date}_SCL.tif", folder / "masks" / f"{date}.vrt"
        measure([QGIS / "bin" / "gdal_translate", "-outsize", side, side, *paths], GDAL)


def gdal_calc(folder: Path, indices: tuple[str, ...], at_once: int, threads: int) -> list[str]:
    options = {**CREATION, "tiled": "yes", "num_threads": threads}
    commands = []
    for mask in sorted((folder / "masks").iterdir()):
        for name in indices:
            a, b = (folder / "scenes" / f"{mask.stem}_{band}.tif" for band in PAIRS[name])
            arguments = [
                *(QGIS / "bin" / "python", "-m", "osgeo_utils.gdal_calc", "--quiet", "--overwrite"),
                *("-A", a, "-B", b, "-C", mask, "--type=Float32", "--NoDataValue=-9999"),
                "--calc=where((C==2)|((C>=4)&(C<=7)), (float32(A)-B)/(float32(A)+B), -9999)",
                *(f"--co={key.upper()}={value}" for key, value in options.items()),
                f"--outfile={folder / 'gdal' / f'{name}_{mask.stem}.tif'}",
            ]
            commands.append(shlex.join(map(str, arguments)))
    (folder / "gdal").mkdir(exist_ok=True)
    (folder / "commands").write_text("\0".join(commands))
    return ["xargs", "-0", "-n1", f"-P{at_once}", "-a", str(folder / "commands"), "sh", "-c"]


def check_same(folder: Path) -> None:
    for theirs in (folder / "gdal").glob("*.tif"):
        with rasterio.open(theirs) as a, rasterio.open(folder / "ours" / theirs.name) as b:
            window = ((0, min(a.height, 1500)), (0, a.width))
            expected = a.read(1, window=window, masked=True).filled(np.nan)
            np.testing.assert_allclose(b.read(1, window=window), expected, atol=1e-6)


def row(side: int, dates: int, indices: tuple[str, ...]) -> list[object]:
    folder = WORK / f"indices-{side}-{dates}-{len(indices)}"
    if not (folder / "commands").exists():
        make_scenes(folder, side, dates, {band for name in indices for band in PAIRS[name]})
    theirs = measure(gdal_calc(folder, indices, 1, 1), GDAL)
    at_once = min(CORES, dates * len(indices))
    threads = {"GDAL_NUM_THREADS": str(CORES // at_once)}
    parallel = measure(gdal_calc(folder, indices, at_once, CORES // at_once), GDAL | threads)
    options = "--variables", ",".join(indices), "--output", folder / "ours"
    ours = measure(parcelcrop("indices", "--scenes", folder / "scenes", *options))
    check_same(folder)
    shutil.rmtree(folder / "ours")
    shutil.rmtree(folder / "gdal")
    work = f"{dates} x {side:,} px square: {', '.join(indices)}"
    times = [ours.wall, theirs.wall, parallel.wall, theirs.wall / ours.wall]
    return [work, *times, ours.cpu, theirs.cpu, ours.peak_mb]


if __name__ == "__main__":
    header = ["Work", "indices, s", "gdal_calc, s", "gdal_calc on all cores, s", "Speed-up"]
    print_table([*header, "CPU s", "gdal_calc CPU s", "Peak MB"], (row(*case) for case in CASES))
