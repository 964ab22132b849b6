"""Writing variables as cloud-masked GeoTIFFs, one block at a time."""

import datetime
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import rasterio
from rasterio.windows import Window, intersect, subdivide

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.paths import scratch_beside
from ..jobs.imagery import CloudMasking
from ..terms.language import tr
from ..workers import run_tasks
from . import clouds
from .colours import TrueColour
from .raster_styles import STYLE_START, raster_style
from .rasters import Grid, Reader, UnreadableRasterError, check_written
from .scene import Scene
from .variables import Variable

if TYPE_CHECKING:
    from ..files.parcels import Parcels

STRIP_ROWS = 1024  # rows of one task; providers' blocks are this high, so each is decoded once
BLOCK_SIDE = 512  # pixels a side that are computed together, which stay in the processor's cache
STYLE_SAMPLE = 2000  # values of a raster that are kept for its style
_RASTERIZE_LOCK = threading.Lock()  # rasterio hides a warning by a means that is not thread-safe
_PROFILE = {"count": 1, "dtype": "float32", "nodata": np.nan, "sparse_ok": True}
_PICTURE_PROFILE = _PROFILE | {"count": 3, "dtype": "uint8", "nodata": 0, "photometric": "RGB"}
_REVISIT = datetime.timedelta(5)  # of Sentinel-2; the last raster of an animation lasts this long
CREATION = {
    "tiled": True,
    "blockxsize": BLOCK_SIDE,
    "blockysize": BLOCK_SIDE,
    "compress": "zstd",
    "zstd_level": 1,
}


@dataclass(frozen=True)
class Clip:
    """The window of a grid that is written, and the shapes in its CRS outside which it is empty."""

    window: Window
    shapes: Any = None  # a shapely STRtree

    def inside(self, part: Grid) -> np.ndarray | None:
        """Which pixels have their centre in a shape; None without shapes."""
        if self.shapes is None:
            return None
        import shapely
        from rasterio.features import geometry_mask

        near = self.shapes.geometries[self.shapes.query(shapely.box(*part.bounds))]
        with _RASTERIZE_LOCK:
            return np.asarray(
                geometry_mask(near, (part.height, part.width), part.transform, invert=True)
            )


class Mosaic:
    """The rasters of one date on one grid. Later scenes fill what earlier ones lack.

    Threads may write different strips at once. A variable with no value anywhere gets no file.
    """

    def __init__(self, scenes: list[Scene], clip: Clip, paths: dict[Variable, Path]) -> None:
        self.scenes, self.clip, self.paths = scenes, clip, paths
        self.samples: dict[Variable, list[np.ndarray]] = {}
        self.damaged: dict[int, str] = {}  # by place in `scenes`; the files are then incomplete
        self._grid = scenes[0].grid
        whole = self._grid.window
        self.strips = [
            s for s in subdivide(whole, STRIP_ROWS, whole.width) if intersect(s, clip.window)
        ]
        self._left = len(self.strips)
        self._files: dict[Variable, Any] = {}
        self._closed = False
        self._lock = threading.Lock()

    def write(self, strip: Window, masking: CloudMasking) -> None:
        """Compute and store one of `strips`. The last one closes the files."""
        with Reader() as reader:
            for block in self._blocks(strip):
                inside = self.clip.inside(self._grid.part(block))
                if not (self.damaged or self._closed) and (inside is None or inside.any()):
                    self._store(block, self._compute(reader, block, inside, masking))
        with self._lock:
            self._left -= 1
            last = not self._left
        if last:
            self.close()
            for variable in self.samples:
                check_written(self.paths[variable])

    def close(self) -> None:
        """Also stops the strips that are still being written."""
        with self._lock:
            self._closed = True
            while self._files:
                self._files.popitem()[1].close()

    def _blocks(self, strip: Window) -> Iterator[Window]:
        for square in subdivide(strip, STRIP_ROWS, STRIP_ROWS):
            for block in subdivide(square, BLOCK_SIDE, BLOCK_SIDE):
                if intersect(block, self.clip.window):
                    yield block.intersection(self.clip.window)

    def _compute(
        self, reader: Reader, block: Window, inside: np.ndarray | None, masking: CloudMasking
    ) -> dict[Variable, np.ndarray]:
        results: dict[Variable, np.ndarray] = {}
        for number, scene in enumerate(self.scenes):
            unfilled = [v for v in self.paths if v not in results or np.isnan(results[v]).any()]
            try:
                found = _clear_values(scene, unfilled, reader, block, inside, masking)
            except UnreadableRasterError as error:
                self.damaged[number] = str(error)
                return {}
            for variable, values in found.items():
                earlier = results.setdefault(variable, values)
                if earlier is not values:
                    np.copyto(earlier, values, where=np.isnan(earlier))
        return results

    def _store(self, block: Window, results: dict[Variable, np.ndarray]) -> None:
        whole = self.clip.window
        place = Window(
            block.col_off - whole.col_off, block.row_off - whole.row_off, block.width, block.height
        )
        step = whole.width * whole.height // STYLE_SAMPLE | 1
        for variable, values in results.items():
            if np.isnan(values).all():
                continue
            with self._lock:
                if self._closed:
                    return
                if variable not in self._files:
                    self._files[variable] = self._create(variable)
                is_picture = isinstance(variable, TrueColour)
                stored = np.nan_to_num(values).astype(np.uint8) if is_picture else values[None]
                self._files[variable].write(stored, window=place)
                self.samples.setdefault(variable, []).append(values.ravel()[::step].copy())

    def _create(self, variable: Variable) -> Any:
        scene, grid = self.scenes[0], self._grid.part(self.clip.window)
        is_picture = isinstance(variable, TrueColour)
        file = rasterio.open(
            self.paths[variable],
            "w",
            "GTiff",
            bigtiff="if_safer",
            **vars(grid),
            **(_PICTURE_PROFILE if is_picture else _PROFILE),
            **CREATION,
        )
        file.descriptions = (variable.name,) * file.count
        file.update_tags(DATE=str(scene.date), FORMULA=variable.formula, SCENE=scene.name)
        return file


