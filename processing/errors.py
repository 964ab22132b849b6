"""Errors on the QGIS side, in the user's language."""

from ..core.errors import ParcelCropError
from ..i18n import tr


class PluginError(ParcelCropError):
    """A failure that the plugin itself found. Its message is already translated."""

    def __init__(self, message: str) -> None:
        super().__init__("plugin", message=message)

    def template(self) -> str:
        return "{message}"


def translated(error: ParcelCropError) -> str:
    """Any error's message in the user's language."""
    arguments = dict(error.arguments)
    # These arguments are our own texts. The others are values, which must stay as they are.
    for name in ("remedy", "label") if "flag" in arguments else ("remedy",):
        if name in arguments:
            arguments[name] = tr(str(arguments[name]))
    return tr(error.template(), **arguments)
