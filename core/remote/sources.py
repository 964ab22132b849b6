"""The services that scenes come from."""

import datetime
import os
from dataclasses import dataclass

import numpy as np

from ..errors import ParcelCropError
from ..jobs.download import SOURCES
from . import bucket, stac
from .credentials import S3Keys, Token
from .ranges import Access, Client, without_secrets

MAX_SCENES = 20_000
_COLLECTIONS = {
    "earth-search": ("sentinel-2-l2a", "sentinel-2-c1-l2a"),  # Neither holds every scene.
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
    collections: tuple[str, ...]  # empty to let the service's own list decide

    def search(
        self, dates: tuple[datetime.date, datetime.date], places: np.ndarray
    ) -> list[stac.RemoteScene]:
        """The Level-2A scenes between two dates around these (longitude, latitude) points."""
        if self.name == "google":
            items = bucket.search(self.client, self.address, places, dates)
        else:
            box = [
                *np.floor(places.min(axis=0) * 100) / 100,
                *np.ceil(places.max(axis=0) * 100) / 100,
            ]
            items = stac.search(self.client, self.address, self.collections, box, dates)
        found = {}
        for item in items:
            scene = stac.remote_scene(item, self._usable_address)
            if scene and dates[0] <= scene.date <= dates[1]:
                found[item["id"]] = scene
            if len(found) > MAX_SCENES:
                raise ParcelCropError("too_many_scenes", limit=MAX_SCENES)
        return list(found.values())

    def _usable_address(self, href: str) -> str | None:
        if isinstance(self.access, S3Keys) and href.startswith("s3://eodata/"):
            href = f"{self.access.endpoint}/{href.removeprefix('s3://')}"
        return href if self.client.reaches(href) else None


def open_source(
    source: str, mirror: str | None = None, collections: tuple[str, ...] = ()
) -> Source:
    """The service of that name or address, reached at `mirror` if given. Nothing is sent yet."""
    given = source.strip().rstrip("/")
    spelt = given.lower().replace(" ", "-").replace("_", "-")
    name = next((name for name, url in SOURCES.items() if spelt in (name, url)), "")
    address = (mirror or SOURCES.get(name, given)).strip().rstrip("/")
    if not address.startswith(("http://", "https://")):
        raise ParcelCropError(
            "unknown_source", address=without_secrets(address), sources=", ".join(SOURCES)
        )
    client, collections = Client(address), collections or _COLLECTIONS.get(name, ())
    access: Access | None = None
    if name == "copernicus":
        access = S3Keys()
    elif name == "planetary-computer":
        tokens = (
            os.environ.get("PC_SDK_SAS_URL") or f"{address.removesuffix('/stac/v1')}/sas/v1/token"
        )
        access = Token(client, f"{tokens}/{collections[0]}")
    return Source(name, address, client, access, collections)
