"""`check`: test each parcel's declared crop against its imagery."""

from ..check.checking import check_declarations
from ..crops.cropmap import crop_map, deliver_map
from ..crops.labels import read_reference
from ..feedback import Feedback
from ..jobs.check import Check
from ..jobs.options import Result
from ..learn.model import load_model
from ..report.checks import write_checks
from ..report.page import default_path
from ..terms.season import DEFAULT_START
from ._inputs import read_with_parcels, with_labels


def run(job: Check, feedback: Feedback) -> Result:
    model = load_model(job.model) if job.model else None
    series, parcels = read_with_parcels(
        job, feedback, model.inputs.season_start if model else DEFAULT_START
    )
    verdicts = check_declarations(
        series,
        read_reference(*with_labels(job, parcels, feedback)),
        model=model,
        legend=job.legend,
        false_alarms=job.false_alarms / 100,
        screen_clouds=job.screen_clouds,
        feedback=feedback.part(0.1, 0.85),
    )
    layer = crop_map(series, parcels, verdicts.fields, verdicts.classes, verdicts.ok_threshold)
    result: Result = {"OUTPUT": deliver_map(layer, job.output, series, job.series, feedback)[0]}
    if report := job.report or (job.output and default_path(job.output.path, "check")):
        write_checks(verdicts, parcels, job.false_alarms / 100, report)
        result["REPORT"] = str(report)
    return result | {
        "RED": verdicts.counts["red"],
        "YELLOW": verdicts.counts["yellow"],
        "FALSE_REDS": round(float(verdicts.false_reds), 1),
    }
