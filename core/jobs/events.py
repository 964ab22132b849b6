"""The options of `events`."""

import datetime
from dataclasses import dataclass

from .evaluate import LegendOptions
from .options import Group, Kind, Layer, option
from .shared import OptionalParcelOptions, SeriesOptions


@dataclass(frozen=True, kw_only=True)
class MonitoringOptions(SeriesOptions, OptionalParcelOptions, LegendOptions):
    """A series, and where the crop of each parcel comes from."""

    label_field: str | None = option(
        Kind.FIELD,
        "Field with the crop",
        "As names or codes. Where it is empty, the crop is that of the crop map, if one is given, "
        "or else that of the pretrained model.",
        None,
    )


@dataclass(frozen=True, kw_only=True)
class Events(MonitoringOptions):
    """Find when grassland was mown, and when arable crops emerged and were harvested.

    Each cut has a date, the two images between which it happened, and a confidence. A parcel is
    called not mown only if it was seen at least every 20 days from mid-May to September, with no
    sign of a cut. Otherwise it is unclear or not observed. Grazing and drought can look like a cut.

    Arable parcels get their emergence, their harvest, and whether the soil was green in the winter
    before. These have not been validated against field records.
    """

    title = "Detect mowing and harvest"
    group = Group.MONITOR

    start: datetime.date | None = option(
        Kind.DATE,
        "Mown from",
        "The first day of a period in which mowing is required or forbidden. The field in_period "
        "then says whether a cut falls in it.",
        None,
    )
    end: datetime.date | None = option(
        Kind.DATE, "Mown until", "The last day of that period.", None
    )
    output: Layer = option(
        Kind.LAYER_OUTPUT, "Events by parcel", "The parcels, coloured by what happened on them."
    )
    events: Layer | None = option(
        Kind.TABLE_OUTPUT,
        "Table of events",
        "A row for each cut, emergence and harvest, with its window and confidence.",
        None,
    )
