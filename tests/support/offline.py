"""Keeps every test, and every process that it starts, away from the live services."""

import json
import threading
import tomllib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

SHIPPED = Path(__file__).resolve().parents[2] / "core" / "terms" / "services.toml"


def write_services(path, base, **addresses):
    """A services file in which every address is on `base`, but for those that are given."""
    shipped, lines = tomllib.loads(SHIPPED.read_text("utf-8")), []
    for table in ("sources", "registers"):
        for name, keys in shipped[table].items():
            lines.append(f"[{table}.{name}]")
            for key in keys.keys() & {"address", "files"}:
                address = addresses.get(name.replace("-", "_"), f"{base}/{name}")
                lines.append(f"{key} = {json.dumps(address)}")
    path.write_text("\n".join(lines))
    return str(path)


class _DeadEnd(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.strays.append(self.path)
        self.send_error(404)

    do_HEAD = do_POST = do_CONNECT = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def default_addresses(folder):
    """Point every default address at a dead end on loopback, which is returned."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _DeadEnd) as end, pytest.MonkeyPatch.context() as m:
        end.strays, end.url = [], f"http://127.0.0.1:{end.server_port}"
        threading.Thread(target=end.serve_forever, args=(0.05,), daemon=True).start()
        m.setenv("PARCELCROP_SERVICES", write_services(folder / "services.toml", end.url))
        for name in ("CDSE_S3_ENDPOINT", "PC_SDK_SAS_URL", "PC_SDK_SUBSCRIPTION_KEY"):
            m.delenv(name, raising=False)
        try:
            yield end
        finally:
            end.shutdown()


@contextmanager
def other_hosts(end):
    """Make the dead end the proxy of every other host, also for GDAL. No request may use it."""
    end.strays.clear()
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), end.url)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (proxies | {"no_proxy": "127.0.0.1"}).items():
            patch.setenv(name, value)
            patch.setenv(name.upper(), value)
        yield
    assert end.strays == []
