"""HTTP with retries, and remote rasters read by range.

GDAL gets its bytes from here and opens no connection itself. So one place follows the proxy,
renews tokens, counts bytes and keeps secrets out of messages, and nothing looks for cloud
credentials.
"""

import io
import json
import re
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from typing import Any

import rasterio
import requests
from rasterio.abc import FileContainer
from rasterio.errors import RasterioError
from rasterio.windows import Window

from ..errors import ParcelCropError

WAITS = (0.5, 1, 2, 4, 8)  # seconds before each new try
MAX_WAIT = 300  # seconds, even if the server asks for more
TIMEOUT = (15, 60)  # seconds to connect, and seconds without receiving a byte
MAX_BYTES = 64 * 2**20  # of one reply
MAX_PIXELS = 25_000  # across a remote raster; a tile has 10,980
HEADER_BYTES = 2**14  # fetched by the first request
#: The least that a later request fetches. It is small because JPEG 2000 needs one request for each
#: tile before the wanted one.
READ_AHEAD = 2**12
_RETRY_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_CAUSES = (
    (requests.exceptions.ProxyError, "the proxy failed"),
    (requests.exceptions.SSLError, "its certificate is not trusted"),
    (requests.Timeout, "it took too long"),
    (requests.RequestException, "the connection failed"),
)


class TransferError(ParcelCropError):
    """A request that failed, but may work another time."""


class MissingError(ParcelCropError):
    """The service has no such thing, or what it has is of no use."""


class RefusedError(ParcelCropError):
    """The service refused access."""


class Access(requests.auth.AuthBase):
    """Authentication for requests. This base class is anonymous access."""

    remedy = "choose a source that needs no account"

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        return request

    def renew(self, refused: requests.PreparedRequest) -> bool:
        """Renew the credentials after a refusal, and say whether another try can help."""
        return False


