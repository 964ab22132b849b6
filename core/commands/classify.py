"""`classify`: `extract`, then `predict`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ..crops.labels import read_reference
from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.outputs import series_place, write_table
from ..files.parcels import Parcels, read_parcels
from ..files.user_work import check_layer, check_table
from ..jobs.classify import Classify
from ..jobs.extract import ExtractionSettings
from ..jobs.options import Result
from ..learn.mapping import map_crops
from ..learn.measuring import extraction_for, variables_for
from ..learn.model import Model, load_model
from ..series.extraction import extracted
from ..series.season import check_season, in_season
from ..terms.language import tr
from ._inputs import season_of, with_any_labels
from ._scenes import opened_scenes
from .predict import deliver


def run(job: Classify, feedback: Feedback) -> Result:
    model = load_model(job.model)
    parcels, field = with_any_labels(job, read_parcels(job.parcels, job.id_field), feedback)
    return classify(job, model, parcels, field, feedback, {})


def classify(
    job: Classify,
    model: Model,
    parcels: Parcels,
    field: str | None,
    feedback: Feedback,
    records: Mapping[str, str],
) -> Result:
    """Map these parcels, refined with the crops in `field`. The map stores the `records`."""
    # What would stop the run at its end stops it here, before the long part.
    if field:
        read_reference(parcels, field)
    check_layer(job.output, parcels)
    stored = job.series or (job.output and series_place(job.output))
    check_table(stored)
    if job.source and model.inputs.radar and not job.radar:
        raise ParcelCropError("model_needs_radar")
    if job.radar and not (field or model.inputs.radar):
        feedback.warn(
            tr("Radar is stored in the series, but helps the map only once crops are known.")
        )
    season = season_of(job, feedback, model.inputs.season_start)
    given = job.settings(ExtractionSettings, variables=None, statistics=())

    needed = replace(given, variables=variables_for(model))
    settings_for = partial(extraction_for, model, given=given)
    opening = opened_scenes(job, parcels, season, needed, feedback.part(0, 0.8), settings_for)
    with opening as (scenes, folder, step):
        check_season(np.array([scene.date for scene in scenes], "datetime64[D]"), season)
        with extracted(scenes, parcels, settings_for(scenes), step) as result:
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
    layer = replace(layer, metadata={**layer.metadata, **records})
    if folder and folder.exists():  # The map records it, so that its parcels get pictures.
        job = replace(job, scenes=folder)
    return deliver(layer, series, job, job.series, feedback) | {"SERIES": address}
