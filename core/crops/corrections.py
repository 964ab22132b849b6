"""The user's corrections in `crop_user`, carried from one map to the next."""

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from ..constants import METRES_A_DEGREE
from ..errors import ParcelCropError, listing
from ..files import cells
from ..files.parcels import Parcels
from ..files.tables import locate, read_features
from ..jobs import records
from ..jobs.options import Layer
from ..jobs.records import metadata
from ..terms.fields import ID, SEASON_KEY
from .labels import Labels

FIELD = "crop_user"
_SAME_PLACE = 1e-5  # degrees: about a metre


def earlier_corrections(parcels: Parcels, output: Layer, season: str | None = None) -> pd.Series:
    """For each parcel, its correction in the map that `output` is about to replace, or None.

    Refuses to go on if one of them would be lost, or would land on another `season`.
    """
    kept = pd.Series([None] * len(parcels), dtype=object)
    corrected = _corrected_parcels(output)
    if corrected is None:
        return kept
    remedy = f"Write the new map elsewhere, or empty {FIELD} first."
    recorded = recorded_season(Layer(output.path, output.title))
    if season and recorded and recorded != season:
        raise ParcelCropError(
            f"{output} holds your corrections for {recorded}, and this run is for {season}. "
            + remedy
        )
    place = _places(corrected, parcels)
    crops = corrected.field(FIELD).astype(object)
    lost = (place < 0) | (crops.groupby(place).transform("nunique") > 1).to_numpy()
    if lost.any():
        raise ParcelCropError(
            f"{output} holds your corrections for parcels that this run does not have "
            f"({listing(corrected.ids[lost], 5)}), and they would be lost. {remedy}"
        )
    kept.iloc[place] = crops.to_numpy()
    return kept


def recorded_season(layer: Layer) -> str | None:
    """The harvest year of a crop map in a GeoPackage; None for any other layer."""
    return metadata(locate(layer)).get(SEASON_KEY) if layer.suffix == ".gpkg" else None


def _corrected_parcels(output: Layer) -> Parcels | None:
    if output.suffix == ".gpkg":
        if output.title.lower() not in map(str.lower, records.layers(output.path)):
            return None
        features = read_features(Layer(output.path, output.title))
    else:
        try:
            features = read_features(output)
        except (ParcelCropError, OSError):  # absent or not a layer, so it holds no correction
            return None
    names = features.fields.column_names
    if not cells.find_column(names, FIELD):
        return None
    id_field = cells.find_column(names, ID)
    ids = features.fields[id_field] if id_field else pa.nulls(len(features.fields))
    old = Parcels(output, features, pd.Index(ids.to_pandas()), id_field)
    rows = np.flatnonzero(Labels.of(old.field(FIELD)).number >= 0)
    return old.take(rows) if len(rows) else None


def _places(old: Parcels, new: Parcels) -> np.ndarray:
    """Where each old parcel is among the new ones; -1 where it is not.

    Numbered parcels change id when the layer changes, so the place on the ground decides. A
    parcel with an id of its own may have been redrawn, as long as it has not moved away.
    """
    place = cells.id_keys(new.ids).get_indexer(cells.id_keys(old.ids))
    moved = np.hypot(*(old.positions - new.positions[place]).T)
    reach = _SAME_PLACE + bool(new.id_field) * 100 * np.sqrt(old.hectares) / METRES_A_DEGREE
    place[moved > reach] = -1
    astray = np.flatnonzero((place < 0) & np.isfinite(old.positions[:, 0]))
    located = np.flatnonzero(np.isfinite(new.positions[:, 0]))
    if len(astray) and len(located):
        found, nearest = shapely.STRtree(shapely.points(new.positions[located])).query_nearest(
            shapely.points(old.positions[astray]), max_distance=_SAME_PLACE, all_matches=False
        )
        place[astray[found]] = located[nearest]
    return np.asarray(place)
