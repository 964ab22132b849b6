"""Scoring the gap-filling methods on observations that were hidden from them."""

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..jobs.compare import Compare
from ..series.curves import Curves, Days, Mask
from .filling import fill
from .hiding import held_out


@dataclass(frozen=True)
class Comparison:
    """Arrays are [variables, parcels, dates]."""

    variables: list[str]
    truth: Curves  # NaN in the real gaps
    hidden: Mask
    filled: dict[str, Curves]  # by method
    seconds: dict[str, float]

    @classmethod
    def of(
        cls, truth: Curves, days: Days, variables: list[str], job: Compare, feedback: Feedback
    ) -> "Comparison":
        # Another stream than that from which the methods draw, with the same seed, their own runs.
        rng = np.random.default_rng([job.seed, 1])
        hidden = held_out(truth, days, rng, job.gaps, (job.gap_days, job.gap_days))
        if not hidden.any(axis=(1, 2)).all():
            raise ParcelCropError("nothing_to_hide", parcels=truth.shape[1], dates=len(days))
        filled, seconds = {}, {}
        for number, method in enumerate(job.methods):
            feedback.info(f"Filling with {method}.")
            filled[method] = np.where(hidden, np.nan, truth)
            start = time.perf_counter()
            fill(filled[method], days, variables, method, job, Feedback())
            seconds[method] = time.perf_counter() - start
            feedback.progress((number + 1) / len(job.methods))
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
