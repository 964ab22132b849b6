"""Write cloud-masked index rasters."""

import os
import threading
from collections import Counter, defaultdict
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.paths import scratch_beside
from ..imagery.catalog import find_scenes
from ..imagery.index_rasters import Clip, DamagedSceneError, Sheet, write_sheet
from ..imagery.ramps import raster_style
from ..imagery.rasters import Grid
from ..imagery.scene import Scene
from ..imagery.variables import Variable, parse_variables
from ..jobs.indices import Indices
from ..jobs.options import Result

CACHE_BYTES_PER_THREAD = 64 * 2**20


def run(job: Indices, feedback: Feedback) -> Result:
    variables = parse_variables(job.variables or (() if job.formula else ("NDVI",)), job.formula)
    scenes = _able(find_scenes(job, feedback.part(0, 0.05)), variables, feedback)
    clips = _clips({scene.grid for scene in scenes}, job)
    grouped = defaultdict(list)
    for scene in scenes:
        if scene.grid in clips:
            grouped[scene.date, scene.grid].append(scene)
    sheets = [Sheet(alike, clips[grid]) for (_, grid), alike in grouped.items()]
    with scratch_beside(job.output / "rasters" if job.output.is_dir() else job.output) as folder:
        _name(sheets, variables, folder)
        _protect_inputs(scenes, sheets, job.output)
        samples = _write(sheets, variables, job, feedback.part(0.05, 1))
        if not any(samples):
            raise ParcelCropError(
                f"No scene has a clear pixel{' on the parcels' if job.parcels else ''}: check the "
                "scenes with 'List scenes', or add clearer dates."
            )
        job.output.mkdir(exist_ok=True)
        layers = []
        for name in (variable.name for variable in variables):
            made = [(sheet, s[name]) for sheet, s in zip(sheets, samples, strict=True) if name in s]
            style = raster_style(name, np.concatenate([np.empty(0), *(s for _, s in made)]))
            layers += [_publish(sheet.paths[name], style, job.output) for sheet, _ in made]
    if empty := [sheet.scenes[0].name for sheet, s in zip(sheets, samples, strict=True) if not s]:
        feedback.info(f"No raster was written for {listing(empty, 4)}: no pixel is clear.")
    return {"OUTPUT": str(job.output), "LAYERS": layers}


def _able(scenes: list[Scene], variables: list[Variable], feedback: Feedback) -> list[Scene]:
    for variable in variables:
        lacking = [scene for scene in scenes if not variable.needs(scene.bands)]
        needs = f"{variable.name} needs {', '.join(variable.bands)}"
        if len(lacking) == len(scenes):
            raise ParcelCropError(
                f"{needs}, and the scenes have only {', '.join(scenes[0].bands)}: add the missing "
                "bands, or choose another index."
            )
        if lacking:
            feedback.warn(
                f"{needs}, so it is left out for {listing((s.name for s in lacking), 4)}."
            )
    return [scene for scene in scenes if any(v.needs(scene.bands) for v in variables)]


def _clips(grids: set[Grid], job: Indices) -> dict[Grid, Clip]:
    """What to write of each grid; grids that no parcel touches are left out."""
    if not job.parcels:
        return {grid: Clip(Window(0, 0, grid.width, grid.height)) for grid in grids}
    import shapely

    from ..imagery.extents import read_outlines, window_around
    from ..zonal.zones import no_overlap

    parcels = read_outlines(job.parcels)
    trees = {crs: shapely.STRtree(parcels.shapes_in(crs)) for crs in {grid.crs for grid in grids}}
    clips = {}
    for grid in grids:
        tree = trees[grid.crs]
        if len(near := tree.query(shapely.box(*grid.bounds), "intersects")):
            clips[grid] = Clip(
                window_around(shapely.total_bounds(tree.geometries[near]), grid), tree
            )
    if not clips:
        raise no_overlap(parcels, grids)
    return clips


def _name(sheets: list[Sheet], variables: list[Variable], folder: Path) -> None:
    """The date, then the tile where there are several, then a number where that is not enough."""
    several = len({sheet.scenes[0].tile for sheet in sheets}) > 1
    used: Counter[str] = Counter()
    for sheet in sheets:
        scene = sheet.scenes[0]
        stem = f"{scene.date}_T{scene.tile}" if several and scene.tile else str(scene.date)
        used[stem] += 1
        stem += f"_{used[stem]}" if used[stem] > 1 else ""
        sheet.paths = {v.name: folder / f"{v.name}_{stem}.tif" for v in variables}


def _protect_inputs(scenes: list[Scene], sheets: list[Sheet], output: Path) -> None:
    targets = [output / path.name for sheet in sheets for path in sheet.paths.values()]
    if existing := {path.resolve() for path in targets if path.exists()}:
        inputs = {Path(band.path).resolve() for scene in scenes for band in scene.bands.values()}
        if both := existing & inputs:
            raise ParcelCropError(
                f"{min(both)} is an input and would be replaced: choose another --output."
            )


def _write(
    sheets: list[Sheet], variables: list[Variable], job: Indices, feedback: Feedback
) -> list[dict[str, np.ndarray]]:
    cores = os.cpu_count() or 1
    workers = min(cores, len(sheets))
    total = sum(sheet.clip.window.width * sheet.clip.window.height for sheet in sheets)
    done, lock, stop = 0, threading.Lock(), threading.Event()

    def tick(pixels: int) -> None:
        nonlocal done
        if stop.is_set():
            raise CancelledError
        with lock:
            done += pixels
            if 200 * done // total > 200 * (done - pixels) // total:
                feedback.progress(min(1, done / total))

    def write(sheet: Sheet) -> dict[str, np.ndarray]:
        """A scene that proves damaged is dropped, and its duplicates take its place."""
        while sheet.scenes:
            try:
                return write_sheet(sheet, variables, job, cores // workers, tick)
            except DamagedSceneError as error:
                feedback.warn(f"Skipped {error.scene.name}: {error.__cause__}")
                sheet.scenes.remove(error.scene)
        return {}

    pool = ThreadPoolExecutor(workers)
    try:
        with rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES_PER_THREAD * workers):
            return list(pool.map(write, sheets))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _publish(written: Path, style: str, output: Path) -> str:
    target = output / written.name
    for stale in (".aux.xml", ".ovr"):  # the statistics and overviews of an earlier run
        target.with_name(target.name + stale).unlink(missing_ok=True)
    written.replace(target)
    target.with_suffix(".qml").write_text(style, encoding="utf-8")
    return str(target)
