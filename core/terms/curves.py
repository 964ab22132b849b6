"""A parcel's values over time, and the range that several parcels span.

The inspector and the sheets both draw these, so this module uses the standard library only.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

MIN_PARCELS = 3  # A range is drawn only from at least this many parcels.
MAX_NEIGHBOURS = 30  # A range is made of up to this many of the nearest parcels of a crop.
MIN_RELIABLE = 5  # With fewer reliable neighbours, uncertain ones are used too.
MAX_METRES = 32_000  # Parcels that are farther away are no neighbours.
MIN_SECOND_PROBABILITY = 0.05  # A less likely second choice is not drawn.
LONG_GAP_DAYS = 30  # A curve is dashed across a longer gap between observations.
_QUANTILES = (0.1, 0.5, 0.9)


@dataclass
class Curve:
    """A time series. `days` are sorted `date.toordinal` numbers, and `filled` the imputed ones."""

    days: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    filled: set[int] = field(default_factory=set)

    def observed(self) -> "Curve":
        kept = [n for n, day in enumerate(self.days) if day not in self.filled]
        return Curve([self.days[n] for n in kept], [self.values[n] for n in kept])

    def at(self, day: int) -> float | None:
        """Interpolate linearly. Return None before the first day and after the last."""
        after = bisect_left(self.days, day)
        if after == len(self.days) or day < self.days[0]:
            return None
        if self.days[after] == day:
            return self.values[after]
        share = (self.days[after] - day) / (self.days[after] - self.days[after - 1])
        return self.values[after] + share * (self.values[after - 1] - self.values[after])


@dataclass(frozen=True)
class Range:
    """The 10th percentile, median and 90th percentile of several parcels on each day."""

    days: Sequence[int] = ()
    low: Sequence[float] = ()
    middle: Sequence[float] = ()
    high: Sequence[float] = ()

    @classmethod
    def of(cls, curves: Sequence[Curve]) -> "Range":
        """Compute it from observed values, on the days that at least half of the curves cover."""
        seen = [curve for curve in map(Curve.observed, curves) if curve.days]
        rows = []
        for day in sorted({day for curve in seen for day in curve.days}):
            values = sorted(value for curve in seen if (value := curve.at(day)) is not None)
            if len(values) >= max(MIN_PARCELS, len(seen) / 2):
                rows.append((day, *(_quantile(values, share) for share in _QUANTILES)))
        return cls(*zip(*rows, strict=True))


def _quantile(ordered: Sequence[float], share: float) -> float:
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)
