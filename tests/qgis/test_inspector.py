"""The parcel inspector, driven through its widgets in the desktop."""

import datetime
import re
import shutil
import sqlite3
import statistics
from contextlib import closing
from pathlib import Path

import pytest
from parcelcrop.core.terms.curves import Curve, Range
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QPoint, Qt
from qgis.PyQt.QtTest import QTest

# The tests set what the model said, so that they hold for any model.
SAID = """
UPDATE crops SET crop = declared, crop_2 = 'other', confidence = 0.95, conf_2 = 0.01, status = 'ok';
UPDATE crops SET status = 'uncertain', confidence = 0.6 WHERE parcel_id = 10;
UPDATE crops SET status = 'uncertain', confidence = 0.4, conf_2 = 0.3, crop = 'maize',
    crop_2 = 'sunflower', crop_group = 'summer_crop', declared = 'rapeseed' WHERE parcel_id = 20;
UPDATE crops SET status = 'unfamiliar' WHERE parcel_id = 30;
UPDATE crops SET status = 'too_cloudy', crop = NULL, confidence = NULL, crop_2 = NULL,
    conf_2 = NULL WHERE parcel_id = 40;
UPDATE crops SET group_ok = status = 'ok',
    review = CASE parcel_id WHEN 30 THEN 1 WHEN 20 THEN 2 WHEN 10 THEN 3 END;
"""


def change(path, script):
    with closing(sqlite3.connect(path)) as database:
        for name in ("IsEmpty", "MinX", "MaxX", "MinY", "MaxY"):  # named by the file's triggers
            database.create_function(f"ST_{name}", 1, lambda shape: None)
        database.executescript(script)


@pytest.fixture
def path(crop_map, tmp_path):
    folder = tmp_path / "Données été"
    folder.mkdir()
    copy = shutil.copy(crop_map, folder / "crops.gpkg")
    change(copy, SAID)
    return copy


@pytest.fixture
def inspect(plugin, project, iface):
    """inspect(source) adds a map to the project and returns the inspector, open on it."""

    def inspect(source):
        layer = source if isinstance(source, QgsVectorLayer) else QgsVectorLayer(str(source), "map")
        iface.setActiveLayer(project.addMapLayer(layer))
        plugin.menu.inspect.trigger()
        QgsApplication.processEvents()
        return plugin.menu.inspector

    yield inspect
    plugin.menu.inspector.close()


def select(inspector, parcel_id):
    inspector.map.layer.selectByExpression(f"parcel_id = {parcel_id}")
    return inspector.panel


def choose(panel, name):
    [action] = [action for action in panel.choices.crops.actions() if action.text() == name]
    action.trigger()


def decisions(layer):
    return {f["parcel_id"]: f["crop_user"] for f in layer.getFeatures("crop_user IS NOT NULL")}


def stored_curve(path, parcel_id):
    with closing(sqlite3.connect(path)) as database:
        own = "SELECT date, NDVI_median FROM crops_series WHERE parcel_id = ? ORDER BY date"
        dates, values = zip(*database.execute(own, [parcel_id]), strict=True)
    return Curve([datetime.date.fromisoformat(date).toordinal() for date in dates], list(values))


def test_a_range_is_taken_from_observations_joined_by_lines():
    curves = [Curve([0, 10], [n, n + 10]) for n in range(10)]
    curves.append(Curve([0, 4, 5, 10, 20], [10, 14, 99, 20, 99], filled={5}))
    assert Range.of(curves) == Range((0, 4, 10), (1, 5, 11), (5, 9, 15), (9, 13, 19))
    assert Range.of(curves[:2]) == Range()


def test_a_click_on_a_reprojected_map_shows_that_parcel(inspect, path, iface, project):
    inspector = inspect(path)
    layer, canvas, panel = inspector.map.layer, iface.mapCanvas(), inspector.panel
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    iface.zoomToActiveLayer()
    inside = next(layer.getFeatures("parcel_id = 20")).geometry().pointOnSurface().asPoint()
    pixel = canvas.getCoordinateTransform().transform(
        canvas.mapTool().toMapCoordinates(layer, inside)
    )
    at = QPoint(round(pixel.x()), round(pixel.y()))
    QTest.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=at)

    assert (panel.title.text(), panel.status.text()) == ("Parcel 20", "Uncertain")
    assert [(row.name.text(), row.probability.text()) for row in panel.choices.rows] == [
        ("Maize", "40%"),
        ("Sunflower", "30%"),
        ("Rapeseed (declared)", ""),
    ]
    assert "the likeliest has 40%. Likeliest group: Summer crop." in panel.reason.text()
    assert panel.season.chart.curve == stored_curve(path, 20)
    assert not layer.selectedFeatureCount()


