"""The accuracy of a crop map, on the parcels that can test it fairly."""

import math

import numpy as np
import pandas as pd

from ..errors import ParcelCropError
from ..files.cells import find_column
from ..files.parcels import Parcels
from ..jobs.options import Layer
from ..terms.language import tr
from .evaluation import Evaluation, evaluate
from .labels import FEWEST_PARCELS, TRAINING_PIXELS, Labels, is_prediction, read_labels
from .metrics import Confusion


def evaluate_map(
    parcels: Parcels, label_field: str, predicted_field: str, legend: Layer | None
) -> Evaluation:
    """Compare two fields. A parcel that the model was trained on is no test of that model."""
    if (name := parcels.field(label_field).name) == parcels.field(predicted_field).name:
        raise ParcelCropError("compared_with_itself", field=name)
    reference = read_labels(parcels, label_field)
    predicted = read_labels(parcels, predicted_field)
    status = _optional(parcels, "status") if is_prediction(parcels, predicted_field) else None
    rows, notes = np.ones(len(parcels), bool), []

    trained = trained_parcels(parcels)
    held_out = _optional(parcels, "crop_cv") if predicted_field.lower() == "crop" else None
    if trained.any() and _has_test_parcels(parcels, reference, predicted, trained):
        rows = ~trained
        notes.append(
            tr(
                "{count:,} parcels were used to train the model, and are left out.",
                count=trained.sum(),
            )
        )
    elif trained.any() and held_out is not None:
        predicted = Labels.of(held_out.where(trained, parcels.field(predicted_field)))
        status = None
        notes.append(
            tr(
                "The model was trained on the labelled parcels ({count:,}), so their predictions "
                "are left out. Each is judged by crop_cv instead: the crop that it was given in "
                "cross-validation, by a model that had not seen it.",
                count=trained.sum(),
            )
        )
    elif trained.any():
        raise ParcelCropError("evaluation_on_training_parcels", layer=parcels.source)
    if str(name).lower() == "crop_user":
        notes.append(
            tr(
                "Parcels that were chosen for review are not a random sample, so the whole map "
                "may do better."
            )
        )

    found = evaluate(
        reference.take(rows),
        predicted.take(rows),
        None if status is None else status.to_numpy(object)[rows],
        parcels.hectares[rows],
        legend,
    )
    found.notes[:0] = notes
    return found


def _optional(parcels: Parcels, name: str) -> "pd.Series | None":
    return parcels.field(name) if find_column(parcels.fields.column_names, name) else None


def trained_parcels(parcels: Parcels) -> np.ndarray:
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


def figures(found: Evaluation) -> dict[str, float | None]:
    """The headline figures, as `evaluate` returns them; None where one does not apply."""
    named = {
        "ACCURACY": found.crops.accuracy,
        "KAPPA": found.crops.kappa,
        "MACRO_F1": found.crops.macro_f1,
        "ACCURACY_AREA": found.area.accuracy if found.area else math.nan,
        "ACCURACY_OK": found.ok.accuracy if found.ok else math.nan,
        "ACCURACY_GROUP": found.groups.accuracy if found.groups else math.nan,
        "NOT_ASSESSED": found.not_assessed,
    }
    return {key: None if math.isnan(v) else v for key, v in named.items()}


def matrix_table(crops: Confusion) -> pd.DataFrame:
    counts = pd.DataFrame(crops.matrix, columns=[f"as_{label}" for label in crops.labels])
    counts.insert(0, "reference", crops.labels)
    return counts


def scores_table(found: Evaluation) -> pd.DataFrame:
    def columns(part: Confusion, size: str, suffix: str) -> pd.DataFrame:
        scores = {"precision": part.precision, "recall": part.recall, "f1": part.f1}
        named = {name + suffix: values for name, values in scores.items()}
        return pd.DataFrame({size: part.support} | named, pd.Index(part.labels, name="crop"))

    scores = columns(found.crops, "parcels", "")
    if found.area:
        scores = scores.join(columns(found.area, "hectares", "_area"))
    return scores.reset_index()
