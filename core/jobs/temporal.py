"""The options of `temporal`."""

import datetime
from dataclasses import dataclass

from .exploring import variables_option
from .imagery import HazeOptions
from .options import Group, Job, Kind, Layer, option
from .shared import OptionalParcelOptions, SeriesOptions

SUMMARIES = ("min", "max", "mean", "median", "std", "amplitude", "integral")


@dataclass(frozen=True, kw_only=True)
class PhenologyOptions(Job):
    phenology: str = option(
        Kind.TEXT,
        "Index for phenology",
        "The vegetation index whose curve is dated, or none. The thresholds below suit NDVI.",
        "NDVI",
        advanced=True,
    )
    threshold: float = option(
        Kind.NUMBER,
        "Green-up and senescence threshold",
        "The share of the way from the low to the peak at which they are dated.",
        0.5,
        minimum=0.05,
        maximum=0.95,
        advanced=True,
    )
    amplitude: float = option(
        Kind.NUMBER,
        "Smallest cycle",
        "The index must rise or fall by this much for a cycle to count.",
        0.2,
        minimum=0.001,
        advanced=True,
    )
    bare_soil: float = option(
        Kind.NUMBER,
        "Bare soil below",
        "Days on which the index is lower count as bare soil.",
        0.3,
        advanced=True,
    )


@dataclass(frozen=True, kw_only=True)
class Temporal(SeriesOptions, OptionalParcelOptions, PhenologyOptions, HazeOptions):
    """Turn a series table into a parcel layer: values by date, summaries and phenology.

    Each variable gets a field per date or period, such as NDVI_20240612, and summaries such as
    NDVI_max. A date under cloud stays empty; run Fill cloud gaps first for complete columns.

    The phenology fields date the main crop: greenup, peak, senescence and season_days, with the
    number of cycles and the days of bare soil. A date that the observations do not show, such as
    the senescence of a crop that is still green, stays empty. The map is coloured by the month of
    the peak.
    """

    title = "Temporal statistics and phenology"
    group = Group.STATISTICS

    variables: tuple[str, ...] | None = variables_option("By default NDVI.")
    all_variables: bool = option(
        Kind.SWITCH,
        "All variables of the table",
        "Write the fields of every band and index, which makes several hundred fields.",
        False,
    )
    period: str = option(
        Kind.CHOICE,
        "A field for each",
        "A period's field is named for its first day and holds the mean of its dates. Dekads "
        "start on the 1st, 11th and 21st. With none, only summaries and phenology are written.",
        "date",
        choices=("date", "week", "dekad", "half-month", "month", "none"),
    )
    summaries: tuple[str, ...] = option(
        Kind.NAMES,
        "Summaries",
        "Amplitude is max minus min. Integral is the area under the curve, in value x days. "
        "sax spells the season as a word, from a for its low parts to d for its high ones.",
        SUMMARIES,
        choices=(*SUMMARIES, "sax", "none"),
    )
    word_length: int = option(
        Kind.INTEGER,
        "Letters in a sax word",
        "The dates are cut into this many equal parts, and each part gets a letter.",
        8,
        minimum=2,
        maximum=50,
        advanced=True,
    )
    start: datetime.date | None = option(
        Kind.DATE, "From", "The first day to look at. By default, the first of the table.", None
    )
    end: datetime.date | None = option(
        Kind.DATE, "To", "The last day to look at. By default, the last of the table.", None
    )
    output: Layer = option(Kind.LAYER_OUTPUT, "Temporal statistics", "The layer to write.")
