"""Radar's part of an extraction: each parcel's mean backscatter, added to its optical rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..errors import ParcelCropError
from ..imagery.backscatter import decibels
from ..imagery.radar import power
from ..imagery.scene import Scene
from ..imagery.sensors import SENTINEL_1
from ..jobs.imagery import CloudMasking
from ..zonal import cache
from ..zonal.scenes import Recipe
from .table import ORBIT, Series

_DAY_BITS = 20  # of a row's key, which hold its date


def polarisations(scenes: Sequence[Scene]) -> list[str]:
    """Those of VV and VH that some scene has."""
    return [name for name in SENTINEL_1.bands if any(power(name).needs(s.bands) for s in scenes)]


def radar_recipe(names: Sequence[str], scenes: Sequence[Scene]) -> Recipe:
    """Speckle is multiplicative, so pixels are averaged as power, whatever the other statistics."""
    if lacking := sorted(set(names) - set(polarisations(scenes))):
        raise ParcelCropError("no_radar_scenes", names=", ".join(lacking))
    return Recipe(tuple((power(name), "mean") for name in names), 0, CloudMasking())


@dataclass(frozen=True)
class RadarResults:
    """The radar scenes' results on disk, with a column for each of `names`."""

    names: Sequence[str]
    results: Sequence[tuple[Scene, Path]]

    def added_to(self, optical: Series, first: int, is_point: np.ndarray) -> Series:
        """Add VV, VH and the orbit to the series of the parcels from number `first` on.

        Where several scenes show a parcel on one date, the one with the most pixels is used.
        """
        parts, limits = [], np.array([first, first + len(optical)], np.int32)
        for scene, path in self.results:
            rows = cache.rows(path)
            rows = rows[slice(*np.searchsorted(rows["parcel"], limits))]
            rows = rows[rows["pixels"] > 0]
            key = _keys(rows["parcel"] - first, np.array([scene.date], "datetime64[D]"))
            orbit = np.full(len(rows), scene.orbit or np.nan, np.float32)
            parts.append((key, rows["pixels"], np.column_stack([decibels(rows["values"]), orbit])))
        key, pixels, values = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((-pixels, key))
        best = order[np.diff(key[order], prepend=-1) > 0]

        own = _keys(optical.parcel, optical.date)
        keys = np.union1d(own, key[best])

        def placed(at: np.ndarray, column: np.ndarray) -> np.ndarray:
            whole = np.full(len(keys), np.nan, np.float32)
            whole[np.searchsorted(keys, at)] = column
            return whole

        parcel = (keys >> _DAY_BITS).astype(np.int32)
        columns = {name: placed(own, column) for name, column in optical.values.items()}
        for name, column in zip([*self.names, ORBIT], values[best].T, strict=True):
            columns[name] = placed(key[best], column)
        sizes = placed(key[best], pixels[best])
        sizes[is_point[parcel]] = np.nan
        sizes[np.searchsorted(keys, own)] = optical.pixels
        facts, most = optical.facts.copy(), np.full(len(optical), np.nan)
        np.fmax.at(most, parcel, sizes)
        facts["pixels"] = most
        facts.loc[np.unique(parcel), "status"] = None
        date = (keys & (2**_DAY_BITS - 1)).view("datetime64[D]")
        return replace(optical, facts=facts, parcel=parcel, date=date, values=columns, pixels=sizes)


def _keys(parcel: np.ndarray, date: np.ndarray) -> np.ndarray:
    """One number for each parcel and date, in the order of a series' rows."""
    return (parcel.astype(np.int64) << _DAY_BITS) + date.view(np.int64)
