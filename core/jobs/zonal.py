"""The options of `zonal`, and those that it shares with `extract`."""

from dataclasses import dataclass

from .options import Group, Job, Kind, Layer, option
from .shared import ParcelOptions

STATISTICS_HELP = (
    "Any of count, sum, min, max, range, mean, std, median, iqr, majority, minority, unique and "
    "percentiles such as percentile_90, with commas between them."
)


@dataclass(frozen=True, kw_only=True)
class SchedulerOptions(Job):
    scheduler: str | None = option(
        Kind.TEXT,
        "Dask scheduler",
        "The address of a Dask cluster to work on, such as tcp://host:8786. Its workers need "
        "ParcelCrop, and must see the rasters at the same paths.",
        None,
        advanced=True,
    )


@dataclass(frozen=True, kw_only=True)
class Zonal(ParcelOptions, SchedulerOptions):
    """Statistics of any rasters inside each parcel, for many rasters at once.

    Use it for elevation, soil, yield or index maps, of any type and on any grid. The result is
    the parcels with a field per raster and statistic, such as slope_mean. Values are those that
    QGIS shows: the raster's scale and offset are applied, and its no-data pixels are left out. For
    Sentinel-2 scenes use Extract time series, which also removes clouds.
    """

    title = "Zonal statistics"
    group = Group.STATISTICS

    rasters: tuple[str, ...] = option(Kind.RASTERS, "Rasters", "One or more rasters.")
    statistics: tuple[str, ...] = option(
        Kind.NAMES,
        "Statistics",
        f"{STATISTICS_HELP} nodata counts the pixels without a value.",
        ("count", "min", "max", "mean"),
    )
    all_touched: bool = option(
        Kind.SWITCH,
        "Count every pixel that a parcel touches",
        "By default a pixel counts when its centre is inside the parcel. Turn this on when the "
        "pixels are about as large as the parcels.",
        False,
    )
    buffer: float = option(
        Kind.NUMBER,
        "Inner buffer (metres)",
        "The width left out along each parcel's edge. 5 and -5 mean the same.",
        0.0,
        minimum=-1000,
        maximum=1000,
        advanced=True,
    )
    nodata: float | None = option(
        Kind.NUMBER,
        "No-data value",
        "The stored number to leave out, instead of the one that each raster declares.",
        None,
        advanced=True,
    )
    stored_values: bool = option(
        Kind.SWITCH,
        "Ignore the rasters' scale and offset",
        "Use the stored numbers, such as 8000 for an NDVI of 0.8.",
        False,
        advanced=True,
    )
    output: Layer = option(Kind.LAYER_OUTPUT, "Parcel statistics", "The layer to write.")
