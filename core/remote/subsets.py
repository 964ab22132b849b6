"""Copying the parcels' surroundings out of remote scenes, into a folder that can be resumed.

A scene is written file by file in a hidden folder, and moved to the output once it is complete.
The masks of the scenes that are not needed stay hidden, so that no later run fetches them again.
"""

import hashlib
import json
import math
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from rasterio.io import MemoryFile
from rasterio.windows import Window

from ..constants import METRES_A_DEGREE
from ..files.paths import replacing
from ..imagery.rasters import Grid
from ..imagery.sensors import SCL, SENTINEL_1
from .area import Area, count_cells
from .rasters import with_raster
from .sources import Source
from .stac import RemoteScene

UNFINISHED, MASKS = ".unfinished", ".masks"
#: Download a scene if this share of some parcel is clear. It is below `extract`'s default, so no
#: usable date is skipped.
MIN_CLEAR_SHARE = 0.4
#: A second scene of a day is fetched only if it shows this much more of some parcel.
MIN_GAIN = 0.1
BYTES_PER_PIXEL = 1.4  # of a compressed band
#: A compressed block of Planetary Computer's radar: 512 pixels of 10 m across, as float32.
_RADAR_BLOCK_METRES, _RADAR_BLOCK_BYTES = 5120, 900_000
_RADAR_NODATA = -32768
_PIXEL_METRES = dict.fromkeys(("B02", "B03", "B04", "B08"), 10) | dict.fromkeys(("B01", "B09"), 60)
_ASSET_KEYS = ("raster:bands", "bands", "raster:scale", "raster:offset", "nodata")
_CREATION = {"driver": "GTiff", "tiled": True, "sparse_ok": True, "count": 1}
_COMPRESSION = {"compress": "zstd", "zstd_level": 1, "predictor": 2}
#: At most, as a test counts them. They serve to keep within a service's quota.
_REQUESTS_A_FILE, _REQUESTS_A_BLOCK = 6, 3
_OUR_NAME = "*_" + "[0-9a-f]" * 8


@dataclass(frozen=True, eq=False)
class Subset:
    """A scene to download."""

    source: Source
    scene: RemoteScene
    name: str
    wanted: np.ndarray  # for each parcel, whether the scene is needed for it
    sizes: dict[str, int]  # estimated bytes of each file that is still to fetch, by band


