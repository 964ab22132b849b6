"""`temporal`: a series table to a parcel layer of statistics and phenology."""

from ..explore.styles import temporal_style
from ..explore.temporal import TemporalSettings, temporal_statistics
from ..feedback import Feedback
from ..files.outputs import ResultLayer, deliver_layer
from ..files.paths import check_columns
from ..jobs.options import Result
from ..jobs.temporal import Temporal
from ..terms.fields import ID
from ._inputs import read_with_parcels


def run(job: Temporal, feedback: Feedback) -> Result:
    series, parcels = read_with_parcels(job, feedback)

    def check_names(names: list[str]) -> None:
        taken = {name.lower() for name in (ID, *names)}
        own = [name for name in parcels.fields.column_names if name.lower() not in taken]
        check_columns(job.output, [*own, ID, *names])

    table = temporal_statistics(series, job.settings(TemporalSettings), check_names, feedback)
    del series  # frees its memory for writing
    return {"OUTPUT": deliver_layer(ResultLayer(parcels, table, temporal_style(table)), job.output)}
