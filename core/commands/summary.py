"""`summary`: hectares and parcels by crop, for each farm or area."""

from ..crops.cropmap import original_records
from ..crops.summary import summarise
from ..feedback import Feedback
from ..files.outputs import deliver_table
from ..files.parcels import read_parcels
from ..jobs.options import Result
from ..jobs.summary import Summary
from ..report.provenance import Provenance
from ..report.workbook import totals_printout, write_workbook


def run(job: Summary, feedback: Feedback) -> Result:
    crop_map = read_parcels(job.parcels, numbered=True)
    areas = read_parcels(job.areas, numbered=True) if job.areas else None
    feedback.progress(0.2)
    table = summarise(crop_map, job.group_field, areas, job.areas_field, feedback.part(0.2, 0.8))
    if job.output and job.output.suffix == ".xlsx":
        recorded = original_records(job.parcels)
        printout, about = totals_printout(table, recorded), Provenance.of_map(job, recorded)
        return {"OUTPUT": write_workbook(table, printout, about, job.output)}
    return {"OUTPUT": deliver_table(table, job.output)}
