"""Accuracy of `train` on real parcels, with encoders that never saw the region.

Needs PARCELCROP_DATA, and the encoders that `make model` leaves in build/folds (or in the folder
that PARCELCROP_FOLDS names). With --large it also trains on both American sets together.
"""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from measure import ROOT, print_table
from parcelcrop.core.crops.labels import Labels
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.learn.model import load_model
from parcelcrop.core.series.reading import read_series
from parcelcrop.core.series.season import in_season
from parcelcrop.core.terms.season import Season
from parcelcrop.core.train.features import Features, local_inputs
from parcelcrop.core.train.fitting import auto_priors, fit_methods
from parcelcrop.core.train.methods import METHODS, TrainingSet
from parcelcrop.core.train.validation import assign_folds
from sklearn.ensemble import RandomForestClassifier

SERIES = Path(os.environ["PARCELCROP_DATA"], "series")
FOLDS = Path(os.environ.get("PARCELCROP_FOLDS", ROOT / "build" / "folds"))
BRITTANY, TARN = "fr-brittany-2018", "fr-tarn-2018"
DRAWS = 5


@dataclass(frozen=True)
class Region:
    """The parcels of a set whose crop has at least 30 of them."""

    name: str
    encoder: Path
    parcels: pd.DataFrame
    features: Features
    rows: np.ndarray
    labels: Labels

    def training(
        self, taught: np.ndarray, unlabelled: bool = True
    ) -> tuple[TrainingSet, np.ndarray]:
        """With the other parcels as unlabelled ones, which are also those tested."""
        rest = np.setdiff1d(np.arange(len(self.rows)), taught)
        others = self.rows[rest[:4000] if unlabelled else rest[:0]]
        curves = self.features.curves
        labels, variables = self.labels.number[taught], len(self.features.inputs.variables)
        return TrainingSet(self.rows[taught], labels, curves, others, variables=variables), rest

    def draw(self, each: int, seed: int) -> np.ndarray:
        """That many parcels of each crop, but no more than three quarters of it."""
        crops = pd.Series(self.labels.number).sample(frac=1, random_state=seed)
        most = np.minimum(each, self.labels.counts * 3 // 4)[crops]
        return np.sort(crops.index[crops.groupby(crops).cumcount() < most])


def region(name: str, features: Features | None = None) -> Region:
    parcels = pd.read_parquet(SERIES / name / "parcels.parquet")
    parcels = parcels[parcels["crop"].map(parcels["crop"].value_counts()) >= 30]
    series = read_series(Layer(SERIES / name / "series.parquet"))
    series = in_season(series, Season(), Feedback())
    series = series.take(series.ids.get_indexer(parcels["parcel_id"]))
    encoder = FOLDS / f"without-{name}.onnx"
    features = features or Features(local_inputs(series), load_model(encoder))
    parcels = parcels.reset_index(drop=True)
    rows = features.read(series)[0]
    return Region(name, encoder, parcels, features, rows, Labels.of(parcels["crop"]))


def few_labels(place: Region) -> list[object]:
    errors, tested = np.zeros(3, int), 0
    for seed in range(DRAWS):
        training, rest = place.training(taught := place.draw(5, seed))
        alone = place.training(taught, unlabelled=False)[0]
        forest = RandomForestClassifier(300, random_state=seed).fit(training.grid, training.labels)
        answers = [forest.predict(place.rows[rest, : training.curves])]
        answers += [
            METHODS["transfer"](x).logits(place.rows[rest]).argmax(1) for x in (training, alone)
        ]
        errors += (answers != place.labels.number[rest]).sum(axis=1)
        tested += len(rest)
    forest, ours, alone = errors
    return [place.name, f"{tested:,}", f"{forest:,}", f"{ours:,}", ours / forest, alone / forest]


def auto_against_the_best(place: Region, each: int) -> list[object]:
    training, rest = place.training(place.draw(each, 0))
    truth, rows = place.labels.number[rest], place.rows[rest]
    singles = {
        name: (fit(training).logits(rows).argmax(1) == truth).mean()
        for name, fit in METHODS.items()
    }
    folds = assign_folds(training.labels, np.full((len(training.labels), 2), np.nan), 5, 0)[0]
    labels = Labels(place.labels.values, training.labels)
    priors = auto_priors(labels, place.features)
    model = fit_methods(priors, place.features, training, labels, folds, Feedback()).model
    grid = np.ascontiguousarray(rows[:, None, : training.curves])
    auto = (model.run(grid)["probabilities"].argmax(1) == truth).mean()
    best = max(singles, key=lambda name: singles[name])
    return [
        place.name,
        f"{len(folds):,}",
        f"{len(rest):,}",
        f"{auto:.3f}",
        f"{singles[best]:.3f}",
        best,
    ]


def sizes(tarn: Region) -> Iterator[tuple[Region, int]]:
    yield from [(tarn, 5), (tarn, 50), (region("nl-brabant-2025"), 300)]
    if "--large" in sys.argv:
        west = region("us-california-2021")
        east = region("us-arkansas-2021", west.features)
        labels = Labels.of(pd.concat([west.parcels["crop"], east.parcels["crop"]]))
        rows = np.concatenate([west.rows, east.rows])
        yield replace(west, name="United States", rows=rows, labels=labels), len(rows)


if __name__ == "__main__":
    if not FOLDS.is_dir():
        print(f"Skipped: run make model first, for the encoders in {FOLDS}.")
        sys.exit()
    logging.getLogger("parcelcrop").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    places = region(BRITTANY), region(TARN)
    print(f"Five labelled parcels a crop, over {DRAWS} draws:")
    print_table(
        [
            "Region",
            "Tested",
            "Forest's errors",
            "Transfer's",
            "Ratio",
            "Without unlabelled parcels",
        ],
        map(few_labels, places),
    )
    print("\nAccuracy of auto, and of the single method that turned out best:")
    print_table(
        ["Region", "Labelled", "Tested", "auto", "Best", "Which"],
        (auto_against_the_best(*case) for case in sizes(places[1])),
    )
