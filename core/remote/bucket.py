"""Google's public bucket of SAFE products. It has no catalogue, so it is listed tile by tile."""

import datetime
import posixpath
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import numpy as np

from ..errors import ParcelCropError
from ..files.parcels import LON_LAT, transformer
from ..imagery import names
from .connection import Client, without_secrets
from .stac import MAX_PAGES, Item

BUCKET = "gcp-public-data-sentinel-2"
SQUARE = 100_000  # metres
_LATITUDES = "CDEFGHJKLMNPQRSTUVWX"
_COLUMNS = "ABCDEFGHJKLMNPQRSTUVWXYZ"  # pragma: allowlist secret
_ROWS = "ABCDEFGHJKLMNPQRSTUV"


def tiles(places: np.ndarray) -> set[str]:
    """The MGRS names that the tiles over these (longitude, latitude) points can have.

    A square that straddles two zones or two latitude bands is published under only some of its
    names, so all are given.
    """
    found = set()
    own = (places[:, 0] + 180) // 6
    for zone in {int(number + step) % 60 + 1 for number in set(own) for step in (-1, 0, 1)}:
        utm = transformer(LON_LAT, 32600 + zone)
        squares = np.column_stack(utm.transform(*places.T)) // SQUARE
        for column, row in np.unique(squares[(squares[:, 0] >= 1) & (squares[:, 0] <= 8)], axis=0):
            x, y = np.meshgrid([column, column + 1], [row, row + 1])
            latitudes = utm.transform(x * SQUARE, y * SQUARE, direction="INVERSE")[1]
            name = (
                _COLUMNS[(zone - 1) % 3 * 8 + int(column) - 1]
                + _ROWS[(int(row) + 5 * (zone % 2 == 0)) % 20]
            )
            for band in np.clip((latitudes.ravel() + 80) // 8, 0, 19):
                found.add(f"{zone:02}{_LATITUDES[int(band)]}{name}")
    return found


def search(
    client: Client, address: str, places: np.ndarray, dates: tuple[datetime.date, datetime.date]
) -> Iterator[Item]:
    """The products over these points, in the form of STAC items."""
    for tile in sorted(tiles(places)):
        folder = f"L2/tiles/{tile[:2]}/{tile[2]}/{tile[3:]}/"
        for product in map(
            str, _listing(client, address, "prefixes", prefix=folder, delimiter="/")
        ):
            name = posixpath.basename(product.rstrip("/")).removesuffix(".SAFE")
            if not ((date := names.date_in(name)) and dates[0] <= date <= dates[1]):
                continue
            objects = _listing(client, address, "items", prefix=f"{product}GRANULE/")
            paths = [str(entry.get("name")) for entry in objects if isinstance(entry, dict)]
            assets = {
                "_".join(path.removesuffix(".jp2").split("_")[-2:]): {
                    "href": f"{address}/{BUCKET}/{quote(path)}"
                }
                for path in paths
                if "/IMG_DATA/" in path and path.endswith(".jp2")
            }
            yield {"id": name, "properties": {"datetime": f"{date}T00:00:00Z"}, "assets": assets}


def _listing(client: Client, address: str, key: str, **query: str) -> Iterator[Any]:
    for _ in range(MAX_PAGES):
        page = client.json(f"{address}/storage/v1/b/{BUCKET}/o", params=query)
        yield from page[key] if isinstance(page.get(key), list) else ()
        if not page.get("nextPageToken"):
            return
        query["pageToken"] = str(page["nextPageToken"])
    raise ParcelCropError("endless_listing", address=without_secrets(address))
