"""Stage the plugin's shipped files in build/parcelcrop, and write its ZIP in dist/."""

import configparser
import shutil
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
_FILES = (
    "__init__.py",
    "__init__.pyi",
    "__main__.py",
    "py.typed",
    "plugin.py",
    "metadata.txt",
    "icon.svg",
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
)
_FOLDERS = ("core", "docs", "i18n", "models", "processing", "requirements", "ui")
_LEFT_OUT = ("requirements/dev.txt",)


def shipped() -> list[Path]:
    """The files of the plugin, relative to the checkout."""
    found = [ROOT / name for name in _FILES]
    found += [path for folder in _FOLDERS for path in (ROOT / folder).rglob("*")]
    paths = [path.relative_to(ROOT) for path in found if path.is_file()]
    return sorted(
        path
        for path in paths
        if path.as_posix() not in _LEFT_OUT
        and not any(part.startswith(".") or part == "__pycache__" for part in path.parts)
    )


def stage(folder: Path) -> Path:
    """Copy the plugin to `folder/parcelcrop`, the name that QGIS and mypy need."""
    plugin = folder / "parcelcrop"
    shutil.rmtree(plugin, ignore_errors=True)
    for path in shipped():
        (plugin / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / path, plugin / path)
    return plugin


def write_zip(folder: Path) -> Path:
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(ROOT / "metadata.txt", encoding="utf-8")
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / f"parcelcrop-{metadata['general']['version']}.zip"
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in shipped():
            archive.write(ROOT / path, Path("parcelcrop", path))
    return target


if __name__ == "__main__":
    action, folder = sys.argv[1:]
    print({"stage": stage, "zip": write_zip}[action](Path(folder)))
