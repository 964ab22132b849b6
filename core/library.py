"""The functions of the Python package that are not jobs."""

import os
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from .api import logged
from .commands._inputs import season_of
from .errors import ParcelCropError
from .files import cells
from .files.outputs import as_frame
from .files.tables import read_features
from .jobs.options import Layer
from .jobs.records import as_series, metadata, with_name
from .jobs.shared import SeasonOptions
from .learn import mapping
from .learn.model import Model, load_model
from .series.reading import read_series
from .series.season import in_season


def embed(
    series: str | os.PathLike[str] | pd.DataFrame,
    *,
    model: str | os.PathLike[str] | Model | None = None,
    id_field: str | None = None,
    date_field: str | None = None,
    variables: Sequence[str] = (),
    season: int | None = None,
    season_start: str | None = None,
) -> pd.DataFrame:
    """Describe each parcel's season in a fixed number of features, for scikit-learn.

    The features are what the pretrained network, or your own `model`, has learnt to notice. They
    do not depend on the dates of the images. The other keywords are those of `predict`.

    Returns:
        A row for each parcel, indexed by `parcel_id`. It is NaN if the parcel was never seen clear.
    """
    feedback, network = logged(), load_model(model)
    options = SeasonOptions(season=season, season_start=season_start)
    table = read_series(
        as_series(_existing(series)), id_field, feedback, date_field=date_field, variables=variables
    )
    calendar = season_of(options, feedback, network.inputs.season_start)
    return mapping.embed(in_season(table, calendar, feedback), network, feedback)


def read_layer(source: str | os.PathLike[str]) -> pd.DataFrame:
    """Open a job's output, also one given as `path|layername=name`, as a frame.

    It is a GeoDataFrame if the layer has geometry.
    """
    layer = _existing(source)
    features = read_features(layer)
    table = features.fields
    if features.is_text:
        table = pa.table({name: cells.typed(table[name]) for name in table.column_names})
    frame = as_frame(table, features)
    frame.attrs.update(metadata(with_name(layer)))
    return frame


def _existing(source: Any) -> Layer:
    layer = Layer.parse(source)
    if not layer.path.exists():
        raise ParcelCropError("file_missing", path=layer.path)
    return layer
