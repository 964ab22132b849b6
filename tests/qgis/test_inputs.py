"""Parcels as QGIS users have them: selected, filtered, edited, joined or in memory."""

import shutil
from pathlib import Path

import pytest
from parcelcrop.core import jobs
from parcelcrop.core.terms.fields import COPY_NUMBER
from parcelcrop.processing import parameters
from parcelcrop.processing.sources import Source
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QMetaType


@pytest.fixture(scope="module")
def unnumbered(sample, tmp_path_factory):
    """The sample's parcels with no id field, as a Shapefile and its copies, by extension."""
    folder = tmp_path_factory.mktemp("Données été 作物")
    paths = {suffix: str(folder / f"parcels.{suffix}") for suffix in ("shp", "gpkg", "geojson")}
    for path in paths.values():
        values = {"INPUT": sample["PARCELS"], "FIELDS": ["declared"], "OUTPUT": path}
        processing.run("native:retainfields", values)
    return paths


@pytest.fixture
def open_layer(project, unnumbered):
    def open_layer(kind):
        layer = QgsVectorLayer(unnumbered["shp" if kind == "memory" else kind], "My parcels")
        if kind == "memory":
            layer = layer.materialize(QgsFeatureRequest())
        return project.addMapLayer(layer)

    return open_layer


@pytest.fixture
def handed(project):
    """The file that the engine would be handed for a value of PARCELS."""

    def handed(value):
        option = next(o for o in jobs.declaration("classify").options() if o.name == "parcels")
        context = QgsProcessingContext()
        context.setProject(project)
        source = Source(option, parameters.make_parameter(option, True), value, context)
        return source.file(False, lambda: False)

    return handed


def selection(layer):
    return QgsProcessingFeatureSourceDefinition(layer.id(), selectedFeaturesOnly=True)


def memory_layer(project, fields, crs, features):
    layer = QgsVectorLayer(f"CurvePolygon?crs={crs}&{fields}", "Drawn", "memory")
    for values, wkt in features:
        feature = QgsFeature(layer.fields())
        feature.setAttributes(values)
        if wkt:
            feature.setGeometry(QgsGeometry.fromWkt(wkt))
        assert layer.dataProvider().addFeature(feature)
    return project.addMapLayer(layer)


def test_a_whole_saved_layer_is_not_copied(open_layer, handed, unnumbered):
    for kind, path in unnumbered.items():
        assert handed(open_layer(kind).id()).path == Path(path)


@pytest.mark.parametrize("kind", ["shp", "gpkg", "geojson", "memory"])
def test_a_selection_in_a_filter_keeps_the_numbers_of_the_whole_layer(
    kind, open_layer, handed, rows
):
    layer = open_layer(kind)
    maize = [n for n, f in enumerate(layer.getFeatures(), 1) if f["declared"] == "maize"]
    assert layer.setSubsetString("declared = 'maize'")
    assert [row[COPY_NUMBER] for row in rows(handed(layer.id()))] == maize
    layer.selectByIds([feature.id() for feature in layer.getFeatures()][3:9])
    assert [row[COPY_NUMBER] for row in rows(handed(selection(layer)))] == maize[3:9]


def test_unsaved_edits_virtual_fields_and_an_assigned_crs_reach_the_engine(
    open_layer, handed, rows
):
    edited = open_layer("gpkg")
    edited.startEditing()
    drawn = QgsFeature(edited.fields())
    drawn["declared"] = "drawn"
    assert edited.deleteFeature(1) and edited.addFeature(drawn)
    copy = rows(handed(edited.source()))
    assert [row[COPY_NUMBER] for row in copy] == list(range(2, 162))
    assert copy[-1]["declared"] == "drawn"

    computed = open_layer("shp")
    computed.addExpressionField("upper(declared)", QgsField("loud", QMetaType.Type.QString))
    assert "MAIZE" in {row["loud"] for row in rows(handed(computed.id()))}

    assigned = open_layer("shp")
    assigned.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    assert QgsVectorLayer(str(handed(assigned.id()))).crs().authid() == "EPSG:32632"


def test_a_selection_in_a_copy_joins_the_series_of_its_shapefile(
    sample, crop_map, unnumbered, open_layer, rows, tmp_path
):
    values = {**sample, "PARCELS": unnumbered["shp"], "OUTPUT": "TEMPORARY_OUTPUT"}
    series = processing.run("parcelcrop:extract", values)["OUTPUT"]
    layer = open_layer("gpkg")
    layer.selectByIds([160, 7, 8, 90])
    values = {"SERIES": series, "PARCELS": selection(layer), "OUTPUT": str(tmp_path / "some.gpkg")}
    some = rows(processing.run("parcelcrop:predict", values)["OUTPUT"])
    assert [row["parcel_id"] for row in some] == [7, 8, 90, 160]
    whole = rows(crop_map)
    for row in some:
        same = whole[row["parcel_id"] - 1]
        assert (row["crop"], row["n_obs"]) == (same["crop"], same["n_obs"])
        assert row["confidence"] == pytest.approx(same["confidence"], abs=1e-3)


