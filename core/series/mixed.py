"""Find the parcels whose pixels fall into two compact parts with different seasons.

The NDVI curves of a parcel's probes are split in two by k-means. The parcel is mixed if each part
has some size and holds together, and if their curves differ by more than uneven growth explains.
"""

import numpy as np
from numpy.typing import NDArray

from ..terms.season import GROWING, Season
from ..zonal.probes import MISSING, PLACES, PROBES

# These were chosen on the real fields of benchmarks/mixed.py.
MIN_DIFFERENCE = 0.1  # NDVI: the root mean square over the season that growth does not explain
MIN_SHARE = 0.1  # of the inner probes in the smaller part. A quarter of a small parcel has so few.
MIN_PROBES = 20  # A parcel with fewer inner probes is nearly all edge.
MIN_PIXELS = 30
MIN_DEPTH = 0.15  # Each part reaches this share of the way across the parcel. A hedge does not.
MAX_OUTLIER = 1.5  # times the second largest difference
#: How often neighbouring probes may lie in different parts, where 1 is as often as by chance.
MAX_SCATTER = 0.8

MIN_DATES = 4
MIN_CLEAR_SHARE = 0.8  # of the probes. A date with more cloud has unmasked edges of cloud too.
BARE_SOIL = 0.15  # NDVI
MIN_VIGOUR = 0.6  # A weak part of one crop has at least this share of the other's NDVI above soil.
#: From this size each probe stands for half a hectare, so a lone probe can be a field of its own.
LARGE_PIXELS = 50 * PROBES
#: A cover crop or a tillage in winter is not a second crop.
_MAIN_CROP = (Season.day("1 April"), GROWING[1])
_SOUTHERN = Season(start="03-01")
_APART = np.linalg.norm(PLACES[:, None] - PLACES, axis=2)
_NEIGHBOURS = ((_APART > 0) & (_APART < 0.2)).astype(np.float32)  # about six for each probe
_DEEP = (np.minimum(PLACES, 1 - PLACES) >= MIN_DEPTH).all(axis=1)
_PARCELS_AT_ONCE = 512

Floats = NDArray[np.floating]


def mixed_years(
    probes: NDArray[np.int8], dates: NDArray[np.datetime64], pixels: Floats, latitude: Floats
) -> NDArray[np.object_]:
    """For each parcel, the harvest years in which it is mixed, such as "2023 2024"; else None.

    `probes` is [dates, parcels, probes], and is `MISSING` on the dates that do not count.
    """
    found = np.full(len(pixels), "", object)
    years = dates.astype("datetime64[Y]").astype(int) + 1970
    for season, here in ((Season(), ~(latitude < 0)), (_SOUTHERN, latitude < 0)):
        parcels = np.flatnonzero(here & (pixels >= MIN_PIXELS))
        for year in np.union1d(years - 1, years).tolist():
            day = (dates - np.datetime64(season.first_date(year))).astype(int)
            inside = np.flatnonzero((day >= _MAIN_CROP[0]) & (day <= _MAIN_CROP[1]))
            if len(inside) < MIN_DATES:
                continue
            for first in range(0, len(parcels), _PARCELS_AT_ONCE):
                some = parcels[first : first + _PARCELS_AT_ONCE]
                stored = probes[inside, some[:, None]]
                found[some[is_mixed(stored, pixels[some] >= LARGE_PIXELS)]] += f" {year}"
    return np.array([text.strip() or None for text in found], object)


def is_mixed(stored: NDArray[np.int8], large: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """bool[parcels] from the probes of one season, as [parcels, dates, probes]."""
    seen = stored != MISSING
    used = seen.any(axis=1)
    clear = seen.sum(axis=2, dtype=np.int8)
    counts = clear >= np.maximum(MIN_CLEAR_SHARE * used.sum(axis=1, keepdims=True), 1)
    weight = (seen & counts[..., None]).astype(np.float32)
    ndvi = stored * weight / np.float32(100)
    mean = np.einsum("pdk->pd", ndvi) / np.maximum(clear, 1)
    centred = ndvi - mean[..., None] * weight

    part = _two_means(centred, used)
    sides = np.stack([part, used & ~part], axis=2).astype(np.float32)
    sizes = sides.sum(axis=1)
    members = weight @ sides
    counts &= (members > 0).all(axis=2)
    curves = ((ndvi @ sides) / np.maximum(members, 1) - BARE_SOIL) * counts[..., None]

    pairs = sides.mT @ _NEIGHBOURS @ sides
    share = sizes.min(axis=1) / np.maximum(sizes.sum(axis=1), 1)
    compact = pairs[:, 0, 1] < MAX_SCATTER * share * (1 - share) * pairs.sum(axis=(1, 2))
    return np.asarray(
        (counts.sum(axis=1) >= MIN_DATES)
        & (sizes.sum(axis=1) >= MIN_PROBES)
        & (share >= MIN_SHARE)
        & ((compact & (sides[:, _DEEP].sum(axis=1).min(axis=1) > 0)) | large)
        & (_unexplained(curves, counts.sum(axis=1)) >= MIN_DIFFERENCE)
    )


def _two_means(centred: Floats, used: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """bool[parcels, probes]: one of two clusters, started from the first principal component."""
    farthest = np.einsum("pdk,pdk->pk", centred, centred).argmax(axis=1)
    axis = centred[np.arange(len(centred)), :, farthest][..., None]
    for _ in range(2):
        axis = centred @ (centred.mT @ axis)
    part = ((centred.mT @ axis)[..., 0] > 0) & used
    for _ in range(3):
        sides = np.stack([part, used & ~part], axis=2).astype(np.float32)
        centres = centred @ sides / np.maximum(sides.sum(axis=1, keepdims=True), 1)
        distance = (centres**2).sum(axis=1, keepdims=True) - 2 * centred.mT @ centres
        part = (distance[..., 0] < distance[..., 1]) & used
    return np.asarray(part)


def _unexplained(curves: Floats, dates: NDArray[np.integer]) -> Floats:
    """How far the weaker of [parcels, dates, 2] curves is from a scaled copy of the stronger."""
    # One date alone can be a cloud that the mask missed, so the largest difference is capped.
    difference = curves[..., 0] - curves[..., 1]
    cap = MAX_OUTLIER * np.sort(np.abs(difference), axis=1)[:, -2:-1]
    difference = difference.clip(-cap, cap)
    strong = np.where(difference.sum(axis=1, keepdims=True) > 0, curves[..., 0], curves[..., 1])
    shortfall = difference * np.where(difference.sum(axis=1, keepdims=True) > 0, 1, -1)
    loss = (shortfall * strong).sum(axis=1) / np.maximum((strong**2).sum(axis=1), 1e-6)
    rest = shortfall - loss.clip(0, 1 - MIN_VIGOUR)[:, None] * strong
    return np.asarray(np.sqrt((rest**2).sum(axis=1) / np.maximum(dates, 1)))
