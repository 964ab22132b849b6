"""`inspect`: report on a series table."""

from ..explore.inspection import Inspection
from ..feedback import Feedback
from ..files.outputs import ResultLayer, deliver_layer
from ..jobs.inspect import Inspect
from ..jobs.options import Result
from ..report.curves import Crops
from ..report.inspection import outlier_style, write_inspection
from ..report.provenance import Provenance
from ..series.variables import with_variables
from ._inputs import read_with_parcels, with_any_labels


def run(job: Inspect, feedback: Feedback) -> Result:
    series, parcels = read_with_parcels(job, feedback)
    crops = Crops.read(*with_any_labels(job, parcels, feedback))
    rows = len(series.date)
    series = with_variables(series.observed(), job.variables, every=True)
    feedback.progress(0.3)
    found = Inspection.of(series, crops.number)
    feedback.progress(0.7)
    layer = ResultLayer(parcels, found.fields(), outlier_style())
    result = {"OUTLIERS": deliver_layer(layer, job.outliers)} if job.outliers else {}
    if not job.output:
        return result | {"OUTPUT": layer.frame()}
    write_inspection(
        found, crops, rows - len(series.date), job.output, Provenance.of_series(job, series)
    )
    return result | {"OUTPUT": str(job.output)}
