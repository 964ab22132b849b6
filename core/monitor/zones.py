"""The zones of every parcel, as a layer with a row for each zone."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.parcels import Parcels, Shapes, only, reproject, transformer
from ..files.tables import Features
from ..imagery.footprints import no_overlap
from ..imagery.rasters import Grid
from ..imagery.scene import Scene
from ..jobs.imagery import CloudMasking
from ..series.screening import Flag, skipped
from ..series.table import LEAST_PIXELS
from ..terms.fields import CORRECTION, ID
from ..terms.language import tr
from ..zonal.pixels import CLOUDY, ParcelPixels, PixelReader
from ..zonal.runs import polygonal
from ..zonal.zones import Zones
from .partition import Field, Floats, ZoneSettings, partition

#: A date counts for a field if this share of it is clear. Near a cloud, its edge would be a zone.
MIN_CLEAR_SHARE = 0.9
#: A parcel whose bounding box holds more pixels is not divided. That is 10 by 10 km of Sentinel-2.
MAX_BOX_PIXELS = 1_000_000
_READING_SHARE = 0.4  # of the time that a group of parcels takes


class _Zone(NamedTuple):
    parcel: int
    shape: shapely.Geometry
    zone: int
    n_zones: int
    NDVI_mean: float
    NDVI_diff: float
    area_ha: float
    n_obs: int


@dataclass(frozen=True)
class FieldZones:
    """Both have a row for each zone, and one for each parcel that has none."""

    parcels: Parcels  # the zones' outlines, with the id and the fields of their parcels
    fields: pa.Table


def between(
    scenes: Sequence[Scene], start: datetime.date | None, end: datetime.date | None
) -> list[Scene]:
    first, last = min(scene.date for scene in scenes), max(scene.date for scene in scenes)
    start, end = start or first, end or last
    if not (chosen := [scene for scene in scenes if start <= scene.date <= end]):
        raise ParcelCropError("no_scene_to_zone", start=start, end=end, first=first, last=last)
    return chosen


def draw_zones(
    scenes: Sequence[Scene],
    parcels: Parcels,
    settings: ZoneSettings,
    masking: CloudMasking,
    feedback: Feedback,
) -> FieldZones:
    reader = PixelReader(scenes, masking, feedback)
    shapes = only(parcels.shapes, polygonal(parcels.shapes))
    status = np.where(shapely.is_missing(shapes), "bad_geometry", "no_imagery").astype(object)
    found, done = list[_Zone](), 0
    zones = Zones(shapes, parcels.crs.to_wkt(), settings.buffer, LEAST_PIXELS)
    for grid, members, runs in reader.groups(zones):
        boxes = _pixel_boxes(reproject(shapes[members], parcels.crs, grid.crs), grid)
        too_large = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) > MAX_BOX_PIXELS
        too_small = runs.counts(len(members)) < LEAST_PIXELS
        status[members[too_large]], status[members[too_small]] = "too_large", "too_small"
        step = feedback.part(done / len(parcels), (done := done + len(members)) / len(parcels))
        if not (used := ~too_large & ~too_small).any():
            continue
        runs = runs.take(used[runs.parcel])
        runs = runs._replace(parcel=(np.cumsum(used) - 1)[runs.parcel])
        pixels = reader.read(grid, members[used], runs, step.part(0, _READING_SHARE))
        has_data = np.maximum.reduceat(pixels.ndvi.max(axis=0), pixels.starts[:-1]) >= CLOUDY
        status[pixels.members[has_data]] = "too_cloudy"
        found += _divide(pixels, boxes[used], parcels, settings, step.part(_READING_SHARE, 1))
    if np.isin(status, ["bad_geometry", "no_imagery"]).all():
        if shapely.is_missing(shapes).all():
            raise ParcelCropError("zones_need_outlines", layer=parcels.source)
        raise no_overlap(parcels, [scene.grid for scene in scenes])

    table = pd.DataFrame(found, columns=_Zone._fields)
    status[table["parcel"].to_numpy(int)] = "ok"
    divided = table.loc[table["n_zones"] > 1, "parcel"].nunique()
    feedback.info(
        tr(
            "{divided:,} parcels are divided into zones, and {count:,} stay one zone.",
            divided=divided,
            count=np.sum(status == "ok") - divided,
        )
    )
    if len(lacking := pd.Series(status[status != "ok"]).value_counts()):
        causes = ", ".join(f"{count:,} {name}" for name, count in lacking.items())
        feedback.warn(tr("Parcels without zones: {causes}.", causes=causes))
    return _as_layer(table, status, parcels)


def _pixel_boxes(shapes: Shapes, grid: Grid) -> NDArray[np.int64]:
    """[shapes, 4] the first column and row that each shape reaches, and the last."""
    bounds = shapely.bounds(shapes)
    corners = np.stack(~grid.transform @ (bounds[:, [0, 0, 2, 2]], bounds[:, [1, 3, 1, 3]]), axis=1)
    return np.floor(np.hstack([corners.min(axis=2), corners.max(axis=2)])).astype(np.int64)


def _clear_means(pixels: ParcelPixels, screen_haze: bool) -> Floats:
    """[parcels, dates] mean NDVI, and NaN where the date does not count."""
    firsts, sizes = pixels.starts[:-1], np.diff(pixels.starts)
    means = np.empty((len(firsts), len(pixels.dates)), np.float32)
    for mean, ndvi in zip(means.T, pixels.ndvi, strict=True):
        clear = ndvi > CLOUDY
        count, total = (np.add.reduceat(x, firsts, dtype=np.int32) for x in (clear, ndvi * clear))
        mean[:] = total / np.where(count >= MIN_CLEAR_SHARE * sizes, 100 * count, np.nan)
    if screen_haze:
        parcel, date = np.nonzero(~np.isnan(means))
        day = pixels.dates.view(np.int64)[date]
        hazy = skipped(parcel, day, {"NDVI": means[parcel, date]}, [Flag.HAZE])
        means[parcel[hazy], date[hazy]] = np.nan
    return means


def _divide(
    pixels: ParcelPixels,
    boxes: NDArray[np.int64],
    parcels: Parcels,
    settings: ZoneSettings,
    feedback: Feedback,
) -> Iterator[_Zone]:
    """The zones of the parcels that have a clear date, the most vigorous first."""
    to_layer = transformer(pixels.grid.crs, parcels.crs)

    def to_map(column: Floats, row: Floats) -> tuple[Floats, Floats]:
        return to_layer.transform(*(pixels.grid.transform @ (column, row)))

    for number, means in enumerate(_clear_means(pixels, settings.screen_haze)):
        if number % 50 == 0:
            feedback.progress(number / len(boxes))
        if not (dates := ~np.isnan(means)).any():
            continue
        parcel, own = pixels.members[number], slice(*pixels.starts[number : number + 2])
        stored = pixels.ndvi[dates, own]
        field = Field(
            outline=parcels.shapes[parcel],
            hectares=parcels.hectares[parcel],
            box=boxes[number],
            row=pixels.row[own],
            column=pixels.column[own],
            anomalies=(stored / np.float32(100) - means[dates, None]) * (stored > CLOUDY),
            to_map=to_map,
        )
        shapes, labels = partition(field, settings)
        above = np.bincount(labels, field.anomalies.mean(axis=0)) / np.bincount(labels)
        for rank, zone in enumerate(np.argsort(-above), 1):
            yield _Zone(
                parcel=parcel,
                shape=shapes[zone],
                zone=rank,
                n_zones=len(shapes),
                NDVI_mean=means[dates].mean() + above[zone],
                NDVI_diff=above[zone],
                area_ha=field.hectares * shapes[zone].area / field.outline.area,
                n_obs=len(stored),
            )


def _as_layer(zones: pd.DataFrame, status: NDArray[np.object_], parcels: Parcels) -> FieldZones:
    lacking = np.flatnonzero(status != "ok")
    whole = {"shape": parcels.shapes[lacking], "area_ha": parcels.hectares[lacking], "n_obs": 0}
    table = pd.concat([zones, pd.DataFrame({"parcel": lacking, **whole})], ignore_index=True)
    table = table.sort_values(["parcel", "zone"])
    rows = table["parcel"].to_numpy(int)

    def numbers(name: str, decimals: int) -> pa.Array:
        values = pa.array(table[name].to_numpy(float).round(decimals) + 0.0, from_pandas=True)
        return values if decimals else values.cast(pa.int32())

    decimals = {"zone": 0, "n_zones": 0, "NDVI_mean": 3, "NDVI_diff": 3, "area_ha": 4}
    fields = {name: numbers(name, count) for name, count in decimals.items()}
    fields |= {"status": pa.array(status[rows], pa.string()), "n_obs": numbers("n_obs", 0)}
    source = parcels.without_results()
    # The id is written again with the results, and corrections belong to the crop map alone.
    left_out = (CORRECTION, ID) if (source.id_field or "").lower() == ID else (CORRECTION,)
    own = source.fields.select([n for n in source.fields.column_names if n.lower() not in left_out])
    wkb = pa.chunked_array([shapely.to_wkb(table["shape"].to_numpy(), byte_order=1)], pa.binary())
    features = Features(own.take(rows), wkb, parcels.features.crs)
    # Without an id field, a note on an earlier zone is carried over only to the same outline.
    outlines = Parcels(parcels.source, features, parcels.ids[rows], from_layer=False)
    return FieldZones(outlines, pa.table(fields))