@pytest.mark.parametrize("subset", ["", "status <> 'ok'"])
def test_the_ranges_are_those_of_the_predicted_and_the_declared_crop(inspect, path, rows, subset):
    inspector = inspect(path)
    inspector.map.layer.setSubsetString(subset)
    QgsApplication.processEvents()
    predicted, declared = select(inspector, 20).season.chart.bands
    others = [row for row in rows(path) if row["parcel_id"] != 20]
    maize = [row for row in others if (row["crop"], row["status"]) == ("maize", "ok")]
    rapeseed = [row for row in others if row["declared"] == "rapeseed"]
    for band, name, parcels in (
        (predicted, "Maize", maize),
        (declared, "Rapeseed (declared)", rapeseed),
    ):
        assert band.caption == f"{name}: {len(parcels)} nearby"
        middle = len(band.range.days) // 2
        curves = [stored_curve(path, row["parcel_id"]) for row in parcels]
        expected = statistics.median(curve.at(band.range.days[middle]) for curve in curves)
        assert band.range.middle[middle] == pytest.approx(expected)


def test_a_common_crops_range_is_that_of_the_nearest_parcels(inspect, path, monkeypatch):
    from parcelcrop.ui.inspector import neighbours

    monkeypatch.setattr(neighbours, "_MAX_FEATURES_READ", 100)
    monkeypatch.setattr(neighbours, "_SEARCH_METRES", range(50, 5000, 50))
    change(path, "UPDATE crops SET crop = 'maize', status = 'ok'")
    inspector = inspect(path)
    select(inspector, 150)
    found, _ = neighbours.Neighbours(inspector.map).classified_as(inspector.parcel, "maize")
    place = {
        f["parcel_id"]: f.geometry().boundingBox().center()
        for f in inspector.map.layer.getFeatures()
    }
    nearest = sorted(place, key=lambda key: place[key].distance(place[150]))
    assert len(found) == neighbours.MAX_NEIGHBOURS
    assert set(nearest[1:16]) <= set(found) <= set(nearest[1:60])


def test_a_range_leans_on_uncertain_parcels_only_when_it_must_and_says_so(inspect, path):
    change(path, "UPDATE crops SET status = 'uncertain' WHERE crop = 'maize'")
    change(path, "UPDATE crops SET declared = 'hemp' WHERE parcel_id = 20")
    predicted, declared = select(inspect(path), 20).season.chart.bands
    assert predicted.caption.endswith("nearby, some uncertain")
    assert (declared.caption, declared.range) == ("hemp (declared): too few nearby", Range())


def test_a_parcel_without_a_crop_says_why_and_can_be_given_one(inspect, path):
    inspector = inspect(path)
    panel = select(inspector, 40)
    assert "too few clear dates" in panel.reason.text()
    assert not panel.choices.rows[0].button.isVisible()
    choose(panel, "Sugar beet")
    assert decisions(inspector.map.layer) == {40: "sugar_beet"}
    assert panel.choices.decision.text() == "Set by you: Sugar beet"
    panel.choices.clear.click()
    assert decisions(inspector.map.layer) == {}


def test_a_review_goes_worst_first_and_undoes_through_qgis(inspect, path, iface, rows, wait):
    inspector = inspect(path)
    panel, layer = inspector.panel, inspector.map.layer
    seen = []
    for _ in range(4):
        panel.next.click()
        seen.append(inspector.parcel["parcel_id"])
        assert (
            iface.mapCanvas()
            .extent()
            .contains(inspector.pointer.outline.asGeometry().boundingBox())
        )
    assert seen == [30, 20, 10, 30]

    crop = inspector.parcel["crop"]
    panel.choices.rows[0].button.click()
    panel.choices.rows[2].button.click()
    assert decisions(layer) == {30: crop, 20: "rapeseed"}
    assert (panel.title.text(), panel.progress.text()) == (
        "Parcel 10",
        "map: 1 of 3 doubtful parcels left",
    )

    iface.mainWindow().findChild(type(iface.actionExit()), "mActionUndo").trigger()
    wait(lambda: panel.title.text() == "Parcel 20", 5)
    assert decisions(layer) == {30: crop}
    assert "2 of 3" in panel.progress.text()
    assert not any(row["crop_user"] for row in rows(path))

    panel.save.click()
    assert {row["parcel_id"]: row["crop_user"] for row in rows(path) if row["crop_user"]} == {
        30: crop
    }
    assert not layer.isEditable()


