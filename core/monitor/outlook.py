"""The outlook of each parcel: its lag behind its neighbours, and its NDVI in the coming weeks."""

import datetime
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..series.coverage import Coverage
from ..series.season import days
from ..series.table import Series
from ..series.variables import require_observations
from ..terms.language import tr
from ..threads import in_threads
from .backtest import BackTest
from .forecasts import MAX_AGE, MAX_DAYS_AHEAD, Forecasts, History, clear_ndvi
from .lag import MIN_NEIGHBOURS, NOTABLE_LAG, measure_lags

DEFAULT_DAYS_AHEAD = 20
_PARCELS_PER_TASK = 4096


@dataclass(frozen=True)
class FieldOutlook:
    fields: pa.Table  # a row for each parcel
    backtest: BackTest
    method: str
    origin: np.datetime64  # day 0 of the season
    today: np.datetime64  # of the last clear image
    date: np.datetime64  # that is forecast


def until(series: Series, end: datetime.date | None) -> Series:
    """The series as it was on `end`. Parcels of an earlier season keep no observation."""
    series = series.observed()
    require_observations(series)
    if end:
        series = series.rows(series.date <= np.datetime64(end))
    if not len(series.date):
        raise ParcelCropError("no_clear_image_until", end=end)
    origin = np.asarray(series.origin)[series.parcel]
    return series.rows(origin == origin[series.date.argmax()])


def field_outlook(
    series: Series,
    crops: pd.DataFrame,
    *,
    date: datetime.date | None = None,
    method: str = "auto",
    feedback: Feedback,
) -> FieldOutlook:
    """The outlook of a series from `until`. `crops` is from `field_crops`."""
    clear, origin = clear_ndvi(series), np.asarray(series.origin)[series.parcel[0]]
    if not len(clear.date):
        raise ParcelCropError("no_observations")
    today, day = clear.date.max(), int(clear.day.max())
    target = np.datetime64(date) if date else today + days(DEFAULT_DAYS_AHEAD)
    ahead = int((target - today).astype(int))
    if not 0 < ahead <= MAX_DAYS_AHEAD:
        latest = today + days(MAX_DAYS_AHEAD)
        raise ParcelCropError("forecast_date_out_of_reach", last=today, date=target, latest=latest)
    history = History.of(clear, day)
    feedback.progress(0.2)

    backtest = BackTest.run(series, day, ahead, feedback=feedback.part(0.2, 0.3))
    method = backtest.chosen if method == "auto" else method
    _log_backtest(backtest, method, feedback)
    widening = backtest.widening(method)

    def forecast(first: int) -> np.ndarray:
        part = history.take(slice(first, first + _PARCELS_PER_TASK))
        forecasts = Forecasts.of(part, day + ahead)
        return np.stack([forecasts.values[method], *forecasts.range(method, widening)])

    firsts = range(0, len(history.parcels), _PARCELS_PER_TASK)
    value, low, high = np.hstack(in_threads(forecast, firsts, feedback.part(0.3, 0.6)))
    known = crops.iloc[history.parcels]
    lags = measure_lags(history, known["crop"], feedback.part(0.6, 1))
    # A meadow that was mown a week after its neighbours is not a week behind them.
    lag = np.where(known["group"] == "grass", np.nan, lags.days)

    is_recent = np.isin(np.arange(len(series)), history.parcels)
    rows = pa.array(np.cumsum(is_recent) - 1, mask=~is_recent)

    def column(values: np.ndarray) -> pa.Array:
        rounded = values.astype(float).round(3) if values.dtype.kind == "f" else values
        return pa.array(rounded, from_pandas=True).take(rows)

    fields = {
        "crop_used": pa.array(crops["crop"], pa.string(), from_pandas=True),
        "crop_from": pa.array(crops["source"], pa.string(), from_pandas=True),
        "lag_days": column(lag).cast(pa.int32()),
        "NDVI_diff": column(lags.difference),
        "NDVI_now": column(history.last_value),
        "date_now": column(origin + days(history.last_day)),
        "NDVI_next": column(value),
        "NDVI_low": column(low),
        "NDVI_high": column(high),
        "date_next": column(np.full(len(value), target)),
        "method": column(np.full(len(value), method)),
        **Coverage.of(clear).fields(is_recent),
    }
    if stale := np.count_nonzero(~is_recent):
        feedback.warn(
            tr(
                "{stale:,} parcels have no clear image in the {max_age} days before {today}, and "
                "get no outlook: see the field status.",
                stale=stale,
                max_age=MAX_AGE,
                today=today,
            )
        )
    if alone := np.count_nonzero(np.isnan(lags.difference)):
        feedback.info(
            tr(
                "{alone:,} parcels have fewer than {min_neighbours} neighbours of the same crop to "
                "be compared with.",
                alone=alone,
                min_neighbours=MIN_NEIGHBOURS,
            )
        )
    feedback.info(
        tr(
            "On {today}, {count:,} of {total:,} parcels with a lag are a week or more behind their "
            "neighbours. NDVI is forecast for {target}.",
            today=today,
            count=np.sum(lag >= NOTABLE_LAG),
            total=np.sum(~np.isnan(lag)),
            target=target,
        )
    )
    return FieldOutlook(pa.table(fields), backtest, method, origin, today, target)


def _log_backtest(backtest: BackTest, method: str, feedback: Feedback) -> None:
    if not backtest.is_enough:
        feedback.warn(
            tr(
                "There are too few earlier images to test the forecast on. It is made by {method}, "
                "and its range could not be checked.",
                method=method,
            )
        )
        return
    errors = ", ".join(f"{name} {mae:.3f}" for name, mae in backtest.scores()["mae"].items())
    feedback.info(
        tr(
            "Mean error of NDVI in {count:,} forecasts of your earlier dates: {errors}. The method "
            "is {method}.",
            count=backtest.count,
            errors=errors,
            method=method,
        )
    )
