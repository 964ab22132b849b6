"""Writes the user's decisions and notes into a crop map, through the layer's undo history."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

from qgis.core import QgsApplication, QgsField, QgsVectorLayer
from qgis.PyQt.QtCore import QMetaType

from ...core.terms.crops import Label
from ...core.terms.fields import CORRECTION, DECIDED_BY, DECIDED_ON, NOTE
from ...i18n import tr
from ...processing.errors import PluginError
from ...processing.legend import add_to_legend


class Decisions:
    """Fields are added when they are first needed. Like any of the user's, they survive a rerun."""

    def __init__(self, layer: QgsVectorLayer) -> None:
        self._layer = layer
        self._began_editing = False

    def as_field_value(self, crop: Label) -> Label | None:
        """Convert a crop to the type of `crop_user`. Return None if that field cannot hold it."""
        try:
            return self._layer.fields().field(CORRECTION).convertCompatible(crop)
        except ValueError:
            return None

    def set_crop(self, fids: Sequence[int], crop: Label | None) -> None:
        """Set or empty the crop of these features, with who did so and when."""
        value = author = now = None
        if crop is not None:
            if (value := self.as_field_value(crop)) is None:
                raise PluginError(
                    tr("The crops of this map are numbers, so {crop} cannot be one.").format(
                        crop=crop
                    )
                )
            author = QgsApplication.userFullName() or QgsApplication.userLoginName()
            now = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
        self._change(
            fids, {CORRECTION: value, DECIDED_BY: author, DECIDED_ON: now}, tr("Set the crop")
        )
        if value is not None and self._layer.fields().lookupField("verdict") < 0:
            add_to_legend(self._layer, value)

    def set_note(self, fids: Sequence[int], note: str) -> None:
        self._change(fids, {NOTE: note or None}, tr("Write a note"))

    def save(self, stop_editing: bool = False) -> None:
        """Write the edits, and leave edit mode if a decision turned it on."""
        stop, self._began_editing = stop_editing or self._began_editing, False
        if self._layer.isEditable() and not self._layer.commitChanges(stop):
            raise PluginError(" ".join(self._layer.commitErrors()))

    def _change(self, fids: Sequence[int], values: Mapping[str, Any], title: str) -> None:
        """Give the features these values, as one step of the undo history."""
        layer = self._layer
        self._began_editing |= not layer.isEditable()
        if layer.isEditable() or layer.startEditing():
            layer.beginEditCommand(title)
            for name in values:
                if layer.fields().lookupField(name) < 0:
                    layer.addAttribute(QgsField(name, QMetaType.Type.QString))
            by_index = {layer.fields().lookupField(name): v for name, v in values.items()}
            if -1 not in by_index and all(layer.changeAttributeValues(f, by_index) for f in fids):
                layer.endEditCommand()
                layer.triggerRepaint()
                return
            layer.destroyEditCommand()
        raise PluginError(
            tr("The layer {name} cannot be edited: save a copy that is not read-only.").format(
                name=layer.name()
            )
        )
