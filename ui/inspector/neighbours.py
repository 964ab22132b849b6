"""Finds nearby parcels of a crop, to compare a parcel with."""

from typing import Any

from qgis.core import (
    Qgis,
    QgsFeatureRequest,
    QgsPointXY,
    QgsRectangle,
    QgsUnitTypes,
    QgsVectorLayer,
)

from ...core.terms.crops import Label
from ...core.terms.curves import MAX_METRES, MAX_NEIGHBOURS, MIN_RELIABLE
from ...core.terms.expressions import field, literal
from .cropmap import USER_FIELD, CropMap, Parcel

_MAX_FEATURES_READ = 300
# The search widens through squares that reach this far from the parcel.
_SEARCH_METRES = (500, 1000, 2000, 4000, 8000, 16_000, MAX_METRES)


class Neighbours:
    """Each method returns parcel ids, nearest first, and leaves out the parcel itself."""

    def __init__(self, crop_map: CropMap) -> None:
        self._map, self._layer = crop_map, crop_map.layer
        if self._layer.subsetString():  # The user's filter could hide the neighbours.
            self._layer = self._layer.clone()
            self._layer.setSubsetString("")

    def classified_as(self, parcel: Parcel, crop: Label) -> tuple[list[Any], bool]:
        """The neighbours classified as this crop, and whether they are all reliable."""
        given = f'"crop" = {literal(crop)} AND "status" '
        ids = self._nearest(parcel, crop, given + "= 'ok'")
        if len(ids) >= MIN_RELIABLE:
            return ids, True
        more = self._nearest(parcel, crop, given + "IN ('ok', 'uncertain')")
        return more, len(more) == len(ids)

    def declared_as(self, parcel: Parcel, crop: Label) -> list[Any]:
        """The neighbours declared as this crop, except those that the check flagged red."""
        not_flagged = """ AND "verdict" <> 'red'""" if self._map.is_checked else ""
        same = f"{field(self._map.declared_field)} = {literal(crop)}"
        return self._nearest(parcel, crop, same + not_flagged)

    def monitored_as(self, parcel: Parcel, crop: Label) -> list[Any]:
        """On a layer of `events` or `outlook`, the neighbours that were taken for this crop."""
        return self._meeting(parcel, f'"crop_used" = {literal(crop)}')

    def _nearest(self, parcel: Parcel, crop: Label, condition: str) -> list[Any]:
        """The nearest parcels that meet `condition`. A crop set by the user overrides it."""
        condition = f'{condition} AND "{USER_FIELD}" IS NULL'
        if (stored := self._map.decisions.as_field_value(crop)) is not None:
            condition = f'({condition}) OR "{USER_FIELD}" = {literal(stored)}'
        return self._meeting(parcel, condition)

    def _meeting(self, parcel: Parcel, condition: str) -> list[Any]:
        if parcel.feature.geometry().isEmpty():
            return []
        centre = parcel.feature.geometry().boundingBox().center()
        scale = QgsUnitTypes.fromUnitToUnitFactor(
            Qgis.DistanceUnit.Meters, self._layer.crs().mapUnits()
        )
        squares = [_square(centre, metres * scale) for metres in _SEARCH_METRES]
        # For a rare crop, one read of the whole layer is faster than a widening search.
        found = _read(self._layer, condition, QgsRectangle())
        if len(found) == _MAX_FEATURES_READ:
            for square in squares:
                if len(found := _read(self._layer, condition, square)) > MAX_NEIGHBOURS:
                    break
        found.sort(key=lambda row: centre.sqrDist(row[1]))
        own = parcel["parcel_id"]
        return [key for key, place in found if key != own and squares[-1].contains(place)][
            :MAX_NEIGHBOURS
        ]


def _square(centre: QgsPointXY, half: float) -> QgsRectangle:
    return QgsRectangle.fromCenterAndSize(centre, 2 * half, 2 * half)


def _read(
    layer: QgsVectorLayer, condition: str, within: QgsRectangle
) -> list[tuple[Any, QgsPointXY]]:
    index = layer.fields().lookupField("parcel_id")
    request = QgsFeatureRequest().setFilterExpression(condition).setFilterRect(within)
    request.setSubsetOfAttributes([index]).setLimit(_MAX_FEATURES_READ)
    return [(f[index], f.geometry().boundingBox().center()) for f in layer.getFeatures(request)]
