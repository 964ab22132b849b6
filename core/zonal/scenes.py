"""Measure the parcels in one scene. The mask is read first, then only the clear blocks."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..imagery.clouds import CLEAR, NO_DATA, pixel_states
from ..imagery.rasters import Band, Reader, UnreadableRasterError
from ..imagery.scene import Scene
from ..imagery.variables import Variable
from ..jobs.imagery import CloudMasking
from .probes import MISSING, PROBES, in_hundredths
from .statistics import Batch, Pixels, count_flagged, select_pixels
from .zones import Zones, ZonesOnGrid

_STATE = "state"  # the key of the pixels' cloud states among the bands that were read


@dataclass(frozen=True)
class Recipe:
    """What is measured in every scene: a column per variable and statistic."""

    columns: tuple[tuple[Variable, str], ...]
    clear_share: float  # A date counts if this share of the parcel's pixels with data is clear.
    masking: CloudMasking

    @property
    def row(self) -> np.dtype[np.void]:
        """A parcel's result. `pixels` is 0, and `values` NaN, where the date does not count.

        `seen` says that the scene has data there, cloudy or not; `small` that the parcel holds
        too few pixels; `narrow` that it lost its buffer. `probes` is the NDVI of its probes.
        """
        flags = [(name, "?") for name in ("seen", "small", "narrow")]
        values = ("values", "f4", (len(self.columns),))
        probes = ("probes", "i1", (PROBES,))
        return np.dtype([("parcel", "i4"), ("pixels", "i4"), values, *flags, probes], align=True)


def measure_scene(shared: tuple[Zones, Recipe], scene: Scene) -> NDArray[np.void] | str:
    """A `Recipe.row` for each parcel that reaches the scene, in order, or why it is unreadable."""
    zones, recipe = shared
    placed = zones.on(scene.grid)
    try:
        with Reader() as reader:
            rows = _Measurement(scene, placed, recipe, reader).rows()
    except UnreadableRasterError as error:
        return str(error)
    rows["parcel"], rows["narrow"] = placed.members, placed.narrow
    rows["small"] = (placed.sizes < zones.min_pixels) & ~placed.is_point
    return rows


def pixel_values(
    variable: Variable, scene: Scene, numbers: Callable[[str], NDArray[Any]]
) -> NDArray[np.float32]:
    """A variable in some pixels, from a function that gives a band's stored numbers there."""
    bands = {
        name: scene.bands[name].values(numbers(name)) for name in variable.needs(scene.bands) or ()
    }
    return bands[variable.name] if variable.name in bands else variable.compute(bands)


