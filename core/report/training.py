"""The report that `train` writes beside a model."""

import datetime
from pathlib import Path

import numpy as np

from ..crops.metrics import Confusion
from ..terms.season import Season
from ..train.examples import Examples
from ..train.fitting import Fitted
from .accuracy import crop_sections, overall_table
from .page import Page, percent

_CONFIDENCE_EDGES = (0, 0.5, 0.7, 0.8, 0.9, 0.97, 1)


def write_training(fitted: Fitted, examples: Examples, path: Path) -> None:
    """Every figure comes from predictions of parcels that were held out."""
    model, truth = fitted.model, examples.labels.number
    names = list(map(str, model.classes))
    answer, confidence = fitted.probabilities.argmax(axis=1), fitted.probabilities.max(axis=1)
    reliable = confidence >= model.ok_threshold
    crops = Confusion.of(names, truth, answer)
    ok = Confusion.of(names, truth[reliable], answer[reliable])

    side = model.training["block_km"]
    page = Page(
        "Trained model",
        f"{len(truth):,} parcels of {len(names)} classes, from the field "
        f"{model.training['label_field']}, by the method {model.training['method']}.",
    )
    page.figures(
        {
            "Accuracy": percent(crops.accuracy, 1),
            "Kappa": crops.kappa,
            "Parcels that are reliable": percent(reliable.mean()),
            "Accuracy of reliable parcels": percent(ok.accuracy, 1),
        }
    )
    for warning in examples.warnings:
        page.warning(warning)
    page.text(
        f"Each parcel was predicted by a model that had not seen it, in {model.training['folds']} "
        "folds. "
        + (
            f"Parcels within one square of {side:g} km were held out together. "
            if side
            else "They could not be held out by blocks of neighbours, which flatters the figures. "
        )
        + "Expect less in another year or region."
    )
    for note in examples.notes:
        page.text(note)

    page.section("Methods", "The share is each method's weight in the model.")
    parts: dict[str, Confusion | None] = {"This model": crops}
    if len(fitted.logits) > 1:
        parts |= {
            f"{method} (share {percent(fitted.shares[method])})": Confusion.of(
                names, truth, logits.argmax(axis=1)
            )
            for method, logits in fitted.logits.items()
        }
    overall_table(page, parts, bold=0)
    crop_sections(page, crops)

    page.section(
        "Confidence",
        f"A parcel is reliable (status ok) from a confidence of {percent(model.ok_threshold)}. "
        "The last two columns should be alike.",
    )
    band = np.digitize(confidence, _CONFIDENCE_EDGES[1:-1])
    page.table(
        ["Confidence", "Parcels", "Mean confidence", "Right"],
        (
            [
                " – ".join(map(percent, _CONFIDENCE_EDGES[n : n + 2])),
                (band == n).sum(),
                percent(confidence[band == n].mean(), 1),
                percent((answer == truth)[band == n].mean(), 1),
            ]
            for n in np.unique(band)
        ),
    )
    origin = Season(start=model.inputs.season_start).first_date(2001)
    first, last = (
        origin + datetime.timedelta(day) for day in (model.inputs.start, model.inputs.end)
    )
    page.section(
        "What the model needs",
        f"{', '.join(model.inputs.variables)}, from {first:%d %B} to {last:%d %B}, in a season "
        f"that starts on {origin:%d %B}. The images may be of other dates and another year.",
    )
    page.write(path)
