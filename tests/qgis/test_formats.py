"""Survey points, archives and NetCDF cubes, chosen in QGIS."""

import zipfile
from array import array
from pathlib import Path

import pytest
from osgeo import gdal, osr
from qgis import processing
from qgis.core import (
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsMarkerSymbol,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize


@pytest.fixture
def survey(project, sample):
    """An unsaved layer with a point in each parcel, whose crop is in the field seen."""
    values = {"INPUT": sample["PARCELS"], "OUTPUT": "TEMPORARY_OUTPUT"}
    points = processing.run("native:pointonsurface", values)["OUTPUT"]
    values = {"INPUT": points, "FIELD": "declared", "NEW_NAME": "seen", "OUTPUT": "memory:"}
    return project.addMapLayer(processing.run("native:renametablefield", values)["OUTPUT"])


def test_survey_points_are_chosen_in_the_dialog(project, survey, crop_map, press_run, tmp_path):
    parcels = project.addMapLayer(QgsVectorLayer(str(crop_map)))
    values = {"PARCELS": parcels.id(), "LABEL_POINTS": survey.id(), "POINTS_FIELD": "seen"}
    results, log = press_run("parcelcrop:evaluate", values | {"OUTPUT": str(tmp_path / "a.html")})
    values = {"PARCELS": parcels, "LABEL_FIELD": "declared", "OUTPUT": str(tmp_path / "b.html")}
    assert results["ACCURACY"] == processing.run("parcelcrop:evaluate", values)["ACCURACY"]
    assert "160 survey points give a label to 160 parcels" in log


def test_a_map_of_points_is_drawn_in_colour(survey, sample, tmp_path):
    values = {"SCENES": sample["SCENES"], "PARCELS": survey, "OUTPUT": str(tmp_path / "map.gpkg")}
    layer = QgsVectorLayer(processing.run("parcelcrop:classify", values)["OUTPUT"])
    assert all(feature["crop"] for feature in layer.getFeatures())
    rules = layer.renderer().rootRule().children()
    assert all(isinstance(rule.symbol(), QgsMarkerSymbol) for rule in rules)
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setExtent(layer.extent())
    settings.setOutputSize(QSize(600, 450))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    image = job.renderedImage()
    places = (settings.mapToPixel().transform(f.geometry().asPoint()) for f in layer.getFeatures())
    assert len({image.pixel(int(p.x()) % 600, int(p.y()) % 450) for p in places}) > 6


def test_a_zipped_register_as_a_file_and_as_a_layer(project, sample, tmp_path):
    with zipfile.ZipFile(tmp_path / "register.zip", "w") as archive:
        archive.write(sample["PARCELS"], "Région/2021/parcels.gpkg")
    inside = f"/vsizip/{(tmp_path / 'register.zip').as_posix()}/Région/2021/parcels.gpkg"
    for parcels in (str(tmp_path / "register.zip"), project.addMapLayer(QgsVectorLayer(inside))):
        values = {"PARCELS": parcels, "OUTPUT": "TEMPORARY_OUTPUT"}
        output = processing.run("parcelcrop:parcels", values)["OUTPUT"]
        layer = QgsVectorLayer(output) if isinstance(output, str) else output
        assert layer.featureCount() == 160


def write_cube(path, extent):
    """One date of B04 and B08 over the extent, in UTM zone 31."""
    cube = gdal.GetDriverByName("netCDF").CreateMultiDimensional(str(path))
    group, double = cube.GetRootGroup(), gdal.ExtendedDataType.Create(gdal.GDT_Float64)
    axes = {
        "t": [9],
        "y": [extent.yMaximum() - 10 * n for n in range(200)],
        "x": [extent.xMinimum() + 10 * n for n in range(250)],
    }
    dimensions = [group.CreateDimension(n, None, None, len(v)) for n, v in axes.items()]
    for dimension, (name, values) in zip(dimensions, axes.items(), strict=True):
        axis = group.CreateMDArray(name, [dimension], double)
        axis.Write(values)
        axis.SetUnit("days since 2021-06-01" if name == "t" else "m")
    system = osr.SpatialReference()
    system.ImportFromEPSG(32631)
    for name, value in (("B04", 0.04), ("B08", 0.36)):
        variable = group.CreateMDArray(name, dimensions, double)
        variable.SetSpatialRef(system)
        variable.Write(array("d", [value] * 50_000).tobytes())


def test_a_netcdf_cube_as_a_file_and_as_a_layer(project, sample, rows, tmp_path):
    write_cube(cube := Path(tmp_path, "cube.nc"), QgsVectorLayer(sample["PARCELS"]).extent())
    layer = project.addMapLayer(QgsRasterLayer(f'NETCDF:"{cube}":B04', "B04"))
    for number, raster in enumerate((str(cube), layer)):
        values = {"PARCELS": sample["PARCELS"], "RASTERS": [raster]}
        output = {"OUTPUT": str(tmp_path / f"zonal{number}.gpkg")}
        found = rows(processing.run("parcelcrop:zonal", values | output)["OUTPUT"])
        assert found[0]["cube_B04_20210610_max"] == pytest.approx(0.04)
        output = {"OUTPUT": str(tmp_path / f"series{number}.gpkg")}
        found = rows(processing.run("parcelcrop:extract", values | output)["OUTPUT"])
        assert found[0]["NDVI_median"] == pytest.approx(0.8)
