"""The options of `zones`."""

import datetime
from dataclasses import dataclass

from .imagery import HazeOptions, SceneOptions
from .options import Group, Kind, Layer, option
from .shared import ParcelOptions


@dataclass(frozen=True, kw_only=True)
class Zones(SceneOptions, ParcelOptions, HazeOptions):
    """Divide each field into zones whose NDVI differs, and rank them by vigour.

    The pixels of each field are clustered by their NDVI on the clear dates and by their position.
    The zones cover the whole field, and zone 1 is the most vigorous. A uniform field stays one
    zone. In a parcel with two crops, the zones show where to split it.

    Zones show where growth differed, not why. Look at the field before you treat them differently.
    """

    title = "Draw zones within fields"
    group = Group.MONITOR

    zones: int = option(
        Kind.INTEGER,
        "Most zones in a field",
        "A field gets fewer if that many would be too alike or too small.",
        3,
        minimum=2,
        maximum=7,
    )
    start: datetime.date | None = option(
        Kind.DATE, "From", "The first day to use. By default, that of the first scene.", None
    )
    end: datetime.date | None = option(
        Kind.DATE, "Until", "The last day to use. By default, that of the last scene.", None
    )
    min_area: float = option(
        Kind.NUMBER,
        "Smallest patch (ha)",
        "A smaller patch joins the zone beside it.",
        0.25,
        minimum=0,
        maximum=1000,
    )
    min_difference: float = option(
        Kind.NUMBER,
        "Smallest difference of NDVI",
        "Any two zones of a field differ by this much on a typical date. Lower it to see faint "
        "patterns.",
        0.05,
        minimum=0,
        maximum=1,
        advanced=True,
    )
    position_weight: float = option(
        Kind.NUMBER,
        "Weight of position",
        "From 0, only the curves count, to 1, only the place. More gives more compact zones.",
        0.15,
        minimum=0,
        maximum=1,
        advanced=True,
    )
    buffer: float = option(
        Kind.NUMBER,
        "Inner buffer (metres)",
        "Pixels this close to the edge also show hedges and neighbours. They are not measured, "
        "and join the nearest zone.",
        10.0,
        minimum=-1000,
        maximum=1000,
        advanced=True,
    )
    output: Layer = option(Kind.LAYER_OUTPUT, "Zones", "A polygon for each zone of each field.")
