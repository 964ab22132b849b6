"""The inspector on the map canvas: picking a parcel, outlining it and going to it."""

from typing import Any

from qgis.core import (
    Qgis,
    QgsCsException,
    QgsFeatureRequest,
    QgsGeometry,
    QgsPointXY,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

_ZOOM_OUT_FACTOR = 7  # After zooming to a parcel, the view is this many times its size.


class Pointer(QgsMapTool):
    """A map tool that outlines a parcel. It does not select it, as Processing uses selections."""

    clicked = pyqtSignal(QgsPointXY)

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.outline = QgsRubberBand(canvas, Qgis.GeometryType.Polygon)
        self.outline.setFillColor(QColor(0, 0, 0, 0))
        self.outline.setStrokeColor(QColor("#00ffff"))
        self.outline.setSecondaryStrokeColor(QColor("#000000"))
        self.outline.setWidth(3)

    def canvasReleaseEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(event.mapPoint())

    def feature_at(self, layer: QgsVectorLayer, point: QgsPointXY) -> int | None:
        """The feature id of the parcel nearest to a click. Among equals, the smallest wins."""
        place = QgsGeometry.fromPointXY(point)
        reach = place.boundingBox().buffered(self.searchRadiusMU(self.canvas()))
        try:
            request = QgsFeatureRequest(self.toLayerCoordinates(layer, reach))
            place = QgsGeometry.fromPointXY(self.toLayerCoordinates(layer, point))
        except QgsCsException:
            return None
        request.setFlags(Qgis.FeatureRequestFlag.ExactIntersect).setNoAttributes()
        near = [
            (f.geometry().distance(place), f.geometry().area(), f.id())
            for f in layer.getFeatures(request)
        ]
        return int(min(near)[2]) if near else None

    def mark(self, layer: QgsVectorLayer | None, shape: QgsGeometry | None = None) -> None:
        self.outline.reset(Qgis.GeometryType.Polygon)
        if shape and not shape.isEmpty():
            self.outline.setToGeometry(shape, layer)

    def go_to(self, layer: QgsVectorLayer, shape: QgsGeometry) -> None:
        """Centre the view on a parcel. Zoom only if it would be too small or too large to see."""
        if shape.isEmpty():
            return
        canvas = self.canvas()
        box, view = (
            canvas.mapSettings().layerExtentToOutputExtent(layer, shape.boundingBox()),
            canvas.extent(),
        )
        if 0.04 < max(box.width() / view.width(), box.height() / view.height()) < 0.9:
            canvas.setCenter(box.center())
        else:
            canvas.setExtent(box.scaled(_ZOOM_OUT_FACTOR))
        canvas.refresh()

    def remove(self) -> None:
        self.canvas().scene().removeItem(self.outline)