def test_discarding_the_edits_puts_the_parcels_back_to_review(inspect, path, wait):
    inspector = inspect(path)
    select(inspector, 20).choices.rows[1].button.click()
    assert (inspector.review.left, inspector.parcel["crop_user"]) == (2, "sunflower")
    inspector.map.layer.rollBack()
    wait(lambda: inspector.parcel["crop_user"] is None, 5)
    assert inspector.review.left == 3


def test_corrections_survive_classifying_onto_the_open_map(
    crop_map, inspect, path, sample, rows, wait
):
    [declared] = [row["declared"] for row in rows(crop_map) if row["parcel_id"] == 20]
    change(path, f"UPDATE crops SET declared = '{declared}' WHERE parcel_id = 20")
    inspector = inspect(path)
    layer = inspector.map.layer
    layer.startEditing()  # by the user, so the map stays in edit mode after saving
    panel = select(inspector, 20)
    panel.choices.rows[1].button.click()
    with pytest.raises(Exception, match="edits that are not saved"):
        processing.run("parcelcrop:classify", {**sample, "OUTPUT": str(path)})
    panel.save.click()
    assert layer.isEditable()

    processing.run("parcelcrop:classify", {**sample, "OUTPUT": str(path)})
    wait(lambda: inspector.parcel["confidence"] != 0.4, 5)
    assert decisions(layer) == {20: "sunflower"}
    assert panel.choices.decision.text() == "Set by you: Sunflower"
    assert panel.season.chart.curve == stored_curve(path, 20)

    choose(select(inspector, 10), "Rice")
    panel.save.click()
    saved = {row["parcel_id"]: row["crop_user"] for row in rows(path) if row["crop_user"]}
    assert saved == {10: "rice", 20: "sunflower"}


def test_a_users_labels_stay_text_or_numbers(inspect, path):
    label = "<b>d'hiver</b> {x}"
    change(path, "UPDATE crops SET crop = '<b>d''hiver</b> {x}' WHERE crop = 'maize'")
    panel = select(inspector := inspect(path), 20)
    assert panel.choices.rows[0].name.textFormat() == Qt.TextFormat.PlainText
    assert panel.season.chart.bands[0].caption.startswith(label)
    assert panel.season.chart.bands[0].range.days
    panel.choices.rows[0].button.click()
    assert decisions(inspector.map.layer) == {20: label}

    fields = "parcel_id:int&field=crop:int&field=confidence:double&field=status:string"
    numbers = QgsVectorLayer(
        f"None?field={fields}&field=crop_user:int&field=declared:string", "", "memory"
    )
    for values in ([1, 0, 0.5, "uncertain", None, "fallow"], [2, 28, 0.9, "ok", None, None]):
        feature = QgsFeature(numbers.fields())
        feature.setAttributes(values)
        numbers.dataProvider().addFeature(feature)
    panel = select(inspect(numbers), 1)
    assert not panel.choices.rows[2].button.isVisible()
    panel.choices.rows[0].button.click()
    choose(select(inspector, 2), "28")
    assert decisions(numbers) == {1: 0, 2: 28}


@pytest.mark.parametrize(("crop", "field"), [("maize", "decl_crop"), ("MIS", "code_cultu")])
def test_the_declared_crop_is_read_in_the_models_terms(inspect, crop, field):
    names = ("parcel_id", "crop", "confidence", "status", "crop_user", "CODE_CULTU", "decl_crop")
    layer = QgsVectorLayer("None?" + "&".join(f"field={name}" for name in names), "", "memory")
    for label in (crop, "Fallow"):
        feature = QgsFeature(layer.fields())
        feature["crop"] = label
        layer.dataProvider().addFeature(feature)
    assert inspect(layer).panel.declared.currentField().lower() == field


