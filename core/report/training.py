"""The report that `train` writes beside a model."""

import datetime
from pathlib import Path

import numpy as np

from ..crops.metrics import Confusion
from ..terms.language import date_text, tr
from ..terms.season import Season
from ..train.examples import Examples
from ..train.fitting import Fitted
from .accuracy import crop_sections, overall_table
from .page import Page, percent
from .provenance import Provenance

_CONFIDENCE_EDGES = (0, 0.5, 0.7, 0.8, 0.9, 0.97, 1)


def write_training(fitted: Fitted, examples: Examples, path: Path, about: Provenance) -> None:
    """Every figure comes from predictions of parcels that were held out."""
    model, truth = fitted.model, examples.labels.number
    names = list(map(str, model.classes))
    answer, confidence = fitted.probabilities.argmax(axis=1), fitted.probabilities.max(axis=1)
    reliable = confidence >= model.ok_threshold
    crops = Confusion.of(names, truth, answer)
    ok = Confusion.of(names, truth[reliable], answer[reliable])

    side = model.training["block_km"]
    page = Page(
        tr("Trained model"),
        tr(
            "{count:,} parcels of {classes} classes, from the field {label_field}, by the method "
            "{method}.",
            count=len(truth),
            classes=len(names),
            label_field=model.training["label_field"],
            method=model.training["method"],
        ),
    )
    page.figures(
        {
            tr("Accuracy"): percent(crops.accuracy, 1),
            tr("Kappa"): crops.kappa,
            tr("Parcels that are reliable"): percent(reliable.mean()),
            tr("Accuracy of reliable parcels"): percent(ok.accuracy, 1),
        }
    )
    for warning in examples.warnings:
        page.warning(warning)
    page.text(
        tr(
            "Each parcel was predicted by a model that had not seen it, in {folds} folds.",
            folds=model.training["folds"],
        )
        + " "
        + (
            tr("Parcels within one square of {side:g} km were held out together.", side=side)
            if side
            else tr(
                "They could not be held out by blocks of neighbours, which flatters the figures."
            )
        )
        + " "
        + tr("Expect less in another year or region.")
    )
    for note in examples.notes:
        page.text(note)

    page.section(tr("Methods"), tr("The share is each method's weight in the model."))
    parts: dict[str, Confusion | None] = {tr("This model"): crops}
    if len(fitted.logits) > 1:
        parts |= {
            tr(
                "{method} (share {share})", method=method, share=percent(fitted.shares[method])
            ): Confusion.of(names, truth, logits.argmax(axis=1))
            for method, logits in fitted.logits.items()
        }
    overall_table(page, parts, bold=0)
    crop_sections(page, crops)

    page.section(
        tr("Confidence"),
        tr(
            "A parcel is reliable (status ok) from a confidence of {share}. The last two columns "
            "should be alike.",
            share=percent(model.ok_threshold),
        ),
    )
    band = np.digitize(confidence, _CONFIDENCE_EDGES[1:-1])
    page.table(
        [tr("Confidence"), tr("Parcels"), tr("Mean confidence"), tr("Right")],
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
    start, first, last = (
        date_text(origin + datetime.timedelta(day), year=False)
        for day in (0, model.inputs.start, model.inputs.end)
    )
    page.section(
        tr("What the model needs"),
        tr(
            "{names}, from {first} to {last}, in a season that starts on {start}. The images may "
            "be of other dates and another year.",
            names=", ".join(model.inputs.variables),
            first=first,
            last=last,
            start=start,
        ),
    )
    page.write(path, about)
