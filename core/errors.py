"""The one exception that users are meant to read."""

from collections.abc import Iterable


class ParcelCropError(Exception):
    """Bad input or a failed step. The message names the value, the cause and the remedy."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values for a message: `a, b, c and 12 more`."""
    texts = [str(value) for value in values]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
