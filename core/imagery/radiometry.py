"""Each scene's scale, offset and no-data value: from its metadata, or else from its pixels.

Since baseline 04.00 ESA adds 1000 to every number, and some providers take it out again. Dark
pixels well under 1000 prove that it is not in. Vegetation that is never that dark suggests that
it is, but so does haze, and so like-named scenes are judged together.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TypeVar

import numpy as np
from rasterio.windows import Window

from ..jobs.imagery import Imagery
from ..threads import in_threads
from . import clouds, names
from .layouts import BROWSER, OFFSET, OFFSET_DATE, Product
from .rasters import Band, OverviewReader, Reader, UnreadableRasterError
from .scene import MaskKind, Scene
from .sensors import SENTINEL_2

DARK = 800  # with the offset in, this would be a reflectance of -0.02
DARK_SHARE = 0.05
STRAY_SHARE = 0.1  # of the scenes; so few are haze, not another way of storing
FIRST_LOOK = 24  # scenes of a group that are sampled; the others only if these leave a doubt
FIRST_LOOK_LARGE = 8
SIDE = 512
_BROWSER_DIVISORS = {"uint8": 255, "uint16": 65_535}

T = TypeVar("T")


@dataclass
class Candidate:
    """A scene on its way to being settled. With a `problem` it is left out."""

    scene: Scene
    product: Product
    problem: str = ""
    doubt: str = ""  # a problem that only the user can settle, so that the run must stop
    warning: str = ""


class Sign(Enum):
    """What one scene's clear pixels say about the offset."""

    PROOF = auto()  # it is not in
    HINT = auto()  # with it in, most reflectances would be zero or less
    LUSH = auto()  # SCL sees dense vegetation, none of it dark
    GREEN = auto()  # SCL sees vegetation, none of it dark
    GREENISH = auto()  # no mask; it would be vegetation with the offset taken out
    NOTHING = auto()
    UNSEEN = auto()  # no clear pixel
    TOO_LARGE = auto()  # not reflectance times 10,000 at all


_VOTES = {Sign.LUSH: 3, Sign.GREEN: 3, Sign.GREENISH: 1}
_VOTES_BEFORE, _VOTES_AFTER = 4, 3  # that an offset needs; before 2022 only reprocessing adds one
_DARK_PIXELS = "dark pixels prove that none is in"
_NO_DARK_PIXELS = "vegetation is never darker than 1000"


