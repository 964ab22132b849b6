"""Zonal statistics of any raster file, on its stored numbers."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from ..imagery.rasters import Band, Reader
from .statistics import Pixels, keep
from .zones import Zones

_MASK = 0  # the layer of a file's mask, beside its bands from 1


def measure_file(
    shared: tuple[Zones, Sequence[str]], bands: Sequence[Band]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The parcels that reach a file, and their (bands, statistics, parcels) values.

    A parcel with no valid pixel has a count of 0 and NaN for the rest. `nodata` counts all its
    other pixels, those beyond the raster's edge too.
    """
    zones, statistics = shared
    placed = zones.on(bands[0].grid)
    counts = np.zeros((len(bands), len(placed)))
    results = np.full((len(bands), len(statistics), len(placed)), np.nan)
    masked = next((band for band in bands if band.masked), None)
    with Reader() as reader:

        def read(window: Window, offsets: NDArray[np.intp]) -> dict[int, NDArray[Any]]:
            layers = {b.index: reader.read(b, b.grid, window).take(offsets) for b in bands}
            if masked:
                layers[_MASK] = reader.mask(masked, window).take(offsets)
            return layers

        for whole, layers in placed.index(bands[0]).gather(read):
            for band, count, result in zip(bands, counts, results, strict=True):
                valid = band.valid(layers[band.index])
                batch, kept = keep(whole, valid & layers[_MASK] if band.masked else valid)
                if len(batch.parcels):
                    count[batch.parcels] = batch.counts
                    pixels = Pixels(batch, layers[band.index][kept])
                    for name, column in zip(statistics, result, strict=True):
                        if name != "nodata":
                            column[batch.parcels] = pixels.statistic(name)
    for name, values in (("count", counts), ("nodata", placed.sizes - counts)):
        if name in statistics:
            results[:, statistics.index(name)] = values
    return placed.members, results


def band_names(files: Sequence[Sequence[Band]]) -> list[list[str]]:
    """The file's stem; with its folders where stems repeat, and the band where it has several."""
    paths = [Path(bands[0].path).absolute() for bands in files]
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
        seen[stem.lower()] += 1
        stem += f"_{seen[stem.lower()]}" if seen[stem.lower()] > 1 else ""
        labels = [band.description for band in bands]
        if not all(labels) or len(set(map(str.lower, labels))) < len(labels):
            labels = [f"b{band.index}" for band in bands]
        names.append([f"{stem}_{label}" for label in labels] if len(bands) > 1 else [stem])
    return names
