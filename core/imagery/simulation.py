"""A simulated farming landscape and its season, for trying the product without imagery.

A pixel is a mix of green canopy, bare soil and straw whose shares follow the crop's calendar.
It looks plausible, but it is no evidence of accuracy.
"""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyogrio
import pyogrio.raw
import rasterio
import shapely
from affine import Affine
from rasterio.features import rasterize

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.paths import scratch_beside
from ..terms.language import tr
from .rasters import check_written

CRS = "EPSG:32631"
TRANSFORM = Affine(10, 0, 398_000, 0, -10, 5_165_000)
HEIGHT, WIDTH = 160, 220
YEAR = 2021
BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")
PARCELS = 160
SEED = 7
PREFIX = "SIMULATED_"
_FIELDS = ["parcel_id", "declared", "claimed"]
_10M_BANDS = ("B02", "B03", "B04", "B08")
FALSE_CLAIMS = {
    "maize": "grassland",
    "sunflower": "winter_wheat",
    "winter_wheat": "maize",
    "grassland": "winter_barley",
    "rapeseed": "sugar_beet",
}

# Reflectance in percent, in the order of BANDS.
SOIL = (8, 12, 16.5, 18.5, 21, 23, 23.5, 25, 32, 25)
STRAW = (7.5, 11.5, 17, 20, 22, 25, 26.5, 28.5, 34, 22)
FLOWERS = (3.5, 11, 9.5, 15, 38, 47, 48, 49, 14, 6.5)
WOOD = (2.2, 4.2, 2.4, 7.5, 23, 29, 31, 32, 15, 6.5)
CLOUD = (52, 50, 49, 52, 54, 55, 56, 56, 44, 34)


@dataclass(frozen=True)
class Crop:
    """Canopy reflectance in percent, and {day of the harvest year: percent of the ground}."""

    canopy: tuple[float, ...]
    green: dict[int, int]
    straw: dict[int, int]
    flowers: dict[int, int] | None = None


CROPS = {
    "grassland": Crop(
        (2.2, 5.8, 2.4, 10, 33, 40, 43, 44, 18, 8),
        {-120: 60, -60: 80, 40: 74, 125: 98, 150: 95, 156: 60, 185: 80, 235: 55, 300: 82},
        {0: 100},
    ),
    "winter_wheat": Crop(
        (1.4, 3.2, 1.4, 5.5, 26, 38, 39, 40, 11, 5),
        {-60: 2, 10: 32, 60: 58, 100: 95, 140: 98, 160: 62, 180: 2, 330: 5},
        {-120: 40, -80: 0, 135: 0, 165: 100, 225: 100, 260: 10},
    ),
    "winter_barley": Crop(
        (1.8, 4.4, 1.6, 7.5, 32, 45, 46, 47, 12, 5),
        {-75: 2, -10: 42, 50: 60, 90: 96, 125: 97, 142: 62, 160: 2, 330: 8},
        {-120: 40, -90: 0, 120: 0, 155: 100, 215: 100, 250: 10},
    ),
    "rapeseed": Crop(
        (2.5, 6, 2.6, 10.5, 39, 46, 47, 48, 11, 5),
        {-115: 5, -60: 75, 35: 70, 85: 95, 145: 98, 165: 60, 185: 10, 240: 20, 290: 4},
        {140: 0, 175: 60, 225: 70, 260: 0},
        {84: 0, 98: 90, 115: 90, 130: 0},
    ),
    "maize": Crop(
        (2.2, 4.2, 2.2, 6, 29, 42, 42, 44, 16.5, 7),
        {-120: 5, 50: 14, 100: 2, 140: 4, 165: 40, 195: 95, 240: 95, 270: 55, 290: 5},
        {-120: 60, 0: 0, 240: 0, 280: 70, 330: 30},
    ),
    "sunflower": Crop(
        (3, 6.5, 3.4, 12, 36, 43, 44, 45, 19, 9),
        {-120: 5, 50: 12, 90: 2, 130: 4, 155: 40, 180: 90, 205: 88, 228: 40, 248: 5},
        {-120: 60, -40: 0, 210: 0, 240: 30, 300: 0},
    ),
    "sugar_beet": Crop(
        (2.6, 6.2, 2.6, 11, 39, 48, 50, 51, 16, 7),
        {-120: 5, 40: 12, 75: 2, 125: 4, 150: 40, 178: 95, 260: 90, 305: 90, 312: 5},
        {-120: 60, -40: 0},
    ),
    "vineyard": Crop(
        (2.8, 6, 3, 10, 29, 36, 38, 39, 21, 11),
        {-120: 40, -40: 28, 60: 26, 105: 18, 165: 44, 260: 42, 320: 28},
        {0: 35},
    ),
}


