"""How well `outlook` forecasts NDVI in regions that its network never saw, and measures lags.

Every two weeks from April to mid-September, the series is cut and NDVI is forecast 20 days ahead,
as the job does it, with its back-test. The network is trained again without each group of regions.
"""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import parcelcrop
from measure import print_table
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.monitor.backtest import BackTest, trial
from parcelcrop.core.monitor.forecasts import History, clear_ndvi
from parcelcrop.core.monitor.lag import measure_lags
from parcelcrop.core.series.reading import read_series
from parcelcrop.core.series.season import days, in_season
from parcelcrop.core.series.similarity import sample
from parcelcrop.core.terms.season import LENGTH, Season
from parcelcrop.models import outlook
from parcelcrop.models.sources import read_source

#: The network's settings were chosen on the first group.
LEFT_OUT = (
    ("fr-brittany-2018", "nl-brabant-2025", "at-2017-l1c"),
    ("fr-tarn-2018", "fr-gascony-2023", "dk-2017-l1c"),
)
NEVER_TRAINED_ON = {
    "be-flanders-2018": "parcels.gpkg",
    "fr-herault-2018": "parcels/france_data_2018.shp",
}
AHEAD, PARCELS = 20, 250
DAYS = range(Season.day("1 April"), Season.day("15 September"), 14)


def moved(series, shift):
    series = replace(series, date=series.date + days(shift))
    return series.rows((series.day >= 0) & (series.day < LENGTH))


def forecast_errors(series, shift, network):
    """The mean absolute error of each method, and the share of values inside the range."""
    series, cases = moved(series, shift), []
    clear = clear_ndvi(series)
    for day in np.add(DAYS, shift):
        if not (tried := trial(series, clear, day, AHEAD, network)):
            continue
        observed, forecasts = tried[0]["observed"].to_numpy(), tried[1]
        backtest = BackTest.run(series.rows(series.day <= day), day, AHEAD, network)
        low, high = forecasts.range(backtest.chosen, backtest.widening(backtest.chosen))
        errors = {name: np.abs(value - observed) for name, value in forecasts.values.items()}
        inside = (low <= observed) & (observed <= high)
        cases.append(pd.DataFrame(errors | {"auto": errors[backtest.chosen], "inside": inside}))
    return pd.concat(cases).dropna().mean()


def forecast_row(name, series, network=None):
    series = series.take(sample(np.ones(len(series), bool), PARCELS))
    runs = [forecast_errors(series, shift, network) for shift in (0, -21, 21)]
    ratios = (runs[0] / runs[0]["last"])[["average", "linear", "lstm"]]
    return [
        name,
        f"{runs[0]['last']:.3f}",
        *(f"{ratio:.2f}" for ratio in ratios),
        *(f"{run['auto'] / run['last']:.2f}, {run['inside']:.0%}" for run in runs),
    ]


def forecast_rows():
    for name, parcels in NEVER_TRAINED_ON.items():
        folder = Path(os.environ["PARCELCROP_DATA"], "imagery", name)
        table = parcelcrop.extract(scenes=folder / "scenes", parcels=folder / parcels)
        yield forecast_row(name, in_season(read_series(Layer.parse(table)), Season(2018)))
    examples = {name: outlook.examples(name) for name in outlook.SETS}
    for group in LEFT_OUT:
        network = outlook.train([each for name, each in examples.items() if name not in group])
        yield from (forecast_row(name, read_source(name).series, network) for name in group)


def lag_rows():
    """A tenth of the real parcels are delayed or advanced by 10 days, and measured again."""
    for name in ("fr-tarn-2018", "fr-brittany-2018", "nl-brabant-2025"):
        source = read_source(name)
        series = source.series.take(np.flatnonzero(~np.isin(source.crop, ["grassland", ""])))
        crops = pd.Series(source.crop[~np.isin(source.crop, ["grassland", ""])])
        shift = np.random.default_rng(0).choice([0, -10, 10], len(series), p=[0.9, 0.05, 0.05])
        for date in ("31 May", "30 June", "31 July"):
            lags = np.full((2, len(series)), np.nan)
            for lag, each in zip(lags, (series, moved(series, shift[series.parcel])), strict=True):
                history = History.on(each, Season.day(date))
                lag[history.parcels] = measure_lags(history, crops[history.parcels]).days
            errors = pd.Series(np.abs(lags[1] - lags[0] - shift)[shift != 0]).dropna()
            yield [name, date, f"{np.isfinite(lags[0]).mean():.0%}", len(errors), errors.mean()]


if __name__ == "__main__":
    print_table(["Set", "Up to", "With a lag", "Moved and measured", "Error (days)"], lag_rows())
    print("\nErrors as a share of the last value's. For auto, also the values inside the range.")
    methods = ["average", "linear", "lstm", "auto", "3 weeks early", "3 weeks late"]
    print_table(["Left out", "MAE of last", *methods], forecast_rows())
