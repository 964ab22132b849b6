"""Print the figures of the model card: `python -m parcelcrop.models.validation`.

Each set is scored by the model that the recipe trained and calibrated without it, through the
same code as `predict`. A parcel labelled with a group alone is right when its crop is in it.
"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.feedback import Feedback
from ..core.learn.model import Model, load_model
from ..core.learn.predict import score
from ..core.learn.statuses import assess
from ..core.terms.crops import CLASSES, GROUP_OF
from .baselines import baseline_crops, local_crops
from .sources import AMERICAN, CUTS, EUROPEAN, FOLDS, MAIN, Source, members, read_source, views

BASELINES = ("Random forest", "XGBoost")
LOCAL = "Forest taught there"
ENOUGH = 30  # test parcels of a crop for its recall to be judged
TEACHES = 10  # parcels of a crop for a set to count as teaching it


def answers(model: Model, source: Source) -> pd.DataFrame:
    """A row for each labelled parcel and each view of the set."""
    frames = []
    for view, series in views(source.series).items():
        scores = score(series, model)
        crops = np.array(CLASSES)[np.nan_to_num(scores.probabilities).argmax(axis=1)]
        frame = assess(series, model, Feedback(), scores)
        frames.append(_marked(frame.assign(crop=crops, view=view), source))
    return pd.concat(frames)


def _marked(frame: pd.DataFrame, source: Source) -> pd.DataFrame:
    frame = frame.assign(set=source.name, truth=source.crop)
    frame["right"] = (members(source.crop) & members(frame["crop"].to_numpy(str))).any(axis=1)
    frame["main"], frame["known"] = np.isin(source.crop, MAIN), source.crop != "other"
    return frame[source.crop != ""]


def share(hits: pd.Series) -> str:
    return f"{hits.mean():.3f} ({hits.sum():,}/{len(hits):,})" if len(hits) else ""


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def _by_set(europe: pd.DataFrame) -> None:
    def row(name: str, rows: pd.DataFrame) -> list[object]:
        known, main = rows[rows["known"]], rows[rows["main"]]
        errors = (~main["right"]).groupby(main["view"]).sum()
        accuracy = known.groupby("view")["right"].mean()
        whole = rows[rows["view"] == "whole"]
        return [
            name,
            f"{errors['whole']:,} of {whole['main'].sum():,}",
            " / ".join(f"{errors[each]:,}" for each in BASELINES),
            share(whole["right"][whole["known"]]),
            " / ".join(f"{accuracy[each]:.3f}" for each in BASELINES),
            f"{accuracy[LOCAL]:.3f}",
            f"{accuracy['NDVI']:.3f}",
            share(whole["ok"]),
            share(whole["right"][whole["ok"]]),
        ]

    header = ["Left out", "Errors, five main crops", "Forest / XGBoost", "Accuracy, known crops"]
    header += ["Forest / XGBoost", LOCAL, "NDVI alone", "Share `ok`", "Right when `ok`"]
    banded = europe[europe["bands"]]
    parts = [*europe.groupby("set"), ("Sets with bands", banded), ("All", europe)]
    table("By set", header, (row(str(name), rows) for name, rows in parts))
    means = banded[banded["known"]].groupby(["view", "set"])["right"].mean().groupby("view").mean()
    listed = ", ".join(f"{name} {means[name]:.3f}" for name in (*BASELINES, LOCAL, "NDVI"))
    print(f"\nMean accuracy of the sets with bands: {means['whole']:.3f} ({listed}).")


def _by_crop(whole: pd.DataFrame, sources: Sequence[Source]) -> None:
    def row(crop: str) -> list[object]:
        rows, named = whole[whole["truth"] == crop], whole[whole["crop"] == crop]
        teachers = {each.name for each in sources if (each.crop == crop).sum() >= TEACHES}
        recall = rows.groupby("set")["right"].agg(["mean", "size"]).query(f"size >= {ENOUGH}")
        missed = [
            f"{name} {value:.2f} of {size:.0f}"
            for name, value, size in recall.itertuples()
            if value < 0.6 and len(teachers - {name}) >= 2
        ]
        in_group = rows["crop_group"] == GROUP_OF[crop]
        precision = share(named["right"][named["ok"]])
        return [
            crop,
            len(teachers),
            share(rows["right"]),
            share(in_group),
            precision,
            ", ".join(missed),
        ]

    header = ["Crop", "Sets that teach it", "Recall", "Group right", "Right when named `ok`"]
    table(
        "By crop", [*header, "Recall under 0.6 though two other sets teach it"], map(row, CLASSES)
    )


def _by_month(europe: pd.DataFrame) -> None:
    def row(view: str) -> list[object]:
        rows = europe[europe["view"] == view]
        assessed = rows[rows["confidence"].notna()]
        return [
            view,
            share(rows["right"][rows["main"]]),
            f"{assessed['right'].mean():.3f}",
            f"{assessed['confidence'].mean():.3f}",
            share(rows["ok"]),
            share(rows["right"][rows["ok"]]),
        ]

    header = ["Images", "Accuracy, five main crops", "Accuracy, all", "Mean confidence"]
    table(
        "By month", [*header, "Share `ok`", "Right when `ok`"], map(row, [*CUTS, "whole", "NDVI"])
    )


def _outside(whole: pd.DataFrame) -> None:
    def row(name: str, rows: pd.DataFrame) -> list[object]:
        other = rows[~rows["known"]]
        named = other["ok"] & (other["crop"] != "other")
        strange = rows["status"] == "unfamiliar"
        return [name, share(named), share(strange), share(rows["right"][rows["ok"]])]

    parts = [(name, rows) for name, rows in whole.groupby("set") if not rows["known"].all()]
    header = ["Left out", "Outside the legend, yet named and `ok`", "All parcels: `unfamiliar`"]
    header += ["All parcels: right when `ok`"]
    table("Crops outside the legend", header, (row(str(n), r) for n, r in [*parts, ("All", whole)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=Path, default=FOLDS, help="the recipe's left-out models")
    folder = parser.parse_args().folds
    sources = [read_source(name) for name in EUROPEAN + AMERICAN]
    frames = []
    for source in sources:
        found = [answers(load_model(folder / f"without-{source.name}.onnx"), source)]
        if source.name in EUROPEAN:
            others = [each for each in sources if each is not source]
            for method, crops in (
                baseline_crops(others, source) | {LOCAL: local_crops(source)}
            ).items():
                found.append(_marked(pd.DataFrame({"crop": crops, "view": method}), source))
        frames.append(pd.concat(found).assign(bands="B04" in source.series.variables))
    results = pd.concat(frames, ignore_index=True)
    results["ok"] = results["status"] == "ok"
    europe = results[results["set"].isin(EUROPEAN)]
    _by_set(europe)
    _by_crop(europe[europe["view"] == "whole"], sources)
    _by_month(europe)
    _outside(results[results["view"] == "whole"])


if __name__ == "__main__":
    main()
