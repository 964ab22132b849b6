"""`outlook`: which fields lag, and their NDVI in the coming weeks."""

from ..crops.cropmap import series_records
from ..feedback import Feedback
from ..files.outputs import ResultLayer, deliver_layer
from ..jobs.options import Result
from ..jobs.outlook import Outlook
from ..monitor.crops import field_crops
from ..monitor.outlook import field_outlook, until
from ..monitor.styles import outlook_style
from ..report.outlook import write_outlook
from ..report.provenance import Provenance
from ._inputs import read_with_parcels


def run(job: Outlook, feedback: Feedback) -> Result:
    series, parcels = read_with_parcels(job, feedback)
    records = series_records(series, parcels, job.series, job.output)
    series = until(series, job.end)
    crops = field_crops(series, parcels, job.label_field, job.legend, feedback, needs_group=False)
    outlook = field_outlook(
        series, crops, date=job.date, method=job.method, feedback=feedback.part(0.3, 0.9)
    )
    layer = ResultLayer(parcels.without_results(), outlook.fields, outlook_style(), records)
    result: Result = {"OUTPUT": deliver_layer(layer, job.output), "METHOD": outlook.method}
    if job.report:
        about = Provenance.of_series(job, series, outlook.method)
        write_outlook(outlook, parcels.ids, job.report, about)
        result["REPORT"] = str(job.report)
    return result
