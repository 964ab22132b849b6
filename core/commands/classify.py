"""`classify`: `extract`, then `predict`."""

import numpy as np

from ..crops.labels import read_reference
from ..feedback import Feedback
from ..files.outputs import series_place, write_table
from ..files.parcels import read_parcels
from ..files.user_work import check_layer, check_table
from ..imagery.catalog import find_scenes
from ..jobs.classify import Classify
from ..jobs.extract import ExtractionSettings
from ..jobs.options import Result
from ..learn.mapping import map_crops
from ..learn.measuring import extraction_for
from ..learn.model import load_model
from ..series.extraction import extracted
from ..series.season import check_season, in_season
from ._inputs import season_of, with_any_labels
from .predict import deliver


def run(job: Classify, feedback: Feedback) -> Result:
    model = load_model(job.model)
    parcels = read_parcels(job.parcels, job.id_field)
    parcels, field = with_any_labels(job, parcels, feedback)
    if field:
        read_reference(parcels, field)
    scenes = find_scenes(job.imagery, feedback.part(0, 0.05), radar=True)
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
    if field:
        from ..train.refined_map import refine_map

        layer = refine_map(
            series,
            parcels,
            field,
            model=model if job.model else None,
            legend=job.legend,
            screen_clouds=job.screen_clouds,
            feedback=feedback.part(0.8, 0.95),
        ).layer
    else:
        layer = map_crops(series, parcels, model, feedback.part(0.8, 0.95), job.screen_clouds)
    return deliver(layer, series, job, job.series, feedback) | {"SERIES": address}
