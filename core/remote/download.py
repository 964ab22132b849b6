"""Downloading the scenes that the parcels need: first the cloud masks, then the bands."""

import datetime
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.parcels import Parcels
from ..terms.language import tr
from ..threads import threads
from .area import Area
from .connection import MissingError, RefusedError, TransferError, without_secrets
from .sources import Source
from .stac import RemoteScene
from .subsets import MIN_CLEAR_SHARE, MIN_GAIN, SceneFolder, Subset

#: After this many scenes fail or are refused, the fault is taken to be the service's, not theirs.
MAX_FAILURES = 4
MAX_YEARS = 12  # A longer period is almost surely a mistake in the dates.
_REPORT_EVERY = 20  # seconds between two messages about the time left

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """What to download. `mask_classes` are the SCL classes that hide the ground."""

    period: tuple[datetime.date, datetime.date]
    bands: Sequence[str]
    mask_classes: Sequence[str]
    min_clear_share: float = MIN_CLEAR_SHARE


def download_scenes(
    sources: Sequence[Source],
    parcels: Parcels,
    request: Request,
    output: Path,
    feedback: Feedback,
    *,
    estimate_only: bool = False,
    on_arrival: Callable[[Path], None] = lambda folder: None,
) -> float:
    """Fetch the clear scenes that `output` lacks, and return their estimated size in megabytes.

    `on_arrival` is given the folder of each scene as soon as it is whole.
    """
    start, end = request.period
    if not 0 <= (end - start).days <= 366 * MAX_YEARS:
        raise ParcelCropError("bad_period", start=start, end=end, limit=MAX_YEARS)
    area, is_new_folder = Area(parcels), not output.exists()
    found = [(s, scene) for s in sources for scene in _search(s, area, request, feedback)]
    folder = SceneFolder(
        output, area, sorted(request.bands), request.mask_classes, request.min_clear_share
    )
    with threads(min(source.service.connections for source in sources)) as pool:
        download = _Download(found, area, folder, request.bands, pool, feedback)
        try:
            subsets = download.plan({scene.date for _, scene in found}, feedback.part(0.05, 0.15))
            size = download.announce(subsets)
            if not estimate_only:
                subsets = download.fetch(subsets, feedback.part(0.15, 1), on_arrival)
        except BaseException:
            for source in sources:
                source.client.stop.set()
            raise
    is_empty = not any(subset.source is sources[0] for subset in subsets)
    download.raise_failures(subsets)
    if not estimate_only or is_empty:
        folder.tidy(keep_masks=not is_empty)
    if is_empty:
        if is_new_folder:
            with suppress(OSError):
                output.rmdir()
        count = sum(source is sources[0] for source, _ in found)
        if download.skipped:
            raise ParcelCropError("remote_scenes_unreadable", count=count, start=start, end=end)
        raise ParcelCropError("remote_scenes_cloudy", count=count, start=start, end=end)
    return round(size / 1e6, 1)


def _search(source: Source, area: Area, request: Request, feedback: Feedback) -> list[RemoteScene]:
    step = feedback.part(0.025, 0.05) if source.is_radar else feedback.part(0, 0.025)
    found = source.search(request.period, area.corners(), step)
    if scenes := [scene for scene in found if len(area.under(scene))]:
        return scenes
    address, (start, end) = without_secrets(source.address), request.period
    if source.is_radar:
        raise ParcelCropError("no_remote_radar", address=address, start=start, end=end)
    raise ParcelCropError("no_remote_scenes", address=address, start=start, end=end)


