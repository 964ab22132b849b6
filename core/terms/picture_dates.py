"""The dates on which pictures of a parcel tell the most, for the inspector and the sheets."""

from collections.abc import Sequence
from itertools import pairwise

from .curves import LONG_GAP_DAYS, Curve, Range
from .language import tr

USUAL_COUNT, MAX_COUNT = 6, 12
_DAYS_APART = 20  # between two dates that are chosen for the difference of the crops
# These thresholds only choose pictures, and decide nothing. Both are well above the scatter of
# a parcel's NDVI between clear dates.
_MIN_DROP = 0.15
_MIN_DIFFERENCE = 0.1


def picture_days(
    curve: Curve,
    ranges: Sequence[Range],
    cuts: Sequence[tuple[int, int]] = (),
    is_grass: bool = False,
) -> dict[int, str]:
    """Days of an NDVI curve in calendar order, each with why it was chosen, or "".

    They are the two on which the crops of `ranges` differ most, those before and after each of the
    `cuts`, and the greenest. Others fill the longest gaps, up to `USUAL_COUNT`. For grass whose
    cuts are not known, the sharp drops of the curve stand for them.
    """
    seen = curve.observed()
    if not seen.days:
        return {}
    chosen: dict[int, str] = {}
    for day in _by_difference(seen.days, ranges):
        if len(chosen) < 2 and all(abs(day - other) >= _DAYS_APART for other in chosen):
            chosen[day] = tr("The two crops differ")
    before, after = tr("Before a cut"), tr("After a cut")
    if is_grass and not cuts:
        cuts, before, after = _drops(seen), tr("Before a drop"), tr("After a drop")
    for start, end in cuts:
        first = max((day for day in seen.days if day <= start), default=seen.days[0])
        last = min((day for day in seen.days if day >= end), default=seen.days[-1])
        if len({*chosen, first, last}) <= MAX_COUNT:
            chosen.setdefault(first, before)
            chosen[last] = after
    if len(chosen) < MAX_COUNT:
        chosen.setdefault(seen.days[seen.values.index(max(seen.values))], tr("Greenest"))
    return {day: chosen.get(day, "") for day in spread(seen.days, list(chosen))}


def spread(days: Sequence[int], chosen: Sequence[int] = ()) -> list[int]:
    """`chosen`, and the days that are farthest from them, up to `USUAL_COUNT`, in order."""
    picked = list(chosen) or list(days[len(days) // 2 :][:1])
    while len(picked) < USUAL_COUNT and (rest := [day for day in days if day not in picked]):
        picked.append(max(rest, key=lambda day: min(abs(day - other) for other in picked)))
    return sorted(picked)


def _by_difference(days: Sequence[int], ranges: Sequence[Range]) -> list[int]:
    """The days on which two crops' medians differ, the largest difference first."""
    if len(ranges) != 2:
        return []
    medians = [Curve(list(span.days), list(span.middle)) for span in ranges]
    pairs = ((day, medians[0].at(day), medians[1].at(day)) for day in days)
    gaps = [(abs(a - b), day) for day, a, b in pairs if a is not None and b is not None]
    return [day for gap, day in sorted(gaps, reverse=True) if gap >= _MIN_DIFFERENCE]


def _drops(curve: Curve) -> list[tuple[int, int]]:
    """The days before and after each sharp drop, the deepest first."""
    falls = [
        (high - low, start, end)
        for (start, high), (end, low) in pairwise(zip(curve.days, curve.values, strict=True))
        if high - low >= _MIN_DROP and end - start <= LONG_GAP_DAYS
    ]
    return [(start, end) for _, start, end in sorted(falls, reverse=True)]
