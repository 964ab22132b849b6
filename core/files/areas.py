"""The area that the user drew or chose."""

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from ..errors import ParcelCropError
from ..jobs.options import Box, Layer
from .parcels import LON_LAT, Parcels, reproject
from .tables import read_features

#: A wider area is almost surely a mistake in the CRS.
MAX_DEGREES = 30


def read_area(area: Box | Layer) -> shapely.Geometry:
    """A box, or all the polygons of a layer, as one shape in longitude and latitude."""
    if isinstance(area, Box):
        box = shapely.box(*area.bounds)
        try:  # A straight edge is a curve in another CRS.
            shapes = reproject(np.array([box.segmentize(box.length / 64)]), CRS(area.crs), LON_LAT)
        except CRSError:
            raise ParcelCropError("area_nowhere", area=area) from None
    else:
        features = read_features(area)
        shapes = Parcels(area, features, pd.RangeIndex(len(features))).shapes_in(LON_LAT)
    shape = shapely.union_all(shapely.make_valid(shapes[shapely.get_dimensions(shapes) == 2]))
    if shape.is_empty or not shapely.box(-180, -90, 180, 90).covers(shape):
        raise ParcelCropError("area_nowhere", area=area)
    west, south, east, north = shape.bounds
    if (span := max(east - west, north - south)) > MAX_DEGREES:
        raise ParcelCropError("area_too_wide", layer=area, span=span, limit=MAX_DEGREES)
    shapely.prepare(shape)
    return shape