def without_secrets(url: str) -> str:
    """An address for a message, without its password or token."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split(r"[?#]", url)[0])[:300]


class Client:
    """Makes requests from any thread. Setting `stop` ends them all."""

    def __init__(self, address: str) -> None:
        self.received = 0
        self.stop = threading.Event()
        # A reply from a secure service may not send us to an insecure one.
        self._schemes = ("https://",) if address.startswith("https") else ("http://", "https://")
        self._lock = threading.Lock()
        self._local = threading.local()

    def reaches(self, url: str) -> bool:
        return url.startswith(self._schemes)

    def json(self, url: str, method: str = "GET", **details: Any) -> dict[str, Any]:
        """A reply that must be a JSON object."""
        try:
            reply = json.loads(self.request(url, method, **details)[1])
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise ParcelCropError("not_a_catalogue", url=without_secrets(url))
        return reply

    def request(
        self, url: str, method: str = "GET", auth: Access | None = None, **details: Any
    ) -> tuple[requests.Response, bytes]:
        """A successful reply and its whole body, after as many tries as `WAITS` allows."""
        if not self.reaches(url):
            raise MissingError("foreign_address", url=without_secrets(url))
        for wait in (*WAITS, None):
            try:
                reply, body = self._once(url, method, auth=auth, **details)
            except requests.RequestException as error:
                cause = next(text for kind, text in _CAUSES if isinstance(error, kind))
            else:
                if reply.ok:
                    return reply, body
                cause = f"it answered {reply.status_code}"
                if reply.status_code in (401, 403):
                    if wait is None or not (auth and auth.renew(reply.request)):
                        raise RefusedError(
                            "access_refused",
                            url=without_secrets(url),
                            remedy=(auth or Access).remedy,
                        )
                elif reply.status_code not in _RETRY_STATUSES:
                    raise MissingError(
                        "bad_status", url=without_secrets(url), status=reply.status_code
                    )
                if wait is not None and (asked := reply.headers.get("Retry-After", "")).isdecimal():
                    wait = min(max(wait, float(asked)), MAX_WAIT)
            if wait is not None and self.stop.wait(wait):
                raise CancelledError
        raise TransferError(
            "transfer_failed", url=without_secrets(url), tries=len(WAITS) + 1, cause=cause
        )

    def _once(self, url: str, method: str, **details: Any) -> tuple[requests.Response, bytes]:
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
            if not self.reaches("http://"):  # This also stops redirections to plain HTTP.
                del self._local.session.adapters["http://"]
        body = bytearray()
        with self._local.session.request(
            method, url, stream=True, timeout=TIMEOUT, **details
        ) as reply:
            for chunk in reply.iter_content(2**16):
                body += chunk
                with self._lock:
                    self.received += len(chunk)
                if self.stop.is_set():
                    raise CancelledError
                if len(body) > MAX_BYTES:
                    raise ParcelCropError(
                        "no_range_requests", url=without_secrets(url), limit=MAX_BYTES >> 20
                    )
        return reply, bytes(body)


class RemoteBand:
    """An open remote raster. `dataset` is for its metadata; `read` gives its pixels."""

    def __init__(self, dataset: Any, remote: "_RemoteFile") -> None:
        self.dataset, self._remote = dataset, remote

    def read(self, window: Window) -> Any:
        with self._remote.checked():
            return self.dataset.read(1, window=window)


@contextmanager
def open_remote(client: Client, url: str, access: Access | None) -> Iterator[RemoteBand]:
    """A remote GeoTIFF or JPEG 2000 file. No other format is tried, as some name further files."""
    remote = _RemoteFile(client, url, access)
    driver = "GTiff" if remote.read(0, 2) in (b"II", b"MM") else "JP2OpenJPEG"
    with ExitStack() as stack:
        stack.enter_context(
            rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_NUM_THREADS=1)
        )
        with remote.checked():
            file = stack.enter_context(rasterio.open(remote.name, driver=driver, opener=remote))
        if not file.crs or max(file.shape) > MAX_PIXELS or "complex" in file.dtypes[0]:
            raise MissingError("not_a_band", url=without_secrets(url))
        yield RemoteBand(file, remote)


class _RemoteFile(FileContainer):
    """One remote file, in the form that rasterio's `opener` takes."""

    def __init__(self, client: Client, url: str, access: Access | None) -> None:
        self.name = f"band-{uuid.uuid4().hex}"
        self.failure: Exception | None = None  # an exception cannot pass through GDAL
        self._client, self._url, self._access = client, url, access
        self._spans: list[tuple[int, bytes]] = []
        self.length = 0
        self._fetch(0, HEADER_BYTES)

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Wrap a GDAL call, and raise any transfer error in it, even one that GDAL ignored."""
        try:
            yield
        except RasterioError:
            self.failure = self.failure or MissingError(
                "remote_raster_unreadable", url=without_secrets(self._url)
            )
        if self.failure:
            raise self.failure

    def read(self, start: int, count: int) -> bytes:
        if self.failure or (end := min(start + count, self.length)) <= start:
            return b""
        for first, data in self._spans:
            if first <= start < first + len(data):
                part = data[start - first : end - first]
                return part + self.read(start + len(part), count - len(part))
        try:
            self._fetch(start, min(max(end, start + READ_AHEAD), self.length))
        except (ParcelCropError, CancelledError) as error:
            self.failure = error
        return self.read(start, count)

    def _fetch(self, start: int, end: int) -> None:
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        reply, data = self._client.request(self._url, auth=self._access, headers=headers)
        span = re.fullmatch(
            r"bytes (\d{1,12})-\d+/(\d{1,12})", reply.headers.get("Content-Range", "")
        )
        first, self.length = (int(span[1]), int(span[2])) if span else (0, len(data))
        if not first <= start < min(end, self.length) <= first + len(data):
            raise TransferError("short_reply", url=without_secrets(self._url))
        # Headers and JPEG 2000's tile markers are small and read again; blocks are read once.
        self._spans = [s for s in self._spans[-500:] if len(s[1]) <= HEADER_BYTES] + [(first, data)]

    def open(self, path: str, mode: str = "rb", **options: Any) -> "_Cursor":
        if not self.isfile(path):
            raise FileNotFoundError(path)
        return _Cursor(self)

    def isfile(self, path: str) -> bool:
        return path == self.name

    def isdir(self, path: str) -> bool:
        return False

    def ls(self, path: str) -> list[str]:
        return []

    def mtime(self, path: str) -> int:
        return 0

    def size(self, path: str) -> int:
        return self.length if self.isfile(path) else 0

    def rm(self, path: str) -> None:
        raise PermissionError(path)


class _Cursor(io.RawIOBase):
    def __init__(self, remote: _RemoteFile) -> None:
        self._remote, self._place = remote, 0

    def read(self, size: int = -1) -> bytes:
        data = self._remote.read(self._place, self._remote.length if size < 0 else size)
        self._place += len(data)
        return data

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = offset + (0, self._place, self._remote.length)[whence]
        return self._place

    def tell(self) -> int:
        return self._place
