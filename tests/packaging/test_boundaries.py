"""Which side of the plugin may import what."""

import ast
import re
import subprocess
import sys
import tomllib

import package
import pytest

ROOT = package.ROOT
QGIS_SIDE = ("plugin.py", "processing", "ui", "i18n")
_PACKAGE_OF = {"sklearn": "scikit-learn", "charset_normalizer": "charset-normalizer"}
_PACKAGE_OF["pystac_client"] = "pystac-client"


def imports(*places):
    """Every absolute import in the shipped files there, lazy ones too: {module: file}."""
    found = {}
    for path in package.shipped():
        if path.suffix == ".py" and path.as_posix().startswith(places):
            for node in ast.walk(ast.parse((ROOT / path).read_bytes())):
                if isinstance(node, ast.Import):
                    found |= {alias.name.split(".")[0]: path for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    found[node.module.split(".")[0]] = path
    return {name: path for name, path in found.items() if name not in sys.stdlib_module_names}


def test_the_engine_imports_no_qt_and_only_what_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
    allowed = declared | {"torch", "distributed"}
    used = imports("core", "models")
    assert "rasterio" in used
    assert {m: path for m, path in used.items() if _PACKAGE_OF.get(m, m) not in allowed} == {}


def test_the_qgis_side_imports_only_qgis_and_the_standard_library():
    assert set(imports(*QGIS_SIDE)) - {"processing"} == {"qgis"}  # QGIS's own Processing
    assert imports("processing/engine", "core/jobs", "core/terms") == {}


@pytest.mark.parametrize(("inner", "outer"), [("core", "processing|ui|i18n"), ("processing", "ui")])
def test_imports_point_one_way(inner, outer):
    for path in (ROOT / inner).rglob("*.py"):
        assert not re.search(rf"from \.+({outer})\b", path.read_text(encoding="utf-8")), path


def test_a_folder_of_the_engine_imports_only_those_before_it():
    order = ["terms", "jobs", "files", "imagery", "remote", "zonal", "series", "gaps", "explore"]
    order += ["crops", "learn", "train", "check", "monitor", "report", "commands"]
    assert {path.parent.name for path in ROOT.glob("core/*/__init__.py")} == set(order)
    for place, folder in enumerate(order):
        for path in (ROOT / "core" / folder).rglob("*.py"):
            used = re.findall(r"from \.{2,}(\w+)", path.read_text(encoding="utf-8"))
            assert not set(used) & set(order[place + 1 :]), path


def test_what_qgis_takes_from_the_engine_loads_without_any_package(tmp_path):
    """Whatever the QGIS side imports from core/, at any depth, on a Python with no site."""
    plugin = package.stage(tmp_path)
    text = "".join(
        path.read_text(encoding="utf-8")
        for place in QGIS_SIDE
        for path in plugin.glob(place if "." in place else f"{place}/**/*.py")
    )
    lines = re.findall(r"^\s*from \.+(core\S* import (?:\([^)]*\)|.*))", text, re.MULTILINE)
    assert len(lines) > 5
    assert all(re.match(r"core(\.(terms|jobs|errors|feedback)\b| import jobs)", n) for n in lines)
    script = "".join(f"from parcelcrop.{line}\n" for line in lines)
    script += "from parcelcrop.core import jobs; list(map(jobs.declaration, jobs.names()))"
    subprocess.run([sys.executable, "-S", "-E", "-c", script], cwd=tmp_path, check=True)
