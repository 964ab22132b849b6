"""What the name of a file, folder or band says: band, date, tile, baseline, resolution."""

import datetime
import re
from functools import lru_cache

from ..terms.indices import INDICES
from .sensors import SCL, SENTINEL_1, SENTINEL_2

CLOUD = "CLOUD"  # what the R package sits calls SCL
MAX_COMPOSITE_DAYS = 45  # A longer period blends several stages of a crop.


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Z0-9])(?:{pattern})(?![A-Z0-9])", re.IGNORECASE | re.ASCII)


_NUMBERED = _word(r"B(?:AND[_ ]?)?(0?8A|0?[1-9]|1[0-2])")
# The first pattern that matches decides: "Red_River_B03" is green, and "NDVI_B08_B04" is NDVI.
_LAYERS = (
    _word("|".join([*SENTINEL_2.masks, "SCENE[_ ]CLASSIFICATION(?:[_ ]MAP)?"])),
    _word("|".join(INDICES)),
    _NUMBERED,
    _word(
        r"RED[_ -]?EDGE[_ -]?[123]|(?:NIR|SWIR)[_-]?(?:0[89]|16|22|[12])|COASTAL|BLUE|GREEN|CIRRUS"
        r"|RED(?![_ -]EDGE)|NIR(?![_ -]NARROW)"
    ),
    _word(rf"{CLOUD}(?![_ -](?:FREE|MASKED))"),
    _word("|".join(SENTINEL_1.bands)),
)
_KNOWN = (*SENTINEL_2.bands, *SENTINEL_2.masks, *INDICES, CLOUD, *SENTINEL_1.bands)
_DATE = re.compile(
    r"(?<!\d)(20(?:1[5-9]|[2-9]\d))([-_.]?)(\d\d)\2(\d\d)(?=\D|$|\d{6}(?!\d))", re.ASCII
)
_PERIOD = re.compile(
    r"(20\d\d-?\d\d-?\d\d)(?:[-_]\d\d[_:]\d\d)?(?:[-_ ]|[-_ ]to[-_ ])(20\d\d-?\d\d-?\d\d)(?![\dT])"
)
_DATE_FOLDERS = re.compile(r"/(20\d\d)(/)(\d\d?)/(\d\d?)(?=/|$)", re.ASCII)
_TILE = re.compile(r"(?<![A-Za-z0-9])T?(\d\d[C-X][A-Z]{2})(?![A-Za-z0-9])")
_RESOLUTION = _word(r"R?([126]0) ?M")
_BASELINE = re.compile(r"_N(\d\d)\.?(\d\d)(?![0-9])")


def spectral_band(name: str) -> str | None:
    """B04 for B4, b04, band4 or red; None when the whole name is not a band."""
    if match := _NUMBERED.fullmatch(name):
        return "B" + match[1].upper().lstrip("0").zfill(2)
    return SENTINEL_2.aliases.get(re.sub(r"[_ -]", "", name.upper()))


def layers_in(text: str) -> list[str]:
    """The canonical bands, indices or masks that a name mentions, in its order."""
    for pattern in _LAYERS:
        words = [match[0].upper() for match in pattern.finditer(text)]
        names = [SCL if word.startswith("SCENE") else spectral_band(word) or word for word in words]
        if known := [name for name in names if name in _KNOWN]:
            return known
    return []


@lru_cache(4096)
def without_layer(text: str) -> str:
    """The name less its band and resolution: what the files of one scene have in common."""
    pattern = next((pattern for pattern in _LAYERS if pattern.search(text)), None)
    text = _RESOLUTION.sub("", pattern.sub("", text) if pattern else text)
    return re.sub(r"([_ ,.-])[_ ,.-]+", r"\1", text.replace("(Raw)", "")).strip("_ ,.-")


def date_in(text: str) -> datetime.date | None:
    """The first date written year first: 20180418, 2018-04-18 or 2018_04_18."""
    return _first_date(_DATE, text)


def period_in(text: str) -> tuple[datetime.date, datetime.date] | None:
    """The first and last day that a name stands for. They differ for a composite.

    Two dates without hyphens are a period only if they span whole months, because many products
    give the date of processing after that of the image.
    """
    if not (first := date_in(text)):
        return None
    match = _PERIOD.search(text)
    if match and date_in(match[1]) == first and (last := date_in(match[2])) and last > first:
        whole_months = first.day == 1 and 1 in (last.day, (last + datetime.timedelta(1)).day)
        if whole_months or "-" in match[1]:
            return first, last
    return first, first


def date_of_folders(path: str) -> datetime.date | None:
    """The date in nested folders such as /2018/4/18."""
    return _first_date(_DATE_FOLDERS, path)


def _first_date(pattern: re.Pattern[str], text: str) -> datetime.date | None:
    for match in pattern.finditer(text):
        try:
            return datetime.date(int(match[1]), int(match[3]), int(match[4]))
        except ValueError:
            continue
    return None


def tile_in(text: str) -> str:
    """The MGRS tile, such as 31TEJ, or an empty string."""
    match = _TILE.search(text)
    return match[1] if match else ""


def baseline_in(text: str) -> float | None:
    """The processing baseline of a product name: 4.0 for _N0400."""
    match = _BASELINE.search(text)
    return float(f"{match[1]}.{match[2]}") if match and match[1] != "99" else None


def resolution_in(text: str) -> int:
    """Metres in a name such as B04_10m, or 0."""
    match = _RESOLUTION.search(text)
    return int(match[1]) if match else 0


def naming_pattern(name: str) -> str:
    """The name less what changes from date to date, which like-named scenes share."""
    return re.sub(r"\d+[A-D]?", "#", _TILE.sub("#", name))