def _clear_values(
    scene: Scene,
    variables: Sequence[Variable],
    reader: Reader,
    block: Window,
    inside: np.ndarray | None,
    masking: CloudMasking,
) -> dict[Variable, np.ndarray]:
    """The variables that the scene can give, NaN under cloud. No band is read if all is cloud."""
    wanted = {variable: needs for variable in variables if (needs := variable.needs(scene.bands))}
    if not wanted:
        return {}
    hidden = clouds.pixel_states(scene, reader, scene.grid, block, masking) != clouds.CLEAR
    if inside is not None:
        hidden |= ~inside
    if hidden.all():
        return {}
    values = {
        name: scene.bands[name].values(reader.read(scene.bands[name], scene.grid, block))
        for name in set().union(*wanted.values())
    }
    results = {variable: variable.compute(values) for variable in wanted}
    if hidden.any():
        for result in results.values():
            np.copyto(result, np.nan, where=hidden)
    return results


def write_index_rasters(
    scenes: list[Scene],
    variables: list[Variable],
    parcels: "Parcels | None",
    masking: CloudMasking,
    output: Path,
    feedback: Feedback,
) -> list[str]:
    """Write a GeoTIFF and its style for each variable, date and tile, and return their paths.

    With `parcels`, the rasters are clipped to them. A failed run leaves `output` as it was.
    """
    scenes = _with_needed_bands(scenes, variables, feedback)
    with scratch_beside(output / "rasters" if output.is_dir() else output) as folder:
        mosaics = _plan_mosaics(
            scenes, _clips({scene.grid for scene in scenes}, parcels), variables, folder
        )
        _check_targets(scenes, mosaics, output)
        mosaics = _write_mosaics(mosaics, masking, feedback)
        if not any(mosaic.samples for mosaic in mosaics):
            raise ParcelCropError("no_clear_pixel")
        output.mkdir(exist_ok=True)
        layers = []
        for variable in variables:
            made = [mosaic for mosaic in mosaics if variable in mosaic.samples]
            samples = [part for mosaic in made for part in mosaic.samples[variable]]
            sample = np.concatenate([np.empty(0), *samples])
            dates = [mosaic.scenes[0].date for mosaic in made]
            for mosaic, date in zip(made, dates, strict=True):
                until = min((later for later in dates if later > date), default=date + _REVISIT)
                style = raster_style(variable.name, sample, date, until)
                layers.append(_move_to_output(mosaic.paths[variable], style, output))
    if empty := [mosaic.scenes[0].name for mosaic in mosaics if not mosaic.samples]:
        feedback.info(
            tr("No raster was written for {names}: no pixel is clear.", names=listing(empty, 4))
        )
    return layers


def _with_needed_bands(
    scenes: list[Scene], variables: list[Variable], feedback: Feedback
) -> list[Scene]:
    for variable in variables:
        lacking = [scene for scene in scenes if not variable.needs(scene.bands)]
        bands = ", ".join(variable.bands)
        if len(lacking) == len(scenes):
            held = ", ".join(scenes[0].bands)
            raise ParcelCropError(
                "index_needs_bands", variable=variable.name, bands=bands, held=held
            )
        if lacking:
            feedback.warn(
                tr(
                    "{name} needs {bands}, so it is left out for {names}.",
                    name=variable.name,
                    bands=bands,
                    names=listing((s.name for s in lacking), 4),
                )
            )
    return [scene for scene in scenes if any(v.needs(scene.bands) for v in variables)]


