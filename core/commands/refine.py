"""`refine`: improve a crop map with known crops."""

from dataclasses import replace
from typing import Any

from ..crops.cropmap import records_of
from ..errors import ParcelCropError
from ..feedback import Feedback
from ..jobs.options import Frame, Layer, Result
from ..jobs.records import recorded_file, series_behind
from ..jobs.refine import Refine
from ..learn.model import load_model
from ..terms.fields import (
    CODE_LIST_KEY,
    ID_KEY,
    LABELS_KEY,
    LEGEND_KEY,
    MODEL_KEY,
    SEASON_KEY,
    START_KEY,
)
from ..train.refined_map import refine_map
from ._inputs import read_with_parcels, with_any_labels
from .predict import deliver


def run(job: Refine, feedback: Feedback) -> Result:
    job = as_before(job)
    model = load_model(job.model)
    series, parcels = read_with_parcels(job, feedback, model.inputs.season_start)
    parcels = parcels.without_results()
    if not job.model and parcels.results and "crop_cv" in parcels.results.column_names:
        raise ParcelCropError("map_model_unknown", layer=job.parcels)
    parcels, field = with_any_labels(job, parcels, feedback)
    refined = refine_map(
        series,
        parcels,
        field,
        model=model if job.model else None,
        legend=job.legend,
        screen_clouds=job.screen_clouds,
        feedback=feedback.part(0.2, 0.85),
    )
    saved = refined.model() if job.save_model else None
    result = deliver(refined.layer, series, job, job.series, feedback)
    if saved and job.save_model:
        saved.save(job.save_model)
        result["SAVE_MODEL"] = str(job.save_model)
    return result | {
        "CHANGED": refined.changed,
        "RELIABLE": refined.reliable,
        "TOTAL": len(parcels),
    }


def as_before(job: Refine) -> Refine:
    """Unless the user says otherwise, a map is refined from what it was made with."""
    if not job.parcels or not (recorded := records_of(job.parcels)):
        return job
    before: dict[str, Any] = {"season_start": job.season_start or recorded.get(START_KEY)}
    if not isinstance(job.parcels, Frame) and job.series == series_behind(job.parcels, recorded):
        season = recorded.get(SEASON_KEY, "")
        before["season"] = job.season or (season if season.isdigit() else None)
        before["id_field"] = job.id_field or recorded.get(ID_KEY)
    if not job.model and (model := recorded_file(job.parcels, recorded, MODEL_KEY)):
        before["model"] = model.path
    if not (job.label_field or job.label_points):
        legend: Layer | None = recorded_file(job.parcels, recorded, LEGEND_KEY)
        before |= {"label_field": recorded.get(LABELS_KEY), "legend": job.legend or legend}
        if job.code_list == "auto":
            before["code_list"] = recorded.get(CODE_LIST_KEY, "none")
    return replace(job, **before)
