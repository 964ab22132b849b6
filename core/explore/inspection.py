"""What `inspect` finds in a series table."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..series.coverage import Coverage
from ..series.curves import Curves, Mask, linear
from ..series.grid import as_cube, calendar, days_of
from ..series.similarity import sample
from ..series.table import Series
from .diagnosis import Outliers, SuspectDate, suspect_dates

_SAMPLE = 10_000  # parcels


@dataclass(frozen=True)
class Inspection:
    """The findings, from observations only. `values` and `curves` hold the first variable."""

    series: Series
    dates: NDArray[np.datetime64]
    coverage: Coverage
    values: Curves  # [parcels, dates] with NaN in the gaps
    compared: Mask  # [parcels]
    curves: Curves  # [compared parcels, dates] with the gaps filled by straight lines
    suspects: list[SuspectDate]
    outliers: Outliers  # of the compared parcels

    @classmethod
    def of(cls, series: Series, label: NDArray[np.intp]) -> "Inspection":
        """Inspect a series. `label` has the number of each parcel's crop, or -1 for none."""
        days, names = days_of(series), list(series.values)
        coverage = Coverage.of(series)
        some = as_cube(series.take(sample(coverage.n_obs > 0, _SAMPLE)), names, days)
        suspects = suspect_dates(dict(zip(names, some, strict=True)), days)
        values = as_cube(series, names[:1], days)[0]
        compared = Coverage.of(
            replace(series, values={names[0]: series.values[names[0]]})
        ).comparable
        parts = np.array_split(values[compared], compared.sum() // 4096 + 1)
        curves = np.concatenate([linear(part, days) for part in parts])
        outliers = Outliers.of(curves, ~np.isnan(values[compared]), label[compared])
        return cls(
            series, calendar(series, days), coverage, values, compared, curves, suspects, outliers
        )

    def fields(self) -> pd.DataFrame:
        """A row for each parcel, with its coverage and its outlier score."""
        scores = {"outlier": pd.array(self.outliers.outlying), "out_score": self.outliers.score}
        compared = pd.DataFrame(scores, np.flatnonzero(self.compared)).dropna()
        longest = pd.array(self.coverage.longest_gap, "Int32")
        return pd.DataFrame(self.coverage.fields(self.compared) | {"longest_gap": longest}).join(
            compared
        )
