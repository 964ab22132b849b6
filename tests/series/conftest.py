"""Small series tables whose answers are known."""

import itertools

import numpy as np
import pandas as pd
import pytest


class Tables:
    """Writes series tables of 2024 into a test's folder, and names its outputs."""

    first = np.datetime64("2024-01-01")

    def __init__(self, folder):
        self.folder = folder
        self._numbers = itertools.count()

    def path(self, suffix):
        return self.folder / f"table{next(self._numbers)}.{suffix}"

    def rows(self, days, **columns):
        """From [parcels, days] arrays. Parcels count from 1; an empty row is left out."""
        columns = {name: np.atleast_2d(values) for name, values in columns.items()}
        parcels = len(next(iter(columns.values())))
        rows = pd.DataFrame(
            {
                "parcel_id": np.repeat(np.arange(1, parcels + 1), len(days)),
                "date": np.tile(self.first + np.asarray(days, "timedelta64[D]"), parcels),
                **{name: values.ravel().astype("float32") for name, values in columns.items()},
            }
        )
        return rows.dropna(how="all", subset=list(columns))

    def store(self, rows, suffix="parquet"):
        path = self.path(suffix)
        rows.to_csv(path, index=False) if suffix == "csv" else rows.to_parquet(path)
        return path

    def series(self, days, **columns):
        return self.store(self.rows(days, **columns))

    def run(self, command, series, **options):
        """The table that a command writes."""
        return pd.read_parquet(
            command(series=series, output=self.path("parquet"), **options)["OUTPUT"]
        )

    @staticmethod
    def hump(days, up, down, low=0.15, high=0.85):
        """A crop's curve, which is half-way on the days `up` and `down`."""
        return low + (high - low) * (np.tanh((days - up) / 12) - np.tanh((days - down) / 12)) / 2

    @classmethod
    def crops(cls, parcels, kinds=3, missing=0.3, dates=30):
        """Simulated: uneven days, each parcel's kind, its true curve, and that curve with gaps."""
        random = np.random.default_rng(0)
        days = np.sort(random.choice(np.arange(30, 330, 5), dates, replace=False))
        kind = np.arange(parcels) % kinds
        up = (60 + 150 * kind / kinds + random.normal(0, 3, parcels))[:, None]
        truth = cls.hump(days, up, up + 80) + random.normal(0, 0.01, (parcels, dates))
        truth = truth.astype("float32")
        return days, kind, truth, np.where(random.random(truth.shape) < missing, np.nan, truth)


@pytest.fixture
def tables(tmp_path):
    return Tables(tmp_path)
