"""`classify`: `extract`, then `predict`."""

import numpy as np

from ..feedback import Feedback
from ..files.parcels import read_parcels
from ..imagery.catalog import find_scenes
from ..imagery.variables import parse_variables, variable
from ..jobs.classify import Classify
from ..jobs.options import Result
from ..jobs.records import companion
from ..learn.cropmap import earlier_corrections
from ..learn.model import load_model
from ..series.extraction import extracted, usual_variables
from ..series.season import check_season, in_season
from ..series.table import write_series
from .predict import map_crops


def run(job: Classify, feedback: Feedback) -> Result:
    model = load_model(job.model)
    parcels = read_parcels(job.parcels, job.id_field)
    scenes = find_scenes(job.imagery, feedback.part(0, 0.05))
    # What would stop the run at its end stops it here, before the long part.
    earlier_corrections(parcels, job.output)
    check_season(np.array([scene.date for scene in scenes], "datetime64[D]"), job.calendar)

    names = usual_variables(scenes)
    if not model.inputs.partial:
        names += filter(variable, model.inputs.variables)
    variables = parse_variables(names, job.formula)
    with extracted(job, scenes, parcels, variables, ["median"], feedback.part(0.05, 0.8)) as result:
        series = in_season(result.series(), job.calendar, feedback)

    tables = None if job.series else {"series": series.batches()}
    outputs = map_crops(series, parcels, model, job, feedback.part(0.8, 1), tables)
    stored = write_series(series, job.series) if job.series else companion(job.output, "series")
    return outputs | {"SERIES": str(stored)}
