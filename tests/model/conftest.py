import numpy as np
import pandas as pd
import pytest
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.learn.model import load_model
from parcelcrop.core.series.reading import read_series
from parcelcrop.core.series.season import in_season
from parcelcrop.core.terms.season import Season

SOIL = {"B02": 0.07, "B03": 0.1, "B04": 0.13, "B08": 0.2, "B11": 0.3}
LEAVES = {"B02": 0.02, "B03": 0.05, "B04": 0.025, "B08": 0.45, "B11": 0.17}
PEAKS = {"early": 120, "late": 215}


@pytest.fixture(scope="session")
def as_series(tmp_path_factory):
    """A data frame as the engine holds it, once read from a file and cut to its season."""

    def read(table):
        path = tmp_path_factory.mktemp("series") / "series.parquet"
        table.to_parquet(path, index=False)
        return in_season(read_series(Layer(path)), Season(), Feedback())

    return read


@pytest.fixture(scope="session")
def simulate():
    """A simulated table of two crops that peak on different days, and each parcel's crop."""

    def make(dates, parcels=40, seed=0):
        rng, dates = np.random.default_rng(seed), pd.DatetimeIndex(dates)
        crops = np.resize(list(PEAKS), parcels)
        peak = np.array([PEAKS[crop] for crop in crops]) + rng.normal(0, 5, parcels)
        cover = np.exp(-(((dates.day_of_year.to_numpy() - peak[:, None]) / 45) ** 2)).ravel()
        table = {"parcel_id": np.repeat(np.arange(parcels), len(dates))}
        table["date"] = np.tile(dates, parcels)
        for band, soil in SOIL.items():
            table[band] = (soil + cover * (LEAVES[band] - soil)) * rng.normal(1, 0.03, len(cover))
        return pd.DataFrame(table), crops

    return make


@pytest.fixture(scope="session")
def pretrained():
    return load_model()


@pytest.fixture(scope="session")
def brittany(data):
    """Every tenth parcel of a real set. The model learnt from it: it tests behaviour, not skill."""
    table = pd.read_parquet(data / "series/fr-brittany-2018/series.parquet")
    table = table[table["parcel_id"].isin(table["parcel_id"].unique()[::10])]
    return table.assign(date=pd.to_datetime(table["date"]))
