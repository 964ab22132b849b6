"""The accuracy report, and the parts of it that the training report shows too."""

from pathlib import Path

import numpy as np

from ..crops.area_estimates import AreaEstimate
from ..crops.evaluation import Evaluation
from ..crops.mapstyle import shown_names
from ..crops.metrics import Confusion, wilson_interval
from ..crops.totals import status_name
from ..terms.language import number, tr
from .page import SHADES, Page, hectares, percent
from .provenance import Provenance
from .sampling import add_areas

_MAX_NUMBERED_CLASSES = 25  # With more classes, the matrix's cells are too small to hold numbers.
_MAX_DRAWN_CLASSES = 150
_FEW_PARCELS = 10


def write_accuracy(
    found: Evaluation,
    areas: AreaEstimate | None,
    label_field: str,
    predicted_field: str,
    path: Path,
    about: Provenance,
) -> None:
    """Write the report of `evaluate`."""
    crops = found.crops
    page = Page(
        tr("Accuracy"),
        tr(
            "The field {predicted_field} against the known crops in {label_field}.",
            predicted_field=predicted_field,
            label_field=label_field,
        ),
    )
    figures: dict[str, object] = {tr("Accuracy"): percent(crops.accuracy, 1)}
    if found.ok:
        figures[tr("Accuracy of reliable parcels")] = percent(found.ok.accuracy, 1)
    page.figures(
        figures
        | {
            tr("Kappa"): crops.kappa,
            tr("Parcels compared"): int(crops.total),
            tr("Not assessed"): percent(found.not_assessed, 1),
        }
    )
    for warning in found.warnings:
        page.warning(warning)
    for note in found.notes:
        page.text(note)
    if found.statuses:
        reasons = (
            f"{number(count)} {status_name(status).lower()}"
            for status, count in found.statuses.items()
        )
        page.text(tr("Not assessed: {names}.", names=", ".join(reasons)))

    if areas:
        add_areas(page, areas)
    page.section(
        tr("Overall"),
        tr(
            "Accuracy is the share of parcels with the right crop. Kappa corrects it for "
            "agreement by chance. Macro F1 gives a rare crop the weight of a common one."
        ),
    )
    overall_table(
        page,
        {
            tr("All assessed parcels"): crops,
            tr("All assessed, in hectares"): found.area,
            tr("Reliable parcels (status ok)"): found.ok,
            tr("Reliable, in hectares"): found.ok_area,
            tr("All assessed parcels, by group"): found.groups,
        },
    )
    crop_sections(page, crops)
    if found.area:
        page.section(
            tr("By area"), tr("The same figures, with each parcel weighted by its hectares.")
        )
        _crop_table(page, found.area)
        _matrix_chart(page, found.area)
    if found.ok and found.ok.total < crops.total:
        page.section(tr("Reliable parcels only"))
        _crop_table(page, found.ok)
    if found.groups:
        page.section(tr("By group"))
        _crop_table(page, found.groups)
        _matrix_chart(page, found.groups)
    page.write(path, about)


def overall_table(page: Page, parts: dict[str, Confusion | None], bold: int | None = None) -> None:
    """A row of overall figures for each matrix that exists."""
    rows = []
    for name, part in parts.items():
        if part:
            counted = part.matrix.dtype.kind == "i"
            low, high = wilson_interval(part.accuracy * part.total, part.total)
            interval = f"{percent(low)} – {percent(high)}" if counted else None
            scores = (percent(part.accuracy, 1), interval, part.kappa, part.macro_f1)
            rows.append([name, part.matrix.sum() if counted else hectares(part.total), *scores])
    page.table(
        ["", tr("Compared"), tr("Accuracy"), tr("95% interval"), tr("Kappa"), tr("Macro F1")],
        rows,
        bold=bold,
    )


def crop_sections(page: Page, crops: Confusion) -> None:
    """The scores of each crop, and the confusion matrix."""
    page.section(
        tr("By crop"),
        tr(
            "Precision: of the parcels given this crop, the share that are right. Recall: of the "
            "parcels that truly have it, the share that were found. A dash is undefined, not "
            "zero."
        ),
    )
    if (crops.support < _FEW_PARCELS).any():
        page.text(
            tr(
                "The figures of a crop with fewer than {count} parcels are unreliable.",
                count=_FEW_PARCELS,
            )
        )
    _crop_table(page, crops)
    page.section(tr("Confusion matrix"), tr("Rows are the reference, columns the prediction."))
    _matrix_chart(page, crops)


def _crop_table(page: Page, part: Confusion) -> None:
    names = shown_names(part.labels).values()
    shares = ([percent(v, 1) for v in score] for score in (part.precision, part.recall, part.f1))
    if part.matrix.dtype.kind == "i":
        header, sizes = (
            [tr("Parcels known"), tr("Parcels predicted")],
            [part.support, part.predicted],
        )
    else:
        header = [tr("Hectares known"), tr("Hectares predicted")]
        sizes = [np.array([*map(hectares, size)]) for size in (part.support, part.predicted)]
    page.table(
        [tr("Crop"), *header, tr("Precision"), tr("Recall"), "F1"],
        zip(names, *sizes, *shares, strict=True),
    )


def _matrix_chart(page: Page, part: Confusion) -> None:
    """Draw the matrix shaded by the share of each row, so that a rare crop's errors show too."""
    shown = np.sort(np.argsort(-part.support, kind="stable")[:_MAX_DRAWN_CLASSES])
    matrix = part.matrix[np.ix_(shown, shown)]
    names = list(shown_names([part.labels[n] for n in shown]).values())
    decimals = int(matrix.dtype.kind == "f" and part.total < 1000)
    heat = {
        "type": "heatmap",
        "x": names,
        "y": names,
        "z": matrix / np.maximum(part.support[shown, None], 1e-9),
        "text": [
            [number(cell, f",.{decimals}f") if cell else "" for cell in row] for row in matrix
        ],
        "texttemplate": "%{text}" if len(names) <= _MAX_NUMBERED_CLASSES else "",
        "hovertemplate": "%{y} → %{x}: %{text}<extra></extra>",
        "colorscale": SHADES,
        "zmin": 0,
        "zmax": 1,
        "showscale": False,
        "xgap": 1,
        "ygap": 1,
    }
    page.chart(
        [heat],
        x={"title": tr("Predicted crop"), "type": "category", "side": "top", "showgrid": False},
        y={
            "title": tr("Reference crop"),
            "type": "category",
            "autorange": "reversed",
            "showgrid": False,
        },
        height=min(170 + 34 * len(names), 1100),
    )
