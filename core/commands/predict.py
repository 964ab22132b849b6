"""`predict`: a series table to a crop map."""

from ..crops.cropmap import deliver_map
from ..crops.totals import log_totals, totals
from ..feedback import Feedback
from ..files.parcels import Parcels
from ..jobs.options import Layer, Result
from ..jobs.predict import MapOptions, Predict
from ..learn.mapping import map_crops
from ..learn.model import Model, load_model
from ..series.table import Series
from ._inputs import read_with_parcels


def run(job: Predict, feedback: Feedback) -> Result:
    model = load_model(job.model)
    series, parcels = read_with_parcels(job, feedback, model.inputs.season_start)
    return make_map(series, parcels, model, job, job.series, feedback.part(0.2, 1))


def make_map(
    series: Series,
    parcels: Parcels,
    model: Model,
    job: MapOptions,
    series_at: Layer | None,
    feedback: Feedback,
) -> Result:
    """Deliver the crop map, and its report if the job asks for one."""
    layer = map_crops(series, parcels, model, feedback.part(0, 0.6), job.screen_clouds)
    output, table = deliver_map(layer, job.output, series, series_at, feedback)
    summary = totals(table, parcels.hectares)
    log_totals(summary, feedback)
    if not job.report:
        return {"OUTPUT": output}
    from ..report.areas import write_areas

    write_areas(summary, job.report)
    return {"OUTPUT": output, "REPORT": str(job.report)}
