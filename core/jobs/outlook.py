"""The options of `outlook`."""

import datetime
from dataclasses import dataclass
from pathlib import Path

from .events import MonitoringOptions
from .exploring import report_option
from .options import Group, Kind, Layer, option

METHODS = ("lstm", "last", "average", "linear")


@dataclass(frozen=True, kw_only=True)
class Outlook(MonitoringOptions):
    """Find the fields that lag behind their neighbours, and forecast NDVI for the coming weeks.

    lag_days is how many days a field is behind the nearest fields of the same crop. It is
    negative for a field that is ahead. It stays empty for grassland, and where the curves are too
    flat or too different to be compared.

    The forecast comes with a range that should hold 8 values out of 10. It knows nothing of the
    weather to come, nor of the day on which a farmer will mow or harvest.
    """

    title = "Find late fields and forecast NDVI"
    group = Group.MONITOR
    results = {"METHOD": (Kind.TEXT, "Forecasting method")}

    date: datetime.date | None = option(
        Kind.DATE,
        "Date to forecast",
        "At most 40 days after the last image. By default 20 days after it.",
        None,
    )
    end: datetime.date | None = option(
        Kind.DATE,
        "Use images until",
        "Ignore later images, to see the outlook as it was on that day.",
        None,
    )
    method: str = option(
        Kind.CHOICE,
        "Forecasting method",
        "lstm is a pretrained network, last repeats the last value, average is the mean of the "
        "last 30 days, and linear continues their trend. auto takes the one that does best on "
        "your earlier dates.",
        "auto",
        choices=("auto", *METHODS),
    )
    output: Layer = option(
        Kind.LAYER_OUTPUT, "Outlook", "The parcels, coloured by how far ahead or behind they are."
    )
    report: Path | None = report_option(
        "The fields that are behind, and the errors of each method on your earlier dates."
    )
