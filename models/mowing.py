"""Train the mowing detector, `mowing.onnx`, on the dated cuts of `mowing/sk-cameras`.

    python -m parcelcrop.models.mowing

It is seeded, and takes under a minute on one core. PARCELCROP_DATA names the reference data.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.jobs.options import Layer
from ..core.monitor.mowing import DETECTOR, VARIABLES, describe_intervals
from ..core.monitor.observations import clear_observations, timeline
from ..core.series.reading import read_series
from ..core.series.screening import UNMASKED_CLOUD
from ..core.series.season import days, in_season
from ..core.series.table import Series
from ..core.series.variables import with_variables
from ..core.terms.season import HARVEST, Season

#: The variables of each copy of the training set, so that one detector serves any table.
VIEWS = (
    *[VARIABLES, ("NDVI",)] * 5,
    ("NDVI", "B02", "B04", "B08", "GRVI"),
    ("NDVI", "B04", "B08"),
    ("NDVI", "B04", "B08", "B11", "NDWI_SWIR"),
    tuple(name for name in VARIABLES if name != "B05"),
)
_DATE_ERROR = 3  # days by which a recorded cut may be off


@dataclass(frozen=True)
class Meadows:
    """Plots with known cuts. `cuts` has a row for each: its `parcel` and its `day` of season."""

    series: Series
    plots: pd.DataFrame
    cuts: pd.DataFrame

    @classmethod
    def read(cls, name: str) -> "Meadows":
        folder = Path(os.environ["PARCELCROP_DATA"]) / "mowing" / name
        series = in_season(read_series(Layer(folder / "series.parquet")), Season())
        plots = pd.read_parquet(folder / "parcels.parquet").set_index("parcel_id").loc[series.ids]
        events = pd.read_parquet(folder / "events.parquet").query("event == 'mowing'")
        parcel = series.ids.get_indexer(events["parcel_id"])
        day = events["date"].to_numpy("datetime64[D]") - np.asarray(series.origin)[parcel]
        return cls(series, plots, pd.DataFrame({"parcel": parcel, "day": day.astype(int)}))

    def seen_as(self, variables: tuple[str, ...]) -> Series:
        """The clear observations of a table that holds only these variables."""
        return clear_observations(with_variables(self.series, variables), VARIABLES, UNMASKED_CLOUD)


def train(meadows: Meadows, used: np.ndarray, seed: int = 0) -> bytes:
    """The detector's graph, from the plots for which `used` is true."""
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from xgboost import XGBClassifier

    rng, inputs, labels = np.random.default_rng(seed), [], []
    for number, variables in enumerate(VIEWS):
        series, cuts = meadows.seen_as(variables), meadows.cuts
        series = series.rows(used[series.parcel])
        if number >= 2:
            series, cuts = _varied(series, cuts, rng)
        rows, features = describe_intervals(series)
        inputs.append(features)
        labels.append(_holds_cut(series, rows, cuts))
    trees = XGBClassifier(
        n_estimators=200,
        learning_rate=0.06,
        max_depth=5,
        max_bin=32,
        min_child_weight=3,
        colsample_bytree=0.3,
        n_jobs=1,
        random_state=seed,
    ).fit(np.concatenate(inputs), np.concatenate(labels))
    shape = FloatTensorType([None, inputs[0].shape[1]])
    graph = convert_xgboost(trees, name="mowing", initial_types=[("intervals", shape)])
    return bytes(graph.SerializeToString())


def _varied(
    series: Series, cuts: pd.DataFrame, rng: np.random.Generator
) -> tuple[Series, pd.DataFrame]:
    """The plots under more cloud, with the faster regrowth and shallower dips of fertile land."""
    count = len(series)
    series = series.rows(rng.random(len(series.date)) < rng.uniform(0.5, 1, count)[series.parcel])
    parcel, pace, depth = series.parcel, rng.uniform(0.6, 1.1, count), rng.uniform(0.7, 1.1, count)

    def paced(day: np.ndarray, parcel: np.ndarray) -> np.ndarray:
        return np.rint(HARVEST + (day - HARVEST) * pace[parcel]).astype(int)

    values = pd.DataFrame(series.values)
    usual = values.groupby(parcel).transform("median")
    values = usual + (values - usual).mul(depth[parcel], axis=0)
    values["NDVI"] += rng.normal(0.02, 0.03, count)[parcel]
    series = replace(
        series,
        date=np.asarray(series.origin)[parcel] + days(paced(series.day, parcel)),
        values={name: values[name].to_numpy(np.float32) for name in values},
    )
    return series, cuts.assign(day=paced(cuts["day"].to_numpy(), cuts["parcel"].to_numpy()))


def _holds_cut(series: Series, rows: np.ndarray, cuts: pd.DataFrame) -> np.ndarray:
    """bool[intervals]. A cut is in the interval near its date where NDVI drops most."""
    time, ndvi = timeline(series), series.values["NDVI"]
    start, end, drop = time[rows], time[rows + 1], ndvi[rows] - ndvi[rows + 1]
    labels = np.zeros(len(rows), bool)
    for cut in cuts["parcel"] * 1000 + cuts["day"]:
        near = np.flatnonzero((start <= cut + _DATE_ERROR) & (end > cut - _DATE_ERROR))
        if len(near):
            labels[near[drop[near].argmax()]] = True
    return labels


if __name__ == "__main__":
    cameras = Meadows.read("sk-cameras")
    DETECTOR.write_bytes(train(cameras, np.ones(len(cameras.plots), bool)))
