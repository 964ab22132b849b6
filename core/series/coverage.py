"""How well each parcel was seen. Filled rows never count."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .curves import Mask
from .table import Series


@dataclass(frozen=True)
class Coverage:
    """For each parcel: its observations, and the most days between two of them (NaN under two)."""

    n_obs: NDArray[np.intp]
    longest_gap: NDArray[np.float64]
    stated: "pd.Series"  # why the table has no observation of it, where it says so

    @classmethod
    def of(cls, series: Series) -> "Coverage":
        series = series.observed()
        n_obs = np.diff(series.starts)
        firsts = series.starts[:-1][n_obs > 0]
        waits = np.diff(series.day, prepend=series.day[:1])
        waits[firsts] = 0
        longest = np.zeros(len(series))
        longest[n_obs > 0] = np.maximum.reduceat(waits, firsts)
        return cls(n_obs, np.where(n_obs > 1, longest, np.nan), series.facts["status"])

    def fields(self, enough: Mask) -> dict[str, NDArray[np.generic]]:
        """n_obs, and the status that says why a parcel without `enough` has no result."""
        reason = self.stated.fillna("too_cloudy").to_numpy(object)
        return {"status": np.where(enough, "ok", reason), "n_obs": self.n_obs}
