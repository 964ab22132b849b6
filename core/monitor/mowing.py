"""Find the cuts of grassland.

Each interval between two clear images is described by how the bands and indices change across it
and around it. Boosted trees, trained by `models/mowing.py`, give the probability of a cut in it.
They know neither the date nor the number of other cuts, so they have no regional habit to repeat.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..feedback import SILENT, Feedback
from ..learn.runtime import Session
from ..series.table import Series
from ..terms.season import Season
from ..threads import in_threads
from .observations import timeline

DETECTOR = Path(__file__).parents[2] / "models" / "mowing.onnx"
#: What the detector reads. Only NDVI is required.
VARIABLES = ("NDVI", "B02", "B04", "B08", "GRVI", "B05", "B11", "B12", "NDWI_SWIR")
#: Cuts are looked for between these days, which span those that the detector learnt from.
MOWING_SEASON = (Season.day("1 April"), Season.day("31 October"))
#: A parcel must have been watched between these days to be called not mown in a whole season.
MAIN_SEASON = (Season.day("15 May"), Season.day("30 September"))

# The two probabilities were chosen on sites of the training set that were left out in turn.
# benchmarks/mowing.py shows their effect, and how detection falls as the gaps grow.
MIN_CUT_PROBABILITY = 0.35
MAX_UNMOWN_PROBABILITY = 0.15
MAX_GAP = 20  # days between two images. Grass can be cut and grow back in a longer gap.
MIN_DAYS_BETWEEN_CUTS = 18  # Closer detections are the cutting and the baling of one crop of hay.

_PARCELS_PER_TASK = 2048

Numbers = NDArray[np.integer]


@dataclass(frozen=True)
class Intervals:
    """The intervals between consecutive images, by parcel and then by day of season."""

    parcel: Numbers
    start: Numbers
    end: Numbers
    probability: NDArray[np.float32]  # that the grass was cut in it


def describe_intervals(series: Series) -> tuple[Numbers, NDArray[np.float32]]:
    """The row that opens each interval of the mowing season, and the detector's inputs for it."""
    parcel, day = series.parcel, series.day
    rows = np.flatnonzero(
        (parcel[1:] == parcel[:-1]) & (day[1:] > MOWING_SEASON[0]) & (day[:-1] < MOWING_SEASON[1])
    )
    absent = np.full(len(day), np.nan, np.float32)
    table = np.stack([series.values.get(name, absent) for name in VARIABLES], axis=1)
    first, last = series.starts[parcel[rows]], series.starts[parcel[rows] + 1] - 1
    near = np.clip(rows + np.arange(-2, 4)[:, None], first, last)
    values, time = table[near], timeline(series)
    before, after = values[2], values[3]

    def days_from(row: Numbers, days: int) -> NDArray[np.floating]:
        when = np.clip(time[row] + days, time[first], time[last])
        return np.stack([np.interp(when, time, v) if len(rows) else v[:0] for v in table.T], axis=1)

    features = [
        np.diff(day[near], axis=0).T,
        before,
        *(values[[0, 1, 3, 4, 5]] - before),
        # The change that two images on each side agree on, which one hazy image cannot fake.
        values[3:5].max(axis=0) - values[1:3].min(axis=0),
        values[3:5].min(axis=0) - values[1:3].max(axis=0),
        days_from(rows, -15) - before,
        *(days_from(rows + 1, days) - after for days in (10, 25, 45)),
    ]
    return rows, np.concatenate(features, axis=1, dtype=np.float32)


def score_intervals(
    series: Series, detector: bytes | None = None, feedback: Feedback = SILENT
) -> Intervals:
    """Run the detector on clear observations of `VARIABLES`."""
    session = Session(detector or DETECTOR.read_bytes())

    def score(first: int) -> tuple[Numbers, NDArray[np.float32]]:
        rows, features = describe_intervals(series.take(slice(first, first + _PARCELS_PER_TASK)))
        if not len(rows):
            return rows, np.zeros(0, np.float32)
        return rows + series.starts[first], session.run(features[:, None])["probabilities"][:, 1]

    parts = in_threads(score, range(0, len(series), _PARCELS_PER_TASK), feedback)
    rows, probability = map(np.concatenate, zip(*parts, strict=True))
    return Intervals(series.parcel[rows], series.day[rows], series.day[rows + 1], probability)


