"""The results of `events`, `outlook` and `zones` in the inspector."""

import datetime

import pytest
from qgis import processing
from qgis.core import QgsApplication, QgsVectorLayer
from qgis.PyQt.QtCore import QDate


def day(text):
    return datetime.date.fromisoformat(text).toordinal()


@pytest.fixture(scope="module")
def results(sample, crop_map, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    inputs = {
        "events": {"SERIES": str(crop_map)},
        "outlook": {"SERIES": str(crop_map), "END": QDate(2021, 6, 30)},
        "zones": {**sample, "START": QDate(2021, 6, 1), "END": QDate(2021, 7, 31)},
    }
    return {
        job: processing.run(f"parcelcrop:{job}", {**values, "OUTPUT": str(folder / f"{job}.gpkg")})
        for job, values in inputs.items()
    }


@pytest.fixture
def layers(results, project):
    return {
        job: project.addMapLayer(QgsVectorLayer(result["OUTPUT"], job))
        for job, result in results.items()
    }


@pytest.fixture
def show(plugin, iface):
    """show(layer, parcel_id) inspects that parcel, and returns the panel."""

    def show(layer, parcel_id):
        iface.setActiveLayer(layer)
        plugin.menu.inspect.trigger()
        layer.removeSelection()
        layer.selectByExpression(f"parcel_id = {parcel_id}")
        QgsApplication.processEvents()
        return plugin.menu.inspector.panel

    yield show
    plugin.menu.inspector.close()


def edit(layer, parcel_id, **values):
    layer.startEditing()
    for feature in layer.getFeatures(f"parcel_id = {parcel_id}"):
        for name, value in values.items():
            layer.changeAttributeValue(feature.id(), layer.fields().lookupField(name), value)


def test_a_crop_map_shows_the_results_of_the_other_layers(layers, crop_map, project, show):
    crops = project.addMapLayer(QgsVectorLayer(f"{crop_map}|layername=crops", "crops"))
    zone = next(layers["zones"].getFeatures("zone = 1"))
    parcel = zone["parcel_id"]
    edit(layers["zones"], parcel, zone=2, n_zones=2)  # The sample's fields are all uniform.
    cuts = {"cut_dates": "2021-05-27, 2021-07-14", "emergence": None, "harvest": QDate(2021, 8, 2)}
    edit(layers["events"], parcel, **cuts, cut_spans="2021-05-22/2021-06-01, 2021-07-09/2021-07-19")
    edit(layers["outlook"], parcel, lag_days=-9)
    season = show(crops, parcel).season
    text, chart = season.findings.text(), season.chart
    assert "events: Mown around 27 May, 14 July 2021." in text
    assert "outlook: 9 days ahead of its neighbours" in text
    assert f"Zone 2: {zone['area_ha']:.2f} ha, NDVI {zone['NDVI_mean']:.2f}." in text
    assert [(event.name, event.day, event.window) for event in chart.events] == [
        ("Cut", day("2021-05-27"), (day("2021-05-22"), day("2021-06-01"))),
        ("Cut", day("2021-07-14"), (day("2021-07-09"), day("2021-07-19"))),
        ("Harvest", day("2021-08-02"), None),
    ]
    stored = next(layers["outlook"].getFeatures(f"parcel_id = {parcel}"))
    assert [(f.value, f.high) for f in chart.forecasts] == [
        (stored["NDVI_next"], stored["NDVI_high"])
    ]

    drawn = chart.grab().toImage()
    season.variable.setCurrentText("B08")
    season.variable.activated.emit(0)
    assert (len(chart.events), chart.forecasts) == (3, [])
    season.variable.setCurrentText("NDVI")
    for layer in layers.values():
        layer.rollBack()
        project.removeMapLayer(layer)
    assert show(crops, parcel).season.findings.isHidden()
    assert chart.grab().toImage() != drawn


@pytest.mark.parametrize("job", ["events", "outlook"])
def test_a_result_layer_is_inspected_without_a_crop_map(job, layers, show):
    parcel = next(layers["events"].getFeatures("harvest IS NOT NULL"))["parcel_id"]
    panel = show(layers[job], parcel)
    assert panel.title.text() == f"Parcel {parcel}"
    assert "Harvest around" in panel.season.findings.text()
    assert panel.season.chart.curve.days
    assert panel.season.chart.bands[0].range.days
    assert all(widget.isHidden() for widget in (panel.choices, panel.save, panel.updater))


def test_the_same_id_elsewhere_or_a_spoilt_date_shows_nothing(layers, show):
    parcel = next(layers["events"].getFeatures("harvest IS NOT NULL"))
    edit(layers["events"], parcel["parcel_id"], cut_dates="in May")
    layers["zones"].startEditing()
    for zone in layers["zones"].getFeatures(f"parcel_id = {parcel['parcel_id']}"):
        layers["zones"].translateFeature(zone.id(), 5000, 0)
    lines = show(layers["outlook"], parcel["parcel_id"]).season.findings.text().splitlines()
    assert [line.split(":")[0] for line in lines] == ["outlook"]