def _clips(grids: set[Grid], parcels: "Parcels | None") -> dict[Grid, Clip]:
    """What to write of each grid; grids that no parcel touches are left out."""
    if parcels is None:
        return {grid: Clip(grid.window) for grid in grids}
    import shapely

    from .footprints import no_overlap

    trees = {crs: shapely.STRtree(parcels.shapes_in(crs)) for crs in {grid.crs for grid in grids}}
    clips = {}
    for grid in grids:
        tree = trees[grid.crs]
        if len(near := tree.query(shapely.box(*grid.bounds), "intersects")):
            clips[grid] = Clip(
                grid.window_around(shapely.total_bounds(tree.geometries[near])), tree
            )
    if not clips:
        raise no_overlap(parcels, grids)
    return clips


def _plan_mosaics(
    scenes: list[Scene], clips: dict[Grid, Clip], variables: list[Variable], folder: Path
) -> list[Mosaic]:
    """Named by date, then by tile where there are several, then by number if that is not enough."""
    grouped = defaultdict(list)
    for scene in scenes:
        if scene.grid in clips:
            grouped[scene.date, scene.grid].append(scene)
    several = len({same_day[0].tile for same_day in grouped.values()}) > 1
    used: Counter[str] = Counter()
    mosaics = []
    for (date, grid), same_day in grouped.items():
        stem = f"{date}_T{same_day[0].tile}" if several and same_day[0].tile else str(date)
        used[stem] += 1
        stem += f"_{used[stem]}" if used[stem] > 1 else ""
        mosaics.append(
            Mosaic(same_day, clips[grid], {v: folder / f"{v.name}_{stem}.tif" for v in variables})
        )
    return mosaics


def _check_targets(scenes: list[Scene], mosaics: list[Mosaic], output: Path) -> None:
    """Refuse to replace an input, or any file that `indices` did not write."""
    targets = [output / path.name for mosaic in mosaics for path in mosaic.paths.values()]
    if existing := {path.resolve() for path in targets if path.exists()}:
        inputs = {Path(band.path).resolve() for scene in scenes for band in scene.bands.values()}
        if both := existing & inputs:
            raise ParcelCropError("output_is_input", path=min(both))
        if foreign := [path for path in existing if not _is_index_raster(path)]:
            raise ParcelCropError("output_not_ours", path=min(foreign))


def _is_index_raster(path: Path) -> bool:
    """Whether the file has the tags that `Mosaic` writes."""
    try:
        with rasterio.open(path, driver="GTiff") as file:
            return {"DATE", "SCENE"} <= file.tags().keys()
    except rasterio.RasterioIOError:
        return False


def _write_mosaics(
    mosaics: list[Mosaic], masking: CloudMasking, feedback: Feedback
) -> list[Mosaic]:
    """The mosaics that are whole. One with a damaged scene is made again from its duplicates."""
    tasks = [(mosaic, strip) for mosaic in mosaics for strip in mosaic.strips]
    try:
        for count, _ in enumerate(
            run_tasks(lambda masking, task: task[0].write(task[1], masking), masking, tasks), 1
        ):
            feedback.progress(count / len(tasks))
    finally:
        for mosaic in mosaics:
            mosaic.close()
    whole = []
    for mosaic in mosaics:
        for number, fault in mosaic.damaged.items():
            feedback.warn(
                tr("Skipped {name}: {fault}", name=mosaic.scenes[number].name, fault=fault)
            )
        if not mosaic.damaged:
            whole.append(mosaic)
        elif rest := [scene for n, scene in enumerate(mosaic.scenes) if n not in mosaic.damaged]:
            whole += _write_mosaics(
                [Mosaic(rest, mosaic.clip, mosaic.paths)], masking, feedback.part(1, 1)
            )
    return whole


def _move_to_output(written: Path, style: str, output: Path) -> str:
    target = output / written.name
    for stale in (".aux.xml", ".ovr"):  # the statistics and overviews of an earlier run
        target.with_name(target.name + stale).unlink(missing_ok=True)
    written.replace(target)
    qml = target.with_suffix(".qml")
    if not qml.exists() or qml.read_bytes().startswith(STYLE_START):
        qml.write_text(style, encoding="utf-8")
    return str(target)
