"""The options of `impute`, and the settings of the methods that `compare` shares."""

from dataclasses import dataclass

from .options import Group, Job, Kind, Layer, option
from .shared import IdColumnOptions, SeriesOptions, seed_option

METHODS = {
    "auto": "the average of gmm and a small neural network, or a simpler method for few parcels",
    "linear": "straight lines between observations",
    "least-squares": "the curve that follows the observations with the least bending",
    "polynomial": "a polynomial through the observations around each gap",
    "mean": "the mean of the other parcels on that date",
    "knn": "the most similar parcels, the nearer the more",
    "iterative": "each date predicted from the other dates, in turns",
    "gmm": "a mixture of typical curves, which also gives standard errors, as in NDVI_se",
}
"""Each method of `gaps.filling`, in words."""

METHODS_HELP = " ".join(f"{name}: {words}." for name, words in METHODS.items())


@dataclass(frozen=True, kw_only=True)
class FillingOptions(Job):
    stiffness: float = option(
        Kind.NUMBER,
        "Stiffness of least-squares (days)",
        "The curve ignores wiggles that are much shorter. With 0 it meets every observation.",
        30.0,
        minimum=0,
        maximum=365,
        advanced=True,
    )
    degree: int = option(
        Kind.INTEGER,
        "Degree of polynomial",
        "It is fitted to one more observation than this on each side of a gap.",
        2,
        minimum=1,
        maximum=5,
        advanced=True,
    )
    neighbours: int = option(
        Kind.INTEGER,
        "Neighbours of knn",
        "How many similar parcels a value is taken from.",
        5,
        minimum=1,
        maximum=50,
        advanced=True,
    )
    seed: int = seed_option()


@dataclass(frozen=True, kw_only=True)
class Impute(SeriesOptions, IdColumnOptions, FillingOptions):
    """Fill the gaps that clouds left in a series table.

    Every parcel gets every date of its season. The added rows are marked in the field filled, and
    observations stay as they are. A parcel that was never seen stays empty.

    Use it for curves, phenology and your own analyses. Training and prediction do not need it:
    they ignore filled values, which are estimates and no evidence. To learn how far to trust
    them, run Compare gap-filling methods.
    """

    title = "Fill cloud gaps"
    group = Group.EXPLORE

    method: str = option(Kind.CHOICE, "Method", METHODS_HELP, "auto", choices=tuple(METHODS))
    step: int | None = option(
        Kind.INTEGER,
        "Regular step (days)",
        "Fill one date every so many days from the first, instead of the dates of the images.",
        None,
        minimum=1,
        maximum=120,
    )
    steps_only: bool = option(
        Kind.SWITCH,
        "Leave out the observations between the steps",
        "Gives an evenly spaced table for other software. Do not train or predict on it.",
        False,
        advanced=True,
    )
    smooth: float = option(
        Kind.NUMBER,
        "Smooth the curves (days)",
        "Flatten wiggles shorter than about this many days. This also changes the observed values.",
        0.0,
        minimum=0,
        maximum=365,
        advanced=True,
    )
    output: Layer = option(Kind.TABLE_OUTPUT, "Filled series", "The series table to write.")
