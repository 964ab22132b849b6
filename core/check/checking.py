"""Check each parcel's declared crop against its time series."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..crops.labels import Labels
from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..jobs.options import Layer
from ..learn.evidence import evidence
from ..learn.fingerprints import held_out_classes
from ..learn.inputs import Inputs
from ..learn.model import Model, load_model
from ..learn.predict import Scores, assess, score
from ..series.screening import UNMASKED_CLOUD
from ..series.table import Series
from ..train.examples import large_enough
from ..train.features import Features, local_inputs
from .crossfit import calibrate, cross_fit, principal_components, spatial_folds
from .declarations import MIN_LOCAL_PARCELS, Declarations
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
    encoder = load_model(model)
    inputs = local_inputs(
        series, Inputs(variables=(), screening=UNMASKED_CLOUD if screen_clouds else ())
    )
    if not screen_clouds:
        encoder = encoder.without_screening()
    _refuse_training_parcels(encoder, series)
    usable_encoder = Features.built_on(encoder, inputs, feedback, required=bool(model)).encoder
    curves, clear = Features(inputs).read(series, feedback)
    facts = evidence(series, inputs, clear)
    facts["narrow"] = series.facts["narrow"].to_numpy(bool)
    seen = (facts["status"] == "ok").to_numpy()
    if not seen.any():
        raise ParcelCropError("nothing_to_check", statuses=listing(facts["status"].unique()))
    feedback.progress(0.2)

    pretrained, embedding, facts["unfamiliar"] = _run_encoder(usable_encoder, series)
    if usable_encoder and facts["unfamiliar"][seen].all():
        usable_encoder = None
        feedback.warn(
            "These parcels are like nothing the pretrained model learnt, so only the crops with at "
            f"least {MIN_LOCAL_PARCELS} parcels here are checked."
        )
    usable = seen & large_enough(facts) & ~facts["narrow"].to_numpy()
    declared = Declarations.from_labels(labels, usable, usable_encoder, legend)
    if not declared.allowed.any():
        feedback.warn(
            f"None of the declared crops ({listing(labels.values, 5)}) can be checked: the model "
            f"does not know them, and none has {MIN_LOCAL_PARCELS} usable parcels to learn from. "
            "Give a --legend that maps them to the pretrained crops, or add parcels."
        )

    prior = declared.prior_logits(pretrained)
    allowed = declared.allowed_by_parcel(labels) & usable[:, None]
    folds = spatial_folds(series.positions)
    features = principal_components(curves, embedding, seen)
    logits = cross_fit(features, allowed, prior, folds, feedback.part(0.4, 0.95))
    probabilities = with_undeclared_crops(
        calibrate(logits, allowed),
        prior,
        embedding if embedding.size else features,
        allowed,
        folds,
        declared,
    )
    verdicts = decide(labels, declared, probabilities, facts, false_alarms)
    counts = verdicts.counts
    feedback.info(
        f"{counts['red']:,} red, of which about {verdicts.false_reds:,.0f} may be false alarms; "
        f"{counts['yellow']:,} yellow; {counts['green']:,} green; {counts['none']:,} not checked."
    )

    # `assess` turns probabilities into the crop map's fields. It needs no graph for that.
    local = Model(b"", inputs, tuple(declared.classes), tuple(declared.groups), any_length=True)
    crops = assess(series, local, Feedback(), Scores(probabilities, np.zeros(len(series)), clear))
    # A parcel that could not be checked may have a crop that the classifier never learnt.
    unchecked = (verdicts.fields["verdict"] == "none") & (crops["status"] == "ok")
    crops.loc[unchecked, "status"] = "uncertain"
    return replace(verdicts, fields=pd.concat([crops, verdicts.fields], axis=1))


def _refuse_training_parcels(model: Model, series: Series) -> None:
    trained = held_out_classes(series, model)
    if trained is not None and (trained >= 0).any():
        raise ParcelCropError("model_saw_parcels", count=(trained >= 0).sum())


def _run_encoder(model: Model | None, series: Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each parcel's probabilities and embedding, and whether the model finds it unfamiliar."""
    if model is None:
        nothing = np.zeros((len(series), 0), np.float32)
        return nothing, nothing, np.ones(len(series), bool)
    scores = score(series, model, embedding=True)
    familiar = assess(series, model, Feedback(), scores)["status"].isin(["ok", "uncertain"])
    return scores.probabilities, np.nan_to_num(np.asarray(scores.embedding)), ~familiar.to_numpy()
