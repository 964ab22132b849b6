"""`check`: test each parcel's declared crop against its imagery."""

import numpy as np
import pandas as pd

from ..check.judging import LEARNT, Declarations, calibrated, folds_of, judge, summarise
from ..check.strays import with_strays
from ..check.verdicts import decide
from ..crops.labels import Labels, read_reference
from ..crops.mapstyle import verdict_style
from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.parcels import Parcels
from ..jobs.check import Check
from ..jobs.options import Result
from ..learn.cropmap import write_map
from ..learn.evidence import evidence
from ..learn.fingerprints import held_out_classes, positions
from ..learn.model import Model, load_model
from ..learn.predict import Scores, assess, score
from ..report.checks import write_checks
from ..series.reading import read_with_parcels
from ..series.table import Series
from ..train.examples import large_enough
from ..train.features import Features, local_inputs


def run(job: Check, feedback: Feedback) -> Result:
    encoder = load_model(job.model)
    series, parcels = read_with_parcels(job, feedback)
    labels = read_reference(parcels, job.label_field)
    _refuse_own_training(job, encoder, series, parcels)
    features = Features.built_on(encoder, local_inputs(series), feedback, required=bool(job.model))
    curves, clear = Features(features.inputs).read(series)
    facts = evidence(series, features.inputs, clear)
    facts["narrow"] = series.facts["narrow"].to_numpy(bool)
    assessed = (facts["status"] == "ok").to_numpy()
    if not assessed.any():
        raise ParcelCropError(
            f"No parcel of {job.parcels} was seen well enough to be checked "
            f"({listing(facts['status'].unique())}): add images of the growing season."
        )
    usable = assessed & large_enough(facts) & ~facts["narrow"].to_numpy()
    feedback.progress(0.3)

    teacher, first, facts["strange"] = _first_opinion(features.encoder, series, assessed, feedback)
    declared = Declarations.read(labels, usable, teacher, job.legend)
    if not declared.allowed.any():
        feedback.warn(
            f"No crop in {job.label_field} ({listing(labels.values, 5)}) can be checked: the model "
            f"does not know them, and none has {LEARNT} usable parcels to learn from. Give a "
            "--legend that maps them to the pretrained crops, or add parcels."
        )
    folds = folds_of(positions(series, parcels))
    probabilities = _looks(
        labels, declared, curves, first, assessed, usable, folds, feedback.part(0.45, 0.85)
    )
    verdicts = decide(labels, declared, probabilities, facts, job.false_alarms / 100)

    classes, groups = tuple(declared.classes), tuple(declared.groups)
    judges = Model(b"", features.inputs, classes, groups, any_length=True)
    scores = Scores(probabilities, np.zeros(len(series)), clear)
    fields = pd.concat([assess(series, judges, Feedback(), scores), verdicts.fields], axis=1)
    # A parcel that could not be checked may hold something that the judges never learnt.
    unchecked = (fields["verdict"] == "none") & (fields["status"] == "ok")
    fields.loc[unchecked, "status"] = "uncertain"
    address = write_map(
        series,
        parcels,
        fields,
        declared.classes,
        job.output,
        verdict_style(),
        feedback,
        {"PARCELCROP_OK_THRESHOLD": str(judges.ok_threshold)},
        job.series,
    )
    report = job.report or job.output.path.with_name(f"{job.output.path.stem}_check.html")
    write_checks(verdicts, fields, parcels, job.false_alarms / 100, report)
    counts = verdicts.counts
    feedback.info(
        f"{counts['red']:,} red, of which about {verdicts.false_reds:,.0f} may be honest; "
        f"{counts['yellow']:,} yellow; {counts['green']:,} green; {counts['none']:,} not checked."
    )
    return {
        "OUTPUT": address,
        "REPORT": str(report),
        "RED": counts["red"],
        "YELLOW": counts["yellow"],
        "FALSE_REDS": round(float(verdicts.false_reds), 1),
    }


def _looks(
    labels: Labels,
    declared: Declarations,
    curves: np.ndarray,
    first: Scores,
    assessed: np.ndarray,
    usable: np.ndarray,
    folds: np.ndarray,
    feedback: Feedback,
) -> np.ndarray:
    """float[parcels, classes]: what each parcel looks like, learnt from the other folds."""
    opinion = declared.opinion(first.probabilities)
    embedding = np.nan_to_num(np.asarray(first.embedding))
    allowed = declared.of_parcels(labels)
    teaching = usable & allowed.any(axis=1)
    points = summarise(curves, embedding, assessed)
    logits = judge(points, allowed, teaching, opinion, folds, feedback)
    crop = np.where(teaching & (allowed.sum(axis=1) == 1), allowed.argmax(axis=1), -1)
    view = embedding if embedding.size else points
    return with_strays(calibrated(logits, allowed, teaching), opinion, view, crop, folds, declared)


def _refuse_own_training(job: Check, encoder: Model, series: Series, parcels: Parcels) -> None:
    trained = held_out_classes(series, parcels, encoder)
    if trained is not None and (trained >= 0).any():
        raise ParcelCropError(
            f"The model {job.model} was trained on {(trained >= 0).sum():,} of these parcels, so "
            "it would repeat their declarations: leave --model empty."
        )


def _first_opinion(
    encoder: Model | None, series: Series, assessed: np.ndarray, feedback: Feedback
) -> tuple[Model | None, Scores, np.ndarray]:
    """The model to lean on, if any; the encoder's scores; the parcels that it finds unfamiliar."""
    if encoder is None:
        nothing = np.zeros((len(series), 0), np.float32)
        return None, Scores(nothing, nothing, nothing, nothing), np.ones(len(series), bool)
    scores = score(series, encoder, embedding=True)
    status = assess(series, encoder, Feedback(), scores)["status"]
    strange = (~status.isin(["ok", "uncertain"])).to_numpy()
    if not strange[assessed].all():
        return encoder, scores, strange
    feedback.warn(
        "These parcels are like nothing the pretrained model learnt, so only the crops with at "
        f"least {LEARNT} parcels here are checked."
    )
    return None, scores, strange
