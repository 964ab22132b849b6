"""The one exception that users are meant to read."""

import tomllib
from collections.abc import Iterable
from functools import cache, partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from .terms.language import tr


class ParcelCropError(Exception):
    """Bad input or a failed step. The message names the value, the cause and the remedy.

    Attributes:
        code: What went wrong. It is the key of the sentence in `core/terms/errors.toml`.
        arguments: The numbers and texts that complete the sentence.
    """

    def __init__(self, code: str, /, **arguments: object) -> None:
        self.code = code
        self.arguments = {name: _number_or_text(value) for name, value in arguments.items()}
        super().__init__(tr(self.template(), **self.arguments))

    def template(self) -> str:
        """The English sentence, with the arguments' names in braces."""
        return templates()[self.code]

    def __reduce__(self) -> tuple[Any, ...]:
        """Let the error travel back from a worker process."""
        return partial(type(self), self.code, **self.arguments), ()


@cache
def templates() -> dict[str, str]:
    """Every error's sentence, by its code."""
    tables = tomllib.loads((Path(__file__).parent / "terms" / "errors.toml").read_text("utf-8"))
    return {code: text for table in tables.values() for code, text in table.items()}


def _number_or_text(value: object) -> int | float | str:
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return str(value)


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values for a message: `a, b, c and 12 more`."""
    texts = [str(value) for value in values]
    shown, more = ", ".join(texts[:most]), len(texts) - most
    return tr("{values} and {count:,} more", values=shown, count=more) if more > 0 else shown
