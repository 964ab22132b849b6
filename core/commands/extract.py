"""`extract`: scenes and parcels to a series table."""

from ..feedback import Feedback
from ..files.outputs import write_table
from ..files.parcels import read_parcels
from ..imagery.catalog import find_scenes
from ..imagery.variables import parse_variables
from ..jobs.extract import Extract
from ..jobs.options import Result
from ..series.extraction import extracted, usual_variables
from ..zonal.statistics import parse_statistics


def run(job: Extract, feedback: Feedback) -> Result:
    statistics = parse_statistics(job.statistics)
    parcels = read_parcels(job.parcels, job.id_field)
    scenes = find_scenes(job.imagery, feedback.part(0, 0.05))
    variables = parse_variables(job.variables or usual_variables(scenes), job.formula)
    with extracted(job, scenes, parcels, variables, statistics, feedback.part(0.05, 0.9)) as result:
        return {"OUTPUT": write_table(result.batches(), job.output)}
