"""A crop map in the project: its parcels, those to review, and the user's decisions."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsMapLayer,
    QgsPointXY,
    QgsProject,
    QgsVariantUtils,
    QgsVectorLayer,
)

from ...core.jobs import records
from ...core.jobs.imagery import Imagery
from ...core.jobs.options import Layer
from ...core.terms.crops import CLASSES, CROPS, Label
from ...core.terms.expressions import literal
from ...i18n import tr
from ...processing.errors import PluginError
from ...processing.presets import SCENES_PROPERTY
from ...processing.sources import layer_file
from .decisions import Decisions

USER_FIELD = "crop_user"
_SERIES, _DECLARED = "parcelcrop/series", "parcelcrop/declared"  # These are layer properties.
_REGISTER_FIELDS = ("code_cultu", "EC_hcat_n", "crop_in")


def has_fields(layer: QgsMapLayer | None, names: str) -> bool:
    return (
        isinstance(layer, QgsVectorLayer)
        and layer.isValid()
        and all(layer.fields().lookupField(name) >= 0 for name in names.split())
    )


def is_crop_map(layer: QgsMapLayer | None) -> bool:
    return has_fields(layer, f"parcel_id crop confidence status {USER_FIELD}")


def is_events_layer(layer: QgsMapLayer | None) -> bool:
    return has_fields(layer, "parcel_id land_use mowing n_cuts")


def is_outlook_layer(layer: QgsMapLayer | None) -> bool:
    return has_fields(layer, "parcel_id lag_days NDVI_now NDVI_next")


def can_be_inspected(layer: Any) -> bool:
    """A crop map, or a layer of `events` or `outlook`, which is only shown and not corrected."""
    is_result = is_events_layer(layer) or is_outlook_layer(layer)
    return is_crop_map(layer) or (is_result and layer.isSpatial())


@dataclass(frozen=True)
class Parcel:
    feature: QgsFeature

    def __getitem__(self, field: str) -> Any:
        """A field's value, or None if it is NULL or blank, or the map has no such field."""
        index = self.feature.fields().lookupField(field)
        value = self.feature.attribute(index) if index >= 0 else None
        return value if has_value(value) else None


