"""Maps of parcels as SVG, which needs no script and stays sharp on paper."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from ..files.parcels import Parcels, Shapes
from ..terms.language import number

_MAX_OUTLINES = 20_000  # Further parcels are drawn as dots, which keeps a page under 3 MB.
_DOT = 6  # in the drawing's units; a parcel that is smaller than this is drawn as a dot


@dataclass(frozen=True)
class Fill:
    """An entry of a map's legend."""

    label: str
    colour: str
    hatched: bool = False


@dataclass(frozen=True)
class Drawing:
    """What the macro `map` of `drawings.html` draws. Later layers lie over earlier ones."""

    width: int
    height: int
    #: Each fill with the SVG paths of its outlines and of its dots.
    layers: list[tuple[Fill, str, str]]
    scale_length: float
    scale_text: str


def in_metres(parcels: Parcels) -> Shapes | None:
    """The outlines in their `local_projection`; None if there are none."""
    projection = local_projection(parcels)
    return None if projection is None else parcels.shapes_in(projection)


def local_projection(parcels: Parcels) -> str | None:
    """A projection in metres that is centred on the parcels, with north up."""
    if not parcels.has_geometry or not np.isfinite(parcels.positions).any():
        return None
    longitude, latitude = np.nanmedian(parcels.positions, axis=0)
    return f"+proj=laea +lon_0={longitude} +lat_0={latitude} +datum=WGS84"


def draw(
    shapes: Shapes,
    entry: NDArray[np.integer],
    fills: Sequence[Fill],
    size: tuple[int, int] = (2000, 1400),
    bounds: Sequence[float] | None = None,
) -> Drawing:
    """Draw shapes that are in metres. `entry` gives each one's place in `fills`.

    The first fill is drawn on top. Without `bounds` all shapes are shown, and the drawing is only
    as high as they need.
    """
    width, height = size
    west, south, east, north = shapely.total_bounds(shapes) if bounds is None else bounds
    scale = min(width / max(east - west, 100), height / max(north - south, 100))
    if bounds is None:
        scale *= 0.9
        height = round(max((north - south) * scale / 0.9, height / 3))
    centre, middle = ((west + east) / 2, (south + north) / 2), (width / 2, height / 2)
    moved = shapely.transform(shapes, lambda xy: (xy - centre) * (scale, -scale) + middle)
    box = shapely.bounds(moved)
    extent = np.nan_to_num((box[:, 2:] - box[:, :2]).max(axis=1))
    is_outline = (extent >= _DOT) & (shapely.get_dimensions(moved) == 2)
    is_outline[np.argsort(-extent)[_MAX_OUTLINES:]] = False
    is_dot = ~is_outline & np.isfinite(box[:, 0])
    cells = (box[:, :2] + box[:, 2:]) / 2 // _DOT
    layers = []
    for place, fill in enumerate(fills):
        own = entry == place
        if (own & (is_outline | is_dot)).any():
            dots = (np.unique(cells[own & is_dot], axis=0) + 0.5) * _DOT
            outlines = path(moved[own & is_outline])
            layers.append((fill, outlines, "".join(f"M{x:.0f} {y:.0f}h0" for x, y in dots)))
    metres = _round_length(width / scale / 5)
    text = f"{number(metres / 1000, 'g')} km" if metres >= 1000 else f"{metres:g} m"
    return Drawing(width, height, layers[::-1], metres * scale, text)


def path(polygons: Shapes) -> str:
    """The SVG path of these polygons, to the nearest unit."""
    simple = shapely.simplify(polygons, 0.7, preserve_topology=False)
    rings = shapely.get_rings(shapely.get_parts(simple))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    starts = np.diff(ring, prepend=-1) > 0
    return "".join(
        f"{'M' if start else ' '}{x} {y}"
        for start, (x, y) in zip(starts, points.round().astype(int).tolist(), strict=True)
    )


def _round_length(most: float) -> float:
    """The largest of 1, 2, 5, 10, 20 and so on that is at most `most`."""
    unit = 10.0 ** math.floor(math.log10(most))
    return max(unit * step for step in (1, 2, 5) if unit * step <= most)
