"""Real MapServer (WFS) and pygeoapi (OGC API Features) on loopback, behind a front that can fail.

The front is a process of its own, because GDAL holds Python's lock while it opens a service.
Standard library only, so that the tests inside QGIS can use it too.
"""

import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

PYTHON = Path(__file__).resolve().parents[2] / ".env/pygeoapi/bin/python"
PAGE = 30  # Both servers send at most this many features at once.

_MAP = """MAP
  NAME "registers" EXTENT -10 35 25 60 PROJECTION "init=epsg:4326" END
  WEB METADATA
    "wfs_title" "Registers" "wfs_onlineresource" "{url}?" "wfs_enable_request" "*"
    "wfs_maxfeatures" "{page}" "wfs_compute_number_matched" "true"
    "wfs_namespace_prefix" "{prefix}" "wfs_srs" "EPSG:4326"
  END END
  {layers}
END"""
_LAYER = """LAYER
    NAME "{name}" TYPE POLYGON CONNECTIONTYPE OGR CONNECTION "{path}"
    PROJECTION "init=epsg:{stored}" END
    METADATA
      "wfs_title" "{title}" "wfs_srs" "EPSG:{served} EPSG:4326" "gml_include_items" "all"
      "gml_types" "auto" "gml_featureid" "{key}" "wfs_use_default_extent_for_getfeature" "false"
      "gml_geometries" "geom" "gml_geom_type" "multipolygon"
    END
  END"""


class Servers:
    """The front, as a test sees it."""

    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}"

    def fail(self, pattern="", fault=None, times=10**6):
        """Spoil the replies to the addresses that match, and forget the requests so far.

        `fault` is a status, "drop" to cut the connection half-way, or a pair of a regular
        expression and what to replace it with.
        """
        self._control([pattern, fault, times])

    @property
    def requests(self):
        """The address and the reply of each request since `fail` was called."""
        return self._control(None)

    def _control(self, rule):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("PUT", "/", json.dumps(rule))
        with connection.getresponse() as reply:
            return json.loads(reply.read())


@contextmanager
def feature_servers(folder, wfs=(), ogc=()):
    """Serve each WFS layer at /wfs/<service>, and the collections at /ogc.

    A WFS layer is a dict with `service`, `prefix` and the keys of `_LAYER`. A collection has a
    name, a title and the path of a GeoJSON file.
    """
    import pytest

    if not (shutil.which("mapserv") and PYTHON.exists()):
        pytest.skip("These tests need Debian's cgi-mapserver, and pygeoapi from make test")
    (folder / "layers.json").write_text(json.dumps({"wfs": wfs, "ogc": ogc}, default=str))
    with ExitStack() as stack:
        front = subprocess.Popen(
            [PYTHON, "-I", __file__, folder],
            env={"PATH": os.environ["PATH"]},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context((folder / "front.log").open("wb")),
        )
        stack.enter_context(front)  # Leaving it closes the front's input, which ends it.
        port = front.stdout.readline()
        assert port.strip().isdigit(), (folder / "front.log").read_text()
        yield Servers(int(port))


