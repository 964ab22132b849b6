"""Copying the parcels' surroundings out of remote scenes, into a folder that can be resumed.

A scene is written file by file in a hidden folder, and moved to the output once it is complete.
"""

import hashlib
import json
import re
import shutil
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapely
from rasterio.features import rasterize
from rasterio.windows import Window, intersect, subdivide

from ..constants import METRES_A_DEGREE
from ..files.parcels import LON_LAT, Parcels
from ..files.paths import replacing
from ..imagery.rasters import Grid, Reader, check_written, open_bands
from ..imagery.sensors import SCL
from .ranges import open_remote
from .sources import Source
from .stac import RemoteScene

UNFINISHED = ".unfinished"
MARGIN = 30  # metres around a parcel
#: Download a scene if this share of some parcel is clear. It is below `extract`'s default, so no
#: usable date is skipped.
MIN_CLEAR_SHARE = 0.4
#: Once this share of a parcel is clear, no other scene of that day is fetched for it.
WELL_COVERED_SHARE = 0.9
BYTES_PER_PIXEL = 1.4  # of a compressed band
_PIXEL_METRES = dict.fromkeys(("B02", "B03", "B04", "B08"), 10) | dict.fromkeys(("B01", "B09"), 60)
_ASSET_KEYS = ("raster:bands", "bands", "raster:scale", "raster:offset", "nodata")
_CREATION = {
    "driver": "GTiff",
    "tiled": True,
    "compress": "deflate",
    "predictor": 2,
    "sparse_ok": True,
}


