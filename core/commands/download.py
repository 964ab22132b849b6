"""Fetch the scenes that the parcels need."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from contextlib import suppress
from functools import partial
from typing import TypeVar

import numpy as np
import shapely

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..imagery.footprints import read_outlines
from ..imagery.variables import parse_variables
from ..jobs.download import Download
from ..jobs.options import Result
from ..remote.connection import MissingError, TransferError, public
from ..remote.sources import Source, open_source
from ..remote.stac import Offer
from ..remote.subsets import UNFINISHED, Area, Cutter, Cutting
from ..threads import threads

CONNECTIONS = 4  # the most that Copernicus Data Space allows
MOST_FAILURES = 4  # scenes; after these the service is taken to be down
MOST_YEARS = 12
MOST_DEGREES = 30

T = TypeVar("T")
R = TypeVar("R")


def run(job: Download, feedback: Feedback) -> Result:
    if not 0 <= (job.end - job.start).days <= 366 * MOST_YEARS:
        raise ParcelCropError(
            f"{job.start} to {job.end} is not a usable period: give an --end after --start, and "
            f"at most {MOST_YEARS} years after it."
        )
    bands = sorted({band for variable in parse_variables(job.variables) for band in variable.bands})
    source = open_source(job)
    area = Area(read_outlines(job.parcels))
    offers = [o for o in source.offers(job, _corners(area, job)) if len(area.under(o))]
    feedback.progress(0.05)
    if not offers:
        raise ParcelCropError(
            f"{public(source.address)} has no Sentinel-2 Level-2A scene of the parcels from "
            f"{job.start} to {job.end}: check the dates and the parcels' CRS, or try another "
            "source."
        )
    download = _Download(
        source, area, Cutter(source, area, bands, job.mask_classes, job.output), feedback
    )
    cuttings = download.plan(offers)
    if lacking := [c.offer.item["id"] for c in cuttings if not set(bands) <= set(c.offer.files)]:
        feedback.warn(f"The source lacks some of the bands for {listing(lacking, 4)}.")
    todo = [cutting for cutting in cuttings if not download.cutter.is_whole(cutting.name)]
    size = sum(sum(cutting.sizes.values()) for cutting in todo) / 1e6
    dates, clear = {offer.date for offer in offers}, {cutting.offer.date for cutting in cuttings}
    feedback.info(
        f"The parcels are wholly or partly clear on {len(clear)} of {len(dates)} dates. Scenes "
        f"already here: {len(cuttings) - len(todo)}. To download: {len(todo)}, of about "
        f"{size:,.1f} MB."
    )
    fetched = len(todo) if job.estimate_only else download.fetch(todo)
    download.raise_failures()
    if not job.estimate_only or not cuttings:
        shutil.rmtree(job.output / UNFINISHED, ignore_errors=True)
    if not fetched and len(todo) == len(cuttings):
        with suppress(OSError):
            job.output.rmdir()
        cause = (
            "could not be read"
            if download.unreadable
            else "show the parcels under cloud or not at all"
        )
        raise ParcelCropError(
            f"The {len(offers)} scenes from {job.start} to {job.end} {cause}: choose a longer "
            "period or another source."
        )
    feedback.info(f"Received {source.client.received / 1e6:,.1f} MB.")
    return {"OUTPUT": str(job.output), "MEGABYTES": round(size, 1)}


def _corners(area: Area, job: Download) -> np.ndarray:
    """The corners of the parcels' boxes, as longitude and latitude."""
    boxes = shapely.bounds(area.lon_lat.geometries)
    boxes = boxes[np.isfinite(boxes).all(axis=1)]
    corners = np.concatenate([boxes[:, [x, y]] for x in (0, 2) for y in (1, 3)])
    if not len(corners) or (np.abs(corners) > (180, 90)).any():
        raise ParcelCropError(
            f"No parcel of {job.parcels} has a place on Earth: check the layer and its CRS."
        )
    if (span := np.ptp(corners, axis=0).max()) > MOST_DEGREES:
        raise ParcelCropError(
            f"The parcels of {job.parcels} span {span:.0f} degrees and the limit is "
            f"{MOST_DEGREES}: download one region at a time."
        )
    return corners


class _Download:
    """The two passes over the scenes, and what went wrong in them."""

    def __init__(self, source: Source, area: Area, cutter: Cutter, feedback: Feedback) -> None:
        self.source, self.area, self.cutter, self.feedback = source, area, cutter, feedback
        self.failures: list[TransferError] = []
        self.unreadable = 0

    def plan(self, offers: list[Offer]) -> list[Cutting]:
        """Read the cloud masks. Of a day's scenes, take only those that add a clear parcel."""
        by_date = defaultdict(list)
        for offer in sorted(offers, key=self._preference, reverse=True):
            by_date[offer.date].append(offer)

        def day(alike: list[Offer]) -> list[Cutting]:
            covered, found = np.zeros(self.area.count, bool), []
            for offer in alike:
                if not covered[self.area.under(offer)].all():
                    found.append(self._attempt(offer, partial(self.cutter.plan, offer, covered)))
            return list(filter(None, found))

        days = self._each(day, list(by_date.values()), self.feedback.part(0.05, 0.2))
        return sorted((c for found in days for c in found), key=lambda c: (c.offer.date, c.name))

    def fetch(self, cuttings: list[Cutting]) -> int:
        """Fetch the bands, and return how many scenes are whole."""

        def one(cutting: Cutting) -> bool:
            self._attempt(cutting.offer, partial(self.cutter.fetch, cutting))
            return self.cutter.is_whole(cutting.name)

        return sum(self._each(one, cuttings, self.feedback.part(0.2, 1)))

    def raise_failures(self) -> None:
        if self.failures:
            raise ParcelCropError(
                f"The download is incomplete. {self.failures[0]} Finished scenes are kept, and "
                "the next run carries on from them."
            )

    def _preference(self, offer: Offer) -> tuple[object, ...]:
        whole = self.cutter.is_whole(self.cutter.name(offer))
        return len(self.area.under(offer)), offer.product.baseline or 0, whole, offer.item["id"]

    def _attempt(self, offer: Offer, step: Callable[[], R]) -> R | None:
        try:
            return step()
        except MissingError as error:
            self.unreadable += 1
            self.feedback.warn(f"Skipped {offer.item['id'][:100]}. {error}")
        except TransferError as error:
            self.failures.append(error)
            if len(self.failures) >= MOST_FAILURES:
                self.raise_failures()
        return None

    def _each(self, work: Callable[[T], R], tasks: Sequence[T], feedback: Feedback) -> list[R]:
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
