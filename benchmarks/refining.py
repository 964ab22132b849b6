"""How `refine` and the review order do on real parcels, from networks that never saw the region.

Needs PARCELCROP_DATA, and the networks that `make model` leaves in build/folds (or in the folder
that PARCELCROP_FOLDS names). Name some of `TABLES` to print only those.
"""

import logging
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import parcelcrop
from measure import ROOT, print_table
from parcelcrop.core.crops.labels import Labels
from parcelcrop.core.feedback import SILENT
from parcelcrop.core.files.parcels import read_parcels
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.learn.mapping import map_crops
from parcelcrop.core.learn.model import Model, load_model
from parcelcrop.core.series.joining import join
from parcelcrop.core.series.reading import read_series
from parcelcrop.core.series.season import in_season
from parcelcrop.core.series.table import Series
from parcelcrop.core.terms.crops import GROUP_OF
from parcelcrop.core.terms.season import Season
from parcelcrop.core.train.refining import Refinement
from parcelcrop.core.train.starting_point import StartingPoint
from sklearn.ensemble import RandomForestClassifier

DATA = Path(os.environ["PARCELCROP_DATA"])
FOLDS = Path(os.environ.get("PARCELCROP_FOLDS", ROOT / "build" / "folds"))
SETS = sorted(path.name for path in (DATA / "series").iterdir())
PARCELS = 2000  # drawn from each set
DRAWS = 3


def is_right(crops: pd.Series, truth: np.ndarray) -> np.ndarray:
    """A parcel that is labelled with a group alone is right when its crop is in that group."""
    crops = crops.astype(object).fillna("")
    return np.asarray((crops == truth) | (crops.map(GROUP_OF) == truth))


def share(hits: np.ndarray) -> str:
    return f"{hits.mean():.1%} of {len(hits):,}" if len(hits) else "none"


def table_of(name: str) -> pd.DataFrame:
    """The set's labelled parcels. Chile's annual crops go by the names of its source."""
    parcels = pd.read_parquet(DATA / "series" / name / "parcels.parquet")
    if name == "cl-2020":
        parcels["crop"] = parcels["crop"].fillna(parcels["source_label"].str.lower())
    return parcels[parcels["crop"].notna()]


def network_without(name: str) -> Model:
    """The shipped model serves for the sets that it was not trained on."""
    shipped = load_model()
    return (
        load_model(FOLDS / f"without-{name}.onnx") if name in shipped.training["sets"] else shipped
    )


@dataclass(frozen=True)
class Sample:
    """Some parcels of a set that were seen well, with their first map."""

    start: StartingPoint
    truth: np.ndarray
    first_map: pd.DataFrame

    def refined(self, known: np.ndarray) -> pd.DataFrame:
        """The map once the crops of these parcels are known."""
        is_known = np.isin(np.arange(len(self.truth)), known)
        labels = Labels.of(pd.Series(self.truth).where(is_known))
        return Refinement.of(self.start, labels, is_known, None, SILENT).fields()

    def errors(self, crop_map: pd.DataFrame, known: np.ndarray) -> int:
        return int(np.delete(~is_right(crop_map["crop"], self.truth), known).sum())


def samples(name: str, size: int) -> Iterator[Sample]:
    table, model = table_of(name), network_without(name)
    whole: Series = read_series(Layer(DATA / "series" / name / "series.parquet"))
    season = Season(start="03-01" if name == "cl-2020" else "09-01")
    whole = in_season(join(whole, read_parcels(Layer.parse(table))), season)
    seen = np.flatnonzero(StartingPoint.of(whole, model, SILENT, required=True).seen)
    for seed in range(DRAWS if size < len(seen) else 1):
        rows = np.sort(np.random.default_rng(seed).permutation(seen)[:size])
        series, parcels = whole.take(rows), read_parcels(Layer.parse(table.iloc[rows]))
        start = StartingPoint.of(series, model, SILENT, required=True)
        truth = table["crop"].to_numpy(object)[rows]
        yield Sample(start, truth, map_crops(series, parcels, model, SILENT).fields)


