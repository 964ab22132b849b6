"""Authentication for the sources that need a token or keys."""

import datetime
import hashlib
import hmac
import os
import threading
from collections.abc import Mapping
from urllib.parse import urlsplit

from requests import PreparedRequest

from ..errors import ParcelCropError
from ..jobs.download import ACCESS_KEY, SECRET_KEY
from .ranges import Access, Client


class Token(Access):
    """Planetary Computer's short-lived token: one for all threads, renewed when it is refused."""

    remedy = "try again later, or choose another source"

    def __init__(self, client: Client, url: str) -> None:
        self._client, self._url = client, url
        self._token = ""  # nosec B105
        self._lock = threading.Lock()

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        with self._lock:
            self._token = self._token or str(self._client.json(self._url).get("token"))
            request.url = f"{request.url}{'&' if '?' in str(request.url) else '?'}{self._token}"
            request.token = self._token  # type: ignore[attr-defined]
        return request

    def renew(self, refused: PreparedRequest) -> bool:
        with self._lock:
            if getattr(refused, "token", self._token) == self._token:
                self._token = ""  # nosec B105
        return True


class S3Keys(Access):
    """Copernicus Data Space's S3 keys, from the environment. Only `endpoint` gets them."""

    remedy = "check the Copernicus S3 keys, and that they have not expired"

    def __init__(self) -> None:
        default = "https://eodata.dataspace.copernicus.eu"
        self.endpoint = os.environ.get("CDSE_S3_ENDPOINT", default).rstrip("/")
        self._keys = os.environ.get(ACCESS_KEY, "").strip(), os.environ.get(SECRET_KEY, "").strip()
        if not all(key and key.isascii() and key.isprintable() for key in self._keys):
            raise ParcelCropError("keys_missing", access_key=ACCESS_KEY, secret_key=SECRET_KEY)

    def __call__(self, request: PreparedRequest) -> PreparedRequest:
        if (url := str(request.url)).startswith(self.endpoint + "/"):
            now = datetime.datetime.now(datetime.UTC)
            request.headers.update(sign_s3(url, {}, *self._keys, "default", now))
        return request


def sign_s3(
    url: str, headers: Mapping[str, str], key: str, secret: str, region: str, now: datetime.datetime
) -> dict[str, str]:
    """The headers of a GET without a query, by AWS Signature Version 4."""
    parts, time, empty_hash = urlsplit(url), f"{now:%Y%m%dT%H%M%SZ}", hashlib.sha256().hexdigest()
    added = {"x-amz-content-sha256": empty_hash, "x-amz-date": time}
    signed = dict(sorted({"host": parts.netloc, **headers, **added}.items()))
    lines = "".join(f"{name}:{value}\n" for name, value in signed.items())
    request = "\n".join(["GET", parts.path, "", lines, ";".join(signed), empty_hash])
    scope = f"{time[:8]}/{region}/s3/aws4_request"
    text = f"AWS4-HMAC-SHA256\n{time}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    signature = f"AWS4{secret}".encode()
    for step in (*scope.split("/"), text):
        signature = hmac.digest(signature, step.encode(), "sha256")
    return added | {
        "Authorization": f"AWS4-HMAC-SHA256 Credential={key}/{scope},"
        f"SignedHeaders={';'.join(signed)},Signature={signature.hex()}"
    }
