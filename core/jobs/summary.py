"""The options of `summary`."""

from dataclasses import dataclass

from .options import Group, Job, Kind, Layer, option


@dataclass(frozen=True, kw_only=True)
class Summary(Job):
    """Add up the hectares and parcels of each crop, for each farm or area.

    Your corrections count in place of the model's answer. Each total is split into the hectares
    that are reliable, that you set, that are uncertain, and that have no crop. An uncertain parcel
    is listed under its likeliest crop.

    Name an output that ends in .xlsx to get a workbook with a sheet that is ready to print.
    """

    title = "Hectares by crop and farm"
    group = Group.HAND_OVER

    parcels: Layer = option(Kind.PARCELS, "Crop map", "A crop map or a checked map.")
    group_field: str | None = option(
        Kind.FIELD,
        "Field to group by",
        "Such as the farm or the municipality. Without it, the totals are for the whole map.",
        None,
    )
    areas: Layer | None = option(
        Kind.PARCELS,
        "Areas to group by",
        "Polygons, such as municipalities or catchments. A parcel that crosses an edge is shared "
        "out by area, and is counted where most of it lies.",
        None,
    )
    areas_field: str | None = option(
        Kind.FIELD,
        "Name field of the areas",
        "By default the field to group by if the areas have it, or else their first text field "
        "that tells them apart.",
        None,
        parent="areas",
    )
    output: Layer = option(Kind.TABLE_OUTPUT, "Totals", "A row for each group and crop.")
