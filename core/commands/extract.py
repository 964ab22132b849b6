"""`extract`: scenes and parcels to a series table."""

from ..feedback import Feedback
from ..files.outputs import deliver_table
from ..files.parcels import read_parcels
from ..files.user_work import check_table
from ..imagery.catalog import find_scenes
from ..jobs.extract import Extract, ExtractionSettings
from ..jobs.options import Result
from ..series.extraction import extracted
from ..zonal.statistics import parse_statistics


def run(job: Extract, feedback: Feedback) -> Result:
    statistics = tuple(parse_statistics(job.statistics))
    settings = job.settings(ExtractionSettings, statistics=statistics)
    parcels = read_parcels(job.parcels, job.id_field)
    check_table(job.output)
    scenes = find_scenes(job.imagery, feedback.part(0, 0.05), radar=True)
    with extracted(scenes, parcels, settings, feedback.part(0.05, 0.9)) as result:
        return {"OUTPUT": deliver_table(result.batches(), job.output)}
