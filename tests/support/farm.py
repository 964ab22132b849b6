"""A simulated farm, for behaviour that needs no real data. It is no evidence of accuracy."""

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from parcelcrop.core import api
from parcelcrop.core.feedback import Feedback

#: The day of the year on which each simulated crop is greenest.
PEAKS = (110, 170, 230)


class Farm:
    """Parcels of one hectare, 300 m apart. Parcel n has crop n % 3."""

    def __init__(self, folder, count=60, year=2021, step=12, seed=0):
        folder.mkdir(exist_ok=True)
        rng = np.random.default_rng(seed)
        self.folder, self.crop = folder, np.arange(count) % 3
        days = np.arange(15, 320, step)
        peak = np.array(PEAKS)[self.crop, None] + rng.normal(0, 5, (count, 1))
        green = np.exp(-(((days - peak) / 40) ** 2)).ravel()
        self.rows = pd.DataFrame(
            {
                "parcel_id": np.repeat(np.arange(1, count + 1), len(days)),
                "date": np.tile(
                    np.datetime64(f"{year}-01-01") + days.astype("timedelta64[D]"), count
                ),
                "pixels": 100,
                "B04": 0.14 - 0.11 * green + rng.normal(0, 0.004, green.size),
                "B08": 0.2 + 0.3 * green + rng.normal(0, 0.01, green.size),
            }
        )
        x, y = 600_000 + np.arange(count) % 8 * 300, 6_700_000 + np.arange(count) // 8 * 300
        self.layer = geopandas.GeoDataFrame(
            {"parcel_id": np.arange(1, count + 1), "label": self.named("early", "mid", "late")},
            geometry=shapely.box(x, y, x + 100, y + 100),
            crs=2154,
        )

    def named(self, *names):
        return pd.array(names).take(self.crop)

    def files(self):
        """Write both tables as they are now, and return them as options."""
        series, parcels = self.folder / "series.parquet", self.folder / "parcels.gpkg"
        self.rows.to_parquet(series)
        parcels.unlink(missing_ok=True)
        self.layer.to_file(parcels)
        return {"series": series, "parcels": parcels}


class Outcome(dict):
    """A job's outputs, with its `log`; `layer()` reads one of them."""

    def layer(self, key="OUTPUT"):
        path, _, name = self[key].partition("|layername=")
        if path.endswith(".parquet"):
            return pd.read_parquet(path)
        return pyogrio.read_dataframe(path, layer=name or 0)


@pytest.fixture(scope="session")
def run():
    def run(name, **options):
        events = []
        outcome = Outcome(api.run(name, options, Feedback(events.append)))
        outcome.log = "\n".join(event["message"] for event in events if "message" in event)
        return outcome

    return run


@pytest.fixture(scope="session")
def make_farm():
    return Farm


@pytest.fixture
def farm(tmp_path):
    return Farm(tmp_path)


@pytest.fixture(scope="session")
def model(run, tmp_path_factory):
    """A model of the farm's three crops, trained on another year."""
    earlier = Farm(tmp_path_factory.mktemp("earlier"), year=2019, seed=1)
    options = {"label_field": "label", "method": "svm", "output": earlier.folder / "model.onnx"}
    return run("train", **earlier.files(), **options)["OUTPUT"]
