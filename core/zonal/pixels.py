"""The NDVI of every pixel of some parcels, on every date.

Each parcel keeps the pixels of one grid. Scenes on another grid, such as a neighbouring tile, are
read at the centres of those pixels. Parcels are read in groups, so memory does not follow their
number.
"""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.parcels import only, transformer
from ..imagery.clouds import CLEAR, NO_DATA, pixel_states
from ..imagery.rasters import Band, Grid, Reader, UnreadableRasterError
from ..imagery.scene import Scene
from ..imagery.variables import parse_variables
from ..jobs.imagery import CloudMasking
from ..terms.language import tr
from ..workers import run_tasks
from .index import PixelIndex
from .probes import MISSING, in_hundredths
from .runs import Integers, Runs, ranges
from .scenes import pixel_values
from .zones import Zones

CLOUDY = MISSING + 1  # The scene has data there, but does not show the ground.
_NDVI = parse_variables(["NDVI"])[0]
_MAX_PIXELS, _MAX_VALUES = 1_000_000, 200_000_000  # of a group


@dataclass(frozen=True)
class ParcelPixels:
    """The pixels of a group of parcels. Its parcel n has those of `starts[n]:starts[n + 1]`."""

    grid: Grid
    members: Integers  # the parcels' rows in the layer
    starts: Integers
    row: Integers
    column: Integers
    dates: NDArray[np.datetime64]
    ndvi: NDArray[np.int8]  # [dates, pixels] in hundredths, or `CLOUDY`, or `MISSING`


@dataclass
class PixelReader:
    """Reads groups of parcels from the scenes that can give NDVI."""

    scenes: Sequence[Scene]
    masking: CloudMasking
    feedback: Feedback
    _unreadable: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        held = sorted({name for scene in self.scenes for name in scene.bands})
        usable = [scene for scene in self.scenes if _NDVI.needs(scene.bands)]
        if not usable:
            raise ParcelCropError("no_scene_has_ndvi", held=listing(held, 14))
        self.scenes = sorted(usable, key=lambda scene: repr(_band(scene).grid))

    def groups(self, zones: Zones) -> Iterator[tuple[Grid, Integers, Runs]]:
        """Each parcel that reaches a scene once: its grid, and the rows and runs of its group."""
        grids = Counter(_band(scene).grid for scene in self.scenes)
        most = min(_MAX_PIXELS, _MAX_VALUES // len({scene.date for scene in self.scenes}))
        left = ~shapely.is_missing(zones.shapes)
        for grid in sorted(grids, key=lambda grid: (grid.pixel_area, -grids[grid])):
            if not left.any():
                return
            some = Zones(only(zones.shapes, left), zones.crs, zones.buffer, zones.min_pixels)
            placed = some.on(grid)
            left[placed.members] = False
            runs, top = placed.runs, np.zeros(len(placed), np.int64)
            top[runs.parcel] = runs.row
            # Parcels are grouped from north to south, so that few blocks are decoded twice.
            order = np.argsort(top, stable=True)
            runs = runs._replace(parcel=np.argsort(order)[runs.parcel])
            runs = runs.take(np.argsort(runs.parcel, stable=True))
            group = np.cumsum(placed.sizes[order]) // most
            for number in np.unique(group):
                first, last = np.searchsorted(group, [number, number + 1])
                part = runs.take(slice(*np.searchsorted(runs.parcel, [first, last])))
                yield (
                    grid,
                    placed.members[order[first:last]],
                    part._replace(parcel=part.parcel - first),
                )

    def read(self, grid: Grid, members: Integers, runs: Runs, feedback: Feedback) -> ParcelPixels:
        """Where several scenes show a pixel on one date, its highest NDVI is used."""
        widths = runs.stop - runs.start
        centres = _Centres(grid, np.repeat(runs.row, widths), ranges(runs.start, widths))
        dates, places = np.unique(
            np.array([scene.date for scene in self.scenes], "datetime64[D]"), return_inverse=True
        )
        ndvi = np.full((len(dates), len(centres.row)), MISSING, np.int8)
        tasks = run_tasks(_read_scene, (centres, self.masking), self.scenes)
        for done, (number, values) in enumerate(tasks, 1):
            if not isinstance(values, str):
                np.maximum(ndvi[places[number]], values, out=ndvi[places[number]])
            elif (name := self.scenes[number].name) not in self._unreadable:
                self._unreadable.add(name)
                self.feedback.warn(
                    tr("The scene {name} is skipped: {rows}", name=name, rows=values)
                )
                if len(self._unreadable) == len(self.scenes):
                    raise ParcelCropError("no_scene_readable", error=values)
            feedback.progress(done / len(self.scenes))
        starts = np.append(0, np.cumsum(runs.counts(len(members))))
        return ParcelPixels(grid, members, starts, centres.row, centres.column, dates, ndvi)


class _Centres:
    """Some pixels of one grid, and where they lie on the grid that was last asked for."""

    def __init__(self, grid: Grid, row: Integers, column: Integers) -> None:
        self.grid, self.row, self.column = grid, row, column
        self._lock = threading.Lock()
        self._last: tuple[tuple[Grid, tuple[int, int]], PixelIndex] | None = None

    def index(self, band: Band) -> PixelIndex:
        """An index in which each pixel counts as a parcel."""
        key = band.grid, band.block
        with self._lock:
            if self._last is None or self._last[0] != key:
                self._last = key, PixelIndex.build(self._runs_on(band.grid), *key)
            return self._last[1]

    def _runs_on(self, grid: Grid) -> Runs:
        row, column = self.row, self.column
        if grid != self.grid:
            x, y = self.grid.transform @ (column + 0.5, row + 0.5)
            if grid.crs != self.grid.crs:
                x, y = transformer(self.grid.crs, grid.crs).transform(x, y)
            with np.errstate(invalid="ignore"):  # a place that the other CRS cannot hold
                place = np.nan_to_num(~grid.transform @ (x, y), nan=-1, posinf=-1, neginf=-1)
            column, row = np.floor(place).astype(np.int64)
        return Runs(np.arange(len(row)), row, column, column + 1)


def _band(scene: Scene) -> Band:
    """The finest of the bands that give the scene's NDVI."""
    bands = (scene.bands[name] for name in _NDVI.needs(scene.bands) or ())
    return min(bands, key=lambda band: band.grid.pixel_area)


def _read_scene(shared: tuple[_Centres, CloudMasking], scene: Scene) -> NDArray[np.int8] | str:
    """The scene's NDVI at those pixels, or why it is unreadable."""
    (centres, masking), band = shared, _band(scene)
    found = np.full(len(centres.row), MISSING, np.int8)

    def read(window: Window, offsets: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        states = pixel_states(scene, reader, band.grid, window, masking).take(offsets)
        values = np.where(states == NO_DATA, np.int8(MISSING), np.int8(CLOUDY))
        if (clear := states == CLEAR).any():
            ndvi = pixel_values(
                _NDVI,
                scene,
                lambda name: reader.read(scene.bands[name], band.grid, window).take(offsets[clear]),
            )
            values[clear] = in_hundredths(ndvi)
        return {"NDVI": values}

    try:
        with Reader() as reader:
            for batch, layers in centres.index(band).gather(read):
                found[batch.parcels] = layers["NDVI"]
    except UnreadableRasterError as error:
        return str(error)
    return found
