"""`classify`: `extract`, then `predict`."""

import numpy as np

from ..feedback import Feedback
from ..files.outputs import series_place, write_table
from ..files.parcels import read_parcels
from ..files.user_work import check_layer, check_table
from ..imagery.catalog import find_scenes
from ..jobs.classify import Classify
from ..jobs.extract import ExtractionSettings
from ..jobs.options import Result
from ..learn.mapping import extraction_for
from ..learn.model import load_model
from ..series.extraction import extracted
from ..series.season import check_season, in_season
from ._inputs import season_of
from .predict import make_map


def run(job: Classify, feedback: Feedback) -> Result:
    model = load_model(job.model)
    parcels = read_parcels(job.parcels, job.id_field)
    scenes = find_scenes(job.imagery, feedback.part(0, 0.05))
    season = season_of(job, feedback, model.inputs.season_start)
    # What would stop the run at its end stops it here, before the long part.
    check_season(np.array([scene.date for scene in scenes], "datetime64[D]"), season)
    check_layer(job.output, parcels)
    stored = job.series or (job.output and series_place(job.output))
    check_table(stored)

    given = job.settings(ExtractionSettings, variables=None, statistics=())
    settings = extraction_for(model, scenes, given)
    with extracted(scenes, parcels, settings, feedback.part(0.05, 0.8)) as result:
        series = in_season(result.series(), season, feedback)
    address = write_table(series.batches(), job.series) if job.series else str(stored)
    return make_map(series, parcels, model, job, job.series, feedback.part(0.8, 1)) | {
        "SERIES": address
    }
