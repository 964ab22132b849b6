"""`check`: test each parcel's declared crop against its imagery."""

from ..check.checking import check_declarations
from ..crops.labels import read_reference
from ..crops.mapstyle import verdict_style
from ..feedback import Feedback
from ..jobs.check import Check
from ..jobs.options import Result
from ..learn.cropmap import write_map
from ..learn.model import load_model
from ..report.checks import write_checks
from ..series.reading import read_with_parcels


def run(job: Check, feedback: Feedback) -> Result:
    model = load_model(job.model) if job.model else None
    series, parcels = read_with_parcels(job, feedback)
    verdicts = check_declarations(
        series,
        parcels,
        read_reference(parcels, job.label_field),
        model=model,
        legend=job.legend,
        false_alarms=job.false_alarms / 100,
        feedback=feedback.part(0.1, 0.85),
    )
    address = write_map(
        series,
        parcels,
        verdicts.fields,
        verdicts.classes,
        job.output,
        verdict_style(),
        feedback,
        {"PARCELCROP_OK_THRESHOLD": str(verdicts.ok_threshold)},
        job.series,
    )
    report = job.report or job.output.path.with_name(f"{job.output.path.stem}_check.html")
    write_checks(verdicts, parcels, job.false_alarms / 100, report)
    return {
        "OUTPUT": address,
        "REPORT": str(report),
        "RED": verdicts.counts["red"],
        "YELLOW": verdicts.counts["yellow"],
        "FALSE_REDS": round(float(verdicts.false_reds), 1),
    }
