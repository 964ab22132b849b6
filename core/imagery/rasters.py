"""Raster bands and their grids, and reading any band on any grid.

DN, for digital number, is what a file stores, before its scale and offset are applied.
"""

import datetime
import math
import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import rasterio
from affine import Affine
from numpy.typing import NDArray
from rasterio.enums import MaskFlags
from rasterio.errors import RasterioError
from rasterio.windows import Window

from ..errors import ParcelCropError

OVERVIEW_SIDE = 256
_REMOTE = re.compile(r"(?i)(https?|ftp|s3|gs|az)://|/vsi(curl|s3|gs|az|adls|oss|swift|webhdfs)")
_NETCDF_VARIABLE = re.compile(r'(?i)netcdf:"?(.+?)"?:[^:"]+')
# Many cubes leave out the attributes by which GDAL would recognise their coordinates.
_NETCDF_OPTIONS = {"IGNORE_XY_AXIS_NAME_CHECKS": "YES", "ASSUME_LONGLAT": "YES"}
_HUGE = 1e30  # a no-data value this large is an end of the data type's range


class UnreadableRasterError(ParcelCropError):
    """A raster that GDAL cannot open or decode."""


def _unreadable(path: str, cause: Exception) -> UnreadableRasterError:
    reason = str(cause.__cause__ or cause).strip().splitlines()[0]
    return UnreadableRasterError("raster_unreadable", path=path, reason=reason)


@dataclass(frozen=True)
class Grid:
    """Where pixels lie. `crs` is WKT, empty where the file has none."""

    crs: str
    transform: Affine
    width: int
    height: int

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north in the grid's CRS."""
        columns, rows = np.meshgrid([0, self.width], [0, self.height])
        x, y = self.transform @ (columns, rows)
        return float(x.min()), float(y.min()), float(x.max()), float(y.max())

    @property
    def pixel_area(self) -> float:
        """In the square units of the CRS."""
        return float(abs(self.transform.determinant))

    @property
    def window(self) -> Window:
        """The window that holds all the pixels."""
        return Window(0, 0, self.width, self.height)

    def part(self, window: Window) -> "Grid":
        """A window as a grid of its own."""
        transform = self.transform @ Affine.translation(window.col_off, window.row_off)
        return Grid(self.crs, transform, window.width, window.height)

    def overview(self) -> "Grid":
        """The same extent in at most `OVERVIEW_SIDE` pixels a side."""
        width, height = min(self.width, OVERVIEW_SIDE), min(self.height, OVERVIEW_SIDE)
        transform = self.transform @ Affine.scale(self.width / width, self.height / height)
        return Grid(self.crs, transform, width, height)

    def window_around(self, bounds: Sequence[float]) -> Window:
        """The whole pixels that cover a box in the grid's CRS. The window may be empty."""
        columns, rows = ~self.transform @ np.meshgrid(bounds[0::2], bounds[1::2])
        columns, rows = columns.round(6).clip(0, self.width), rows.round(6).clip(0, self.height)
        left, top = math.floor(columns.min()), math.floor(rows.min())
        return Window(left, top, math.ceil(columns.max()) - left, math.ceil(rows.max()) - top)


