"""Each scene's scale, offset and no-data value: from its metadata, or else from its pixels.

Since processing baseline 04.00, ESA adds 1000 to every number, and some providers remove it again.
Pixels well under 1000 prove that a scene has no offset. Vegetation that is never that dark suggests
that it has one, but haze looks the same. Scenes whose names follow one pattern are therefore judged
together. benchmarks/offsets.py measures what each sign contributes.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TypeVar

import numpy as np
from rasterio.windows import Window

from ..jobs.imagery import Imagery
from ..terms.language import tr
from ..threads import in_threads
from . import clouds, names
from .layouts import OFFSET, OFFSET_DATE, Product
from .rasters import Band, OverviewReader, Reader, UnreadableRasterError
from .scene import MaskKind, Scene
from .sensors import SENTINEL_2

DARK = 800  # with the offset, this stored number would be a reflectance of -0.02
MIN_DARK_SHARE = 0.05  # of the clear pixels, so that a few faulty ones prove nothing
MAX_HAZY_SHARE = 0.1  # haze can make this share of the scenes look as if they had the offset
# So many scenes of a group are sampled first. The others are read only if these leave a doubt.
FIRST_SCENES, FIRST_LARGE_SCENES = 24, 8
SAMPLE_SIDE = 512  # pixels; of a larger scene, only one window of this size is decoded

T = TypeVar("T")


@dataclass
class Candidate:
    """A scene whose scale and offset are being worked out."""

    scene: Scene
    product: Product
    problem: str = ""  # why it is left out
    doubt: str = ""  # a question that only the user can answer, so that the run must stop
    warning: str = ""


class Sign(Enum):
    """What one scene's clear pixels say about the offset."""

    DARK_PIXELS = auto()  # there is none
    BRIGHT_VEGETATION = auto()  # SCL shows vegetation, and none of it is dark
    LIKELY_VEGETATION = auto()  # the same without a mask, which is weaker evidence
    TOO_LARGE = auto()  # the numbers are not reflectance times 10,000 at all
    NO_CLEAR_PIXEL = auto()
    INCONCLUSIVE = auto()


Signs = list[Sign | None]  # None for a scene that was not sampled

_VOTES = {Sign.BRIGHT_VEGETATION: 3, Sign.LIKELY_VEGETATION: 1}
# The votes that an offset needs. Before 2022 it needs more, as only reprocessed scenes have one.
_VOTES_BEFORE_2022, _VOTES_SINCE_2022 = 4, 3


