"""Zonal statistics of any raster files."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from rasterio.windows import Window

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.parcels import Parcels
from ..imagery.rasters import Band, Reader, file_of, is_netcdf, open_bands
from ..terms.language import tr
from ..workers import run_tasks
from .statistics import COUNTS, Pixels, parse_statistics, select_pixels
from .zones import Zones

_MASK = 0  # The key of a file's mask among its layers. Bands are numbered from 1.
_PROGRESS_SECONDS = 0.2


@dataclass(frozen=True)
class Raster:
    """The bands of one file or NetCDF variable, and the name that each has in the result."""

    bands: list[Band]
    names: list[str]


class _Progress:
    """Adds up the files that threads have read, in whole or in part, and reports at intervals."""

    def __init__(self, files: int, feedback: Feedback) -> None:
        self._files, self._feedback = files, feedback
        self._done, self._due = 0.0, 0.0
        self._lock = threading.Lock()

    def add(self, share: float) -> None:
        with self._lock:
            self._done += share
            if (now := time.monotonic()) >= self._due:
                self._due = now + _PROGRESS_SECONDS
                self._feedback.progress(min(self._done / self._files, 1))


def open_rasters(
    paths: Sequence[str], nodata: float | None = None, *, stored_values: bool = False
) -> list[Raster]:
    """Read the files' headers.

    `nodata` replaces the no-data value that they declare, and `stored_values` ignores the scale
    and offset that they declare.
    """
    files = []
    for path in dict.fromkeys(paths):
        bands = open_bands(str(Path(path).absolute()) if Path(path).exists() else path)
        if not bands or any(band.dtype.startswith("complex") for band in bands):
            raise ParcelCropError("no_real_band", path=path)
        if stored_values:
            bands = [replace(band, scale=1.0, offset=0.0) for band in bands]
        if nodata is not None:
            bands = [replace(band, nodata=nodata) for band in bands]
        files += [list(variable) for _, variable in groupby(bands, lambda band: band.path)]
    return list(map(Raster, files, _band_names(files)))


def column_names(rasters: Sequence[Raster], statistics: Sequence[str]) -> list[str]:
    """The columns that `zonal_statistics` returns, such as slope_mean."""
    statistics = parse_statistics(statistics, extra=("nodata",))
    return [f"{name}_{s}" for raster in rasters for name in raster.names for s in statistics]


def zonal_statistics(
    parcels: Parcels,
    rasters: Sequence[Raster],
    statistics: Sequence[str],
    feedback: Feedback,
    *,
    buffer: float = 0.0,
    all_touched: bool = False,
    scheduler: str | None = None,
) -> pa.Table:
    """A table with a row for each parcel, in order, and a column for each band and statistic."""
    statistics = parse_statistics(statistics, extra=("nodata",))
    if scaled := [
        Path(file_of(raster.bands[0].path)).name
        for raster in rasters
        if any((band.scale, band.offset) != (1, 0) for band in raster.bands)
    ]:
        feedback.info(
            tr(
                "The scale and offset declared in {names} are applied. Set --stored-values to use "
                "the stored numbers instead.",
                names=listing(dict.fromkeys(scaled), 4),
            )
        )
    grids = [raster.bands[0].grid for raster in rasters]
    unplaced = [raster.bands[0].path for raster in rasters if not raster.bands[0].grid.crs]
    if unplaced and (parcels.features.crs or len(unplaced) < len(rasters)):
        raise ParcelCropError("raster_without_crs", unplaced=listing(unplaced, 3))
    crs = "" if unplaced else parcels.crs.to_wkt()
    zones = Zones(parcels.shapes, crs, buffer, all_touched=all_touched)
    order = sorted(range(len(rasters)), key=lambda n: repr(grids[n]))
    reached = np.zeros(len(parcels), bool)
    columns = {}
    # A cluster's workers cannot report, so there a file counts only once it is done.
    progress = _Progress(len(rasters), feedback)
    shared = zones, statistics, None if scheduler else progress.add
    tasks = run_tasks(_measure_file, shared, [rasters[n].bands for n in order], scheduler)
    for place, (members, results) in tasks:
        reached[members] = True
        file_names = column_names([rasters[order[place]]], statistics)
        rows = results.reshape(len(file_names), -1)
        for name, statistic, row in zip(file_names, statistics * len(results), rows, strict=True):
            column = np.full(len(parcels), 0 if statistic == "count" else np.nan, np.float64)
            column[members] = row
            kind = pa.int64() if statistic in COUNTS else pa.float64()
            columns[name] = pa.array(column, from_pandas=True).cast(kind)
        if scheduler or not len(members):
            progress.add(1)
    if not reached.any():
        from ..imagery.footprints import no_overlap  # It imports all that finds scenes.

        raise no_overlap(parcels, grids)
    measured = [column for name, column in columns.items() if not name.endswith(COUNTS)]
    if measured and all(column.null_count for column in measured):
        empty = np.logical_and.reduce([np.asarray(column.is_null()) for column in measured])
        if empty.any():
            feedback.warn(
                tr(
                    "{count:,} parcels hold no pixel with a value, so their statistics are empty: "
                    "{names}.",
                    count=empty.sum(),
                    names=listing(parcels.ids[empty]),
                )
            )
    return pa.table({name: columns[name] for name in column_names(rasters, statistics)})


def _measure_file(
    shared: tuple[Zones, Sequence[str], Callable[[float], None] | None], bands: Sequence[Band]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The parcels that reach a file, and their (bands, statistics, parcels) values.

    A parcel with no valid pixel has a count of 0 and NaN for the rest. `nodata` counts all its
    other pixels, those beyond the raster's edge too.
    """
    zones, statistics, advance = shared
    placed = zones.on(bands[0].grid)
    index = placed.index(bands[0])
    counts = np.zeros((len(bands), len(placed)))
    results = np.full((len(bands), len(statistics), len(placed)), np.nan)
    masked = next((band for band in bands if band.masked), None)
    with Reader() as reader:

        def read(window: Window, offsets: NDArray[np.intp]) -> dict[int, NDArray[Any]]:
            layers = {b.index: reader.read(b, b.grid, window).take(offsets) for b in bands}
            if masked:
                layers[_MASK] = reader.mask(masked, window).take(offsets)
            if advance:
                advance(1 / len(index.tiles))
            return layers

        for whole, layers in index.gather(read):
            for band, count, result in zip(bands, counts, results, strict=True):
                valid = band.valid(layers[band.index])
                batch, kept = select_pixels(whole, valid & layers[_MASK] if band.masked else valid)
                if len(batch.parcels):
                    count[batch.parcels] = batch.counts
                    pixels = Pixels(batch, layers[band.index][kept], band.scale, band.offset)
                    for name, column in zip(statistics, result, strict=True):
                        if name != "nodata":
                            column[batch.parcels] = pixels.statistic(name)
    for name, values in (("count", counts), ("nodata", placed.sizes - counts)):
        if name in statistics:
            results[:, statistics.index(name)] = values
    return placed.members, results


