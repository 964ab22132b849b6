"""Groups of options that several jobs take."""

from dataclasses import dataclass
from typing import Any

from .options import Job, Kind, Layer, option


def _id_field() -> Any:
    return option(
        Kind.FIELD,
        "Parcel id field",
        "The field that tells the parcels apart. By default parcel_id if there is such a field, "
        "otherwise the parcels are numbered from 1.",
        None,
    )


def seed_option(help_text: str = "The same seed gives the same result.") -> Any:
    return option(
        Kind.INTEGER, "Random seed", help_text, 0, minimum=0, maximum=2**31 - 1, advanced=True
    )


@dataclass(frozen=True, kw_only=True)
class ParcelOptions(Job):
    parcels: Layer = option(Kind.PARCELS, "Parcels", "The parcel layer, in any CRS.")
    id_field: str | None = _id_field()


@dataclass(frozen=True, kw_only=True)
class OptionalParcelOptions(Job):
    parcels: Layer | None = option(
        Kind.PARCELS,
        "Parcels",
        "The parcels that the series came from. Without them the result is a plain table.",
        None,
    )
    id_field: str | None = _id_field()


@dataclass(frozen=True, kw_only=True)
class IdColumnOptions(Job):
    id_field: str | None = option(
        Kind.FIELD,
        "Parcel id field",
        "The table's column of parcel ids, if it has none named parcel_id.",
        None,
        parent="series",
        advanced=True,
    )


@dataclass(frozen=True, kw_only=True)
class SurveyOptions(Job):
    """For a job with a `label_field`: take the labels from points instead of from the parcels."""

    label_points: Layer | None = option(
        Kind.POINTS,
        "Survey points",
        "Points with a known crop, to use instead of a field of the parcels. Each point labels "
        "the parcel that holds it. A parcel whose points disagree gets no label.",
        None,
    )
    # QGIS lists the fields of one layer for each parameter, so the points need their own.
    points_field: str | None = option(
        Kind.FIELD,
        "Crop field of the survey points",
        "Needed only with survey points.",
        None,
        parent="label_points",
    )


@dataclass(frozen=True, kw_only=True)
class SeasonOptions(Job):
    season: int | None = option(
        Kind.INTEGER,
        "Harvest year",
        "A season runs from the September before this year to its December. By default, the "
        "year whose growing season the data covers.",
        None,
        minimum=1980,
        maximum=2100,
    )
    season_start: str | None = option(
        Kind.TEXT,
        "First day of the season",
        "As month-day. 09-01 suits Europe; 03-01 is the same calendar south of the equator. "
        "By default 09-01, or the day that your own model was trained with.",
        None,
        advanced=True,
    )


@dataclass(frozen=True, kw_only=True)
class SeriesOptions(SeasonOptions):
    series: Layer = option(
        Kind.TABLE,
        "Series table",
        "One row per parcel and date, from Extract time series, Earth Engine or openEO. "
        "A crop map stands for the series that it was made from.",
    )
    date_field: str | None = option(
        Kind.FIELD,
        "Date field",
        "The table's column of dates, if it has none with a usual name such as date or time.",
        None,
        parent="series",
        advanced=True,
    )
    # A job that lets the user choose variables declares this again, and it then serves for both.
    variables: tuple[str, ...] | None = option(
        Kind.NAMES,
        "Variables",
        "What the table measures, such as NDVI, if its columns are only called mean or band_0.",
        None,
        advanced=True,
    )


@dataclass(frozen=True, kw_only=True)
class ScreeningOptions(Job):
    screen_clouds: bool = option(
        Kind.SWITCH,
        "Skip cloudy observations",
        "Hide from the model the observations in which cloud or snow was left unmasked. The log "
        "counts them. A model that is trained without this is also applied without it.",
        True,
        advanced=True,
    )
