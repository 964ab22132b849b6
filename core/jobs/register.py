"""The options of `register`, and those that it shares with `map`."""

from dataclasses import dataclass

from ..errors import ParcelCropError
from .options import Box, Group, Job, Kind, Layer, option


@dataclass(frozen=True, kw_only=True)
class RegisterOptions(Job):
    """An area, a year, and the register that has their parcels."""

    uses_network = True

    area: Box | Layer | None = option(
        Kind.AREA,
        "Area of interest",
        "A box that you draw on the map. On the command line, give west,south,east,north in "
        "degrees, or a file of polygons.",
        None,
    )
    boundary: Layer | None = option(
        Kind.PARCELS,
        "Or a boundary",
        "Polygons to use instead of a box, such as the commune that you have selected.",
        None,
    )
    season: int = option(
        Kind.INTEGER,
        "Harvest year",
        "The year whose crops you want.",
        minimum=2000,
        maximum=2100,
    )
    register: str | None = option(
        Kind.TEXT,
        "Register",
        "france, netherlands, flanders, denmark, austria or spain, or the address of any WFS or "
        "OGC API Features service. By default, the register of the area's country.",
        None,
        advanced=True,
    )
    register_layer: str | None = option(
        Kind.TEXT,
        "Layer of the register",
        "Needed only for an address that has several layers.",
        None,
        advanced=True,
    )
    register_year: int | None = option(
        Kind.INTEGER,
        "Year of the register",
        "The year of the declared crops, for a service that does not say which it is.",
        None,
        minimum=2000,
        maximum=2100,
        advanced=True,
    )

    @property
    def place(self) -> Box | Layer:
        if self.area and self.boundary:
            raise ParcelCropError("two_areas")
        if not (place := self.area or self.boundary):
            raise ParcelCropError("no_area")
        return place


@dataclass(frozen=True, kw_only=True)
class Register(RegisterOptions):
    """Fetch the official parcels of an area, with the crops that their farmers declared.

    It knows the registers of France, the Netherlands, Flanders, Denmark, Austria and Spain, and
    needs no account. You get every parcel that reaches into the area, whole, or else an error.

    If the year is not published yet, you get the latest outlines, and no crop is decoded, because
    arable crops change every year. The service learns the box around your area.
    """

    title = "Fetch official parcels"
    group = Group.IMAGERY
    results = {"YEAR": (Kind.INTEGER, "Year of the register")}

    output: Layer = option(
        Kind.LAYER_OUTPUT, "Official parcels", "The parcels, with their source, year and licence."
    )
