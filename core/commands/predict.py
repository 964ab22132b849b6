from collections.abc import Mapping

from ..feedback import Feedback
from ..files.outputs import Rows
from ..files.parcels import Parcels
from ..jobs.options import Result
from ..jobs.predict import MapOptions, Predict
from ..learn.cropmap import write_crop_map
from ..learn.model import Model, load_model
from ..series.reading import read_with_parcels
from ..series.table import Series


def run(job: Predict, feedback: Feedback) -> Result:
    model = load_model(job.model)
    series, parcels = read_with_parcels(job, feedback)
    return map_crops(series, parcels, model, job, feedback.part(0.2, 1))


def map_crops(
    series: Series,
    parcels: Parcels,
    model: Model,
    job: MapOptions,
    feedback: Feedback,
    tables: Mapping[str, Rows] | None = None,
) -> Result:
    """Write the crop map, with `tables` beside it, and its report if the job asks for one."""
    series_at = getattr(job, "series", None)
    address, totals = write_crop_map(
        series, parcels, model, job.output, feedback, tables=tables, series_at=series_at
    )
    if not job.report:
        return {"OUTPUT": address}
    from ..report.areas import write_areas

    write_areas(totals, job.report)
    return {"OUTPUT": address, "REPORT": str(job.report)}
