"""`evaluate`: compare a crop map with known crops, or draw a sample of parcels to visit."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..crops import area_estimates
from ..crops.cropmap import original_records
from ..crops.map_accuracy import evaluate_map, figures, matrix_table, scores_table
from ..crops.survey import count_points
from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.outputs import deliver_layer, write_table
from ..files.parcels import Parcels, read_parcels
from ..jobs.evaluate import Evaluate
from ..jobs.options import Layer, Result
from ..report.accuracy import write_accuracy
from ..report.page import percent
from ..report.provenance import Provenance
from ..report.sampling import write_design
from ..terms.fields import ORIGIN_KEYS
from ..terms.language import tr
from ._inputs import with_labels


def run(job: Evaluate, feedback: Feedback) -> Result:
    if job.sample_size or job.sample:
        return _draw(job, feedback)
    parcels = read_parcels(job.parcels, numbered=True)
    if area_estimates.is_drawn_sample(parcels) and not (job.label_field or job.label_points):
        label_field = area_estimates.SEEN
    else:
        parcels, label_field = with_labels(job, parcels, feedback)
    found = evaluate_map(parcels, label_field, job.predicted_field, job.legend)
    areas = _estimate(job, parcels, label_field)
    for note in found.notes:
        feedback.info(note)
    for warning in found.warnings + (areas.warnings if areas else []):
        feedback.warn(warning)
    feedback.info(
        tr(
            "Accuracy: {share} of {total:,.0f} parcels. Not assessed: {rest} of the labelled "
            "parcels.",
            share=percent(found.crops.accuracy, 1),
            total=found.crops.total,
            rest=percent(found.not_assessed, 1),
        )
    )

    result: Result = {**figures(found)}
    tables = {"MATRIX": matrix_table(found.crops), "SCORES": scores_table(found)}
    tables |= {"AREAS": areas.table} if areas else {}
    for key, output in (("MATRIX", job.matrix), ("SCORES", job.scores), ("AREAS", job.areas)):
        if output:
            result[key] = write_table(tables[key], output)
    if not job.output:
        return {"OUTPUT": result | tables}
    about = Provenance.of_map(job, original_records(job.parcels))
    write_accuracy(found, areas, label_field, job.predicted_field, job.output, about)
    return {"OUTPUT": str(job.output)} | result


def _estimate(job: Evaluate, parcels: Parcels, field: str) -> area_estimates.AreaEstimate | None:
    if job.sampling == "not-random" and not area_estimates.is_drawn_sample(parcels):
        if job.areas:
            raise ParcelCropError("sampling_not_stated")
        return None
    points = None
    if job.sampling == "random-points":
        points = np.ones(len(parcels), int)
        if job.label_points:
            survey = read_parcels(job.label_points, numbered=True)
            points = count_points(parcels, survey, job.points_field or job.label_field or "")
    return area_estimates.estimate_areas(parcels, field, job.predicted_field, job.legend, points)


def _draw(job: Evaluate, feedback: Feedback) -> Result:
    if not job.sample_size:
        label = tr("Draw a sample of this size")
        raise ParcelCropError("missing_option", label=label, flag="--sample-size")
    crop_map, recorded = read_parcels(job.parcels), original_records(job.parcels)
    sample = area_estimates.draw_sample(crop_map, job.predicted_field, job.sample_size, job.seed)
    sample = replace(
        sample, metadata={key: recorded[key] for key in ORIGIN_KEYS if key in recorded}
    )
    output = job.sample or (_beside(job.output) if job.output else None)
    if output:
        area_estimates.refuse_visited_sample(output, sample.parcels)
    result = {"SAMPLE": deliver_layer(sample, output)}
    feedback.info(
        tr(
            "{count:,} parcels were drawn. Write the crop of each in crop_seen, and then evaluate "
            "that layer.",
            count=len(sample.parcels),
        )
    )
    if not job.output:
        return {"OUTPUT": result}
    write_design(sample, job.seed, job.output, Provenance.of_map(job, recorded))
    return {"OUTPUT": str(job.output)} | result


def _beside(report: Path) -> Layer:
    """A new file, since an earlier sample may be in use in the field."""
    endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
    paths = (report.with_name(f"{report.stem}_sample{ending}.gpkg") for ending in endings)
    return Layer(next(path for path in paths if not path.exists()))