def landscape(rng: np.random.Generator) -> tuple[np.ndarray, list[str]]:
    """Parcel polygons in `CRS`, cut from the area one track at a time, and the crop of each."""
    (west, north), (east, south) = TRANSFORM @ (4, 4), TRANSFORM @ (WIDTH - 4, HEIGHT - 4)
    pieces = [shapely.box(west, south, east, north)]
    while len(pieces) < PARCELS:
        piece = pieces.pop(int(np.argmax(shapely.area(pieces) * rng.uniform(0.4, 1, len(pieces)))))
        corners = shapely.get_coordinates(shapely.oriented_envelope(piece))
        side = max(corners[1] - corners[0], corners[2] - corners[1], key=np.linalg.norm)
        middle = shapely.get_coordinates(piece.centroid)[0] + side * rng.uniform(-0.12, 0.12)
        large = piece.area > 300_000
        across = np.array([-side[1], side[0]]) + side * rng.normal(0, 0.2 if large else 0.03)
        track = shapely.LineString([middle - 2 * across, middle + 2 * across])
        pieces += list(shapely.get_parts(piece.difference(track.buffer(7 if large else 2))))
    crops = rng.permutation(np.resize(list(CROPS), len(pieces)))
    return shapely.set_precision(np.array(pieces), 0.01), crops.tolist()


def claims(crops: list[str]) -> list[str]:
    """The crops, but with the first parcel of some declared as a crop of another season."""
    claimed = list(crops)
    for grown, claim in FALSE_CLAIMS.items():
        claimed[crops.index(grown)] = claim
    return claimed


def season(
    shapes: np.ndarray, crops: list[str], rng: np.random.Generator
) -> Iterator[tuple[datetime.date, np.ndarray, np.ndarray]]:
    """Yield each date with its reflectance, float32[bands, rows, columns], and its SCL classes."""
    days = np.arange(-110, 330, 15)
    spectra = np.stack([_parcel(CROPS[crop], days, rng) for crop in crops], axis=2)
    hedges = _mix(
        WOOD, SOIL, np.interp(days, (-60, 0, 90, 140, 280, 340), (0.6, 0.4, 0.4, 0.8, 0.8, 0.5))
    )
    spectra = np.concatenate([hedges[:, :, None], spectra], axis=2).astype(np.float32) / 100
    parcel = rasterize(
        zip(shapes, range(1, len(crops) + 1), strict=True),
        (HEIGHT, WIDTH),
        transform=TRANSFORM,
        dtype="uint16",
    )
    texture = 1 + 0.04 * _patches(8, rng)
    cloud = np.array(CLOUD, np.float32)[:, None, None] / 100
    for number, day in enumerate(days):
        ground = spectra[number][:, parcel] * (
            texture + 0.015 * rng.standard_normal(parcel.shape, np.float32)
        )
        classes = np.where(ground[6] > 2.3 * ground[2], 4, 5).astype(np.uint8)
        if number % 3 == 1:
            depth = _patches(40, rng) - rng.uniform(-0.4, 1.0)
            shade = np.roll(depth, (-10, -6), axis=(0, 1)) > 0.2
            opacity = np.clip(depth * 1.5, 0, 1)
            ground = np.where(shade, ground * 0.4, ground) * (1 - opacity) + cloud * opacity
            classes[shade] = 3
            classes[opacity > 0.08] = 8  # like the real mask, it misses the thin edge
            classes[opacity > 0.5] = 9
        yield datetime.date(YEAR, 1, 1) + datetime.timedelta(int(day)), ground, classes


