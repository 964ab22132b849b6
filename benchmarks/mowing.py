"""How well `events` finds dated cuts, beside the best rule on drops of NDVI.

On sk-cameras, each plot is scored by a detector that was trained without its site. The other two
sets are scored by the shipped detector. A detection is right if it lies within 12 days of a cut
that no other detection has claimed.
"""

from dataclasses import replace

import numpy as np
from parcelcrop.core.monitor import mowing
from parcelcrop.models.mowing import Meadows, train
from sklearn.model_selection import GroupKFold

TOLERANCE = 12
DROPS = np.arange(0.06, 0.32, 0.02)


def matched(meadows, found):
    """Whether each true cut was found."""
    truth, hit = meadows.cuts, np.zeros(len(meadows.cuts), bool)
    parcel, day = truth["parcel"].to_numpy(), truth["day"].to_numpy()
    for cut in found.itertuples():
        apart = np.where((parcel == cut.parcel) & ~hit, abs(day - cut.day), 999)
        hit[apart.argmin()] |= apart.min() <= TOLERANCE
    return hit


def scores(meadows, found):
    """F1, precision, recall, and the share of plots with the right number of cuts."""
    plots = meadows.plots
    known = (
        plots["n_mowing"].notna().to_numpy() if "n_mowing" in plots else np.ones(len(plots), bool)
    )
    found = found[known[found["parcel"]]]
    hits, truth = matched(meadows, found).sum(), meadows.cuts
    counts = [np.bincount(cuts["parcel"], minlength=len(plots)) for cuts in (found, truth)]
    right = (counts[0] == counts[1])[known].mean()
    return 2 * hits / (len(found) + len(truth)), hits / max(len(found), 1), hits / len(truth), right


def drops(series, intervals):
    """The intervals, scored by their drop of NDVI."""
    rows, ndvi = mowing.describe_intervals(series)[0], series.values["NDVI"]
    return replace(intervals, probability=ndvi[rows] - ndvi[rows + 1])


def report(name, meadows, series, intervals):
    def line(method, found):
        print(f"| {name} | {method} |", " | ".join(f"{n:.2f}" for n in scores(meadows, found)), "|")

    found, rule = mowing.find_cuts(intervals), drops(series, intervals)
    line("detector", found)
    best = max(DROPS, key=lambda drop: scores(meadows, mowing.find_cuts(rule, drop))[0])
    line(f"NDVI drops by {best:.2f}", mowing.find_cuts(rule, best))
    verdicts = mowing.season_verdicts(intervals, found, len(series))
    mown = np.isin(np.arange(len(series)), meadows.cuts["parcel"])
    unmown = np.asarray(meadows.plots.get("n_mowing", mown) == 0)
    for kind, plots in (("mown", mown), ("unmown", unmown)):
        words, counts = np.unique(verdicts[plots], return_counts=True)
        print(
            f"    {plots.sum()} {kind} plots:",
            dict(zip(words.tolist(), counts.tolist(), strict=True)),
        )


def by_gap_and_threshold(meadows, intervals):
    for threshold in (0.2, 0.3, 0.35, 0.4, 0.5):
        f1 = scores(meadows, mowing.find_cuts(intervals, threshold))[0]
        print(f"    F1 at probability {threshold}: {f1:.3f}")
    ends = intervals.parcel * 1000 + intervals.end
    cuts = meadows.cuts["parcel"] * 1000 + meadows.cuts["day"]
    gap = (intervals.end - intervals.start)[np.searchsorted(ends, cuts).clip(max=len(ends) - 1)]
    hit = matched(meadows, mowing.find_cuts(intervals))
    for low, high in ((0, 10), (10, 20), (20, 30), (30, 99)):
        inside = (gap > low) & (gap <= high)
        print(f"    gaps of {low + 1} to {high} days: {hit[inside].sum()} of {inside.sum()} found")


def main():
    print("| Set | Method | F1 | Precision | Recall | Number of cuts right |")
    views = {"all bands": mowing.VARIABLES, "NDVI alone": ("NDVI",)}
    cameras = Meadows.read("sk-cameras")
    folds = [
        np.isin(np.arange(len(cameras.plots)), used)
        for used, _ in GroupKFold(5).split(cameras.plots, groups=cameras.plots["site"])
    ]
    detectors = [train(cameras, used) for used in folds]
    for view, variables in views.items():
        series = cameras.seen_as(variables)
        each = [mowing.score_intervals(series, detector) for detector in detectors]
        left_out = [~used[each[0].parcel] for used in folds]
        intervals = replace(each[0], probability=np.select(left_out, [i.probability for i in each]))
        report(f"sk-cameras, {view}", cameras, series, intervals)
        by_gap_and_threshold(cameras, intervals)
    for name, view in (*(("sk-plots", view) for view in views), ("nl-maurik", "NDVI alone")):
        meadows = Meadows.read(name)
        series = meadows.seen_as(views[view])
        report(f"{name}, {view}", meadows, series, mowing.score_intervals(series))


if __name__ == "__main__":
    main()