def _band_names(files: Sequence[Sequence[Band]]) -> list[list[str]]:
    """Name each band by its file's stem, adding folders and band names to keep names distinct.

    A NetCDF file adds the variable and the date, as in cube_NDVI_20240531.
    """
    paths = [Path(file_of(bands[0].path)).absolute() for bands in files]
    depths = [0] * len(paths)
    while True:
        stems = [
            "_".join([*path.parts[1:-1][len(path.parts) - 2 - depth :], path.stem])
            for path, depth in zip(paths, depths, strict=True)
        ]
        homes = Counter(
            stem
            for stem, _ in set(zip(map(str.lower, stems), (p.parent for p in paths), strict=True))
        )
        deeper = [
            n
            for n, stem in enumerate(stems)
            if homes[stem.lower()] > 1 and depths[n] < len(paths[n].parts) - 2
        ]
        if not deeper:
            break
        for n in deeper:
            depths[n] += 1
    seen: Counter[str] = Counter()
    names = []
    for stem, bands in zip(stems, files, strict=True):
        if is_netcdf(bands[0].path):
            stem += f"_{bands[0].description}"
        seen[stem.lower()] += 1
        stem += f"_{seen[stem.lower()]}" if seen[stem.lower()] > 1 else ""
        labels = _band_labels(bands)
        is_plain = len(bands) == 1 and not bands[0].time
        names.append([stem] if is_plain else [f"{stem}_{label}" for label in labels])
    return names


def _band_labels(bands: Sequence[Band]) -> list[str]:
    """The first of these that tells the bands apart: dates, times, descriptions or numbers."""
    for labels in (
        [f"{band.time:%Y%m%d}" if band.time else "" for band in bands],
        [f"{band.time:%Y%m%dT%H%M%S}" if band.time else "" for band in bands],
        [band.description for band in bands],
    ):
        if all(labels) and len(set(map(str.lower, labels))) == len(labels):
            return labels
    return [f"b{band.index}" for band in bands]