class CropMap:
    """A crop map layer. Call `read_record` before use, and again after the layer is reloaded."""

    def __init__(self, layer: QgsVectorLayer) -> None:
        self.layer = layer
        self.classes: list[Label] = []
        self._file: Layer | None = None
        self.recorded: dict[str, str] = {}
        self.decisions = Decisions(layer)

    def read_record(self) -> None:
        """Read what the engine stored with the layer."""
        file = layer_file(self.layer)
        self._file = records.with_name(file) if file else None
        self.recorded = records.metadata(self._file, patience=0.2) if self._file else {}
        self.classes = json.loads(self._record("CLASSES") or "[]") or self._classes_in_use()

    @property
    def is_checked(self) -> bool:
        return self.has("verdict") and self.has("doubt")

    @property
    def threshold(self) -> float:
        """The confidence that makes a parcel reliable; 0 if unknown."""
        return float(self._record("OK_THRESHOLD") or 0)

    @property
    def period(self) -> tuple[str, str]:
        """The first and last ISO date that the map was made from."""
        first, _, last = self._record("PERIOD").partition("/")
        return first or "0001-01-01", last or "9999-12-31"

    @property
    def season(self) -> int | None:
        return int(self._record("SEASON")) if self._record("SEASON").isdigit() else None

    @property
    def id_field(self) -> str:
        """The field that `parcel_id` was copied from. A series table may use that name for it."""
        return self._record("ID_FIELD")

    def _record(self, key: str) -> str:
        return self.recorded.get(f"PARCELCROP_{key}", "")

    def _classes_in_use(self) -> list[Label]:
        values = self.layer.uniqueValues(self.layer.fields().lookupField("crop"))
        crops = sorted(value for value in values if not QgsVariantUtils.isNull(value))
        return list(CLASSES) if set(crops) <= set(CLASSES) else crops

    def crops_to_offer(self) -> list[Label]:
        """The model's classes, and the crops that the user has added."""
        own = self.layer.uniqueValues(self.layer.fields().lookupField(USER_FIELD))
        known = set(map(str, self.classes))
        return self.classes + [crop for crop in own if has_value(crop) and str(crop) not in known]

    def has(self, field: str) -> bool:
        return bool(self.layer.fields().lookupField(field) >= 0)

    @property
    def series(self) -> Layer | None:
        """The map's series table: the user's choice, the recorded path, or a table in its file."""
        if chosen := self.layer.customProperty(_SERIES):
            return records.as_series(Layer.parse(chosen))
        return records.series_behind(self._file, self.recorded) if self._file else None

    def choose_series(self, source: str) -> None:
        self.layer.setCustomProperty(_SERIES, source)

    @property
    def scenes(self) -> Imagery | None:
        """The scenes behind the map: the user's choice, or the recorded folder if it is there."""
        recorded = records.scenes_behind(self._file, self.recorded) if self._file else None
        if chosen := self.layer.customProperty(SCENES_PROPERTY):
            return replace(recorded or Imagery(), folder=Path(chosen))
        return recorded if recorded and recorded.folder and recorded.folder.is_dir() else None

    def choose_scenes(self, folder: str) -> None:
        self.layer.setCustomProperty(SCENES_PROPERTY, folder)

    @property
    def declared_field(self) -> str:
        """The field of declared crops: the user's choice, or our best guess, or "" for none."""
        chosen = self.layer.customProperty(_DECLARED, None)
        if chosen == "" or (chosen and self.has(chosen)):
            return str(chosen)
        decoded = ["decl_crop"] if any(crop in CROPS for crop in self.classes) else []
        return next(filter(self.has, ["declared", *decoded, *_REGISTER_FIELDS]), "")

    def choose_declared_field(self, field: str) -> None:
        self.layer.setCustomProperty(_DECLARED, field)

    def parcel(self, fid: int) -> Parcel | None:
        feature = self.layer.getFeature(fid)
        return Parcel(feature) if feature.isValid() else None

    def find(self, parcel_id: Any) -> int | None:
        """A parcel's feature id, which changes when the map is written again."""
        request = QgsFeatureRequest().setFilterExpression(f'"parcel_id" = {literal(parcel_id)}')
        return next((feature.id() for feature in self.layer.getFeatures(request)), None)

    def doubtful(self) -> tuple[list[int], set[int]]:
        """The feature ids to review, in order, and those among them that have a decision."""
        if not is_crop_map(self.layer):
            return [], set()
        # A map of release 0.1.0 has no review order, so its most doubtful parcels come first.
        if self.has("review") and self.has("group_ok"):
            listed, keys = '"review" IS NOT NULL', ['"review"']
        elif self.is_checked:
            listed, keys = """"verdict" IN ('red', 'yellow')""", ['"verdict"', '-"doubt"']
        else:
            listed = """"status" IN ('unfamiliar', 'uncertain')"""
            keys = [""""status" = 'uncertain'""", '"confidence"']
        request = QgsFeatureRequest().setFilterExpression(listed)
        for key in (*keys, "$id"):
            request.addOrderBy(key)
        index = self.layer.fields().lookupField(USER_FIELD)
        request.setFlags(Qgis.FeatureRequestFlag.NoGeometry).setSubsetOfAttributes([index])
        rows = [(f.id(), f.attribute(index)) for f in self.layer.getFeatures(request)]
        return [fid for fid, _ in rows], {fid for fid, crop in rows if has_value(crop)}

    def lies_at(self, parcel: Parcel, longitude: float, latitude: float) -> bool:
        """Whether a position is at this parcel, with a margin in case its outline was redrawn."""
        if parcel.feature.geometry().isEmpty() or not self.layer.crs().isValid():
            return True
        lon_lat = QgsCoordinateReferenceSystem("EPSG:4326")
        transform = QgsCoordinateTransform(lon_lat, self.layer.crs(), QgsProject.instance())
        try:
            point = transform.transform(QgsPointXY(longitude, latitude))
        except QgsCsException:
            return False
        return bool(parcel.feature.geometry().boundingBox().scaled(1.2).contains(point))

    def refining_parameters(self) -> dict[str, str]:
        """The parameters with which `refine` makes this map again, in its own file."""
        if not self._file:
            raise PluginError(tr("This map is not in a file. Save it as a GeoPackage first."))
        file, chosen = str(self._file), self.layer.customProperty(_SERIES)
        inputs = {"SERIES": chosen, "PARCELS": file} if chosen else {"SERIES": file}
        return inputs | {"OUTPUT": file}


def has_value(value: Any) -> bool:
    return not QgsVariantUtils.isNull(value) and bool(str(value).strip())
