"""The user's language, for both the engine and the QGIS side.

`i18n/<language>.json` maps each English text to its translation. The French names of crops,
statuses and verdicts are declared with them. Field names and stored values are never translated.
"""

import datetime
import json
import os
import re
from functools import cache
from numbers import Real
from pathlib import Path

from .crops import CROPS
from .statuses import STATUSES, VERDICTS

VARIABLE = "PARCELCROP_LANGUAGE"
"""The environment variable that gives the engine its language, such as `fr`."""

_FOLDER = Path(__file__).parents[2] / "i18n"
_PLACEHOLDER = re.compile(r"\{(\w+)(?::([^}]*))?\}")
_NARROW_SPACE = "\u202f"
_FRENCH_NUMBERS = str.maketrans({",": _NARROW_SPACE, ".": ",", "%": _NARROW_SPACE + "%"})
_MONTHS = {
    "en": "January February March April May June July August September October November December",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
}
_SHORT_MONTHS = {
    "en": "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec",
    "fr": "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
}

_chosen: str | None = None


def set_language(locale: str | None) -> None:
    """Speak the language of a locale such as `fr_BE`. With None, the environment decides."""
    global _chosen
    _chosen = locale


def language() -> str:
    """The code of the language in use. It is English unless the user's has a catalogue."""
    code = (_chosen or os.environ.get(VARIABLE, ""))[:2].lower()
    return code if code in _MONTHS else "en"


@cache
def _catalogue(code: str) -> dict[str, str]:
    if code == "en":
        return {}
    terms = (*CROPS.values(), *STATUSES.values(), *VERDICTS.values())
    texts: dict[str, str] = json.loads((_FOLDER / f"{code}.json").read_bytes())
    return texts | {term.english: term.french for term in terms}


def tr(text: str, /, **values: object) -> str:
    """An English text in the user's language, with `values` in its placeholders.

    A number is written as the English placeholder says, such as `{area:,.1f}`, but with the
    language's own separators. So a translation needs only `{area}`.
    """
    translated = _catalogue(language()).get(text, text)
    if not values:
        return translated
    formats = dict(_PLACEHOLDER.findall(text))

    def fill(placeholder: re.Match[str]) -> str:
        value, spec = values[placeholder[1]], formats[placeholder[1]]
        return number(value, spec) if isinstance(value, Real) else format(value, spec)

    return _PLACEHOLDER.sub(fill, translated)


def number(value: object, spec: str = ",") -> str:
    """A number in Python's format `spec`, with the language's separators."""
    text = format(value, spec)
    return text.translate(_FRENCH_NUMBERS) if language() == "fr" else text


def months(short: bool = False) -> list[str]:
    """The names of the twelve months."""
    return (_SHORT_MONTHS if short else _MONTHS)[language()].split()


def date_text(date: datetime.date, year: bool = True, short: bool = False) -> str:
    """A date such as 27 June 2018."""
    day = "1er" if date.day == 1 and language() == "fr" else date.day
    return f"{day} {months(short)[date.month - 1]}" + (f" {date.year}" if year else "")