class _Download:
    """The two passes over the scenes, and what went wrong in them."""

    def __init__(
        self,
        found: Sequence[tuple[Source, RemoteScene]],
        area: Area,
        folder: SceneFolder,
        bands: Sequence[str],
        pool: Executor,
        feedback: Feedback,
    ) -> None:
        self.area, self.folder, self.pool, self.feedback = area, folder, pool, feedback
        self.bands = set(bands)
        self.by_date: dict[datetime.date, list[tuple[Source, RemoteScene]]] = defaultdict(list)
        for source, scene in sorted(
            found, key=lambda pair: self._preference(pair[1]), reverse=True
        ):
            self.by_date[scene.date].append((source, scene))
        #: The scenes that have a missing, refused or damaged file, and those that may work later.
        self.skipped: dict[RemoteScene, ParcelCropError] = {}
        self.failed: dict[RemoteScene, ParcelCropError] = {}
        self._masks_read: set[str] = set()  # the acquisitions that are known to be of no use

    def plan(self, dates: set[datetime.date], feedback: Feedback) -> list[Subset]:
        """Read the cloud masks. Of a day's scenes, take only those that add a clear parcel."""
        tasks = {self.pool.submit(self._plan_day, date): date for date in sorted(dates)}
        subsets = []
        for _, found in _as_done(tasks, dict.fromkeys(tasks, 1), feedback.progress):
            subsets += found
        return sorted(subsets, key=lambda subset: (subset.scene.date, subset.name))

    def announce(self, subsets: Sequence[Subset]) -> int:
        """State what is to be downloaded, and return its estimated bytes."""
        optical = [subset for subset in subsets if not subset.source.is_radar]
        if lacking := [s.scene.item["id"] for s in optical if self.bands - set(s.scene.files)]:
            self.feedback.warn(
                tr("The source lacks some of the bands for {scenes}.", scenes=listing(lacking, 4))
            )
        pending = [subset for subset in subsets if not self.folder.is_complete(subset.name)]
        size = sum(sum(subset.sizes.values()) for subset in pending)
        dates = sum(any(not s.is_radar for s, _ in day) for day in self.by_date.values())
        self.feedback.info(
            tr(
                "The parcels are wholly or partly clear on {clear} of {dates} dates. Scenes "
                "already here: {here}. To download: {count}, of about {size:,.1f} MB.",
                clear=len({subset.scene.date for subset in optical}),
                dates=dates,
                here=len(subsets) - len(pending),
                count=len(pending),
                size=size / 1e6,
            )
        )
        if radar := [sum(s.sizes.values()) for s in pending if s.source.is_radar]:
            self.feedback.info(
                tr(
                    "Of these, {count} are radar, of about {size:,.1f} MB.",
                    count=len(radar),
                    size=sum(radar) / 1e6,
                )
            )
        return size

    def fetch(
        self, subsets: list[Subset], feedback: Feedback, on_arrival: Callable[[Path], None]
    ) -> list[Subset]:
        """Fetch the bands, and return the whole scenes. A twin stands in for one that is lost."""
        pending = subsets
        whole: dict[str, Subset] = {}
        while pending:
            self._fetch_files([s for s in pending if not self._is_here(s)], feedback, on_arrival)
            whole |= {subset.name: subset for subset in pending if self._is_here(subset)}
            lost = {subset.scene.date for subset in pending if subset.scene in self.skipped}
            feedback = feedback.part(1, 1)
            pending = self.plan(lost, feedback)
        return list(whole.values())

    def raise_failures(self, subsets: Sequence[Subset]) -> None:
        """Fail rather than leave out many dates, or any that another run could fetch."""
        if self.failed:
            raise ParcelCropError("download_incomplete", failure=next(iter(self.failed.values())))
        served = self._masks_read | {subset.scene.acquisition for subset in subsets}
        for is_radar in (False, True):
            refusals = [
                self.skipped[scene]
                for day in self.by_date.values()
                for source, scene in day
                if source.is_radar == is_radar
                and isinstance(self.skipped.get(scene), RefusedError)
                and scene.acquisition not in served
            ]
            has_any = any(subset.source.is_radar == is_radar for subset in subsets)
            if len(refusals) >= (MAX_FAILURES if has_any else 1):
                raise refusals[0]

    def _is_here(self, subset: Subset) -> bool:
        return self.folder.is_complete(subset.name)

    def _plan_day(self, date: datetime.date) -> list[Subset]:
        shown, subsets, seen = np.zeros(self.area.count), [], set()
        for source, scene in self.by_date[date]:
            if scene in self.skipped or scene.acquisition in seen:
                continue
            if source.is_radar:
                subsets.append(self.folder.plan_radar(source, scene))
            elif (
                self.bands & set(scene.files) and shown[self.area.under(scene)].min() < 1 - MIN_GAIN
            ):
                subset = self._attempt(scene, self.folder.plan, source, scene, shown)
                if scene in self.skipped:
                    continue
                seen.add(scene.acquisition)
                if subset:
                    subsets.append(subset)
                else:
                    self._masks_read.add(scene.acquisition)
        return subsets

    def _fetch_files(
        self, subsets: Sequence[Subset], feedback: Feedback, on_arrival: Callable[[Path], None]
    ) -> None:
        """Each file is a task of its own, so that all connections are busy until the end."""
        tasks, sizes = {}, {}
        for subset in subsets:
            for band, size in subset.sizes.items():
                task = self.pool.submit(
                    self._attempt, subset.scene, self.folder.fetch_band, subset, band
                )
                tasks[task], sizes[task] = subset, size
            if not subset.sizes:  # A run was stopped after its last band.
                self.folder.finish(subset)
        left, clock = Counter(tasks.values()), _TimeLeft(sum(sizes.values()), feedback)
        for subset, _ in _as_done(tasks, sizes, clock.update):
            left[subset] -= 1
            if not (left[subset] or subset.scene in self.skipped or subset.scene in self.failed):
                self.folder.finish(subset)
                if self._is_here(subset):
                    on_arrival(self.folder.output / subset.name)

    def _preference(self, scene: RemoteScene) -> tuple[object, ...]:
        """Prefer a scene on disk, then one with all bands, most parcels, the latest processing."""
        is_here = self.folder.is_complete(self.folder.name(scene))
        bands, parcels = len(self.bands & set(scene.files)), len(self.area.under(scene))
        # Where Earth Search says that it left the offset in, it often did not.
        is_plain = scene.item["properties"].get("earthsearch:boa_offset_applied") is not False
        return is_here, bands, parcels, scene.product.baseline or 0, is_plain, scene.item["id"]

    def _attempt(self, scene: RemoteScene, step: Callable[..., T], *arguments: Any) -> T | None:
        """Run a step. A useless file skips the scene, and a failed transfer is recorded."""
        if scene in self.skipped:
            return None
        try:
            return step(*arguments)
        except (MissingError, RefusedError, TransferError) as error:
            if isinstance(error, TransferError) and error.code != "remote_raster_unreadable":
                self.failed.setdefault(scene, error)
                if len(self.failed) >= MAX_FAILURES:
                    self.raise_failures([])
            elif self.skipped.setdefault(scene, error) is error:
                name = scene.item["id"][:100]
                self.feedback.warn(tr("Skipped {scene}. {error}", scene=name, error=str(error)))
        return None


def _as_done(
    tasks: dict[Future[Any], T], weights: dict[Future[Any], int], report: Callable[[float], None]
) -> Iterator[tuple[T, Any]]:
    """Each task's subject and result as it ends. The share done is reported at least every 2 s."""
    running, total, done = set(tasks), sum(weights.values()), 0
    while running:
        ended, running = wait(running, timeout=2, return_when=FIRST_COMPLETED)
        for task in ended:
            done += weights[task]
            yield tasks[task], task.result()
        report(done / total)


class _TimeLeft:
    """Reports a download's progress, and now and then the time that it still needs."""

    def __init__(self, size: int, feedback: Feedback) -> None:
        self._size, self._feedback = size, feedback
        self._start = self._last = time.monotonic()

    def update(self, share: float) -> None:
        self._feedback.progress(share)
        now = time.monotonic()
        if 0 < share < 1 and now - self._last >= _REPORT_EVERY:
            self._last, seconds = now, (now - self._start) * (1 - share) / share
            self._feedback.info(
                tr(
                    "Downloaded about {done:,.0f} of {size:,.0f} MB. Time left: about {left}.",
                    done=share * self._size / 1e6,
                    size=self._size / 1e6,
                    left=f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s",
                )
            )