class Area:
    """The parcels, projected onto each tile's grid on demand. Threads can share it."""

    def __init__(self, parcels: Parcels) -> None:
        self.count = len(parcels)
        self.lon_lat = shapely.STRtree(parcels.shapes_in(LON_LAT))
        self._parcels = parcels
        self._trees: dict[str, Any] = {}
        self._pixels: dict[Grid, tuple[np.ndarray, np.ndarray]] = {}
        self._lock = threading.RLock()

    def under(self, scene: RemoteScene) -> np.ndarray:
        """The parcels that the scene may show. Its footprint is widened, as it is approximate."""
        if scene.footprint is None:
            return np.flatnonzero(~shapely.is_missing(self.lon_lat.geometries))
        return np.asarray(
            self.lon_lat.query(scene.footprint.convex_hull.buffer(0.02), "intersects")
        )

    def on(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the parcels on a grid, and their shapes in its CRS."""
        with self._lock:
            if grid.crs not in self._trees:
                self._trees[grid.crs] = shapely.STRtree(self._parcels.shapes_in(grid.crs))
            tree = self._trees[grid.crs]
            numbers = np.sort(tree.query(shapely.box(*grid.bounds)))
        return numbers, tree.geometries[numbers]

    def within(self, grid: Grid) -> np.ndarray:
        """For each parcel, whether all of it is on the grid."""
        numbers, shapes = self.on(grid)
        inside = np.zeros(self.count, bool)
        inside[numbers] = shapely.covers(shapely.box(*grid.bounds), shapely.envelope(shapes))
        return inside

    def pixels(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Flat pixel numbers, and the parcel of each. Tiny or overlapped parcels get one too."""
        with self._lock:
            if grid not in self._pixels:
                numbers, shapes = self.on(grid)
                pairs = zip(shapes, numbers + 1, strict=True)
                labels = rasterize(
                    pairs, (grid.height, grid.width), transform=grid.transform, dtype="int32"
                ).ravel()
                flat = np.flatnonzero(labels)
                x, y = ~grid.transform @ shapely.bounds(shapely.point_on_surface(shapes)).T[:2]
                inside = (x >= 0) & (x < grid.width) & (y >= 0) & (y < grid.height)
                centres = (y.astype(int) * grid.width + x.astype(int))[inside]
                self._pixels[grid] = np.r_[flat, centres], np.r_[labels[flat] - 1, numbers[inside]]
            return self._pixels[grid]


@dataclass(frozen=True)
class Subset:
    """A scene to download. `clear` has the numbers of the parcels that it is needed for."""

    scene: RemoteScene
    name: str
    clear: np.ndarray
    sizes: dict[str, int]  # estimated bytes of each band that is still to fetch


class SubsetFetcher:
    """Plans and fetches subsets. Raises what `connection` raises."""

    def __init__(
        self, source: Source, area: Area, bands: Sequence[str], masked: Sequence[str], output: Path
    ) -> None:
        self._source, self._area, self._bands, self._output = source, area, bands, output
        self._clear = [number for number in range(1, 12) if str(number) not in masked]
        shapes = shapely.bounds(area.lon_lat.geometries).round(6)
        self._request = (
            repr((bands, self._clear)).encode() + np.unique(np.nan_to_num(shapes), axis=0).tobytes()
        )

    def name(self, scene: RemoteScene) -> str:
        """A folder name that is safe whatever the id, and differs for other parcels or bands."""
        item = scene.item["id"]
        digest = hashlib.sha256(self._request + ascii(item).encode()).hexdigest()[:8]
        return f"{re.sub(r'[^A-Za-z0-9_]+', '-', item).strip('-')[:64] or 'scene'}_{digest}"

    def is_complete(self, name: str) -> bool:
        return (self._output / name).is_dir()

    def plan(self, scene: RemoteScene, covered: np.ndarray) -> Subset | None:
        """Fetch the cloud mask. None unless the scene shows a parcel that is not yet `covered`."""
        name = self.name(scene)
        folder = self._folder(name)
        if not self._copy_band(scene, SCL, folder, None):
            return None
        (mask,) = open_bands(str(folder / "SCL.tif"))
        with Reader() as reader:
            classes = reader.read(mask, mask.grid, mask.grid.window)
        pixels, owners = self._area.pixels(mask.grid)
        classes, count = classes.ravel()[pixels], self._area.count
        seen = np.bincount(owners, classes > 0, count)
        clear = np.bincount(owners, np.isin(classes, self._clear), count)
        wanted = np.flatnonzero((clear > 0) & (clear >= MIN_CLEAR_SHARE * seen) & ~covered)
        # Another scene of the day may do better for a parcel at the edge of this one or of a cloud.
        well = clear > WELL_COVERED_SHARE * np.bincount(owners, minlength=count)
        covered |= well & self._area.within(mask.grid)
        if not len(wanted):
            return None
        missing = [
            b for b in self._bands if b in scene.files and not (folder / f"{b}.tif").exists()
        ]
        with rasterio.open(folder / "SCL.tif") as file:
            tile = json.loads(file.tags()["SOURCE_GRID"])
        return Subset(scene, name, wanted, self._estimate_bytes(missing, mask.grid, tile, wanted))

    def fetch(self, subset: Subset) -> None:
        """Fetch the bands, then move the scene out of the hidden folder."""
        folder, scene = self._folder(subset.name), subset.scene
        for band in subset.sizes:
            self._copy_band(scene, band, folder, subset.clear)
        assets = {
            band: {key: value for key, value in asset.items() if key in _ASSET_KEYS}
            | {"href": f"./{band}.tif"}
            for band, (_, asset) in scene.files.items()
            if (folder / f"{band}.tif").exists()
        }
        item = {
            key: scene.item.get(key) for key in ("collection", "geometry", "bbox", "properties")
        }
        item |= {
            "type": "Feature",
            "stac_version": "1.0.0",
            "id": scene.item["id"],
            "links": [],
            "assets": assets,
        }
        with replacing(folder / "item.json") as path:
            path.write_text(json.dumps(item), encoding="utf-8")
        for killed in folder.glob(".*"):  # temporary files of a run that was killed
            shutil.rmtree(killed, ignore_errors=True)
        folder.rename(self._output / subset.name)

    def remove_unfinished(self) -> None:
        """Delete the scenes that were started and not needed, and nothing else."""
        hidden = self._output / UNFINISHED
        for folder in hidden.glob("*_" + "[0-9a-f]" * 8):  # as `name` makes them
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            hidden.rmdir()

    def _folder(self, name: str) -> Path:
        return self._output / name if self.is_complete(name) else self._output / UNFINISHED / name

    def _estimate_bytes(
        self, bands: list[str], cut: Grid, tile: list[float], wanted: np.ndarray
    ) -> dict[str, int]:
        """Estimate each band's size, assuming that its blocks are as wide as the mask's."""
        west, north, block = tile
        numbers, shapes = self._area.on(cut)
        boxes = _boxes(shapes[np.isin(numbers, wanted)])
        cells = np.floor(np.abs(boxes - [west, north, west, north]) / block)
        corners = np.concatenate([cells[:, [x, y]] for x in (0, 2) for y in (1, 3)])
        area = len(np.unique(corners, axis=0)) * block**2
        return {
            band: int(area / _PIXEL_METRES.get(band, 20) ** 2 * BYTES_PER_PIXEL) for band in bands
        }

    def _copy_band(
        self, scene: RemoteScene, band: str, folder: Path, wanted: np.ndarray | None
    ) -> bool:
        """Copy the blocks under the wanted parcels. False if no parcel is on the raster.

        The file spans all the parcels on the tile, so that every date has the same grid.
        """
        if (target := folder / f"{band}.tif").exists():
            return True
        source = self._source
        with open_remote(source.client, scene.files[band][0], source.access) as remote:
            file = remote.dataset
            grid = Grid(file.crs.to_wkt(), file.transform, file.width, file.height)
            numbers, shapes = self._area.on(grid)
            if not len(numbers):
                return False
            metre = 1 / METRES_A_DEGREE if file.crs.is_geographic else 1
            every = _boxes(shapes, metre)
            whole = grid.window_around([*every[:, :2].min(axis=0), *every[:, 2:].max(axis=0)])
            boxes = every if wanted is None else _boxes(shapes[np.isin(numbers, wanted)], metre)
            tree = shapely.STRtree(shapely.box(*boxes.T))
            rows, columns = (side * -(-256 // side) for side in file.block_shapes[0])
            profile = _CREATION | {key: file.profile[key] for key in ("crs", "dtype", "nodata")}
            profile |= {"width": whole.width, "height": whole.height, "count": 1}
            with (
                replacing(target) as path,
                rasterio.open(path, "w", transform=grid.part(whole).transform, **profile) as out,
            ):
                out.scales, out.offsets = file.scales[:1], file.offsets[:1]
                origin = [grid.transform.c, grid.transform.f, rows * abs(grid.transform.e)]
                out.update_tags(SOURCE_GRID=json.dumps(origin))
                for block in subdivide(grid.window, rows, columns):
                    if intersect(block, whole) and len(
                        tree.query(shapely.box(*grid.part(block).bounds))
                    ):
                        part = block.intersection(whole)
                        place = Window(
                            part.col_off - whole.col_off,
                            part.row_off - whole.row_off,
                            part.width,
                            part.height,
                        )
                        out.write(remote.read(part), 1, window=place)
                out.close()
                check_written(path)
        return True


def _boxes(shapes: np.ndarray, metre: float = 1) -> np.ndarray:
    """The bounds of every part, with the margin."""
    return np.asarray(
        shapely.bounds(shapely.get_parts(shapes)) + MARGIN * metre * np.array([-1, -1, 1, 1])
    )
