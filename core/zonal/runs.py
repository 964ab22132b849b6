"""Which pixels each parcel holds, as runs along the rows of a grid.

All parcels are scanned at once, each on its own, so overlaps cost nothing and memory follows the
outlines. The arithmetic is that of GDAL's rasteriser on rasterstats' window, step for step, so a
pixel centre that lies exactly on an edge falls on the same side as it does there.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from ..files.parcels import Shapes
from ..imagery.rasters import Grid
from ..threads import in_threads

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

_VERTICES_PER_PASS = 100_000
#: If a shape's bounding box has more pixels than this, its parts are rasterised one by one.
_MAX_BOX_PIXELS = 2**22
_POLYGONAL = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)


class Runs(NamedTuple):
    """Parcel `parcel[n]` holds the columns `start[n]:stop[n]` of row `row[n]`."""

    parcel: Integers
    row: Integers
    start: Integers
    stop: Integers

    def take(self, which: NDArray[Any] | slice) -> "Runs":
        return Runs(*(column[which] for column in self))

    def counts(self, parcels: int) -> Integers:
        """The number of pixels of each parcel."""
        return np.bincount(self.parcel, self.stop - self.start, parcels).astype(np.int64)

    def within(self, grid: Grid) -> "Runs":
        """The parts that lie on the grid."""
        start, stop = self.start.clip(0, None), self.stop.clip(None, grid.width)
        inside = (stop > start) & (self.row >= 0) & (self.row < grid.height)
        return Runs(self.parcel, self.row, start, stop).take(inside)


def concatenate_runs(parts: Iterable[Runs]) -> Runs:
    empty = Runs(*np.empty((4, 0), np.int64))
    return Runs(*(np.concatenate(columns) for columns in zip(empty, *parts, strict=True)))


def ranges(first: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    """`first[0], first[0] + 1, ...` (`counts[0]` of them), then the same from `first[1]`, ..."""
    values = np.repeat((first - (np.cumsum(counts) - counts)).astype(first.dtype), counts)
    values += np.arange(len(values), dtype=first.dtype)
    return values


def polygonal(shapes: Shapes) -> NDArray[np.bool_]:
    return np.isin(shapely.get_type_id(shapes), _POLYGONAL)


def is_point(shapes: Shapes) -> NDArray[np.bool_]:
    """Which shapes are one point. Many files store it as a MultiPoint."""
    return (shapely.get_dimensions(shapes) == 0) & (shapely.get_num_coordinates(shapes) == 1)


def pixels_under(points: Shapes, parcels: Integers, transform: Affine) -> Runs:
    """The pixel under each point, as the only one of the parcel in the same place of `parcels`."""
    column, row = _windows(points, transform)[:, :2].T
    return Runs(parcels, row, column, column + 1)


def scan(shapes: Shapes, transform: Affine, all_touched: bool = False) -> Runs:
    """The pixels of valid shapes, on the unbounded grid of `transform`. None gets no pixel."""
    areas = np.flatnonzero(polygonal(shapes))
    passes = np.cumsum(shapely.get_num_coordinates(shapes[areas])) // _VERTICES_PER_PASS
    points = np.flatnonzero(is_point(shapes))
    others = list(
        np.flatnonzero(~(polygonal(shapes) | is_point(shapes) | shapely.is_missing(shapes)))
    )

    def one_pass(members: Integers) -> tuple[Runs, Integers]:
        """Those polygons' runs, and the polygons that are left to GDAL."""
        corner = _windows(shapes[members], transform)[:, :2]
        edges = _Edges.of(shapes[members], transform, corner)
        runs, doubtful = _interior(edges), members[:0]
        if all_touched:
            outline, doubtful = _outline(edges)
            runs = concatenate_runs([runs, outline])
            runs = _union(runs.take(~np.isin(runs.parcel, doubtful)))
        elif len((horizontal := _horizontal_edges(edges)).row):
            runs = _union(concatenate_runs([runs, horizontal]))
        left, top = corner[runs.parcel].T
        placed = Runs(members[runs.parcel], runs.row + top, runs.start + left, runs.stop + left)
        return placed, members[doubtful]

    groups = np.split(areas, np.flatnonzero(np.diff(passes)) + 1)
    done = in_threads(one_pass, [group for group in groups if len(group)])
    others += [number for _, doubtful in done for number in doubtful]
    from_gdal = [_rasterize_with_gdal(shapes[n], int(n), transform, all_touched) for n in others]
    return concatenate_runs(
        [*(runs for runs, _ in done), *from_gdal, pixels_under(shapes[points], points, transform)]
    )


def _windows(shapes: Shapes, transform: Affine) -> Integers:
    """int[shapes, 4]: the left, top, right and bottom of each shape's window, in pixels."""
    bounds = shapely.bounds(shapes)
    x, y = bounds[:, [0, 0, 2, 2]], bounds[:, [1, 3, 1, 3]]
    if transform.b or transform.d:
        x, y = ~transform @ (x, y)
    else:
        x, y = (x - transform.c) / transform.a, (y - transform.f) / transform.e
    sides = np.floor(x.min(1)), np.floor(y.min(1)), np.ceil(x.max(1)), np.ceil(y.max(1))
    return np.column_stack(sides).astype(np.int64)


