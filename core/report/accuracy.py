"""The accuracy report, and the parts of it that the training report shows too."""

from pathlib import Path

import numpy as np

from ..crops.evaluation import Evaluation
from ..crops.mapstyle import class_names
from ..crops.metrics import Confusion, wilson_interval
from ..terms.statuses import STATUSES
from .page import SHADES, Page, percent

_MAX_NUMBERED_CLASSES = 25  # With more classes, the matrix's cells are too small to hold numbers.
_MAX_DRAWN_CLASSES = 150
_FEW_PARCELS = 10


def write_accuracy(found: Evaluation, label_field: str, predicted_field: str, path: Path) -> None:
    """Write the report of `evaluate`."""
    crops = found.crops
    page = Page(
        "Accuracy", f"The field {predicted_field} against the known crops in {label_field}."
    )
    figures: dict[str, object] = {"Accuracy": percent(crops.accuracy, 1)}
    if found.ok:
        figures["Accuracy of reliable parcels"] = percent(found.ok.accuracy, 1)
    page.figures(
        figures
        | {
            "Kappa": crops.kappa,
            "Parcels compared": int(crops.total),
            "Not assessed": percent(found.not_assessed, 1),
        }
    )
    for warning in found.warnings:
        page.warning(warning)
    for note in found.notes:
        page.text(note)
    if found.statuses:
        reasons = (
            f"{count:,} {STATUSES[status].english.lower() if status in STATUSES else status}"
            for status, count in found.statuses.items()
        )
        page.text(f"Not assessed: {', '.join(reasons)}.")

    page.section(
        "Overall",
        "Accuracy is the share of parcels with the right crop. Kappa corrects it for agreement "
        "by chance. Macro F1 gives a rare crop the weight of a common one.",
    )
    overall_table(
        page,
        {
            "All assessed parcels": crops,
            "All assessed, in hectares": found.area,
            "Reliable parcels (status ok)": found.ok,
            "Reliable, in hectares": found.ok_area,
            "All assessed parcels, by group": found.groups,
        },
    )
    crop_sections(page, crops)
    if found.area:
        page.section("By area", "The same figures, with each parcel weighted by its hectares.")
        _crop_table(page, found.area, "Hectares")
        _matrix_chart(page, found.area, "hectares")
    if found.ok and found.ok.total < crops.total:
        page.section("Reliable parcels only")
        _crop_table(page, found.ok, "Parcels")
    if found.groups:
        page.section("By group")
        _crop_table(page, found.groups, "Parcels")
        _matrix_chart(page, found.groups, "parcels")
    page.write(path)


def overall_table(page: Page, parts: dict[str, Confusion | None], bold: int | None = None) -> None:
    """A row of overall figures for each matrix that exists."""
    rows = []
    for name, part in parts.items():
        if part:
            counted = part.matrix.dtype.kind == "i"
            low, high = wilson_interval(part.accuracy * part.total, part.total)
            interval = f"{percent(low)} – {percent(high)}" if counted else None
            scores = (percent(part.accuracy, 1), interval, part.kappa, part.macro_f1)
            rows.append([name, part.matrix.sum(), *scores])
    page.table(["", "Compared", "Accuracy", "95% interval", "Kappa", "Macro F1"], rows, bold=bold)


def crop_sections(page: Page, crops: Confusion) -> None:
    """The scores of each crop, and the confusion matrix."""
    page.section(
        "By crop",
        "Precision: of the parcels given this crop, the share that are right. Recall: of the "
        "parcels that truly have it, the share that were found. A dash is undefined, not zero.",
    )
    if (crops.support < _FEW_PARCELS).any():
        page.text(f"The figures of a crop with fewer than {_FEW_PARCELS} parcels are unreliable.")
    _crop_table(page, crops, "Parcels")
    page.section("Confusion matrix", "Rows are the reference, columns the prediction.")
    _matrix_chart(page, crops, "parcels")


def _crop_table(page: Page, part: Confusion, unit: str) -> None:
    names = class_names(part.labels).values()
    shares = ([percent(v, 1) for v in score] for score in (part.precision, part.recall, part.f1))
    page.table(
        ["Crop", f"{unit} known", f"{unit} predicted", "Precision", "Recall", "F1"],
        zip(names, part.support, part.predicted, *shares, strict=True),
    )


def _matrix_chart(page: Page, part: Confusion, unit: str) -> None:
    """Draw the matrix shaded by the share of each row, so that a rare crop's errors show too."""
    shown = np.sort(np.argsort(-part.support, kind="stable")[:_MAX_DRAWN_CLASSES])
    matrix = part.matrix[np.ix_(shown, shown)]
    names = list(class_names([part.labels[n] for n in shown]).values())
    decimals = int(matrix.dtype.kind == "f" and part.total < 1000)
    heat = {
        "type": "heatmap",
        "x": names,
        "y": names,
        "z": matrix / np.maximum(part.support[shown, None], 1e-9),
        "text": [[f"{cell:,.{decimals}f}" if cell else "" for cell in row] for row in matrix],
        "texttemplate": "%{text}" if len(names) <= _MAX_NUMBERED_CLASSES else "",
        "hovertemplate": f"%{{y}} predicted as %{{x}}: %{{text}} {unit}<extra></extra>",
        "colorscale": SHADES,
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
    }
    page.chart(
        [heat],
        x={"title": "Predicted crop", "type": "category", "side": "top", "showgrid": False},
        y={
            "title": "Reference crop",
            "type": "category",
            "autorange": "reversed",
            "showgrid": False,
        },
        height=min(170 + 34 * len(names), 1100),
    )
