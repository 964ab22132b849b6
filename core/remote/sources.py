"""The services that scenes come from."""

import datetime
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import ParcelCropError
from ..feedback import SILENT, Feedback
from ..terms.language import tr
from . import bucket, stac
from .connection import Client, without_secrets
from .credentials import Access, S3Keys, Token
from .services import entries

MAX_SCENES = 20_000
#: For a service whose limits are unknown. Files are mostly kept in object stores, which have none.
CONNECTIONS = 32


@dataclass(frozen=True)
class Service:
    """A source as core/terms/services.toml describes it."""

    name: str
    address: str
    collections: Sequence[str] = ()
    radar_collections: Sequence[str] = ()
    files: str = ""  # the address of its S3 store
    connections: int = CONNECTIONS
    requests_a_minute: int = 0  # 0 for no limit


@dataclass(frozen=True)
class Source:
    """Where the scenes of one sensor come from."""

    service: Service
    address: str
    client: Client
    access: Access
    collections: Sequence[str]  # empty to let the service's own list decide
    is_radar: bool = False

    def search(
        self, dates: tuple[datetime.date, datetime.date], places: np.ndarray, feedback: Feedback
    ) -> list[stac.RemoteScene]:
        """The scenes between two dates around these (longitude, latitude) points."""
        if self.service.name == "google" and not self.is_radar:
            items = bucket.search(self.client, self.address, places, dates)
        else:
            box = [
                *np.floor(places.min(axis=0) * 100) / 100,
                *np.ceil(places.max(axis=0) * 100) / 100,
            ]
            items = stac.search(
                self.client, self.address, self.collections, box, dates, radar=self.is_radar
            )
        found = {}
        for item in items:
            scene = stac.remote_scene(item, self._usable_address, radar=self.is_radar)
            if scene and dates[0] <= scene.date <= dates[1]:
                found[item.get("collection"), item["id"]] = scene
                feedback.progress(len(found) / (len(found) + 200))  # The total is not known.
            if len(found) > MAX_SCENES:
                raise ParcelCropError("too_many_scenes", limit=MAX_SCENES)
        return list(found.values())

    def _usable_address(self, href: str) -> str | None:
        url = self.access.address(href)
        return url if self.client.reaches(url) else None


def open_sources(
    source: str,
    mirror: str | None = None,
    collections: Sequence[str] = (),
    *,
    radar: bool = False,
    feedback: Feedback = SILENT,
) -> list[Source]:
    """The source of that name or address, and with `radar` that of Sentinel-1. Nothing is sent yet.

    A named source is reached at `mirror` if that is given.
    """
    if raw := next(filter(stac.NOT_GEOCODED.fullmatch, collections), None):
        raise ParcelCropError("radar_not_geocoded", collection=raw)
    known, given = entries("sources", Service), source.strip().rstrip("/")
    spelt = re.sub(r"[ _]", "-", given.lower())
    service = next((s for s in known.values() if spelt in (s.name, s.address)), Service("", given))
    of_radar = [name for name in collections if stac.RADAR.fullmatch(name)]
    optical = [name for name in collections if name not in of_radar] or service.collections
    if of_radar and not radar:
        raise ParcelCropError("radar_not_asked", collection=of_radar[0])
    sources = [_open(service, mirror, optical, feedback, is_radar=False)]
    if radar:
        if service.name and not (service.radar_collections or of_radar or mirror):
            service = next((s for s in known.values() if s.radar_collections), service)
            feedback.info(
                tr(
                    "{source} has no terrain-corrected radar, so it comes from {other}.",
                    source=spelt,
                    other=service.name,
                )
            )
        of_radar = of_radar or list(service.radar_collections)
        sources.append(_open(service, mirror, of_radar, feedback, is_radar=True))
    return sources


def _open(
    service: Service,
    mirror: str | None,
    collections: Sequence[str],
    feedback: Feedback,
    *,
    is_radar: bool,
) -> Source:
    address = (mirror or service.address).strip().rstrip("/")
    if not address.startswith(("http://", "https://")):
        names = ", ".join(entries("sources", Service))
        raise ParcelCropError("unknown_source", address=without_secrets(address), sources=names)
    client, access = Client(address, feedback, service.requests_a_minute), Access()
    if service.name == "copernicus":
        access = S3Keys(service.files)
    elif service.name == "planetary-computer":
        usual = f"{address.removesuffix('/stac/v1')}/sas/v1/token"
        access = Token(client, f"{os.environ.get('PC_SDK_SAS_URL') or usual}/{collections[0]}")
    return Source(service, address, client, access, collections, is_radar)