def test_a_crop_map_stands_for_its_series_even_when_filtered(crop_map, project, rows, tmp_path):
    path = shutil.copy(crop_map, tmp_path)
    layer = project.addMapLayer(QgsVectorLayer(f"{path}|layername=crops"))
    assert layer.setSubsetString("parcel_id <= 4")
    values = {"SERIES": layer, "PARCELS": layer, "OUTPUT": str(tmp_path / "few.gpkg")}
    few = rows(processing.run("parcelcrop:predict", values)["OUTPUT"])
    assert [row["crop"] for row in few] == [row["crop"] for row in rows(crop_map)[:4]]


def test_faulty_shapes_repeated_fids_and_text_ids_all_come_back(sample, project, rows):
    parcels = QgsVectorLayer(sample["PARCELS"])
    x, y = parcels.extent().center().x(), parcels.extent().center().y()
    a, b, c, d = f"{x} {y}", f"{x + 90} {y}", f"{x + 90} {y + 90}", f"{x} {y + 90}"
    shapes = [
        f"Polygon(({a}, {b}, {c}, {d}, {a}))",
        f"Polygon(({a}, {c}, {b}, {d}, {a}))",
        None,
        "Polygon EMPTY",
        f"CurvePolygon(CircularString({a}, {c}, {a}))",
        f"Polygon Z(({a} 5, {b} 5, {c} 5, {d} 5, {a} 5))",
    ]
    ids = ["007", "7", "a", "b", "c", "d"]
    features = [([1 + n // 2, ids[n], "x"], wkt) for n, wkt in enumerate(shapes)]
    fields = "field=fid:integer&field=code:string&field=geom:string"
    layer = memory_layer(project, fields, parcels.crs().authid(), features)
    values = {**sample, "PARCELS": layer, "ID_FIELD": "code", "OUTPUT": "memory:"}
    crops = rows(processing.run("parcelcrop:classify", values)["OUTPUT"])
    assert [row["parcel_id"] for row in crops] == ids
    assert [(row["fid"], row["geom"]) for row in crops] == [(n, "x") for n in (1, 1, 2, 2, 3, 3)]
    assert not [name for name in crops[0] if name.startswith("parcelcrop")]
    assert [row["status"] == "bad_geometry" for row in crops] == [0, 0, 1, 1, 0, 0]
    assert [row["crop"] is None for row in crops] == [0, 0, 1, 1, 0, 0]

    with pytest.raises(QgsProcessingException, match="fid of Drawn repeats the ids 1, 2, 3.*'Parc"):
        processing.run("parcelcrop:classify", {**values, "ID_FIELD": "fid"})


def test_batch_mode_runs_a_row_each_on_project_rasters(
    sample, open_layer, project, rows, wait, tmp_path
):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    file = shutil.copy(next(Path(sample["SCENES"]).glob("*SCL*")), tmp_path / "sky.tif")
    raster = project.addMapLayer(QgsRasterLayer(str(file), "sky"))
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("parcelcrop:zonal")
    dialog = BatchAlgorithmDialog(algorithm)
    panel = dialog.mainWidget()
    panel.addRow(2 - panel.batchRowCount())
    for row, statistic in enumerate(("min", "max")):
        values = {
            "PARCELS": open_layer("shp").id(),
            "RASTERS": [raster.id()],
            "STATISTICS": statistic,
        }
        for name, value in values.items():
            wrapper = panel.wrappers[row][panel.parameter_to_column[name]]
            wrapper.setParameterValue(value, dialog.processingContext())
        output = panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column["OUTPUT"])
        output.setValue(str(tmp_path / f"{statistic}.gpkg"))
    panel.checkLoadLayersOnCompletion.setChecked(True)
    dialog.runAlgorithm()
    wait(lambda: (tmp_path / "max.gpkg").exists() and dialog.runButton().isEnabled())
    dialog.close()
    low, high = rows(tmp_path / "min.gpkg"), rows(tmp_path / "max.gpkg")
    assert len(low) == 160
    assert {"min", "max"} <= {Path(m.source()).stem for m in project.mapLayers().values()}
    assert all(0 < a["sky_min"] <= b["sky_max"] for a, b in zip(low, high, strict=True))
