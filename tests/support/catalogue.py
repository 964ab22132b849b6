"""A local copy of Earth Search, as fixtures for the tests of downloads."""

import copy
import json
import re

import numpy as np
import pytest
import shapely

RED = np.random.default_rng(0).integers(200, 700, (240, 240))
KEYS = {"B02": "blue", "B04": "red", "B08": "nir", "B11": "swir16", "SCL": "scl"}


def localise(document, server):
    """A recorded document with every address pointing at the local server."""
    return json.loads(re.sub(r'https?://[^/"]+', server.url, json.dumps(document)))


@pytest.fixture
def service(server, data, raster, tmp_path):
    """Earth Search's recorded landing page and item, over COGs. `add` publishes a scene."""
    recorded = data / "formats/stac"
    landing = json.loads((recorded / "recorded-pages/earth-search-landing.json").read_text())
    model = json.loads((recorded / "earth-search-items/S2A_32TMS_20221207_0_L2A").read_text())
    items = []

    def cog(values, pixel):
        dtype = "uint8" if pixel == 20 else "uint16"
        return raster(
            tmp_path / "cog.tif", values, dtype, pixel, driver="COG", blocksize=256
        ).read_bytes()

    def add(day, classes=4, name=None, files=None):
        item = localise(copy.deepcopy(model), server)
        item["id"] = name or f"S2A_31TEJ_202305{day:02}_{len(items)}_L2A"
        item["properties"]["datetime"] = f"2023-05-{day:02}T10:00:00Z"
        item["properties"]["s2:product_uri"] = f"{item['id']}.SAFE"
        item["geometry"] = shapely.geometry.mapping(shapely.box(2.9, 43.2, 4.4, 44.3))
        files = files or {
            "B04": cog(RED + day, 10),
            "B08": cog(RED + 3000, 10),
            "SCL": cog(classes * np.ones((120, 120)), 20),
        }
        for band, content in files.items():
            server.routes[path := f"/cogs/{day}/{len(items)}/{band}.tif"] = content
            item["assets"][KEYS[band]]["href"] = server.url + path
        items.append(item)
        return item

    def search(request):
        """One item a page, an empty page second, and a next link even on the last page."""
        number = request.body.get("page", 0)
        pages = [items[:1], [], *([item] for item in items[1:])]
        body = {"page": min(number + 1, len(pages))}
        link = {"rel": "next", "method": "POST", "href": request.path, "body": body, "merge": True}
        return {"features": pages[number] if number < len(pages) else [], "links": [link]}

    server.routes |= {"/v1": localise(landing, server), "/v1/search": search}
    server.add, server.items, server.cog = add, items, cog
    return server


@pytest.fixture
def download(server, run, parcels, tmp_path):
    layer = parcels((200, 200, 500, 500), (1800, 1800, 2100, 2100))
    defaults = {"parcels": layer, "start": "2023-05-01", "end": "2023-05-31", "variables": "NDVI"}
    defaults |= {"output": tmp_path / "out", "source": f"{server.url}/v1"}
    return lambda **options: run("download", **defaults | options)


def fetched(server, pattern):
    return [request for request in server.requests if re.search(pattern, request.path)]
