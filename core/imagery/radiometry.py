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

from ..jobs.imagery import Imagery
from ..threads import in_threads
from . import clouds, names
from .layouts import BROWSER, OFFSET, OFFSET_DATE, Product
from .rasters import Band, UnreadableRasterError
from .samples import sample
from .scene import Scene

DARK = 800  # with the offset in, this would be a reflectance of -0.02
DARK_SHARE = 0.05
STRAY_SHARE = 0.1  # of the scenes; so few are haze, not another way of storing
FIRST_LOOK = 24  # scenes of a group that are sampled; the others only if these leave a doubt
FIRST_LOOK_LARGE = 8
_BROWSER_QUANTA = {"uint8": 255, "uint16": 65_535}

T = TypeVar("T")


@dataclass
class Draft:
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


def settle(drafts: list[Draft], imagery: Imagery) -> None:
    """Give every draft's bands their scale, offset and no-data value, or give it a problem."""
    _each(lambda draft: _scale(draft, imagery), drafts, lambda draft: not _all_unsigned(draft))
    _check_index_scale(drafts, imagery)
    groups: dict[tuple[str, str, float | None], list[Draft]] = defaultdict(list)
    for draft in drafts:
        product, scene = draft.product, draft.scene
        if draft.problem:
            continue
        if imagery.offset != "auto" and not product.never_offset:
            by_date = OFFSET if scene.date >= OFFSET_DATE else 0
            offset = by_date if imagery.offset == "by-date" else int(imagery.offset)
            if product.certain and product.offset != offset:
                draft.warning = (
                    f"--offset goes against the offset of {product.offset:g} ({product.reason})"
                )
            _shift(draft, offset, "set by --offset")
        elif product.certain:
            _shift(draft, product.offset or 0, product.reason, product.band_offsets)
        else:
            groups[product.layout, names.family(scene.name), product.offset].append(draft)
    for group in groups.values():
        _judge(sorted(group, key=lambda draft: (draft.scene.date, draft.scene.name)))


def _all_unsigned(draft: Draft) -> bool:
    return all(band.dtype.startswith("u") for band in draft.scene.bands.values())


def _each(
    work: Callable[[Draft], T], drafts: Iterable[Draft], reads: Callable[[Draft], bool] = bool
) -> list[T | None]:
    """Run on every draft, in threads where much is decoded. An unreadable one gets a problem."""

    def attempt(draft: Draft) -> T | None:
        try:
            return work(draft)
        except UnreadableRasterError as error:
            draft.problem = str(error).rstrip(".")
            return None

    drafts = list(drafts)
    if not any(reads(draft) and _is_large(draft) for draft in drafts):
        return list(map(attempt, drafts))
    return in_threads(attempt, drafts)


def _is_large(draft: Draft) -> bool:
    return draft.scene.grid.width * draft.scene.grid.height > 2**20


def _scale(draft: Draft, imagery: Imagery) -> None:
    """Set each band's scale and no-data value, and learn what the file itself declares."""
    scene, product = draft.scene, draft.product
    stated = imagery.scale or (product.quantum if product.stated_scale else None)
    bands = {}
    for spectral in (True, False):
        alike = {n: band for n, band in scene.bands.items() if (n in names.BANDS) == spectral}
        for dtype in {band.dtype for band in alike.values()}:
            same = {name: band for name, band in alike.items() if band.dtype == dtype}
            probe = next((name for name in ("B08", "B04") if name in same), min(same))
            quantum, fill = _stored_as(draft, probe, spectral)
            for name, band in same.items():
                own = 1 / band.scale if band.scale != 1 else None
                if not (chosen := stated or own or quantum):
                    draft.problem = f"{name} has 8 bits and no scale: give --scale if it is data"
                    return
                nodata = fill if band.nodata is None or np.isnan(band.nodata) else band.nodata
                nodata = nodata if product.nodata is None else product.nodata
                bands[name] = replace(band, scale=1 / chosen, nodata=nodata)
    draft.scene = replace(scene, bands=dict(sorted(bands.items())))
    draft.product = _declared(
        product, {name: band for name, band in bands.items() if name in names.BANDS}
    )


def _stored_as(draft: Draft, name: str, spectral: bool) -> tuple[float | None, float | None]:
    """The number that stands for 1, and the one for no data, unless the file says otherwise."""
    band, product = draft.scene.bands[name], draft.product
    fill = 0.0 if spectral else -32_768.0
    if product.layout == BROWSER and spectral:
        return _BROWSER_QUANTA.get(band.dtype, 1), fill
    if band.dtype.endswith("int8"):
        return None, fill
    floating = band.dtype.startswith("f")
    if floating or not (band.dtype.startswith("u") or band.nodata is not None or product.nodata):
        numbers = sample(replace(draft.scene, mask=None), [name])[0][name]
        numbers = numbers[band.valid(numbers)]
        if (lowest := numbers.min(initial=0)) <= -9999:
            fill = float(lowest)
        numbers = np.abs(numbers[(numbers != fill) & (numbers != 0)])
        if floating and (not numbers.size or np.median(numbers) < 3):
            return 1, fill
    return product.quantum or 10_000, fill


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


