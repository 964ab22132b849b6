"""The services that scenes come from."""

import os
from dataclasses import dataclass

import numpy as np

from ..errors import ParcelCropError
from ..jobs.download import SOURCES, Download
from . import bucket, stac
from .connection import Access, Client, public
from .credentials import S3Keys, Token

MOST_SCENES = 20_000
_COLLECTIONS = {
    "earth-search": ("sentinel-2-l2a", "sentinel-2-c1-l2a"),  # each lacks scenes of the other
    "planetary-computer": ("sentinel-2-l2a",),
    "copernicus": ("sentinel-2-l2a",),
}


@dataclass(frozen=True)
class Source:
    """A service. `name` is one of `SOURCES`, or empty for any other STAC service."""

    name: str
    address: str
    client: Client
    access: Access | None

    def offers(self, job: Download, places: np.ndarray) -> list[stac.Offer]:
        """The Level-2A scenes of the job's dates around these (longitude, latitude) points."""
        dates = job.start, job.end
        if self.name == "google":
            items = bucket.search(self.client, self.address, places, dates)
        else:
            box = [
                *np.floor(places.min(axis=0) * 100) / 100,
                *np.ceil(places.max(axis=0) * 100) / 100,
            ]
            collections = job.collections or _COLLECTIONS.get(self.name, ())
            items = stac.search(self.client, self.address, collections, box, dates)
        found = {}
        for item in items:
            if (offer := stac.offer(item, self._reach)) and job.start <= offer.date <= job.end:
                found[item["id"]] = offer
            if len(found) > MOST_SCENES:
                raise ParcelCropError(
                    f"There are over {MOST_SCENES:,} scenes: ask for less time or a smaller area."
                )
        return list(found.values())

    def _reach(self, href: str) -> str | None:
        if isinstance(self.access, S3Keys) and href.startswith("s3://eodata/"):
            href = f"{self.access.endpoint}/{href.removeprefix('s3://')}"
        return href if self.client.reaches(href) else None


def open_source(job: Download) -> Source:
    """The job's source. Nothing is sent yet."""
    given = job.source.strip().rstrip("/")
    spelt = given.lower().replace(" ", "-").replace("_", "-")
    name = next((name for name, url in SOURCES.items() if spelt in (name, url)), "")
    address = (job.address or SOURCES.get(name, given)).strip().rstrip("/")
    if not address.startswith(("http://", "https://")):
        raise ParcelCropError(
            f"'{public(address)}' is not a source: give {', '.join(SOURCES)}, or the https:// "
            "address of a STAC service."
        )
    client = Client(address)
    access: Access | None = None
    if name == "copernicus":
        access = S3Keys()
    elif name == "planetary-computer":
        tokens = (
            os.environ.get("PC_SDK_SAS_URL") or f"{address.removesuffix('/stac/v1')}/sas/v1/token"
        )
        access = Token(client, f"{tokens}/{(job.collections or _COLLECTIONS[name])[0]}")
    return Source(name, address, client, access)
