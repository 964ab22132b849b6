"""Parcels on a raster's grid: reprojected, trimmed and indexed once for all its files."""

import hashlib
import threading
from functools import cached_property
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from pyproj import CRS

from ..files.parcels import LON_LAT, Shapes, only, reproject, transformer
from ..imagery.rasters import Band, Grid
from ..workers import in_parts
from .index import PixelIndex
from .probes import Probes
from .runs import Runs, concatenate_runs, is_point, pixels_under, scan

#: A parcel that spans more pixels than this has a misplaced vertex, and is not measured.
_MAX_SPAN = 2**22


class Zones:
    """The parcels' shapes and how their pixels are chosen. Threads share it; it can be pickled.

    `buffer` metres are trimmed from each edge, unless that leaves fewer than `min_pixels` pixels.
    A point stands for the pixel under it, whatever the buffer.
    With `crs` empty, shapes and rasters are taken to share one unnamed system.
    """

    def __init__(
        self,
        shapes: Shapes,
        crs: str,
        buffer: float,
        min_pixels: int = 0,
        all_touched: bool = False,
    ) -> None:
        self.shapes, self.crs = shapes, crs
        self.buffer, self.min_pixels, self.all_touched = abs(buffer), min_pixels, all_touched
        self._bounds = shapely.bounds(shapes)
        self._lock = threading.Lock()
        self._placed: ZonesOnGrid | None = None
        self._outlines: tuple[tuple[str, bytes], Shapes, Shapes] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Zones, (self.shapes, self.crs, self.buffer, self.min_pixels, self.all_touched)

    def __len__(self) -> int:
        return len(self.shapes)

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes with any shape, with their order, and with the settings."""
        digest = hashlib.sha256(repr(self.__reduce__()[1][1:]).encode())
        for wkb in shapely.to_wkb(self.shapes):
            digest.update(wkb or b"\xff")
        return digest.hexdigest()

    def on(self, grid: Grid) -> "ZonesOnGrid":
        """The parcels on that grid. Only the last grid is kept, so visit files grid by grid."""
        with self._lock:
            if self._placed is None or self._placed.grid != grid:
                self._placed = None
                self._placed = self._place(grid)
            return self._placed

    def near(self, grid: Grid) -> NDArray[np.intp]:
        """The parcels whose boxes may reach the grid."""
        box = np.array(grid.bounds)
        if grid.crs != self.crs:
            box = np.array(transformer(grid.crs, self.crs).transform_bounds(*box))
            regional = CRS(grid.crs).is_projected and np.ptp(grid.bounds[::2]) < 1e6
            if not (regional and np.isfinite(box).all() and box[0] < box[2]):
                return np.flatnonzero(~shapely.is_missing(self.shapes))
            box += np.array([-1, -1, 1, 1]) * (box[2] - box[0]) / 50
        low, high = self._bounds[:, :2], self._bounds[:, 2:]
        return np.flatnonzero(((high >= box[:2]) & (low <= box[2:])).all(axis=1))

    def _place(self, grid: Grid) -> "ZonesOnGrid":
        near = self.near(grid)
        key = grid.crs, near.tobytes()
        if self._outlines is None or self._outlines[0] != key:
            whole = self.shapes[near]
            if grid.crs != self.crs:
                whole = reproject(whole, self.crs, grid.crs)
            trimmed = np.where(is_point(whole), whole, _inner_buffer(whole, grid.crs, self.buffer))
            self._outlines = key, whole, trimmed
        _, whole, trimmed = self._outlines
        reach = _overlaps_grid(whole, grid)
        near, whole, trimmed = near[reach], whole[reach], trimmed[reach]
        runs = scan(trimmed, grid.transform, self.all_touched)
        narrow = (runs.counts(len(near)) < self.min_pixels) & (self.buffer > 0) & ~is_point(whole)
        if narrow.any():
            again = scan(only(whole, narrow), grid.transform, self.all_touched)
            runs = concatenate_runs([runs.take(~narrow[runs.parcel]), again])
        return ZonesOnGrid(grid, near, np.where(narrow, whole, trimmed), narrow, runs)


class ZonesOnGrid:
    """The parcels that reach one grid, numbered from 0; `members` has their rows in the layer."""

    def __init__(
        self,
        grid: Grid,
        members: NDArray[np.intp],
        shapes: Shapes,
        narrow: NDArray[np.bool_],
        runs: Runs,
    ) -> None:
        self.grid, self.members, self.narrow = grid, members, narrow
        self.sizes = runs.counts(len(members))  # pixels, with those beyond the grid's edge
        self.is_point = is_point(shapes)
        self._shapes, self.runs = shapes, runs
        self._indexes: dict[tuple[Grid, tuple[int, int]], PixelIndex] = {}
        self._probes: Probes | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.members)

    def index(self, band: Band) -> PixelIndex:
        """The index for a band on this grid, or on another one of the same scene."""
        key = band.grid, band.block
        with self._lock:
            if key not in self._indexes:
                runs = self.runs if band.grid == self.grid else self._runs_on(band.grid)
                self._indexes[key] = PixelIndex.build(runs, *key)
            return self._indexes[key]

    def probes(self) -> Probes:
        with self._lock:
            self._probes = self._probes or Probes(self.runs, self.sizes)
            return self._probes

    def _runs_on(self, grid: Grid) -> Runs:
        """On a coarser grid, a parcel without any pixel centre takes the one under its middle."""
        shapes = self._shapes
        if grid.crs != self.grid.crs:
            shapes = reproject(shapes, self.grid.crs, grid.crs)
        runs = scan(shapes, grid.transform).within(grid)
        empty = np.flatnonzero((runs.counts(len(self)) == 0) & ~shapely.is_missing(shapes))
        inner_points = shapely.point_on_surface(shapes[empty])
        return concatenate_runs([runs, pixels_under(inner_points, empty, grid.transform)])


def _overlaps_grid(shapes: Shapes, grid: Grid) -> NDArray[np.bool_]:
    bounds, box = shapely.bounds(shapes), np.array(grid.bounds)
    reach = ((bounds[:, 2:] >= box[:2]) & (bounds[:, :2] <= box[2:])).all(axis=1)
    span = (bounds[:, 2:] - bounds[:, :2]).max(axis=1, initial=0) / np.sqrt(grid.pixel_area)
    return np.asarray(reach & (span < _MAX_SPAN))


def _inner_buffer(shapes: Shapes, crs: str, metres: float) -> Shapes:
    """Shrink the shapes by `metres` on the ground. A shape that vanishes becomes None."""
    if not metres:
        return shapes
    system = CRS(crs) if crs else None
    if system is None or system.utm_zone:
        trimmed = in_parts(lambda part: shapely.buffer(part, -metres, quad_segs=16), shapes)
        return only(trimmed, ~shapely.is_empty(trimmed))
    west = shapely.bounds(reproject(shapely.centroid(shapes), crs, LON_LAT))[:, 0]
    zones = (west + 180) // 6 % 60
    trimmed = np.full(len(shapes), None)
    for zone in np.unique(zones[~np.isnan(zones)]):
        utm = f"EPSG:{32601 + int(zone)}"
        local = _inner_buffer(reproject(shapes[zones == zone], crs, utm), utm, metres)
        trimmed[zones == zone] = reproject(local, utm, crs)
    return trimmed
