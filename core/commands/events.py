"""`events`: cuts, emergence, harvest and winter cover."""

from ..crops.cropmap import series_records
from ..feedback import Feedback
from ..files.outputs import ResultLayer, deliver_layer, write_table
from ..files.user_work import check_table
from ..jobs.events import Events
from ..jobs.options import Result
from ..monitor.crops import field_crops
from ..monitor.events import find_events
from ..monitor.styles import events_style
from ._inputs import read_with_parcels


def run(job: Events, feedback: Feedback) -> Result:
    check_table(job.events)
    series, parcels = read_with_parcels(job, feedback)
    crops = field_crops(series, parcels, job.label_field, job.legend, feedback, needs_group=True)
    found = find_events(
        series, crops, start=job.start, end=job.end, feedback=feedback.part(0.3, 0.9)
    )
    layer = ResultLayer(
        parcels.without_results(),
        found.fields,
        events_style(has_period=bool(job.start or job.end)),
        series_records(series, parcels, job.series, job.output),
    )
    result: Result = {"OUTPUT": deliver_layer(layer, job.output)}
    if job.events:
        result["EVENTS"] = write_table(found.events, job.events)
    return result
