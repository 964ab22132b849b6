"""Who made a result, for reports and printed maps."""

import configparser
from pathlib import Path

from .language import tr


def version() -> str:
    """ParcelCrop's version."""
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.read(Path(__file__).parents[2] / "metadata.txt", encoding="utf-8")
    return metadata["general"]["version"]


def imagery_credit(season: str) -> str:
    """The notice that goes with anything derived from Sentinel images."""
    return tr("Contains modified Copernicus Sentinel data {season}", season=season).strip() + "."
