"""Check each parcel's declared crop against its time series."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..crops.labels import Labels
from ..errors import ParcelCropError, listing
from ..feedback import SILENT, Feedback
from ..jobs.options import Layer
from ..learn.fingerprints import held_out_classes
from ..learn.model import Model, load_model
from ..learn.predict import Scores
from ..learn.review import numbered
from ..learn.statuses import assess, withhold
from ..series.table import Series
from ..terms.language import tr
from ..train.classes import MIN_LOCAL_PARCELS, Classes
from ..train.examples import large_enough
from ..train.starting_point import StartingPoint
from .undeclared import with_undeclared_crops
from .verdicts import Verdicts, decide


def check_declarations(
    series: Series,
    labels: Labels,
    *,
    model: Model | None = None,
    legend: Layer | None = None,
    false_alarms: float = 0.01,
    screen_clouds: bool = True,
    feedback: Feedback,
) -> Verdicts:
    """Give each parcel a verdict, from a classifier that never saw its declaration.

    `series` is cut to its season, and has the same parcels in the same order as `labels`.
    `model` replaces the pretrained model as the starting point. `false_alarms` is the
    share of correctly declared parcels that may be red. The result's `fields` are those of the
    crop map, followed by the verdict's.
    """
    if model and (trained := held_out_classes(series, model)) is not None and trained.max() >= 0:
        raise ParcelCropError("model_saw_parcels", count=(trained >= 0).sum())
    start = StartingPoint.of(
        series, load_model(model), feedback, required=bool(model), screen_clouds=screen_clouds
    )
    feedback.progress(0.3)
    base = start.model if start.familiar[start.seen].any() else None
    if start.model and not base:
        feedback.warn(
            tr(
                "These parcels are like nothing the pretrained model learnt, so only the crops "
                "with at least {min_local_parcels} parcels here are checked.",
                min_local_parcels=MIN_LOCAL_PARCELS,
            )
        )
    facts = start.facts.assign(
        narrow=series.facts["narrow"].to_numpy(bool),
        unfamiliar=~start.familiar,
        not_farmland=start.may_not_be_farmland,
    )
    usable = start.seen & large_enough(facts) & ~(facts["narrow"] | facts["mixed"]).to_numpy()
    declared = Classes.from_labels(labels, usable, base, legend)
    if not declared.allowed.any():
        feedback.warn(
            tr(
                "None of the declared crops ({names}) can be checked: the model does not know "
                "them, and none has {min_local_parcels} usable parcels to learn from. Give a "
                "--legend that maps them to the pretrained crops, or add parcels.",
                names=listing(labels.values, 5),
                min_local_parcels=MIN_LOCAL_PARCELS,
            )
        )

    allowed = declared.allowed_by_parcel(labels) & (usable & ~start.may_not_be_farmland)[:, None]
    problem = start.problem(declared, allowed, on_trial=True)[1]
    embedding = start.rows[:, start.features.curves :]
    probabilities = with_undeclared_crops(
        problem.solve(feedback.part(0.4, 0.95)).probabilities,
        start.prior_logits(declared),
        embedding if embedding.size else problem.points,
        allowed,
        problem.folds,
        declared,
    )
    verdicts = decide(labels, declared, probabilities, facts, false_alarms)
    counts = verdicts.counts
    feedback.info(
        tr(
            "{red:,} red, of which about {false_reds:,.0f} may be false alarms; {yellow:,} yellow; "
            "{green:,} green; {none:,} not checked.",
            red=counts["red"],
            false_reds=verdicts.false_reds,
            yellow=counts["yellow"],
            green=counts["green"],
            none=counts["none"],
        )
    )

    # `assess` turns probabilities into the crop map's fields. It needs no graph for that.
    local = Model(b"", start.features.inputs, tuple(declared.classes), tuple(declared.groups))
    crops = assess(series, local, SILENT, Scores(probabilities, np.zeros(len(series)), start.clear))
    verdict = verdicts.fields["verdict"].to_numpy()
    # A parcel that could not be checked may have a crop that the classifier never learnt.
    withhold(crops, (verdict == "none") | start.too_short | start.may_not_be_farmland)
    worst_first = np.lexsort((-verdicts.fields["doubt"], verdict != "red"))
    crops["review"] = numbered(
        worst_first[np.isin(verdict[worst_first], ["red", "yellow"])], len(verdict)
    )
    return replace(verdicts, fields=pd.concat([crops, verdicts.fields], axis=1))
