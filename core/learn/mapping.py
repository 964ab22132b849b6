"""From a series and a model to a crop map, or to features for other tools."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..crops.cropmap import crop_map
from ..crops.labels import Labels
from ..crops.mapstyle import crop_style
from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.outputs import ResultLayer
from ..files.parcels import Parcels
from ..imagery.scene import Scene
from ..imagery.variables import variable
from ..jobs.extract import ExtractionSettings
from ..series.extraction import usual_variables
from ..series.table import Series
from ..terms.fields import ID
from .fingerprints import held_out_classes
from .inputs import check_preparation, own_variables
from .model import Model
from .predict import assess, score


def map_crops(
    series: Series, parcels: Parcels, model: Model, feedback: Feedback, screen_clouds: bool = True
) -> ResultLayer:
    """Classify a series that is cut to its season, and is one for one with `parcels`."""
    check_preparation(series, model.inputs, feedback)
    if not screen_clouds:
        model = model.without_screening()
    fields = assess(series, model, feedback)
    if (held_out := held_out_classes(series, model)) is not None:
        fields["trained"] = held_out >= 0
        fields["crop_cv"] = Labels(list(model.classes), held_out).column()
    style = crop_style(model.classes, fields)
    return crop_map(series, parcels, fields, model.classes, style, model.ok_threshold)


def extraction_for(
    model: Model, scenes: Sequence[Scene], given: ExtractionSettings
) -> ExtractionSettings:
    """The settings that measure the scenes as the model's training series was measured."""
    inputs, trained = model.inputs, model.inputs.extraction
    names = usual_variables(scenes)
    if not inputs.partial:
        names += (
            name for name in inputs.variables if variable(name) and name not in inputs.computed
        )
        names += (band for name in inputs.computed for band in inputs.definitions[name].bands)
    redefined = {each.name for each in own_variables(given.formula)}
    lacking = {each.name for each in own_variables(trained.formulas)} - redefined
    return replace(
        given,
        variables=tuple(dict.fromkeys(names)),
        formula="; ".join(filter(None, [trained.formulas if lacking else "", given.formula])),
        statistics=(inputs.statistic or "median",),
        buffer=trained.buffer if given.buffer is None else given.buffer,
        screen_haze=given.screen_haze and trained.screen_haze,
    )


def embed(series: Series, model: Model, feedback: Feedback) -> pd.DataFrame:
    """Each parcel's embedding, by parcel id. It is NaN for a parcel that was never seen clear."""
    check_preparation(series, model.inputs, feedback)
    embedding = score(series, model, feedback, embedding=True).embedding
    if embedding is None:
        raise ParcelCropError("no_embedding")
    names = [f"embedding_{number}" for number in np.arange(embedding.shape[1])]
    return pd.DataFrame(embedding, series.ids.rename(ID), names)