class _Measurement:
    """The measurement of one scene.

    Each variable is reduced on the grid of its finest band. The scene's finest grid decides for
    which parcels the date counts.
    """

    def __init__(self, scene: Scene, placed: ZonesOnGrid, recipe: Recipe, reader: Reader) -> None:
        self.scene, self.placed, self.recipe, self.reader = scene, placed, recipe, reader
        self.with_data = np.zeros(len(placed), np.int64)
        self.clear = np.zeros(len(placed), np.int64)
        self.pixels = np.zeros(len(placed), np.int64)
        self.values = np.full((len(recipe.columns), len(placed)), np.nan, np.float32)
        self.probes = np.full(len(placed) * PROBES, MISSING, np.int8)
        self.statistics: dict[Variable, list[tuple[int, str]]] = defaultdict(list)
        for column, (variable, statistic) in enumerate(recipe.columns):
            self.statistics[variable].append((column, statistic))

    def rows(self) -> NDArray[np.void]:
        finest = self.scene.finest
        passes: dict[Any, tuple[Band, list[Variable]]] = {finest.grid: (finest, [])}
        for variable in self.statistics:
            if names := variable.needs(self.scene.bands):
                band = min((self.scene.bands[n] for n in names), key=lambda b: b.grid.pixel_area)
                passes.setdefault(band.grid, (band, []))[1].append(variable)
        for band, variables in passes.values():
            if band is finest or self.pixels.any():
                self._measure(band, variables, is_finest=band is finest)
        counted = (self.pixels > 0) & ~np.isnan(self.values).all(axis=0)
        rows = np.zeros(len(self.placed), self.recipe.row)
        rows["pixels"] = self.pixels * counted
        rows["values"] = np.where(counted, self.values, np.nan).T
        rows["probes"] = self.probes.reshape(-1, PROBES)
        rows["seen"] = counted | (self.with_data > self.clear)
        return rows

    def _measure(self, band: Band, variables: Sequence[Variable], is_finest: bool) -> None:
        scene, reader, grid = self.scene, self.reader, band.grid
        names = sorted({name for v in variables for name in v.needs(scene.bands) or ()})

        ndvi = next((v for v in variables if v.name == "NDVI" and is_finest), None)

        def read(window: Window, offsets: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
            states = pixel_states(scene, reader, grid, window, self.recipe.masking)
            layers = {_STATE: states.take(offsets)}
            if (layers[_STATE] == CLEAR).any():
                numbers = {name: reader.read(scene.bands[name], grid, window) for name in names}
                layers |= {name: band.take(offsets) for name, band in numbers.items()}
                if ndvi:
                    self._probe(ndvi, window, states, numbers)
            return layers

        for whole, layers in self.placed.index(band).gather(read):
            state = layers.pop(_STATE)
            clear = state == CLEAR
            if is_finest:
                self._count_clear(whole, state, clear)
            counts = (self.clear if is_finest else self.pixels)[whole.parcels]
            usable = (counts > 0) & self._mostly_clear(whole.parcels)
            if not usable.all():
                clear &= np.repeat(usable, whole.counts)
            batch, kept = select_pixels(whole, clear)
            if is_finest and not variables:
                self.pixels[batch.parcels] = batch.counts
            if len(batch.parcels):
                self._reduce(batch, {n: v[kept] for n, v in layers.items()}, variables, is_finest)

    def _probe(
        self,
        ndvi: Variable,
        window: Window,
        states: NDArray[np.uint8],
        numbers: dict[str, NDArray[Any]],
    ) -> None:
        probes, offsets = self.placed.probes().within(window)
        offsets = offsets.astype(np.intp)
        values = pixel_values(ndvi, self.scene, lambda name: numbers[name].take(offsets))
        self.probes[probes] = np.where(
            states.take(offsets) == CLEAR, in_hundredths(values), MISSING
        )

    def _count_clear(
        self, batch: Batch, state: NDArray[np.uint8], clear: NDArray[np.bool_]
    ) -> None:
        if clear.all():
            self.clear[batch.parcels] = self.with_data[batch.parcels] = batch.counts
        else:
            self.clear[batch.parcels] = count_flagged(batch, clear)
            self.with_data[batch.parcels] = count_flagged(batch, state != NO_DATA)

    def _mostly_clear(self, parcels: NDArray[np.int64]) -> NDArray[np.bool_]:
        return self.clear[parcels] >= self.recipe.clear_share * self.with_data[parcels]

    def _reduce(
        self,
        whole: Batch,
        numbers: dict[str, NDArray[Any]],
        variables: Sequence[Variable],
        is_finest: bool,
    ) -> None:
        bands = self.scene.bands
        reflectance: dict[str, NDArray[np.float32]] = {}
        for variable in variables:
            stored = bands.get(variable.name)
            if stored:
                values = numbers[variable.name]
                valid = stored.valid(values)
            else:
                for name in set(variable.needs(bands) or ()) - set(reflectance):
                    reflectance[name] = bands[name].values(numbers[name])
                values = variable.compute(reflectance)
                valid = ~np.isnan(values)
            batch, kept = select_pixels(whole, valid)
            if not len(batch.parcels):
                continue
            if is_finest:
                self.pixels[batch.parcels] = np.maximum(self.pixels[batch.parcels], batch.counts)
            scaling = (stored.scale, stored.offset) if stored else ()
            pixels = Pixels(batch, values[kept], *scaling)
            for column, statistic in self.statistics[variable]:
                self.values[column, batch.parcels] = pixels.statistic(statistic)
