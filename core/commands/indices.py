"""Write cloud-masked index rasters."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.paths import scratch_beside
from ..imagery.catalog import find_scenes
from ..imagery.index_rasters import Clip, Sheet
from ..imagery.ramps import raster_style
from ..imagery.rasters import Grid
from ..imagery.scene import Scene
from ..imagery.variables import Variable, parse_variables
from ..jobs.indices import Indices
from ..jobs.options import Result
from ..workers import run_tasks


def run(job: Indices, feedback: Feedback) -> Result:
    variables = parse_variables(job.variables or (() if job.formula else ("NDVI",)), job.formula)
    scenes = _able(find_scenes(job.imagery, feedback.part(0, 0.05)), variables, feedback)
    with scratch_beside(job.output / "rasters" if job.output.is_dir() else job.output) as folder:
        sheets = _sheets(scenes, _clips({scene.grid for scene in scenes}, job), variables, folder)
        _protect_inputs(scenes, sheets, job.output)
        sheets = _write(sheets, job, feedback.part(0.05, 1))
        if not any(sheet.samples for sheet in sheets):
            raise ParcelCropError(
                f"No scene has a clear pixel{' on the parcels' if job.parcels else ''}: check the "
                "scenes with 'List scenes', or add clearer dates."
            )
        job.output.mkdir(exist_ok=True)
        layers = []
        for variable in variables:
            made = [sheet for sheet in sheets if variable in sheet.samples]
            samples = [part for sheet in made for part in sheet.samples[variable]]
            style = raster_style(variable.name, np.concatenate([np.empty(0), *samples]))
            layers += [_publish(sheet.paths[variable], style, job.output) for sheet in made]
    if empty := [sheet.scenes[0].name for sheet in sheets if not sheet.samples]:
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

    from ..imagery.footprints import no_overlap, read_outlines, window_around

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


def _sheets(
    scenes: list[Scene], clips: dict[Grid, Clip], variables: list[Variable], folder: Path
) -> list[Sheet]:
    """Named by date, then by tile where there are several, then by number if that is not enough."""
    grouped = defaultdict(list)
    for scene in scenes:
        if scene.grid in clips:
            grouped[scene.date, scene.grid].append(scene)
    several = len({alike[0].tile for alike in grouped.values()}) > 1
    used: Counter[str] = Counter()
    sheets = []
    for (date, grid), alike in grouped.items():
        stem = f"{date}_T{alike[0].tile}" if several and alike[0].tile else str(date)
        used[stem] += 1
        stem += f"_{used[stem]}" if used[stem] > 1 else ""
        sheets.append(
            Sheet(alike, clips[grid], {v: folder / f"{v.name}_{stem}.tif" for v in variables})
        )
    return sheets


def _protect_inputs(scenes: list[Scene], sheets: list[Sheet], output: Path) -> None:
    targets = [output / path.name for sheet in sheets for path in sheet.paths.values()]
    if existing := {path.resolve() for path in targets if path.exists()}:
        inputs = {Path(band.path).resolve() for scene in scenes for band in scene.bands.values()}
        if both := existing & inputs:
            raise ParcelCropError(
                f"{min(both)} is an input and would be replaced: choose another --output."
            )


def _write(sheets: list[Sheet], job: Indices, feedback: Feedback) -> list[Sheet]:
    """The sheets that are whole. One with a damaged scene is made again from its duplicates."""
    tasks = [(sheet, strip) for sheet in sheets for strip in sheet.strips]
    try:
        for count, _ in enumerate(
            run_tasks(lambda job, t: t[0].write(t[1], job.masking), job, tasks), 1
        ):
            feedback.progress(count / len(tasks))
    finally:
        for sheet in sheets:
            sheet.close()
    whole = []
    for sheet in sheets:
        for number, fault in sheet.damaged.items():
            feedback.warn(f"Skipped {sheet.scenes[number].name}: {fault}")
        if not sheet.damaged:
            whole.append(sheet)
        elif rest := [scene for n, scene in enumerate(sheet.scenes) if n not in sheet.damaged]:
            whole += _write([Sheet(rest, sheet.clip, sheet.paths)], job, feedback.part(1, 1))
    return whole


def _publish(written: Path, style: str, output: Path) -> str:
    target = output / written.name
    for stale in (".aux.xml", ".ovr"):  # the statistics and overviews of an earlier run
        target.with_name(target.name + stale).unlink(missing_ok=True)
    written.replace(target)
    target.with_suffix(".qml").write_text(style, encoding="utf-8")
    return str(target)
