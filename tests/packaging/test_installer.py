"""The set-up on unusual Pythons. pip is real, and installs small wheels from a local folder."""

import subprocess
import sys
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.feedback import Feedback
from parcelcrop.processing.engine import client, installer, interpreters, packages


def write_wheel(folder, name, version, files):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)


@pytest.fixture
def set_up(monkeypatch, tmp_path):
    """set_up(python) installs an engine that has only MarkupSafe and a package called large."""
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    for part in packages.PARTS:
        (tmp_path / part.pins.name).write_text("large==1\nmarkupsafe==1\n")
    monkeypatch.setattr(packages, "REQUIREMENTS", tmp_path)
    monkeypatch.setenv("PARCELCROP_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("FLATPAK_ID", raising=False)
    files = [file for file in distribution("markupsafe").files if file.suffix in (".py", ".so")]
    write_wheel(wheels, "large", "1", {"large.py": ""})

    def set_up(python, loads_compiled_code=True):
        contents = {str(file): file.read_binary() for file in files}
        if not loads_compiled_code:
            contents |= {name: b"refused" for name in contents if name.endswith(".so")}
        write_wheel(wheels, "markupsafe", "1", contents)
        monkeypatch.setattr(
            interpreters, "usable", lambda: [interpreters.Interpreter(python, True)]
        )
        feedback = Feedback(lambda event: set_up.messages.append(event.get("message", "")))
        return installer.Installer(feedback, wheels=wheels).install()

    set_up.messages = []
    return set_up


@pytest.fixture
def python_without_pip(tmp_path):
    venv.create(tmp_path / "venv", with_pip=False, symlinks=True)
    return tmp_path / "venv" / "bin" / "python"


def site_packages(python):
    return next(python.parents[1].glob("lib/*/site-packages"))


def test_a_python_without_pip_is_set_up_and_left_unchanged(set_up, python_without_pip, monkeypatch):
    monkeypatch.setattr(client.Engine, "call", lambda *arguments: {})  # It has no real packages.
    engine = set_up(python_without_pip)
    assert (engine.folders[0] / "large.py").exists()
    assert list(packages.home().iterdir()) == list(engine.folders)
    assert list(site_packages(python_without_pip).iterdir()) == []


@pytest.mark.parametrize(
    ("flatpak", "advice"),
    [("", "python3-pip"), ("org.qgis.qgis", "flatpak run --devel org.qgis.qgis")],
)
def test_without_ensurepip_too_the_advice_suits_the_system(
    flatpak, advice, set_up, python_without_pip, monkeypatch
):
    hide = "import sys; sys.modules['ensurepip'] = None\n"
    (site_packages(python_without_pip) / "hide.pth").write_text(hide)
    monkeypatch.setenv("FLATPAK_ID", flatpak)
    with pytest.raises(ParcelCropError) as failure:
        set_up(python_without_pip)
    assert advice in str(failure.value).splitlines()[0]
    assert list(packages.home().iterdir()) == []


def test_a_python_that_refuses_compiled_code_is_found_out_before_the_download(set_up):
    """A library that cannot be loaded stands in for one whose signature macOS refuses."""
    with pytest.raises(ParcelCropError) as failure:
        set_up(Path(sys.executable), loads_compiled_code=False)
    assert not [message for message in set_up.messages if "large" in message]
    assert "refuses to load compiled packages" in str(failure.value)
    assert list(packages.home().iterdir()) == []


def test_a_python_that_loads_compiled_code_goes_on_to_the_download(set_up):
    with pytest.raises(ParcelCropError, match="were downloaded but do not work"):
        set_up(Path(sys.executable))
    assert [message for message in set_up.messages if "large" in message]


def test_osgeo4ws_pythonexecutable_does_not_hide_the_users_packages(
    python_without_pip, monkeypatch, tmp_path
):
    monkeypatch.setenv("PYTHONEXECUTABLE", str(python_without_pip))
    result = client.find(sys.executable).run_job(
        "sample", {"output": str(tmp_path / "s")}, Feedback()
    )
    assert Path(result["PARCELS"]).exists()


def test_onnxruntime_is_tested_without_scikit_learn_loaded():
    """On Windows, scikit-learn's own C++ runtime would hide a crash that real jobs then meet."""
    script = "import sys; from parcelcrop.core import selftest; selftest.main(['onnxruntime']); "
    script += "print('onnxruntime' in sys.modules, 'sklearn' in sys.modules)"
    done = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("True False\n"), done.stderr
