"""`train`, `check` and `refine` on 20,000 real samples, against one fit of a random forest.

The samples are the two American sets together. The forest has 300 trees and uses every core, and
only its fit is timed. Each of our jobs is a whole process, with its validation and its files.
"""

import os
import time
from pathlib import Path

import pandas as pd
from measure import WORK, measure, parcelcrop, print_table
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.series.reading import read_series
from parcelcrop.core.series.season import in_season
from parcelcrop.core.terms.season import Season
from parcelcrop.core.train.features import Features, local_inputs
from sklearn.ensemble import RandomForestClassifier

SETS = [
    Path(os.environ["PARCELCROP_DATA"], "series", f"us-{n}-2021")
    for n in ("arkansas", "california")
]
SERIES, PARCELS = WORK / "american-series.parquet", WORK / "american-parcels.parquet"


def prepare() -> None:
    for name, target in (("series", SERIES), ("parcels", PARCELS)):
        tables = [pd.read_parquet(folder / f"{name}.parquet") for folder in SETS]
        for table, folder in zip(tables, SETS, strict=True):
            table["parcel_id"] = folder.name + table["parcel_id"].astype(str)
        pd.concat(tables).rename(columns={"crop": "truth"}).to_parquet(target, index=False)


def forest() -> tuple[float, float]:
    series = in_season(read_series(Layer(SERIES)), Season())
    grid = Features(local_inputs(series)).read(series)[0]
    labels = pd.read_parquet(PARCELS).set_index("parcel_id").loc[series.ids, "source_label"]
    wall, cpu = time.perf_counter(), time.process_time()
    RandomForestClassifier(300, n_jobs=-1, random_state=0).fit(grid, labels)
    return time.perf_counter() - wall, time.process_time() - cpu


if __name__ == "__main__":
    prepare()
    wall, cpu = forest()
    rows: list[list[object]] = [["One fit of the forest", wall, cpu, "", 1.0]]
    for job, suffix in (("train", "onnx"), ("check", "parquet"), ("refine", "parquet")):
        output = WORK / f"american-{job}.{suffix}"
        output.unlink(missing_ok=True)
        inputs = ("--series", SERIES, "--parcels", PARCELS, "--label-field", "source_label")
        ours = measure(parcelcrop(job, *inputs, "--output", output))
        rows.append([f"`{job}`", ours.wall, ours.cpu, ours.peak_mb, wall / ours.wall])
    print_table(["20,000 samples", "Wall", "CPU", "Peak MB", "Speed-up"], rows)
