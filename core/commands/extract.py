"""`extract`: scenes and parcels to a series table."""

from dataclasses import replace

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.outputs import deliver_table
from ..files.parcels import read_parcels
from ..files.user_work import check_table
from ..imagery.sensors import SENTINEL_1, is_radar
from ..jobs.extract import Extract, ExtractionSettings
from ..jobs.options import Result
from ..series.extraction import extracted
from ..terms.season import DEFAULT_START, Season
from ..zonal.statistics import parse_statistics
from ._scenes import opened_scenes


def run(job: Extract, feedback: Feedback) -> Result:
    statistics = tuple(parse_statistics(job.statistics))
    settings = job.settings(ExtractionSettings, statistics=statistics)
    if job.radar and job.variables and not any(map(is_radar, job.variables)):
        settings = replace(settings, variables=(*job.variables, *SENTINEL_1.bands))
    parcels = read_parcels(job.parcels, job.id_field)
    check_table(job.output)
    season = Season(job.season, job.season_start or DEFAULT_START)
    opening = opened_scenes(
        job, parcels, season, settings, feedback.part(0, 0.9), lambda _: settings
    )
    with opening as (scenes, _, step):
        if season.year:
            first, last = season.period(season.year)
            if not (scenes := [scene for scene in scenes if first <= scene.date <= last]):
                raise ParcelCropError("no_scenes_in_season", start=first, end=last)
        with extracted(scenes, parcels, settings, step) as result:
            return {"OUTPUT": deliver_table(result.batches(), job.output)}
