"""Try each forecasting method on the user's own earlier dates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..feedback import SILENT, Feedback
from ..jobs.outlook import METHODS
from ..series.similarity import sample
from ..series.table import Series
from ..threads import in_threads
from .forecasts import QUANTILES, Forecasts, History, clear_ndvi
from .observations import timeline

MAX_PARCELS = 1000
TEST_DAYS = 120  # Forecasts are tested on the images of so many days before the last.
STEP = 10  # days between two tested forecasts
MIN_FORECASTS, MIN_DATES = 30, 3  # With fewer, the back-test chooses nothing.
#: The simple methods win narrowly in winter, when nothing changes, and then fail in spring. On the
#: sets of benchmarks/outlook.py, always taking the winner lost most of the LSTM's advantage.
MAX_ERROR_RATIO = 0.7
RANGE_SHARE = QUANTILES[-1] - QUANTILES[0]
_MIN_NDVI_FOR_MAPE = 0.1  # A percentage of a value near zero would swamp all the others.


def trial(
    series: Series, clear: Series, day: int, ahead: int, network: bytes | None = None
) -> tuple[pd.DataFrame, Forecasts] | None:
    """Forecast from `day`, for each parcel's clear image that is nearest to `ahead` days later.

    The frame has a row for each parcel of the forecasts, with NaN where `observed` is unknown.
    """
    history = History.on(series, day)
    if not len(history.parcels) or not len(clear.date):
        return None
    time, start = timeline(clear), history.parcels * 1000
    after = np.searchsorted(time, start + day + ahead).clip(max=len(time) - 1)
    pair = np.stack([np.maximum(after - 1, 0), after])
    rows = pair[np.abs(time[pair] - start - day - ahead).argmin(axis=0), np.arange(len(start))]
    target = time[rows] - start
    found = (np.abs(target - day - ahead) <= STEP // 2) & (target > day)
    cases = {
        "parcel": history.parcels,
        "day": np.where(found, target, day + ahead),
        "observed": np.where(found, clear.values["NDVI"][rows], np.nan),
    }
    return pd.DataFrame(cases), Forecasts.of(history, cases["day"], network)


@dataclass(frozen=True)
class BackTest:
    """`cases` has a row for each method and tested forecast.

    Its columns are `method`, `start` (the day of season on which the forecast was made),
    `observed`, `error` and `miss` (see `Forecasts.misses`).
    """

    cases: pd.DataFrame

    @classmethod
    def run(
        cls,
        series: Series,
        today: int,
        ahead: int,
        network: bytes | None = None,
        feedback: Feedback = SILENT,
    ) -> "BackTest":
        """Test forecasts of `ahead` days on a sample of a series that ends `today`."""
        series = series.take(sample(np.diff(series.starts) > 0, MAX_PARCELS))
        clear = clear_ndvi(series)

        def test(start: int) -> list[pd.DataFrame]:
            if not (tried := trial(series, clear, start, ahead, network)):
                return []
            observed, forecasts = tried[0]["observed"].to_numpy(), tried[1]
            return [
                pd.DataFrame(
                    {
                        "method": method,
                        "start": start,
                        "observed": observed,
                        "error": forecasts.values[method] - observed,
                        "miss": forecasts.misses(method, observed),
                    }
                ).dropna()
                for method in METHODS
            ]

        starts = range(today - ahead, today - ahead - TEST_DAYS, -STEP)
        frames = [frame for some in in_threads(test, starts, feedback) for frame in some]
        columns = ["method", "start", "observed", "error", "miss"]
        return cls(
            pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(None, [], columns)
        )

    @property
    def count(self) -> int:
        """The number of forecasts that each method made."""
        return len(self.cases) // len(METHODS)

    @property
    def is_enough(self) -> bool:
        return self.count >= MIN_FORECASTS and self.cases["start"].nunique() >= MIN_DATES

    def scores(self) -> pd.DataFrame:
        """The `mae`, `rmse` and `mape` of each method, the best first."""
        error, observed = self.cases["error"].astype(float), self.cases["observed"].astype(float)
        errors = {
            "mae": error.abs(),
            "rmse": error**2,
            "mape": (error.abs() / observed).where(observed >= _MIN_NDVI_FOR_MAPE),
        }
        means = pd.DataFrame(errors).groupby(self.cases["method"], sort=False).mean()
        return means.assign(rmse=means["rmse"] ** 0.5).sort_values("mae", kind="stable")

    @property
    def chosen(self) -> str:
        """The method with the lowest MAE if it is clearly better than the LSTM; else the LSTM."""
        if not self.is_enough:
            return "lstm"
        mae = self.scores()["mae"]
        return str(mae.index[0]) if mae.iloc[0] < MAX_ERROR_RATIO * mae["lstm"] else "lstm"

    def widening(self, method: str) -> float:
        """By how much the range must grow to hold 80% of the tested values (split conformal).

        It never shrinks, because calm weeks do not promise more of them.
        """
        if not self.is_enough:
            return 1.0
        misses = self.cases.loc[self.cases["method"] == method, "miss"]
        return max(float(misses.quantile(RANGE_SHARE)), 1.0)
