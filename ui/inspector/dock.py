"""The inspector's dock. It tracks the current map and parcel, and handles the buttons."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qgis.core import QgsMapLayer, QgsPointXY
from qgis.gui import QgsDockWidget
from qgis.PyQt.QtCore import Qt, QTimer

from ...core.errors import ParcelCropError
from ...core.terms.crops import Label
from ...i18n import tr
from ...processing.errors import translated
from .cropmap import USER_FIELD, CropMap, Parcel, can_be_inspected, has_value
from .neighbours import Neighbours
from .panel import Panel
from .pointer import Pointer
from .review import Review


class Inspector(QgsDockWidget):
    """While it is open, it follows the last crop map that was the active layer."""

    def __init__(self, iface: Any) -> None:
        super().__init__(tr("Parcel inspector"), iface.mainWindow())
        self.setObjectName("ParcelCropInspector")
        self.iface, self.panel, self.pointer = iface, Panel(), Pointer(iface.mapCanvas())
        self.setWidget(self.panel)
        self.map: CropMap | None = None
        self.parcel: Parcel | None = None
        self.review = Review()
        self._neighbours: Neighbours | None = None
        self._connected: list[tuple[Any, Any]] = []
        # After the user presses Next or Previous, each decision moves on to the next parcel.
        self._stepping = False
        # A layer emits a signal for each value, in the middle of a change. Timers wait for its end.
        self._redraw, self._reload = (
            self._deferred(self._show_again),
            self._deferred(self._read_map),
        )
        self._find_scenes = self._deferred(self._show_with_scenes)
        self._undone: int | None = None
        self._revisit = self._deferred(lambda: self._step(self._undone))

        panel = self.panel
        self.pointer.setButton(panel.pick)
        self.pointer.clicked.connect(self._pick)
        panel.pick.clicked.connect(self._activate_pointer)
        panel.next.clicked.connect(lambda: self._step(self.review.next()))
        panel.previous.clicked.connect(lambda: self._step(self.review.previous()))
        panel.choices.chosen.connect(self._decide)
        panel.choices.noted.connect(self._write_note)
        panel.updater.button.clicked.connect(self._update)
        panel.updater.ended.connect(self._reload.start)
        panel.undo.clicked.connect(lambda: self.map and self.map.layer.undoStack().undo())
        panel.save.clicked.connect(self._save)
        panel.series.fileChanged.connect(self._choose_series)
        panel.scenes.fileChanged.connect(self._choose_scenes)
        panel.declared.activated.connect(self._choose_declared)
        iface.currentLayerChanged.connect(self._follow_active_layer)
        self.openedStateChanged.connect(self._open_or_close)
        self._show(None)
        # The dock is added as a tab. Stacked under another dock, its chart would be too small.
        iface.addTabifiedDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self, [], True)

    def open(self) -> None:
        self.setUserVisible(True)
        self._open_or_close(True)
        self._activate_pointer()

    def remove(self) -> None:
        self.iface.currentLayerChanged.disconnect(self._follow_active_layer)
        self._open_or_close(False)
        self.pointer.remove()
        self.iface.removeDockWidget(self)
        self.deleteLater()

    def _deferred(self, callback: Any) -> QTimer:
        timer = QTimer(self, singleShot=True, interval=0)
        timer.timeout.connect(callback)
        return timer

    @contextmanager
    def _showing_errors(self) -> Iterator[None]:
        try:
            yield
        except ParcelCropError as error:
            self.iface.messageBar().pushWarning("ParcelCrop", html.escape(translated(error)))

    def _activate_pointer(self) -> None:
        self.iface.mapCanvas().setMapTool(self.pointer)
        self.panel.pick.setChecked(True)

    def _open_or_close(self, is_open: bool) -> None:
        if not is_open:
            if self.pointer.isActive():  # QGIS 3.40 can crash on a canvas that has no tool.
                self.iface.actionPan().trigger()
            self._set_layer(None)
        elif not self.map:
            layers = [self.iface.activeLayer(), *self.iface.mapCanvas().layers()]
            self._set_layer(next(filter(can_be_inspected, layers), None))

    def _follow_active_layer(self, layer: QgsMapLayer | None) -> None:
        if (
            not self.isHidden()
            and can_be_inspected(layer)
            and not (self.map and self.map.layer is layer)
        ):
            self._set_layer(layer)

    def _signals(self, layer: Any) -> list[tuple[Any, Any]]:
        reloads = (
            layer.dataChanged,
            layer.subsetStringChanged,
            layer.afterRollBack,
            layer.afterCommitChanges,
        )
        return [
            *((signal, self._reload.start) for signal in reloads),
            (layer.layerModified, self._redraw.start),
            (layer.nameChanged, self._redraw.start),
            (layer.attributeValueChanged, self._on_value_changed),
            (layer.selectionChanged, self._show_selected),
            (layer.willBeDeleted, self._forget_layer),
        ]

    def _forget_layer(self) -> None:
        self._set_layer(None)

    def _set_layer(self, layer: QgsMapLayer | None) -> None:
        while self._connected:
            signal, slot = self._connected.pop()
            signal.disconnect(slot)
        self.map, self.parcel, self.review, self._neighbours = None, None, Review(), None
        self._stepping, self._undone = False, None
        self.panel.choices.show_selection(0)
        self.panel.updater.say("")
        if layer is not None:
            self.map, self._connected = CropMap(layer), self._signals(layer)
            for signal, slot in self._connected:
                signal.connect(slot)
        self._read_map()
        self.panel.season.strip.prepare(self.map)

    def _read_map(self) -> None:
        """Read the map again and show the same parcel, even if its feature id has changed."""
        fid = None
        if self.map and not can_be_inspected(self.map.layer):
            self._set_layer(None)
        elif self.map:
            with self._showing_errors():
                self.map.read_record()
                self.panel.show_map(self.map)
            self.review, self._neighbours = Review(*self.map.doubtful()), Neighbours(self.map)
            fid = self.map.find(self.parcel["parcel_id"]) if self.parcel else None
        self._show(fid)

    def _show(self, fid: int | None) -> None:
        self.panel.choices.send_note()  # It belongs to the parcel that was shown until now.
        self._redraw.stop()
        self.parcel = self.map.parcel(fid) if self.map and fid is not None else None
        if self.map and self.parcel and self._neighbours:
            self.review.visit(self.parcel.feature.id())
            self.pointer.mark(self.map.layer, self.parcel.feature.geometry())
            self.panel.season.show_parcel(self.map, self._neighbours, self.parcel)
        else:
            self.pointer.mark(None)
            self.panel.season.forget()
        self.panel.show_state(self.map, self.parcel, self.review)

    def _show_again(self) -> None:
        self._show(self.parcel.feature.id() if self.parcel else None)

    def _pick(self, point: QgsPointXY) -> None:
        self.setUserVisible(True)  # A report may have put its own tab in front.
        self._open_or_close(True)
        if self.map:
            self._stepping = False
            self.panel.choices.show_selection(0)
            self._show(self.pointer.feature_at(self.map.layer, point))

    def _show_selected(self) -> None:
        self.panel.choices.send_note()
        selected = self.map.layer.selectedFeatureIds() if self.map else []
        self.panel.choices.show_selection(len(selected))
        if selected:
            self._stepping = False
            self._show(min(selected))

    def _step(self, fid: int | None) -> None:
        self._stepping = True
        self.panel.choices.show_selection(0)
        self._show(fid)
        if self.map and self.parcel:
            self.pointer.go_to(self.map.layer, self.parcel.feature.geometry())

    def _decide(self, crop: Label | None) -> None:
        if not (self.map and self.parcel):
            return
        with self._showing_errors():
            self.map.decisions.set_crop(self._targets(), crop)
            if crop is not None and crop not in self.map.classes:
                self.panel.choices.show_classes(self.map.crops_to_offer())
            self.iface.setActiveLayer(self.map.layer)  # Edit > Undo acts on the active layer.
            if self._stepping and crop is not None and self.review.left:
                self._step(self.review.next())
                return
        self._show_again()

    def _targets(self) -> list[int]:
        """The feature ids that a decision or a note is for."""
        if self.map and self.panel.choices.selection.isChecked():
            return list(self.map.layer.selectedFeatureIds())
        return [self.parcel.feature.id()] if self.parcel else []

    def _write_note(self, note: str) -> None:
        with self._showing_errors():
            if self.map and self.parcel:
                self.map.decisions.set_note(self._targets(), note)

    def _update(self) -> None:
        if self.map:
            self.panel.choices.send_note()
            self.panel.updater.start(self.map)
            self._show_again()

    def _on_value_changed(self, fid: int, index: int, value: Any) -> None:
        """Record a changed decision. After an undo or redo, the review returns to that parcel."""
        if self.map and index == self.map.layer.fields().lookupField(USER_FIELD):
            self.review.record(fid, has_value(value))
            if self._stepping and not self.map.layer.isEditCommandActive():
                self._undone = fid
                self._revisit.start()
        self._redraw.start()

    def _save(self) -> None:
        with self._showing_errors():
            if self.map:
                self.panel.choices.send_note()
                self.map.decisions.save()

    def _choose_series(self, source: str) -> None:
        if self.map:
            self.map.choose_series(source)
            self._show_again()

    def _choose_scenes(self, folder: str) -> None:
        # The widget signals each letter that is typed, and searching a whole drive takes long.
        if self.map:
            self.map.choose_scenes(folder)
            self._find_scenes.start(700)

    def _show_with_scenes(self) -> None:
        self.panel.season.strip.prepare(self.map)
        self._show_again()

    def _choose_declared(self) -> None:
        if self.map:
            self.map.choose_declared_field(self.panel.declared.currentField())
            self._show_again()
