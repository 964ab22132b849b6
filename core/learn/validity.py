"""The places and the season in which a model's confidence was validated."""

from dataclasses import dataclass, field

import numpy as np

from ..series.table import Series

Box = tuple[float, float, float, float]
"""West, south, east and north, in degrees."""

#: The confidence that a user's model needs for `ok` in another season or place.
THRESHOLD_ELSEWHERE = 0.9
#: Days by which the calendar of another year or region may differ. There, a parcel is `ok` only
#: if it keeps its crop when its series is moved by each of these.
SHIFTS = (-25, -12, 12, 25)
_MARGIN = 0.5  # degrees around the training parcels. It also keeps their exact place private.
_SAME_DATES = 0.9  # share of a run's observations; the rest may be of a neighbouring orbit
_REVISIT = 5  # days


@dataclass(frozen=True)
class Validity:
    """Outside it, a parcel needs more confidence to be `ok`."""

    area: Box | None = None
    #: The ISO dates of the images that it was validated on; empty if it holds in any year.
    dates: tuple[str, ...] = ()
    threshold_elsewhere: float = THRESHOLD_ELSEWHERE
    #: Crops that need more confidence than the others: within `area`, and elsewhere.
    stricter: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def of(cls, series: Series) -> "Validity":
        """For a model that was validated on these parcels alone."""
        dates = tuple(np.unique(series.observed().date).astype(str).tolist())
        places = series.positions[np.isfinite(series.positions).all(axis=1)]
        if not len(places):
            return cls(None, dates)
        west, south = (places.min(axis=0) - _MARGIN).round(1).tolist()
        east, north = (places.max(axis=0) + _MARGIN).round(1).tolist()
        return cls((west, south, east, north), dates)

    def is_same_season(self, series: Series, last_day: int) -> bool:
        """Whether a series comes from the same images, as far as the model reads it."""
        if not self.dates:
            return True
        series, known = series.observed(), np.array(self.dates, "datetime64[D]")
        dates = series.date[series.day <= last_day]
        if not len(dates) or abs((dates.min() - known[0]).astype(int)) > _REVISIT:
            return False
        return bool(np.isin(dates[:: len(dates) // 100_003 + 1], known).mean() >= _SAME_DATES)

    def holds(self, series: Series, last_day: int) -> np.ndarray:
        """bool[parcels]."""
        return ~outside(series.positions, self.area) & self.is_same_season(series, last_day)


def outside(positions: np.ndarray, area: Box | None) -> np.ndarray:
    """bool[parcels]: false where the position or the area is not known."""
    if area is None:
        return np.zeros(len(positions), bool)
    return np.asarray(((positions < area[:2]) | (positions > area[2:])).any(axis=1))


def moved(grid: np.ndarray, steps: float) -> np.ndarray:
    """float32[parcels, steps, variables] read that many periods later, with its ends held."""
    place = (np.arange(grid.shape[1]) + steps).clip(0, grid.shape[1] - 1)
    before, after = grid[:, np.floor(place).astype(int)], grid[:, np.ceil(place).astype(int)]
    return np.asarray(before + (place % 1)[:, None] * (after - before), np.float32)
