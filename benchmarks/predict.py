"""`predict` on 100,000 parcels of 70 dates, against a random forest script doing the same job.

The table is simulated from the Brittany parcels of the reference data (PARCELCROP_DATA), with
noise and a tenth of the dates under cloud. The forest has 300 trees, trained beforehand. Its
script reads the table with pandas, fills a 10-day grid linearly, predicts on all cores and writes.
"""

import os
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

PARCELS, TRAINING = 100_000, 5_000
DATES = pd.date_range("2018-01-10", periods=70, freq="5D")
BANDS = ["B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12"]


def fill_with_pandas(wide: pd.DataFrame) -> np.ndarray:
    return wide.interpolate(axis=1, limit_direction="both").to_numpy()


def fill_with_numpy(wide: pd.DataFrame) -> np.ndarray:
    """One interpolation over all parcels laid end to end, as an expert would write it."""
    values = wide.ffill(axis=1, limit_area="outside").bfill(axis=1, limit_area="outside")
    flat = values.to_numpy().flatten()
    gaps = np.isnan(flat)
    flat[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), flat[~gaps])
    return flat.reshape(wide.shape)


FILLS = {"pandas": fill_with_pandas, "numpy": fill_with_numpy}


def features(table: pd.DataFrame, fill: str) -> pd.DataFrame:
    wide = table.pivot(index="parcel_id", columns="date", values=BANDS)
    return pd.DataFrame(np.hstack([FILLS[fill](wide[band])[:, ::2] for band in BANDS]), wide.index)


def forest_script(fill: str, series: str, forest: str, output: str) -> None:
    grid, model = features(pd.read_parquet(series), fill), joblib.load(forest)
    shares = model.predict_proba(grid.to_numpy())
    crops = {"crop": model.classes_[shares.argmax(axis=1)], "confidence": shares.max(axis=1)}
    pd.DataFrame(crops, grid.index).to_parquet(output)


def prepare(series: Path, forest: Path) -> None:
    from sklearn.ensemble import RandomForestClassifier

    folder = Path(os.environ["PARCELCROP_DATA"], "series", "fr-brittany-2018")
    real = pd.read_parquet(folder / "series.parquet").astype({"date": DATES.dtype})
    wide = real.pivot(index="date", columns="parcel_id", values=BANDS)
    wide = wide.reindex(wide.index.union(DATES)).interpolate("time", limit_direction="both")
    cube = wide.loc[DATES].to_numpy(np.float32).reshape(len(DATES), len(BANDS), -1)
    rng = np.random.default_rng(0)
    chosen = rng.integers(cube.shape[2], size=PARCELS)
    values = cube.transpose(2, 0, 1)[chosen].reshape(-1, len(BANDS))
    values *= 1 + 0.05 * rng.standard_normal(values.shape, np.float32)
    table = pd.DataFrame(values, columns=BANDS)
    table.insert(0, "date", np.tile(DATES, PARCELS))
    table.insert(0, "parcel_id", np.repeat(np.arange(PARCELS), len(DATES)))
    table = table[rng.random(len(table)) > 0.1]
    table.to_parquet(series, index=False)

    crops = pd.read_parquet(folder / "parcels.parquet").set_index("parcel_id")["crop"]
    labels = crops[wide[BANDS[0]].columns[chosen[:TRAINING]]]
    grid = features(table[table["parcel_id"] < TRAINING], "numpy").to_numpy()
    joblib.dump(RandomForestClassifier(300, n_jobs=-1, random_state=0).fit(grid, labels), forest)


def main() -> None:
    from measure import WORK, measure, parcelcrop, print_table

    series, forest, output = (
        WORK / f"predict-{n}" for n in ("in.parquet", "forest", "out.parquet")
    )
    if not forest.exists():
        prepare(series, forest)
    ours = measure(parcelcrop("predict", "--series", series, "--output", output))
    timings = {"parcelcrop predict": ours}
    timings["parcelcrop temporal"] = measure(
        parcelcrop("temporal", "--series", series, "--output", WORK / "predict-temporal.gpkg")
    )
    for fill in FILLS:
        command = [sys.executable, __file__, fill, series, forest, WORK / "predict-peer.parquet"]
        timings[f"Random forest, gaps filled with {fill}"] = measure(command)
    print_table(
        [f"{PARCELS:,} parcels, {len(DATES)} dates", "Wall s", "CPU s", "Peak MB", "Times ours"],
        ([name, t.wall, t.cpu, t.peak_mb, t.wall / ours.wall] for name, t in timings.items()),
    )


if __name__ == "__main__":
    forest_script(*sys.argv[1:]) if sys.argv[1:] else main()
