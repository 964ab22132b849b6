"""One file of trusted certificates, for Python's requests and for GDAL's."""

import atexit
import os
import ssl
import tempfile
from functools import cache
from pathlib import Path

import requests

from ..errors import ParcelCropError
from ..jobs.download import CERTIFICATES

_VARIABLES = (CERTIFICATES, "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


def trusted_certificates() -> str:
    """The path of a PEM file with the usual authorities, the system's, QGIS's and the user's.

    Companies inspect traffic with a certificate of their own, which they add to the system.
    """
    return _bundle(tuple(filter(None, map(os.environ.get, _VARIABLES))))


@cache
def _bundle(files: tuple[str, ...]) -> str:
    system = ssl.create_default_context().get_ca_certs(binary_form=True)
    parts = [ssl.DER_cert_to_PEM_cert(certificate).encode() for certificate in system]
    for file in (requests.certs.where(), *files):  # type: ignore[attr-defined]
        try:
            found = sorted(Path(file).iterdir()) if Path(file).is_dir() else [Path(file)]
            parts += [path.read_bytes() for path in found if path.is_file() or len(found) == 1]
        except OSError as error:
            raise ParcelCropError("certificates_unreadable", path=file, error=error) from None
    with tempfile.NamedTemporaryFile(prefix="parcelcrop-", suffix=".pem", delete=False) as bundle:
        bundle.write(b"\n".join(parts))
    atexit.register(Path(bundle.name).unlink, missing_ok=True)
    return bundle.name
