"""Joining a series to a parcel layer, so that no parcel gets another's observations."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..constants import METRES_A_DEGREE
from ..errors import ParcelCropError, listing
from ..files.cells import find_column, id_keys
from ..files.parcels import Parcels, read_parcels
from ..jobs.options import Layer
from ..terms.fields import ID
from .table import ROW_NUMBER, Series, parcel_facts

_MAX_DISTANCE = 10  # metres from its recorded centroid: one pixel


def read_parcels_of(series: Series, layer: Layer, id_field: str | None) -> tuple[Series, Parcels]:
    """The parcel layer of a series, and the series, both under ids that they share.

    Another tool's column of ids is matched with the layer's field of that name, unless the user
    names another. Row numbers are used only where the table is defined by them.
    """
    parcels = read_parcels(layer, id_field)
    column = series.id_column
    if column == ROW_NUMBER or (not column and len(series) == len(parcels) == 1):
        if not 1 <= series.ids.min() <= series.ids.max() <= len(parcels):
            raise ParcelCropError(
                "rows_beyond_layer", rows=series.ids.max(), layer=layer, count=len(parcels)
            )
        return replace(series, ids=parcels.ids[series.ids - 1], id_column=ROW_NUMBER), parcels
    if not column:
        raise ParcelCropError("series_without_ids", layer=layer)
    if id_field or find_column([column], ID):
        return series, parcels
    if not find_column(parcels.fields.column_names, column):
        fields = listing(parcels.fields.column_names) or "none"
        raise ParcelCropError("no_shared_id_field", column=column, layer=layer, fields=fields)
    return series, read_parcels(layer, column)


def join(series: Series, parcels: Parcels) -> Series:
    """The series of these parcels, in their order. Those that it lacks are `no_imagery`.

    A parcel that has no position in the series takes the one that it has in the layer.
    """
    found = id_keys(series.ids).get_indexer(id_keys(parcels.ids))
    if (found < 0).all():
        raise ParcelCropError(
            "no_common_ids",
            layer=parcels.source,
            layer_ids=listing(parcels.ids[:3]),
            series_ids=listing(series.ids[:3]),
        )
    _check_positions(series, parcels, found)
    if not np.array_equal(found, np.arange(len(series))):
        absent, origin = parcel_facts(1, status="no_imagery"), series.origin
        series = replace(
            series,
            ids=pd.RangeIndex(len(series) + 1),
            facts=pd.concat([series.facts, absent], ignore_index=True),
            origin=None if origin is None else np.append(origin, origin[found.max()]),
        ).take(np.where(found >= 0, found, len(series)))
    if not (series.has_centroids and np.isfinite(series.positions).any()):
        lon, lat = np.where(np.isnan(parcels.locations), series.positions, parcels.locations).T
        series = replace(series, facts=series.facts.assign(lon=lon, lat=lat), has_centroids=False)
    return replace(series, ids=parcels.ids)


def _check_positions(series: Series, parcels: Parcels, found: NDArray[np.intp]) -> None:
    """Refuse ids that stand for other places, and row numbers that no place confirms."""
    recorded = series.positions[found]
    metres = np.full(len(found), np.nan)
    if series.has_centroids and np.isfinite(recorded).any():
        east, north = (parcels.positions - recorded).T
        metres = METRES_A_DEGREE * np.hypot(east * np.cos(np.radians(recorded[:, 1])), north)
    confirmed = np.isfinite(metres) & (found >= 0)
    moved = confirmed & (metres > _MAX_DISTANCE)
    if parcels.id_field is None and series.id_column != ROW_NUMBER:
        if not confirmed.any():
            raise ParcelCropError(
                "id_field_needed",
                layer=parcels.source,
                series_ids=listing(series.ids[:3]),
                fields=listing(parcels.fields.column_names) or "none",
            )
        moved |= (found >= 0) & ~confirmed & (np.diff(series.starts)[found] > 0)
    if moved.any():
        raise ParcelCropError(
            "parcels_moved", ids=listing(parcels.ids[moved], 5), layer=parcels.source
        )
