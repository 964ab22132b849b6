"""Image chips in the inspector, and the rasters of `indices` in the project."""

import datetime
import shutil

import pytest
from qgis.core import QgsDateTimeRange, QgsVectorLayer
from qgis.PyQt.QtCore import QDateTime, Qt
from qgis.PyQt.QtTest import QTest


@pytest.fixture
def panel_of(plugin, project, iface, wait, engines):
    """panel_of(path) opens the inspector on parcel 20 of a map."""

    def panel_of(path):
        layer = project.addMapLayer(QgsVectorLayer(str(path), "map"))
        iface.setActiveLayer(layer)
        plugin.menu.inspect.trigger()
        layer.selectByExpression("parcel_id = 20")
        return plugin.menu.inspector.panel

    yield panel_of
    plugin.menu.inspector.close()
    wait(lambda: engines() == [], 10)


def loaded(strip, wait):
    wait(lambda: not strip.is_loading, 60)
    items = map(strip.chips.item, range(strip.chips.count()))
    return [item.data(Qt.ItemDataRole.UserRole) for item in items]


def test_chips_follow_the_parcel_the_curve_and_the_colours(panel_of, crop_map, iface, wait):
    season = panel_of(crop_map).season
    strip, chart = season.strip, season.chart
    assert strip.chips.count() == 0  # The click has returned before any picture was read.
    for parcel in (21, 22, 23):
        iface.activeLayer().selectByExpression(f"parcel_id = {parcel}")
    chips = loaded(strip, wait)
    days = [chip["day"] for chip in chips]
    assert len(days) >= 6 and days == sorted(set(days)) and set(days) <= set(chart.curve.days)
    assert chart.curve.days[chart.curve.values.index(max(chart.curve.values))] in days

    other = next(day for day in chart.curve.days if day not in days)
    chart.grab()  # It finds its scale when it is painted.
    QTest.mouseClick(chart, Qt.MouseButton.LeftButton, pos=chart._to_pixel(other, 0.5).toPoint())
    assert len(loaded(strip, wait)) == len(days) + 1
    assert strip.chips.currentItem().data(Qt.ItemDataRole.UserRole)["day"] == other
    assert f"{datetime.date.fromordinal(other):%B %Y}" in strip.message.text()

    strip.infrared.setChecked(True)
    assert not {chip["png"] for chip in loaded(strip, wait)} & {chip["png"] for chip in chips}
    strip.infrared.setChecked(False)


def test_a_moved_map_asks_for_its_scenes(panel_of, crop_map, sample, wait, tmp_path):
    (folder := tmp_path / "moved" / "here").mkdir(parents=True)
    panel = panel_of(shutil.copy(crop_map, folder))
    strip = panel.season.strip
    assert "choose the folder of scenes" in strip.message.text()
    panel.scenes.setFilePath(str(folder))
    wait(lambda: str(folder) in strip.message.text(), 60)  # It holds no scene.
    panel.scenes.setFilePath(sample["SCENES"])
    wait(lambda: strip.chips.count() >= 6, 60)


def test_rasters_open_as_groups_that_show_one_date_at_a_time(sample, project, press_run, tmp_path):
    values = {"SCENES": sample["SCENES"], "TRUE_COLOUR": True, "OUTPUT": str(tmp_path)}
    results, _ = press_run("parcelcrop:indices", values)
    assert len(project.mapLayers()) == len(results["LAYERS"])
    noon = QDateTime.fromString("2021-06-17T12:00:00Z", Qt.DateFormat.ISODate)
    for name, kind in (("NDVI", "singlebandpseudocolor"), ("TRUE_COLOUR", "multibandcolor")):
        layers = [node.layer() for node in project.layerTreeRoot().findGroup(name).findLayers()]
        assert {layer.renderer().type() for layer in layers} == {kind}
        [shown] = [
            layer.name()
            for layer in layers
            if layer.temporalProperties().isVisibleInTemporalRange(QgsDateTimeRange(noon, noon))
        ]
        assert shown == max(n for layer in layers if (n := layer.name()) <= f"{name}_2021-06-17")
