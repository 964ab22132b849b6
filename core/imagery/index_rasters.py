"""Writing variables as cloud-masked GeoTIFFs, one block at a time."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.windows import Window, intersect, subdivide

from ..jobs.imagery import CloudMasking
from . import clouds
from .geotiffs import check_written
from .rasters import Grid, Reader, UnreadableRasterError
from .samples import part_of
from .scene import Scene
from .variables import Variable

STRIP = 1024  # rows of one task; providers' blocks are this high, so each is decoded once
BLOCK = 512  # pixels a side that are computed together, which stay in the processor's cache
SAMPLE = 2000  # values of a raster that are kept for its style
_MASKING = threading.Lock()  # rasterio hides a warning of its own in a way that threads undo
CREATION = {
    "tiled": True,
    "blockxsize": BLOCK,
    "blockysize": BLOCK,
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
        with _MASKING:
            return np.asarray(
                geometry_mask(near, (part.height, part.width), part.transform, invert=True)
            )


class Sheet:
    """The rasters of one date on one grid. Later scenes fill what earlier ones lack.

    Threads may write different strips at once. A variable with no value anywhere gets no file.
    """

    def __init__(self, scenes: list[Scene], clip: Clip, paths: dict[Variable, Path]) -> None:
        self.scenes, self.clip, self.paths = scenes, clip, paths
        self.samples: dict[Variable, list[np.ndarray]] = {}
        self.damaged: dict[int, str] = {}  # by place in `scenes`; the files are then incomplete
        self._grid = scenes[0].grid
        whole = Window(0, 0, self._grid.width, self._grid.height)
        self.strips = [s for s in subdivide(whole, STRIP, whole.width) if intersect(s, clip.window)]
        self._left = len(self.strips)
        self._files: dict[Variable, Any] = {}
        self._closed = False
        self._lock = threading.Lock()

    def write(self, strip: Window, masking: CloudMasking) -> None:
        """Compute and store one of `strips`. The last one closes the files."""
        with Reader() as reader:
            for block in self._blocks(strip):
                inside = self.clip.inside(part_of(self._grid, block))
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
        for square in subdivide(strip, STRIP, STRIP):
            for block in subdivide(square, BLOCK, BLOCK):
                if intersect(block, self.clip.window):
                    yield block.intersection(self.clip.window)

    def _compute(
        self, reader: Reader, block: Window, inside: np.ndarray | None, masking: CloudMasking
    ) -> dict[Variable, np.ndarray]:
        results: dict[Variable, np.ndarray] = {}
        for number, scene in enumerate(self.scenes):
            open_ = [v for v in self.paths if v not in results or np.isnan(results[v]).any()]
            try:
                found = _clear_values(scene, open_, reader, block, inside, masking)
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
        step = whole.width * whole.height // SAMPLE | 1
        for variable, values in results.items():
            if np.isnan(values).all():
                continue
            with self._lock:
                if self._closed:
                    return
                if variable not in self._files:
                    self._files[variable] = self._create(variable)
                self._files[variable].write(values[None], window=place)
                self.samples.setdefault(variable, []).append(values.ravel()[::step].copy())

    def _create(self, variable: Variable) -> Any:
        scene, grid = self.scenes[0], part_of(self._grid, self.clip.window)
        file = rasterio.open(
            self.paths[variable], "w", "GTiff", grid.width, grid.height, 1, grid.crs,
            grid.transform, "float32", np.nan, sparse_ok=True, bigtiff="if_safer", **CREATION,
        )  # fmt: skip
        file.descriptions = (variable.name,)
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
    hidden = clouds.sky(scene, reader, scene.grid, block, masking) != clouds.CLEAR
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
