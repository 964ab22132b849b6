"""`check`: test each parcel's declared crop against its imagery."""

from pathlib import Path

from ..check.checking import check_declarations
from ..check.visits import default_table, farm_values, list_visits
from ..crops.cropmap import crop_map, deliver_map
from ..crops.labels import read_reference
from ..feedback import Feedback
from ..files.outputs import write_table
from ..jobs.check import Check
from ..jobs.options import Layer, Result
from ..learn.model import load_model
from ..report.checks import visits_printout, write_checks
from ..report.page import default_path
from ..report.provenance import Provenance
from ..report.workbook import write_workbook
from ..terms.fields import MODEL_KEY
from ..terms.season import DEFAULT_START
from ._inputs import read_with_parcels, scenes_of, with_labels


def run(job: Check, feedback: Feedback) -> Result:
    model = load_model(job.model) if job.model else None
    series, parcels = read_with_parcels(
        job, feedback, model.inputs.season_start if model else DEFAULT_START
    )
    farms = farm_values(parcels, job.group_field)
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
    files = {MODEL_KEY: Layer(job.model)} if isinstance(job.model, Path) else {}
    output, table = deliver_map(
        layer, job.output, series, job.series, feedback, files, scenes_of(job)
    )
    result: Result = {"OUTPUT": output}
    visits, about = list_visits(table, parcels, farms), Provenance.of_map(job, layer.metadata)
    if report := job.report or (job.output and default_path(job.output.path, "check")):
        write_checks(verdicts, parcels, visits, job.false_alarms / 100, report, about)
        result["REPORT"] = str(report)
    if listed := job.visits or (job.output and default_table(job.output.path, visits)):
        if listed.suffix == ".xlsx":
            result["VISITS"] = write_workbook(visits, visits_printout(visits), about, listed)
        else:
            result["VISITS"] = write_table(visits, listed)
    return result | {
        "RED": verdicts.counts["red"],
        "YELLOW": verdicts.counts["yellow"],
        "FALSE_REDS": round(float(verdicts.false_reds), 1),
    }
