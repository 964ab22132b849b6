"""Inputs for the extraction benchmarks: real parcel shapes over simulated pixels.

The shapes are Dutch register parcels, repeated to fill the area. Files of one kind are links to
one another, which changes nothing for any engine, since none knows it.
"""

import datetime
import os
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from measure import WORK

HOME = WORK / "landscape"
WEST, NORTH = 499_980, 5_800_020
BANDS = {10: ("B02", "B03", "B04", "B08"), 20: ("B05", "B06", "B07", "B8A", "B11", "B12")}
LAYOUTS = {
    "cog": {"tiled": True, "blockxsize": 512, "blockysize": 512, "compress": "deflate"},
    "striped": {"compress": "deflate"},
    "jp2": {"driver": "JP2OpenJPEG", "quality": 100, "reversible": True},
}


def parcels(count: int, side: int, vertices: int = 0) -> Path:
    """`count` parcels over `side` pixels of 10 m, with about `vertices` vertices each if given."""
    path = HOME / f"parcels-{count}-{side}-{vertices}.gpkg"
    if path.exists():
        return path
    if "PARCELCROP_DATA" not in os.environ:
        sys.exit("Set PARCELCROP_DATA to the folder of reference data, for its parcel shapes.")
    register = gpd.read_file(
        Path(os.environ["PARCELCROP_DATA"], "registers/nl-brp-2020/fields.shp")
    )
    shapes = shapely.make_valid(register.geometry.values, method="structure")
    random = np.random.default_rng(0)
    # Each copy keeps its shape and size, at a place of its own on a loose lattice.
    shapes = np.array(shapes[random.integers(len(shapes), size=count)])
    across = int(np.ceil(np.sqrt(count)))
    cells = np.column_stack(np.divmod(np.arange(count), across)) + random.uniform(
        0.4, 0.6, (count, 2)
    )
    places = (WEST, NORTH) + cells[:, ::-1] * (10, -10) * side / across
    shifts = places - shapely.get_coordinates(shapely.centroid(shapes))
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    shapes = shapely.set_coordinates(shapes, points + shifts[owner])
    if vertices:
        shapes = shapely.segmentize(shapes, shapely.length(shapes) / vertices)
    HOME.mkdir(exist_ok=True)
    gpd.GeoDataFrame({"parcel_id": np.arange(count)}, geometry=shapes, crs=32631).to_file(path)
    return path


def _write(path: Path, values: np.ndarray, metres: int, layout: str) -> None:
    HOME.mkdir(exist_ok=True)
    draft = path.with_stem("draft")
    profile = {"width": len(values), "height": len(values), "count": 1, "dtype": values.dtype}
    profile |= {"crs": "EPSG:32631", "transform": Affine(metres, 0, WEST, 0, -metres, NORTH)}
    if layout != "jp2":
        profile |= {"nodata": 0, "predictor": 3 if values.dtype.kind == "f" else 2}
    with rasterio.open(draft, "w", **profile, **LAYOUTS[layout]) as file:
        file.write(values, 1)
    draft.rename(path)


def band(
    side: int, layout: str = "cog", dtype: str = "uint16", metres: int = 10, low: int = 300
) -> Path:
    """Patches of even ground with sensor noise, which compress about as real bands do."""
    suffix = "jp2" if layout == "jp2" else "tif"
    path = HOME / f"band-{side}-{layout}-{dtype}-{metres}-{low}.{suffix}"
    if not path.exists():
        random = np.random.default_rng(low)
        patches = random.integers(low, low + 1500, (side // 16 + 1,) * 2, np.uint16)
        values = patches.repeat(16, 0).repeat(16, 1)[:side, :side]
        values = values + random.integers(0, 160, values.shape, np.uint16)
        _write(path, values if dtype == "uint16" else (values / 1e4).astype(dtype), metres, layout)
    return path


def _mask(side: int, layout: str, sky: str) -> Path:
    path = HOME / f"mask-{side}-{sky}.{'jp2' if layout == 'jp2' else 'tif'}"
    if not path.exists():
        rows, columns = np.indices((side, side), sparse=True)
        cloud = {
            "clear": np.zeros((side, side), bool),
            "bank": rows + columns / 4 < side * 0.625,
            "scattered": np.sin(rows / 41) * np.sin(columns / 53) > 0,
        }[sky]
        _write(path, np.where(cloud, np.uint8(9), np.uint8(4)), 20, layout)
    return path


def _link(source: Path, target: Path) -> Path:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.hardlink_to(source)
    return target


def files(count: int, source: Path) -> list[Path]:
    return [_link(source, HOME / source.stem / f"f{n:03}{source.suffix}") for n in range(count)]


def season(dates: int, side: int, layout: str, sky: str = "clear") -> Path:
    """A folder of SAFE products of ten bands and SCL, without their metadata files."""
    folder = HOME / f"season-{dates}-{side}-{layout}-{sky}"
    for n in range(dates):
        when = f"{datetime.date(2020, 3, 1) + datetime.timedelta(5 * n):%Y%m%d}T105031"
        product = folder / f"S2A_MSIL2A_{when}_N0214_R051_T31UET_{when}.SAFE/GRANULE/L2A/IMG_DATA"
        sources = {("SCL", 20): _mask(side // 2, layout, sky)}
        for metres, names in BANDS.items():
            for name in names:
                low = 2500 if name == "B08" else 300
                sources[name, metres] = band(side * 10 // metres, layout, metres=metres, low=low)
        for (name, metres), source in sources.items():
            _link(source, product / f"R{metres}m/T31UET_{when}_{name}_{metres}m{source.suffix}")
    return folder
