"""The options of `sheets`."""

from dataclasses import dataclass
from pathlib import Path

from .imagery import SceneReadingOptions
from .options import Group, Kind, Layer, Option, option


@dataclass(frozen=True, kw_only=True)
class Sheets(SceneReadingOptions):
    """Make a printable page of evidence for each flagged or selected parcel.

    A sheet shows where the parcel is, satellite pictures on the dates that matter most, its curve
    against the declared and the found crop nearby, the result in plain words, and your note. Open
    the file in a browser and print it: each parcel takes one A4 page.

    The flagged parcels are the red and yellow ones of a checked map, or the doubtful ones of a crop
    map. The scenes and the series are found by themselves if the map records them.
    """

    title = "Parcel sheets to print"
    group = Group.HAND_OVER
    returns = ("str", "the sheets as HTML")
    results = {"SHEETS": (Kind.INTEGER, "Number of sheets")}

    parcels: Layer = option(Kind.PARCELS, "Crop map", "A crop map or a checked map.")
    ids: tuple[str, ...] | None = option(
        Kind.NAMES,
        "Only these parcels",
        "Values of parcel_id, with commas between them. They need not be flagged.",
        None,
    )
    all_parcels: bool = option(
        Kind.SWITCH,
        "Also the parcels that are not flagged",
        "In QGIS, every parcel of a selection or a filter gets a sheet in any case.",
        False,
    )
    group_field: str | None = option(
        Kind.FIELD,
        "Field with the farm",
        "Each farm's sheets are kept together. By default, a field with a name such as farm, "
        "holding or PACAGE, if there is one.",
        None,
    )
    series: Layer | None = option(
        Kind.TABLE,
        "Series table",
        "By default, the series that the map was made from.",
        None,
        advanced=True,
    )
    output: Path = option(
        Kind.FILE_OUTPUT, "Sheets", "One web page that needs no network.", extensions=("html",)
    )

    @classmethod
    def options(cls) -> list[Option]:
        """The map comes before the scenes, which it usually records."""
        return sorted(super().options(), key=lambda option: option.name != "parcels")
