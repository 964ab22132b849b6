"""The dock itself: which map and which parcel it shows, and what its buttons do."""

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
from .cropmap import USER, CropMap, Parcel, is_crop_map, is_given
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
        self._stepping = False  # the parcel was reached by Next, so a decision leads to the next
        # Layers signal once for each changed value, and while they are half way through a change.
        self._redraw, self._reload = self._later(self._show_again), self._later(self._read_map)
        self._undone: int | None = None
        self._revisit = self._later(lambda: self._step(self._undone))

        panel = self.panel
        self.pointer.setButton(panel.pick)
        self.pointer.clicked.connect(self._pick)
        panel.pick.clicked.connect(self._take_pointer)
        panel.next.clicked.connect(lambda: self._step(self.review.next()))
        panel.previous.clicked.connect(lambda: self._step(self.review.previous()))
        panel.choices.chosen.connect(self._decide)
        panel.undo.clicked.connect(lambda: self.map and self.map.layer.undoStack().undo())
        panel.save.clicked.connect(self._save)
        panel.series.fileChanged.connect(self._choose_series)
        panel.declared.activated.connect(self._choose_declared)
        iface.currentLayerChanged.connect(self._follow)
        self.openedStateChanged.connect(self._open_or_close)
        self._show(None)
        # As a tab, since a second dock on that side would leave the chart no height.
        iface.addTabifiedDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self, [], True)

    def open(self) -> None:
        self.setUserVisible(True)
        self._open_or_close(True)
        self._take_pointer()

    def remove(self) -> None:
        self.iface.currentLayerChanged.disconnect(self._follow)
        self._open_or_close(False)
        self.pointer.remove()
        self.iface.removeDockWidget(self)
        self.deleteLater()

    def _later(self, do: Any) -> QTimer:
        timer = QTimer(self, singleShot=True, interval=0)
        timer.timeout.connect(do)
        return timer

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except ParcelCropError as error:
            self.iface.messageBar().pushWarning("ParcelCrop", html.escape(str(error)))

    def _take_pointer(self) -> None:
        self.iface.mapCanvas().setMapTool(self.pointer)
        self.panel.pick.setChecked(True)

    def _open_or_close(self, is_open: bool) -> None:
        if not is_open:
            if self.pointer.isActive():  # QGIS 3.40 can crash on a canvas that has no tool
                self.iface.actionPan().trigger()
            self._use(None)
        elif not self.map:
            layers = [self.iface.activeLayer(), *self.iface.mapCanvas().layers()]
            self._use(next(filter(is_crop_map, layers), None))

    def _follow(self, layer: QgsMapLayer | None) -> None:
        if (
            not self.isHidden()
            and is_crop_map(layer)
            and not (self.map and self.map.layer is layer)
        ):
            self._use(layer)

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
            (layer.attributeValueChanged, self._note_change),
            (layer.selectionChanged, self._show_selected),
            (layer.willBeDeleted, self._drop),
        ]

    def _drop(self) -> None:
        self._use(None)

    def _use(self, layer: QgsMapLayer | None) -> None:
        while self._connected:
            signal, slot = self._connected.pop()
            signal.disconnect(slot)
        self.map, self.parcel, self.review, self._neighbours = None, None, Review(), None
        self._stepping, self._undone = False, None
        if layer is not None:
            self.map, self._connected = CropMap(layer), self._signals(layer)
            for signal, slot in self._connected:
                signal.connect(slot)
        self._read_map()

    def _read_map(self) -> None:
        """Keep to the same parcel, though a new run may have given it another feature id."""
        fid = None
        if self.map and not is_crop_map(self.map.layer):
            self._use(None)
        elif self.map:
            with self._reporting():
                self.map.read_record()
                self.panel.show_map(self.map)
            self.review, self._neighbours = Review(*self.map.doubtful()), Neighbours(self.map)
            fid = self.map.find(self.parcel["parcel_id"]) if self.parcel else None
        self._show(fid)

    def _show(self, fid: int | None) -> None:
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
        self.setUserVisible(True)  # a report may have put its own tab in front
        self._open_or_close(True)
        if self.map:
            self._stepping = False
            self._show(self.pointer.feature_at(self.map.layer, point))

    def _show_selected(self) -> None:
        if self.map and self.map.layer.selectedFeatureCount() == 1:
            self._stepping = False
            self._show(self.map.layer.selectedFeatureIds()[0])

    def _step(self, fid: int | None) -> None:
        self._stepping = True
        self._show(fid)
        if self.map and self.parcel:
            self.pointer.go_to(self.map.layer, self.parcel.feature.geometry())

    def _decide(self, crop: Label | None) -> None:
        if not (self.map and self.parcel):
            return
        with self._reporting():
            self.map.decide(self.parcel, crop)
            self.iface.setActiveLayer(self.map.layer)  # Edit > Undo acts on the active layer
            if self._stepping and crop is not None and self.review.left:
                self._step(self.review.next())
                return
        self._show_again()

    def _note_change(self, fid: int, index: int, value: Any) -> None:
        """Also called by undo and redo, after which a review goes back to that parcel."""
        if self.map and index == self.map.layer.fields().lookupField(USER):
            self.review.record(fid, is_given(value))
            if self._stepping and not self.map.layer.isEditCommandActive():
                self._undone = fid
                self._revisit.start()
        self._redraw.start()

    def _save(self) -> None:
        with self._reporting():
            if self.map:
                self.map.save()

    def _choose_series(self, source: str) -> None:
        if self.map:
            self.map.choose_series(source)
            self._show_again()

    def _choose_declared(self) -> None:
        if self.map:
            self.map.choose_declared_field(self.panel.declared.currentField())
            self._show_again()
