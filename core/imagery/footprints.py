"""Where the imagery lies, and which parcels it covers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.parcels import LON_LAT, Parcels, reproject, transformer
from ..files.tables import read_features
from ..jobs.imagery import Imagery
from ..jobs.options import Layer
from ..terms.language import tr
from .catalog import require_scenes, survey
from .rasters import Grid

_POINTS_PER_SIDE = 32  # a scene's straight edge is a curve in another CRS


@dataclass(frozen=True)
class Footprint:
    """The area that a set of scenes covers."""

    grids: frozenset[Grid]

    @classmethod
    def of(cls, imagery: Imagery, feedback: Feedback) -> "Footprint":
        found = survey(imagery, feedback, calibrate=False)
        require_scenes(imagery, found)
        return cls(frozenset(scene.grid for scene in found.scenes or found.radar))

    def outline(self, crs: Any) -> shapely.Geometry:
        outlines = []
        for grid in self.grids:
            box = shapely.box(*grid.bounds)
            box = shapely.segmentize(box, box.length / 4 / _POINTS_PER_SIDE)
            outlines.append(reproject(np.array([box]), grid.crs, crs)[0])
        return shapely.union_all(shapely.make_valid(outlines))

    def bounds(self, crs: Any) -> tuple[float, float, float, float]:
        """West, south, east and north. Pass this method to `read_parcels` as `within`."""
        west, south, east, north = self.outline(crs).bounds
        return west, south, east, north

    def select(self, parcels: Parcels, feedback: Feedback, *, whole_only: bool = False) -> Parcels:
        """The parcels that touch the footprint, or those that lie wholly inside it."""
        outline = self.outline(parcels.crs)
        shapely.prepare(outline)
        kept = (shapely.covers if whole_only else shapely.intersects)(outline, parcels.shapes)
        if not kept.any():
            raise no_overlap(parcels, self.grids)
        feedback.info(
            tr(
                "{count:,} parcels are within the imagery; any others are left out.",
                count=kept.sum(),
            )
        )
        if (shapeless := shapely.is_missing(parcels.shapes)).any():
            feedback.warn(
                tr(
                    "{count:,} parcels have no usable outline, and are left out: {names}.",
                    count=shapeless.sum(),
                    names=listing(parcels.ids[shapeless]),
                )
            )
        return parcels.take(np.flatnonzero(kept))


def read_outlines(layer: Layer) -> Parcels:
    """Parcels whose ids do not matter, so that repeated ones are no obstacle."""
    features = read_features(layer)
    count = 0 if features.wkb is None else len(features.wkb)
    return Parcels(layer, features, pd.Index(np.arange(1, count + 1)))


def no_overlap(parcels: Parcels, grids: Iterable[Grid]) -> ParcelCropError:
    """The error for parcels that miss the imagery, with both extents."""
    if shapely.is_missing(parcels.shapes).all():
        return ParcelCropError("no_parcel_geometry", layer=parcels.source)

    def describe(boxes: Iterable[tuple[Any, str]]) -> str:
        known = np.array(
            [transformer(crs, LON_LAT).transform_bounds(*box) if crs else box for box, crs in boxes]
        )
        (west, south), (east, north) = known[:, :2].min(axis=0), known[:, 2:].max(axis=0)
        return f"longitude {west:.3f} to {east:.3f}, latitude {south:.3f} to {north:.3f}"

    ours = describe([(shapely.total_bounds(parcels.shapes), parcels.features.crs or "")])
    theirs = describe((grid.bounds, grid.crs) for grid in set(grids))
    return ParcelCropError("parcels_outside_imagery", ours=ours, theirs=theirs)