def _parcel(crop: Crop, days: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One parcel's reflectance in percent, [dates, bands], with its own sowing date and soil."""
    own_days = days + rng.normal(0, 4)

    def share(calendar: dict[int, int]) -> np.ndarray:
        return np.interp(own_days, list(calendar), list(calendar.values())) / 100

    dryness = 0.85 - 0.2 * np.cos((days - 10) * 2 * np.pi / 365)
    ground = _mix(STRAW, SOIL, share(crop.straw)) * dryness[:, None] * rng.normal(1, 0.07)
    canopy = _mix(FLOWERS, crop.canopy, share(crop.flowers or {0: 0})) * rng.normal(1, 0.04)
    return _mix(canopy, ground, share(crop.green) * rng.uniform(0.93, 1))


def _mix(
    first: np.ndarray | tuple[float, ...], second: np.ndarray | tuple[float, ...], share: np.ndarray
) -> np.ndarray:
    return share[:, None] * np.asarray(first) + (1 - share[:, None]) * np.asarray(second)


def _patches(size: int, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of unit variance, in patches about `size` pixels across."""
    frequency = np.hypot(np.fft.fftfreq(HEIGHT)[:, None], np.fft.rfftfreq(WIDTH))
    noise = np.fft.rfft2(rng.standard_normal((HEIGHT, WIDTH)))
    field = np.fft.irfft2(noise / (1 + (frequency * size * 2) ** 3), (HEIGHT, WIDTH))
    return ((field - field.mean()) / field.std()).astype(np.float32)


def write_sample(output: Path, feedback: Feedback) -> tuple[Path, Path]:
    """Write the simulated season, and return the folder of scenes and the parcel layer."""
    scenes, parcels = output / "scenes", output / "parcels.gpkg"
    random = np.random.default_rng(SEED)
    shapes, crops = landscape(random)
    values = [np.arange(1, len(crops) + 1), *np.array([crops, claims(crops)], object)]
    # An earlier sample may be replaced, but never the user's own scenes, parcels or edits.
    foreign = [path for path in scenes.glob("[!.]*") if not path.name.startswith(PREFIX)]
    if parcels.exists() and not _holds_only(parcels, shapes, values):
        foreign.append(parcels)
    if foreign:
        raise ParcelCropError("not_a_sample", path=foreign[0])
    with scratch_beside(scenes) as folder, rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
        for date, reflectance, classes in season(shapes, crops, random):
            numbers = np.clip(reflectance * 10_000, 1, None).astype(np.uint16)
            stem = f"{PREFIX}{date:%Y%m%d}"
            fine = np.isin(BANDS, _10M_BANDS)
            coarse = sum(numbers[~fine, r::2, c::2] // 4 for r in (0, 1) for c in (0, 1))
            names = np.array(BANDS)
            _write_bands(folder / f"{stem}_10m.tif", numbers[fine], names[fine].tolist())
            _write_bands(folder / f"{stem}_20m.tif", np.asarray(coarse), names[~fine].tolist())
            _write_bands(folder / f"{stem}_SCL_20m.tif", classes[None, ::2, ::2], ["SCL"])
        feedback.progress(0.9)
        pyogrio.raw.write(
            folder / parcels.name,
            shapely.to_wkb(shapes),
            values,
            _FIELDS,
            layer="parcels",
            geometry_type="Polygon",
            crs=CRS,
            layer_metadata={"simulated": "yes"},
        )
        (folder / parcels.name).replace(parcels)
        scenes.mkdir(exist_ok=True)
        for file in sorted(folder.iterdir()):
            file.replace(scenes / file.name)
    feedback.info(
        tr("Simulated {crops} parcels for the harvest of {year}.", crops=len(crops), year=YEAR)
    )
    return scenes, parcels


def _holds_only(path: Path, shapes: np.ndarray, values: list[np.ndarray]) -> bool:
    """Whether the file has one layer, with exactly these outlines and fields."""
    try:
        if len(pyogrio.list_layers(path)) != 1:
            return False
        layer, _, outlines, stored = pyogrio.raw.read(path)
    except RuntimeError:
        return False
    return (
        list(layer["fields"]) == _FIELDS
        and all(map(np.array_equal, stored, values))
        and bool(shapely.equals_exact(shapely.from_wkb(outlines), shapes, 0.02).all())
    )


def _write_bands(path: Path, numbers: np.ndarray, names: list[str]) -> None:
    count, height, width = numbers.shape
    transform = TRANSFORM @ Affine.scale(WIDTH / width)
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=width,
        height=height,
        count=count,
        crs=CRS,
        transform=transform,
        dtype=numbers.dtype,
        nodata=0,
        interleave="band",
        photometric="minisblack",
    ) as file:
        file.descriptions = names
        file.write(numbers)
    check_written(path)
