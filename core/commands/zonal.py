"""`zonal`: statistics of any rasters per parcel."""

from ..feedback import Feedback
from ..files.outputs import ResultLayer, deliver_layer
from ..files.parcels import read_parcels
from ..files.paths import check_columns
from ..jobs.options import Result
from ..jobs.zonal import Zonal
from ..terms.fields import ID
from ..zonal.rasters import column_names, open_rasters, zonal_statistics


def run(job: Zonal, feedback: Feedback) -> Result:
    parcels = read_parcels(job.parcels, job.id_field)
    rasters = open_rasters(job.rasters, job.nodata, stored_values=job.stored_values)
    kept = dict.fromkeys([*parcels.fields.column_names, ID])
    check_columns(job.output, [*kept, *column_names(rasters, job.statistics)])
    table = zonal_statistics(
        parcels,
        rasters,
        job.statistics,
        feedback.part(0, 0.8),
        buffer=job.buffer,
        all_touched=job.all_touched,
        scheduler=job.scheduler,
    )
    return {"OUTPUT": deliver_layer(ResultLayer(parcels, table), job.output, feedback.part(0.8, 1))}
