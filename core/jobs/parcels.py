from dataclasses import dataclass

from .evaluate import LegendOptions
from .imagery import SceneSourceOptions
from .options import Group, Kind, Layer, option
from .shared import ParcelOptions


@dataclass(frozen=True, kw_only=True)
class Parcels(ParcelOptions, SceneSourceOptions, LegendOptions):
    """Prepare a parcel register, such as the French RPG, for the other steps.

    With imagery, it keeps the parcels that the scenes reach; a parcel is never cut. It repairs
    faulty outlines, and gives each parcel an id and its hectares. The crop codes of 19 countries
    and of HCAT become readable names (decl_name, decl_nom), with the pretrained crop and group that
    they belong to (decl_crop, decl_group).
    """

    title = "Prepare parcels"
    group = Group.IMAGERY

    label_field: str | None = option(
        Kind.FIELD,
        "Field with the crop code",
        "By default, the code field of a known register or of EuroCrops, if the layer has one.",
        None,
    )
    whole_only: bool = option(
        Kind.SWITCH,
        "Only parcels wholly within the imagery",
        "Also leave out the parcels that cross the edge of the scenes.",
        False,
        advanced=True,
    )
    output: Layer = option(Kind.LAYER_OUTPUT, "Prepared parcels", "The parcels that were kept.")
