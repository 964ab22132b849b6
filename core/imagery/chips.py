"""Image chips: small square pictures of a parcel and its surroundings."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import shapely
from affine import Affine
from rasterio.io import MemoryFile
from rasterio.windows import Window

from ..errors import ParcelCropError, listing
from ..files.parcels import reproject
from ..terms.picture_dates import spread
from .clouds import pixel_metres
from .colours import INFRARED, TRUE_COLOUR, bands_for, brightness
from .rasters import Band, Grid, Reader
from .scene import Scene

_MARGIN = 1.5  # A chip is this many times as wide as its parcel, within the limits below.
_MIN_METRES, _MAX_METRES = 300, 10_000
_MAX_PIXELS = 96  # a side; a larger chip is thinned, which keeps a file of many sheets small


@dataclass(frozen=True)
class Chip:
    """`outline` holds the parcel's rings, as points from 0 to 1 from the top left corner."""

    date: datetime.date
    png: bytes
    outline: list[list[list[float]]]


@dataclass(frozen=True)
class _View:
    """A parcel on one grid of scenes. It is the same on every date."""

    shape: Any
    scene_grid: Grid

    @cached_property
    def grid(self) -> Grid:
        return _square_around(self.shape, self.scene_grid)

    @cached_property
    def outline(self) -> list[list[list[float]]]:
        return _rings(self.shape, self.grid)


Place = dict[Grid, _View]
"""A parcel on each grid that holds its centre."""


class Chips:
    """Cuts chips from the scenes of one period. Clouds are not masked: a reader can see them."""

    def __init__(self, scenes: Sequence[Scene], period: str = "") -> None:
        """`period` is the first and last ISO date, with a slash between them."""
        first, _, last = period.partition("/")
        during = [scene for scene in scenes if first <= str(scene.date) <= (last or "9999")]
        if not during:
            dates = listing(sorted({scene.date for scene in scenes}), 3)
            raise ParcelCropError("scenes_of_other_period", first=first, last=last, dates=dates)
        #: The kinds of picture that the scenes have the bands for.
        self.colours = [
            colours
            for colours in (TRUE_COLOUR, INFRARED)
            if any(bands_for(colours, scene.bands) for scene in during)
        ]
        if not self.colours:
            raise ParcelCropError("pictures_need_bands", held=listing(during[0].bands))
        self._scenes: dict[int, list[Scene]] = defaultdict(list)
        for scene in during:
            if any(bands_for(colours, scene.bands) for colours in self.colours):
                self._scenes[scene.date.toordinal()].append(scene)
        self._boxes = {scene.grid: shapely.box(*scene.grid.bounds) for scene in during}

    def place(self, shapes: np.ndarray, crs: Any) -> list[Place]:
        """Find each shape in the scenes."""
        moved = {to: reproject(shapes, crs, to) for to in {grid.crs for grid in self._boxes}}
        centres = {to: shapely.centroid(found) for to, found in moved.items()}
        places: list[Place] = [{} for _ in shapes]
        for grid, box in self._boxes.items():
            for row in np.flatnonzero(shapely.intersects(box, centres[grid.crs])):
                places[row][grid] = _View(moved[grid.crs][row], grid)
        return places

    def days(self, place: Place, wanted: Sequence[int]) -> dict[int, int]:
        """Days that have a scene of this place, each with the wanted day that is nearest to it.

        Without wanted days, they are spread over the period.
        """
        held = sorted(day for day, on in self._scenes.items() if any(s.grid in place for s in on))
        found: dict[int, int] = {}
        for day in (wanted or spread(held)) if held else ():
            nearest = min(held, key=lambda other: abs(other - day))
            if nearest == day or nearest not in found:
                found[nearest] = day
        return found

    def cut(self, place: Place, day: int, kinds: Sequence[str], reader: Reader) -> dict[str, Chip]:
        """A day's chip of each kind that has data. Later scenes fill what earlier ones lack."""
        scenes = [scene for scene in self._scenes[day] if scene.grid in place]
        view = place[scenes[0].grid]
        grid, chips = view.grid, {}

        @cache
        def read(band: Band) -> np.ndarray:
            return band.values(reader.read(band, grid, grid.window))

        for colours in kinds:
            picture = np.zeros((3, grid.height, grid.width), np.uint8)
            for scene in scenes:
                if (names := bands_for(colours, scene.bands)) and not picture.all():
                    values = np.stack([read(scene.bands[name]) for name in names])
                    np.copyto(picture, brightness(names, values), where=picture == 0)
            if picture.any():
                date = datetime.date.fromordinal(day)
                chips[colours] = Chip(date, _png(picture, grid), view.outline)
        return chips


def _square_around(shape: Any, grid: Grid) -> Grid:
    """A square on the ground, made of the grid's own pixels or of every few of them."""
    west, south, east, north = shape.bounds
    columns, rows = ~grid.transform @ np.meshgrid([west, east], [south, north])
    high, wide = pixel_metres(grid)
    side = _MARGIN * max(np.ptp(columns) * wide, np.ptp(rows) * high)
    side = np.clip(side, _MIN_METRES, _MAX_METRES)
    width, height = max(1, round(side / wide)), max(1, round(side / high))
    left, top = round(columns.mean() - width / 2), round(rows.mean() - height / 2)
    part = grid.part(Window(left, top, width, height))
    across, down = min(width, _MAX_PIXELS), min(height, _MAX_PIXELS)
    return Grid(
        grid.crs, part.transform @ Affine.scale(width / across, height / down), across, down
    )


def _rings(shape: Any, grid: Grid) -> list[list[list[float]]]:
    move = Affine.scale(1 / grid.width, 1 / grid.height) @ ~grid.transform
    moved = shapely.transform(shape, lambda xy: np.column_stack(move @ tuple(xy.T)))
    if shapely.get_dimensions(moved) < 2:  # A survey point is shown as a small ring.
        moved = moved.buffer(0.03)
    rings = shapely.get_rings(shapely.get_parts(moved.simplify(0.002)))
    return [shapely.get_coordinates(ring).round(3).tolist() for ring in rings]


def _png(picture: np.ndarray, grid: Grid) -> bytes:
    size = {"width": grid.width, "height": grid.height, "transform": grid.transform}
    with MemoryFile() as memory:
        with memory.open(driver="PNG", count=3, dtype="uint8", nodata=0, **size) as file:
            file.write(picture)
        return bytes(memory.read())
