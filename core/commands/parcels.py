"""`parcels`: clip a register to the imagery, repair it and decode its crop codes."""

from ..crops.preparation import prepare_parcels, prepared_style
from ..feedback import Feedback
from ..files.outputs import ResultLayer, deliver_layer
from ..files.parcels import read_parcels
from ..jobs.options import Result
from ..jobs.parcels import Parcels


def run(job: Parcels, feedback: Feedback) -> Result:
    if job.imagery.is_given:
        from ..imagery.footprints import Footprint

        footprint = Footprint.of(job.imagery, feedback.part(0, 0.2))
        parcels = read_parcels(job.parcels, job.id_field, footprint.bounds)
        parcels = footprint.select(parcels, feedback, whole_only=job.whole_only)
    else:
        parcels = read_parcels(job.parcels, job.id_field)
    feedback.progress(0.5)
    parcels, fields = prepare_parcels(
        parcels, job.label_field, job.legend, job.chosen_code_list, feedback
    )
    return {
        "OUTPUT": deliver_layer(ResultLayer(parcels, fields, prepared_style(fields)), job.output)
    }
