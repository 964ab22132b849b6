"""Parcels as complete curves, ready for principal components and clustering."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..series.coverage import Coverage
from ..series.curves import Curves, Mask, linear
from ..series.grid import as_cube, calendar, days_of, holders
from ..series.table import Series

FEWEST_OBSERVATIONS = 4
FEWEST_SHARE = 0.25  # of the observations that the median parcel has
MOST_FEATURES = 4000  # variables x dates


@dataclass(frozen=True)
class Profiles:
    """The curves of the parcels that were seen well enough, which `used` marks among all."""

    variables: Sequence[str]
    dates: NDArray[np.datetime64]
    curves: Curves  # [used parcels, variables, dates], gaps filled by straight lines
    used: Mask
    coverage: Coverage

    @classmethod
    def of(cls, series: Series, feedback: Feedback) -> "Profiles":
        """Of all the columns of `series`. Values that `impute` filled are used as they are."""
        days, coverage = days_of(series), Coverage.of(series)
        if (features := len(days) * len(series.values)) > MOST_FEATURES:
            raise ParcelCropError(
                f"{len(series.values)} variables on {len(days)} dates make {features:,} values a "
                f"parcel, and the limit is {MOST_FEATURES:,}: choose fewer --variables."
            )
        usual = np.median(coverage.n_obs[coverage.n_obs > 0]) if coverage.n_obs.any() else 1
        used = coverage.n_obs >= max(min(FEWEST_OBSERVATIONS, usual), FEWEST_SHARE * usual)
        for values in series.values.values():
            used &= holders(series, values)
        if used.sum() < 3:
            raise ParcelCropError(
                f"Only {used.sum()} of the {len(series):,} parcels have enough observations of "
                f"{listing(series.values)}: give at least 3, or choose other --variables."
            )
        feedback.info(f"Using {listing(series.values, 20)} on {len(days)} dates.")
        if not used.all():
            feedback.warn(
                f"{np.count_nonzero(~used):,} parcels have too few observations, and get no "
                "result: see the field status."
            )
        rows = np.flatnonzero(used)
        curves = np.empty((len(rows), len(series.values), len(days)), np.float32)
        for first in range(0, len(rows), 4096):
            cube = as_cube(series.take(rows[first : first + 4096]), list(series.values), days)
            curves[first : first + 4096] = np.stack([linear(v, days) for v in cube], axis=1)
        return cls(list(series.values), calendar(series, days), curves, used, coverage)

    def standardised(self, by_date: bool) -> Curves:
        """[used parcels, variables x dates], centred on the mean curve.

        Each variable has unit variance on every date or, to keep its curve's shape, over all.
        """
        apart = self.curves - self.curves.mean(axis=0, dtype=float).astype(np.float32)
        variance = np.einsum("pvd,pvd->vd", apart, apart) / len(apart)
        if not by_date:
            variance = variance.mean(axis=1, keepdims=True)
        if not variance.any():
            raise ParcelCropError(
                f"All parcels have the same {listing(self.variables)}: choose other --variables."
            )
        apart /= np.sqrt(np.where(variance > 0, variance, 1))
        return apart.reshape(len(apart), -1)

    def spread(self, values: NDArray[np.number]) -> NDArray[np.float32]:
        """A value of each used parcel as one of every parcel, NaN for the others."""
        every = np.full(len(self.used), np.nan, np.float32)
        every[self.used] = values
        return every
