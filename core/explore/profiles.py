"""Parcels as complete curves, ready for principal components and clustering."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..series.coverage import Coverage
from ..series.curves import Curves, Mask, linear
from ..series.grid import as_cube, calendar, days_of
from ..series.table import Series
from ..series.variables import holders
from ..terms.language import tr

MAX_FEATURES = 4000  # Variables times dates. The covariance matrix grows with its square.


@dataclass(frozen=True)
class Profiles:
    """The curves of the parcels that have enough observations. `used` marks those parcels."""

    variables: Sequence[str]
    dates: NDArray[np.datetime64]
    curves: Curves  # [used parcels, variables, dates], gaps filled by straight lines
    used: Mask
    coverage: Coverage

    @classmethod
    def of(cls, series: Series, feedback: Feedback) -> "Profiles":
        """Use all the columns of `series`. Values that `impute` filled are used as they are."""
        days, coverage = days_of(series), Coverage.of(series)
        if (features := len(days) * len(series.values)) > MAX_FEATURES:
            raise ParcelCropError(
                "too_many_features",
                variables=len(series.values),
                dates=len(days),
                count=features,
                limit=MAX_FEATURES,
            )
        used = coverage.comparable
        for values in series.values.values():
            used &= holders(series, values)
        if used.sum() < 3:
            raise ParcelCropError(
                "too_few_observed",
                used=used.sum(),
                total=len(series),
                variables=listing(series.values),
            )
        feedback.info(
            tr("Using {names} on {days} dates.", names=listing(series.values, 20), days=len(days))
        )
        if not used.all():
            feedback.warn(
                tr(
                    "{count:,} parcels have too few observations, and get no result: see the field "
                    "status.",
                    count=np.count_nonzero(~used),
                )
            )
        rows = np.flatnonzero(used)
        curves = np.empty((len(rows), len(series.values), len(days)), np.float32)
        for first in range(0, len(rows), 4096):
            cube = as_cube(series.take(rows[first : first + 4096]), list(series.values), days)
            curves[first : first + 4096] = np.stack([linear(v, days) for v in cube], axis=1)
        return cls(list(series.values), calendar(series, days), curves, used, coverage)

    def standardised(self, by_date: bool) -> Curves:
        """[used parcels, variables x dates], centred on the mean curve.

        With `by_date`, each variable has unit variance on every date. Otherwise it has unit
        variance over all dates together, which keeps the shape of its curve.
        """
        centred = self.curves - self.curves.mean(axis=0, dtype=float).astype(np.float32)
        variance = np.einsum("pvd,pvd->vd", centred, centred) / len(centred)
        if not by_date:
            variance = variance.mean(axis=1, keepdims=True)
        if not variance.any():
            raise ParcelCropError("no_variation", variables=listing(self.variables))
        centred /= np.sqrt(np.where(variance > 0, variance, 1))
        return centred.reshape(len(centred), -1)

    def table(self, fields: Mapping[str, NDArray[np.number]]) -> pd.DataFrame:
        """A row for every parcel, with `status`, `n_obs`, and `fields` for the parcels used."""
        kinds = {n: "Int32" if v.dtype.kind == "i" else "float32" for n, v in fields.items()}
        used = pd.DataFrame(fields, np.flatnonzero(self.used)).astype(kinds)
        return used.reindex(range(len(self.used))).assign(**self.coverage.fields(self.used))
