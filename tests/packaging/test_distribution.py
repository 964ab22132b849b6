"""The ZIP, the wheel and the pins."""

import ast
import configparser
import json
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import zipfile
from pathlib import Path, PurePosixPath

import package
import pytest
from packaging.requirements import Requirement

ROOT = package.ROOT
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    with zipfile.ZipFile(package.write_zip(tmp_path_factory.mktemp("dist"))) as opened:
        yield opened


def test_the_zip_meets_the_plugin_repositorys_rules(archive):
    paths = [PurePosixPath(name) for name in archive.namelist()]
    assert Path(archive.filename).name == f"parcelcrop-{PROJECT['version']}.zip"
    assert Path(archive.filename).stat().st_size < 25e6
    assert {path.parts[0] for path in paths} == {"parcelcrop"}
    assert not [p for p in paths for part in p.parts if part == "tests" or part.startswith(".")]
    harmless = {".py", ".txt", ".md", ".csv", ".json", ".html", ".svg", ".onnx", ".model3"}
    harmless |= {".geojson", ".png", ".toml", ".pyi", ".typed"}
    assert [str(path) for path in paths if path.suffix not in harmless] == ["parcelcrop/LICENSE"]
    assert not [file for file in archive.infolist() if file.external_attr >> 16 & 0o111]
    assert b"Version 2, June 1991" in archive.read("parcelcrop/LICENSE")

    parser = configparser.ConfigParser()
    parser.read_string(archive.read("parcelcrop/metadata.txt").decode())
    metadata = parser["general"]
    required = "name qgisMinimumVersion description about version author email repository tracker"
    assert all(metadata.get(key) for key in required.split())
    assert f"parcelcrop/{metadata['icon']}" in archive.namelist()
    assert "supportsQt6" not in metadata  # It is deprecated: qgisMaximumVersion says the same.


def test_detect_secrets_finds_nothing_in_the_zip(archive, tmp_path):
    """The plugin repository runs this scan. A planted password shows that it reads the files."""
    archive.extractall(tmp_path)
    (tmp_path / "planted.py").write_text('password = "correct horse"\n')
    command = [sys.executable, "-P", "-m", "detect_secrets", "scan", "--all-files", "--no-verify"]
    done = subprocess.run([*command, "."], cwd=tmp_path, capture_output=True, check=True)
    assert list(json.loads(done.stdout)["results"]) == ["planted.py"]


def test_an_old_python_is_told_so_before_it_meets_newer_syntax(archive, tmp_path):
    """QGIS 3.40 for macOS has Python 3.9."""
    archive.extractall(tmp_path)
    ast.parse(archive.read("parcelcrop/__init__.py"), feature_version=(3, 9))
    (tmp_path / "parcelcrop" / "core" / "__init__.py").write_text("raise SyntaxError")
    script = "import sys; sys.version_info = (3, 9, 5); import parcelcrop"
    done = subprocess.run(
        [sys.executable, "-S", "-E", "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "needs Python 3.11 or later, but this QGIS runs on Python 3.9" in done.stderr


def test_bandit_finds_nothing_in_the_zip(archive, tmp_path):
    archive.extractall(tmp_path)
    command = [sys.executable, "-P", "-m", "bandit", "--quiet", "--recursive", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_pins_are_exact_and_meet_the_projects_ranges():
    pins = {}
    for file in (ROOT / "requirements").glob("*.txt"):
        for line in file.read_text().splitlines():
            if not line.startswith("#"):
                assert re.fullmatch(r"[\w-]+==[\w.]+( ; [^/]*)?", line), line
                pin = Requirement(line)
                if file.stem != "dev" and (not pin.marker or pin.marker.evaluate()):
                    pins[pin.name] = str(pin.specifier).removeprefix("==")
    extras = [line for lines in PROJECT["optional-dependencies"].values() for line in lines]
    for wanted in map(Requirement, PROJECT["dependencies"] + extras):
        if not wanted.marker or wanted.marker.evaluate():
            assert pins[wanted.name] in wanted.specifier, wanted


def test_a_git_url_installs_a_command_that_classifies_outside_the_checkout(tmp_path):
    """pip builds the wheel from the clone. The engine's packages are lent, without the checkout."""
    source, installed = package.stage(tmp_path), tmp_path / "installed"
    (source / "pyproject.toml").write_bytes((ROOT / "pyproject.toml").read_bytes())
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "-C", source]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *step], check=True)
    pip = [sys.executable, "-I", "-m", "pip", "install", "-q", "--no-index", "--no-deps"]
    url = f"git+{source.as_uri()}"
    subprocess.run([*pip, "--no-build-isolation", "--target", installed, url], check=True)

    engine_files = [path for path in package.shipped() if path.parts[0] in ("core", "models")]
    assert [path for path in engine_files if not (installed / "parcelcrop" / path).exists()] == []
    path = os.pathsep.join([str(installed), sysconfig.get_path("purelib")])
    for arguments in (
        "sample --output .",
        "classify --scenes scenes --parcels parcels.gpkg --output crops.gpkg --report crops.html",
    ):
        command = [sys.executable, "-S", installed / "bin" / "parcelcrop", *arguments.split()]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)
    assert (tmp_path / "crops.gpkg").exists() and (tmp_path / "crops.html").exists()
