"""The parcels near one parcel that show what a crop looks like there."""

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
from ...core.terms.expressions import field, literal
from .cropmap import USER, CropMap, Parcel

ENOUGH = 30
_FEW = 5  # reliable parcels; with fewer, the uncertain ones count too
_MOST_READ = 300
_METRES = (500, 1000, 2000, 4000, 8000, 16_000, 32_000)  # half the side of each square searched


class Neighbours:
    """Each method gives parcel ids, nearest first, never with the parcel's own."""

    def __init__(self, crop_map: CropMap) -> None:
        self._map, self._layer = crop_map, crop_map.layer
        if self._layer.subsetString():  # a filter on the red parcels hides the honest ones
            self._layer = self._layer.clone()
            self._layer.setSubsetString("")

    def classified(self, parcel: Parcel, crop: Label) -> tuple[list[Any], bool]:
        """Those that the map gives this crop, and whether they are all reliable."""
        given = f'"crop" = {literal(crop)} AND "status" '
        ids = self._nearest(parcel, crop, given + "= 'ok'")
        if len(ids) >= _FEW:
            return ids, True
        more = self._nearest(parcel, crop, given + "IN ('ok', 'uncertain')")
        return more, len(more) == len(ids)

    def declaring(self, parcel: Parcel, crop: Label) -> list[Any]:
        """Those with this declaration, unless the check found it wrong."""
        honest = """ AND "verdict" <> 'red'""" if self._map.is_checked else ""
        same = f"{field(self._map.declared_field)} = {literal(crop)}"
        return self._nearest(parcel, crop, same + honest)

    def _nearest(self, parcel: Parcel, crop: Label, condition: str) -> list[Any]:
        """The user's decision on a parcel overrules `condition`."""
        if parcel.feature.geometry().isEmpty():
            return []
        condition = f'{condition} AND "{USER}" IS NULL'
        if (stored := self._map.stored(crop)) is not None:
            condition = f'({condition}) OR "{USER}" = {literal(stored)}'
        centre = parcel.feature.geometry().boundingBox().center()
        scale = QgsUnitTypes.fromUnitToUnitFactor(
            Qgis.DistanceUnit.Meters, self._layer.crs().mapUnits()
        )
        squares = [_square(centre, metres * scale) for metres in _METRES]
        # All of a rare crop is read in one pass, which beats searching ever wider for it.
        found = _read(self._layer, condition, QgsRectangle())
        if len(found) == _MOST_READ:
            for square in squares:
                if len(found := _read(self._layer, condition, square)) > ENOUGH:
                    break
        found.sort(key=lambda row: centre.sqrDist(row[1]))
        own = parcel["parcel_id"]
        return [key for key, place in found if key != own and squares[-1].contains(place)][:ENOUGH]


def _square(centre: QgsPointXY, half: float) -> QgsRectangle:
    return QgsRectangle.fromCenterAndSize(centre, 2 * half, 2 * half)


def _read(
    layer: QgsVectorLayer, condition: str, within: QgsRectangle
) -> list[tuple[Any, QgsPointXY]]:
    index = layer.fields().lookupField("parcel_id")
    request = QgsFeatureRequest().setFilterExpression(condition).setFilterRect(within)
    request.setSubsetOfAttributes([index]).setLimit(_MOST_READ)
    return [(f[index], f.geometry().boundingBox().center()) for f in layer.getFeatures(request)]
