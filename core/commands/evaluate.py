import math

import numpy as np
import pandas as pd

from ..crops.evaluation import Evaluation, evaluate
from ..crops.labels import FEWEST_PARCELS, TRAINING_PIXELS, Labels, is_prediction, read_labels
from ..crops.metrics import Confusion
from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.cells import find_column
from ..files.outputs import write_table
from ..files.parcels import Parcels, read_parcels
from ..jobs.evaluate import Evaluate
from ..jobs.options import Result
from ..report.accuracy import write_accuracy
from ..report.page import percent


def run(job: Evaluate, feedback: Feedback) -> Result:
    parcels = read_parcels(job.parcels, numbered=True)
    if (name := parcels.field(job.label_field).name) == parcels.field(job.predicted_field).name:
        kept = find_column(parcels.fields.column_names, f"{name}_in")
        raise ParcelCropError(
            f"The field {name} would be compared with itself: give --label-field the known crop"
            + (f", which this map keeps in {kept}." if kept else ".")
        )
    reference = read_labels(parcels, job.label_field)
    predicted = read_labels(parcels, job.predicted_field)
    status = _optional(parcels, "status") if is_prediction(parcels, job.predicted_field) else None
    rows, notes = np.ones(len(parcels), bool), []

    trained = _trained(parcels)
    held_out = _optional(parcels, "crop_cv") if job.predicted_field.lower() == "crop" else None
    if trained.any() and _has_test_parcels(parcels, reference, predicted, trained):
        rows = ~trained
        notes.append(f"{trained.sum():,} parcels were used to train the model, and are left out.")
    elif trained.any() and held_out is not None:
        predicted = Labels.of(held_out.where(trained, parcels.field(job.predicted_field)))
        status = None
        notes.append(
            f"The model was trained on the labelled parcels ({trained.sum():,}), so their "
            "predictions are left out. Each is judged by crop_cv instead: the crop that it was "
            "given in cross-validation, by a model that had not seen it."
        )
    elif trained.any():
        raise ParcelCropError(
            f"The model was trained on the labelled parcels of {job.parcels}, so they cannot test "
            "it: evaluate the validation layer that Train a model writes, or other parcels."
        )
    if str(name).lower() == "crop_user":
        notes.append("Parcels chosen for review are no fair sample: the whole map may do better.")

    found = evaluate(
        reference.take(rows),
        predicted.take(rows),
        None if status is None else status.to_numpy(object)[rows],
        parcels.hectares[rows],
        job.legend,
    )
    found.notes[:0] = notes
    for note in found.notes:
        feedback.info(note)
    for warning in found.warnings:
        feedback.warn(warning)
    feedback.info(
        f"Accuracy: {percent(found.crops.accuracy, 1)} of {found.crops.total:,.0f} parcels. "
        f"Not assessed: {percent(found.not_assessed, 1)} of the labelled parcels."
    )

    result = _figures(found)
    if job.matrix:
        result["MATRIX"] = write_table(_matrix(found.crops), job.matrix)
    if job.scores:
        result["SCORES"] = write_table(_scores(found), job.scores)
    write_accuracy(found, str(name), job.predicted_field, job.output)
    return {"OUTPUT": str(job.output)} | result


def _optional(parcels: Parcels, name: str) -> "pd.Series | None":
    return parcels.field(name) if find_column(parcels.fields.column_names, name) else None


def _trained(parcels: Parcels) -> np.ndarray:
    """The field `trained`, in whatever way its format spells true."""
    field = _optional(parcels, "trained")
    if field is None:
        return np.zeros(len(parcels), bool)
    return field.astype("string").str.lower().isin(["true", "t", "1", "1.0", "vrai"]).to_numpy(bool)


def _has_test_parcels(
    parcels: Parcels, reference: Labels, predicted: Labels, trained: np.ndarray
) -> bool:
    """Whether some parcels were kept out of training, other than as too small or too rare."""
    pixels = _optional(parcels, "pixels")
    spare = ~trained & (predicted.number >= 0) & (reference.number >= 0)
    if pixels is not None:
        spare &= ~(pd.to_numeric(pixels, errors="coerce").astype(float) < TRAINING_PIXELS)
    common = reference.spread(reference.counts >= FEWEST_PARCELS, False)
    return bool((spare & common).any() or not (reference.number[trained] >= 0).any())


def _figures(found: Evaluation) -> Result:
    figures = {
        "ACCURACY": found.crops.accuracy,
        "KAPPA": found.crops.kappa,
        "MACRO_F1": found.crops.macro_f1,
        "ACCURACY_AREA": found.area.accuracy if found.area else math.nan,
        "ACCURACY_OK": found.ok.accuracy if found.ok else math.nan,
        "ACCURACY_GROUP": found.groups.accuracy if found.groups else math.nan,
        "NOT_ASSESSED": found.not_assessed,
    }
    return {key: None if math.isnan(v) else v for key, v in figures.items()}


def _matrix(crops: Confusion) -> pd.DataFrame:
    counts = pd.DataFrame(crops.matrix, columns=[f"as_{label}" for label in crops.labels])
    counts.insert(0, "reference", crops.labels)
    return counts


def _scores(found: Evaluation) -> pd.DataFrame:
    def columns(part: Confusion, size: str, suffix: str) -> pd.DataFrame:
        scores = {"precision": part.precision, "recall": part.recall, "f1": part.f1}
        named = {name + suffix: values for name, values in scores.items()}
        return pd.DataFrame({size: part.support} | named, pd.Index(part.labels, name="crop"))

    scores = columns(found.crops, "parcels", "")
    if found.area:
        scores = scores.join(columns(found.area, "hectares", "_area"))
    return scores.reset_index()
