"""Talking to a service: what a failure means, how often to try again, and GDAL's settings."""

import json
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import requests

from ..errors import ParcelCropError
from ..feedback import SILENT, Feedback
from ..terms.language import tr
from .certificates import trusted_certificates

WAITS = (0.5, 1, 2, 4, 8)  # seconds before each new try
#: The same when a quota is used up. Quotas are counted by the minute, so these outlast one.
QUOTA_WAITS = (1, 4, 10, 20, 30, 30)
QUOTA_SECONDS = 60
MAX_WAIT = 300  # seconds, even if the server asks for more
TIMEOUT = (15, 60)  # seconds to connect, and seconds without receiving a byte
MAX_BYTES = 64 * 2**20  # of a catalogue's reply
_LONG_WAIT = 4  # seconds; the log explains a wait that is this long

T = TypeVar("T")


class TransferError(ParcelCropError):
    """A request that failed, but may work another time."""

    retry_after = 0.0  # the seconds that the server asked us to wait


class MissingError(ParcelCropError):
    """The service has no such thing, or what it has is of no use."""


class RefusedError(ParcelCropError):
    """The service refused access."""


def without_secrets(url: str) -> str:
    """An address for a message, without its password or token."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split(r"[?#]", url)[0])[:300]


def status_failure(url: str, status: int) -> ParcelCropError:
    """What an HTTP status means for the user."""
    url = without_secrets(url)
    if status in (401, 403):
        return RefusedError("service_refused", url=url)
    if status == 407:
        return TransferError("proxy_failed", url=url)
    if status in (429, 509):
        return TransferError("quota_exceeded", url=url)
    if status in (408, 425) or status >= 500:
        return TransferError("service_failing", url=url, status=status)
    if status in (404, 410):
        return MissingError("remote_file_missing", url=url, status=status)
    return MissingError("bad_status", url=url, status=status)


def gdal_failure(url: str, message: str) -> ParcelCropError | None:
    """What a message of GDAL says about the network; None if it is about something else."""
    message = re.sub(r"(https?://|/vsi)\S+", "", message)
    if status := re.search(
        r"(?:HTTP (?:error|response) code[^:]*: *|response_code=)([45]\d\d)", message
    ):
        return status_failure(url, int(status[1]))
    # S3 answers in words, which GDAL passes on without the status.
    if re.search(r"AccessDenied|Access Denied|InvalidAccessKeyId|SignatureDoesNotMatch", message):
        return status_failure(url, 403)
    if re.search(r"NoSuchKey|ObjectNotFound|key does not exist", message):
        return status_failure(url, 404)
    if re.search(r"SlowDown|TooManyRequests|reduce your request rate", message):
        return status_failure(url, 429)
    if re.search(r"certificate|SEC_E_UNTRUSTED", message, re.IGNORECASE):
        return ParcelCropError("certificate_untrusted", url=without_secrets(url))
    if re.search(r"proxy|CONNECT tunnel", message, re.IGNORECASE):
        return TransferError("proxy_failed", url=without_secrets(url))
    return None


class Client:
    """Makes requests from any thread. Setting `stop` ends their waits."""

    def __init__(self, address: str, feedback: Feedback = SILENT, quota: int = 0) -> None:
        """`quota` is the number of requests that the service allows in a minute, if it has one."""
        self.stop = threading.Event()
        self._quota, self._reserved = quota, deque[tuple[float, int]]()
        self._lock = threading.Lock()
        self.address, self._feedback = address, feedback
        # A reply from a secure service may not send us to an insecure one.
        self._schemes = ("https://",) if address.startswith("https") else ("http://", "https://")
        self._local = threading.local()
        self._explained_until = 0.0

    def reaches(self, url: str) -> bool:
        return url.startswith(self._schemes)

    def gdal_options(self, url: str) -> dict[str, str]:
        """The settings with which GDAL reaches an address as `request` would."""
        # GDAL reads the environment's proxy, but not that of Windows or macOS.
        proxy = requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url))
        options = {
            "GDAL_HTTP_CONNECTTIMEOUT": str(TIMEOUT[0]),
            "GDAL_HTTP_LOW_SPEED_TIME": str(TIMEOUT[1]),
            "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
            # A short hitch costs one request. `retrying` starts the whole file or layer again.
            "GDAL_HTTP_MAX_RETRY": "2",
            "GDAL_HTTP_RETRY_DELAY": str(WAITS[0]),
        }
        if url.startswith("https"):
            options["GDAL_CURL_CA_BUNDLE"] = trusted_certificates()
        return options | ({"GDAL_HTTP_PROXY": proxy} if proxy else {})

    def json(self, url: str, method: str = "GET", **details: Any) -> dict[str, Any]:
        """A reply that must be a JSON object."""
        try:
            reply = json.loads(self.request(url, method, **details))
        except (ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise MissingError("not_a_catalogue", url=without_secrets(url))
        return reply

    def request(
        self, url: str, method: str = "GET", tries: int | None = None, **details: Any
    ) -> bytes:
        """The body of a successful reply."""
        return self.retrying(lambda: self.once(url, method, **details), tries)

    def retrying(self, attempt: Callable[[], T], tries: int | None = None) -> T:
        """Call `attempt` until it raises no `TransferError`, or the waits are used up.

        With `tries`, a fault of the service itself is given only that many.
        """
        usual, for_quota = iter(WAITS), iter(QUOTA_WAITS)
        waits: dict[str, Iterator[float]] = {"quota_exceeded": for_quota}
        if tries:
            waits["service_failing"] = iter(WAITS[: tries - 1])
        while True:
            try:
                return attempt()
            except TransferError as error:
                if (wait := next(waits.get(error.code, usual), None)) is None:
                    raise
                self.wait(min(max(wait, error.retry_after), MAX_WAIT))

    def reserve(self, count: int) -> None:
        """Wait until the service's quota has room for this many requests."""
        while self._quota:
            with self._lock:
                now = time.monotonic()
                while self._reserved and self._reserved[0][0] <= now:
                    self._reserved.popleft()
                used = sum(number for _, number in self._reserved)
                if not used or used + count <= self._quota:
                    self._reserved.append((now + QUOTA_SECONDS, count))
                    return
                free_at = self._reserved[0][0]
            if self.stop.wait(free_at - now):
                raise CancelledError

    def wait(self, seconds: float) -> None:
        if seconds >= _LONG_WAIT and time.monotonic() > self._explained_until:
            self._explained_until = time.monotonic() + seconds
            self._feedback.info(
                tr(
                    "{url} is busy or failing. The next try is in {seconds:.0f} seconds.",
                    url=without_secrets(self.address),
                    seconds=seconds,
                )
            )
        if self.stop.wait(seconds):
            raise CancelledError

    def once(self, url: str, method: str = "GET", **details: Any) -> bytes:
        """`request` without a second try."""
        shown = without_secrets(url)
        if not self.reaches(url):
            raise MissingError("foreign_address", url=shown)
        if not hasattr(self._local, "session"):
            self._local.session = requests.Session()
            if not self.reaches("http://"):  # This also stops redirections to plain HTTP.
                del self._local.session.adapters["http://"]
        verify = trusted_certificates() if url.startswith("https") else True
        body = bytearray()
        try:
            with self._local.session.request(
                method, url, stream=True, timeout=TIMEOUT, verify=verify, **details
            ) as reply:
                for chunk in reply.iter_content(2**16):
                    body += chunk
                    if len(body) > MAX_BYTES:
                        raise MissingError("reply_too_large", url=shown, limit=MAX_BYTES >> 20)
        except requests.exceptions.ProxyError:
            raise TransferError("proxy_failed", url=shown) from None
        except requests.RequestException as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ParcelCropError("certificate_untrusted", url=shown) from None
            raise TransferError("connection_failed", url=shown) from None
        if reply.ok:
            return bytes(body)
        failure = status_failure(url, reply.status_code)
        asked = reply.headers.get("Retry-After", "")
        if isinstance(failure, TransferError) and asked.isdecimal():
            failure.retry_after = float(asked)
        raise failure
