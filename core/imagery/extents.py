"""The part of a grid that parcels need."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from rasterio.windows import Window

from ..files.parcels import Parcels
from ..files.tables import read_features
from ..jobs.options import Layer
from .rasters import Grid


def read_outlines(layer: Layer) -> Parcels:
    """Parcels whose ids do not matter, so that repeated ones are no obstacle."""
    features = read_features(layer)
    count = 0 if features.wkb is None else len(features.wkb)
    return Parcels(layer, features, pd.Index(np.arange(1, count + 1)))


def window_around(bounds: Sequence[float], grid: Grid) -> Window:
    """The whole pixels of the grid that cover a box in its CRS; it may be empty."""
    columns, rows = ~grid.transform @ np.meshgrid(bounds[0::2], bounds[1::2])
    left, right = _span(columns, grid.width)
    top, bottom = _span(rows, grid.height)
    return Window(left, top, right - left, bottom - top)


def _span(places: np.ndarray, size: int) -> tuple[int, int]:
    places = places.round(6).clip(0, size)
    return math.floor(places.min()), math.ceil(places.max())
