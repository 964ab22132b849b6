"""A new user: no engine, the plugin's own set-up, then real imagery by every way in."""

import base64
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from parcelcrop.processing import settings
from parcelcrop.processing.engine import packages
from qgis import processing
from qgis.core import (
    QgsApplication,
    QgsAuthMethodConfig,
    QgsNetworkAccessManager,
    QgsProcessingException,
    QgsSettings,
    QgsVectorLayer,
)

WHEELS = f"{sys.prefix}-wheels"


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.delenv("PARCELCROP_PYTHON")
    monkeypatch.setenv("PARCELCROP_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def dialog(plugin):
    yield plugin.menu.open_setup
    plugin.menu.dialog.close()


@pytest.fixture
def proxy(monkeypatch):
    """A local proxy in QGIS's settings, which refuses everything and keeps the requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers))
            self.send_error(407)

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    chosen = {"Enabled": True, "Type": "HttpProxy", "Host": "127.0.0.1", "Port": server.server_port}
    for key, value in (chosen | {"User": "me", "Password": "p@ss:"}).items():
        QgsSettings().setValue(f"proxy/proxy{key}", value)
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    yield f"http://127.0.0.1:{server.server_port}", requests
    QgsSettings().remove("proxy")
    QgsNetworkAccessManager.instance().setupDefaultProxyAndCache()
    server.shutdown()
    server.server_close()


def test_until_the_set_up_the_algorithms_say_what_to_do(sample, no_engine, qgis_process):
    algorithm = QgsApplication.processingRegistry().algorithmById("parcelcrop:classify")
    assert "Set up the engine" in algorithm.shortHelpString()
    with pytest.raises(QgsProcessingException, match="Set up the engine"):
        processing.run(algorithm.id(), {**sample, "OUTPUT": "TEMPORARY_OUTPUT"})
    refused = qgis_process("parcelcrop:setup", WHEELS=WHEELS)
    assert refused.returncode and " MB" in refused.stderr and "CONSENT=true" in refused.stderr
    assert not no_engine.exists()


def test_a_named_python_that_cannot_serve_is_explained(sample, monkeypatch, tmp_path):
    values = {**sample, "OUTPUT": str(tmp_path / "crops.gpkg")}
    for python, cause in (
        (tmp_path / "none", "does not start"),
        (sys.prefix + "/bin/python", "lacks"),
    ):
        monkeypatch.setenv("PARCELCROP_PYTHON", str(python))
        with pytest.raises(QgsProcessingException, match=f"{python}, {cause}"):
            processing.run("parcelcrop:classify", values)


def test_a_missing_wheel_is_named(no_engine, dialog, wait, tmp_path):
    for wheel in Path(WHEELS).glob("[!c]*"):
        (tmp_path / wheel.name).symlink_to(wheel)
    window = dialog()
    window.wheels.setFilePath(str(tmp_path))
    window.install.click()
    wait(window.install.isVisible)
    assert f"{tmp_path} has no wheel of certifi" in window.status.text()
    assert "ERROR" in window.details.toPlainText()
    assert list(no_engine.iterdir()) == []


def test_cancelling_the_set_up_leaves_nothing(no_engine, dialog, wait):
    window = dialog()
    assert f"{packages.ENGINE.download_mb} MB" in window.install.text()
    window.wheels.setFilePath(WHEELS)
    window.install.click()
    wait(lambda: window.progress.value() > 10)
    window.close_button.click()
    wait(window.install.isVisible)
    assert window.status.text().startswith("Cancelled")
    assert list(no_engine.iterdir()) == []


def test_the_set_up_and_downloads_go_through_qgiss_proxy(sample, proxy, monkeypatch, tmp_path):
    address, requests = proxy
    values = {"PARCELS": sample["PARCELS"], "START": "2021-04-01", "END": "2021-05-01"}
    values |= {"SOURCE": f"{address}/stac", "OUTPUT": str(tmp_path / "scenes")}
    with pytest.raises(QgsProcessingException) as refusal:
        processing.run("parcelcrop:download", values)

    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{address}/simple")
    for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PARCELCROP_HOME", str(tmp_path / "home"))
    with pytest.raises(QgsProcessingException) as failure:
        processing.run("parcelcrop:setup", {"CONSENT": True})
    assert "could not be downloaded: check the internet connection and the proxy" in str(
        failure.value
    )

    # Only a request that is meant for a proxy carries its whole address.
    assert {path.removeprefix(address).split("/")[1] for path, _ in requests} == {"stac", "simple"}
    assert all(path.startswith(address) for path, _ in requests)
    login = "Basic " + base64.b64encode(b"me:p@ss:").decode()
    assert {headers["Proxy-Authorization"] for _, headers in requests} == {login}
    assert "p%40ss" not in f"{refusal.value} {failure.value}"


def test_stored_keys_reach_the_engine_by_its_environment_alone(sample, monkeypatch, tmp_path):
    manager, config = QgsApplication.authManager(), QgsAuthMethodConfig("Basic")
    QgsSettings().setValue("auth/use_password_helper", False)
    assert manager.setMasterPassword("for this test", True)
    config.setName("Copernicus")
    config.setConfigMap({"username": "the-access", "password": "the-secret"})
    assert manager.storeAuthenticationConfig(config)[0]
    spy = tmp_path / "python"
    spy.write_text(f'#!/bin/sh\ncd "{tmp_path}"; env > env; echo "$@" > seen; cat "$6" >> seen\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PARCELCROP_PYTHON", str(spy))
    values = {"PARCELS": sample["PARCELS"], "START": "2021-04-01", "END": "2021-05-01"}
    with pytest.raises(QgsProcessingException):
        processing.run(
            "parcelcrop:download", {**values, "KEYS": config.id(), "OUTPUT": str(tmp_path)}
        )
    environment, seen = (tmp_path / "env").read_text(), (tmp_path / "seen").read_text()
    assert "CDSE_S3_SECRET_KEY=the-secret" in environment and "PROJ_DATA" not in environment
    assert '"start": "2021-04-01"' in seen and "the-secret" not in seen


@pytest.fixture(scope="module")
def installed(wait, tmp_path_factory):
    """The packages' home, after the menu's sample entry has led through the set-up dialog."""
    from qgis.core import QgsProject
    from qgis.utils import plugins

    home, menu = tmp_path_factory.mktemp("Données été"), plugins["parcelcrop"].menu
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PARCELCROP_PYTHON")
        patch.setenv("PARCELCROP_HOME", str(home))
        menu.sample.trigger()
        menu.dialog.wheels.setFilePath(WHEELS)
        menu.dialog.install.click()
        wait(lambda: not menu.dialog.progress.isVisible(), 600)
        assert settings.find_engine(), menu.dialog.status.text() + menu.dialog.details.toPlainText()
        wait(menu.sample.isEnabled)
    layers = QgsProject.instance().mapLayers().values()
    opened = [(layer.name(), layer.featureCount(), layer.renderer().type()) for layer in layers]
    QgsProject.instance().clear()
    return home, opened


def test_the_menu_leads_from_nothing_to_the_classified_sample(installed):
    home, opened = installed
    assert opened == [("Sample crop map (simulated)", 160, "RuleRenderer")]
    (folder,) = home.iterdir()
    size = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
    download = sum(path.stat().st_size for path in Path(WHEELS).iterdir()) / 1e6
    stated = (packages.ENGINE.download_mb, packages.ENGINE.disk_mb)
    assert (download, size) == pytest.approx(stated, rel=0.2)


@pytest.mark.parametrize(
    ("site", "parcels"),
    [("fr-herault-2018", "parcels/france_data_2018.shp"), ("be-flanders-2018", "parcels.gpkg")],
)
def test_the_dialog_batch_mode_qgis_process_and_the_command_give_the_same_map(
    site,
    parcels,
    data,
    installed,
    press_run,
    run_batch,
    qgis_process,
    project,
    rows,
    monkeypatch,
    tmp_path,
):
    scenes, parcels = data / "imagery" / site / "scenes", data / "imagery" / site / parcels
    command = [Path(os.environ["PARCELCROP_PYTHON"]).with_name("parcelcrop"), "classify"]
    command += ["--scenes", scenes, "--parcels", parcels, "--output", tmp_path / "command.gpkg"]
    subprocess.run(command, check=True, env={"PARCELCROP_CACHE": str(tmp_path / "1")})

    monkeypatch.delenv("PARCELCROP_PYTHON")
    monkeypatch.setenv("PARCELCROP_HOME", str(installed[0]))
    monkeypatch.setenv("PARCELCROP_CACHE", str(tmp_path / "2"))
    done = qgis_process(
        "parcelcrop:classify", SCENES=scenes, PARCELS=parcels, OUTPUT=tmp_path / "process.gpkg"
    )
    assert done.returncode == 0, done.stderr

    monkeypatch.setenv("PARCELCROP_CACHE", str(tmp_path / "3"))
    layer = project.addMapLayer(QgsVectorLayer(str(parcels), "parcels"))
    results, log = press_run("parcelcrop:classify", {"SCENES": str(scenes), "PARCELS": layer.id()})
    assert "harvest year 2018" in log
    (loaded,) = (other for other in project.mapLayers().values() if other is not layer)
    assert loaded.name() == "Crop map"

    batch = {"SCENES": str(scenes), "PARCELS": layer.id(), "OUTPUT": str(tmp_path / "batch.gpkg")}
    run_batch("parcelcrop:classify", [batch])

    expected = rows(tmp_path / "command.gpkg")
    assert [row["parcel_id"] for row in expected] == list(range(1, layer.featureCount() + 1))
    assert rows(tmp_path / "process.gpkg") == expected
    assert rows(results["OUTPUT"]) == expected
    assert rows(tmp_path / "batch.gpkg") == expected
    for styled in (loaded, QgsVectorLayer(str(tmp_path / "process.gpkg"))):
        assert styled.renderer().type() == "RuleRenderer"
        assert styled.featureCount() == len(expected)
