import datetime
from dataclasses import dataclass
from pathlib import Path

from .imagery import VARIABLES_HELP, mask_classes_option
from .options import Group, Job, Kind, Layer, option

CERTIFICATES = "PARCELCROP_CERTIFICATES"  # a file of the certificates that QGIS trusts
ACCESS_KEY = "CDSE_S3_ACCESS_KEY"
SECRET_KEY = "CDSE_S3_SECRET_KEY"  # nosec B105 # pragma: allowlist secret
SUBSCRIPTION_KEY = "PC_SDK_SUBSCRIPTION_KEY"  # of Planetary Computer
_SOURCES_HELP = (
    "earth-search, planetary-computer or google, which need no account; copernicus, which "
    f"needs S3 keys (on the command line, in {ACCESS_KEY} and {SECRET_KEY}); or the address "
    "of any STAC service."
)


@dataclass(frozen=True, kw_only=True)
class CatalogueOptions(Job):
    """The service that scenes come from."""

    uses_network = True

    source: str = option(Kind.TEXT, "Source", _SOURCES_HELP, "earth-search")
    radar: bool = option(
        Kind.SWITCH,
        "Also fetch radar",
        "Sentinel-1, which sees through clouds. It helps only where crops are known or declared, "
        "and makes the download larger. It comes from planetary-computer, unless the source is an "
        "address.",
        False,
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


@dataclass(frozen=True, kw_only=True)
class FetchingOptions(CatalogueOptions):
    """For a job that downloads the scenes that it reads."""

    keep_scenes: Path | None = option(
        Kind.FOLDER_OUTPUT,
        "Keep the downloaded scenes in",
        "By default they go to the cache, which keeps them for 60 days after their last use.",
        None,
        advanced=True,
    )


@dataclass(frozen=True, kw_only=True)
class OptionalSourceOptions(FetchingOptions):
    """For a job that reads either the user's scenes or those of a service."""

    source: str | None = option(  # type: ignore[assignment]
        Kind.TEXT,
        "Or download them from",
        f"With a harvest year, this replaces the folder of scenes. Give {_SOURCES_HELP}",
        None,
    )


@dataclass(frozen=True, kw_only=True)
class Download(CatalogueOptions):
    """Fetch a season of Sentinel-2 scenes for these parcels.

    Only the parts of each scene that cover the parcels are fetched, and only on dates when some
    of them are clear. The size is stated before the bands are fetched. If the run stops, run it
    again with the same folder and it carries on. The service learns the parcels' overall extent
    and which parts of a scene you read, never their outlines or fields.
    """

    title = "Download scenes"
    group = Group.IMAGERY
    results = {"MEGABYTES": (Kind.NUMBER, "Estimated size of the bands still to fetch, in MB")}

    parcels: Layer = option(Kind.PARCELS, "Parcels", "The parcel layer, in any CRS.")
    start: datetime.date = option(
        Kind.DATE, "First date", "For a crop map, 1 September before the harvest year."
    )
    end: datetime.date = option(
        Kind.DATE, "Last date", "For a crop map, the end of October of the harvest year or later."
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
    mask_classes: tuple[str, ...] = mask_classes_option()
    output: Path = option(
        Kind.FOLDER_OUTPUT, "Folder of scenes", "Give this folder to Classify crops afterwards."
    )
