"""Which pixels of a scene show the ground."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from rasterio.crs import CRS
from rasterio.windows import Window

from ..constants import METRES_A_DEGREE
from ..jobs.imagery import CloudMasking
from .rasters import Grid, Reader
from .scene import MaskKind, Scene

NO_DATA, CLOUD, CLEAR = 0, 1, 2
SHADOW, VEGETATION, BARE, WATER, UNCLASSIFIED, LIKELY_CLOUD, THICK_CLOUD, CIRRUS, SNOW = range(
    3, 12
)

# Masks of flags, as (bits, their value, the SCL class that this means). The first match counts.
_FLAGS = {
    # FORCE's manual, on Quality Assurance Information.
    MaskKind.QAI: (
        (0b1, 0b1, NO_DATA),
        (0b110, 0b100, THICK_CLOUD),
        (0b110, 0b010, LIKELY_CLOUD),
        (0b110, 0b110, CIRRUS),
        (0b1000, 0b1000, SHADOW),
        (0b10000, 0b10000, SNOW),
    ),
    # Earth Engine's catalogue, on HLS 2.0. The Fmask program's own classes 2 to 4 (shadow, snow
    # and cloud) are masked by the same bits.
    MaskKind.FMASK: (
        (255, 255, NO_DATA),
        (0b10, 0b10, THICK_CLOUD),
        (0b1000, 0b1000, SHADOW),
        (0b10000, 0b10000, SNOW),
        (0b100, 0b100, LIKELY_CLOUD),
    ),
}
_QA60_CIRRUS, _QA60_MAX = 2048, 3072

# Thresholds in reflectance for scenes without a mask. Cloud is brighter and bluer than land.
MAX_HAZE = 0.05  # blue less half of red
MAX_HAZE_L1C = 0.1  # Without atmospheric correction, clear air adds blue too.
MAX_BRIGHTNESS = 0.32  # in the shortest visible band at hand
MIN_REFLECTANCE = -0.5  # a fill value that the file does not declare

_SCL_COLOURS = np.array(
    [
        (0, 0, 0), (255, 0, 0), (47, 47, 47), (100, 50, 0), (0, 160, 0), (255, 230, 90),
        (0, 0, 255), (128, 128, 128), (192, 192, 192), (255, 255, 255), (100, 200, 255),
        (255, 150, 255),
    ],
    np.float32,
)  # fmt: skip


def pixel_states(
    scene: Scene, reader: Reader, grid: Grid, window: Window, masking: CloudMasking
) -> np.ndarray:
    """NO_DATA, CLOUD or CLEAR, as uint8, for each pixel of a window of `grid`.

    With a mask no band is decoded, so a CLEAR pixel can still lack data in a band.
    """
    if not masking.buffer:
        return _unbuffered_states(scene, reader, grid, window, masking.classes)
    from scipy.ndimage import distance_transform_edt

    steps = pixel_metres(grid)
    margin = math.ceil(masking.buffer / min(steps))
    wide = Window(
        window.col_off - margin,
        window.row_off - margin,
        window.width + 2 * margin,
        window.height + 2 * margin,
    )
    wide = wide.intersection(Window(0, 0, grid.width, grid.height))
    state = _unbuffered_states(scene, reader, grid, wide, masking.classes)
    if (state == CLOUD).any():
        near = distance_transform_edt(state != CLOUD, steps) <= masking.buffer
        state[near & (state == CLEAR)] = CLOUD
    top, left = window.row_off - wide.row_off, window.col_off - wide.col_off
    return state[top : top + window.height, left : left + window.width]


def classes(scene: Scene, reader: Reader, grid: Grid, window: Window) -> np.ndarray | None:
    """The mask as uint8 SCL classes, 0 outside it; None where the scene has no mask."""
    if (mask := scene.mask) is None:
        return None
    if scene.mask_kind is MaskKind.SCL_COLOURS:
        colours = [reader.read(replace(mask, index=n), grid, window) for n in (1, 2, 3)]
        pixels = np.stack(colours, -1) / np.float32(257 if mask.dtype == "uint16" else 1)
        distance = (_SCL_COLOURS**2).sum(1) - 2 * pixels @ _SCL_COLOURS.T
        return np.asarray(distance.argmin(-1), np.uint8)
    if scene.mask_kind is not MaskKind.SCL:
        # 0 is clear, even where the file calls it no data, so 255 marks what is outside the mask.
        return _classes_of_flags(
            scene.mask_kind, reader.read(replace(mask, nodata=255), grid, window)
        )
    numbers = reader.read(mask, grid, window)
    if numbers.dtype == np.uint8 and not mask.nodata:
        return numbers
    return np.where(mask.valid(numbers) & (numbers > 0) & (numbers < 12), numbers, 0).astype(
        np.uint8
    )


def _classes_of_flags(kind: MaskKind, flags: np.ndarray) -> np.ndarray:
    if kind is MaskKind.CLM:
        tests, meanings = [flags != 0], [THICK_CLOUD]
    elif kind is MaskKind.QA60:  # not by its bits, as exports often divide it like the bands
        tests = [flags == _QA60_CIRRUS, (flags > 0) & (flags <= _QA60_MAX)]
        meanings = [CIRRUS, THICK_CLOUD]
    else:
        flags = np.nan_to_num(flags, nan=255).astype(np.int32)
        tests = [flags & bits == value for bits, value, _ in _FLAGS[kind]]
        meanings = [meaning for _, _, meaning in _FLAGS[kind]]
    return np.select(tests, meanings, UNCLASSIFIED).astype(np.uint8)


def visible_bands(scene: Scene) -> list[str]:
    """The bands in which cloud can be told from land without a mask."""
    return [name for name in ("B02", "B03", "B04") if name in scene.bands]


def _unbuffered_states(
    scene: Scene, reader: Reader, grid: Grid, window: Window, masked: tuple[str, ...]
) -> np.ndarray:
    found = classes(scene, reader, grid, window)
    if found is None:
        state = _states_without_mask(scene, reader, grid, window)
    else:
        table = _state_of_each_class(("9",) if scene.mask_kind is MaskKind.CLM else masked)
        # bytes.translate looks up several times faster than NumPy, which widens the indices.
        state = np.frombuffer(bytearray(found.tobytes()).translate(table), np.uint8).reshape(
            found.shape
        )
        if scene.mask_kind is MaskKind.QA60:  # It misses much cloud, and is blank in some years.
            state = np.minimum(state, _states_without_mask(scene, reader, grid, window))
    if scene.footprint:
        state[reader.read(replace(scene.footprint, nodata=0), grid, window) == 0] = NO_DATA
    elif (band := scene.finest).masked and band.grid == grid:
        state[~reader.mask(band, window)] = NO_DATA
    return state


@cache
def _state_of_each_class(masked: tuple[str, ...]) -> bytes:
    known = [CLOUD if str(number) in masked else CLEAR for number in range(1, 12)]
    return bytes([NO_DATA, *known]).ljust(256, bytes([NO_DATA]))


def _states_without_mask(scene: Scene, reader: Reader, grid: Grid, window: Window) -> np.ndarray:
    def read(name: str) -> np.ndarray:
        return scene.bands[name].values(reader.read(scene.bands[name], grid, window))

    name = next(iter(visible_bands(scene) or scene.bands))
    first = read(name)
    if not visible_bands(scene):  # such as a ready-made index, in which cloud cannot be told
        return np.where(np.isfinite(first), np.uint8(CLEAR), np.uint8(NO_DATA))
    cloud = first > MAX_BRIGHTNESS
    if name == "B02" and "B04" in scene.bands:
        cloud |= first - read("B04") / 2 > (MAX_HAZE_L1C if scene.l1c else MAX_HAZE)
    state = np.where(cloud, np.uint8(CLOUD), np.uint8(CLEAR))
    state[~(first > MIN_REFLECTANCE)] = NO_DATA
    return state


def pixel_metres(grid: Grid) -> tuple[float, float]:
    """Height and width of a pixel, near enough for a margin."""
    move, crs = grid.transform, CRS.from_wkt(grid.crs)
    height, width = math.hypot(move.b, move.e), math.hypot(move.a, move.d)
    if crs.is_geographic:
        return height * METRES_A_DEGREE, width * METRES_A_DEGREE * math.cos(math.radians(move.f))
    return height * crs.linear_units_factor[1], width * crs.linear_units_factor[1]
