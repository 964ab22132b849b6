"""Gap filling against linear interpolation and scikit-learn's imputers; exploring at scale.

Real observations are hidden in two runs of 30 days a parcel, and `impute` is run as a command on
what is left. `python gaps.py accuracy`, `ablation`, `speed` or `growth` runs one part.
"""

import os
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from measure import WORK, Timing, measure, parcelcrop, print_table
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.gaps.filling import Filling, fill
from parcelcrop.core.gaps.network import Network
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from threadpoolctl import threadpool_limits

SERIES = Path(os.environ.get("PARCELCROP_DATA", ""), "series")
REGIONS = {"Tarn": "fr-tarn-2018", "Brittany": "fr-brittany-2018", "Brabant": "nl-brabant-2025"}
UNTUNED = {
    "Gascony": "fr-gascony-2023",
    "Corsica": "fr-corsica-2022",
    "Austria": "at-2017-l1c",
    "Denmark": "dk-2017-l1c",
    "Canada": "ca-2017",
}
SMALL = (5, 20, 100)  # parcels
GIVEN, FILLED = WORK / "gaps.parquet", WORK / "gaps-filled.parquet"


def load(*names: str) -> pd.DataFrame:
    """Parcels by (variable, date), with NDVI."""
    rows = pd.concat(pd.read_parquet(SERIES / name / "series.parquet") for name in names)
    if "NDVI" not in rows:
        rows["NDVI"] = (rows["B08"] - rows["B04"]) / (rows["B08"] + rows["B04"])
    rows["date"] = pd.to_datetime(rows["date"])
    rows = rows[rows["date"].dt.year <= rows["date"].dt.year.mode()[0]]  # as the season does
    return rows.groupby(["parcel_id", "date"]).mean().astype("float32").unstack()


def simulate(table: pd.DataFrame, parcels: int) -> pd.DataFrame:
    """Each parcel is a blend of two real ones, with noise, under the clouds of a third."""
    random = np.random.default_rng(0)
    first, second, third = random.integers(len(table), size=(3, parcels))
    share = random.random((parcels, 1), np.float32) / 3
    variables = {}
    for name in table.columns.unique(0):
        real = table[name].iloc[:, :70]
        curves = real.interpolate("time", axis=1, limit_direction="both").to_numpy()
        values = curves[first] * (1 - share) + curves[second] * share
        values += random.standard_normal(values.shape, np.float32) * curves.std() / 20
        values[real.isna().to_numpy()[third]] = np.nan
        variables[name] = pd.DataFrame(values, columns=real.columns).rename_axis("parcel_id")
    return pd.concat(variables, axis=1)


