"""Searching a STAC service, and choosing each item's files."""

import datetime
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

import shapely

from ..errors import ParcelCropError
from ..imagery import names
from ..imagery.layouts import Product, is_item, stac_product
from ..imagery.sensors import SCL
from .ranges import Client, without_secrets

Item = dict[str, Any]
PAGE_SIZE = 100
MAX_PAGES = 1000
MAX_EMPTY_PAGES = 5  # in a row
_LEVEL_2A = re.compile(r"sentinel-?2.*l2a.*|s2.*l2a", re.IGNORECASE)


@dataclass(frozen=True)
class RemoteScene:
    """A scene that a source has. `footprint` is in longitude and latitude, None if unknown."""

    item: Item
    product: Product
    date: datetime.date
    files: dict[str, tuple[str, Item]]  # by band: address and asset
    footprint: Any


def search(
    client: Client,
    address: str,
    collections: Sequence[str],
    box: Sequence[float],
    dates: tuple[datetime.date, datetime.date],
) -> Iterator[Item]:
    """Every item on every page. An empty page ends the search only if it has no next one."""
    landing = client.json(address)
    children = [link["href"].rstrip("/").rpartition("/")[2] for link in _links(landing, "child")]
    query: dict[str, Any] = {
        "collections": list(collections or filter(_LEVEL_2A.fullmatch, children))
        or ["sentinel-2-l2a"],
        "bbox": list(box),
        "datetime": f"{dates[0]}T00:00:00Z/{dates[1]}T23:59:59Z",
        "limit": PAGE_SIZE,
    }
    endpoints = {link.get("method", "GET"): link["href"] for link in _links(landing, "search")}
    if endpoints and "POST" not in endpoints:
        lists = {key: ",".join(map(str, query[key])) for key in ("collections", "bbox")}
        url, method, details = next(iter(endpoints.values())), "GET", {"params": query | lists}
    else:
        url, method, details = endpoints.get("POST", "search"), "POST", {"json": query}
    url, empty, asked = _resolve(address + "/", url), 0, set()
    for _ in range(MAX_PAGES):
        asked.add(json.dumps([url, details], sort_keys=True))
        page = client.json(url, method, **details)
        if not isinstance(features := page.get("features"), list):
            raise ParcelCropError("not_stac", url=without_secrets(url))
        for item in filter(is_item, features):
            own = _resolve(url, next((link["href"] for link in _links(item, "self")), ""))
            for asset in item["assets"].values():
                asset["href"] = _resolve(own, str(asset.get("href")))
            yield item
        empty = 0 if features else empty + 1
        link = next(iter(_links(page, "next")), None)
        if link is None or empty >= MAX_EMPTY_PAGES:
            return
        url, method, details = _resolve(url, link["href"]), "GET", {}
        if link.get("method") == "POST":
            body = link["body"] if isinstance(link.get("body"), dict) else query
            query = query | body if link.get("merge") else body
            method, details = "POST", {"json": query}
        if json.dumps([url, details], sort_keys=True) in asked:
            return
    raise ParcelCropError("too_many_pages", address=without_secrets(address), limit=MAX_PAGES)


def remote_scene(item: Item, usable_address: Callable[[str], str | None]) -> RemoteScene | None:
    """The item with its finest file of each band; None if it is not a usable Level-2A scene."""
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
    if product.date is None or product.l1c or SCL not in files:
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
