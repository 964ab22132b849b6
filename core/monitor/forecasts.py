"""Four ways to forecast NDVI from a parcel's own earlier values, each with an 80% range.

The LSTM is trained by `models/outlook.py`. It reads the parcel's curve backwards from its last
clear image, and gives three quantiles of the change from that image. It was trained with dates that
were off by up to a month, so it follows how far the crop has come rather than the calendar.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..learn.runtime import Session
from ..series.screening import UNMASKED_CLOUD, Flag
from ..series.table import Series
from .observations import clear_observations, timeline

NETWORK = Path(__file__).parents[2] / "models" / "outlook.onnx"
QUANTILES = (0.1, 0.5, 0.9)
#: The days before the last clear image at which the network reads the curve.
LOOK_BACK = np.array([*range(240, 120, -30), *range(120, 30, -10), *range(30, -1, -5)])
#: The days after that image for which it answers.
HORIZONS = np.arange(0, 71, 5)
MAX_AGE = 30  # days since a parcel's last clear image. An older one says little of its state now.
MAX_DAYS_AHEAD = int(HORIZONS[-1]) - MAX_AGE
RECENT_DAYS = 30  # that the moving average and the linear trend read
#: A change that is smaller than about this share of its range is drawn towards zero. Where NDVI
#: hardly moves, as on the vineyards of benchmarks/outlook.py, such changes only add error.
_SHRINKAGE = 0.2

Floats = NDArray[np.floating]
Numbers = NDArray[np.integer]


def clear_ndvi(series: Series) -> Series:
    """The observations of NDVI that show neither cloud nor haze."""
    return clear_observations(series, (), (*UNMASKED_CLOUD, Flag.HAZE))


@dataclass(frozen=True)
class History:
    """What was known on one day of the season, of the parcels that had been seen lately."""

    series: Series  # clear NDVI up to that day, for all the parcels
    parcels: Numbers

    @classmethod
    def on(cls, series: Series, day: int) -> "History":
        """Later images are dropped before clouds are screened, so that they cannot help."""
        known = series.rows(series.day <= day)
        return cls.of(clear_ndvi(known) if len(known.date) else known, day)

    @classmethod
    def of(cls, clear: Series, day: int) -> "History":
        """The same from clear observations that end by that day."""
        seen = np.flatnonzero(np.diff(clear.starts) > 0)
        return cls(clear, seen[clear.day[clear.starts[seen + 1] - 1] >= day - MAX_AGE])

    def take(self, part: slice) -> "History":
        return History(self.series.take(self.parcels[part]), np.arange(len(self.parcels[part])))

    @property
    def last_rows(self) -> Numbers:
        return self.series.starts[self.parcels + 1] - 1

    @property
    def last_day(self) -> Numbers:
        return self.series.day[self.last_rows].astype(int)

    @property
    def last_value(self) -> Floats:
        return self.series.values["NDVI"][self.last_rows]

    def network_inputs(self, date_error: "int | Numbers" = 0) -> NDArray[np.float32]:
        """[parcels, steps, 6] the curve, how far each step is from an image, and the date."""
        time, last = timeline(self.series), self.last_rows[:, None]
        first = self.series.starts[self.parcels][:, None]
        wanted = time[last] - LOOK_BACK
        inside = np.maximum(wanted, time[first])
        ndvi = np.interp(inside, time, self.series.values["NDVI"])
        after = np.searchsorted(time, inside)
        before = np.maximum(after - 1, first)
        gap = np.minimum(np.abs(time[after] - wanted), np.abs(wanted - time[before]))
        angle = (self.last_day[:, None] - LOOK_BACK + date_error) * (2 * np.pi / 365)
        known = wanted >= time[first]
        columns = [
            4 * (ndvi - 0.5) * known,
            8 * np.diff(ndvi, axis=1, prepend=ndvi[:, :1]),
            np.minimum(gap, 30) / 15,
            known,
            np.sin(angle),
            np.cos(angle),
        ]
        return np.stack(columns, axis=2, dtype=np.float32)


@dataclass(frozen=True)
class Forecasts:
    """Each method's forecast for the parcels of a history, and the network's range."""

    values: dict[str, Floats]
    below: Floats  # the distance from the network's median to its lowest quantile
    above: Floats

    @classmethod
    def of(
        cls, history: History, day: "int | Numbers", network: bytes | None = None
    ) -> "Forecasts":
        """`day` is the day of season to forecast, for all the parcels or for each."""
        ahead, last = day - history.last_day, history.last_value
        changes = _session(network).run(history.network_inputs())["changes"]
        place = np.interp(ahead, HORIZONS, np.arange(len(HORIZONS)))
        weights = (1 - np.abs(place[:, None] - np.arange(len(HORIZONS)))).clip(0)
        low, median, high = np.einsum("ph,phq->qp", weights, changes)
        average, trend = _average_and_trend(history, ahead)
        change = median**3 / (median**2 + (_SHRINKAGE * (high - low)) ** 2)
        values = {"lstm": last + change, "last": last, "average": average, "linear": trend}
        # A trend must not run past the values that NDVI can take on land.
        values = {name: each.clip(np.minimum(last, 0), 1) for name, each in values.items()}
        return cls(values, median - low, high - median)

    def range(self, method: str, widening: float) -> tuple[Floats, Floats]:
        """The network's range around a method's forecast, scaled by `widening`."""
        value = self.values[method]
        low, high = value - widening * self.below, value + widening * self.above
        return low.clip(-1, 1), high.clip(-1, 1)

    def misses(self, method: str, observed: Floats) -> Floats:
        """The widening at which each observed value would just lie inside the range."""
        error = observed - self.values[method]
        return np.asarray(np.maximum(error / self.above, -error / self.below))


@cache
def _session(network: bytes | None) -> Session:
    return Session(network or NETWORK.read_bytes())


def _average_and_trend(history: History, ahead: Numbers) -> tuple[Floats, Floats]:
    """The mean of each parcel's recent values, and their least-squares line `ahead` days on."""
    series = history.series
    day = series.day - series.day[series.starts[series.parcel + 1] - 1].astype(float)
    recent = day >= -RECENT_DAYS
    parcel, day, ndvi = series.parcel[recent], day[recent], series.values["NDVI"][recent]
    count, *sums = (
        np.bincount(parcel, weights, len(series))[history.parcels]
        for weights in (None, day, ndvi, day * day, day * ndvi)
    )
    mean_day, mean, squares, products = (each / count for each in sums)
    slope = (products - mean_day * mean) / np.maximum(squares - mean_day**2, 1)
    return mean, mean + slope * (ahead - mean_day)
