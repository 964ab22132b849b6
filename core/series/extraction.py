"""Scenes and parcels to a series: measure each scene, then merge them per parcel and date."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.parcels import Parcels, only
from ..imagery.footprints import no_overlap
from ..imagery.scene import Scene
from ..imagery.sensors import SENTINEL_1, is_radar
from ..imagery.variables import Variable, parse_variables
from ..jobs.extract import ExtractionSettings
from ..terms.language import number, tr
from ..workers import run_tasks
from ..zonal import cache
from ..zonal.probes import MISSING, PROBES
from ..zonal.runs import is_point, polygonal
from ..zonal.scenes import Recipe, measure_scene
from ..zonal.zones import Zones
from . import haze
from .mixed import mixed_years
from .radar_extraction import RadarResults, polarisations, radar_recipe
from .screening import Flag, skipped
from .table import LEAST_PIXELS, ExtractionRecord, Series, parcel_facts

DEFAULT_VARIABLES = "B02,B03,B04,B05,B06,B07,B08,B8A,B11,B12,NDVI,GRVI,NDWI_GREEN"
_VALUES_PER_PART = 2**23
_RADAR_VALUES = 500  # that a season of radar gives a parcel, roughly


def usual_variables(scenes: Sequence[Scene]) -> list[str]:
    """Those of the usual variables that the scenes can give, any ready-made index, and radar."""
    radar, scenes = polarisations(scenes), [scene for scene in scenes if not scene.is_radar]
    known = parse_variables(
        [*DEFAULT_VARIABLES.split(","), *(name for s in scenes for name in s.bands)]
    )
    return [
        variable.name
        for variable in known
        if (variable.name in DEFAULT_VARIABLES.split(",") or variable.tree)
        and _is_available(variable, scenes)
    ] + radar


def _is_available(variable: Variable, scenes: Sequence[Scene]) -> bool:
    return any(variable.needs(scene.bands) for scene in scenes)


@contextmanager
def extracted(
    scenes: Sequence[Scene],
    parcels: Parcels,
    settings: ExtractionSettings,
    feedback: Feedback,
) -> Iterator["Extraction"]:
    """Measure the scenes that the cache lacks. The result can be read inside the block."""
    variables = parse_variables(settings.variables or usual_variables(scenes), settings.formula)
    of_radar = [name for name in SENTINEL_1.bands if any(name in v.bands for v in variables)]
    variables = [variable for variable in variables if not is_radar(variable.name)]
    radar = [scene for scene in scenes if scene.is_radar and of_radar]
    for_radar = radar_recipe(of_radar, radar)
    scenes = [scene for scene in scenes if not scene.is_radar and variables]
    record = ExtractionRecord(
        ExtractionRecord.buffer if settings.buffer is None else abs(settings.buffer),
        "; ".join(
            [*(n for n in settings.variables or () if "=" in n), *filter(None, [settings.formula])]
        ),
        settings.screen_haze,
    )
    for variable in variables:
        if not _is_available(variable, scenes):
            held = sorted({name for scene in scenes for name in scene.bands})
            raise ParcelCropError(
                "no_scene_has_bands",
                variable=variable.name,
                bands=", ".join(variable.bands),
                held=listing(held, 14),
            )
    wanted = [(variable, statistic) for variable in variables for statistic in settings.statistics]
    for_screening = [(v, "median") for v in parse_variables(haze.NEEDS) if settings.screen_haze]
    recipe = Recipe(
        tuple(dict.fromkeys(wanted + for_screening)), settings.clear_share, settings.masking
    )
    if (points := is_point(parcels.shapes)).any():
        feedback.info(
            tr(
                "{count:,} parcels are points, and each stands for the pixel under it. A point "
                "within about 20 m of a field's edge can show its neighbour.",
                count=points.sum(),
            )
        )
    shapes = only(parcels.shapes, polygonal(parcels.shapes) | points)
    zones = Zones(shapes, parcels.crs.to_wkt(), record.buffer, LEAST_PIXELS)
    with cache.opened(settings.cache, feedback) as cache_folder:
        split = len(scenes) / (len(scenes) + len(radar))
        results, radar_results = (
            _measure(settings.scheduler, some, zones, how, cache_folder, part) if some else []
            for some, how, part in (
                (scenes, recipe, feedback.part(0, split)),
                (radar, for_radar, feedback.part(split, 1)),
            )
        )
        facts = _facts(parcels, zones, results + radar_results, feedback)
        columns = [(variable.name, statistic) for variable, statistic in recipe.columns]
        yield Extraction(
            parcels.ids,
            facts,
            points,
            results,
            columns,
            len(wanted),
            record,
            feedback,
            RadarResults(of_radar, radar_results) if radar else None,
        )


def _measure(
    scheduler: str | None,
    scenes: Sequence[Scene],
    zones: Zones,
    recipe: Recipe,
    cache_folder: Path,
    feedback: Feedback,
) -> list[tuple[Scene, Path]]:
    """Each readable scene, in the given order, with the file of its result."""
    results = [(scene, cache.entry(cache_folder, zones, recipe, scene)) for scene in scenes]
    todo = [result for result in results if not cache.is_stored(result[1])]
    if len(todo) < len(results):
        feedback.info(
            tr(
                "{count} of {results} scenes are measured already, and are not read again.",
                count=len(results) - len(todo),
                results=len(results),
            )
        )
    todo.sort(key=lambda result: repr(result[0].grid))
    unreadable = {}
    tasks = run_tasks(measure_scene, (zones, recipe), [scene for scene, _ in todo], scheduler)
    for done, (place, rows) in enumerate(tasks, 1):
        scene, path = todo[place]
        if isinstance(rows, str):
            unreadable[path] = rows
            feedback.warn(tr("The scene {name} is skipped: {rows}", name=scene.name, rows=rows))
        else:
            cache.store(path, rows)
        feedback.progress(done / len(todo))
    if len(unreadable) == len(results):
        raise ParcelCropError("no_scene_readable", error=next(iter(unreadable.values())))
    return [result for result in results if result[1] not in unreadable]


def _facts(
    parcels: Parcels, zones: Zones, results: Sequence[tuple[Scene, Path]], feedback: Feedback
) -> pd.DataFrame:
    """`Series.facts`, with the status that each parcel takes if it has no observation."""
    seen, small, large, narrow = np.zeros((4, len(parcels)), bool)
    empty = []
    for scene, path in results:
        rows = cache.rows(path)
        for flags, name in ((seen, "seen"), (small, "small"), (narrow, "narrow")):
            flags[rows["parcel"][rows[name]]] = True
        large[rows["parcel"][~rows["small"]]] = True
        if not (rows["seen"].any() or rows["small"].all()):
            empty.append(scene.name)
    small &= ~large
    if not (seen | small).any():
        raise no_overlap(parcels, [scene.grid for scene, _ in results])
    for name in empty:
        feedback.warn(
            tr("The scene {name} is skipped: it has no data over the parcels.", name=name)
        )
    causes = [pd.isna(zones.shapes), small, seen]
    status = np.select(causes, ["bad_geometry", "too_small", "too_cloudy"], "no_imagery")
    lon, lat = parcels.positions.round(6).T
    return parcel_facts(len(parcels), status=status, lon=lon, lat=lat, narrow=narrow)


@dataclass(frozen=True)
class Extraction:
    """The scenes' results on disk. Only the first `wanted` columns go into the series."""

    ids: "pd.Index"
    facts: pd.DataFrame
    is_point: NDArray[np.bool_]  # (parcels,)
    results: Sequence[tuple[Scene, Path]]
    columns: Sequence[tuple[str, str]]
    wanted: int
    record: ExtractionRecord
    feedback: Feedback
    radar: RadarResults | None

    def batches(self) -> pa.RecordBatchReader:
        """The series table, a few thousand parcels at a time, whatever its size."""
        schema = self._part(0, 0)[0].batch().schema
        return pa.RecordBatchReader.from_batches(schema, (part.batch() for part in self._parts()))

    def series(self) -> Series:
        """The whole series in memory."""
        parts = list(self._parts())
        firsts = np.cumsum([0, *map(len, parts)], dtype=np.int32)
        return Series(
            self.ids,
            pd.concat([part.facts for part in parts], ignore_index=True),
            np.concatenate([part.parcel + firsts[n] for n, part in enumerate(parts)]),
            np.concatenate([part.date for part in parts]),
            {n: np.concatenate([p.values.pop(n) for p in parts]) for n in list(parts[0].values)},
            np.concatenate([part.pixels for part in parts if part.pixels is not None]),
            extraction=self.record,
        )

    def _parts(self) -> Iterator[Series]:
        dates = len({scene.date for scene, _ in self.results})
        step = max(
            _VALUES_PER_PART // max(dates * (len(self.columns) + PROBES // 4), _RADAR_VALUES), 1
        )
        kept = dropped = 0
        statuses = []
        for first in range(0, len(self.ids), step):
            part, hazy = self._part(first, min(first + step, len(self.ids)))
            kept, dropped = kept + len(part.date), dropped + hazy
            statuses.append(part.facts["status"].dropna())
            yield part
        note = (
            " " + tr("{dropped:,} more showed haze or shadow, and were dropped.", dropped=dropped)
            if dropped
            else ""
        )
        self.feedback.info(
            tr(
                "{kept:,} observations of {ids:,} parcels.{note}",
                kept=kept,
                ids=len(self.ids),
                note=note,
            )
        )
        if len(lacking := pd.concat(statuses).value_counts()):
            causes = ", ".join(f"{number(count)} {status}" for status, count in lacking.items())
            self.feedback.warn(tr("Parcels without an observation: {causes}.", causes=causes))

    def _part(self, first: int, last: int) -> tuple[Series, int]:
        """Those parcels' series, and how many of their observations were dropped as hazy.

        Where several scenes show a parcel on one date, the one with the most clear pixels is used.
        """
        days = np.array([scene.date for scene, _ in self.results], "datetime64[D]")
        dates, places = np.unique(days, return_inverse=True)
        pixels = np.zeros((len(dates), last - first), np.int32)
        values = np.full((*pixels.shape, len(self.columns)), np.nan, np.float32)
        probes = np.empty((*pixels.shape, PROBES), np.int8)
        for place, (_, path) in zip(places, self.results, strict=True):
            rows = cache.rows(path)
            rows = rows[slice(*np.searchsorted(rows["parcel"], np.array([first, last], np.int32)))]
            better = np.flatnonzero(rows["pixels"] > pixels[place, rows["parcel"] - first])
            parcel = rows["parcel"][better] - first
            pixels[place, parcel], values[place, parcel] = (
                rows["pixels"][better],
                rows["values"][better],
            )
            probes[place, parcel] = rows["probes"][better]
        dropped = 0
        if self.record.screen_haze and self.results:
            parcel, place = np.nonzero(pixels.T)
            medians = {
                n: values[place, parcel, self.columns.index((n, "median"))] for n in haze.NEEDS
            }
            hazy = skipped(parcel, dates.view(np.int64)[place], medians, [Flag.HAZE])
            pixels[place[hazy], parcel[hazy]], dropped = 0, int(hazy.sum())
        pixels[np.isnan(values[..., : self.wanted]).all(axis=2)] = 0

        parcel, place = np.nonzero(pixels.T)
        # A point says nothing of its field's size, so it is never too small: `pixels` is empty.
        sizes = np.where(self.is_point[first:last], np.nan, pixels)
        most = pixels.max(axis=0, initial=0)
        facts = self.facts.iloc[first:last].reset_index(drop=True)
        facts["status"] = facts["status"].where(most == 0, None)
        facts["pixels"] = np.where(most > 0, sizes.max(axis=0, initial=0), np.nan)
        probes[pixels == 0] = MISSING
        facts["mixed"] = mixed_years(probes, dates, most, facts["lat"].to_numpy())
        names = ["_".join(column) for column in self.columns[: self.wanted]]
        chosen = values[place, parcel, : self.wanted].T
        series = Series(
            self.ids[first:last],
            facts,
            parcel.astype(np.int32),
            dates[place],
            {name: column.copy() for name, column in zip(names, chosen, strict=True)},
            sizes[place, parcel].astype(np.float32),
            extraction=self.record,
        )
        if self.radar:
            series = self.radar.added_to(series, first, self.is_point[first:last])
        return series, dropped
