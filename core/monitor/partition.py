"""Divide one field into zones: cluster its pixels, tidy the clusters, and cut its outline by them.

The field gets the largest number of zones that still differ clearly once they are tidy.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.distance import pdist

Floats = NDArray[np.floating]
Labels = NDArray[np.integer]

_COMPONENTS = 4  # principal components of the pixels' curves. The others are mostly noise.
_MAX_ROUNDS = 12  # of k-means
_SMOOTHING = 1.0  # pixels. It removes strips of one pixel, which no machine could follow.
_TOLERANCE = 1.0  # pixels by which a straightened border may leave the pixels' staircase
_MARGIN = 4  # pixels around the field, so that a straightened border still crosses its outline
#: No date counts for more than this quantile of the dates, so that a missed cloud makes no zone.
_MAX_DATE_QUANTILE, _MIN_DATES_TO_CAP = 0.8, 3


@dataclass(frozen=True, kw_only=True)
class ZoneSettings:
    """The options of `zones` explain each setting."""

    zones: int = 3
    min_area: float = 0.25
    min_difference: float = 0.05
    position_weight: float = 0.15
    buffer: float = 10.0
    screen_haze: bool = True


@dataclass(frozen=True)
class Field:
    """One parcel and its measured pixels."""

    outline: shapely.Geometry
    hectares: float
    box: Labels  # the first and last column and row of its outline: left, top, right, bottom
    row: Labels
    column: Labels
    anomalies: Floats  # [dates, pixels] NDVI less the field's mean; 0 under cloud
    to_map: Callable[[Floats, Floats], tuple[Floats, Floats]]  # from columns and rows


def partition(field: Field, settings: ZoneSettings) -> tuple[list[shapely.Geometry], Labels]:
    """The zones, which cover the outline without overlap, and the zone of each pixel."""
    curves = _capped(field.anomalies)
    whole = [field.outline], np.zeros(len(field.row), np.intp)
    # The smallest patch, if it differed by the least difference, would give this much variance.
    share = min(settings.min_area / field.hectares, 0.5)
    variance = float(np.vdot(curves, curves)) / len(curves)
    if share == 0.5 or variance <= share * (1 - share) * settings.min_difference**2:
        return whole

    def are_distinct(labels: Labels) -> bool:
        means = _means(curves, labels)
        return len(means) > 1 and bool(pdist(means).min() >= settings.min_difference)

    features = _features(curves, field, settings.position_weight)
    for count in range(settings.zones, 1, -1):
        labels = _k_means(features, count)
        if not are_distinct(labels):
            continue
        picture = _tidied(labels, field, share)
        if picture is None or not are_distinct(picture[_places(field)]):
            continue
        zones = _cut(picture, field, share)
        x, y = field.to_map(field.column + 0.5, field.row + 0.5)
        labels = np.argmax([shapely.intersects_xy(zone, x, y) for zone in zones], axis=0)
        if len(np.unique(labels)) == len(zones) and are_distinct(labels):
            return zones, labels
    return whole


def _capped(anomalies: Floats) -> Floats:
    """[pixels, dates], scaled so that a distance is the root mean square over the dates."""
    spread = np.sqrt(np.einsum("dp,dp->d", anomalies, anomalies))
    weight = np.full(len(spread), len(spread) ** -0.5, np.float32)
    if len(spread) >= _MIN_DATES_TO_CAP:
        cap = np.sort(spread)[int(_MAX_DATE_QUANTILE * (len(spread) - 1))]
        weight *= np.minimum(cap / np.maximum(spread, 1e-9), 1)
    return np.asarray(anomalies.T * weight)


def _features(curves: Floats, field: Field, position_weight: float) -> Floats:
    """Principal components, then the position, which holds that share of their variance."""
    axes = np.linalg.eigh(curves.T @ curves)[1][:, ::-1][:, :_COMPONENTS]
    position = np.column_stack([field.column - field.column.mean(), field.row - field.row.mean()])
    parts = ((curves @ axes, 1 - position_weight), (position, position_weight))
    return np.hstack([x * np.sqrt(weight / max(np.vdot(x, x), 1e-12)) for x, weight in parts])


def _k_means(features: Floats, count: int) -> Labels:
    """Lloyd's algorithm, started from equal slices of the feature that varies most.

    scikit-learn's takes longer to start than this takes to finish, and is not needed per field.
    """
    main = features[:, np.einsum("pf,pf->f", features, features).argmax()]
    labels = ((main - main.min()) / (np.ptp(main) + 1e-9) * count).astype(np.intp)
    for _ in range(_MAX_ROUNDS):
        centres = _means(features, labels)
        nearest = ((centres**2).sum(axis=1) - 2 * features @ centres.T).argmin(axis=1)
        if np.array_equal(nearest, labels):
            break
        labels = nearest
    return labels


def _means(values: Floats, labels: Labels) -> Floats:
    """The mean of [pixels, values] for each label that is in use."""
    sizes = np.bincount(labels)
    used = sizes.nonzero()[0]
    return np.asarray((labels == used[:, None]).astype(values.dtype) @ values / sizes[used, None])


def _places(field: Field) -> tuple[Labels, Labels]:
    """Where the pixels are in the field's picture."""
    return field.row - field.box[1] + _MARGIN, field.column - field.box[0] + _MARGIN