def _check_index_scale(drafts: list[Draft], imagery: Imagery) -> None:
    """Whole-number indices are times 10,000, unless a season of them never passes 1,000."""
    groups = defaultdict(list)
    for draft in drafts:
        band, product = draft.scene.bands.get("NDVI"), draft.product
        if band and band.scale == 1e-4 and not (imagery.scale or product.quantum or draft.problem):
            groups[names.family(draft.scene.name)].append(draft)

    def top(draft: Draft) -> float:
        numbers = sample(replace(draft.scene, mask=None), ["NDVI"])[0]["NDVI"]
        return float(numbers[draft.scene.bands["NDVI"].valid(numbers)].max(initial=0))

    for group in groups.values():
        highest = max(filter(None, _each(top, _spread(group))), default=0)
        for draft in group if 0 < highest <= 1000 or highest > 10_000 else ():
            draft.doubt = (
                f"its NDVI is stored in numbers up to {highest:g}, which does not show their "
                "scale. Give --scale the number that stands for 1, such as 100, 1000 or 10000"
            )


def _shift(
    draft: Draft, offset: float, reason: str, by_band: dict[str, float] | None = None
) -> None:
    bands = {
        name: replace(band, offset=(by_band or {}).get(name, offset) * band.scale)
        if name in names.BANDS
        else band
        for name, band in draft.scene.bands.items()
    }
    draft.scene = replace(draft.scene, bands=bands, reason=reason)


def _spread(group: list[Draft]) -> list[Draft]:
    most = FIRST_LOOK_LARGE if _is_large(group[0]) else FIRST_LOOK
    return group[:: -(-len(group) // most)]


def _sign(draft: Draft) -> Sign:
    scene = draft.scene
    wanted: list[str] = [
        name for name in ("B02", "B04", "B08") if name in scene.bands
    ] or clouds.visible_bands(scene)
    wanted = wanted or [name for name in scene.bands if name in names.BANDS][:1]
    numbers, classes = sample(scene, wanted)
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


def _judge(group: list[Draft]) -> None:
    """Settle like-named scenes, whose offset may change once, on `OFFSET_DATE`."""
    before = [draft for draft in group if draft.scene.date < OFFSET_DATE]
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
        for draft, sign in zip(era, signs, strict=True):
            _decide(draft, sign, signs, verdict)


def _signs(era: list[Draft]) -> list[Sign | None]:
    """Each scene's sign; None for those that did not need a look."""
    seen: dict[int, Sign | None] = {}
    for chosen in (_spread(era) if era and not era[0].product.offset else era, era):
        fresh = [draft for draft in chosen if id(draft) not in seen]
        seen.update(zip(map(id, fresh), _each(_sign, fresh), strict=True))
        signs = list(seen.values())
        if (Sign.PROOF in signs) != (Sign.LUSH in signs) and _verdict(
            signs, _VOTES_BEFORE
        ) is not None:
            break
    return [seen.get(id(draft)) for draft in era]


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


def _decide(draft: Draft, sign: Sign | None, signs: list[Sign | None], verdict: int | None) -> None:
    product = draft.product
    said = product.offset
    against = f", against {said:g} from {product.reason}" if said else ""
    if signs.count(Sign.TOO_LARGE) > signs.count(Sign.PROOF):
        draft.doubt = (
            "its numbers are too large to be reflectance times 10,000. Give --scale the number "
            "that stands for 1, which is 65535 in 16-bit files from Copernicus Browser"
        )
    elif said and sign is Sign.PROOF:
        _shift(draft, 0, _DARK_PIXELS + against)
    elif said and (sign in (Sign.LUSH, Sign.GREEN) or Sign.PROOF not in signs):
        _shift(draft, said, f"{product.reason}, and no pixel contradicts it", product.band_offsets)
    elif said and (Sign.LUSH in signs or Sign.GREEN in signs) and sign is not Sign.UNSEEN:
        draft.problem = (
            "its source mixes scenes with and without the offset, and its pixels "
            "do not say which it is"
        )
    elif verdict == 0 or (said and verdict is None):
        _shift(draft, 0, f"in like-named scenes, {_DARK_PIXELS}{against}")
    elif verdict is not None:
        _shift(draft, verdict, f"in like-named scenes, {_NO_DARK_PIXELS}")
    elif _mixed(signs):
        draft.doubt = (
            "some like-named scenes have the offset of 1000 in and some do not. Give each its "
            "offset in --scene-list, or set --offset if they are in fact alike"
        )
    elif said is not None:
        _shift(draft, said, product.reason)
    elif set(signs) <= {Sign.UNSEEN, None}:
        _shift(
            draft, OFFSET * (draft.scene.date >= OFFSET_DATE), "by its date, as no pixel is clear"
        )
    else:
        draft.doubt = (
            "neither metadata nor pixels show whether the offset of 1000 is in. Set --offset to "
            "-1000 for ESA's own numbers from baseline 04.00, and to 0 for older or harmonised ones"
        )
