from dataclasses import dataclass
from pathlib import Path

from .imagery import VARIABLES_HELP, SceneOptions, formula_option
from .options import Group, Kind, Layer, option


@dataclass(frozen=True, kw_only=True)
class Indices(SceneOptions):
    """Write index rasters, such as NDVI, with the clouds masked.

    You get one styled GeoTIFF for each index, date and tile, named like NDVI_2024-05-31.tif.
    Dates without a clear pixel get none. Thin haze that the cloud mask misses stays in the
    rasters, whereas Extract time series drops it.
    """

    title = "Index rasters"
    group = Group.IMAGERY
    results = {"LAYERS": (Kind.RASTERS, "Index rasters")}

    variables: tuple[str, ...] | None = option(
        Kind.NAMES, "Indices", f"{VARIABLES_HELP} NDVI if there is no formula either.", None
    )
    formula: str | None = formula_option()
    true_colour: bool = option(
        Kind.SWITCH,
        "Also write true-colour scenes",
        "Pictures as the eye would see them, named like TRUE_COLOUR_2024-05-31.tif.",
        False,
    )
    parcels: Layer | None = option(
        Kind.PARCELS, "Clip to these parcels", "Pixels outside them get no value.", None
    )
    output: Path = option(Kind.FOLDER_OUTPUT, "Folder of rasters", "Where the GeoTIFFs go.")
