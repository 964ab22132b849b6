"""`evaluate`: compare a crop map with known crops."""

from ..crops.map_accuracy import evaluate_map, figures, matrix_table, scores_table
from ..feedback import Feedback
from ..files.outputs import write_table
from ..files.parcels import read_parcels
from ..jobs.evaluate import Evaluate
from ..jobs.options import Result
from ..report.accuracy import write_accuracy
from ..report.page import percent
from ._inputs import with_labels


def run(job: Evaluate, feedback: Feedback) -> Result:
    parcels, label_field = with_labels(job, read_parcels(job.parcels, numbered=True), feedback)
    found = evaluate_map(parcels, label_field, job.predicted_field, job.legend)
    for note in found.notes:
        feedback.info(note)
    for warning in found.warnings:
        feedback.warn(warning)
    feedback.info(
        f"Accuracy: {percent(found.crops.accuracy, 1)} of {found.crops.total:,.0f} parcels. "
        f"Not assessed: {percent(found.not_assessed, 1)} of the labelled parcels."
    )

    result: Result = {**figures(found)}
    tables = {"MATRIX": matrix_table(found.crops), "SCORES": scores_table(found)}
    for key, output in (("MATRIX", job.matrix), ("SCORES", job.scores)):
        if output:
            result[key] = write_table(tables[key], output)
    if not job.output:
        return {"OUTPUT": result | tables}
    write_accuracy(found, label_field, job.predicted_field, job.output)
    return {"OUTPUT": str(job.output)} | result
