"""Downloading the scenes that the parcels need: first the cloud masks, then the bands."""

import datetime
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import shapely

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.parcels import Parcels
from ..imagery.variables import parse_variables
from ..threads import threads
from .ranges import MissingError, TransferError, without_secrets
from .sources import Source
from .stac import RemoteScene
from .subsets import Area, Subset, SubsetFetcher

CONNECTIONS = 4  # the most that Copernicus Data Space allows
MAX_FAILURES = 4  # After this many scenes fail, the service is taken to be down.
#: A longer period or a wider area is almost surely a mistake in the dates or in the CRS.
MAX_YEARS = 12
MAX_DEGREES = 30

T = TypeVar("T")
R = TypeVar("R")


def download_scenes(
    source: Source,
    parcels: Parcels,
    period: tuple[datetime.date, datetime.date],
    variables: Sequence[str],
    mask_classes: Sequence[str],
    output: Path,
    feedback: Feedback,
    *,
    estimate_only: bool = False,
) -> float:
    """Fetch the clear scenes that `output` lacks, and return their estimated size in megabytes."""
    start, end = period
    if not 0 <= (end - start).days <= 366 * MAX_YEARS:
        raise ParcelCropError("bad_period", start=start, end=end, limit=MAX_YEARS)
    bands = sorted({band for variable in parse_variables(variables) for band in variable.bands})
    area, is_new_folder = Area(parcels), not output.exists()
    scenes = [s for s in source.search(period, _corners(area, parcels)) if len(area.under(s))]
    feedback.progress(0.05)
    if not scenes:
        raise ParcelCropError(
            "no_remote_scenes", address=without_secrets(source.address), start=start, end=end
        )
    download = _Download(
        source, area, SubsetFetcher(source, area, bands, mask_classes, output), feedback
    )
    subsets = download.plan(scenes)
    if incomplete := [c.scene.item["id"] for c in subsets if not set(bands) <= set(c.scene.files)]:
        feedback.warn(f"The source lacks some of the bands for {listing(incomplete, 4)}.")
    pending = [subset for subset in subsets if not download.fetcher.is_complete(subset.name)]
    size = sum(sum(subset.sizes.values()) for subset in pending) / 1e6
    dates, clear = {scene.date for scene in scenes}, {subset.scene.date for subset in subsets}
    feedback.info(
        f"The parcels are wholly or partly clear on {len(clear)} of {len(dates)} dates. Scenes "
        f"already here: {len(subsets) - len(pending)}. To download: {len(pending)}, of about "
        f"{size:,.1f} MB."
    )
    fetched = len(pending) if estimate_only else download.fetch(pending)
    download.raise_failures()
    if not estimate_only or not subsets:
        download.fetcher.remove_unfinished()
    if not fetched and len(pending) == len(subsets):
        if is_new_folder:
            with suppress(OSError):
                output.rmdir()
        if download.unreadable:
            raise ParcelCropError(
                "remote_scenes_unreadable", count=len(scenes), start=start, end=end
            )
        raise ParcelCropError("remote_scenes_cloudy", count=len(scenes), start=start, end=end)
    feedback.info(f"Received {source.client.received / 1e6:,.1f} MB.")
    return round(size, 1)


def _corners(area: Area, parcels: Parcels) -> np.ndarray:
    """The corners of the parcels' boxes, as longitude and latitude."""
    boxes = shapely.bounds(area.lon_lat.geometries)
    boxes = boxes[np.isfinite(boxes).all(axis=1)]
    corners = np.concatenate([boxes[:, [x, y]] for x in (0, 2) for y in (1, 3)])
    if not len(corners) or (np.abs(corners) > (180, 90)).any():
        raise ParcelCropError("parcels_nowhere", layer=parcels.source)
    if (span := np.ptp(corners, axis=0).max()) > MAX_DEGREES:
        raise ParcelCropError("area_too_wide", layer=parcels.source, span=span, limit=MAX_DEGREES)
    return corners


class _Download:
    """The two passes over the scenes, and what went wrong in them."""

    def __init__(
        self, source: Source, area: Area, fetcher: SubsetFetcher, feedback: Feedback
    ) -> None:
        self.source, self.area, self.fetcher, self.feedback = source, area, fetcher, feedback
        self.failures: list[TransferError] = []
        self.unreadable = 0

    def plan(self, scenes: list[RemoteScene]) -> list[Subset]:
        """Read the cloud masks. Of a day's scenes, take only those that add a clear parcel."""
        by_date = defaultdict(list)
        for scene in sorted(scenes, key=self._preference, reverse=True):
            by_date[scene.date].append(scene)

        def plan_day(same_day: list[RemoteScene]) -> list[Subset]:
            covered, found = np.zeros(self.area.count, bool), []
            for scene in same_day:
                if not covered[self.area.under(scene)].all():
                    found.append(self._attempt(scene, partial(self.fetcher.plan, scene, covered)))
            return list(filter(None, found))

        days = self._in_parallel(plan_day, list(by_date.values()), self.feedback.part(0.05, 0.2))
        return sorted((c for found in days for c in found), key=lambda c: (c.scene.date, c.name))

    def fetch(self, subsets: list[Subset]) -> int:
        """Fetch the bands, and return how many scenes are complete."""

        def fetch_one(subset: Subset) -> bool:
            self._attempt(subset.scene, partial(self.fetcher.fetch, subset))
            return self.fetcher.is_complete(subset.name)

        return sum(self._in_parallel(fetch_one, subsets, self.feedback.part(0.2, 1)))

    def raise_failures(self) -> None:
        if self.failures:
            raise ParcelCropError("download_incomplete", failure=self.failures[0])

    def _preference(self, scene: RemoteScene) -> tuple[object, ...]:
        """Prefer the scene with most parcels, then the latest processing, then one on disk."""
        whole = self.fetcher.is_complete(self.fetcher.name(scene))
        return len(self.area.under(scene)), scene.product.baseline or 0, whole, scene.item["id"]

    def _attempt(self, scene: RemoteScene, step: Callable[[], R]) -> R | None:
        """Run a step. A missing file skips the scene, and a failed transfer is recorded."""
        try:
            return step()
        except MissingError as error:
            self.unreadable += 1
            self.feedback.warn(f"Skipped {scene.item['id'][:100]}. {error}")
        except TransferError as error:
            self.failures.append(error)
            if len(self.failures) >= MAX_FAILURES:
                self.raise_failures()
        return None

    def _in_parallel(
        self, work: Callable[[T], R], tasks: Sequence[T], feedback: Feedback
    ) -> list[R]:
        results = []
        with threads(CONNECTIONS) as pool:
            try:
                for done in as_completed([pool.submit(work, task) for task in tasks]):
                    results.append(done.result())
                    feedback.progress(len(results) / len(tasks))
            except BaseException:
                self.source.client.stop.set()
                raise
        return results
