"""A crop map in the project: its parcels, those to review, and the user's decisions."""

import json
from dataclasses import dataclass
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

from ...core.errors import ParcelCropError
from ...core.jobs import records
from ...core.jobs.options import Layer
from ...core.terms.crops import CLASSES, CROPS, Label
from ...core.terms.expressions import literal
from ...i18n import tr
from ...processing.sources import stored_in

USER = "crop_user"
_NEEDED = ("parcel_id", "crop", "confidence", "status", USER)
_SERIES, _DECLARED = "parcelcrop/series", "parcelcrop/declared"  # the user's choices
_REGISTER_FIELDS = ("code_cultu", "EC_hcat_n", "crop_in")


def is_crop_map(layer: QgsMapLayer | None) -> bool:
    return (
        isinstance(layer, QgsVectorLayer)
        and layer.isValid()
        and all(layer.fields().lookupField(name) >= 0 for name in _NEEDED)
    )


@dataclass(frozen=True)
class Parcel:
    feature: QgsFeature

    def __getitem__(self, field: str) -> Any:
        """None for NULL, for blank text and for a field that the map lacks."""
        index = self.feature.fields().lookupField(field)
        value = self.feature.attribute(index) if index >= 0 else None
        return value if is_given(value) else None


class CropMap:
    """Call `read_record` before use, and again when the layer was reloaded."""

    def __init__(self, layer: QgsVectorLayer) -> None:
        self.layer = layer
        self.classes: list[Label] = []
        self._file: Layer | None = None
        self._recorded: dict[str, str] = {}
        self._began_editing = False

    def read_record(self) -> None:
        """Read what the engine stored with the layer."""
        file = stored_in(self.layer)
        self._file = records.with_name(file) if file else None
        self._recorded = records.metadata(self._file, patience=0.2) if self._file else {}
        self.classes = json.loads(self._record("CLASSES") or "[]") or self._in_use()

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
        """The input field that `parcel_id` came from, which a series may go by instead."""
        return self._record("ID_FIELD")

    def _record(self, key: str) -> str:
        return self._recorded.get(f"PARCELCROP_{key}", "")

    def _in_use(self) -> list[Label]:
        values = self.layer.uniqueValues(self.layer.fields().lookupField("crop"))
        crops = sorted(value for value in values if not QgsVariantUtils.isNull(value))
        return list(CLASSES) if set(crops) <= set(CLASSES) else crops

    def has(self, field: str) -> bool:
        return bool(self.layer.fields().lookupField(field) >= 0)

    @property
    def series(self) -> Layer | None:
        """The user's choice, else where the engine said, else the table stored with the map."""
        if chosen := self.layer.customProperty(_SERIES):
            return records.as_series(Layer.parse(chosen))
        return records.series_behind(self._file, self._recorded) if self._file else None

    def choose_series(self, source: str) -> None:
        self.layer.setCustomProperty(_SERIES, source)

    @property
    def declared_field(self) -> str:
        """The user's choice, else the field most likely to be in the model's terms; may be ""."""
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
        """The feature ids to review, worst first, and those among them that have a decision."""
        if self.is_checked:
            kind, worst, other, score, sign = "verdict", "red", "yellow", "doubt", -1
        else:
            kind, worst, other, score, sign = "status", "unfamiliar", "uncertain", "confidence", 1
        request = QgsFeatureRequest().setFilterExpression(f""""{kind}" IN ('{worst}', '{other}')""")
        places = [self.layer.fields().lookupField(name) for name in (kind, score, USER)]
        request.setFlags(Qgis.FeatureRequestFlag.NoGeometry).setSubsetOfAttributes(places)
        rows = [(*map(f.attribute, places), f.id()) for f in self.layer.getFeatures(request)]
        rows.sort(key=lambda row: (row[0] != worst, sign * (row[1] or 0), row[3]))
        return [row[3] for row in rows], {fid for _, _, crop, fid in rows if is_given(crop)}

    def lies_at(self, parcel: Parcel, longitude: float, latitude: float) -> bool:
        """Whether a position can be the parcel's, allowing for an outline that was redrawn."""
        if parcel.feature.geometry().isEmpty() or not self.layer.crs().isValid():
            return True
        lon_lat = QgsCoordinateReferenceSystem("EPSG:4326")
        transform = QgsCoordinateTransform(lon_lat, self.layer.crs(), QgsProject.instance())
        try:
            point = transform.transform(QgsPointXY(longitude, latitude))
        except QgsCsException:
            return False
        return bool(parcel.feature.geometry().boundingBox().scaled(1.2).contains(point))

    def stored(self, crop: Label) -> Label | None:
        """A crop in the type of `crop_user`; None if that field cannot hold it."""
        try:
            return self.layer.fields().field(USER).convertCompatible(crop)
        except ValueError:
            return None

    def decide(self, parcel: Parcel, crop: Label | None) -> None:
        """Set or empty `crop_user`, as one step of the layer's undo history."""
        self._began_editing |= not self.layer.isEditable()
        if self.layer.isEditable() or self.layer.startEditing():
            self.layer.beginEditCommand(tr("Crop of parcel {id}").format(id=parcel["parcel_id"]))
            index = self.layer.fields().lookupField(USER)
            value = None if crop is None else self.stored(crop)
            if self.layer.changeAttributeValue(parcel.feature.id(), index, value):
                self.layer.endEditCommand()
                self.layer.triggerRepaint()
                return
            self.layer.destroyEditCommand()
        raise ParcelCropError(
            tr("The layer {name} cannot be edited: save a copy that is not read-only.").format(
                name=self.layer.name()
            )
        )

    def save(self) -> None:
        """Write the edits, and leave edit mode if a decision turned it on."""
        stop, self._began_editing = self._began_editing, False
        if not self.layer.commitChanges(stop):
            raise ParcelCropError(" ".join(self.layer.commitErrors()))


def is_given(value: Any) -> bool:
    return not QgsVariantUtils.isNull(value) and bool(str(value).strip())
