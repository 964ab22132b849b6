from dataclasses import dataclass
from pathlib import Path

from .evaluate import LabelOptions
from .options import Group, Kind, Layer, option
from .shared import ParcelOptions, ScreeningOptions, SeriesOptions
from .train import EncoderOptions


@dataclass(frozen=True, kw_only=True)
class Check(SeriesOptions, ParcelOptions, LabelOptions, EncoderOptions, ScreeningOptions):
    """Find the parcels whose declared crop does not match the imagery.

    Each parcel is checked by a model that learnt from the other parcels and never saw its own
    declaration. Green matches. Red looks like another crop, and is worth a visit. Yellow is
    doubtful, for instance between two crops that look alike. Grey could not be checked. The field
    reason says why, and the list of visits ranks the red and yellow parcels.

    A red parcel is not proof of a wrong declaration: the report estimates how many are false
    alarms.
    """

    title = "Check declared crops"
    group = Group.CLASSIFY
    results = {
        "RED": (Kind.INTEGER, "Red parcels"),
        "YELLOW": (Kind.INTEGER, "Yellow parcels"),
        "FALSE_REDS": (Kind.NUMBER, "Expected false alarms among the red parcels"),
    }

    label_field: str | None = option(
        Kind.FIELD,
        "Field with the declared crop",
        "Names or codes, such as CODE_CULTU in the RPG. It may be empty for some parcels.",
        None,
    )
    group_field: str | None = option(
        Kind.FIELD,
        "Field with the farm",
        "The list of visits keeps each farm's parcels together. By default, a field with a name "
        "such as farm, holding or PACAGE, if there is one.",
        None,
    )
    false_alarms: float = option(
        Kind.NUMBER,
        "False alarms allowed (% of correctly declared parcels)",
        "More finds more wrong declarations, and wastes more visits.",
        1.0,
        minimum=0.05,
        maximum=20,
    )
    output: Layer = option(
        Kind.LAYER_OUTPUT,
        "Checked parcels",
        "Every parcel with its verdict, doubt and reason, and the crop that it looks like.",
    )
    report: Path | None = option(
        Kind.FILE_OUTPUT,
        "Report",
        "The visits worth making first, as a web page. By default it is written beside the layer.",
        None,
        extensions=("html",),
    )
    visits: Layer | None = option(
        Kind.TABLE_OUTPUT,
        "List of visits",
        "Every red and yellow parcel, with the most hectares in doubt first. A workbook (.xlsx) is "
        "laid out to print. By default a CSV file is written beside the layer.",
        None,
    )
