"""Pressing Run in an algorithm's own dialog, which runs it as a background task."""

from qgis.core import QgsVectorLayer


def test_the_result_opens_styled(sample, project, press_run):
    parcels = project.addMapLayer(QgsVectorLayer(sample["PARCELS"], "parcels"))
    press_run("parcelcrop:parcels", {"PARCELS": parcels.id(), "LABEL_FIELD": "declared"})
    [layer] = project.mapLayersByName("Prepared parcels")
    assert layer.featureCount() == parcels.featureCount()
    assert layer.attributeAlias(layer.fields().indexOf("area_ha")) == "Hectares"
