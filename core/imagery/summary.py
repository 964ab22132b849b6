"""The table of `scenes`: what a folder holds, and how each scene will be read."""

import datetime
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from rasterio.windows import Window

from ..feedback import Feedback
from ..jobs.imagery import CloudMasking, Imagery
from ..terms.language import tr
from ..workers import run_tasks
from . import catalog, clouds
from .rasters import Band, OverviewReader, Reader, UnreadableRasterError, open_bands
from .scene import Scene, Skipped
from .sensors import SENTINEL_2

MOSTLY_CLEAR = 0.5
LONG_GAP = 45  # days
_TYPES = {"date": pa.date32(), "offset": pa.int32()} | dict.fromkeys(
    ("scale", "clear_share", "data_share"), pa.float64()
)
_COLUMNS = (
    "date tile layout scene status reason bands mask scale offset offset_reason "
    "clear_share data_share path"
)
_SCHEMA = pa.schema([(name, _TYPES.get(name, pa.string())) for name in _COLUMNS.split()])


def list_scenes(
    imagery: Imagery, mask_classes: tuple[str, ...], feedback: Feedback
) -> tuple[pa.Table, int | None]:
    """A row for each scene and skipped file, and the longest gap between clear dates in days."""
    found = catalog.survey(imagery, feedback.part(0, 0.3))
    if not any(skip.date for skip in found.skipped):
        catalog.require_scenes(imagery, found)
    rows, usable, skipped = [], [], list(found.skipped)
    shares = {}
    for number, share in run_tasks(_clear_and_data_share, CloudMasking(mask_classes), found.scenes):
        shares[number] = share
        feedback.progress(0.3 + 0.7 * len(shares) / len(found.scenes))
    for number, scene in enumerate(found.scenes):
        if isinstance(share := shares[number], str):
            skipped.append(Skipped(scene.name, share, scene.date))
        else:
            usable.append(scene)
            rows.append(_describe(scene) | _reading(scene) | share | {"status": "used"})
    catalog.log_survey(replace(found, scenes=usable, skipped=skipped), feedback)
    gap = _longest_gap(rows, feedback) if found.scenes or not found.radar else None
    rows += [_describe(scene) | {"status": "used", "reason": scene.reason} for scene in found.radar]
    rows += [_describe(s) | {"status": "unsettled", "reason": why} for s, why in found.unsettled]
    rows += [
        {"scene": s.name, "date": s.date, "status": "skipped", "reason": s.reason} for s in skipped
    ]
    rows.sort(key=lambda row: row["date"] or datetime.date.max)
    return pa.Table.from_pylist(rows, _SCHEMA), gap


def _describe(scene: Scene) -> dict[str, Any]:
    order = {name: number for number, name in enumerate(SENTINEL_2.bands)}
    unmasked = "from the pixels" if clouds.visible_bands(scene) else "none"
    return {
        "date": scene.date,
        "tile": scene.tile or None,
        "layout": scene.layout,
        "scene": scene.name,
        "bands": " ".join(sorted(scene.bands, key=lambda name: order.get(name, len(order)))),
        "mask": str(scene.mask_kind) if scene.mask else unmasked,
        "path": scene.finest.path,
    }


def _reading(scene: Scene) -> dict[str, Any]:
    return {"scale": scene.finest.scale, "offset": scene.offset, "offset_reason": scene.reason}


def _clear_and_data_share(masking: CloudMasking, scene: Scene) -> dict[str, float] | str:
    """The share of the scene that has data and the clear share of that, or why it is of no use."""
    grid = (scene.mask.grid if scene.mask else scene.grid).overview()
    try:
        with Reader() as reader:
            for band in {band.path: band for band in scene.bands.values()}.values():
                if not band.path.lower().endswith(".jp2"):  # those were checked without decoding
                    last = Window(band.grid.width - 1, band.grid.height - 1, 1, 1)
                    reader.read(band, band.grid, last)
        light = _mask_at_60m(scene)
        with Reader() if light else OverviewReader() as reader:
            scene = replace(scene, mask=light or scene.mask)
            state = clouds.pixel_states(scene, reader, grid, grid.window, masking)
    except UnreadableRasterError as error:
        return str(error).rstrip(".")
    if not (seen := np.count_nonzero(state != clouds.NO_DATA)):
        return "it holds no data"
    clear = np.count_nonzero(state == clouds.CLEAR)
    return {"clear_share": round(clear / seen, 3), "data_share": round(seen / state.size, 3)}


def _mask_at_60m(scene: Scene) -> Band | None:
    """The classes at 60 m in a SAFE product. JPEG 2000 overviews of those at 20 m blend them."""
    if scene.mask and scene.mask.path.endswith("_SCL_20m.jp2"):
        with suppress(UnreadableRasterError):
            path = scene.mask.path.replace("/R20m/", "/R60m/").removesuffix("20m.jp2") + "60m.jp2"
            return open_bands(path)[0]
    return None


def _longest_gap(rows: list[dict[str, Any]], feedback: Feedback) -> int | None:
    """Days between mostly clear scenes of one tile."""
    dates = defaultdict(set)
    for row in rows:
        if row["clear_share"] >= MOSTLY_CLEAR:
            dates[row["tile"] or ""].add(row["date"])
    gaps = [((b - a).days, a, b, tile) for tile in dates for a, b in pairwise(sorted(dates[tile]))]
    if not gaps:
        feedback.warn(
            tr(
                "Fewer than two dates are at least half clear, which is too few to tell crops "
                "apart."
            )
        )
        return None
    days, first, last, tile = max(gaps)
    where = f" in tile {tile}" if len(dates) > 1 else ""
    (feedback.warn if days > LONG_GAP else feedback.info)(
        f"{len(set().union(*dates.values()))} dates are at least half clear. The longest gap "
        f"between them is {days} days, from {first} to {last}{where}."
    )
    return int(days)
