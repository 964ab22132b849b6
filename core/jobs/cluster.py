from dataclasses import dataclass
from pathlib import Path

from .exploring import ExploringOptions, report_option, variables_option
from .imagery import HazeOptions
from .options import Group, Kind, Layer, option
from .shared import seed_option


@dataclass(frozen=True, kw_only=True)
class Cluster(ExploringOptions, HazeOptions):
    """Group the parcels whose seasons look alike, without knowing any crop.

    Each parcel gets the number of its cluster, 1 being the largest. A cluster is not a crop: one
    crop can fill several, and wheat and barley often share one. Read the curves in the report to
    name them, or to choose the parcels to visit.
    """

    title = "Cluster parcels"
    group = Group.EXPLORE
    results = {
        "CLUSTERS": (Kind.NUMBER, "Number of clusters"),
        "PURITY": (Kind.NUMBER, "Share of parcels with their cluster's main crop"),
    }

    variables: tuple[str, ...] | None = variables_option("By default NDVI.")
    clusters: int | None = option(
        Kind.INTEGER,
        "Number of clusters",
        "By default, the number after which further clusters add little.",
        None,
        minimum=2,
        maximum=100,
    )
    position_weight: float = option(
        Kind.NUMBER,
        "Weight of position",
        "From 0, only the curves count, to 1, only the place. Try 0.5 for compact zones.",
        0.0,
        minimum=0,
        maximum=1,
    )
    components: int | None = option(
        Kind.INTEGER,
        "Principal components",
        "Cluster on this many principal components instead of the curves.",
        None,
        minimum=1,
        maximum=100,
        advanced=True,
    )
    seed: int = seed_option()
    output: Layer = option(Kind.LAYER_OUTPUT, "Clusters", "The parcels, coloured by cluster.")
    report: Path | None = report_option("Each cluster's curve, and the choice of their number.")
