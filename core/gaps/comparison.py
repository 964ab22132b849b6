"""Scoring the gap-filling methods on observations that were hidden from them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..series.curves import Curves, Days, Mask
from ..terms.language import tr
from .filling import Filling, fill
from .hiding import held_out


@dataclass(frozen=True)
class Comparison:
    """What each method put in the hidden cells. Arrays are [variables, parcels, dates]."""

    variables: list[str]
    truth: Curves  # NaN in the real gaps
    hidden: Mask
    filled: dict[str, Curves]  # by method
    seconds: dict[str, float]

    @classmethod
    def of(
        cls,
        truth: Curves,
        days: Days,
        variables: list[str],
        fillings: Sequence[Filling],
        *,
        gaps: int,
        gap_days: int,
        seed: int,
        feedback: Feedback,
    ) -> "Comparison":
        """Hide `gaps` runs of `gap_days` in each parcel, and fill them with each method."""
        # The network hides runs too. A separate random stream keeps these independent of its own.
        rng = np.random.default_rng([seed, 1])
        hidden = held_out(truth, days, rng, gaps, (gap_days, gap_days))
        if not hidden.any(axis=(1, 2)).all():
            raise ParcelCropError("nothing_to_hide", parcels=truth.shape[1], dates=len(days))
        filled, seconds = {}, {}
        for number, filling in enumerate(fillings):
            method = filling.method
            feedback.info(tr("Filling with {method}.", method=method))
            filled[method] = np.where(hidden, np.nan, truth)
            start = time.perf_counter()
            fill(filled[method], days, variables, filling, Feedback())
            seconds[method] = time.perf_counter() - start
            feedback.progress((number + 1) / len(fillings))
        return cls(variables, truth, hidden, filled, seconds)

    def scores(self) -> pd.DataFrame:
        """A row for each variable and method, the best first: mae, rmse, bias and seconds."""
        rows = []
        for number, variable in enumerate(self.variables):
            hidden, scored = self.hidden[number], []
            for method, filled in self.filled.items():
                error = (filled[number][hidden] - self.truth[number][hidden]).astype(float)
                figures = np.abs(error).mean(), np.sqrt((error**2).mean()), error.mean()
                scored.append((variable, method, *figures, self.seconds[method], len(error)))
            rows += sorted(scored, key=lambda row: row[2])
        return pd.DataFrame(
            rows, columns=["variable", "method", "mae", "rmse", "bias", "seconds", "hidden"]
        )
