"""Finishing a GeoTIFF that was written in parts."""

import os
from pathlib import Path


def check_written(path: Path) -> None:
    """Raise OSError if the disk filled up while a raster, now closed, was written.

    GDAL stores the last blocks on closing and rasterio reports no failure there, which leaves a
    valid file with holes. A disk that refused those blocks has no room for one more either.
    """
    with path.open("ab") as file:
        size = file.tell()
        file.write(os.urandom(2**13))
    os.truncate(path, size)