def reviewer() -> None:
    """A reviewer answers ten parcels a round. The baseline corrects the least confident ones."""

    def row(name: str) -> list[object]:
        errors, ok, right, count = np.zeros((6, 2), int), np.zeros(6), np.zeros(6), 0
        for layer in samples(name, PARCELS):
            crop_map, known, count = layer.first_map, np.array([], int), count + len(layer.truth)
            least_confident = crop_map["confidence"].sort_values().index.to_numpy()
            for turn in range(6):
                if turn:
                    known = np.append(known, crop_map["review"].dropna().sort_values().index[:10])
                    crop_map = layer.refined(known)
                baseline = layer.errors(layer.first_map, least_confident[: 10 * turn])
                errors[turn] += layer.errors(crop_map, known), baseline
                reliable = np.delete(crop_map["status"] == "ok", known)
                ok[turn] += reliable.sum()
                right[turn] += np.delete(is_right(crop_map["crop"], layer.truth), known)[
                    reliable
                ].sum()
        worst = np.argmin(np.where(ok > 0, right / ok.clip(1), 2))
        return [
            name,
            f"{count:,}",
            f"{errors[0, 0]:,}",
            *(f"{ours:,} / {baseline:,}" for ours, baseline in errors[[2, 5]]),
            f"{ok[0] / count:.0%} to {ok[5] / count:.0%}",
            f"{right[worst] / max(ok[worst], 1):.1%} of {ok[worst]:,.0f} after {10 * worst}",
        ]

    header = ["Set", "Parcels", "Errors at first", "After 20 / baseline", "After 50 / baseline"]
    print_table([*header, "Share `ok`", "Right when `ok`, worst round"], map(row, SETS))


def five_labels() -> None:
    """Errors with five labels a crop, over those of a random forest with the same labels."""

    def ratio(name: str, size: int) -> str:
        ours = forest = 0
        for number, layer in enumerate(samples(name, size)):
            truth = pd.Series(layer.truth)
            common = (truth.map(truth.value_counts()) >= 10) & (truth != "winter_cereal")
            curves = layer.start.rows[:, : layer.start.features.curves]
            for seed in range(2 * number, 2 * number + 2):
                drawn = truth[common].sample(frac=1, random_state=seed)
                known = drawn.groupby(drawn).head(5).index.to_numpy()
                tested = common & ~truth.index.isin(known)
                trees = RandomForestClassifier(300, random_state=seed)
                forest += (trees.fit(curves[known], truth[known]).predict(curves) != truth)[
                    tested
                ].sum()
                ours += (~is_right(layer.refined(known)["crop"], layer.truth))[tested].sum()
        return f"{ours / forest:.2f} ({ours:,} / {forest:,})"

    rows = ([name, ratio(name, PARCELS), ratio(name, 300)] for name in SETS)
    print_table(["Set", f"Up to {PARCELS:,} parcels", "Up to 300 parcels"], rows)


def some_crops() -> None:
    """Only the two commonest crops are labelled, with 100 parcels each at most."""

    def row(name: str) -> list[object]:
        layer = next(samples(name, PARCELS))
        truth = pd.Series(layer.truth)
        taught = truth.isin(truth.value_counts().index[:2])
        known = truth[taught].sample(frac=0.5, random_state=0).groupby(truth).head(100).index
        crop_map = layer.refined(known.to_numpy())
        before, after = (
            is_right(each["crop"], layer.truth) for each in (layer.first_map, crop_map)
        )
        ok = (crop_map["status"] == "ok") & ~truth.index.isin(known)
        return [
            name,
            f"{before[~taught].mean():.0%}",
            f"{after[~taught].mean():.0%}",
            share(after[ok]),
        ]

    print_table(["Set", "Other crops right, before", "After", "Right when `ok`"], map(row, SETS))


