"""From a catalogue to a series: `extract --source` against odc-stac with 32 threads.

python benchmarks/catalogue.py [farm] [scattered] [area]

A local service answers after 120 ms, and sends 50 MB/s in all. Its scenes are simulated: whole
tiles with the blocks and the compression of Earth Search, a third of them cloudy. odc-stac gets the
same items, bands and masks. It only loads the pixels, and ours also writes the series.
"""

import datetime
import json
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
from measure import WORK, measure, parcelcrop, print_table

LATENCY, BANDWIDTH = 0.12, 50e6  # seconds, and bytes a second
WEST, NORTH, SIDE = 499_980, 4_900_020, 109_800
FINE, COARSE = ("B02", "B03", "B04", "B08"), ("B05", "B06", "B07", "B8A", "B11", "B12")
FOLDER = WORK / "catalogue"
DATES = {"farm": 60, "scattered": 6, "area": 12}

# One load for each cluster of parcels, because a whole tile would take twice the bytes.
_ODC = """
import json, sys, dask, odc.stac, pystac_client
address, bands, boxes = sys.argv[1], sys.argv[2].split(","), json.loads(sys.argv[3])
items = list(pystac_client.ItemSearch(address + "/search", limit=100).items())
odc.stac.configure_rio(cloud_defaults=True)
grid = {"bands": bands, "crs": "EPSG:32631", "resolution": 10}
if len(boxes) == 1:
    odc.stac.load(items, x=boxes[0][::2], y=boxes[0][1::2], pool=32, **grid)
else:
    cubes = [odc.stac.load(items, x=b[::2], y=b[1::2], chunks={}, **grid) for b in boxes]
    dask.compute(*cubes, num_workers=32)
"""


def tile(name: str, metres: int, block: int, values: np.ndarray) -> Path:
    """A tile in which every block holds these values."""
    if not (path := FOLDER / f"{name}.tif").exists():
        side, place = SIDE // metres, rasterio.Affine(metres, 0, WEST, 0, -metres, NORTH)
        layout = {"tiled": True, "blockxsize": block, "blockysize": block, "nodata": 0}
        layout |= {"compress": "deflate", "predictor": 2, "zlevel": 1}
        with rasterio.open(
            path, "w", "GTiff", side, side, 1, "EPSG:32631", place, values.dtype, **layout
        ) as file:
            for _, window in file.block_windows():
                file.write(values[: window.height, : window.width], 1, window=window)
    return path


def parcels(case: str) -> np.ndarray:
    """Squares of 200 m. The farm lies within one block of the tile."""
    if case == "scattered":
        x, y = np.random.default_rng(0).uniform(0, SIDE - 200, (2, 50))
    else:
        steps = np.arange(0, 3000, 250) if case == "farm" else np.arange(0, 20_000, 400)
        x, y = (axis.ravel() + 24_000 for axis in np.meshgrid(steps, steps))
    return shapely.box(WEST + x, NORTH - y - 200, WEST + x + 200, NORTH - y)