class SceneFolder:
    """Plans and fetches the subsets of one output folder. Raises what `connection` raises."""

    def __init__(
        self,
        output: Path,
        area: Area,
        bands: Sequence[str],
        masked: Sequence[str],
        min_clear_share: float = MIN_CLEAR_SHARE,
    ) -> None:
        self.output, self._area, self._bands = output, area, list(bands)
        self._clear = [number for number in range(1, 12) if str(number) not in masked]
        self._min_clear_share = min_clear_share
        shapes = shapely.bounds(area.lon_lat.geometries).round(6)
        self._place = np.unique(np.nan_to_num(shapes), axis=0).tobytes()
        self._request = hashlib.sha256(repr((self._bands, self._clear)).encode() + self._place)

    def name(self, scene: RemoteScene) -> str:
        """A folder name that is safe whatever the id, and differs for other parcels or bands."""
        item, digest = scene.item["id"], self._request.copy()
        digest.update(ascii(item).encode())
        readable = re.sub(r"[^A-Za-z0-9_]+", "-", item).strip("-")[:64] or "scene"
        return f"{readable}_{digest.hexdigest()[:8]}"

    def is_complete(self, name: str) -> bool:
        return (self.output / name).is_dir()

    def plan(self, source: Source, scene: RemoteScene, shown: np.ndarray) -> Subset | None:
        """Fetch the cloud mask. None unless the scene shows some parcel better than `shown`.

        `shown` is each parcel's clear share in the day's other scenes, and is brought up to date.
        """
        name, count = self.name(scene), self._area.count
        if not self._copy(source, scene.files[SCL][0], path := self._mask(name), None):
            return None
        total, seen, clear = np.zeros((3, count))
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"), rasterio.open(path) as mask:
            grid, tile = _grid(mask), json.loads(mask.tags()["SOURCE_GRID"])
            for window, pixels, owners in self._area.pixels(grid):
                classes = mask.read(1, window=window).ravel()[pixels]
                total += np.bincount(owners, minlength=count)
                seen += np.bincount(owners, classes > 0, count)
                clear += np.bincount(owners, np.isin(classes, self._clear), count)
        share = clear / np.maximum(total, 1)
        wanted = (clear > 0) & (clear >= self._min_clear_share * seen)
        wanted &= (shown == 0) | (share > shown + MIN_GAIN)
        if not wanted.any():
            return None
        # Another tile may do better for a parcel that reaches beyond this one.
        np.copyto(shown, share, where=wanted & self._area.within(grid))
        numbers, shapes = self._area.on(grid)
        west, north, block, *extent = tile
        # The bands' blocks are taken to be as wide as the mask's.
        cells = count_cells(shapes[wanted[numbers]], (west, north), block)
        square_metres = min([cells * block**2, *extent])
        sizes = {
            band: math.ceil(square_metres / _PIXEL_METRES.get(band, 20) ** 2 * BYTES_PER_PIXEL)
            for band in self._bands
            if band in scene.files and not (self._folder(name) / f"{band}.tif").exists()
        }
        return Subset(source, scene, name, wanted, sizes)

    def plan_radar(self, source: Source, scene: RemoteScene) -> Subset:
        """Radar has no clouds, so it is wanted for every parcel under it."""
        digest = hashlib.sha256(self._place + ascii(scene.item["id"]).encode()).hexdigest()
        name = f"radar_{_radar_stem(scene)}_{digest[:8]}"
        shapes = self._area.lon_lat.geometries[self._area.under(scene)]
        degrees = _RADAR_BLOCK_METRES / METRES_A_DEGREE
        cell = degrees / math.cos(math.radians(shapes[0].bounds[1])), degrees
        size = count_cells(shapes, (0, 0), cell) * _RADAR_BLOCK_BYTES
        subset = Subset(source, scene, name, np.ones(self._area.count, bool), {})
        subset.sizes.update(
            {b: size for b in SENTINEL_1.bands if not self._file(subset, b).exists()}
        )
        return subset

    def fetch_band(self, subset: Subset, band: str) -> None:
        url = subset.scene.files[band][0]
        self._copy(subset.source, url, self._file(subset, band), subset.wanted)

    def finish(self, subset: Subset) -> None:
        """Move a scene out of the hidden folder, once its bands are there."""
        folder, scene = self._folder(subset.name), subset.scene
        if not folder.is_dir():  # No parcel was on its rasters.
            return
        if not subset.source.is_radar:
            shutil.copyfile(self._mask(subset.name), folder / f"{SCL}.tif")
            assets = {
                band: {key: value for key, value in asset.items() if key in _ASSET_KEYS}
                | {"href": f"./{band}.tif"}
                for band, (_, asset) in scene.files.items()
                if (folder / f"{band}.tif").exists()
            }
            kept = ("id", "collection", "geometry", "bbox", "properties")
            item = {key: scene.item.get(key) for key in kept} | {"assets": assets}
            item |= {"type": "Feature", "stac_version": "1.0.0", "links": []}
            (folder / "item.json").write_text(json.dumps(item), encoding="utf-8")
        for killed in folder.glob(".*"):  # temporary files of a run that was killed
            shutil.rmtree(killed, ignore_errors=True)
        folder.rename(self.output / subset.name)
        (self.output / MASKS / f"{subset.name}.tif").unlink(missing_ok=True)

    def tidy(self, *, keep_masks: bool) -> None:
        """Delete the scenes that were started and not needed, and nothing else."""
        for folder in (self.output / UNFINISHED).glob(_OUR_NAME):
            shutil.rmtree(folder, ignore_errors=True)
        for mask in () if keep_masks else (self.output / MASKS).glob(f"{_OUR_NAME}.tif"):
            mask.unlink()
        for hidden in (UNFINISHED, MASKS):
            with suppress(OSError):
                (self.output / hidden).rmdir()

    def _folder(self, name: str) -> Path:
        return self.output / name if self.is_complete(name) else self.output / UNFINISHED / name

    def _mask(self, name: str) -> Path:
        if self.is_complete(name):
            return self.output / name / f"{SCL}.tif"
        return self.output / MASKS / f"{name}.tif"

    def _file(self, subset: Subset, band: str) -> Path:
        stem = f"{_radar_stem(subset.scene)}_{band}" if subset.source.is_radar else band
        return self._folder(subset.name) / f"{stem}.tif"

    def _copy(self, source: Source, url: str, target: Path, wanted: np.ndarray | None) -> bool:
        """Copy the blocks under the wanted parcels. False if no parcel is on the raster.

        The file spans all the parcels on the tile, so that every date has the same grid.
        """
        if target.exists():
            return True
        content = with_raster(source, url, lambda file: self._cut(source, file, wanted))
        if content:
            with replacing(target) as path:
                path.write_bytes(content)
        return bool(content)

    def _cut(self, source: Source, file: Any, wanted: np.ndarray | None) -> bytes:
        """The wanted blocks as a GeoTIFF in memory, so that GDAL's errors are all the source's."""
        grid = _grid(file)
        rows, columns = (side * -(-256 // side) for side in file.block_shapes[0])
        whole, blocks = self._area.blocks(grid, rows, columns)
        blocks = [block for block in blocks if wanted is None or wanted[block.parcels].any()]
        if not blocks:
            return b""
        # JPEG 2000 has no index: its reader asks for the start of each tile before the wanted one.
        passed = blocks[-1].number if file.driver != "GTiff" else 0
        source.client.reserve(_REQUESTS_A_FILE + passed + _REQUESTS_A_BLOCK * len(blocks))
        nodata = _RADAR_NODATA if source.is_radar and file.nodata is None else file.nodata
        profile = {"crs": file.crs, "transform": grid.part(whole).transform, "nodata": nodata}
        profile |= {"width": whole.width, "height": whole.height, "dtype": file.dtypes[0]}
        west, south, east, north = grid.bounds
        tile = [west, north, rows * abs(grid.transform.e), (east - west) * (north - south)]
        with MemoryFile() as memory:
            with memory.open(**profile, **_CREATION, **_COMPRESSION) as out:
                out.scales, out.offsets = file.scales[:1], file.offsets[:1]
                out.update_tags(SOURCE_GRID=json.dumps(tile))
                # Backwards, because GDAL reads far ahead when blocks are asked for in order.
                for window in (block.window for block in reversed(blocks)):
                    source.client.wait(0)  # This ends a run that was cancelled.
                    corner = window.col_off - whole.col_off, window.row_off - whole.row_off
                    place = Window(*corner, window.width, window.height)
                    out.write(file.read(1, window=window), 1, window=place)
            return bytes(memory.getbuffer())


def _grid(file: Any) -> Grid:
    return Grid(file.crs.to_wkt(), file.transform, file.width, file.height)


def _radar_stem(scene: RemoteScene) -> str:
    """Such as 2024-05-31_R088, from which the date and the relative orbit are read back."""
    orbit = scene.item["properties"].get("sat:relative_orbit")
    return f"{scene.date}_R{orbit:03}" if isinstance(orbit, int) else str(scene.date)