def find_cuts(intervals: Intervals, threshold: float = MIN_CUT_PROBABILITY) -> pd.DataFrame:
    """A row for each cut: parcel, day, earliest, latest and confidence. Days are of the season.

    A cut is dated halfway between its two images. Of cuts that are too close, the likeliest stays.
    """
    likely = np.flatnonzero(intervals.probability >= threshold)
    middle = (intervals.start + intervals.end + 1) // 2
    time = intervals.parcel[likely] * np.int64(1000) + middle[likely]
    probability = intervals.probability[likely]
    kept = np.ones(len(likely), bool)
    for lag in range(1, MIN_DAYS_BETWEEN_CUTS):
        close = time[lag:] - time[:-lag] < MIN_DAYS_BETWEEN_CUTS
        kept[lag:] &= ~(close & (probability[:-lag] >= probability[lag:]))
        kept[:-lag] &= ~(close & (probability[lag:] > probability[:-lag]))
    cuts = likely[kept]
    return pd.DataFrame(
        {
            "parcel": intervals.parcel[cuts],
            "day": middle[cuts],
            "earliest": intervals.start[cuts],
            "latest": intervals.end[cuts],
            "confidence": intervals.probability[cuts].astype(float),
        }
    )


def season_verdicts(intervals: Intervals, cuts: pd.DataFrame, count: int) -> NDArray[np.str_]:
    """For each of `count` parcels: mown, not_mown, unclear or not_observed."""
    start, end = (np.full(count, day) for day in MAIN_SEASON)
    doubtful = intervals.probability >= MAX_UNMOWN_PROBABILITY
    return _verdicts(
        mown=_any(cuts["parcel"], count),
        watched=_is_watched(intervals, start, end),
        doubtful=_any(intervals.parcel[doubtful], count),
    )


def period_verdicts(
    intervals: Intervals, cuts: pd.DataFrame, start: Numbers, end: Numbers
) -> NDArray[np.str_]:
    """The same between each parcel's `start` and `end`. A cut that may lie outside is unclear."""
    count, parcel = len(start), cuts["parcel"].to_numpy()
    inside = (cuts["earliest"] >= start[parcel]) & (cuts["latest"] <= end[parcel])
    doubtful = intervals.probability >= MAX_UNMOWN_PROBABILITY
    doubtful &= (intervals.end >= start[intervals.parcel]) & (
        intervals.start < end[intervals.parcel]
    )
    watched = _is_watched(
        intervals, np.maximum(start, MOWING_SEASON[0]), np.minimum(end, MOWING_SEASON[1])
    )
    return _verdicts(
        mown=_any(parcel[inside], count),
        watched=watched,
        doubtful=_any(intervals.parcel[doubtful], count),
    )


def _verdicts(*, mown: np.ndarray, watched: np.ndarray, doubtful: np.ndarray) -> NDArray[np.str_]:
    return np.select([mown, ~watched, doubtful], ["mown", "not_observed", "unclear"], "not_mown")


def _is_watched(intervals: Intervals, start: Numbers, end: Numbers) -> NDArray[np.bool_]:
    """Whether intervals of at most `MAX_GAP` days cover each parcel from `start` to `end`."""
    parcel, end = intervals.parcel, np.where(end == start, end + 1, end)
    overlap = np.minimum(intervals.end, end[parcel]) - np.maximum(intervals.start, start[parcel])
    short = intervals.end - intervals.start <= MAX_GAP
    covered = np.bincount(parcel, overlap.clip(0) * short, len(start))
    return np.asarray((covered == end - start) & (end > start))


def _any(parcels: "Numbers | pd.Series", count: int) -> NDArray[np.bool_]:
    return np.bincount(parcels, minlength=count) > 0