class _Front(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_PUT(self):
        if rule := json.loads(self.rfile.read(int(self.headers["Content-Length"]))):
            self.server.rule, self.server.requests = rule, []
        self._send(200, "application/json", json.dumps(self.server.requests).encode())

    def do_GET(self):
        front, url, fault = self.server, urlsplit(self.path), None
        if front.rule[2] and re.search(front.rule[0], unquote(self.path), re.IGNORECASE):
            fault, front.rule[2] = front.rule[1], front.rule[2] - 1
        if isinstance(fault, int):
            status, kind, body = fault, "text/plain", b""
        elif url.path.startswith("/wfs/"):
            status, kind, body = _mapserver(front.folder, url)
        elif url.path.startswith("/ogc") and front.ogc:
            reply = front.ogc.test_client().get(
                url.path.removeprefix("/ogc") or "/",
                query_string=url.query,
                headers={"Accept": self.headers["Accept"] or "*/*"},
            )
            status, kind, body = reply.status_code, reply.content_type, reply.data
        else:
            status, kind, body = 404, "text/plain", b""
        if isinstance(fault, list):
            body = re.sub(*fault, body.decode()).encode()
        front.requests.append([unquote(self.path), body.decode(errors="replace")])
        self._send(status, kind, body, fault == "drop")

    def _send(self, status, kind, body, drop=False):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.close_connection = drop
        self.wfile.write(body[: len(body) // 2] if drop else body)

    def log_message(self, *arguments):
        pass


_answers = {}  # MapServer starts anew for each request, and always gives the same answer.


def _mapserver(folder, url):
    if url not in _answers:
        environment = {
            "MAPSERVER_CONFIG_FILE": str(folder / "mapserver.conf"),
            "MS_MAPFILE": str(folder / f"{url.path.rpartition('/')[2]}.map"),
            "REQUEST_METHOD": "GET",
            "QUERY_STRING": url.query,
        }
        done = subprocess.run([shutil.which("mapserv")], env=environment, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        _answers[url] = int(headers.get("Status", "200")[:3]), headers["Content-Type"], body
    return _answers[url]


def _write_mapfiles(folder, url, layers):
    (folder / "mapserver.conf").write_text('CONFIG ENV MS_MAP_NO_PATH "1" END END')
    for service, prefix in {layer["service"]: layer["prefix"] for layer in layers}.items():
        text = "\n  ".join(_LAYER.format(**each) for each in layers if each["service"] == service)
        mapfile = _MAP.format(url=f"{url}/wfs/{service}", page=PAGE, prefix=prefix, layers=text)
        (folder / f"{service}.map").write_text(mapfile)


def _pygeoapi(folder, url, collections):
    about = {"title": "Registers", "description": "Registers", "keywords": ["parcels"]}
    provider = {"type": "feature", "name": "GeoJSON", "id_field": "id"}
    config = {
        "server": {
            "bind": {"host": "127.0.0.1", "port": 0},
            "url": f"{url}/ogc",
            "mimetype": "application/json",
            "encoding": "utf-8",
            "languages": ["en-US"],
            "limits": {"default_items": 10, "max_items": PAGE},
            "map": {"url": url, "attribution": ""},
            "ogc_schemas_location": f"{url}/schemas",
        },
        "logging": {"level": "ERROR"},
        "metadata": {
            "identification": about | {"url": url, "terms_of_service": url},
            "license": {"name": "Open", "url": url},
            "provider": {"name": "Tests", "url": url},
            "contact": {"name": "Tests", "email": "tests@example.org"},
        },
        "resources": {
            each["name"]: about
            | {
                "type": "collection",
                "title": each["title"],
                "extents": {"spatial": {"bbox": [-180, -90, 180, 90]}},
                "providers": [provider | {"data": each["path"]}],
            }
            for each in collections
        },
    }
    os.environ["PYGEOAPI_CONFIG"] = str(folder / "pygeoapi.json")
    os.environ["PYGEOAPI_OPENAPI"] = str(folder / "openapi.json")
    (folder / "pygeoapi.json").write_text(json.dumps(config))
    from pygeoapi.openapi import get_oas

    (folder / "openapi.json").write_text(json.dumps(get_oas(config)))
    from pygeoapi.flask_app import APP

    return APP


def _serve(folder):
    layers = json.loads((folder / "layers.json").read_text())
    with ThreadingHTTPServer(("127.0.0.1", 0), _Front) as front:
        url = f"http://127.0.0.1:{front.server_port}"
        front.folder, front.rule, front.requests = folder, ["", None, 0], []
        _write_mapfiles(folder, url, layers["wfs"])
        front.ogc = _pygeoapi(folder, url, layers["ogc"]) if layers["ogc"] else None
        threading.Thread(target=front.serve_forever, daemon=True).start()
        print(front.server_port, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
