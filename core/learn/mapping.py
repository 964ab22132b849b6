"""From a series and a model to a crop map, or to features for other tools."""

import numpy as np
import pandas as pd

from ..crops.cropmap import CropMap, crop_map
from ..crops.labels import Labels
from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.parcels import Parcels
from ..series.radar import optical_rows
from ..series.table import Series
from ..terms.fields import ID, INCOMPLETE_KEY
from ..terms.language import tr
from ..terms.season import Season
from .fingerprints import held_out_classes
from .inputs import check_preparation
from .model import Model
from .predict import score
from .review import review_order
from .statuses import assess

#: Summer crops are told apart until about then. The model card gives the accuracy by month.
_SEASON_COMPLETE = Season.day("20 July")


def map_crops(
    series: Series, parcels: Parcels, model: Model, feedback: Feedback, screen_clouds: bool = True
) -> CropMap:
    """Classify a series that is cut to its season, and is one for one with `parcels`."""
    check_preparation(series, model.inputs, feedback)
    if not screen_clouds:
        model = model.without_screening()
    scores = score(series, model, feedback)
    fields = assess(series, model, feedback, scores)
    status = fields["status"]
    fields["review"] = review_order(
        np.sqrt(scores.probabilities) if scores.embedding is None else scores.embedding,
        np.where(status == "unfamiliar", 1, 1 - fields["confidence"]),
        status.isin(["uncertain", "unfamiliar"]).to_numpy(),
        np.zeros(len(fields), bool),
    )
    records = {INCOMPLETE_KEY: early_end(series, feedback)}
    fields = with_training_fields(fields, series, model)
    return crop_map(series, parcels, fields, model.classes, model.ok_threshold, records)


def with_training_fields(fields: pd.DataFrame, series: Series, model: Model) -> pd.DataFrame:
    """Add which parcels a user's model was trained on, and their crop in its validation."""
    if (held_out := held_out_classes(series, model)) is None:
        return fields
    return fields.assign(
        trained=held_out >= 0, crop_cv=Labels(list(model.classes), held_out).column()
    )


def early_end(series: Series, feedback: Feedback) -> str | None:
    """The last date of a series that ends before its season does, with a warning; else None."""
    observed = optical_rows(series.observed())
    if not len(observed.date) or observed.day.max() >= _SEASON_COMPLETE:
        return None
    feedback.warn(
        tr(
            "The season is incomplete: the images end on {last}. Crops that were sown in spring "
            "cannot be told apart yet, so run again when there are images of late July.",
            last=observed.date.max(),
        )
    )
    return str(observed.date.max())


def embed(series: Series, model: Model, feedback: Feedback) -> pd.DataFrame:
    """Each parcel's embedding, by parcel id. It is NaN for a parcel that was never seen clear."""
    check_preparation(series, model.inputs, feedback)
    embedding = score(series, model, feedback).embedding
    if embedding is None:
        raise ParcelCropError("no_embedding")
    names = [f"embedding_{number}" for number in np.arange(embedding.shape[1])]
    return pd.DataFrame(embedding, series.ids.rename(ID), names)
