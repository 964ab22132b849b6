"""Labels from a field survey: GPS points, each with the crop that was seen there."""

import numpy as np
import pandas as pd
import shapely

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.parcels import LON_LAT, Parcels, Shapes, reproject
from ..terms.language import tr
from .labels import Labels, read_reference


def labels_from_points(parcels: Parcels, points: Parcels, field: str, feedback: Feedback) -> Labels:
    """Give each parcel the label, in `field`, of the points that it holds.

    Nothing is guessed. A parcel whose points disagree gets no label, and a point that lies in no
    parcel or in several labels none. The log counts and names each of these.
    """
    if not parcels.from_layer:
        raise ParcelCropError("points_need_parcels")
    labels = read_reference(points, field)
    point, parcel = shapely.STRtree(parcels.shapes).query(
        _point_shapes(points, parcels), predicate="intersects"
    )
    labelled = labels.number >= 0
    holders = np.bincount(point, minlength=len(points))
    if not holders[labelled].any():
        raise ParcelCropError("points_outside_parcels", points=points.source, layer=parcels.source)
    used = labelled[point] & (holders[point] == 1)
    seen = pd.Series(labels.number[point[used]]).groupby(parcel[used]).agg(["min", "max"])
    agreed = seen["min"] == seen["max"]
    number = np.full(len(parcels), -1)
    number[seen.index[agreed]] = seen["min"][agreed]

    feedback.info(
        tr(
            "{points:,} survey points give a label to {count:,} parcels.",
            points=len(points),
            count=agreed.sum(),
        )
    )
    for problem, left_out in (
        (tr("have no label"), ~labelled),
        (tr("lie in no parcel"), labelled & (holders == 0)),
        (tr("lie in several parcels"), labelled & (holders > 1)),
    ):
        if left_out.any():
            feedback.warn(
                tr(
                    "{count:,} survey points {problem}, and are not used (rows {names}).",
                    count=left_out.sum(),
                    problem=problem,
                    names=listing(np.flatnonzero(left_out) + 1),
                )
            )
    if len(disputed := seen.index[~agreed]):
        feedback.warn(
            tr(
                "{disputed:,} parcels hold survey points with different labels, and get no label: "
                "{names}.",
                disputed=len(disputed),
                names=listing(parcels.ids[disputed]),
            )
        )
    found = Labels(labels.values, number)
    return found.keeping(found.counts > 0)


def count_points(parcels: Parcels, points: Parcels, field: str) -> np.ndarray:
    """How many points that have a label lie in each parcel."""
    shapes = _point_shapes(points, parcels)[read_reference(points, field).number >= 0]
    parcel = shapely.STRtree(parcels.shapes).query(shapes, predicate="intersects")[1]
    return np.bincount(parcel, minlength=len(parcels))


def _point_shapes(points: Parcels, parcels: Parcels) -> Shapes:
    """The points in the parcels' CRS. A plain table states them as longitude and latitude."""
    if points.has_geometry:
        shapes = points.shapes_in(parcels.crs)
    else:
        shapes = reproject(np.asarray(shapely.points(points.locations)), LON_LAT, parcels.crs)
    if shapely.get_dimensions(shapes).max() != 0 or np.isnan(points.locations).all():
        raise ParcelCropError("not_points", layer=points.source)
    return shapes