def settle(candidates: list[Candidate], imagery: Imagery) -> None:
    """Give every candidate's bands their scale, offset and no-data value, or give it a problem."""
    _for_each(
        lambda candidate: _set_scale(candidate, imagery),
        candidates,
        lambda candidate: not _all_unsigned(candidate),
    )
    _check_index_scale(candidates, imagery)
    groups: dict[tuple[str, str, float | None], list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        product, scene = candidate.product, candidate.scene
        if candidate.problem:
            continue
        if imagery.offset != "auto" and not product.never_offset:
            offset = _offset_by_date(scene) if imagery.offset == "by-date" else int(imagery.offset)
            if product.certain and product.offset != offset:
                candidate.warning = tr(
                    "--offset overrides the offset of {offset:g} ({reason})",
                    offset=product.offset,
                    reason=product.reason,
                )
            _set_offset(candidate, offset, tr("set by --offset"))
        elif product.certain:
            _set_offset(candidate, product.offset or 0, product.reason, product.band_offsets)
        else:
            groups[product.layout, names.naming_pattern(scene.name), product.offset].append(
                candidate
            )
    for group in groups.values():
        _settle_group(
            sorted(group, key=lambda candidate: (candidate.scene.date, candidate.scene.name))
        )


def _all_unsigned(candidate: Candidate) -> bool:
    return all(band.dtype.startswith("u") for band in candidate.scene.bands.values())


def _for_each(
    work: Callable[[Candidate], T],
    candidates: Iterable[Candidate],
    reads: Callable[[Candidate], bool] = bool,
) -> list[T | None]:
    """Run on every candidate, in threads if they are large. An unreadable one gets a problem."""

    def attempt(candidate: Candidate) -> T | None:
        try:
            return work(candidate)
        except UnreadableRasterError as error:
            candidate.problem = str(error).rstrip(".")
            return None

    candidates = list(candidates)
    if not any(reads(candidate) and _is_large(candidate) for candidate in candidates):
        return list(map(attempt, candidates))
    return in_threads(attempt, candidates)


def _is_large(candidate: Candidate) -> bool:
    return candidate.scene.grid.width * candidate.scene.grid.height > 2**20


def _set_scale(candidate: Candidate, imagery: Imagery) -> None:
    """Set each band's scale and no-data value, and learn what the file itself declares."""
    scene, product = candidate.scene, candidate.product
    stated = imagery.scale or (product.divisor if product.stated_scale else None)
    bands = {}
    for spectral in (True, False):
        alike = {n: band for n, band in scene.bands.items() if (n in SENTINEL_2.bands) == spectral}
        for dtype in {band.dtype for band in alike.values()}:
            same = {name: band for name, band in alike.items() if band.dtype == dtype}
            probe = next((name for name in ("B08", "B04") if name in same), min(same))
            divisor, fill = _guess_scale(candidate, probe, spectral)
            for name, band in same.items():
                own = 1 / band.scale if band.scale != 1 else None
                if not (chosen := stated or own or divisor):
                    candidate.problem = tr(
                        "{name} has 8 bits and no scale: set --scale if it holds measurements",
                        name=name,
                    )
                    return
                nodata = fill if band.nodata is None or np.isnan(band.nodata) else band.nodata
                nodata = nodata if product.nodata is None else product.nodata
                bands[name] = replace(band, scale=1 / chosen, nodata=nodata)
    candidate.scene = replace(scene, bands=dict(sorted(bands.items())))
    candidate.product = _with_file_tags(
        product, {name: band for name, band in bands.items() if name in SENTINEL_2.bands}
    )


def _guess_scale(
    candidate: Candidate, name: str, spectral: bool
) -> tuple[float | None, float | None]:
    """The number that stands for 1, and the one for no data, unless the file says otherwise."""
    band, product = candidate.scene.bands[name], candidate.product
    fill = 0.0 if spectral else -32_768.0
    if product.divisors and spectral:
        return product.divisors.get(band.dtype, 1), fill
    if band.dtype.endswith("int8"):
        return None, fill
    floating = band.dtype.startswith("f")
    if floating or not (band.dtype.startswith("u") or band.nodata is not None or product.nodata):
        numbers = _sample(replace(candidate.scene, mask=None), [name])[0][name]
        numbers = numbers[band.valid(numbers)]
        if (lowest := numbers.min(initial=0)) <= -9999:
            fill = float(lowest)
        numbers = np.abs(numbers[(numbers != fill) & (numbers != 0)])
        if floating and (not numbers.size or np.median(numbers) < 3):
            return 1, fill
    return product.divisor or 10_000, fill


def _with_file_tags(product: Product, spectral: dict[str, Band]) -> Product:
    """The product, with what its files' own tags and data type add."""
    band = next(iter(spectral.values()), None)
    if band is None or (band.scale == 1 and not band.offset):
        reason = (
            tr("the values are reflectance already")
            if band
            else tr("an index raster never has one")
        )
        return replace(
            product, offset=0, band_offsets={}, certain=True, never_offset=True, reason=reason
        )
    offsets = {
        name: round(b.offset if abs(b.offset) >= 1 else b.offset / b.scale, 6)
        for name, b in spectral.items()
        if b.offset
    }
    if offsets and not product.certain:
        return replace(
            product,
            offset=next(iter(offsets.values())),
            band_offsets=offsets,
            certain=band.scale != 1e-4,
            reason=tr("the file's own tags"),
        )
    if product.offset is None and not np.isclose(band.scale, 1e-4):
        return replace(
            product, offset=0, certain=True, reason=tr("the numbers are not on ESA's scale")
        )
    return product


def _check_index_scale(candidates: list[Candidate], imagery: Imagery) -> None:
    """Whole-number indices are times 10,000, unless a season of them never passes 1,000."""
    groups = defaultdict(list)
    for candidate in candidates:
        band, product = candidate.scene.bands.get("NDVI"), candidate.product
        if (
            band
            and band.scale == 1e-4
            and not (imagery.scale or product.divisor or candidate.problem)
        ):
            groups[names.naming_pattern(candidate.scene.name)].append(candidate)

    def highest_number(candidate: Candidate) -> float:
        numbers = _sample(replace(candidate.scene, mask=None), ["NDVI"])[0]["NDVI"]
        return float(numbers[candidate.scene.bands["NDVI"].valid(numbers)].max(initial=0))

    for group in groups.values():
        highest = max(filter(None, _for_each(highest_number, _first_to_sample(group))), default=0)
        for candidate in group if 0 < highest <= 1000 or highest > 10_000 else ():
            candidate.doubt = tr(
                "its NDVI is stored in numbers up to {highest:g}, which does not show their "
                "scale. Set --scale to the number that stands for 1, such as 100, 1000 or "
                "10000",
                highest=highest,
            )


def _set_offset(
    candidate: Candidate, offset: float, reason: str, by_band: dict[str, float] | None = None
) -> None:
    bands = {
        name: replace(band, offset=(by_band or {}).get(name, offset) * band.scale)
        if name in SENTINEL_2.bands
        else band
        for name, band in candidate.scene.bands.items()
    }
    candidate.scene = replace(candidate.scene, bands=bands, reason=reason)


def _first_to_sample(group: list[Candidate]) -> list[Candidate]:
    count = FIRST_LARGE_SCENES if _is_large(group[0]) else FIRST_SCENES
    return group[:: math.ceil(len(group) / count)]


def _sign(candidate: Candidate) -> Sign:
    scene = candidate.scene
    wanted: list[str] = (
        [name for name in ("B02", "B04", "B08") if name in scene.bands]
        or clouds.visible_bands(scene)
        or [name for name in scene.bands if name in SENTINEL_2.bands][:1]
    )
    numbers, classes = _sample(scene, wanted)
    clear = np.logical_and.reduce(
        [scene.bands[n].valid(numbers[n]) & (numbers[n] != 0) for n in wanted]
    )
    if classes is not None:
        clear &= (classes >= clouds.VEGETATION) & (classes <= clouds.UNCLASSIFIED)
    if not clear.any():
        return Sign.NO_CLEAR_PIXEL
    values = {name: numbers[name][clear].astype(np.float32) for name in wanted}
    darkest = np.minimum.reduce(list(values.values()))
    if np.mean(darkest < DARK) >= MIN_DARK_SHARE:
        return Sign.DARK_PIXELS
    if "B08" not in values or "B04" not in values:
        return Sign.INCONCLUSIVE
    red, nir = values["B04"], values["B08"]
    if np.median(nir) > 16_000 and np.median(nir) > 1.5 * np.median(red):
        return Sign.TOO_LARGE
    sign = Sign.LIKELY_VEGETATION
    # With the offset removed, these pixels would have an NDVI over 0.5 and a band under 0.075.
    green = (nir + OFFSET > 3 * (red + OFFSET)) & (darkest + OFFSET < 750)
    if classes is not None and scene.mask_kind.has_classes:
        green &= classes[clear] == clouds.VEGETATION
        sign = Sign.BRIGHT_VEGETATION
    if green.mean() < 0.02 or np.mean(darkest + OFFSET < -50) > 0.02:
        return Sign.INCONCLUSIVE
    return sign


def _settle_group(group: list[Candidate]) -> None:
    """Settle similarly named scenes, in order of date. The offset may start on `OFFSET_DATE`."""
    earlier = [candidate for candidate in group if candidate.scene.date < OFFSET_DATE]
    later = group[len(earlier) :]
    earlier_signs, later_signs = _signs(earlier), _signs(later)
    before, since = _vote(earlier_signs, _VOTES_BEFORE_2022), _vote(later_signs, _VOTES_SINCE_2022)
    # The offset was never withdrawn, so one period can answer for the other.
    if before is None and since == 0 and not _is_mixed(earlier_signs):
        before = 0
    if since is None and before == OFFSET and not _is_mixed(later_signs):
        since = OFFSET
    for period, signs, voted in ((earlier, earlier_signs, before), (later, later_signs, since)):
        for candidate, sign in zip(period, signs, strict=True):
            _decide(candidate, sign, signs, voted)


def _signs(period: list[Candidate]) -> Signs:
    """Sample a few scenes, and all of them if those disagree or an offset is declared."""
    seen: dict[int, Sign | None] = {}
    first = _first_to_sample(period) if period and not period[0].product.offset else period
    for chosen in (first, period):
        unread = [candidate for candidate in chosen if id(candidate) not in seen]
        seen.update(zip(map(id, unread), _for_each(_sign, unread), strict=True))
        signs = list(seen.values())
        agree = (Sign.DARK_PIXELS in signs) != (Sign.BRIGHT_VEGETATION in signs)
        if agree and _vote(signs, _VOTES_BEFORE_2022) is not None:
            break
    return [seen.get(id(candidate)) for candidate in period]


def _is_mixed(signs: Signs) -> bool:
    """Whether some scenes have no offset, while more seem to have one than haze explains."""
    dark = signs.count(Sign.DARK_PIXELS)
    return dark > 0 and (
        signs.count(Sign.BRIGHT_VEGETATION) > max(1, MAX_HAZY_SHARE * dark)
        or signs.count(Sign.LIKELY_VEGETATION) > 2 * dark + 1
    )


def _vote(signs: Signs, needed: int) -> int | None:
    """The offset of a period's scenes; None if their pixels do not settle it."""
    if Sign.DARK_PIXELS in signs:
        return None if _is_mixed(signs) else 0
    return OFFSET if sum(_VOTES.get(sign, 0) for sign in signs if sign) >= needed else None


def _decide(candidate: Candidate, sign: Sign | None, signs: Signs, voted: int | None) -> None:
    """Weigh one scene's declared offset against its own sign and those of its period."""
    product = candidate.product
    if signs.count(Sign.TOO_LARGE) > signs.count(Sign.DARK_PIXELS):
        candidate.doubt = tr(
            "its numbers are too large to be reflectance times 10,000. Set --scale to the "
            "number that stands for 1, which is 65535 in 16-bit files from Copernicus Browser"
        )
    elif product.offset and product.doubtful and Sign.BRIGHT_VEGETATION not in signs:
        _set_offset(candidate, 0, "Earth Search removes it, and no pixel shows that it is in")
    elif product.offset:
        if Sign.DARK_PIXELS not in signs or sign is Sign.BRIGHT_VEGETATION:
            _set_offset(candidate, product.offset, product.reason, product.band_offsets)
        elif sign is Sign.DARK_PIXELS or Sign.BRIGHT_VEGETATION not in signs:
            _set_offset(
                candidate,
                0,
                tr("dark pixels disprove the offset given by {reason}", reason=product.reason),
            )
        else:
            candidate.problem = tr(
                "its source mixes scenes with and without the reflectance offset, and its "
                "pixels do not show which kind it is"
            )
    elif voted == 0:
        _set_offset(candidate, 0, tr("dark pixels in this set of scenes rule out an offset"))
    elif voted:
        _set_offset(candidate, voted, tr("vegetation in this set of scenes is never under 1000"))
    elif _is_mixed(signs):
        candidate.doubt = tr(
            "some similarly named scenes have the reflectance offset of 1000 and some do not. "
            "Give each its offset in --scene-list, or set --offset if they all have the same"
        )
    elif product.offset == 0:
        _set_offset(candidate, 0, product.reason)
    elif set(signs) <= {Sign.NO_CLEAR_PIXEL, None}:
        offset = _offset_by_date(candidate.scene)
        _set_offset(candidate, offset, tr("assumed from the date, because no pixel is clear"))
    else:
        candidate.doubt = tr(
            "neither its metadata nor its pixels show whether 1000 was added to its numbers. "
            "Set --offset to -1000 for ESA's own files from processing baseline 04.00, and to "
            "0 for older or harmonised ones"
        )


def _offset_by_date(scene: Scene) -> int:
    return OFFSET if scene.date >= OFFSET_DATE else 0


def _sample(scene: Scene, names: list[str]) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The DN of some bands, and the SCL classes if any, in the clearest part of the scene."""
    grid = scene.bands[names[0]].grid
    window = grid.window
    if grid.width * grid.height > SAMPLE_SIDE**2:
        window = _best_window(scene, scene.bands[names[0]])
    with Reader() as reader:
        numbers = {name: reader.read(scene.bands[name], grid, window) for name in names}
        return numbers, clouds.classes(scene, reader, grid, window)


def _best_window(scene: Scene, band: Band) -> Window:
    """The window with the most vegetation and bare soil, or without SCL the darkest one."""
    grid, overview = band.grid, band.grid.overview()
    with OverviewReader() as reader:
        if scene.mask and scene.mask_kind is MaskKind.SCL:
            scl = np.asarray(clouds.classes(scene, reader, overview, overview.window))
            score = 2.0 * (scl == clouds.VEGETATION) + (scl == clouds.BARE) + 0.01 * (scl > 0)
        else:
            numbers = reader.read(band, overview, overview.window).astype(np.float32)
            usable = band.valid(numbers) & (numbers != 0) & (numbers > -9999)
            score = np.where(usable, 1 / (1 + np.abs(numbers) / 1000), 0)
    rows = (np.arange(overview.height) + 0.5) * grid.height / overview.height // SAMPLE_SIDE
    columns = (np.arange(overview.width) + 0.5) * grid.width / overview.width // SAMPLE_SIDE
    across = math.ceil(grid.width / SAMPLE_SIDE)
    windows = (rows[:, None] * across + columns).astype(int)
    row, column = divmod(int(np.bincount(windows.ravel(), score.ravel()).argmax()), across)
    best = Window(column * SAMPLE_SIDE, row * SAMPLE_SIDE, SAMPLE_SIDE, SAMPLE_SIDE)
    return best.intersection(grid.window)
