"""The options of every job that reads scenes, and the spectral indices on offer."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..terms.indices import INDICES
from .options import Job, Kind, Layer, option

VARIABLES_HELP = (
    "Bands (B02 to B12, B8A) and indices, with commas between them. "
    + "; ".join(f"{name} = {formula}" for name, (formula, _) in INDICES.items())
    + "."
)


@dataclass(frozen=True)
class Imagery:
    """Where to look for scenes, and what the user says about their stored numbers."""

    folder: Path | None = None
    rasters: tuple[str, ...] = ()
    scene_list: Layer | None = None
    allow_l1c: bool = False
    band_names: str | None = None  # of the files that do not name their own bands
    offset: str = "auto"  # or "0", "-1000" or "by-date"
    scale: float | None = None  # the stored number that stands for 1

    @property
    def is_given(self) -> bool:
        return bool(self.folder or self.rasters or self.scene_list)

    @property
    def reading(self) -> dict[str, Any]:
        """What the user says about the files, wherever they are."""
        return {key: getattr(self, key) for key in ("allow_l1c", "band_names", "offset", "scale")}


@dataclass(frozen=True)
class CloudMasking:
    """The SCL classes that hide the ground, and the margin around them in metres."""

    classes: tuple[str, ...] = ("0", "1", "3", "8", "9", "10", "11")
    buffer: float = 0.0


def formula_option(advanced: bool = False) -> Any:
    return option(
        Kind.TEXT,
        "Your own formulas",
        "Such as CIRE = B07 / B05 - 1, with semicolons between formulas. Bands are reflectance, "
        "0 to 1. You can use the indices, + - * / ^, abs, sqrt, log, exp, min and max.",
        None,
        advanced=advanced,
    )


def mask_classes_option() -> Any:
    return option(
        Kind.NAMES,
        "Scene classes to mask",
        "The classes of the SCL band that hide the ground: 0 no data, 1 defective, 2 dark, "
        "3 cloud shadow, 4 vegetation, 5 bare, 6 water, 7 unclassified, 8 and 9 cloud, "
        "10 cirrus, 11 snow.",
        CloudMasking.classes,
        choices=tuple(str(number) for number in range(12)),
        advanced=True,
    )


@dataclass(frozen=True, kw_only=True)
class SceneSourceOptions(Job):
    """Where the scenes are. This is enough for a job that reads no pixel."""

    scenes: Path | None = option(
        Kind.FOLDER,
        "Folder of Sentinel-2 scenes",
        "Searched at any depth for SAFE products (zipped or not), THEIA, FORCE and HLS products, "
        "STAC, Earth Engine, openEO and Copernicus Browser downloads, NetCDF cubes, band files "
        "and index rasters.",
        None,
    )
    rasters: tuple[str, ...] | None = option(
        Kind.RASTERS,
        "Or raster layers",
        "Files or project layers whose file names give the date and the band.",
        None,
        advanced=True,
    )
    scene_list: Layer | None = option(
        Kind.TABLE,
        "Or a list of files",
        "A table with the columns path, date and band, for files whose names do not say. "
        "It may also have band_number, scale, offset and nodata.",
        None,
        advanced=True,
    )
    band_names: str | None = option(
        Kind.TEXT,
        "Bands of unnamed stacks",
        "For files whose bands have no names: all of their bands in order, such as "
        "B02,B03,B04,B08,SCL. A hyphen stands for a band that is not needed.",
        None,
        advanced=True,
    )
    allow_l1c: bool = option(
        Kind.SWITCH,
        "Use Level-1C scenes",
        "Level-1C scenes have no atmospheric correction and no cloud mask, so they are left out "
        "unless you ask. Their clouds are then found from the pixels.",
        False,
        advanced=True,
    )

    @property
    def imagery(self) -> Imagery:
        return Imagery(
            self.scenes, self.rasters or (), self.scene_list, self.allow_l1c, self.band_names
        )


@dataclass(frozen=True, kw_only=True)
class SceneReadingOptions(SceneSourceOptions):
    """Also how the stored numbers become reflectance, and which classes are cloud."""

    offset: str = option(
        Kind.CHOICE,
        "Reflectance offset",
        "What to add to the stored numbers. auto finds it for each scene. by-date takes -1000 "
        "from 25 January 2022 and 0 before. THEIA, Copernicus Browser and index files have none.",
        "auto",
        choices=("auto", "0", "-1000", "by-date"),
        advanced=True,
    )
    scale: float | None = option(
        Kind.NUMBER,
        "Stored value of 1",
        "The stored number that stands for a reflectance or an index of 1, such as 10000. "
        "By default it is found for each scene.",
        None,
        minimum=1,
        maximum=1e6,
        advanced=True,
    )
    mask_classes: tuple[str, ...] = mask_classes_option()

    @property
    def imagery(self) -> Imagery:
        return replace(super().imagery, offset=self.offset, scale=self.scale)


@dataclass(frozen=True, kw_only=True)
class SceneOptions(SceneReadingOptions):
    """Also the margin around clouds, for the jobs that measure pixels."""

    cloud_buffer: float = option(
        Kind.NUMBER,
        "Margin around clouds (m)",
        "Also mask everything this close to a masked pixel, whether or not it looks clear.",
        0.0,
        minimum=0,
        maximum=1000,
        advanced=True,
    )

    @property
    def masking(self) -> CloudMasking:
        return CloudMasking(self.mask_classes, self.cloud_buffer)


@dataclass(frozen=True, kw_only=True)
class HazeOptions(Job):
    screen_haze: bool = option(
        Kind.SWITCH,
        "Drop hazy dates",
        "Drop a parcel's date when, next to its dates before and after, it shows the haze, "
        "cloud edge or shadow that the cloud mask missed. Mowing and harvest are kept.",
        True,
        advanced=True,
    )