def herault() -> None:
    """The real scenes, refined with the declarations. Each parcel is held out."""
    folder = DATA / "imagery" / "fr-herault-2018"
    parcels = geopandas.read_file(folder / "parcels")
    crop_map = parcelcrop.classify(
        scenes=folder / "scenes", parcels=parcels, label_field="EC_hcat_n"
    )
    declared = parcelcrop.parcels(parcels=parcels, label_field="EC_hcat_n")
    by_crop = crop_map["status"] == "ok"
    right = np.where(
        by_crop,
        crop_map["crop"] == declared["decl_crop"].fillna(parcels["EC_hcat_n"]),
        crop_map["crop_group"] == declared["decl_group"].fillna(parcels["EC_hcat_n"]),
    )
    row = [len(parcels), share(right[by_crop]), share(right[crop_map["group_ok"]])]
    print_table(["Parcels", "Right when `ok`", "Right when reliable by crop or group"], [row])


def other_seasons() -> None:
    """A model of `train` on half of a set, applied to the other half with its dates moved."""

    def rows() -> Iterator[list[object]]:
        for name, other in (
            ("nl-brabant-2025", None),
            ("fr-tarn-2018", "fr-brittany-2018"),
            ("fr-brittany-2018", "fr-tarn-2018"),
            ("dk-2017-l1c", "at-2017-l1c"),
        ):
            table, series = (
                table_of(name),
                pd.read_parquet(DATA / "series" / name / "series.parquet"),
            )
            taught = table.sample(400, random_state=0)
            model = parcelcrop.train(
                series=series, parcels=taught, label_field="crop", model=network_without(name)
            )

            def result(series: pd.DataFrame, parcels: pd.DataFrame, model: Model = model) -> str:
                crop_map = parcelcrop.predict(series=series, parcels=parcels, model=model)
                right = is_right(crop_map["crop"], parcels["crop"].to_numpy(object))
                return share(right[crop_map["status"] == "ok"])

            rest, dates = table.drop(taught.index), pd.to_datetime(series["date"])
            cells = [
                result(series.assign(date=dates + pd.Timedelta(days=days)), rest)
                for days in (0, -25, -12, 12, 25)
            ]
            elsewhere = other and pd.read_parquet(DATA / "series" / other / "series.parquet")
            yield [name, len(rest), *cells, result(elsewhere, table_of(other)) if other else ""]

    header = ["Trained on", "Parcels", "Right when `ok`", "25 days earlier", "12 earlier"]
    print_table([*header, "12 later", "25 later", "Another region"], rows())


def untaught() -> None:
    """A model of `train` that was given 50 parcels of every crop but one."""

    def row(name: str, crop: str) -> list[object]:
        table, series = table_of(name), DATA / "series" / name / "series.parquet"
        taught = (
            table[table["crop"] != crop].sample(frac=1, random_state=0).groupby("crop").head(50)
        )
        model = parcelcrop.train(
            series=series, parcels=taught, label_field="crop", model=network_without(name)
        )
        rest, cells = table.drop(taught.index), []
        for each in (replace(model, support=None), model):
            ok = parcelcrop.predict(series=series, parcels=rest, model=each)["status"] == "ok"
            cells += [
                f"{ok[rest['crop'] == crop].mean():.0%}",
                f"{ok[rest['crop'] != crop].mean():.0%}",
            ]
        return [name, crop, *cells[2:], *cells[:2]]

    pairs = (
        ("fr-brittany-2018", "winter_barley"),
        ("fr-tarn-2018", "winter_barley"),
        ("nl-brabant-2025", "potato"),
        ("dk-2017-l1c", "spring_cereal"),
    )
    header = ["Set", "Untaught crop", "Its share `ok`", "That of the others"]
    print_table([*header, "Without the test of support", "Others"], (row(*pair) for pair in pairs))


TABLES = [reviewer, five_labels, some_crops, herault, other_seasons, untaught]

if __name__ == "__main__":
    logging.getLogger("parcelcrop").setLevel(logging.ERROR)
    for table in TABLES:
        if table.__name__ in sys.argv or len(sys.argv) == 1:
            table()
