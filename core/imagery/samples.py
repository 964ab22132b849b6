"""A quick look at a scene's pixels, without decoding all of a large one."""

import numpy as np
import rasterio
from affine import Affine
from rasterio.errors import RasterioError
from rasterio.windows import Window

from . import clouds
from .rasters import Band, Grid, Reader, UnreadableRasterError
from .scene import MaskKind, Scene

SIDE = 512


def sample(scene: Scene, names: list[str]) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The DN of some bands, and the SCL classes if any, in the window with most to see."""
    grid = scene.bands[names[0]].grid
    window = Window(0, 0, grid.width, grid.height)
    if grid.width * grid.height > SIDE**2:
        window = _best_window(scene, scene.bands[names[0]])
    with Reader() as reader:
        numbers = {name: reader.read(scene.bands[name], grid, window) for name in names}
        return numbers, clouds.classes(scene, reader, grid, window)


class CoarseReader(Reader):
    """Reads whole bands at the size of a coarse grid, through their overviews if they have any."""

    def read(self, band: Band, grid: Grid, window: Window) -> np.ndarray:
        if (
            band.grid.width <= SIDE
            and band.grid.height <= SIDE
            or not _same_extent(band.grid, grid)
        ):
            return super().read(band, grid, window)
        try:
            with rasterio.open(band.path) as file:
                return np.asarray(file.read(band.index, out_shape=(grid.height, grid.width)))
        except RasterioError as error:
            raise UnreadableRasterError(band.path, error) from None


def part_of(grid: Grid, window: Window) -> Grid:
    """A window as a grid of its own."""
    transform = grid.transform @ Affine.translation(window.col_off, window.row_off)
    return Grid(grid.crs, transform, window.width, window.height)


def coarse(grid: Grid) -> tuple[Grid, Window]:
    """The same extent in at most a few hundred pixels a side, and its whole window."""
    width, height = min(grid.width, SIDE // 2), min(grid.height, SIDE // 2)
    transform = grid.transform @ Affine.scale(grid.width / width, grid.height / height)
    return Grid(grid.crs, transform, width, height), Window(0, 0, width, height)


def _same_extent(grid: Grid, coarse_grid: Grid) -> bool:
    slack = abs(coarse_grid.transform.a)
    return grid.crs == coarse_grid.crs and np.allclose(grid.bounds, coarse_grid.bounds, 0, slack)


def _best_window(scene: Scene, band: Band) -> Window:
    grid = band.grid
    overview, whole = coarse(grid)
    with CoarseReader() as reader:
        found = (
            clouds.classes(scene, reader, overview, whole)
            if scene.mask_kind is MaskKind.SCL
            else None
        )
        if found is None:
            numbers = reader.read(band, overview, whole).astype(np.float32)
            usable = band.valid(numbers) & (numbers != 0) & (numbers > -9999)
            worth = np.where(usable, 1 / (1 + np.abs(numbers) / 1000), 0)  # the darker, the clearer
        else:
            worth = 2.0 * (found == clouds.VEGETATION) + (found == clouds.BARE) + 0.01 * (found > 0)
    across = -(-grid.width // SIDE)
    rows = ((np.arange(overview.height) + 0.5) * grid.height / overview.height // SIDE).astype(int)
    columns = ((np.arange(overview.width) + 0.5) * grid.width / overview.width // SIDE).astype(int)
    best = int(np.bincount((rows[:, None] * across + columns).ravel(), worth.ravel()).argmax())
    top, left = best // across * SIDE, best % across * SIDE
    return Window(left, top, min(SIDE, grid.width - left), min(SIDE, grid.height - top))
