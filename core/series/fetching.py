"""Downloading the scenes that an extraction needs, into a folder that a later run finds again."""

import datetime
import hashlib
import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely

from ..errors import ParcelCropError
from ..feedback import SILENT, Event, Feedback
from ..files.parcels import LON_LAT, Parcels
from ..imagery.catalog import find_scenes
from ..imagery.scene import Scene
from ..imagery.sensors import SENTINEL_2
from ..imagery.variables import parse_variables
from ..jobs.extract import ExtractionSettings
from ..jobs.imagery import Imagery
from ..remote.download import Request, download_scenes
from ..remote.sources import Source
from ..remote.subsets import MIN_CLEAR_SHARE
from ..terms.language import tr
from ..threads import threads
from ..zonal import cache
from . import haze
from .extraction import DEFAULT_VARIABLES, extracted

KEPT_DAYS = 60  # after their last use, so that a map can be renewed every month or so
_BATCH = 4  # scenes that are measured together, which share the work on the parcels' outlines
_OUR_NAME = "????-??-??_" + "[0-9a-f]" * 12


@contextmanager
def fetched_season(
    sources: Sequence[Source],
    parcels: Parcels,
    period: tuple[datetime.date, datetime.date],
    settings: ExtractionSettings,
    parent: Path | None,
    feedback: Feedback,
    on_arrival: Callable[[Path], None],
) -> Iterator[Path]:
    """A folder with the period's scenes and no others. It is in `parent`, or else in the cache."""
    if period[0] > datetime.date.today():
        raise ParcelCropError("season_in_future", start=period[0])
    request = Request(
        period,
        _bands(settings),
        settings.masking.classes,
        # A mask has larger pixels than the bands, so its shares are only close to theirs.
        min(MIN_CLEAR_SHARE, 0.8 * settings.clear_share),
    )
    with ExitStack() as stack:
        if not (parent or settings.cache):
            temporary = TemporaryDirectory(prefix="parcelcrop-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(temporary))
        else:
            folder = (parent or _cached_scenes()) / _name(sources[0], parcels, request)
            with suppress(OSError):
                os.utime(folder)
        download_scenes(sources, parcels, request, folder, feedback, on_arrival=on_arrival)
        if parent or settings.cache:
            feedback.info(tr("The scenes are kept in {folder}.", folder=str(folder)))
        yield folder


@contextmanager
def measuring_meanwhile(
    parcels: Parcels,
    reading: Imagery,
    settings_for: Callable[[Sequence[Scene]], ExtractionSettings],
) -> Iterator[Callable[[Path], None]]:
    """A function that takes the folder of a new scene, to measure it while the download goes on.

    This only fills the cache. The extraction that follows judges the offset on all scenes together.
    If that changes a scene's values, the cache does not match, and the scene is measured again.
    """
    waiting, ended = deque[Path](), threading.Event()

    def stop_when_ended(event: Event) -> None:
        if ended.is_set():
            raise CancelledError

    def measure() -> None:
        if len(waiting) < _BATCH:
            return
        files = [file for _ in range(len(waiting)) for file in waiting.popleft().glob("*.tif")]
        # Whatever is wrong with these scenes is reported by the extraction that follows.
        with suppress(ParcelCropError, OSError, CancelledError):
            scenes = find_scenes(
                replace(reading, rasters=tuple(map(str, files))), SILENT, radar=True
            )
            with extracted(scenes, parcels, settings_for(scenes), Feedback(stop_when_ended)):
                pass

    def add(folder: Path) -> None:
        waiting.append(folder)
        pool.submit(measure)

    with threads(1) as pool:
        try:
            yield add
        finally:
            ended.set()


def _bands(settings: ExtractionSettings) -> list[str]:
    """The bands of the variables, and those that show haze."""
    names = settings.variables or DEFAULT_VARIABLES.split(",")
    variables = parse_variables([*names, *haze.NEEDS * settings.screen_haze], settings.formula)
    needed = {band for each in variables for band in each.bands} & set(SENTINEL_2.bands)
    return sorted(needed or {"B04"})  # Radar alone still comes with the optical dates.


def _name(source: Source, parcels: Parcels, request: Request) -> str:
    boxes = np.unique(np.nan_to_num(shapely.bounds(parcels.shapes_in(LON_LAT)).round(6)), axis=0)
    key = repr((source.address, source.collections, request)).encode() + boxes.tobytes()
    return f"{request.period[0]}_{hashlib.sha256(key).hexdigest()[:12]}"


def _cached_scenes() -> Path:
    """The cache's folder of scenes, without the seasons that have not been used for long."""
    home = cache.folder().with_name("scenes")
    for folder in home.glob(_OUR_NAME):
        with suppress(OSError):  # Another run may be removing it too.
            if time.time() - folder.stat().st_mtime > KEPT_DAYS * 86_400:
                shutil.rmtree(folder)
    return home
