"""`train`: fit a classifier on labelled parcels."""

from dataclasses import replace

import numpy as np

from ..crops.labels import Labels, read_reference
from ..crops.mapstyle import crop_style
from ..crops.metrics import Confusion
from ..feedback import Feedback
from ..files.cells import id_keys
from ..files.outputs import write_parcels
from ..files.parcels import Parcels, read_parcels
from ..jobs.options import Layer, Result
from ..jobs.train import Train
from ..learn import fingerprints
from ..learn.evidence import evidence
from ..learn.inputs import Inputs, to_grid
from ..learn.model import load_model, save_model
from ..learn.predict import Scores, assess
from ..report.training import write_training
from ..series.reading import read_series
from ..series.season import in_season
from ..series.table import Series, variable_of
from ..train.examples import choose, groups_of, large_enough, merged
from ..train.features import Features, local_inputs
from ..train.fitting import NETWORKS, Fitted, auto_priors, fit_methods, fit_networks, require_torch
from ..train.methods import Lesson
from ..train.transfer import ENOUGH
from ..train.validation import assign_folds

_MOST_UNLABELLED = 4000


def run(job: Train, feedback: Feedback) -> Result:
    if job.method in NETWORKS:
        require_torch(job.method)
    parcels = read_parcels(job.parcels, job.id_field)
    given = read_reference(parcels, job.label_field)
    labels = merged(given, job.legend) if job.legend or job.merge_codes else given
    everything = in_season(read_series(job.series, job.id_field), job.calendar, feedback)
    labelled = np.flatnonzero(labels.number >= 0)
    series = everything.aligned(parcels).take(labelled)

    variables = job.variables and tuple(variable_of(name)[0] for name in job.variables)
    features = _features(job, local_inputs(series, variables), feedback)
    known, clear = features.read(series)
    facts = evidence(series, features.inputs, clear)
    examples = choose(labels.take(labelled), facts, job.label_field)
    for note in examples.notes:
        feedback.info(note)
    for warning in examples.warnings:
        feedback.warn(warning)
    others = np.flatnonzero(~id_keys(everything.ids).isin(id_keys(series.ids)))
    series, parcels = series.take(examples.rows), parcels.take(labelled[examples.rows])
    labels = examples.labels
    folds, side = assign_folds(
        labels.number, fingerprints.positions(series, parcels), job.folds, job.seed
    )
    feedback.info(f"Training on {len(series):,} parcels of {len(labels.values)} classes.")
    feedback.progress(0.1)

    fitting = feedback.part(0.1, 0.95)
    if job.method in NETWORKS:
        fitted = fit_networks(
            job.method, features, series, labels, folds, fitting, job.steps, job.seed
        )
    else:
        priors = auto_priors(labels, features) if job.method == "auto" else {job.method: 1.0}
        known = known[examples.rows]
        thin = features.encoder and labels.counts.min() < ENOUGH and len(others)
        unlabelled = _unlabelled(everything, others, features) if thin else known[:0]
        lesson = Lesson(
            known, labels.number, features.curves, unlabelled, job.random_features, job.seed
        )
        fitted = fit_methods(priors, features, lesson, labels, folds, fitting)

    held_out = fitted.probabilities.argmax(axis=1)
    confusion = Confusion.of(list(map(str, labels.values)), labels.number, held_out)
    summary = {
        "method": job.method,
        "blend": {method: round(share, 3) for method, share in fitted.shares.items() if share},
        "label_field": job.label_field,
        "parcels": len(series),
        "parcels_by_class": labels.counts,
        "accuracy": confusion.accuracy,
        "block_km": side,
        "seed": job.seed,
        fingerprints.KEY: fingerprints.record(series, parcels, held_out),
    }
    groups = groups_of(labels.values, given, job.legend)
    fitted = replace(fitted, model=replace(fitted.model, groups=groups, training=summary))
    feedback.info(f"Cross-validated accuracy: {confusion.accuracy:.1%}.")

    result: Result = {"OUTPUT": str(job.output)}
    if job.validation:
        result["VALIDATION"] = _write_validation(
            fitted, series, parcels, labels, folds, job.validation
        )
    report = job.report or job.output.with_name(f"{job.output.stem}_training.html")
    write_training(fitted, examples, folds.max() + 1, report)
    save_model(fitted.model, job.output)
    return result | {
        "REPORT": str(report),
        "ACCURACY": confusion.accuracy,
        "KAPPA": confusion.kappa,
    }


def _features(job: Train, inputs: Inputs, feedback: Feedback) -> Features:
    """With the encoder, for the methods that build on one."""
    fine_tuned = job.method in NETWORKS and (job.method == "lstm" or job.model)
    if job.method not in ("auto", "transfer") and (job.from_scratch or not fine_tuned):
        return Features(inputs)
    required = job.method != "auto" or bool(job.model)
    return Features.built_on(load_model(job.model), inputs, feedback, required=required)


def _unlabelled(everything: Series, others: np.ndarray, features: Features) -> np.ndarray:
    """The features of a sample of the well-seen parcels that have no label."""
    sample = everything.take(
        np.sort(np.random.default_rng(0).permutation(others)[:_MOST_UNLABELLED])
    )
    rows, clear = features.read(sample)
    facts = evidence(sample, features.inputs, clear)
    return np.asarray(rows[(facts["status"] == "ok") & large_enough(facts)])


def _write_validation(
    fitted: Fitted,
    series: Series,
    parcels: Parcels,
    labels: Labels,
    folds: np.ndarray,
    output: Layer,
) -> str:
    model = fitted.model
    clear = to_grid(series, model.inputs).clear
    scores = Scores(fitted.probabilities, np.zeros(len(series)), clear)
    fields = assess(series, model, Feedback(), scores)
    fields["reference"], fields["fold"] = labels.column(), folds + 1
    return write_parcels(parcels, fields, output, crop_style(model.classes, fields))
