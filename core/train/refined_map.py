"""From a layer's labels and corrections to a refined crop map."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..crops.cropmap import CropMap, corrections_field, crop_map
from ..crops.labels import Labels, read_reference
from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.parcels import Parcels
from ..jobs.options import Layer
from ..learn.inputs import check_preparation
from ..learn.mapping import early_end, with_training_fields
from ..learn.model import Model, load_model
from ..series.season import mixed_in_season
from ..series.table import Series
from ..terms.fields import CODE_LIST_KEY, CORRECTION, INCOMPLETE_KEY, LABELS_KEY, REFINED_KEY
from ..terms.language import tr
from .refining import Refinement
from .starting_point import StartingPoint


@dataclass(frozen=True)
class RefinedMap:
    layer: CropMap
    refinement: Refinement
    label_field: str
    #: How many parcels without a correction have another crop than on the earlier map.
    changed: int
    #: How many parcels are `ok` or corrected.
    reliable: int

    def model(self) -> Model:
        return self.refinement.model(self.label_field)


def refine_map(
    series: Series,
    parcels: Parcels,
    label_field: str | None,
    *,
    model: Model | None = None,
    legend: Layer | None = None,
    screen_clouds: bool = True,
    feedback: Feedback,
) -> RefinedMap:
    """Learn from `label_field`, and from the corrections if the parcels are a map of this season.

    `series` is cut to its season, and is one for one with `parcels`. `model` replaces the
    pretrained model as the starting point.
    """
    labels, corrected = known_crops(series, parcels, label_field)
    base = load_model(model)
    start = StartingPoint.of(
        series, base, feedback, required=bool(model), screen_clouds=screen_clouds
    )
    if start.model:
        check_preparation(series, base.inputs, feedback)
    feedback.progress(0.4)
    refinement = Refinement.of(start, labels, corrected, legend, feedback.part(0.4, 0.9))
    fields = refinement.fields()
    feedback.info(
        tr(
            "Predicted without their own label, {agreement:.0%} of them get that crop. Parcels "
            "that were labelled because they were doubtful do worse than the whole map.",
            agreement=refinement.agreement,
        )
    )

    earlier = start.fields["crop"] if start.fields is not None else fields["crop"]
    if parcels.results:
        earlier = parcels.results["crop"].to_pandas(integer_object_nulls=True)
    before, after = (crops.astype("string").fillna("") for crops in (earlier, fields["crop"]))
    changed = int(((before != after) & ~corrected).sum())
    reliable = int(((fields["status"] == "ok") & ~mixed_in_season(series) | corrected).sum())
    feedback.info(
        tr(
            "{changed:,} of {fields:,} parcels changed their crop ({share:.1%}). {reliable:,} are "
            "now reliable or set by you.",
            changed=changed,
            fields=len(fields),
            share=changed / len(fields),
            reliable=reliable,
        )
    )
    records = {
        REFINED_KEY: "yes",
        LABELS_KEY: label_field,
        CODE_LIST_KEY: labels.code_list or None,
        INCOMPLETE_KEY: early_end(series, feedback),
    }
    fields = with_training_fields(fields, series, base)
    layer = crop_map(
        series, parcels, fields, refinement.classes.classes, refinement.threshold, records
    )
    return RefinedMap(layer, refinement, label_field or CORRECTION, changed, reliable)


def known_crops(series: Series, parcels: Parcels, field: str | None) -> tuple[Labels, np.ndarray]:
    """The labels in a field with the corrections over them, and bool[parcels] of the latter."""
    own = corrections_field(parcels, series)
    if not own and parcels.results and (field or CORRECTION).lower() == CORRECTION:
        raise ParcelCropError("corrections_of_other_season", layer=parcels.source)
    if not (own or field) and CORRECTION in parcels.fields.column_names:
        own = CORRECTION  # The layer is not a crop map, but it has that field.
    corrections = Labels.of(parcels.field(own) if own else pd.Series([None] * len(parcels)))
    corrected = corrections.number >= 0
    if field and field.lower() != (own or "").lower():
        given = read_reference(parcels, field)
        numbers = np.where(corrected, corrections.number + len(given.values), given.number)
        values = [*given.values, *corrections.values]
        labels = Labels(values, numbers).renamed(values)
        return replace(Labels.of(labels.column()), code_list=given.code_list), corrected
    if not corrected.any():
        raise ParcelCropError("nothing_to_refine", layer=parcels.source)
    return corrections, corrected
