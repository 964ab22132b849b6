"""From a series and labelled parcels to a validated model."""

from dataclasses import dataclass, replace

import numpy as np

from ..crops.cropmap import records_of
from ..crops.labels import FEWEST_PARCELS, Labels, is_prediction, read_reference
from ..crops.legends import spelling
from ..crops.mapstyle import crop_style
from ..crops.metrics import Confusion
from ..errors import ParcelCropError, listing
from ..feedback import SILENT, Feedback
from ..files.cells import id_keys
from ..files.outputs import ResultLayer
from ..files.parcels import Parcels
from ..jobs.options import Layer
from ..jobs.records import recorded_file
from ..learn import fingerprints
from ..learn.evidence import evidence
from ..learn.inputs import Inputs, to_grid
from ..learn.model import Model, load_model
from ..learn.predict import Scores
from ..learn.statuses import assess
from ..learn.validity import Validity
from ..series.joining import join
from ..series.table import Series
from ..terms.fields import CORRECTION, MODEL_KEY
from ..terms.language import tr
from .examples import Examples, choose, groups_of, large_enough, merged
from .features import Features, local_inputs
from .fitting import NETWORKS, Fitted, auto_priors, fit_methods, fit_networks
from .methods import TrainingSet
from .refined_map import refine_map
from .validation import assign_folds

_MAX_UNLABELLED = 4000  # parcels without a label that help to shape the space of `transfer`
_COMMON_CROP = 0.05  # share of a map's parcels
_ENOUGH = 100  # labelled parcels of each class, past which unlabelled ones add nothing


@dataclass(frozen=True, kw_only=True)
class TrainingSettings:
    """How to train. The options of `train` explain each setting."""

    label_field: str
    inputs: Inputs = Inputs(variables=())
    method: str = "auto"
    model: Model | None = None  # the network to build on, if it is not the pretrained one
    legend: Layer | None = None
    merge_codes: bool = False
    folds: int = 5
    random_features: int = 0
    from_scratch: bool = False
    steps: int | None = None
    seed: int = 0

    @property
    def uses_encoder(self) -> bool:
        fine_tuned = self.method == "lstm" or (self.method in NETWORKS and bool(self.model))
        return self.method in ("auto", "transfer") or (fine_tuned and not self.from_scratch)

    def unused(self) -> list[str]:
        """The settings that are given, yet have no effect with this method."""
        applies = {
            "steps": self.method in NETWORKS,
            "from_scratch": self.method in NETWORKS,
            "random_features": self.method in ("auto", "least-squares"),
            "model": self.uses_encoder,
        }
        return [name for name, used in applies.items() if getattr(self, name) and not used]


@dataclass(frozen=True)
class Training:
    """A trained model, with what validation showed."""

    fitted: Fitted
    examples: Examples
    confusion: Confusion
    validation: ResultLayer  # the training parcels, each as it was predicted while held out


