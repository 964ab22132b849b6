"""One acquisition of one place, ready to read."""

import datetime
from dataclasses import dataclass, field
from enum import StrEnum

from .rasters import Band, Grid
from .sensors import SENTINEL_1


class MaskKind(StrEnum):
    """The kinds of cloud mask. A scene that has several uses the first of them in this order."""

    SCL = "SCL"  # ESA's scene classes
    CLM = "CLM"  # THEIA's flags
    SCL_COLOURS = "SCL colours"  # the scene classes as a red, green and blue picture
    QAI = "QAI"  # FORCE's flags
    FMASK = "FMASK"  # HLS's flags
    QA60 = "QA60"  # ESA's coarse flags, as Earth Engine exports them

    @property
    def has_classes(self) -> bool:
        """Whether the mask also tells vegetation from bare soil and water."""
        return self in (MaskKind.SCL, MaskKind.SCL_COLOURS)


@dataclass(frozen=True)
class Scene:
    """`bands` holds B01 to B12, B8A and ready-made indices; `Band.values` gives their values.

    The repr holds everything that decides those values, so it can key a cache.
    """

    name: str
    date: datetime.date
    bands: dict[str, Band]
    mask: Band | None = None
    mask_kind: MaskKind = MaskKind.SCL
    footprint: Band | None = None  # 0 where the scene has no data
    stamp: str = ""  # changes when one of the files does
    l1c: bool = False  # top of the atmosphere
    tile: str = ""
    layout: str = ""
    reason: str = field(default="", repr=False)  # why it has this scale and offset
    orbit: int | None = field(default=None, repr=False)  # the relative orbit of a radar scene

    @property
    def is_radar(self) -> bool:
        return self.layout == SENTINEL_1.name

    @property
    def finest(self) -> Band:
        """The band with the smallest pixels; red among equals."""
        name = min(self.bands, key=lambda n: (self.bands[n].grid.pixel_area, n != "B04", n))
        return self.bands[name]

    @property
    def grid(self) -> Grid:
        return self.finest.grid

    @property
    def offset(self) -> int:
        """What is added to the stored numbers before they are scaled, such as -1000."""
        return round(self.finest.offset / self.finest.scale)


@dataclass(frozen=True, order=True)
class Skipped:
    """A file or scene that is not used, and why."""

    name: str
    reason: str
    date: datetime.date | None = field(default=None, compare=False)  # of a whole scene
