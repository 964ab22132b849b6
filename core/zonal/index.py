"""The pixel index: where each parcel's pixels lie in the blocks of a raster.

It is built once per grid and serves every band and date. A band is then read tile by tile, each
block once. Parcels inside one tile are reduced straight away; the pixels of the few that span
several are set aside and reduced at the end, so memory does not follow the size of the raster.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..imagery.rasters import Grid
from .runs import Integers, Runs, ranges
from .statistics import Batch

Key = TypeVar("Key")

#: A tile of this side fits the processor's cache, and is large enough to hide Python's overhead.
_TILE_SIDE = 512
#: A file whose blocks are wider than this is read in strips of `_STRIP_ROWS` rows.
_MAX_BLOCK_SIDE = 2048
_STRIP_ROWS = 128
#: Neighbouring blocks are read together if at least this share of them hold parcels.
_MIN_DENSITY = 0.75


@dataclass(frozen=True)
class Tile:
    """A window to read. `offsets` lists the pixels of `batch`, then those of spanning parcels."""

    window: Window
    offsets: NDArray[np.int32]
    batch: Batch
    aside: slice  # where the spanning parcels' pixels go in the buffer that collects them


@dataclass(frozen=True)
class PixelIndex:
    """The tiles to read, and the parcels that span several, with their places in the buffer."""

    tiles: list[Tile]
    spanning: list[tuple[Batch, NDArray[np.integer]]]

    @classmethod
    def build(cls, runs: Runs, grid: Grid, block: tuple[int, int]) -> "PixelIndex":
        """Index the runs that lie on a grid whose files have blocks of that shape."""
        runs = runs.within(grid)
        if not len(runs.row):
            return cls([], [])
        runs, tile = _split_at_tiles(runs, _tile_shape(runs, grid, block), grid)
        some_tile = np.zeros(runs.parcel.max() + 1, np.int64)
        some_tile[runs.parcel] = tile
        spans = np.zeros(len(some_tile), bool)
        spans[runs.parcel[some_tile[runs.parcel] != tile]] = True
        order = np.argsort((tile * 2 + spans[runs.parcel]) * len(spans) + runs.parcel, stable=True)
        runs, tile = runs.take(order), tile[order]

        tiles, end = [], 0
        for first, last in pairwise([*_group_starts(tile), len(tile)]):
            part = runs.take(slice(first, last))
            left, top = int(part.start.min()), int(part.row.min())
            window = Window(left, top, int(part.stop.max()) - left, int(part.row.max()) + 1 - top)
            starts = ((part.row - top) * window.width + part.start - left).astype(np.int32)
            offsets = ranges(starts, part.stop - part.start)
            batch = _batch(part.take(~spans[part.parcel]))
            aside = slice(end, end := end + len(offsets) - int(batch.counts.sum()))
            tiles.append(Tile(window, offsets, batch, aside))
        return cls(tiles, list(_spanning_batches(runs.take(spans[runs.parcel]))))

    def gather(
        self, read: Callable[[Window, NDArray[np.intp]], dict[Key, NDArray[Any]]]
    ) -> Iterator[tuple[Batch, dict[Key, NDArray[Any]]]]:
        """Every parcel's pixels, once, in batches.

        `read(window, offsets)` gives each layer's values at those flat offsets of the window.
        A layer that it leaves out is absent from that tile's batch, and 0 in the later ones.
        """
        aside: dict[Key, NDArray[Any]] = {}
        for tile in self.tiles:
            layers = read(tile.window, tile.offsets.astype(np.intp))
            inner = len(tile.offsets) - (tile.aside.stop - tile.aside.start)
            for key, values in layers.items():
                if key not in aside:
                    aside[key] = np.zeros(self.tiles[-1].aside.stop, values.dtype)
                aside[key][tile.aside] = values[inner:]
            if inner:
                yield tile.batch, {key: values[:inner] for key, values in layers.items()}
        for batch, places in self.spanning:
            places = places.astype(np.intp)
            yield batch, {key: values.take(places) for key, values in aside.items()}


def _group_starts(values: Integers) -> NDArray[np.intp]:
    """The positions at which a new value begins."""
    return np.flatnonzero(np.diff(values, prepend=-1))


def _batch(runs: Runs) -> Batch:
    firsts = _group_starts(runs.parcel)
    return Batch(runs.parcel[firsts], np.add.reduceat(runs.stop - runs.start, firsts))


def _tile_shape(runs: Runs, grid: Grid, block: tuple[int, int]) -> tuple[int, int]:
    """Several blocks where parcels fill them, single blocks where parcels are scattered."""
    rows, columns = block
    if rows * columns > _MAX_BLOCK_SIDE**2:  # one block for the whole file: GDAL keeps it decoded
        return _STRIP_ROWS, grid.width
    wanted = _STRIP_ROWS if columns >= grid.width > _MAX_BLOCK_SIDE else _TILE_SIDE
    group = rows * max(wanted // rows, 1), columns * max(_TILE_SIDE // columns, 1)
    blocks, groups = (
        np.count_nonzero(np.bincount(_tile_of(runs.row, runs.start, shape, grid)))
        for shape in (block, group)
    )
    in_group = -(-min(group[0], grid.height) // rows) * -(-min(group[1], grid.width) // columns)
    return group if blocks >= _MIN_DENSITY * groups * in_group else block


def _tile_of(row: Integers, column: Integers, shape: tuple[int, int], grid: Grid) -> Integers:
    return row // shape[0] * -(-grid.width // shape[1]) + column // shape[1]


def _split_at_tiles(runs: Runs, shape: tuple[int, int], grid: Grid) -> tuple[Runs, Integers]:
    """The runs cut at the borders of tiles, and the tile of each."""
    width = shape[1]
    first = runs.start // width
    pieces = (runs.stop - 1) // width - first + 1
    left = ranges(first, pieces) * width
    parcel, row, start, stop = (np.repeat(column, pieces) for column in runs)
    runs = Runs(parcel, row, np.maximum(start, left), np.minimum(stop, left + width))
    return runs, _tile_of(row, left, shape, grid)


def _spanning_batches(runs: Runs) -> Iterator[tuple[Batch, NDArray[np.integer]]]:
    """Group the spanning parcels into batches of a tile's size. `runs` is in buffer order."""
    lengths = runs.stop - runs.start
    kind = np.int32 if lengths.sum() < 2**31 else np.int64
    order = np.argsort(runs.parcel, stable=True)
    places = (np.cumsum(lengths) - lengths).astype(kind)[order]
    runs, lengths = runs.take(order), lengths[order]
    firsts = _group_starts(runs.parcel)
    before = (np.cumsum(lengths) - lengths)[firsts]
    for first, last in pairwise([*firsts[_group_starts(before // _TILE_SIDE**2)], len(lengths)]):
        part = slice(first, last)
        yield _batch(runs.take(part)), ranges(places[part], lengths[part])
