"""`make demo`: classify in QGIS, then draw the map with its legend. Run by in_qgis.py."""

import sys
from pathlib import Path

from qgis import processing
from qgis.core import (
    QgsLayout,
    QgsLayoutExporter,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutPoint,
    QgsLayoutSize,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QRectF


class Printed(QgsProcessingFeedback):
    def pushInfo(self, info: str) -> None:
        if not info.startswith("Results:"):
            print(info)

    def pushWarning(self, warning: str) -> None:
        print(f"Warning: {warning}")


def draw(layer: QgsVectorLayer, picture: Path) -> None:
    """The layer as it opens, beside the legend of what is on it."""
    project = QgsProject.instance()
    project.addMapLayer(layer)
    layout = QgsLayout(project)
    layout.initializeDefaults()
    layout.pageCollection().page(0).setPageSize(QgsLayoutSize(290, 170))
    view = QgsLayoutItemMap(layout)
    view.attemptSetSceneRect(QRectF(5, 5, 160, 160))
    view.setCrs(layer.crs())
    view.zoomToExtent(layer.extent())
    layout.addLayoutItem(view)
    legend = QgsLayoutItemLegend(layout)
    legend.setLinkedMap(view)
    legend.setLegendFilterByMapEnabled(True)
    legend.attemptMove(QgsLayoutPoint(168, 5))
    layout.addLayoutItem(legend)
    if not QgsLayoutExporter(layout).renderPageToImage(0, dpi=130).save(str(picture)):
        sys.exit(f"Error: {picture} could not be written.")


def main(folder: Path, scenes: str, parcels: str) -> None:
    if bool(scenes) != bool(parcels):
        sys.exit("Error: give both SCENES and PARCELS, or neither for the sample.")
    feedback = Printed(False)
    values = {"SCENES": scenes, "PARCELS": parcels}
    title = "Crop map"
    if not scenes:
        target = {"OUTPUT": "TEMPORARY_OUTPUT"}
        sample = processing.run("parcelcrop:sample", target, feedback=feedback)
        values = {key: sample[key] for key in values}
        title = "Crop map (simulated season)"
    values["OUTPUT"] = str(folder / "crops.gpkg")
    crops = processing.run("parcelcrop:classify", values, feedback=feedback)["OUTPUT"]
    draw(QgsVectorLayer(crops, title), folder / "crops.png")
    print(f"The map is {crops}, and its picture {folder / 'crops.png'}")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]).absolute(), *sys.argv[2:])
    except QgsProcessingException as error:
        sys.exit(f"Error: {error}")
