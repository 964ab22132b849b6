"""The menu Plugins > ParcelCrop, and the toolbar buttons."""

import html
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingModelAlgorithm,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QDesktopServices, QIcon
from qgis.PyQt.QtWidgets import QAction, QMenu, QPushButton

from ..i18n import tr
from ..processing import settings
from ..processing.algorithm import ICON
from ..processing.example import EXAMPLES, Example
from ..processing.legend import translate_style
from ..processing.manual import manual_url
from .background import Run
from .setup_dialog import SetupDialog

TITLE = "ParcelCrop"


class Menu:
    """The plugin's entries. Those that need the engine offer to set it up first."""

    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.actions: list[QAction] = []
        self.dialog: SetupDialog | None = None
        self.inspector: Any = None
        self._notice: Any = None
        self.map = self.add(
            tr("Area to crop map…"), lambda: self._with_engine(partial(_open_dialog, "map"))
        )
        self.map.setIcon(QIcon(ICON))
        iface.addToolBarIcon(self.map)
        self.classify = self.add(
            tr("Classify crops…"), lambda: self._with_engine(partial(_open_dialog, "classify"))
        )
        self.sample = self.add(
            tr("Open the sample, classified"), lambda: self._with_engine(self._make_sample)
        )
        self.inspect = self.add(tr("Parcel inspector"), self.open_inspector)
        self.inspect.setIcon(QIcon(str(Path(__file__).with_name("inspector") / "icon.svg")))
        iface.addToolBarIcon(self.inspect)
        self.print_map = self.add(tr("Print the map"), lambda: self._with_engine(self._print_map))
        for text, job in (
            (tr("Hectares by crop and farm…"), "summary"),
            (tr("Parcel sheets to print…"), "sheets"),
        ):
            self.add(text, partial(self._with_engine, partial(_open_dialog, job)))
        self.examples = QMenu()
        for path in EXAMPLES:
            self.examples.addAction(Example(path).displayName(), partial(_open_in_designer, path))
        self.add(tr("Edit a copy of an example model"), lambda: None).setMenu(self.examples)
        self.setup = self.add(tr("Set up the engine…"), self.open_setup)
        self.help = self.add(tr("Help"), lambda: QDesktopServices.openUrl(manual_url()))
        QgsProject.instance().layerWasAdded.connect(translate_style)
        if not settings.find_engine():
            self._offer_setup()

    def add(self, text: str, callback: Callable[[], object]) -> QAction:
        action = QAction(text, self.iface.mainWindow())
        action.triggered.connect(lambda: callback())
        self.iface.addPluginToMenu(TITLE, action)
        self.actions.append(action)
        return action

    def remove(self) -> None:
        QgsProject.instance().layerWasAdded.disconnect(translate_style)
        self._hide_notice()
        self.iface.removeToolBarIcon(self.map)
        self.iface.removeToolBarIcon(self.inspect)
        if self.inspector:
            self.inspector.remove()
        for action in self.actions:
            self.iface.removePluginMenu(TITLE, action)
            action.deleteLater()
        if self.dialog:
            self.dialog.reject()

    def open_inspector(self) -> None:
        from .inspector.dock import Inspector

        self.inspector = self.inspector or Inspector(self.iface)
        self.inspector.open()

    def open_setup(self) -> SetupDialog:
        if not (self.dialog and self.dialog.isVisible()):
            self.dialog = SetupDialog(self.iface.mainWindow())
            self.dialog.ready.connect(self._hide_notice)
        self.dialog.show()
        self.dialog.raise_()
        return self.dialog

    def _offer_setup(self) -> None:
        button = QPushButton(tr("Set up the engine…"))
        button.clicked.connect(lambda: self.open_setup())
        self._show_notice(tr("Set up the engine before you make your first map."), button)

    def _show_notice(self, text: str, button: QPushButton | None = None) -> None:
        self._hide_notice()
        bar = self.iface.messageBar()
        self._notice = bar.createMessage(TITLE, text)
        if button:
            self._notice.layout().addWidget(button)
        bar.pushWidget(self._notice, Qgis.MessageLevel.Info, 0)

    def _hide_notice(self) -> None:
        if self._notice in self.iface.messageBar().items():
            self.iface.messageBar().popWidget(self._notice)
        self._notice = None

    def _with_engine(self, callback: Callable[[], object]) -> None:
        if settings.find_engine():
            callback()
        elif not (self.dialog and self.dialog.isVisible()):
            dialog = self.open_setup()
            dialog.ready.connect(dialog.accept)
            dialog.ready.connect(callback)

    def _print_map(self) -> None:
        """Add up the active crop map in the background, and then open a layout of it."""
        from . import printing
        from .inspector.cropmap import CropMap, is_crop_map

        shown = self.iface.mapCanvas().layers()
        maps = (m for m in [self.iface.activeLayer(), *shown] if is_crop_map(m) and m.isSpatial())
        if (layer := next(maps, None)) is None:
            self.iface.messageBar().pushWarning(TITLE, tr("Click a crop map in the Layers panel."))
            return
        crop_map, totals = CropMap(layer), QgsProcessingUtils.generateTempFilename("totals.csv")
        values = printing.summary_parameters(crop_map, totals)

        def show(results: dict[str, Any]) -> None:
            self._finish_work()
            if QgsProject.instance().mapLayer(values["PARCELS"]):  # The user may have removed it.
                crop_map.read_record()
                rasters = [
                    m for m in self.iface.mapCanvas().layers() if isinstance(m, QgsRasterLayer)
                ]
                self.iface.openLayoutDesigner(printing.add_layout(crop_map, Path(totals), rasters))

        self._show_notice(tr("Adding up the hectares…"))
        self._run("parcelcrop:summary", values, show)

    def _make_sample(self) -> None:
        self.sample.setEnabled(False)
        self._show_notice(tr("Simulating a season and classifying it…"))
        folder = QgsProcessingUtils.generateTempFilename("sample")
        self._run("parcelcrop:sample", {"OUTPUT": folder}, self._classify_sample)

    def _classify_sample(self, sample: dict[str, Any]) -> None:
        values = {name: sample[name] for name in ("SCENES", "PARCELS")}
        output = str(Path(sample["OUTPUT"], "crops.gpkg"))
        self._run("parcelcrop:classify", {**values, "OUTPUT": output}, self._show_sample)

    def _show_sample(self, result: dict[str, Any]) -> None:
        self._finish_work()
        layer = QgsVectorLayer(result["OUTPUT"], tr("Sample crop map (simulated)"))
        QgsProject.instance().addMapLayer(layer)
        self.iface.setActiveLayer(layer)
        self.iface.zoomToActiveLayer()

    def _finish_work(self) -> None:
        self._hide_notice()
        self.sample.setEnabled(True)

    def _run(
        self, algorithm: str, values: dict[str, Any], on_success: Callable[[dict[str, Any]], None]
    ) -> None:
        run = Run(algorithm, values)

        def end(succeeded: bool) -> None:
            if succeeded:
                on_success(run.results)
            else:
                self._finish_work()
                self.iface.messageBar().pushWarning(TITLE, html.escape(run.error))

        run.ended.connect(end)
        run.start()


def _open_dialog(job: str) -> None:
    from qgis import processing

    processing.execAlgorithmDialog(f"parcelcrop:{job}")


def _open_in_designer(path: Path) -> None:
    from processing.modeler.ModelerDialog import ModelerDialog

    model = QgsProcessingModelAlgorithm()
    model.fromFile(str(path))
    ModelerDialog.create(model).show()
