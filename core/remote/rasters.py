"""Remote rasters, read by range through GDAL's network file systems."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from ..errors import ParcelCropError
from .connection import MissingError, RefusedError, TransferError, gdal_failure, without_secrets
from .sources import Source

MAX_PIXELS = 50_000  # across; a tile of Sentinel-2 has 10,980, a scene of Sentinel-1 about 30,000
_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",  # so that no side files are asked for
    "GDAL_NUM_THREADS": "1",  # More would open more connections.
    # GDAL would remember that a file failed, and never ask for it again.
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/:/vsis3/",
    "CPL_VSIL_CURL_CACHE_SIZE": str(2**26),  # bytes; enough for a block on each connection
    "GDAL_HTTP_MAX_RETRY": "0",  # `Client.retrying` does that, and can be cancelled.
}

T = TypeVar("T")


def with_raster(source: Source, url: str, use: Callable[[Any], T]) -> T:
    """`use(dataset)` on a remote GeoTIFF or JPEG 2000 file, from the start after a failure.

    No other format is tried, because some of them name further files.
    """
    driver = "JP2OpenJPEG" if ".jp2" in url.lower() else "GTiff"
    options = source.client.gdal_options(url) | _OPTIONS

    def attempt(may_renew: bool = True) -> T:
        path = source.access.path(url)
        try:
            with (
                rasterio.Env(session=source.access, **options),
                rasterio.open(path, driver=driver, sharing=False) as file,
            ):
                if not file.crs or max(file.shape) > MAX_PIXELS or "complex" in file.dtypes[0]:
                    raise MissingError("not_a_band", url=without_secrets(url))
                return use(file)
        except (RasterioError, NotGeoreferencedWarning) as error:
            failure = _cause(source, url, path, error)
        if not isinstance(failure, RefusedError):
            raise failure
        if may_renew and source.access.renew(path):
            return attempt(may_renew=False)
        raise source.access.refusal(url)

    return source.client.retrying(attempt)


def _cause(source: Source, url: str, path: str, error: BaseException | None) -> ParcelCropError:
    """Why GDAL could not read a file."""
    messages, shown = [], without_secrets(url)
    while error:
        messages.append(str(error))
        error = error.__cause__
    text = " ".join(messages)
    if failure := gdal_failure(url, text):
        return failure
    if path.startswith("/vsicurl/"):
        # GDAL often reports only that it read too few bytes. One request shows what is wrong.
        url, start = path.removeprefix("/vsicurl/"), {"Range": "bytes=0-15"}
        try:
            is_whole = len(source.client.once(url, headers=start)) > 16
        except ParcelCropError as found:
            if not (is_whole := found.code == "reply_too_large"):
                return found
        if is_whole:
            return ParcelCropError("ranges_unsupported", url=shown)
    if re.search(r"Read error|got \d+ bytes|Stream too short|CURL error", text):
        return TransferError("connection_failed", url=shown)
    return TransferError("remote_raster_unreadable", url=shown)
