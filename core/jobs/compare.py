from dataclasses import dataclass
from pathlib import Path

from .exploring import variables_option
from .impute import METHODS, METHODS_HELP, FillingOptions
from .options import Group, Kind, option
from .shared import IdColumnOptions, SeriesOptions


@dataclass(frozen=True, kw_only=True)
class Compare(SeriesOptions, IdColumnOptions, FillingOptions):
    """Find out how well each gap-filling method works on your own data.

    Clear observations are hidden in runs, as clouds would hide them. Each method fills the gaps,
    and its values are compared with what was hidden. The report gives the errors and the time of
    each method, with example curves.
    """

    title = "Compare gap-filling methods"
    group = Group.EXPLORE
    returns = ("pandas.DataFrame", "the errors of each method")
    results = {"BEST": (Kind.TEXT, "Method with the least error")}

    variables: tuple[str, ...] | None = variables_option("By default NDVI.")
    methods: tuple[str, ...] = option(
        Kind.NAMES, "Methods", METHODS_HELP, tuple(METHODS), choices=tuple(METHODS)
    )
    gap_days: int = option(
        Kind.INTEGER,
        "Length of a gap (days)",
        "How long each hidden run lasts; at most a quarter of the table's span is used.",
        30,
        minimum=1,
        maximum=120,
    )
    gaps: int = option(
        Kind.INTEGER,
        "Gaps per parcel",
        "They may overlap.",
        2,
        minimum=1,
        maximum=20,
        advanced=True,
    )
    sample: int = option(
        Kind.INTEGER,
        "Most parcels to use",
        "Of a larger table, this many are drawn at random.",
        5000,
        minimum=1,
        advanced=True,
    )
    output: Path = option(
        Kind.FILE_OUTPUT,
        "Report",
        "A web page, or as .csv just the scores.",
        extensions=("html", "csv"),
    )
