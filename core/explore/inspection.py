"""What `inspect` finds in a series table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..series.coverage import Coverage
from ..series.curves import Curves, Mask, linear
from ..series.grid import as_cube, calendar, days_of
from ..series.similarity import sample
from ..series.table import Series
from .diagnosis import Outliers, SuspectDate, suspect_dates

FEWEST_OBSERVATIONS = 4  # for a parcel's curve to be drawn or judged
_TO_JUDGE_DATES = 10_000  # parcels


@dataclass(frozen=True)
class Inspection:
    """Of observations alone. `values` and `curves` are those of the first variable."""

    series: Series
    dates: NDArray[np.datetime64]
    coverage: Coverage
    values: Curves  # [parcels, dates] with NaN in the gaps
    judged: Mask  # [parcels]
    curves: Curves  # [judged parcels, dates] with the gaps filled by straight lines
    suspects: list[SuspectDate]
    outliers: Outliers  # of the judged parcels

    @classmethod
    def of(cls, series: Series, label: NDArray[np.intp]) -> "Inspection":
        """`label` numbers each parcel's crop, -1 without one."""
        days, names = days_of(series), list(series.values)
        coverage = Coverage.of(series)
        some = as_cube(series.take(sample(coverage.n_obs > 0, _TO_JUDGE_DATES)), names, days)
        suspects = suspect_dates(dict(zip(names, some, strict=True)), days)
        values = as_cube(series, names[:1], days)[0]
        counts = np.count_nonzero(~np.isnan(values), axis=1)
        judged = counts >= min(FEWEST_OBSERVATIONS, counts.max())
        parts = np.array_split(values[judged], judged.sum() // 4096 + 1)
        curves = np.concatenate([linear(part, days) for part in parts])
        outliers = Outliers.of(curves, ~np.isnan(values[judged]), label[judged])
        return cls(
            series, calendar(series, days), coverage, values, judged, curves, suspects, outliers
        )

    def fields(self) -> pd.DataFrame:
        """A row for each parcel."""
        scores = {"outlier": pd.array(self.outliers.outlying), "out_score": self.outliers.score}
        judged = pd.DataFrame(scores, np.flatnonzero(self.judged)).dropna()
        longest = pd.array(self.coverage.longest_gap, "Int32")
        return pd.DataFrame(self.coverage.fields(self.judged) | {"longest_gap": longest}).join(
            judged
        )
