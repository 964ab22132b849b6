"""What each part of `check` contributes, on real parcels with some labels made wrong on purpose.

`python checking.py` prints the ablation. `coefficients` fits those of `core/check/undeclared.py`.
Both need what `refining.py` needs.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from measure import print_table
from parcelcrop.core.check import checking, undeclared, verdicts
from parcelcrop.core.crops.labels import Labels
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.learn.model import Model
from parcelcrop.core.series.reading import read_series
from parcelcrop.core.series.season import in_season
from parcelcrop.core.series.table import Series
from parcelcrop.core.terms.season import Season
from parcelcrop.core.train import crossfit, space
from parcelcrop.core.train.softmax import fit_softmax
from refining import network_without
from sklearn.linear_model import LogisticRegression

SERIES = Path(os.environ.get("PARCELCROP_DATA", ""), "series")
TARN, DENMARK, BRABANT, CANADA = "fr-tarn-2018", "dk-2017-l1c", "nl-brabant-2025", "ca-2017"
PARCELS = 800  # drawn from each region
REGIONS = (TARN, DENMARK, BRABANT, CANADA)
#: In the fit, missing an undeclared crop costs this many false suspicions. Of 1, 2 and 4, it found
#: the most in the four regions, for few more false alarms.
MISS_COST = 4


@dataclass(frozen=True)
class Case:
    """Some parcels, with their true crop and the crop that they are made to declare."""

    series: Series
    truth: np.ndarray
    declared: np.ndarray
    model: Model

    def check(self) -> verdicts.Verdicts:
        labels = Labels.of(pd.Series(self.declared))
        return checking.check_declarations(
            self.series, labels, model=self.model, feedback=Feedback()
        )


def cases(region: str, seed: int = 0) -> Iterator[tuple[str, Case]]:
    """Each kind of layer that can be made from a region's crops of at least 100 parcels."""
    parcels = pd.read_parquet(SERIES / region / "parcels.parquet")
    crop = parcels["crop"].mask(parcels["crop"].isin(["other", "winter_cereal"]))
    parcels = parcels[crop.map(crop.value_counts()) >= 100].sample(frac=1, random_state=seed)
    parcels = parcels[:PARCELS]
    series = in_season(read_series(Layer(SERIES / region / "series.parquet")), Season(), Feedback())
    series = series.take(series.ids.get_indexer(parcels["parcel_id"]))
    truth, rng = parcels["crop"].to_numpy(object), np.random.default_rng(seed)
    crops, model = sorted(set(truth)), network_without(region)

    def case(rows: np.ndarray, wrong: np.ndarray) -> Case:
        """These parcels, of which the `wrong` ones declare another of the layer's crops."""
        declared, offered = truth.copy(), set(truth[rows & ~wrong])
        declared[wrong] = [rng.choice(sorted(offered - {c} or offered)) for c in truth[wrong]]
        return Case(series.take(np.flatnonzero(rows)), truth[rows], declared[rows], model)

    def first(count: int, among: np.ndarray) -> np.ndarray:
        return among & (among.cumsum() <= count)

    everything = np.ones(len(truth), bool)
    yield "5% wrong", case(everything, rng.random(len(truth)) < 0.05)
    yield "20% wrong", case(everything, rng.random(len(truth)) < 0.2)
    for start in (0, 80, 160):
        rows = first(80, np.arange(len(truth)) >= start)
        yield "80 parcels", case(rows, first(8, rows))
    for start in range(0, 600, 100):
        rows = np.any([first(8, (truth == c) & (np.arange(len(truth)) >= start)) for c in crops], 0)
        yield "Farm", case(rows, first(2, rows))
    for start in range(0, 600, 20):
        rows = np.any([first(1, (truth == c) & (np.arange(len(truth)) >= start)) for c in crops], 0)
        yield "Farm", case(rows, first(1, rows))
    for end in ("05-15", "06-15"):
        whole = case(everything, rng.random(len(truth)) < 0.05)
        early = whole.series.date <= np.datetime64(f"{parcels['season'].iloc[0]}-{end}")
        yield "Early season", replace(whole, series=whole.series.rows(np.flatnonzero(early)))
    whole = case(everything, rng.random(len(truth)) < 0.05)
    renamed = (truth == "maize") & (whole.declared == truth) & (rng.random(len(truth)) < 0.3)
    names = (np.where(renamed, "second name", crop) for crop in (truth, whole.declared))
    yield "Maize under two names", Case(whole.series, *names, model)
    for name in crops:
        rows = np.any([first(8, truth == c) & (c != "rapeseed") for c in crops], 0)
        codes = np.where(truth == name, "rapeseed", truth)[rows]
        yield (
            "A code read as another crop",
            Case(series.take(np.flatnonzero(rows)), codes, codes, model),
        )
    for name in crops:
        intruders = first(10, truth != name)
        yield "One crop declared", case((truth == name) | intruders, intruders)
    for name in crops:
        hidden = first(10, truth == name)
        yield "A crop never declared", case(first(200, truth != name) | hidden, hidden)


