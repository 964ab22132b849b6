"""Searching a STAC service with pystac-client, and choosing each item's files."""

import datetime
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

import shapely
from pystac_client import ItemSearch
from pystac_client.stac_api_io import StacApiIO

from ..errors import ParcelCropError
from ..imagery import names
from ..imagery.layouts import Product, is_item, stac_product
from ..imagery.sensors import SCL, SENTINEL_1
from .connection import Client, TransferError, without_secrets

Item = dict[str, Any]
#: Items a page. A page that fails at one size can work at a smaller one (reported of Earth Search).
PAGE_SIZES = (100, 25, 5)
MAX_PAGES = 5000
MAX_EMPTY_PAGES = 5  # in a row
_LEVEL_2A = re.compile(r"sentinel-?2.*l2a.*|s2.*l2a", re.IGNORECASE)
RADAR = re.compile(r"(sentinel-?1|s1).*rtc.*", re.IGNORECASE)
NOT_GEOCODED = re.compile(r"(?!.*rtc)(sentinel-?1|s1).*(grd|slc).*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class RemoteScene:
    """A scene that a source has. `footprint` is in longitude and latitude, None if unknown."""

    item: Item
    product: Product
    date: datetime.date
    files: dict[str, tuple[str, Item]]  # by band: address and asset
    footprint: Any

    @property
    def acquisition(self) -> str:
        """What twins share: the items of two collections that were made from one ESA product."""
        return str(self.item["properties"].get("s2:product_uri") or self.item["id"])


class _Pages(StacApiIO):
    """Sends pystac-client's requests through our client, for its certificates and its errors."""

    def __init__(self, client: Client, may_shrink: bool) -> None:
        super().__init__()
        self._client, self._may_shrink = client, may_shrink
        self._asked: set[str] = set()
        self._empty, self.url = 0, ""

    def request(
        self,
        href: str,
        method: str | None = None,
        headers: dict[str, str] | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> str:
        self.url = _resolve(self.url, href)
        if (request := json.dumps([self.url, parameters], sort_keys=True)) in self._asked:
            return "{}"  # The last page may link to itself.
        self._asked.add(request)
        if len(self._asked) > MAX_PAGES:
            address = without_secrets(self.url)
            raise ParcelCropError("too_many_pages", address=address, limit=MAX_PAGES)
        page = self._client.json(
            self.url,
            method or "GET",
            headers=headers,
            tries=2 if self._may_shrink else None,
            **{"json" if method == "POST" else "params": parameters},
        )
        if not isinstance(features := page.get("features"), list):
            raise ParcelCropError("not_stac", url=without_secrets(self.url))
        # pystac-client ends at an empty page although it has a next one, which would lose scenes
        # (tests/imagery/test_libraries.py). So such a page gets an entry that is no item.
        self._empty = 0 if features else self._empty + 1
        filler = [None] if self._empty < MAX_EMPTY_PAGES else []
        return json.dumps({"features": features or filler, "links": _links(page, "next")})


def search(
    client: Client,
    address: str,
    collections: Sequence[str],
    box: Sequence[float],
    dates: tuple[datetime.date, datetime.date],
    *,
    radar: bool = False,
) -> Iterator[Item]:
    """Every item on every page. After a failed page, some come twice."""
    landing = client.json(address)
    endpoints = {link["method"]: link["href"] for link in _links(landing, "search")}
    method = "GET" if endpoints and "POST" not in endpoints else "POST"
    for size in PAGE_SIZES:
        pages = _Pages(client, may_shrink=size != PAGE_SIZES[-1])
        found = ItemSearch(
            _resolve(address + "/", endpoints.get(method, "search")),
            method=method,
            stac_io=pages,
            collections=_collections(landing, collections, radar),
            bbox=list(box),
            datetime=f"{dates[0]}T00:00:00Z/{dates[1]}T23:59:59Z",
            limit=size,
        )
        try:
            for item in filter(is_item, found.items_as_dicts()):
                own = _resolve(pages.url, next((link["href"] for link in _links(item, "self")), ""))
                for asset in item["assets"].values():
                    asset["href"] = _resolve(own, str(asset.get("href")))
                yield item
            return
        except TransferError as error:
            if error.code != "service_failing" or size == PAGE_SIZES[-1]:
                raise


def _collections(landing: Item, wanted: Sequence[str], radar: bool) -> list[str]:
    """The collections to search. Those that the service no longer lists are left out."""
    listed = [link["href"].rstrip("/").rpartition("/")[2] for link in _links(landing, "child")]
    if wanted:
        return [name for name in wanted if name in listed] or list(wanted)
    if found := list(filter((RADAR if radar else _LEVEL_2A).fullmatch, listed)):
        return found
    if radar and (raw := next(filter(NOT_GEOCODED.fullmatch, listed), None)):
        raise ParcelCropError("radar_not_geocoded", collection=raw)
    return ["sentinel-1-rtc" if radar else "sentinel-2-l2a"]


def remote_scene(
    item: Item, usable_address: Callable[[str], str | None], *, radar: bool = False
) -> RemoteScene | None:
    """The item with its finest file of each band; None if it is not a usable scene."""
    product = stac_product(item)
    files = {}
    for key in sorted(
        item["assets"], key=lambda k: (names.resolution_in(k), "jp2" in k, k), reverse=True
    ):
        asset, layers = item["assets"][key], names.layers_in(key)
        others = asset.get("alternate")
        forms = [asset, *(others.values() if isinstance(others, dict) else ())]
        urls = (usable_address(str(form.get("href"))) for form in forms if isinstance(form, dict))
        if len(layers) == 1 and (url := next(filter(None, urls), None)):
            files[layers[0]] = url, asset
    if radar:
        is_raw = NOT_GEOCODED.fullmatch(str(item.get("collection")))
        is_usable = files.keys() >= set(SENTINEL_1.bands) and not is_raw
    else:
        is_usable = SCL in files and not product.l1c
    if product.date is None or not is_usable:
        return None
    footprint = shapely.from_geojson(json.dumps(item.get("geometry")), on_invalid="ignore")
    west, _, east, _ = shapely.bounds(footprint)
    if not east - west < 180:
        footprint = None  # across the antimeridian, where services disagree on how to draw it
    return RemoteScene(item, product, product.date, files, footprint)


def _links(document: Item, relation: str) -> list[Item]:
    links = document.get("links")
    return [
        link | {"method": str(link.get("method", "GET")).upper()}
        for link in (links if isinstance(links, list) else ())
        if isinstance(link, dict)
        and link.get("rel") == relation
        and isinstance(link.get("href"), str)
    ]


def _resolve(base: str, href: str) -> str:
    try:
        return urljoin(base, href)
    except ValueError:
        return ""
