import datetime
from dataclasses import dataclass
from pathlib import Path

from .imagery import VARIABLES_HELP, mask_classes_option
from .options import Group, Job, Kind, Layer, option

SOURCES = {
    "earth-search": "https://earth-search.aws.element84.com/v1",
    "planetary-computer": "https://planetarycomputer.microsoft.com/api/stac/v1",
    "copernicus": "https://stac.dataspace.copernicus.eu/v1",
    "google": "https://storage.googleapis.com",
}
CERTIFICATES = "PARCELCROP_CERTIFICATES"  # a file of the certificates that QGIS trusts
ACCESS_KEY = "CDSE_S3_ACCESS_KEY"
SECRET_KEY = "CDSE_S3_SECRET_KEY"  # nosec B105 # pragma: allowlist secret


@dataclass(frozen=True, kw_only=True)
class Download(Job):
    """Fetch a season of Sentinel-2 scenes for these parcels.

    Only the parts of each scene that cover the parcels are fetched, and only on dates when some
    of them are clear. The size is stated before the bands are fetched. If the run stops, run it
    again with the same folder and it carries on. The service learns the parcels' overall extent
    and which parts of a scene you read, never their outlines or fields.
    """

    title = "Download scenes"
    group = Group.IMAGERY
    uses_network = True
    results = {"MEGABYTES": (Kind.NUMBER, "Estimated size of the bands still to fetch, in MB")}

    parcels: Layer = option(Kind.PARCELS, "Parcels", "The parcel layer, in any CRS.")
    start: datetime.date = option(
        Kind.DATE, "First date", "For a crop map, 1 September before the harvest year."
    )
    end: datetime.date = option(
        Kind.DATE, "Last date", "For a crop map, the end of October of the harvest year or later."
    )
    source: str = option(
        Kind.TEXT,
        "Source",
        "earth-search, planetary-computer or google, which need no account; copernicus, which "
        f"needs S3 keys (on the command line, in {ACCESS_KEY} and {SECRET_KEY}); or the address "
        "of any STAC service.",
        "earth-search",
    )
    estimate_only: bool = option(
        Kind.SWITCH, "Only state the size", "Read the cloud masks, say the size, and stop.", False
    )
    variables: tuple[str, ...] = option(
        Kind.NAMES,
        "Bands and indices",
        f"The default is what a crop map needs. {VARIABLES_HELP}",
        ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12"),
        advanced=True,
    )
    collections: tuple[str, ...] | None = option(
        Kind.NAMES,
        "STAC collections",
        "By default, the service's Sentinel-2 Level-2A collections.",
        None,
        advanced=True,
    )
    address: str | None = option(
        Kind.TEXT, "Address of the source", "For a mirror of a named source.", None, advanced=True
    )
    mask_classes: tuple[str, ...] = mask_classes_option()
    output: Path = option(
        Kind.FOLDER_OUTPUT, "Folder of scenes", "Give this folder to Classify crops afterwards."
    )
