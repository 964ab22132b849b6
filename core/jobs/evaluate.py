from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .options import Group, Kind, Layer, option
from .shared import SurveyOptions


def legend_option() -> Any:
    return option(
        Kind.FILE,
        "Legend",
        "A table with the columns code and crop, and optionally group, that says what your "
        "labels stand for. RPG codes, HCAT names and codes, and common crop names need none.",
        None,
        advanced=True,
    )


@dataclass(frozen=True, kw_only=True)
class LabelOptions(SurveyOptions):
    """What every job that reads known crops takes."""

    label_field: str | None = option(
        Kind.FIELD,
        "Field with the known crop",
        "The declared or observed crop, as names or codes. It may be empty for some parcels.",
        None,
    )
    legend: Layer | None = legend_option()


@dataclass(frozen=True, kw_only=True)
class Evaluate(LabelOptions):
    """Measure how often a crop map agrees with known crops.

    The report gives accuracy, kappa, the precision, recall and F1 of each crop, and a confusion
    matrix, by parcel and by area. It shows the reliable parcels, all assessed parcels, and the
    share that could not be assessed. Parcels that the model was trained on are left out.

    RPG codes and HCAT names or codes are compared with the pretrained crops as they are. A crop
    that is known only by its group, such as triticale, counts in the figures by group.
    """

    title = "Evaluate a crop map"
    group = Group.CLASSIFY
    returns = ("dict[str, Any]", "a dict of the figures, with MATRIX and SCORES as DataFrames")
    results = {
        "ACCURACY": (Kind.NUMBER, "Accuracy"),
        "KAPPA": (Kind.NUMBER, "Kappa"),
        "MACRO_F1": (Kind.NUMBER, "Macro F1"),
        "ACCURACY_AREA": (Kind.NUMBER, "Accuracy by area"),
        "ACCURACY_OK": (Kind.NUMBER, "Accuracy of the reliable parcels"),
        "ACCURACY_GROUP": (Kind.NUMBER, "Accuracy by group"),
        "NOT_ASSESSED": (Kind.NUMBER, "Share of parcels not assessed"),
    }

    parcels: Layer = option(
        Kind.PARCELS, "Crop map", "A layer or table with both the known and the predicted crop."
    )
    predicted_field: str = option(
        Kind.FIELD, "Field with the predicted crop", "On a crop map, crop or crop_group.", "crop"
    )
    output: Path = option(
        Kind.FILE_OUTPUT, "Report", "The accuracy report, as a web page.", extensions=("html",)
    )
    matrix: Layer | None = option(
        Kind.TABLE_OUTPUT,
        "Confusion matrix",
        "A row for each known crop, and a column of counts for each predicted crop.",
        None,
    )
    scores: Layer | None = option(
        Kind.TABLE_OUTPUT,
        "Scores by crop",
        "Precision, recall and F1 of each crop, by parcel and by area.",
        None,
    )
