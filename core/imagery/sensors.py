"""The satellite instruments that ParcelCrop reads. To add one, describe it and list it here."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..terms.indices import INDICES

SCL = "SCL"


@dataclass(frozen=True)
class Sensor:
    """An instrument: what its bands are called, and what their values can be."""

    name: str
    bands: tuple[str, ...]
    #: Other names of the bands, in upper case and without separators.
    aliases: Mapping[str, str]
    #: The layers that say which pixels are under cloud.
    masks: tuple[str, ...]
    #: The built-in indices that are computed from its bands.
    indices: tuple[str, ...]
    #: The range of a band's values on clear ground, in its physical unit.
    limits: tuple[float, float]
    #: The widest range that a measurement can have. Anything outside it is a no-data code.
    possible: tuple[float, float]
    #: Products store whole numbers, which are the physical values times this.
    scale: int


# Values are reflectance. Removing ESA's offset leaves -0.1 at the least, and cloud or snow on a
# sunlit slope can reflect more than 1.
SENTINEL_2 = Sensor(
    name="Sentinel-2",
    bands=(
        "B01",
        "B02",
        "B03",
        "B04",
        "B05",
        "B06",
        "B07",
        "B08",
        "B8A",
        "B09",
        "B10",
        "B11",
        "B12",
    ),
    aliases={
        "COASTAL": "B01",
        "BLUE": "B02",
        "GREEN": "B03",
        "RED": "B04",
        "REDEDGE1": "B05",
        "REDEDGE2": "B06",
        "REDEDGE3": "B07",
        "NIR": "B08",
        "NIR08": "B8A",
        "NIR09": "B09",
        "CIRRUS": "B10",
        "SWIR16": "B11",
        "SWIR1": "B11",
        "SWIR22": "B12",
        "SWIR2": "B12",
    },
    masks=(SCL, "CLM", "QAI", "FMASK", "QA60"),
    indices=tuple(INDICES),
    limits=(0.0, 1.0),
    possible=(-0.2, 2.0),
    scale=10_000,
)
# Values are backscatter in dB. Calm water lies near the sensor's noise, and buildings above 0.
SENTINEL_1 = Sensor(
    name="Sentinel-1",
    bands=("VV", "VH"),
    aliases={},
    masks=(),
    indices=("VH_VV",),
    limits=(-35.0, 5.0),
    possible=(-60.0, 40.0),
    scale=1,
)
SENSORS = (SENTINEL_2, SENTINEL_1)


def sensor_of(variable: str) -> Sensor | None:
    """The sensor that gives a band or a built-in index; None for any other variable."""
    return next((s for s in SENSORS if variable in s.bands or variable in s.indices), None)


def is_radar(variable: str) -> bool:
    return sensor_of(variable) is SENTINEL_1
