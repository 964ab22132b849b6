"""Reading every feature in a box from a WFS or an OGC API Features service, with GDAL's drivers.

GDAL pages and parses. We list the layers ourselves, because GDAL would describe each of the
thousands that a national service has, and we count the features, because GDAL takes a short page
for the last one.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urljoin, urlsplit

import numpy as np
import pyarrow as pa
import pyogrio
from defusedxml import ElementTree

# pyogrio has no public way to learn that a stream of features ended on an error.
from pyogrio._err import _ERROR_STACK, capture_errors

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.tables import Features
from .connection import Client, MissingError, TransferError, gdal_failure, without_secrets

Bounds = tuple[float, float, float, float]  # west, south, east and north, in degrees
_WFS_KEYS = ("service", "request", "version", "typename", "typenames", "outputformat")
_BATCH = 250  # features between two reports of progress


@dataclass(frozen=True)
class Query:
    """What to read. `wanted` says whether a field of that name is fetched."""

    layer: str
    box: Bounds
    wanted: Callable[[str], bool]
    page_size: int = 1000
    sort_by: str = ""


class FeatureService:
    """A service at `address`. `layer` is the layer that the address itself names, if any."""

    def __init__(self, address: str, feedback: Feedback) -> None:
        parts = urlsplit(address)
        self.client = Client(address, feedback)
        self.url, self.query = parts._replace(query="").geturl(), dict(parse_qsl(parts.query))
        self.layer: str | None = None

    def layers(self) -> dict[str, str]:
        """Each layer's title, by its name."""
        raise NotImplementedError

    def count(self, query: Query) -> int | None:
        """How many features the service has in the box, if it says."""
        raise NotImplementedError

    def read(self, query: Query, count: int | None, feedback: Feedback) -> Features:
        """All the features in the box, of which the service said that there are `count`."""
        raise NotImplementedError

    @contextmanager
    def _gdal(self, **settings: str) -> Iterator[None]:
        """Run GDAL with these settings, and raise any error that it reports."""
        options = self.client.gdal_options(self.url) | settings
        before = {key: pyogrio.get_gdal_config_option(key) for key in options}
        pyogrio.set_gdal_config_options(options)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except (RuntimeError, OSError, pa.ArrowException) as error:
            raise gdal_failure(self.url, str(error)) or TransferError(
                "features_unreadable",
                url=without_secrets(self.url),
                error=re.sub(r"https?://\S+", "", str(error))[:200],
            ) from None
        finally:
            pyogrio.set_gdal_config_options(before)

    def _stream(
        self, name: str, query: Query, count: int | None, feedback: Feedback, **options: Any
    ) -> Features:
        batches, received = [], 0
        with (
            pyogrio.open_arrow(name, batch_size=_BATCH, use_pyarrow=True, **options) as (
                about,
                reader,
            ),
            capture_errors(),
        ):
            for batch in reader:
                batches.append(batch)
                received += len(batch)
                feedback.progress(min(received / (count or received + 5000), 1))
            if errors := _ERROR_STACK.get():
                raise RuntimeError(str(errors[0]))
            table = pa.Table.from_batches(batches, reader.schema)
        geometry = about["geometry_name"] or "wkb_geometry"
        if geometry not in table.column_names:
            raise ParcelCropError("register_without_outlines", layer=query.layer)
        names = [name for name in about["fields"] if name in table.column_names]
        wkb = pa.chunked_array([pa.array(table[geometry].to_pylist(), pa.binary())])
        return Features(table.select(names), wkb, about["crs"])

    def _incomplete(self, received: int, count: int) -> TransferError:
        return TransferError(
            "register_incomplete", url=without_secrets(self.url), received=received, count=count
        )