def _tidied(labels: Labels, field: Field, min_share: float) -> Labels | None:
    """A picture of the field's box, smoothed by majority and without small patches.

    Every pixel that was not measured has the label of the nearest patch. None if there is no patch.
    """
    places, (width, height) = _places(field), field.box[2:] - field.box[:2] + 1 + 2 * _MARGIN
    votes = np.zeros((labels.max() + 1, height, width), np.float32)
    votes[(labels, *places)] = 1
    votes = ndimage.gaussian_filter(votes, _SMOOTHING, axes=(1, 2), radius=2)
    picture = np.full((height, width), -1)
    picture[places] = votes[(slice(None), *places)].argmax(axis=0)
    for label in range(len(votes)):
        patches = ndimage.label(picture == label)[0]
        is_small = np.bincount(patches.ravel()) < min_share * len(labels)
        picture[(patches > 0) & is_small[patches]] = -1
    if picture.max() < 0:
        return None
    nearest = ndimage.distance_transform_edt(
        picture < 0, return_distances=False, return_indices=True
    )
    return np.asarray(picture[tuple(nearest)])


def _cut(picture: Labels, field: Field, min_share: float) -> list[shapely.Geometry]:
    """The outline, cut along the straightened borders of the picture, as one shape a label."""
    corner = field.box[:2] - _MARGIN
    sides = []
    for differs, start in ((np.diff(picture, axis=1), (1, 0)), (np.diff(picture, axis=0), (0, 1))):
        sides.append(np.argwhere(differs)[:, None, ::-1] + corner + np.array([start, (1, 1)]))
    borders = shapely.line_merge(shapely.multilinestrings(shapely.linestrings(np.vstack(sides))))
    borders = shapely.transform(borders.simplify(_TOLERANCE), field.to_map, interleaved=False)
    faces = shapely.get_parts(shapely.polygonize([shapely.union(borders, field.outline.boundary)]))
    inner = shapely.get_coordinates(shapely.point_on_surface(faces))
    faces = faces[shapely.intersects_xy(field.outline, inner)]

    # Each face takes the commonest label under it, counted on every pixel of the box.
    row, column = np.indices(picture.shape).reshape(2, -1)
    x, y = field.to_map(column + corner[0] + 0.5, row + corner[1] + 0.5)
    shapely.prepare(faces)
    under = (picture.ravel()[shapely.intersects_xy(face, x, y)] for face in faces)
    labels = np.array([np.bincount(each, minlength=1).argmax() for each in under])
    kept = _absorb_small(faces, min_share * field.outline.area)
    return [shapely.union_all(faces[kept & (labels == n)]) for n in np.unique(labels[kept])]


def _absorb_small(faces: NDArray[np.object_], min_area: float) -> NDArray[np.bool_]:
    """Join each small face to the one with which it shares most border. Return those that stay."""
    kept = np.ones(len(faces), bool)
    for face in np.argsort(shapely.area(faces)):
        if faces[face].area >= min_area:
            continue
        others = np.flatnonzero(kept & shapely.intersects(faces[face], faces))
        others = others[others != face]
        shared = shapely.length(shapely.intersection(faces[face], faces[others]))
        if shared.any():
            host = others[shared.argmax()]
            faces[host], kept[face] = shapely.union(faces[host], faces[face]), False
    return kept
