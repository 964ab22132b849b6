"""The manual, the toolbox's search, the values that dialogs open with, and Print the map."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from parcelcrop.core import jobs
from parcelcrop.processing.manual import manual_url
from parcelcrop.processing.tags import TAGS
from qgis import processing
from qgis.core import QgsApplication, QgsLayoutExporter, QgsVectorLayer
from qgis.gui import QgsProcessingToolboxProxyModel
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QModelIndex, QUrl
from qgis.PyQt.QtWidgets import QComboBox, QDialogButtonBox, QLabel


@pytest.fixture
def layer(crop_map, project, iface, tmp_path):
    layer = project.addMapLayer(QgsVectorLayer(str(shutil.copy(crop_map, tmp_path)), "[% 6*7 %]"))
    iface.setActiveLayer(layer)
    return layer


@pytest.fixture
def dialog_of():
    opened = []

    def dialog_of(job, **values):
        opened.append(processing.createAlgorithmDialog(f"parcelcrop:{job}", values))
        QgsApplication.processEvents()
        return opened[-1]

    yield dialog_of
    for dialog in opened:
        dialog.close()


def value(dialog, name):
    found = dialog.mainWidget().wrappers[name].parameterValue()
    return found.sink.staticValue() if hasattr(found, "sink") else found


def test_every_link_of_the_manual_leads_somewhere():
    home = Path(manual_url().toLocalFile())
    for name in jobs.names():
        manual_url(name)
    pages = {path: path.read_text(encoding="utf-8") for path in home.parent.rglob("*.html")}
    assert "<table" in pages[home] and home.parent / "docs" / "inspector.html" in pages
    broken = []
    for path, text in pages.items():
        for link in re.findall(r'(?:href="|src="|url=)([^":]+)"', text):
            file, _, anchor = link.partition("#")
            target = Path(os.path.normpath(path.parent / file)) if file else path
            if not target.exists() or (anchor and f'id="{anchor}"' not in pages[target]):
                broken.append((path.name, link))
    assert broken == []


def test_a_dialogs_help_button_leads_to_its_part_of_the_manual(dialog_of):
    dialog = dialog_of("sheets")
    assert not dialog.buttonBox().button(QDialogButtonBox.StandardButton.Help).isHidden()
    page = Path(QUrl(dialog.algorithm().helpUrl()).toLocalFile())
    assert "algorithms.html#sheets" in page.read_text()


def test_help_also_works_without_a_screen():
    command = [Path(sys.prefix, "bin", "qgis_process"), "help", "parcelcrop:sheets", "--json"]
    environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen", "DISPLAY": ""}
    done = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert "print" in json.loads(done.stdout)["algorithm_details"]["tags"]


@pytest.mark.parametrize(
    ("words", "job"),
    [
        ("random forest", "train"),
        ("confusion", "evaluate"),
        ("NDVI", "indices"),
        ("hectares", "summary"),
    ],
)
def test_the_toolboxs_search_finds_the_algorithm(words, job):
    model = QgsProcessingToolboxProxyModel()
    model.setFilterString(words)

    def found(parent):
        for index in (model.index(row, 0, parent) for row in range(model.rowCount(parent))):
            if algorithm := model.toolboxModel().algorithmForIndex(model.mapToSource(index)):
                yield algorithm.id()
            yield from found(index)

    assert f"parcelcrop:{job}" in found(QModelIndex())
    assert set(jobs.names()) <= set(TAGS)


def test_dialogs_open_on_the_active_layer(layer, dialog_of, tmp_path):
    assert value(dialog_of("check"), "LABEL_FIELD") == "declared"
    (tmp_path / "crops_totals.xlsx").touch()
    assert value(dialog_of("summary"), "OUTPUT") == str(tmp_path / "crops_totals_2.xlsx")
    assert value(dialog_of("download"), "OUTPUT").endswith("ParcelCrop/crops_scenes")
    assert value(dialog_of("refine"), "SERIES") == layer.id()
    classify = dialog_of("classify")
    assert "Folder of Sentinel-2 scenes" in [text.text() for text in classify.findChildren(QLabel)]
    assert classify.algorithm().parameterDefinition("SCENES").checkValueIsAcceptable(None)


def test_the_source_is_a_list_that_also_takes_an_address(dialog_of):
    dialog = dialog_of("download", SOURCE="http://127.0.0.1:9/stac")
    assert value(dialog, "SOURCE") == "http://127.0.0.1:9/stac"
    [sources] = [box for box in dialog.findChildren(QComboBox) if box.findText("google") >= 0]
    sources.setCurrentIndex(sources.findText("copernicus"))
    assert value(dialog, "SOURCE") == "copernicus"


def test_print_the_map_counts_unsaved_corrections_and_keeps_earlier_layouts(
    layer, plugin, project, iface, wait, tmp_path
):
    layer.startEditing()
    parcel = next(layer.getFeatures("parcel_id = 20"))
    layer.changeAttributeValue(parcel.id(), layer.fields().indexOf("crop_user"), "hemp")
    for count in (1, 2):
        plugin.menu.print_map.trigger()
        wait(lambda count=count: len(project.layoutManager().layouts()) == count)
    layout = project.layoutManager().layoutByName("Crop map, 2021 (2)")
    rows = [
        [c.content() for c in row] for row in layout.itemById("totals").multiFrame().tableContents()
    ]
    assert ["hemp", "1", f"{parcel['area_ha']:.2f}", "0.00"] in rows
    assert rows[-1][:2] == ["Total", "160"]
    credits = layout.itemById("credits").currentText()
    assert "Copernicus Sentinel data 2021" in credits and "6*7" in credits
    assert layout.itemById("map").extent().contains(layer.extent())
    assert (
        QgsLayoutExporter(layout).exportToPdf(
            str(tmp_path / "map.pdf"), QgsLayoutExporter.PdfExportSettings()
        )
        == 0
    )
    page = layout.pageCollection().page(0).sceneBoundingRect()
    for name in ("title", "legend", "scale bar", "totals", "credits"):
        assert page.contains(layout.itemById(name).sceneBoundingRect()), name
    for designer in iface.openLayoutDesigners():
        window = designer.window()
        designer.close()
        sip.delete(window)  # QGIS would do so in its event loop, to which a test never returns.