class Wfs(FeatureService):
    """A Web Feature Service of version 2.0, which is the first that has pages."""

    def __init__(self, address: str, feedback: Feedback) -> None:
        super().__init__(address, feedback)
        given = {key.lower(): value for key, value in self.query.items()}
        self.layer = given.get("typenames") or given.get("typename")
        self.query = {k: value for k, value in self.query.items() if k.lower() not in _WFS_KEYS}
        self.query |= {"SERVICE": "WFS", "VERSION": "2.0.0"}
        self._max_page = 0  # as the service states it

    def layers(self) -> dict[str, str]:
        root = self._xml(REQUEST="GetCapabilities")
        if not (root.tag.endswith("WFS_Capabilities") and root.get("version", "") >= "2"):
            raise MissingError("not_a_register", url=without_secrets(self.url))
        stated = root.findtext(".//{*}Constraint[@name='CountDefault']/{*}DefaultValue", "")
        self._max_page = int(stated) if stated.isdecimal() else 0
        return {
            each.findtext("{*}Name", "").strip(): each.findtext("{*}Title", "")
            for each in root.iterfind(".//{*}FeatureType")
        }

    def count(self, query: Query) -> int | None:
        root = self._xml(REQUEST="GetFeature", RESULTTYPE="hits", **self._selection(query))
        matched = root.get("numberMatched", "")
        return int(matched) if matched.isdecimal() else None

    def read(self, query: Query, count: int | None, feedback: Feedback) -> Features:
        fields, keys = self._fields(query), self.query | self._selection(query)
        if order := [name for name in fields if name.lower() == query.sort_by.lower()]:
            keys["SORTBY"] = order[0]
        columns = ["gml_id", *filter(query.wanted, fields)]

        def read_pages(size: int) -> Features:
            # With the box in the address, GDAL keeps all that the server sends, so counts agree.
            with self._gdal(
                OGR_WFS_PAGING_ALLOWED="ON",
                OGR_WFS_PAGE_SIZE=str(size),
                OGR_WFS_USE_STREAMING="NO",
                GML_DOWNLOAD_SCHEMA="NO",
            ):
                name = f"WFS:{self.url}?{urlencode(keys, safe=':,/')}"
                found = self._stream(
                    name, query, count, feedback, layer=query.layer, columns=columns
                )
            # Pages may overlap. Some servers number each reply anew, so outlines are compared too.
            marks = pa.table({"id": found.fields["gml_id"], "outline": found.wkb})
            rows = np.flatnonzero(~marks.to_pandas().duplicated())
            return Features(found.fields.take(rows), marks["outline"].take(rows), found.crs)

        def attempt() -> Features:
            page = min(query.page_size, self._max_page or query.page_size)
            features = read_pages(page)
            # A short page may be the most that this server sends, so page by that number.
            if 0 < len(features) < page and len(features) != count:
                features = read_pages(len(features))
            if count and len(features) < count:
                raise self._incomplete(len(features), count)
            return features

        return self.client.retrying(attempt)

    def _fields(self, query: Query) -> list[str]:
        """The layer's fields. To list them, pyogrio would fetch a page with the private ones."""
        root = self._xml(REQUEST="DescribeFeatureType", TYPENAMES=query.layer, TYPENAME=query.layer)
        return [each.get("name") for each in root.iterfind(".//{*}complexType//{*}element[@name]")]

    @staticmethod
    def _selection(query: Query) -> dict[str, str]:
        west, south, east, north = query.box
        # This name of the CRS has its latitude first on every server, unlike "EPSG:4326".
        box = f"{south:.6f},{west:.6f},{north:.6f},{east:.6f},urn:ogc:def:crs:EPSG::4326"
        return {"TYPENAMES": query.layer, "BBOX": box}

    def _xml(self, **keys: str) -> Any:
        try:
            return ElementTree.fromstring(self.client.request(self.url, params=self.query | keys))
        except (ValueError, SyntaxError):
            raise MissingError("not_a_register", url=without_secrets(self.url)) from None


class OgcApi(FeatureService):
    """A service of OGC API Features."""

    def __init__(self, address: str, feedback: Feedback) -> None:
        super().__init__(address, feedback)
        self.url, _, rest = self.url.rstrip("/").partition("/collections")
        self.layer = unquote(rest.strip("/").split("/")[0]) or None
        self.query = {k: value for k, value in self.query.items() if k not in ("f", "limit")}

    def layers(self) -> dict[str, str]:
        found = self._json(f"{self.url}/collections").get("collections")
        if not isinstance(found, list):
            raise MissingError("not_a_register", url=without_secrets(self.url))
        return {str(c.get("id")): str(c.get("title", "")) for c in found if isinstance(c, dict)}

    def count(self, query: Query) -> int | None:
        page = self._first_page(query, 1)
        matched = page.get("numberMatched", None if page.get("features") else 0)
        return matched if isinstance(matched, int) else None

    def read(self, query: Query, count: int | None, feedback: Feedback) -> Features:
        name = f"OAPIF:{self._collection(query)}?{urlencode(self.query)}".rstrip("?")

        def attempt() -> Features:
            with self._gdal():
                features = self._stream(
                    name, query, count, feedback, bbox=query.box, PAGE_SIZE=query.page_size,
                    CRS="OGC:CRS84",
                )  # fmt: skip
            # GDAL leaves out the features of which only the envelope reaches the box, so a
            # shortfall is an error only if the pages themselves end early.
            if count and len(features) < count and (sent := self._sent(query)) < count:
                raise self._incomplete(sent, count)
            return features

        return self.client.retrying(attempt)

    def _sent(self, query: Query) -> int:
        """How many features the pages hold."""
        page, sent, seen = self._first_page(query, query.page_size), 0, set()
        while features := page.get("features"):
            sent += len(features)
            following = [link["href"] for link in page.get("links", ()) if link["rel"] == "next"]
            if not following or following[0] in seen:
                break
            seen.add(following[0])
            page = self._json(urljoin(f"{self._collection(query)}/items", following[0]))
        return sent

    def _collection(self, query: Query) -> str:
        return f"{self.url}/collections/{quote(query.layer, safe=':')}"

    def _first_page(self, query: Query, limit: int) -> dict[str, Any]:
        box = ",".join(map(str, query.box))
        return self._json(f"{self._collection(query)}/items", bbox=box, limit=str(limit))

    def _json(self, url: str, **keys: str) -> dict[str, Any]:
        accepted = {"Accept": "application/geo+json, application/json"}
        return self.client.json(
            url, params={} if "?" in url else self.query | keys, headers=accepted
        )


def open_service(address: str, feedback: Feedback) -> tuple[FeatureService, dict[str, str]]:
    """The service at an address, and its layers. GDAL's prefixes WFS: and OAPIF: name its kind."""
    prefix, url = re.split(r"(?=https?://)", address, maxsplit=1)
    kinds: list[type[FeatureService]] = [OgcApi, Wfs]
    if prefix:
        kinds = [Wfs if prefix.upper() == "WFS:" else OgcApi]
    elif re.search(r"(?i)wfs|/ows", url):
        kinds.reverse()
    for kind in kinds:
        with suppress(MissingError):
            service = kind(url, feedback)
            return service, service.layers()
    raise ParcelCropError("not_a_register", url=without_secrets(url))
