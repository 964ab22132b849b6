"""Shows the engine's messages in Processing, with the names that its dialogs use."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..core.errors import ParcelCropError
from ..core.feedback import Event, Feedback
from ..i18n import tr
from .engine.process import Cancelled
from .errors import translated


def reword(message: str, replacements: Mapping[str, str]) -> str:
    """Replace command-line flags with labels, and paths of temporary copies with layer names."""
    for old, new in replacements.items():
        message = message.replace(f" ({old})", "") if old.startswith("--") else message
        message = re.sub(rf"(?<![\w-]){re.escape(old)}(?![\w-])", new.replace("\\", r"\\"), message)
    return message


def engine_feedback(feedback: QgsProcessingFeedback, replacements: Mapping[str, str]) -> Feedback:
    """Make a `Feedback` that passes the engine's progress and messages on to Processing."""

    def emit(event: Event) -> None:
        if event["type"] == "progress":
            feedback.setProgress(100 * event["fraction"])
        elif event["type"] == "warning":
            feedback.pushWarning(reword(event["message"], replacements))
        else:
            feedback.pushInfo(reword(event["message"], replacements))

    return Feedback(emit)


@contextmanager
def as_processing_errors(replacements: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except ParcelCropError as error:
        raise QgsProcessingException(reword(translated(error), replacements)) from None
    except Cancelled:
        raise QgsProcessingException(tr("Cancelled. Existing outputs were not changed.")) from None