def train_model(
    everything: Series, parcels: Parcels, settings: TrainingSettings, feedback: Feedback
) -> Training:
    """`everything` is cut to its season. Its parcels without a label help where labels are few."""
    for name in settings.unused():
        feedback.warn(
            tr(
                "--{name} has no effect with the method {method}.",
                name=name.replace("_", "-"),
                method=settings.method,
            )
        )
    given = read_reference(parcels, settings.label_field)
    if settings.label_field.lower() == CORRECTION and is_prediction(parcels, "crop"):
        if settings.method in ("auto", "transfer"):
            return _refine(join(everything, parcels), parcels, settings, feedback)
        _refuse_lost_crops(parcels, given, settings.method)
    labels = merged(given, settings.legend) if settings.legend or settings.merge_codes else given
    labelled = np.flatnonzero(labels.number >= 0)
    series = join(everything, parcels).take(labelled)

    features = Features(local_inputs(series, settings.inputs))
    if settings.uses_encoder:
        required = settings.method != "auto" or bool(settings.model)
        encoder = load_model(settings.model)
        features = Features.built_on(encoder, features.inputs, feedback, required=required)
    known, clear = features.read(series, feedback)
    facts = evidence(series, features.inputs, clear)
    examples = choose(labels.take(labelled), facts, settings.label_field)
    for note in examples.notes:
        feedback.info(note)
    for warning in examples.warnings:
        feedback.warn(warning)
    others = np.flatnonzero(~id_keys(everything.ids).isin(id_keys(series.ids)))
    series, parcels = series.take(examples.rows), parcels.take(labelled[examples.rows])
    labels, method, seed = examples.labels, settings.method, settings.seed
    folds, side = assign_folds(labels.number, series.positions, settings.folds, seed)
    feedback.info(
        tr(
            "Training on {series:,} parcels of {values} classes.",
            series=len(series),
            values=len(labels.values),
        )
    )
    feedback.progress(0.1)

    fitting = feedback.part(0.1, 1)
    if method in NETWORKS:
        fitted = fit_networks(
            method, features, series, labels, folds, fitting, settings.steps, seed
        )
    else:
        priors = auto_priors(labels, features) if method == "auto" else {method: 1.0}
        known = known[examples.rows]
        few_labels = features.encoder and labels.counts.min() < _ENOUGH and len(others)
        unlabelled = _unlabelled(everything, others, features) if few_labels else known[:0]
        training = TrainingSet(
            known,
            labels.number,
            features.curves,
            unlabelled,
            settings.random_features,
            seed,
            len(features.inputs.variables),
        )
        fitted = fit_methods(priors, features, training, labels, folds, fitting)

    held_out = fitted.probabilities.argmax(axis=1)
    confusion = Confusion.of(list(map(str, labels.values)), labels.number, held_out)
    summary = {
        "method": method,
        "blend": {name: round(share, 3) for name, share in fitted.shares.items() if share},
        "label_field": settings.label_field,
        "parcels": len(series),
        "parcels_by_class": labels.counts.tolist(),
        "accuracy": confusion.accuracy,
        "folds": int(folds.max()) + 1,
        "block_km": side,
        "seed": seed,
        fingerprints.KEY: fingerprints.record(series, held_out),
    }
    groups = groups_of(labels.values, given, settings.legend)
    validity = replace(Validity.of(series), dates=Validity.of(everything).dates)
    model = replace(fitted.model, groups=groups, validity=validity, training=summary)
    feedback.info(tr("Cross-validated accuracy: {accuracy:.1%}.", accuracy=confusion.accuracy))

    if model.inputs != features.inputs:  # a fine-tuned network keeps its own grid
        clear = to_grid(series, model.inputs).clear
    else:
        clear = clear[examples.rows]
    fields = assess(
        series,
        replace(model, validity=None),
        SILENT,
        Scores(fitted.probabilities, np.zeros(len(series)), clear),
    )
    fields["reference"], fields["fold"] = labels.column(), folds + 1
    validation = ResultLayer(parcels, fields, crop_style(model.classes, fields))
    return Training(replace(fitted, model=model), examples, confusion, validation)


def _refine(
    series: Series, crop_map: Parcels, settings: TrainingSettings, feedback: Feedback
) -> Training:
    """A map's corrections are its most unusual parcels, so they are added to its model."""
    feedback.info(tr("The corrections are added to what the map's model knows, as refine does."))
    recorded = recorded_file(crop_map.source, records_of(crop_map.source), MODEL_KEY)
    refined = refine_map(
        series,
        crop_map.without_results(),
        None,
        model=settings.model or (load_model(recorded.path) if recorded else None),
        legend=settings.legend,
        screen_clouds=bool(settings.inputs.screening),
        feedback=feedback,
    )
    model, fit = refined.model(), refined.refinement
    rows = np.flatnonzero(fit.labelled)
    probabilities = fit.fit.probabilities[rows]
    # A label that names only a group stands for the likeliest crop of that group.
    truth = np.where(fit.problem.allowed[rows], probabilities, -1).argmax(axis=1)
    labels = Labels(list(model.classes), truth)
    note = tr(
        "These figures are for the corrected parcels alone, which are the hardest of the map."
    )
    fields = fit.fields().drop(columns="review").iloc[rows].reset_index(drop=True)
    fields["reference"], fields["fold"] = labels.column(), fit.problem.folds[rows] + 1
    return Training(
        Fitted(model, probabilities, {}, {}),
        Examples(rows, labels, [], [note]),
        Confusion.of(list(map(str, model.classes)), truth, fit.predicted[rows]),
        ResultLayer(refined.layer.parcels.take(rows), fields, crop_style(model.classes, fields)),
    )


def _refuse_lost_crops(crop_map: Parcels, corrections: Labels, method: str) -> None:
    crops = Labels.of(crop_map.field("crop"))
    common = crops.keeping(crops.counts >= _COMMON_CROP * crops.counts.sum()).values
    taught = corrections.keeping(corrections.counts >= FEWEST_PARCELS).values
    if lost := sorted({*map(spelling, common)} - {*map(spelling, taught)}):
        raise ParcelCropError("corrections_lack_crops", crops=listing(lost), method=method)


def _unlabelled(everything: Series, others: np.ndarray, features: Features) -> np.ndarray:
    """The features of a sample of the well-seen parcels that have no label."""
    sample = everything.take(
        np.sort(np.random.default_rng(0).permutation(others)[:_MAX_UNLABELLED])
    )
    rows, clear = features.read(sample)
    facts = evidence(sample, features.inputs, clear)
    return np.asarray(rows[(facts["status"] == "ok") & large_enough(facts)])
