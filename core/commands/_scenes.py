"""The scenes that a job reads: the user's own, or a season that is downloaded for its parcels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.parcels import Parcels
from ..imagery.catalog import find_scenes
from ..imagery.scene import Scene
from ..jobs.classify import Classify
from ..jobs.extract import Extract, ExtractionSettings
from ..terms.season import Season


@contextmanager
def opened_scenes(
    job: Extract | Classify,
    parcels: Parcels,
    season: Season,
    settings: ExtractionSettings,
    feedback: Feedback,
    settings_for: Callable[[Sequence[Scene]], ExtractionSettings],
) -> Iterator[tuple[list[Scene], Path | None, Feedback]]:
    """The scenes, their folder, and the feedback for measuring them, which the block must do.

    `settings` say what to download, and `settings_for` how the block will measure some scenes.
    """
    if not job.source:
        scenes = find_scenes(job.imagery, feedback.part(0, 0.06), radar=True)
        if job.radar and not any(scene.is_radar for scene in scenes):
            raise ParcelCropError("radar_needs_source")
        yield scenes, job.scenes, feedback.part(0.06, 1)
        return
    if job.imagery.is_given:
        raise ParcelCropError("scenes_and_source")
    if not season.year:
        raise ParcelCropError("source_needs_season")
    # These are imported here because the libraries for the network are slow to load.
    from ..remote.sources import open_sources
    from ..series.fetching import fetched_season, measuring_meanwhile

    sources = open_sources(
        job.source, job.address, job.collections or (), radar=job.radar, feedback=feedback
    )
    period = season.period(season.year)
    with ExitStack() as stack:
        with measuring_meanwhile(parcels, job.imagery, settings_for) as measure:
            on_arrival = measure if job.cache and not job.scheduler else lambda folder: None
            step = feedback.part(0, 0.85)
            folder = stack.enter_context(
                fetched_season(
                    sources, parcels, period, settings, job.keep_scenes, step, on_arrival
                )
            )
        imagery = replace(job.imagery, folder=folder)
        scenes = find_scenes(imagery, feedback.part(0.85, 0.87), radar=job.radar)
        yield scenes, folder, feedback.part(0.87, 1)