def test_a_map_that_cannot_be_edited_says_so(inspect, path, iface):
    inspector = inspect(path)
    inspector.map.layer.setReadOnly(True)
    select(inspector, 20).choices.rows[0].button.click()
    assert "cannot be edited" in iface.messageBar().currentItem().text()
    assert inspector.review.left == 3
    iface.messageBar().clearWidgets()


def test_an_exported_map_asks_for_its_series_and_refuses_another(inspect, path, project):
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "ESRI Shapefile"
    exported = str(path.with_name("exported.shp"))
    QgsVectorFileWriter.writeAsVectorFormatV3(
        QgsVectorLayer(str(path)), exported, project.transformContext(), options
    )
    panel = select(inspect(exported), 20)
    assert "Choose the table under Sources" in panel.season.message.text()
    panel.series.setFilePath(str(path))
    assert panel.season.chart.isVisible()
    assert panel.season.chart.curve == stored_curve(path, 20)

    other = shutil.copy(path, path.with_name("other.gpkg"))
    change(other, "UPDATE crops_series SET parcel_id = 161 - parcel_id")
    panel.series.setFilePath(str(other))
    assert "belongs to a parcel elsewhere" in panel.season.message.text()
    assert not panel.season.chart.isVisible()
    other.unlink()
    assert "no longer at" in select(panel.parent(), 10).season.message.text()


def test_a_spreadsheet_series_is_found_and_drawn_from_a_copy(inspect, path, sample, rows, wait):
    """Semicolons, decimal commas, day-first dates, bands by 10,000, no NDVI, and two seasons."""
    lines = ["Parcel_ID;Date;B4;B8"]
    for row in rows(f"{path}|layername=crops_series"):
        date = datetime.date.fromisoformat(row["date"] or "2000-01-01")
        if row["date"]:
            bands = f"{row['B04_median'] * 1e4:.1f};{row['B08_median'] * 1e4:.1f}".replace(".", ",")
            year = date.year
            lines += [f"{row['parcel_id']};{date:%d/%m}/{y};{bands}" for y in (year, year - 4)]
    folder = path.parent / "run"
    folder.mkdir()
    (folder / "série.csv").write_text("\n".join(lines))
    values = {"SERIES": str(folder / "série.csv"), "PARCELS": sample["PARCELS"], "SEASON": year}
    processing.run("parcelcrop:predict", {**values, "OUTPUT": str(folder / "map.gpkg")})
    moved = folder.rename(path.parent / "moved")

    season = select(inspect(moved / "map.gpkg"), 20).season
    assert "cannot read the series série.csv" in season.message.text()
    season.copy.click()
    wait(season.chart.isVisible)
    expected, curve = stored_curve(path, 20), season.chart.curve
    assert curve.observed().days == expected.days
    assert curve.observed().values == pytest.approx(expected.values, abs=0.03)
    assert curve.filled


