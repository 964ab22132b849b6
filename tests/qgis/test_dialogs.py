"""Pressing Run in an algorithm's own dialog, which runs it as a background task."""

from qgis import processing
from qgis.core import QgsVectorLayer


def test_the_result_opens_styled(sample, project, wait):
    parcels = project.addMapLayer(QgsVectorLayer(sample["PARCELS"], "parcels"))
    values = {"PARCELS": parcels.id(), "LABEL_FIELD": "declared"}
    dialog = processing.createAlgorithmDialog("parcelcrop:parcels", values)
    ended = []
    dialog.algorithmFinished.connect(lambda succeeded, _: ended.append(succeeded))
    dialog.runButton().click()
    wait(lambda: ended)
    dialog.close()
    [layer] = project.mapLayersByName("Prepared parcels")
    assert layer.featureCount() == parcels.featureCount()
    assert layer.attributeAlias(layer.fields().indexOf("area_ha")) == "Hectares"
