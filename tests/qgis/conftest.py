"""These tests run inside the QGIS desktop, on the unpacked ZIP: `make test-qgis`."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

if "qgis.core" in sys.modules:
    from qgis import processing, utils
    from qgis.core import QgsApplication, QgsProject
    from qgis.PyQt.QtWidgets import QTextEdit
else:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(autouse=True)
def project(monkeypatch):
    """An empty project. An exception in a Qt slot fails the test instead of opening a dialog."""
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: errors.append(error))
    yield QgsProject.instance()
    for layer in QgsProject.instance().mapLayers().values():
        if layer.isEditable():
            layer.rollBack()
    QgsProject.instance().clear()
    if errors:
        raise errors[0]


@pytest.fixture(scope="session")
def iface():
    return utils.iface


@pytest.fixture
def plugin():
    return utils.plugins["parcelcrop"]


@pytest.fixture(scope="session")
def wait():
    """wait(condition) keeps the desktop alive until the condition holds."""

    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "Timed out"
            QgsApplication.processEvents()
            time.sleep(0.005)

    return wait


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The simulated season: {"SCENES": ..., "PARCELS": ...}. Leave its files as they are."""
    made = processing.run("parcelcrop:sample", {"OUTPUT": str(tmp_path_factory.mktemp("sample"))})
    return {name: made[name] for name in ("SCENES", "PARCELS")}


@pytest.fixture(scope="session")
def crop_map(sample, tmp_path_factory):
    """The path of the sample's crop map. Copy it before changing it."""
    output = tmp_path_factory.mktemp("map") / "crops.gpkg"
    processing.run("parcelcrop:classify", {**sample, "OUTPUT": str(output)})
    return output


@pytest.fixture(scope="session")
def rows():
    """rows(address) is a GeoPackage layer as a list of dicts, read without QGIS."""

    def rows(address):
        path, _, name = str(address).partition("|layername=")
        with closing(sqlite3.connect(path)) as database:
            database.row_factory = sqlite3.Row
            return list(map(dict, database.execute(f'SELECT * FROM "{name or Path(path).stem}"')))

    return rows


@pytest.fixture(scope="session")
def qgis_process():
    """qgis_process("parcelcrop:x", NAME=value) runs it in this profile, without a screen."""

    def run(algorithm, **values):
        command = [Path(sys.prefix, "bin", "qgis_process"), "run", algorithm, "--"]
        command += [f"{name}={value}" for name, value in values.items()]
        environment = {**os.environ, "QT_QPA_PLATFORM": "offscreen", "DISPLAY": ""}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def engines():
    """engines() lists the process ids of the engines that this QGIS has running."""

    def engines():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.fsencode(plugin_folder) in (process / "cmdline").read_bytes():
                    found.append(int(process.name))
        return found

    plugin_folder = Path(sys.modules["parcelcrop"].__file__).parent
    return engines


@pytest.fixture(scope="session")
def press_run(wait):
    """press_run(algorithm, values) fills its dialog, presses Run, and returns results and log."""

    def press_run(algorithm, values):
        dialog = processing.createAlgorithmDialog(algorithm, values)
        finished = []
        dialog.algorithmFinished.connect(lambda succeeded, results: finished.append(results))
        dialog.show()
        dialog.runButton().click()
        wait(lambda: finished and dialog.runButton().isEnabled())
        log = dialog.findChild(QTextEdit, "txtLog").toPlainText()
        dialog.close()
        return finished[0], log

    return press_run


@pytest.fixture(scope="session")
def run_batch(wait):
    """run_batch(algorithm, rows) fills the batch dialog, presses Run, and returns the log.

    Each row maps parameter names to values. The other cells stay as the dialog opened them.
    """
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    def run_batch(algorithm, rows, load=False):
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(algorithm)
        dialog = BatchAlgorithmDialog(algorithm)
        panel = dialog.mainWidget()
        panel.addRow(len(rows) - panel.batchRowCount())
        for row, values in enumerate(rows):
            for name, value in values.items():
                column = panel.parameter_to_column[name]
                if algorithm.parameterDefinition(name).isDestination():
                    panel.tblParameters.cellWidget(row + 1, column).setValue(value)
                else:
                    panel.wrappers[row][column].setParameterValue(value, dialog.processingContext())
        panel.checkLoadLayersOnCompletion.setChecked(load)
        dialog.runButton().click()
        wait(dialog.runButton().isEnabled)
        log = dialog.findChild(QTextEdit, "txtLog").toPlainText()
        refusals = [item.text() for item in dialog.messageBar().items()]
        dialog.close()
        return "\n".join([log, *refusals])

    return run_batch