def test_the_chart_follows_the_theme(inspect, path):
    """The theme is set on the dock alone, since restyling all of QGIS takes seconds."""
    inspector = inspect(path)
    chart = select(inspector, 20).season.chart
    folder = Path(QgsApplication.uiThemes()["Night Mapping"])
    night = (folder / "style.qss").read_text()
    for line in sorted((folder / "variables.qss").read_text().splitlines(), reverse=True, key=len):
        name, _, value = line.rstrip("; ").partition(":")
        night = re.sub(rf"{name}\b", value, night) if name.startswith("@") else night
    for style, dark in ((night, True), ("", False)):
        inspector.setStyleSheet(style)
        image = chart.grab().toImage()
        paper = image.pixelColor(1, 1).lightnessF()
        across = [
            image.pixelColor(image.width() // 2, y).lightnessF() for y in range(image.height())
        ]
        assert (paper < 0.2) == dark
        assert max(abs(lightness - paper) for lightness in across) > 0.5


def test_closing_or_unloading_hands_the_canvas_back_to_the_pan_tool(inspect, path, iface, plugin):
    inspect(path).close()
    assert iface.mapCanvas().mapTool().action() is iface.actionPan()
    inspect(path).remove()
    assert iface.mapCanvas().mapTool().action() is iface.actionPan()
    plugin.menu.inspector = None
    plugin.menu.inspect.trigger()
    assert plugin.menu.inspector.map


def test_removing_the_map_empties_the_inspector(inspect, path, project):
    inspector = inspect(path)
    panel = select(inspector, 20)
    project.removeAllMapLayers()
    QgsApplication.processEvents()
    assert panel.hint.isVisible()
    assert not (panel.next.isEnabled() or inspector.pointer.outline.numberOfVertices())


def type_in(line, text):
    QTest.keyClicks(line, text)
    QTest.keyClick(line, Qt.Key.Key_Return)
    QgsApplication.processEvents()


def legend(layer):
    return [rule.label() for rule in layer.renderer().rootRule().children()]


def test_any_crop_and_a_note_are_stored_with_their_author(inspect, path, rows):
    inspector = inspect(path)
    choices = select(inspector, 20).choices
    type_in(choices.typed, "d'Anjou <b>pears")
    type_in(choices.note, "Seen from the road")
    assert "d'Anjou <b>pears" in legend(inspector.map.layer)
    type_in(select(inspector, 10).choices.typed, "WINTER wheat")
    assert choices.note.text() == ""
    inspector.panel.save.click()
    stored = {row["parcel_id"]: row for row in rows(path)}
    assert stored[20]["crop_user"] == stored[20]["crop_final"] == "d'Anjou <b>pears"
    assert stored[10]["crop_user"] == "winter_wheat"
    assert [stored[n]["crop_note"] for n in (20, 10)] == ["Seen from the road", None]
    assert stored[20]["decided_by"] in (
        QgsApplication.userFullName(),
        QgsApplication.userLoginName(),
    )
    when = datetime.datetime.fromisoformat(stored[20]["decided_on"])
    assert abs(when - datetime.datetime.now(datetime.UTC)) < datetime.timedelta(minutes=5)


def test_a_selection_is_labelled_and_undone_in_one_step(inspect, path):
    inspector = inspect(path)
    layer = inspector.map.layer
    layer.selectByExpression("parcel_id IN (3, 4, 5)")
    choose(inspector.panel, "Rice")
    assert decisions(layer) == {3: "rice", 4: "rice", 5: "rice"}
    inspector.panel.next.click()  # The selection stays, but the next decision is for one parcel.
    choose(inspector.panel, "Potato")
    assert decisions(layer) == {3: "rice", 4: "rice", 5: "rice", 30: "potato"}
    for _ in range(2):
        inspector.panel.undo.click()
    assert decisions(layer) == {}


def test_the_final_crop_follows_an_edit_in_the_attribute_table(path):
    layer = QgsVectorLayer(str(path), "map")
    fid, index = next(layer.getFeatures("parcel_id = 20")).id(), layer.fields().indexOf("crop_user")
    layer.startEditing()
    for correction, final in (("rice", "rice"), (None, "maize")):
        layer.changeAttributeValue(fid, index, correction)
        assert layer.getFeature(fid)["crop_final"] == final
    layer.rollBack()


def test_updating_the_map_teaches_a_new_crop_to_similar_parcels(
    inspect, crop_map, tmp_path, rows, wait
):
    path = shutil.copy(crop_map, tmp_path / "crops.gpkg")
    inspector = inspect(path)
    updater, layer = inspector.panel.updater, inspector.map.layer
    updater.button.click()
    wait(lambda: not updater.is_running)
    assert "holds no known crop" in updater.message.text()

    maize = [row["parcel_id"] for row in rows(path) if row["declared"] == row["crop"] == "maize"]
    taught, others = maize[::2], maize[1::2]
    layer.selectByExpression(f"parcel_id IN ({', '.join(map(str, taught))})")
    type_in(inspector.panel.choices.typed, "sorghum")
    type_in(inspector.panel.choices.note, "Trial")
    updater.button.click()
    assert not layer.startEditing()
    wait(lambda: not updater.is_running)
    QgsApplication.processEvents()
    shown = {feature["parcel_id"]: feature for feature in layer.getFeatures()}
    assert {shown[n]["crop_final"] for n in maize} == {"sorghum"}
    assert all(shown[n]["crop_note"] == "Trial" and shown[n]["decided_on"] for n in taught)
    changed = int(re.search(r"changed the crop of (\d+)", updater.message.text())[1])
    assert len(others) <= changed < len(shown) / 4
    assert legend(layer).count("sorghum") == 1
    assert layer.startEditing()