@dataclass(frozen=True)
class _Edges:
    """Edges in pixels from their parcel's window, from the upper end (0) to the lower (1)."""

    parcel: Integers
    x0: Floats
    y0: Floats
    x1: Floats
    y1: Floats
    rings: Shapes
    ring: Integers

    @classmethod
    def of(cls, shapes: Shapes, t: Affine, corner: Integers) -> "_Edges":
        parts, owner = shapely.get_parts(shapes, return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        points, ring = shapely.get_coordinates(rings, return_index=True)
        parcel = owner[part][ring]
        x, y = points.T
        if t.b or t.d:
            x, y = np.array(~t @ (x, y)) - corner[parcel].T
        else:
            west, north = t @ corner.T
            x, y = (-west / t.a)[parcel] + x * (1 / t.a), (-north / t.e)[parcel] + y * (1 / t.e)
        first = np.flatnonzero(ring[1:] == ring[:-1])
        rising = y[first] > y[first + 1]
        upper, lower = first + rising, first + ~rising
        return cls(parcel[first], x[upper], y[upper], x[lower], y[lower], rings, ring[first])

    def x_at(self, edge: Integers, y: Floats) -> Floats:
        x0, y0 = self.x0[edge], self.y0[edge]
        return np.asarray((y - y0) * (self.x1[edge] - x0) / (self.y1[edge] - y0) + x0)


def _floor(values: Floats) -> Integers:
    return np.floor(values).astype(np.int64)


def _interior(edges: _Edges) -> Runs:
    """The pixels whose centres are inside, by the even-odd rule along each row."""
    first = -_floor(0.5 - edges.y0)
    counts = -_floor(0.5 - edges.y1) - first
    edge = np.repeat(np.arange(len(first)), counts)
    row = ranges(first, counts)
    column = _floor(edges.x_at(edge, row + 0.5) + 0.5)
    if not len(row):
        return concatenate_runs([])
    rows, columns = int(row.max()) + 1, int(column.max()) + 1
    key = np.sort((edges.parcel[edge] * rows + row) * columns + column)
    line, start = np.divmod(key[::2], columns)
    runs = Runs(line // rows, line % rows, start, start + key[1::2] - key[::2])
    return runs.take(runs.stop > runs.start)


def _horizontal_edges(edges: _Edges) -> Runs:
    """Horizontal edges through pixel centres. GDAL keeps those at the bottom of a ring."""
    edge = np.flatnonzero((edges.y0 == edges.y1) & (edges.y0 % 1 == 0.5))
    x0, x1 = edges.x0[edge], edges.x1[edge]
    ring, place = np.unique(edges.ring[edge], return_inverse=True)
    westward = (x0 > x1) != shapely.is_ccw(edges.rings[ring])[place]
    start, stop = _floor(np.minimum(x0, x1) + 0.5), _floor(np.maximum(x0, x1) + 0.5)
    runs = Runs(edges.parcel[edge], _floor(edges.y0[edge]), start, stop)
    return runs.take(westward & (stop > start))


def _outline(edges: _Edges) -> tuple[Runs, Integers]:
    """The pixels that edges pass through, and the parcels for which GDAL's tolerances decide."""
    first = _floor(edges.y0)
    counts = _floor(edges.y1) - first + 1
    edge = np.repeat(np.arange(len(first)), counts)
    row = ranges(first, counts)
    enter, leave = edges.x0[edge], edges.x1[edge]
    crossing = np.flatnonzero(row > first[edge])
    enter[crossing] = leave[crossing - 1] = edges.x_at(edge[crossing], row[crossing] + 0.0)
    start, stop = _floor(np.minimum(enter, leave)), _floor(np.maximum(enter, leave)) + 1

    def on_line(values: Floats, tolerance: float) -> NDArray[np.bool_]:
        return np.asarray(np.abs(values - np.rint(values)) < tolerance)

    doubtful = np.zeros(len(first), bool)
    for one, other in ((edges.x0, edges.x1), (edges.y0, edges.y1)):
        doubtful |= on_line(one, 2e-4) | on_line(other, 2e-4)
        doubtful |= (np.abs(one - other) < 0.011) & (np.floor(one) != np.floor(other))
    doubtful[edge[on_line(enter, 1e-6)]] = True
    return Runs(edges.parcel[edge], row, start, stop), np.unique(edges.parcel[doubtful])


def _union(runs: Runs) -> Runs:
    """Runs in order, with those that overlap merged."""
    if not len(runs.row):
        return runs
    rows, columns = int(runs.row.max()) + 1, int(runs.stop.max()) + 1
    base = (runs.parcel * rows + runs.row) * columns
    start, stop = np.sort(base + runs.start), np.sort(base + runs.stop)
    opens = np.append(True, start[1:] > stop[:-1])
    start, stop = start[opens], stop[np.roll(opens, -1)]
    line, column = np.divmod(start, columns)
    return Runs(*np.divmod(line, rows), column, column + stop - start)


def _rasterize_with_gdal(shape: Any, parcel: int, transform: Affine, all_touched: bool) -> Runs:
    """One shape through GDAL's own rasteriser. A point takes the pixel under it."""
    from rasterio.features import rasterize

    parts = np.array([shape])
    corner, end = _windows(parts, transform).reshape(2, 2)
    if (
        shape.geom_type in ("MultiPoint", "GeometryCollection")
        or np.prod(end - corner) > _MAX_BOX_PIXELS
    ):
        parts = shapely.get_parts(shapely.get_parts(shape))
    found = []
    for part, (left, top, right, bottom) in zip(parts, _windows(parts, transform), strict=True):
        size = max(bottom - top, 1), max(right - left, 1)
        held = np.ones(size, np.int8)
        if part.geom_type != "Point":
            place = transform @ Affine.translation(left, top)
            held = rasterize([part], size, transform=place, all_touched=all_touched, dtype="uint8")
        row, column = np.nonzero(np.diff(held, prepend=0, append=0))
        row, column = row + (top - corner[1]), column + (left - corner[0])
        found.append(Runs(np.full(len(row) // 2, parcel), row[::2], column[::2], column[1::2]))
    runs = _union(concatenate_runs(found))
    return Runs(runs.parcel, runs.row + corner[1], runs.start + corner[0], runs.stop + corner[0])