def single_fit(features: np.ndarray, allowed: np.ndarray, offset: np.ndarray, *_: object) -> tuple:
    return fit_softmax(features, allowed, penalty=3, offset=offset, noise=0.5)


#: For each part, a patch that takes it out, and the kind of layer that the part is meant for.
PARTS: dict[str, tuple[AbstractContextManager, str]] = {
    "nothing": (nullcontext(), ""),
    "the second fit": (patch.object(crossfit, "fit_with_noisy_labels", single_fit), "20% wrong"),
    "calibration": (patch.object(crossfit, "calibration", lambda *_: 1.0), "20% wrong"),
    "whitening": (patch.object(space, "_WHITENING", 0), "Maize under two names"),
    "smoothing": (patch.object(space, "_SMOOTHING", 0), "80 parcels"),
    "undeclared crops": (
        patch.object(checking, "with_undeclared_crops", lambda given, *_: given),
        "One crop declared",
    ),
    "confused crops": (patch.object(verdicts, "MAX_CONFUSION", 1), "Maize under two names"),
    "suspect labels": (
        patch.object(verdicts, "_MIN_SUSPECT_PARCELS", np.inf),
        "A code read as another crop",
    ),
    "the length of season": (
        patch.object(verdicts, "_days_needed", lambda d: np.zeros((len(d.classes),) * 2)),
        "Early season",
    ),
    "the safety factor": (patch.object(verdicts, "SAFETY_FACTOR", 1), "5% wrong"),
}


def tally(region: str, kind: str, case: Case) -> dict[str, object]:
    """The verdicts on the wrong and on the correct declarations of one layer."""
    result = case.check()
    verdict, wrong = result.fields["verdict"], case.truth != case.declared
    checked, red = verdict != "none", verdict == "red"
    return {
        "region": region,
        "kind": kind,
        "wrong": (wrong & checked).sum(),
        "found": (wrong & red).sum(),
        "passed": (wrong & (verdict == "green")).sum(),
        "correct": (~wrong & checked).sum(),
        "alarms": (~wrong & red).sum(),
        "estimate": result.false_reds,
    }


def print_ablation() -> None:
    layers = [(region, *case) for region in REGIONS for case in cases(region)]
    tallies = {}
    for part, (removal, _) in PARTS.items():
        with removal:
            tallies[part] = pd.DataFrame([tally(*layer) for layer in layers])
    whole = tallies["nothing"]
    for key in ("region", "kind"):
        sums = whole.groupby(key, sort=False).sum(numeric_only=True).round().astype(int)
        print_table([key, *sums], sums.itertuples())

    def rows() -> Iterator[list[object]]:
        for part, (_, kind) in PARTS.items():
            counts = tallies[part][["found", "alarms"]]
            meant = whole["kind"] == kind
            with_part = whole[meant][["found", "alarms"]].sum()
            changes = (f"{a} to {b}" for a, b in zip(with_part, counts[meant].sum(), strict=True))
            yield [part, *counts.sum(), kind, *changes]

    print_table(["Without", "found", "alarms", "In layers of the kind", "found", "alarms"], rows())


def fit_coefficients() -> None:
    """Regress "nobody declares this parcel's crop" on its signs, in layers with such parcels."""
    signs, targets = [], []
    for region in (DENMARK, BRABANT):
        for kind, case in cases(region):
            if kind in ("One crop declared", "A crop never declared"):
                with patch.object(undeclared, "signs", wraps=undeclared.signs) as spy:
                    checked = case.check().fields["verdict"] != "none"
                signs.append(undeclared.signs(*spy.call_args.args)[checked])
                targets.append((case.truth != case.declared)[checked])
    fit = LogisticRegression(C=np.inf, class_weight={True: MISS_COST, False: 1})
    fit.fit(np.concatenate(signs), np.concatenate(targets))
    print(
        "COEFFICIENTS =",
        tuple(np.append(fit.intercept_, fit.coef_).astype(float).round(2).tolist()),
    )


if __name__ == "__main__":
    if not SERIES.is_dir():
        sys.exit("Set PARCELCROP_DATA to the folder of reference data.")
    steps = {"ablation": print_ablation, "coefficients": fit_coefficients}
    for step in sys.argv[1:] or ["ablation"]:
        steps[step]()