def settle(candidates: list[Candidate], imagery: Imagery) -> None:
    """Give every candidate's bands their scale, offset and no-data value, or give it a problem."""
    _each(
        lambda candidate: _scale(candidate, imagery),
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
            by_date = OFFSET if scene.date >= OFFSET_DATE else 0
            offset = by_date if imagery.offset == "by-date" else int(imagery.offset)
            if product.certain and product.offset != offset:
                candidate.warning = (
                    f"--offset goes against the offset of {product.offset:g} ({product.reason})"
                )
            _shift(candidate, offset, "set by --offset")
        elif product.certain:
            _shift(candidate, product.offset or 0, product.reason, product.band_offsets)
        else:
            groups[product.layout, names.naming_pattern(scene.name), product.offset].append(
                candidate
            )
    for group in groups.values():
        _judge(sorted(group, key=lambda candidate: (candidate.scene.date, candidate.scene.name)))


def _all_unsigned(candidate: Candidate) -> bool:
    return all(band.dtype.startswith("u") for band in candidate.scene.bands.values())


def _each(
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


def _scale(candidate: Candidate, imagery: Imagery) -> None:
    """Set each band's scale and no-data value, and learn what the file itself declares."""
    scene, product = candidate.scene, candidate.product
    stated = imagery.scale or (product.divisor if product.stated_scale else None)
    bands = {}
    for spectral in (True, False):
        alike = {n: band for n, band in scene.bands.items() if (n in SENTINEL_2.bands) == spectral}
        for dtype in {band.dtype for band in alike.values()}:
            same = {name: band for name, band in alike.items() if band.dtype == dtype}
            probe = next((name for name in ("B08", "B04") if name in same), min(same))
            divisor, fill = _stored_as(candidate, probe, spectral)
            for name, band in same.items():
                own = 1 / band.scale if band.scale != 1 else None
                if not (chosen := stated or own or divisor):
                    candidate.problem = (
                        f"{name} has 8 bits and no scale: give --scale if it is data"
                    )
                    return
                nodata = fill if band.nodata is None or np.isnan(band.nodata) else band.nodata
                nodata = nodata if product.nodata is None else product.nodata
                bands[name] = replace(band, scale=1 / chosen, nodata=nodata)
    candidate.scene = replace(scene, bands=dict(sorted(bands.items())))
    candidate.product = _declared(
        product, {name: band for name, band in bands.items() if name in SENTINEL_2.bands}
    )


def _stored_as(
    candidate: Candidate, name: str, spectral: bool
) -> tuple[float | None, float | None]:
    """The number that stands for 1, and the one for no data, unless the file says otherwise."""
    band, product = candidate.scene.bands[name], candidate.product
    fill = 0.0 if spectral else -32_768.0
    if product.layout == BROWSER and spectral:
        return _BROWSER_DIVISORS.get(band.dtype, 1), fill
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


def _declared(product: Product, spectral: dict[str, Band]) -> Product:
    """The product, with what its files' own tags and data type add."""
    band = next(iter(spectral.values()), None)
    if band is None or (band.scale == 1 and not band.offset):
        reason = "the values are reflectance already" if band else "an index has none"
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
            reason="the file's own tags",
        )
    if product.offset is None and not np.isclose(band.scale, 1e-4):
        return replace(product, offset=0, certain=True, reason="the scale is not ESA's")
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

    def top(candidate: Candidate) -> float:
        numbers = _sample(replace(candidate.scene, mask=None), ["NDVI"])[0]["NDVI"]
        return float(numbers[candidate.scene.bands["NDVI"].valid(numbers)].max(initial=0))

    for group in groups.values():
        highest = max(filter(None, _each(top, _spread(group))), default=0)
        for candidate in group if 0 < highest <= 1000 or highest > 10_000 else ():
            candidate.doubt = (
                f"its NDVI is stored in numbers up to {highest:g}, which does not show their "
                "scale. Give --scale the number that stands for 1, such as 100, 1000 or 10000"
            )


def _shift(
    candidate: Candidate, offset: float, reason: str, by_band: dict[str, float] | None = None
) -> None:
    bands = {
        name: replace(band, offset=(by_band or {}).get(name, offset) * band.scale)
        if name in SENTINEL_2.bands
        else band
        for name, band in candidate.scene.bands.items()
    }
    candidate.scene = replace(candidate.scene, bands=bands, reason=reason)


def _spread(group: list[Candidate]) -> list[Candidate]:
    most = FIRST_LOOK_LARGE if _is_large(group[0]) else FIRST_LOOK
    return group[:: -(-len(group) // most)]


def _sign(candidate: Candidate) -> Sign:
    scene = candidate.scene
    wanted: list[str] = [
        name for name in ("B02", "B04", "B08") if name in scene.bands
    ] or clouds.visible_bands(scene)
    wanted = wanted or [name for name in scene.bands if name in SENTINEL_2.bands][:1]
    numbers, classes = _sample(scene, wanted)
    clear = np.logical_and.reduce(
        [scene.bands[n].valid(numbers[n]) & (numbers[n] != 0) for n in wanted]
    )
    if classes is not None:
        clear &= (classes >= clouds.VEGETATION) & (classes <= clouds.UNCLASSIFIED)
    if not clear.any():
        return Sign.UNSEEN
    values = {name: numbers[name][clear].astype(np.float32) for name in wanted}
    darkest = np.minimum.reduce(list(values.values()))
    if np.mean(darkest < DARK) >= DARK_SHARE:
        return Sign.PROOF
    if np.median(darkest) <= -OFFSET:
        return Sign.HINT
    if "B08" not in values or "B04" not in values:
        return Sign.NOTHING
    red, nir = values["B04"], values["B08"]
    if np.median(nir) > 16_000 and np.median(nir) > 1.5 * np.median(red):
        return Sign.TOO_LARGE
    green = (nir + OFFSET > 3 * (red + OFFSET)) & (darkest < 1750)  # NDVI 0.5 without the offset
    if classes is not None:
        green &= classes[clear] == clouds.VEGETATION
    if green.mean() < 0.02 or np.mean(darkest < 950) > 0.02:
        return Sign.NOTHING
    if classes is None:
        return Sign.GREENISH
    return (
        Sign.LUSH
        if "B02" in values or np.mean(nir[green] > 2.6 * red[green]) > 0.25
        else Sign.GREEN
    )


def _judge(group: list[Candidate]) -> None:
    """Settle like-named scenes, whose offset may change once, on `OFFSET_DATE`."""
    before = [candidate for candidate in group if candidate.scene.date < OFFSET_DATE]
    eras = [(era, _signs(era)) for era in (before, group[len(before) :])]
    verdicts = [
        _verdict(signs, needed)
        for (_, signs), needed in zip(eras, (_VOTES_BEFORE, _VOTES_AFTER), strict=True)
    ]
    for number, (era, signs) in enumerate(eras):
        verdict = verdicts[number]
        # An offset, once in, stays in: so none later means none before, and the reverse.
        if verdict is None and not _mixed(signs) and verdicts[1 - number] == (0, OFFSET)[number]:
            verdict = verdicts[1 - number]
        for candidate, sign in zip(era, signs, strict=True):
            _decide(candidate, sign, signs, verdict)


def _signs(era: list[Candidate]) -> list[Sign | None]:
    """Each scene's sign; None for those that did not need a look."""
    seen: dict[int, Sign | None] = {}
    for chosen in (_spread(era) if era and not era[0].product.offset else era, era):
        fresh = [candidate for candidate in chosen if id(candidate) not in seen]
        seen.update(zip(map(id, fresh), _each(_sign, fresh), strict=True))
        signs = list(seen.values())
        if (Sign.PROOF in signs) != (Sign.LUSH in signs) and _verdict(
            signs, _VOTES_BEFORE
        ) is not None:
            break
    return [seen.get(id(candidate)) for candidate in era]


def _mixed(signs: list[Sign | None]) -> bool:
    proofs, lush = signs.count(Sign.PROOF), signs.count(Sign.LUSH)
    return proofs > 0 and (
        lush > max(1, STRAY_SHARE * proofs) or signs.count(Sign.GREENISH) > 2 * proofs + 1
    )


def _verdict(signs: list[Sign | None], needed: int) -> int | None:
    if Sign.PROOF in signs:
        return None if _mixed(signs) else 0
    votes = sum(_VOTES.get(sign, 0) for sign in signs if sign)
    hints = signs.count(Sign.HINT)
    if hints and 6 * hints >= votes:
        return 0
    return OFFSET if votes >= needed else None


def _decide(
    candidate: Candidate, sign: Sign | None, signs: list[Sign | None], verdict: int | None
) -> None:
    product = candidate.product
    said = product.offset
    against = f", against {said:g} from {product.reason}" if said else ""
    if signs.count(Sign.TOO_LARGE) > signs.count(Sign.PROOF):
        candidate.doubt = (
            "its numbers are too large to be reflectance times 10,000. Give --scale the number "
            "that stands for 1, which is 65535 in 16-bit files from Copernicus Browser"
        )
    elif said and sign is Sign.PROOF:
        _shift(candidate, 0, _DARK_PIXELS + against)
    elif said and (sign in (Sign.LUSH, Sign.GREEN) or Sign.PROOF not in signs):
        _shift(
            candidate, said, f"{product.reason}, and no pixel contradicts it", product.band_offsets
        )
    elif said and (Sign.LUSH in signs or Sign.GREEN in signs) and sign is not Sign.UNSEEN:
        candidate.problem = (
            "its source mixes scenes with and without the offset, and its pixels "
            "do not say which it is"
        )
    elif verdict == 0 or (said and verdict is None):
        _shift(candidate, 0, f"in like-named scenes, {_DARK_PIXELS}{against}")
    elif verdict is not None:
        _shift(candidate, verdict, f"in like-named scenes, {_NO_DARK_PIXELS}")
    elif _mixed(signs):
        candidate.doubt = (
            "some like-named scenes have the offset of 1000 in and some do not. Give each its "
            "offset in --scene-list, or set --offset if they are in fact alike"
        )
    elif said is not None:
        _shift(candidate, said, product.reason)
    elif set(signs) <= {Sign.UNSEEN, None}:
        _shift(
            candidate,
            OFFSET * (candidate.scene.date >= OFFSET_DATE),
            "by its date, as no pixel is clear",
        )
    else:
        candidate.doubt = (
            "neither metadata nor pixels show whether the offset of 1000 is in. Set --offset to "
            "-1000 for ESA's own numbers from baseline 04.00, and to 0 for older or harmonised ones"
        )


def _sample(scene: Scene, names: list[str]) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The DN of some bands, and the SCL classes if any, in the window with most to see."""
    grid = scene.bands[names[0]].grid
    window = Window(0, 0, grid.width, grid.height)
    if grid.width * grid.height > SIDE**2:
        window = _best_window(scene, scene.bands[names[0]])
    with Reader() as reader:
        numbers = {name: reader.read(scene.bands[name], grid, window) for name in names}
        return numbers, clouds.classes(scene, reader, grid, window)


def _best_window(scene: Scene, band: Band) -> Window:
    grid = band.grid
    overview = grid.overview()
    with OverviewReader() as reader:
        found = (
            clouds.classes(scene, reader, overview, overview.window)
            if scene.mask_kind is MaskKind.SCL
            else None
        )
        if found is None:
            numbers = reader.read(band, overview, overview.window).astype(np.float32)
            usable = band.valid(numbers) & (numbers != 0) & (numbers > -9999)
            worth = np.where(usable, 1 / (1 + np.abs(numbers) / 1000), 0)  # the darker, the clearer
        else:
            worth = 2.0 * (found == clouds.VEGETATION) + (found == clouds.BARE) + 0.01 * (found > 0)
    across = -(-grid.width // SIDE)
    rows = ((np.arange(overview.height) + 0.5) * grid.height / overview.height // SIDE).astype(int)
    columns = ((np.arange(overview.width) + 0.5) * grid.width / overview.width // SIDE).astype(int)
    best = int(np.bincount((rows[:, None] * across + columns).ravel(), worth.ravel()).argmax())
    top, left = best // across * SIDE, best % across * SIDE
    return Window(left, top, min(SIDE, grid.width - left), min(SIDE, grid.height - top))
