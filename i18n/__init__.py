"""The language of the QGIS side. Nothing here imports Qt."""

import json
from pathlib import Path

_catalogue: dict[str, str] = {}


def set_language(locale: str) -> None:
    """Speak the language of a locale such as `fr_BE`, or English where it has no catalogue."""
    path = Path(__file__).with_name(f"{locale[:2]}.json")
    _catalogue.clear()
    _catalogue.update(json.loads(path.read_bytes()) if path.exists() else {})


def tr(text: str) -> str:
    """An English text in the user's language."""
    return _catalogue.get(text, text)
