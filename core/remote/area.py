"""Where the parcels are on each remote raster, and so which of its blocks are needed."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import shapely
from pyproj import CRS
from rasterio.features import rasterize
from rasterio.windows import Window, intersect, subdivide

from ..constants import METRES_A_DEGREE
from ..errors import ParcelCropError
from ..files.areas import MAX_DEGREES
from ..files.parcels import LON_LAT, Parcels
from ..imagery.rasters import Grid
from .stac import RemoteScene

MARGIN = 30  # metres around a parcel that are always fetched
#: Of a fetched block, the pixels this near to the parcels are kept: the largest --cloud-buffer.
SURROUNDINGS = 1000
_PIECE = 512  # pixels across the pieces in which a mask is read

T = TypeVar("T")


@dataclass(frozen=True)
class Block:
    """A block of a remote raster, with the part of it that is kept and the parcels on it."""

    number: int  # in the order of the file
    window: Window
    parcels: np.ndarray


class Area:
    """The parcels, projected onto each tile's grid on demand. Threads can share it."""

    def __init__(self, parcels: Parcels) -> None:
        self.count = len(parcels)
        self.lon_lat = shapely.STRtree(parcels.shapes_in(LON_LAT))
        self._parcels = parcels
        self._known: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def corners(self) -> np.ndarray:
        """The corners of the parcels' boxes, as longitude and latitude."""
        boxes, layer = shapely.bounds(self.lon_lat.geometries), self._parcels.source
        corners = _corners(boxes[np.isfinite(boxes).all(axis=1)])
        if not len(corners) or (np.abs(corners) > (180, 90)).any():
            raise ParcelCropError("parcels_nowhere", layer=layer)
        if (span := np.ptp(corners, axis=0).max()) > MAX_DEGREES:
            raise ParcelCropError("area_too_wide", layer=layer, span=span, limit=MAX_DEGREES)
        return corners

    def under(self, scene: RemoteScene) -> np.ndarray:
        """The parcels that the scene may show. Its footprint is widened, as it is approximate."""
        if scene.footprint is None:
            return np.flatnonzero(~shapely.is_missing(self.lon_lat.geometries))
        return self._once(
            scene,
            lambda: self.lon_lat.query(scene.footprint.convex_hull.buffer(0.02), "intersects"),
        )

    def on(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the parcels on a grid, and their shapes in its CRS."""
        tree = self._once(grid.crs, lambda: shapely.STRtree(self._parcels.shapes_in(grid.crs)))
        numbers = np.sort(tree.query(shapely.box(*grid.bounds)))
        return numbers, tree.geometries[numbers]

    def within(self, grid: Grid) -> np.ndarray:
        """For each parcel, whether all of it is on the grid."""

        def compute() -> np.ndarray:
            numbers, shapes = self.on(grid)
            inside = np.zeros(self.count, bool)
            inside[numbers] = shapely.covers(shapely.box(*grid.bounds), shapely.envelope(shapes))
            return inside

        return self._once(("within", grid), compute)

    def pixels(self, grid: Grid) -> list[tuple[Window, np.ndarray, np.ndarray]]:
        """The windows that hold parcels, each with its flat pixel numbers and their parcels.

        Tiny or overlapped parcels get a pixel too.
        """

        def in_window(window: Window) -> tuple[Window, np.ndarray, np.ndarray]:
            part = grid.part(window)
            numbers, shapes = self.on(part)
            if not len(numbers):
                return window, numbers, numbers
            pairs, shape = zip(shapes, numbers + 1, strict=True), (part.height, part.width)
            labels = rasterize(pairs, shape, transform=part.transform, dtype="int32").ravel()
            flat = np.flatnonzero(labels)
            x, y = ~part.transform @ shapely.bounds(shapely.point_on_surface(shapes)).T[:2]
            inside = (x >= 0) & (x < part.width) & (y >= 0) & (y < part.height)
            centres = (y.astype(int) * part.width + x.astype(int))[inside]
            return window, np.r_[flat, centres], np.r_[labels[flat] - 1, numbers[inside]]

        pieces = map(in_window, subdivide(grid.window, _PIECE, _PIECE))
        return self._once(("pixels", grid), lambda: [piece for piece in pieces if len(piece[1])])

    def blocks(self, grid: Grid, rows: int, columns: int) -> tuple[Window, list[Block]]:
        """The window around all the parcels on a grid, and the blocks that hold any of them."""

        def compute() -> tuple[Window, list[Block]]:
            numbers, shapes = self.on(grid)
            if not len(numbers):
                return grid.window, []
            metre = 1 / METRES_A_DEGREE if CRS(grid.crs).is_geographic else 1
            parts, owners = shapely.get_parts(shapes, return_index=True)
            boxes = _grown(shapely.bounds(parts), MARGIN * metre)
            whole, tree = grid.window_around(_around(boxes)), shapely.STRtree(shapely.box(*boxes.T))
            found = []
            for number, block in enumerate(subdivide(grid.window, rows, columns)):
                if intersect(block, whole) and len(
                    on_it := tree.query(shapely.box(*grid.part(block).bounds))
                ):
                    near = grid.window_around(_grown(_around(boxes[on_it]), SURROUNDINGS * metre))
                    window = block.intersection(whole).intersection(near)
                    found.append(Block(number, window, numbers[owners[on_it]]))
            return whole, found

        return self._once((grid, rows, columns), compute)

    def _once(self, key: Any, compute: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._known:
                self._known[key] = compute()
            answer: T = self._known[key]
        return answer


def count_cells(shapes: np.ndarray, origin: tuple[float, float], size: Any) -> int:
    """In how many cells of a regular grid the corners of the shapes' boxes lie."""
    corners = _corners(shapely.bounds(shapely.get_parts(shapes)))
    return len(np.unique(np.floor((corners - origin) / size), axis=0))


def _corners(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[:, [x, y]] for x in (0, 2) for y in (1, 3)])


def _around(boxes: np.ndarray) -> Any:
    return np.r_[boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)]


def _grown(boxes: np.ndarray, distance: float) -> Any:
    return boxes + distance * np.array([-1, -1, 1, 1])