def hide(table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The table without two runs of 30 days a parcel, and the NDVI cells that it lost."""
    dates = table["NDVI"].columns
    days = (dates - dates[0]).days.to_numpy()
    starts = np.random.default_rng(1).uniform(0, days[-1] - 30, (2, len(table), 1))
    hidden = ((days >= starts) & (days < starts + 30)).any(axis=0) & table["NDVI"].notna().values
    return table.mask(np.tile(hidden, len(table.columns.unique(0)))), hidden


def store(table: pd.DataFrame) -> None:
    table.stack().dropna(how="all").reset_index().to_parquet(GIVEN)


def ours(table: pd.DataFrame, method: str = "auto") -> tuple[np.ndarray, Timing]:
    store(table)
    timing = measure(
        parcelcrop("impute", "--series", GIVEN, "--output", FILLED, "--method", method)
    )
    rows = pd.read_parquet(FILLED, columns=["parcel_id", "date", "NDVI"])
    filled = rows.astype({"date": "M8[s]"}).pivot(index="parcel_id", columns="date", values="NDVI")
    return filled.reindex_like(table["NDVI"]).to_numpy(), timing


def error(filled: np.ndarray, table: pd.DataFrame, hidden: np.ndarray) -> float:
    return float(np.abs(filled - table["NDVI"].to_numpy())[hidden].mean())


def linear(left: pd.DataFrame) -> np.ndarray:
    return left["NDVI"].interpolate("time", axis=1, limit_direction="both").to_numpy()


def accuracy_rows() -> Iterator[tuple[object, ...]]:
    for region, name in (REGIONS | UNTUNED).items():
        table = load(name)
        left, hidden = hide(table)
        imputers = (SimpleImputer(), KNNImputer(weights="distance"), IterativeImputer())
        with warnings.catch_warnings(action="ignore"):
            fills = [linear(left), *(i.fit_transform(left["NDVI"].to_numpy()) for i in imputers)]
        peers = [error(filled, table, hidden) for filled in fills]
        alone, whole = (error(ours(given)[0], table, hidden) for given in (left[["NDVI"]], left))
        ratios = f"{alone / min(peers):.3f}", f"{whole / min(peers):.3f}"
        yield (
            f"{region}, untuned" if region in UNTUNED else region,
            *peers,
            alone,
            ratios[0],
            whole,
            ratios[1],
        )


def in_memory(table: pd.DataFrame, method: str) -> tuple[float, float]:
    """The error on NDVI of a method or of the network alone, and its CPU seconds."""
    left, hidden = hide(table)
    columns = ["NDVI", *(name for name in left.columns.unique(0) if name != "NDVI")]
    columns = [name for name in columns if left[name].notna().any(axis=None)]
    cube = np.stack([left[name].to_numpy(np.float32) for name in columns])
    days = (left["NDVI"].columns - left["NDVI"].columns[0]).days.to_numpy()
    start = time.process_time()
    if method == "network":
        with threadpool_limits(1):
            cube = Network(cube, days)(cube)
    else:
        fill(cube, days, columns, Filling(method), Feedback())
    return error(cube[0], table, hidden), time.process_time() - start


def ablation_rows() -> Iterator[tuple[object, ...]]:
    """Each half of `auto` alone, and their average, on the whole table."""
    for region, name in (REGIONS | UNTUNED).items():
        table = load(name)
        yield region, *(x for m in ("gmm", "network", "auto") for x in in_memory(table, m))


def small_rows() -> Iterator[tuple[object, ...]]:
    """From how many parcels the mixture beats straight lines, over ten samples of each size."""
    for region, name in (REGIONS | UNTUNED).items():
        ndvi, ratios = load(name)[["NDVI"]], []
        for size in SMALL:
            samples = [ndvi.sample(size, random_state=seed) for seed in range(10)]
            mixture, straight = (
                np.nanmean([in_memory(s.dropna(axis=1, how="all"), method)[0] for s in samples])
                for method in ("gmm", "linear")
            )
            ratios.append(mixture / straight)
        yield region, *ratios


def speed_rows() -> Iterator[tuple[object, ...]]:
    tarn = load(REGIONS["Tarn"])
    tables = {
        "20,020 real, 36 dates": load("us-arkansas-2021", "us-california-2021")[["NDVI"]],
        "20,000 simulated, 70 dates": simulate(tarn[["NDVI"]], 20_000),
    }
    for name, table in tables.items():
        left, hidden = hide(table)
        start = time.perf_counter()
        filled = KNNImputer(weights="distance").fit_transform(left["NDVI"].to_numpy())
        peer = time.perf_counter() - start
        yield "KNNImputer, the call alone", name, peer, 1, error(filled, table, hidden), ""
        filled, took = ours(left, "knn")
        yield "knn", name, took.wall, peer / took.wall, error(filled, table, hidden), took.peak_mb


def auto_speed_rows() -> Iterator[tuple[object, ...]]:
    tarn = load(REGIONS["Tarn"])
    for name, table in (("NDVI", tarn[["NDVI"]]), ("11 variables", tarn)):
        took = ours(simulate(table, 100_000))[1]
        yield name, took.wall, took.cpu, took.peak_mb


def growth_rows() -> Iterable[list[str]]:
    page, tarn = WORK / "gaps.html", load(REGIONS["Tarn"])[["NDVI"]]
    commands = {
        "impute --method knn": ("--output", FILLED),
        "cluster": ("--output", FILLED, "--report", page),
        "pca": ("--output", FILLED, "--report", page),
        "inspect": ("--output", page),
        "temporal": ("--all-variables", "--output", FILLED),
    }
    rows = {command: [command] for command in commands}
    for parcels in (1000, 10_000, 100_000):
        store(simulate(tarn, parcels))
        for command, outputs in commands.items():
            took = measure(parcelcrop(*command.split(), "--series", GIVEN, *outputs))
            size = f", page {page.stat().st_size / 1e6:.1f} MB" if page in outputs else ""
            rows[command].append(f"{took.wall:.1f} s, {took.peak_mb:.0f} MB{size}")
    return rows.values()


if __name__ == "__main__":
    if not SERIES.is_dir():
        sys.exit("Set PARCELCROP_DATA to the folder of reference data.")
    parts = sys.argv[1:] or ["accuracy", "ablation", "speed", "growth"]
    if "accuracy" in parts:
        peers = ["Linear", "Mean", "KNNImputer", "IterativeImputer"]
        auto = ["auto, NDVI alone", "To the best peer", "auto, whole table", "To the best peer"]
        print_table(["NDVI MAE", *peers, *auto], accuracy_rows())
    if "ablation" in parts:
        header = ["gmm", "CPU s", "Network", "CPU s", "auto", "CPU s"]
        print_table(["NDVI MAE", *header], ablation_rows())
        sizes = [f"{size} parcels" for size in SMALL]
        print_table(["MAE of gmm over that of linear", *sizes], small_rows())
    if "speed" in parts:
        header = ["Method", "Parcels", "Seconds", "Times faster than KNNImputer", "MAE", "Peak MB"]
        print_table(header, speed_rows())
        print_table(["auto on 100,000 simulated", "Wall s", "CPU s", "Peak MB"], auto_speed_rows())
    if "growth" in parts:
        print_table(["Simulated NDVI, 70 dates", "1,000", "10,000", "100,000"], growth_rows())