class Service(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    files: dict[str, Path] = {}
    items: list[dict] = []
    lock, free_at, sent = threading.Lock(), 0.0, 0

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(LATENCY)
        if not (path := self.files.get(self.path)):
            page = {"type": "FeatureCollection", "features": self.items, "links": []}
            body = json.dumps(page if "search" in self.path else {}).encode()
            self._head(200, len(body))
            self.wfile.write(body)
        elif span := re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            size, first = path.stat().st_size, int(span[1])
            end = min(int(span[2]) + 1, size)
            self._head(206, end - first, f"bytes {first}-{end - 1}/{size}")
            with path.open("rb") as file:
                for start in range(first, end, 2**18):
                    count = min(2**18, end - start)
                    with self.lock:  # All replies share one line.
                        Service.sent += count
                        due = max(Service.free_at, time.monotonic()) + count / BANDWIDTH
                        Service.free_at = due
                    time.sleep(max(due - time.monotonic(), 0))
                    self.connection.sendfile(file, start, count)
        else:
            self._head(200, path.stat().st_size)

    do_HEAD = do_POST = do_GET

    def _head(self, status: int, length: int, span: str = "") -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.send_header("Accept-Ranges", "bytes")
        if span:
            self.send_header("Content-Range", span)
        self.end_headers()

    def log_message(self, *arguments: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def catalogue(dates: int) -> Iterator[str]:
    noise = np.random.default_rng(0).integers(300, 1000, (1024, 1024), "uint16")
    bands = dict.fromkeys(FINE, (tile("fine", 10, 1024, noise), 10))
    bands |= dict.fromkeys(COARSE, (tile("coarse", 20, 512, noise), 20))
    masks = [tile(f"scl{n}", 20, 512, np.full((512, 512), n, "uint8")) for n in (4, 4, 9)]
    with Server(("127.0.0.1", 0), Service) as server:
        address, Service.items = f"http://127.0.0.1:{server.server_port}", []
        for number in range(dates):
            day, assets = datetime.date(2021, 1, 1) + datetime.timedelta(5 * number), {}
            for band, (path, metres) in (bands | {"SCL": (masks[number % 3], 20)}).items():
                Service.files[f"/{day}/{band}.tif"] = path
                assets[band] = {
                    "href": f"{address}/{day}/{band}.tif",
                    "type": "image/tiff; application=geotiff",
                    "roles": ["data"],
                    "proj:shape": [SIDE // metres] * 2,
                    "proj:transform": [metres, 0, WEST, 0, -metres, NORTH],
                    "raster:bands": [{"nodata": 0, "data_type": "uint16"}],
                }
            properties = {"datetime": f"{day}T10:30:00Z", "proj:code": "EPSG:32631"}
            extension = "https://stac-extensions.github.io/projection/v2.0.0/schema.json"
            Service.items.append(
                {"type": "Feature", "stac_version": "1.1.0", "stac_extensions": [extension]}
                | {"id": f"S2A_31TEJ_{day:%Y%m%d}_0_L2A", "collection": "sentinel-2-l2a"}
                | {"geometry": shapely.geometry.mapping(shapely.box(2.9, 43.2, 4.4, 44.3))}
                | {"properties": properties | {"s2:processing_baseline": "03.00"}}
                | {"assets": assets, "links": [], "bbox": [2.9, 43.2, 4.4, 44.3]}
            )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield address
        server.shutdown()


def compare(case: str) -> list[object]:
    shapes, layer = parcels(case), FOLDER / f"{case}.gpkg"
    geopandas.GeoSeries(shapes, crs=32631).to_file(layer)
    boxes = shapely.bounds(shapes) if case == "scattered" else shapely.total_bounds(shapes)[None]
    (output := FOLDER / "series.parquet").unlink(missing_ok=True)
    with catalogue(DATES[case]) as address:
        options = ["--source", address, "--season", 2021, "--parcels", layer, "--output", output]
        bands = ",".join([*FINE, *COARSE, "SCL"])
        figures = []
        for command in (
            parcelcrop("extract", *options),
            [sys.executable, "-c", _ODC, address, bands, json.dumps(boxes.tolist())],
        ):
            Service.sent = 0
            figures.append((measure(command, {"no_proxy": "127.0.0.1"}), Service.sent))
    (ours, our_bytes), (theirs, their_bytes) = figures
    floor = our_bytes / BANDWIDTH
    return [
        *(case, DATES[case], ours.wall, ours.cpu, our_bytes / 1e6),
        *(theirs.wall, theirs.cpu, their_bytes / 1e6, ours.wall / theirs.wall, ours.wall / floor),
    ]


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    header = ["Parcels", "Dates", "Ours (s)", "CPU (s)", "MB", "odc-stac (s)", "CPU (s)", "MB"]
    print_table([*header, "To odc-stac", "To the bandwidth"], map(compare, sys.argv[1:] or DATES))
