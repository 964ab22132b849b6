import json
import re
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from catalogue import download, service  # noqa: F401
from parcelcrop.core import api
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.imagery import catalog, clouds
from parcelcrop.core.imagery.rasters import Reader
from parcelcrop.core.jobs.imagery import SceneOptions
from parcelcrop.core.remote import connection
from rasterio.windows import Window

WEST, NORTH = 500_000, 4_900_000


def write_raster(
    path, values, dtype="uint16", pixel=10, origin=(WEST, NORTH), names=(), scaling=None, **profile
):
    """A number fills 120 m square; an array is [rows, columns] or [bands, rows, columns]."""
    values = np.asarray(values)
    if values.ndim < 2:
        values = values.reshape(-1, 1, 1) * np.ones((120 // pixel,) * 2)
    values = values.reshape(-1, *values.shape[-2:]).astype(dtype)
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    jp2 = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    profile = {
        "crs": "EPSG:32631",
        "transform": Affine(pixel, 0, origin[0], 0, -pixel, origin[1]),
        **(jp2 if path.suffix == ".jp2" else {"driver": "GTiff"}),
        **dict(zip(("count", "height", "width"), values.shape, strict=True)),
        **profile,
    }
    with rasterio.open(path, "w", dtype=dtype, **profile) as file:
        file.write(values)
        if names:
            file.descriptions = names
        if scaling:
            file.scales, file.offsets = [scaling[0]], [scaling[1]]
    return path


@pytest.fixture(scope="session")
def raster():
    return write_raster


@pytest.fixture
def loose(tmp_path):
    """Writes one date as band files, in `tmp_path / "scenes"`."""

    def write(date, red, nir, scl=4, name="T31TEJ_{date}_{band}.tif", **options):
        bands = {"B04": red, "B08": nir} | {b: options.pop(b) for b in list(options) if b[0] == "B"}
        for band, values in bands.items():
            write_raster(tmp_path / "scenes" / name.format(date=date, band=band), values, **options)
        if scl is not None:
            path = tmp_path / "scenes" / name.format(date=date, band="SCL")
            write_raster(path, scl, **options | {"dtype": "uint8", "pixel": 20})
        return tmp_path / "scenes"

    return write


@pytest.fixture
def safe(tmp_path, data):
    """Builds a small SAFE product around real metadata of the nearest baseline."""

    def build(date, baseline, red, nir, scl=4, tile="31TEJ", made="20240101T000000", **options):
        name = f"S2B_MSIL2A_{date}T104029_N{baseline}_R008_T{tile}_{made}"
        root = tmp_path / "scenes" / f"{name}.SAFE"
        images = root / "GRANULE" / f"L2A_T{tile}_A000001_{date}T104029" / "IMG_DATA"
        for band, values in {"B04": red, "B08": nir}.items():
            write_raster(
                images / "R10m" / f"T{tile}_{date}T104029_{band}_10m.jp2", values, **options
            )
        mask = images / "R20m" / f"T{tile}_{date}T104029_SCL_20m.jp2"
        write_raster(mask, scl, "uint8", 20, **options)
        like = "N0214" if baseline < "0400" else "N0400" if baseline == "0400" else "N0509"
        real = next(data.glob(f"formats/safe-metadata/*{like}*/MTD_MSIL2A.xml"))
        (root / real.name).write_bytes(real.read_bytes())
        return root

    return build


class Log(list):
    """The messages of a run."""

    def __call__(self, event):
        if "message" in event:
            self.append(f"{event['type']}: {event['message']}")

    @property
    def text(self):
        return "\n".join(self)


@pytest.fixture
def log():
    return Log()


@pytest.fixture
def run(log):
    return lambda name, **options: api.run(name, options, Feedback(log))


@pytest.fixture
def read(log):
    """Finds scenes, and gives each with its values and its sky on its own grid."""

    def read_all(scenes=None, **options):
        job, found = SceneOptions(scenes=scenes, **options), []
        for scene in catalog.find_scenes(job.imagery, Feedback(log)):
            grid = scene.grid
            window = Window(0, 0, grid.width, grid.height)
            with Reader() as reader:
                values = {n: b.values(reader.read(b, grid, window)) for n, b in scene.bands.items()}
                sky = clouds.pixel_states(scene, reader, grid, window, job.masking)
            red = float(np.nanmedian(values["B04"])) if "B04" in values else None
            found.append(SimpleNamespace(scene=scene, values=values, sky=sky, red=red))
        return found

    return read_all


@pytest.fixture
def parcels(tmp_path):
    """Writes boxes, given in metres east and south of the rasters' corner."""

    def write(*boxes, name="parcels.gpkg", crs="EPSG:32631"):
        shapes = [shapely.box(WEST + a, NORTH - d, WEST + c, NORTH - b) for a, b, c, d in boxes]
        geopandas.GeoSeries(shapes, crs="EPSG:32631").to_crs(crs).to_file(tmp_path / name)
        return tmp_path / name

    return write


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = SimpleNamespace(
            method=self.command,
            url=self.path,
            sent=0,
            path=unquote(url.path),
            query={key: values[0] for key, values in parse_qs(url.query).items()},
            body=json.loads(body or "{}"),
            headers=self.headers,
        )
        with server.lock:
            server.requests.append(request)
            fault = server.fault(request)
        content = server.routes.get(request.path, 404) if fault in (None, "drop") else fault
        content = content(request) if callable(content) else content
        status, headers = 200, {}
        if isinstance(content, int):
            status, content, headers = content, b"", {"Retry-After": server.retry_after}
        elif isinstance(content, dict):
            content = json.dumps(content).encode()
        elif (
            span := self.command == "GET"
            and server.ranges
            and re.match(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        ):
            first, size = int(span[1]), len(content)
            status, content = 206, content[first : int(span[2]) + 1]
            headers = {"Content-Range": f"bytes {first}-{first + len(content) - 1}/{size}"}
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.close_connection = fault == "drop"
        content = b"" if self.command == "HEAD" else content
        request.sent = len(content)
        self.wfile.write(content[: len(content) // 2] if fault == "drop" else content)

    do_HEAD = do_POST = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, local_only):
    """A local web server, and the only place that the test can reach.

    `routes` maps a path to bytes (served by range), JSON, a status, or a function giving one.
    `fault(request)` may answer instead, or say "drop" to cut the connection half-way.
    """
    local = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    local.routes, local.requests, local.lock = {}, [], threading.Lock()
    local.fault, local.ranges, local.retry_after = lambda request: None, True, 0
    local.url = f"http://127.0.0.1:{local.server_port}"
    resolve = socket.getaddrinfo

    def only_local(host, port, *others, **options):
        if (host, port) != local.server_address:
            pytest.fail(f"The test tried to reach {host}:{port}")
        return resolve(host, port, *others, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_local)
    monkeypatch.setattr(connection, "WAITS", (0, 0, 0))
    monkeypatch.setattr(connection, "QUOTA_WAITS", (0, 0, 0))
    local.handle_error = lambda *details: None  # A client may hang up.
    threading.Thread(target=local.serve_forever, args=(0.01,), daemon=True).start()
    yield local
    local.shutdown()
    local.server_close()


@pytest.fixture
def full_disk():
    """Within it, no file can grow past 20 kB."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def limited():
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited
