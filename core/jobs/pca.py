from dataclasses import dataclass
from pathlib import Path

from .exploring import ExploringOptions, report_option, variables_option
from .options import Group, Kind, Layer, option


@dataclass(frozen=True, kw_only=True)
class Pca(ExploringOptions):
    """Sum up each parcel's season in a few numbers, its principal components.

    Every variable on every date is standardised, so that all weigh the same. The fields PC1, PC2
    and so on then hold the main ways in which the parcels differ; the first often sets winter
    crops against summer crops. The report shows how much each explains, which dates it stands
    for, and the parcels on a scatter plot.
    """

    title = "Principal components"
    group = Group.EXPLORE
    results = {"EXPLAINED": (Kind.NUMBER, "Share of the variance explained")}

    variables: tuple[str, ...] | None = variables_option("By default all those of the table.")
    components: int = option(
        Kind.INTEGER, "Number of components", "How many to keep.", 5, minimum=1, maximum=100
    )
    unit_variance: bool = option(
        Kind.SWITCH,
        "Give every component a variance of 1",
        "By default a component's variance is what it explains, so PC1 varies most.",
        False,
        advanced=True,
    )
    output: Layer = option(Kind.LAYER_OUTPUT, "Components", "The parcels, coloured by PC1.")
    report: Path | None = report_option("Explained variance, loadings and a scatter plot.")
