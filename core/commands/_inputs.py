"""Reading the series and the parcels that a job names."""

import pyarrow as pa

from ..crops.code_lists import with_code_list
from ..crops.survey import labels_from_points
from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.cells import find_column, id_keys
from ..files.parcels import Parcels, read_parcels
from ..jobs import records
from ..jobs.evaluate import LegendOptions
from ..jobs.imagery import Imagery
from ..jobs.options import Frame, Job, Layer
from ..jobs.shared import SeasonOptions, SeriesOptions, SurveyOptions
from ..series.joining import join, read_parcels_of
from ..series.reading import read_series
from ..series.season import in_season
from ..series.table import Series
from ..terms.fields import MAP_KEY
from ..terms.language import tr
from ..terms.season import DEFAULT_START, Season


def season_of(job: SeasonOptions, feedback: Feedback, usual_start: str = DEFAULT_START) -> Season:
    """The job's season. Unless the user says otherwise it starts on a model's `usual_start`."""
    if job.season_start and usual_start not in (DEFAULT_START, job.season_start):
        feedback.warn(
            tr(
                "The model was trained on seasons that start on {usual_start}, and --season-start "
                "is {season_start}. Leave it empty unless this region's calendar is that much "
                "later.",
                usual_start=usual_start,
                season_start=job.season_start,
            )
        )
    return Season(job.season, job.season_start or usual_start)


def read_job_series(job: SeriesOptions, feedback: Feedback) -> Series:
    """A job's whole series."""
    return read_series(
        job.series,
        getattr(job, "id_field", None),
        feedback,
        date_field=job.date_field,
        variables=job.variables or (),
    )


def read_season(job: SeriesOptions, feedback: Feedback) -> Series:
    """A job's series, cut to its season."""
    return in_season(read_job_series(job, feedback), season_of(job, feedback), feedback)


def read_with_parcels(
    job: SeriesOptions, feedback: Feedback, usual_start: str = DEFAULT_START
) -> tuple[Series, Parcels]:
    """A job's series, cut to its season, and its parcels, one for one in the parcels' order.

    Without a parcel layer, the parcels are the series' ids and have no geometry.
    """
    series, parcels = read_job_series(job, feedback), None
    if layer := getattr(job, "parcels", None):
        series, parcels = read_parcels_of(series, layer, getattr(job, "id_field", None))
        absent = (~id_keys(parcels.ids).isin(id_keys(series.ids))).sum()
        left_out = len(series) - (len(parcels) - absent)
        series = join(series, parcels)
        if absent:
            feedback.warn(
                tr(
                    "{absent:,} parcels are not in the series, and have the status no_imagery.",
                    absent=absent,
                )
            )
        if left_out:
            feedback.info(
                tr(
                    "{left_out:,} parcels of the series are not in the layer, and are left out.",
                    left_out=left_out,
                )
            )
    series = in_season(series, season_of(job, feedback, usual_start), feedback)
    parcels = parcels or Parcels.from_ids(series.ids, job.series)
    # A job that takes survey points finds its list of codes in `with_labels`.
    field = None if isinstance(job, SurveyOptions) else getattr(job, "label_field", None)
    if field and isinstance(job, LegendOptions):
        parcels = with_code_list(parcels, field, job.chosen_code_list, feedback)
    return series, parcels


def with_labels(job: SurveyOptions, parcels: Parcels, feedback: Feedback) -> tuple[Parcels, str]:
    """The parcels with a job's known crops, and the name of the field that holds them.

    That is `label_field`, unless the job has survey points. Their labels are then added to the
    parcels in a new field, such as survey_crop.
    """
    field = getattr(job, "label_field", None)
    if job.label_points:
        field = job.points_field or field
    if not field:
        wanted = "points_field" if job.label_points else "label_field"
        missing = next(option for option in job.options() if option.name == wanted)
        raise ParcelCropError("missing_option", label=missing.label, flag=missing.flag)
    choice = job.chosen_code_list if isinstance(job, LegendOptions) else "none"
    if not job.label_points:
        return with_code_list(parcels, field, choice, feedback), field
    points = read_parcels(job.label_points, numbered=True)
    labels = pa.array(labels_from_points(parcels, points, field, feedback).column())
    name = f"survey_{field}"
    while find_column(parcels.fields.column_names, name):
        name += "_new"
    columns = dict(zip(parcels.fields.column_names, parcels.fields.columns, strict=True))
    parcels = parcels.with_fields(pa.table(columns | {name: labels}))
    return with_code_list(parcels, name, choice, feedback), name


def with_any_labels(
    job: SurveyOptions, parcels: Parcels, feedback: Feedback
) -> tuple[Parcels, str | None]:
    """`with_labels` for a job that also runs without labels."""
    if job.label_points or getattr(job, "label_field", None):
        return with_labels(job, parcels, feedback)
    return parcels, None


def scenes_of(job: Job) -> Imagery | None:
    """The scenes that a job reads, or else those of the crop map that it starts from."""
    if (imagery := getattr(job, "imagery", None)) and imagery.is_given:
        return imagery
    maps = [layer for key in ("parcels", "series") if (layer := getattr(job, key, None))]
    maps = [records.original(layer) for layer in maps if not isinstance(layer, Frame)]
    # A series that is stored with a map names that map's file.
    stored = [(layer, records.metadata(layer).get(MAP_KEY)) for layer in maps]
    maps += [Layer(layer.path.parent / name) for layer, name in stored if name]
    found = (records.scenes_behind(m, records.metadata(records.with_name(m))) for m in maps)
    return next(filter(None, found), None)
