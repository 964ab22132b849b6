"""The language of the QGIS side. Nothing here imports Qt.

`<language>.json` maps each English text to its translation. The French names of crops, statuses
and verdicts are declared with them, in core/terms/.
"""

import json
from pathlib import Path

from ..core.terms.crops import CROPS
from ..core.terms.statuses import STATUSES, VERDICTS

_catalogue: dict[str, str] = {}


def set_language(locale: str) -> None:
    """Speak the language of a locale such as `fr_BE`, or English where it has no catalogue."""
    path = Path(__file__).with_name(f"{locale[:2]}.json")
    _catalogue.clear()
    _catalogue.update(json.loads(path.read_bytes()) if path.exists() else {})
    if locale[:2] == "fr":
        terms = (*CROPS.values(), *STATUSES.values(), *VERDICTS.values())
        _catalogue.update({term.english: term.french for term in terms})


def tr(text: str) -> str:
    """An English text in the user's language."""
    return _catalogue.get(text, text)