@dataclass(frozen=True)
class Band:
    """One band of a file that GDAL opens. Its value is DN * scale + offset."""

    path: str
    index: int  # from 1
    grid: Grid
    block: tuple[int, int]  # rows and columns that are decoded together
    dtype: str
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0
    description: str = ""
    masked: bool = False  # the file has a mask or alpha band
    time: datetime.datetime | None = None  # of a band of a NetCDF cube

    @property
    def fill(self) -> float:
        """What `Reader` gives outside the band: its no-data value where it has one."""
        if np.dtype(self.dtype).kind == "f":
            return np.nan if self.nodata is None else self.nodata
        limits = np.iinfo(self.dtype)
        fits = self.nodata is not None and limits.min <= self.nodata <= limits.max
        return int(self.nodata or 0) if fits else 0

    def valid(self, numbers: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of these stored numbers hold data."""
        if numbers.dtype.kind == "f":
            finite = np.isfinite(numbers)
            if self.nodata is None:
                return finite
            if abs(self.nodata) > _HUGE:
                # The tag is often rounded: -3.40282e+38 stands for float32's -3.4028235e+38.
                limit = 0.99 * min(abs(self.nodata), float(np.finfo(numbers.dtype).max))
                return finite & (numbers < limit if self.nodata > 0 else numbers > -limit)
            return finite & (numbers != self.nodata)
        if self.nodata != self.fill:
            return np.ones(numbers.shape, bool)
        return np.asarray(numbers != self.fill)

    def values(self, numbers: NDArray[Any]) -> NDArray[np.float32]:
        """DN as float32 values; NaN where there is no data."""
        with np.errstate(over="ignore"):  # the no-data value of a float64 band may not fit
            values = numbers.astype(np.float32)
        if self.offset:  # added in DN, where it is exact
            values += np.float32(self.offset / self.scale)
        values *= np.float32(self.scale)
        if not (valid := self.valid(numbers)).all():
            values[~valid] = np.nan
        return values


def file_of(path: str) -> str:
    """The file behind a path, which may be GDAL's name for one variable of a NetCDF file."""
    match = _NETCDF_VARIABLE.fullmatch(path)
    return match[1] if match else path


def _open(path: str) -> Any:
    if _REMOTE.search(path):
        raise UnreadableRasterError("raster_on_internet", path=path)
    try:
        return rasterio.open(path, **_NETCDF_OPTIONS if is_netcdf(path) else {})
    except RasterioError as error:
        raise _unreadable(path, error) from None


def is_netcdf(path: str) -> bool:
    return file_of(path).lower().endswith((".nc", ".nc4"))


def open_bands(path: str) -> list[Band]:
    """A file's bands, with the no-data value, scale and offset that it declares. Reads no pixel.

    A NetCDF file has a band for each variable and time, which is described by the variable's name.
    """
    with warnings.catch_warnings(action="ignore"), _open(path) as file:
        if file.driver == "netCDF" and not file.count:
            variables = [name.rpartition(":")[2] for name in file.subdatasets]
            bands = [band for name in variables for band in open_bands(f'NETCDF:"{path}":{name}')]
            return [band for band in bands if band.grid.crs] or bands  # without "time_bounds"
        grid = Grid(file.crs.to_wkt() if file.crs else "", file.transform, file.width, file.height)
        file_tags = file.tags() if file.driver == "netCDF" else {}
        blocks, dtypes, nodata = file.block_shapes, file.dtypes, file.nodatavals
        scales, offsets, descriptions = file.scales, file.offsets, file.descriptions
        bands = []
        for n, flags in enumerate(file.mask_flag_enums):
            tags = file.tags(n + 1)
            tagged = tags.get("NETCDF_VARNAME" if file_tags else "DESCRIPTION", "")
            band = Band(
                path=path,
                index=n + 1,
                grid=grid,
                block=blocks[n],
                dtype=dtypes[n],
                nodata=nodata[n],
                scale=scales[n] or 1.0,
                offset=offsets[n],
                description=descriptions[n] or tagged,
                masked=MaskFlags.per_dataset in flags,
                time=_time(tags, file_tags),
            )
            bands.append(band)
        return bands


def _time(band_tags: dict[str, str], file_tags: dict[str, str]) -> datetime.datetime | None:
    """A NetCDF band's time, which the CF conventions count in, say, "days since 1990-01-01"."""
    for key, count in band_tags.items():
        axis = key.removeprefix("NETCDF_DIM_")
        unit, since, start = file_tags.get(f"{axis}#units", "").partition(" since ")
        calendar = file_tags.get(f"{axis}#calendar", "standard").lower()
        if since and calendar.endswith(("standard", "gregorian")):
            import pandas as pd

            with suppress(ValueError, OverflowError):
                elapsed = pd.Timedelta(float(count), unit.lower()).round("s").to_pytimedelta()
                return pd.Timestamp(start).floor("s").to_pydatetime().replace(tzinfo=None) + elapsed
    return None


class Reader:
    """Reads windows and keeps their files open. Use one per thread, in a `with` block."""

    def __init__(self) -> None:
        self._files: dict[str, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def read(self, band: Band, grid: Grid, window: Window) -> NDArray[Any]:
        """The band's DN in a window of `grid`, by nearest neighbour; `band.fill` outside it."""
        if grid == band.grid:
            return self._read(band, window=window)
        rows, columns = _nearest(band.grid, grid, window)
        inside = (
            (rows >= 0) & (rows < band.grid.height),
            (columns >= 0) & (columns < band.grid.width),
        )
        if not (inside[0].any() and inside[1].any()):
            return np.full((window.height, window.width), band.fill, band.dtype)
        rows, columns = rows.clip(0, band.grid.height - 1), columns.clip(0, band.grid.width - 1)
        top, left = int(rows.min()), int(columns.min())
        size = int(columns.max()) + 1 - left, int(rows.max()) + 1 - top
        source = self._read(band, window=Window(left, top, *size))
        if rows.shape[1] == 1 and columns.shape[0] == 1:
            numbers = source.take(columns[0] - left, axis=1).take(rows[:, 0] - top, axis=0)
        else:
            numbers = source[rows - top, columns - left]
        if not (inside[0].all() and inside[1].all()):
            numbers[~(inside[0] & inside[1])] = band.fill
        return numbers

    def mask(self, band: Band, window: Window) -> NDArray[np.bool_]:
        """Where the file's mask or alpha band says that there is data."""
        return self._read(band, "read_masks", window=window) > 0

    def _read(self, band: Band, method: str = "read", **where: Any) -> NDArray[Any]:
        if band.path not in self._files:
            self._files[band.path] = _open(band.path)
        try:
            return np.asarray(getattr(self._files[band.path], method)(band.index, **where))
        except RasterioError as error:
            raise _unreadable(band.path, error) from None


class OverviewReader(Reader):
    """Reads a large band on its `Grid.overview`, through the file's own overviews if it has any."""

    def read(self, band: Band, grid: Grid, window: Window) -> NDArray[Any]:
        is_large = max(band.grid.width, band.grid.height) > 2 * OVERVIEW_SIDE
        same_extent = band.grid.crs == grid.crs and np.allclose(
            band.grid.bounds, grid.bounds, rtol=0, atol=abs(grid.transform.a)
        )
        if is_large and same_extent:
            return self._read(band, out_shape=(grid.height, grid.width))
        return super().read(band, grid, window)


def _nearest(source: Grid, grid: Grid, window: Window) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The row and column of `source` under each pixel centre of the window, to be broadcast."""
    column = np.arange(window.width)[None, :] + (window.col_off + 0.5)
    row = np.arange(window.height)[:, None] + (window.row_off + 0.5)
    move = ~source.transform @ grid.transform
    if source.crs != grid.crs:
        from ..files.parcels import transformer

        places = grid.transform @ np.broadcast_arrays(column, row)
        places = transformer(grid.crs, source.crs).transform(*places)
        column, row = ~source.transform @ places
    elif move.b or move.d:
        column, row = move @ (column, row)
    else:
        column, row = move.a * column + move.c, move.e * row + move.f
    # A centre on the edge between two pixels belongs to the second, whatever the rounding.
    return np.floor(row + 1e-7).astype(np.intp), np.floor(column + 1e-7).astype(np.intp)


def check_written(path: Path) -> None:
    """Raise OSError if the disk filled up while a raster, now closed, was written.

    GDAL stores the last blocks on closing and rasterio reports no failure there, which leaves a
    valid file with holes. A disk that refused those blocks has no room for one more either.
    """
    with path.open("ab") as file:
        size = file.tell()
        file.write(os.urandom(2**13))
    os.truncate(path, size)
