from dataclasses import dataclass
from pathlib import Path

from .exploring import ExploringOptions, variables_option
from .options import Group, Kind, Layer, option


@dataclass(frozen=True, kw_only=True)
class Inspect(ExploringOptions):
    """See what a series table holds, and what looks wrong in it.

    The report shows the missing data by date and by parcel, the distribution of each variable,
    dates that look hazy, and parcels whose curve is like no other. With a crop field it adds the
    number of parcels and the typical curve of each crop.
    """

    title = "Report on a series"
    group = Group.EXPLORE
    returns = ("pandas.DataFrame", "the parcels with their coverage and outlier scores")

    variables: tuple[str, ...] | None = variables_option(
        "Curves are drawn for the first. By default NDVI, then all those of the table."
    )
    output: Path = option(Kind.FILE_OUTPUT, "Report", "A web page.", extensions=("html",))
    outliers: Layer | None = option(
        Kind.LAYER_OUTPUT,
        "Outlying parcels",
        "Every parcel with its number of observations, longest gap and outlier score.",
        None,
    )
