"""`predict`: a series table to a crop map."""

from pathlib import Path

from ..crops.cropmap import CropMap, deliver_map
from ..crops.totals import log_totals, totals
from ..feedback import Feedback
from ..jobs.options import Frame, Layer, Result
from ..jobs.predict import MapOptions, Predict
from ..learn.mapping import map_crops
from ..learn.model import load_model
from ..series.table import Series
from ..terms.fields import LEGEND_KEY, MODEL_KEY
from ._inputs import read_with_parcels, scenes_of


def run(job: Predict, feedback: Feedback) -> Result:
    model = load_model(job.model)
    series, parcels = read_with_parcels(job, feedback, model.inputs.season_start)
    layer = map_crops(series, parcels, model, feedback.part(0.2, 0.7), job.screen_clouds)
    return deliver(layer, series, job, job.series, feedback)


def deliver(
    layer: CropMap, series: Series, job: MapOptions, series_at: Layer | None, feedback: Feedback
) -> Result:
    """Deliver the crop map, and its report if the job asks for one."""
    files = {MODEL_KEY: Layer(job.model)} if isinstance(job.model, Path) else {}
    if (legend := getattr(job, "legend", None)) and not isinstance(legend, Frame):
        files[LEGEND_KEY] = legend
    output, table = deliver_map(
        layer, job.output, series, series_at, feedback, files, scenes_of(job)
    )
    log_totals(totals(table, layer.parcels.hectares), feedback)
    if not job.report:
        return {"OUTPUT": output}
    from ..report.areas import write_areas
    from ..report.provenance import Provenance

    write_areas(layer, table, job.report, Provenance.of_map(job, layer.metadata))
    return {"OUTPUT": output, "REPORT": str(job.report)}
