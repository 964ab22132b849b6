"""The options of `extract`, and those that it shares with `classify`."""

from dataclasses import dataclass

from .download import OptionalSourceOptions
from .imagery import VARIABLES_HELP, CloudMasking, HazeOptions, SceneOptions, formula_option
from .options import Group, Kind, Layer, option
from .shared import ParcelOptions, SeasonOptions
from .zonal import STATISTICS_HELP, SchedulerOptions


@dataclass(frozen=True, kw_only=True)
class ExtractionSettings:
    """What to measure, and how. The options of `extract` explain each setting."""

    variables: tuple[str, ...] | None = None
    formula: str | None = None
    statistics: tuple[str, ...] = ("median",)
    buffer: float | None = None
    clear_share: float = 0.5
    masking: CloudMasking = CloudMasking()
    screen_haze: bool = True
    cache: bool = True
    scheduler: str | None = None


@dataclass(frozen=True, kw_only=True)
class ExtractOptions(SceneOptions, ParcelOptions, HazeOptions, SchedulerOptions):
    buffer: float | None = option(
        Kind.NUMBER,
        "Inner buffer (metres)",
        "The width left out along each parcel's edge, where pixels also show its neighbours. "
        "5 and -5 mean the same. A parcel that this would leave under 3 pixels is used whole. "
        "By default 5, or the buffer that your own model was trained with.",
        None,
        minimum=-1000,
        maximum=1000,
        advanced=True,
    )
    clear_share: float = option(
        Kind.NUMBER,
        "Clear share needed",
        "A date counts for a parcel when at least this share of its pixels is clear.",
        0.5,
        minimum=0,
        maximum=1,
        advanced=True,
    )
    cache: bool = option(
        Kind.SWITCH,
        "Remember each scene's result",
        "Lets an interrupted run go on where it stopped, and a later one read only new scenes.",
        True,
        advanced=True,
    )


@dataclass(frozen=True, kw_only=True)
class Extract(ExtractOptions, OptionalSourceOptions, SeasonOptions):
    """Measure every parcel on every clear date of a season of Sentinel-2 scenes.

    The result is a series table, with a row per parcel and date, which the other algorithms read.
    Clouds, shadows and haze are left out, and bands are reflectance from 0 to 1. A parcel that
    was never seen keeps one row, whose status says why.

    Run it again after adding scenes to the folder: only the new ones are read.
    """

    title = "Extract time series"
    group = Group.STATISTICS

    variables: tuple[str, ...] | None = option(
        Kind.NAMES,
        "Variables",
        f"By default the ten land bands, NDVI, GRVI and NDWI_GREEN, as far as the scenes have "
        f"them. {VARIABLES_HELP}",
        None,
    )
    formula: str | None = formula_option()
    statistics: tuple[str, ...] = option(Kind.NAMES, "Statistics", STATISTICS_HELP, ("median",))
    output: Layer = option(Kind.TABLE_OUTPUT, "Series table", "The table to write.")
