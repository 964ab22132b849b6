"""How GDAL is let in to the files of a source: anonymously, with a token, or with S3 keys."""

import os
import threading
from urllib.parse import urlsplit

from rasterio.session import Session

from ..errors import ParcelCropError
from ..jobs.download import ACCESS_KEY, SECRET_KEY, SUBSCRIPTION_KEY
from .connection import Client, RefusedError, without_secrets


class Access(Session):
    """Anonymous access. As a session of rasterio, it gives GDAL its credentials."""

    def get_credential_options(self) -> dict[str, str]:
        return {}

    def address(self, href: str) -> str:
        """The web address of a file that a catalogue lists."""
        return href

    def path(self, url: str) -> str:
        """The name under which GDAL reads a file."""
        return f"/vsicurl/{url}"

    def renew(self, refused_path: str) -> bool:
        """Renew the credentials after a refusal, and say whether another try can help."""
        return False

    def refusal(self, url: str) -> RefusedError:
        return RefusedError("service_refused", url=without_secrets(url))


class Token(Access):
    """Planetary Computer's short-lived token: one for all threads, renewed when it is refused.

    The package planetary-computer is not used, because it leaves the files of a mirror unsigned,
    and keeps a token that was refused. tests/imagery/test_libraries.py shows both.
    """

    def __init__(self, client: Client, url: str) -> None:
        self._client, self._url = client, url
        self._token = ""  # nosec B105
        self._lock = threading.Lock()
        key = _secret(SUBSCRIPTION_KEY)
        self._headers = {"Ocp-Apim-Subscription-Key": key} if key else {}

    def path(self, url: str) -> str:
        with self._lock:
            self._token = self._token or self._new_token()
            return f"/vsicurl/{url}{'&' if '?' in url else '?'}{self._token}"

    def renew(self, refused_path: str) -> bool:
        with self._lock:
            if refused_path.endswith(self._token):
                self._token = ""  # nosec B105
        return True

    def refusal(self, url: str) -> RefusedError:
        url = without_secrets(url)
        if self._headers:
            return RefusedError("subscription_refused", url=url, variable=SUBSCRIPTION_KEY)
        return RefusedError("subscription_needed", url=url, variable=SUBSCRIPTION_KEY)

    def _new_token(self) -> str:
        try:
            return str(self._client.json(self._url, headers=self._headers).get("token"))
        except ParcelCropError as error:
            # Without a token no file can be read, so the run stops and no scene is skipped.
            cause = self.refusal(self._url) if isinstance(error, RefusedError) else error
            raise ParcelCropError("no_token", cause=cause) from None


class S3Keys(Access):
    """Copernicus Data Space's S3 keys, from the environment. Only `endpoint` gets them."""

    def __init__(self, endpoint: str) -> None:
        self._endpoint = os.environ.get("CDSE_S3_ENDPOINT", endpoint).rstrip("/")
        self._keys = _secret(ACCESS_KEY), _secret(SECRET_KEY)
        if not all(self._keys):
            raise ParcelCropError("keys_missing", access_key=ACCESS_KEY, secret_key=SECRET_KEY)

    def get_credential_options(self) -> dict[str, str]:
        """All of them are set, so that GDAL takes nothing from the user's account with Amazon."""
        scheme, _, host = self._endpoint.partition("://")
        return dict(
            zip(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), self._keys, strict=True)
        ) | {
            "AWS_SESSION_TOKEN": "",  # nosec B105
            "AWS_S3_ENDPOINT": host,
            "AWS_HTTPS": "YES" if scheme == "https" else "NO",
            "AWS_REGION": "default",
            "AWS_VIRTUAL_HOSTING": "FALSE",
            "AWS_NO_SIGN_REQUEST": "NO",
            "AWS_REQUEST_PAYER": "",
        }

    def address(self, href: str) -> str:
        if href.startswith("s3://eodata/"):
            return f"{self._endpoint}/{href.removeprefix('s3://')}"
        return href

    def path(self, url: str) -> str:
        if url.startswith(f"{self._endpoint}/"):
            return f"/vsis3{url.removeprefix(self._endpoint)}"
        return super().path(url)

    def refusal(self, url: str) -> RefusedError:
        return RefusedError("keys_refused", url=urlsplit(url).hostname)


def _secret(variable: str) -> str:
    """A key from the environment; "" if there is none, or if it could not be sent in a header."""
    key = os.environ.get(variable, "").strip()
    return key if key.isascii() and key.isprintable() else ""
