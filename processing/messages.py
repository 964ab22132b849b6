"""The engine's messages, shown in Processing and in its words."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..core.errors import ParcelCropError
from ..core.feedback import Event, Feedback
from ..i18n import tr
from .engine.process import Cancelled


def reword(message: str, words: Mapping[str, str]) -> str:
    """Replace flags by their labels, and temporary copies by their layers' names."""
    for old, new in words.items():
        message = message.replace(f" ({old})", "") if old.startswith("--") else message
        message = re.sub(rf"(?<![\w-]){re.escape(old)}(?![\w-])", new.replace("\\", r"\\"), message)
    return message


def relay(feedback: QgsProcessingFeedback, words: Mapping[str, str]) -> Feedback:
    """The engine's kind of feedback, on top of Processing's."""

    def emit(event: Event) -> None:
        if event["type"] == "progress":
            feedback.setProgress(100 * event["fraction"])
        elif event["type"] == "warning":
            feedback.pushWarning(reword(event["message"], words))
        else:
            feedback.pushInfo(reword(event["message"], words))

    return Feedback(emit)


@contextmanager
def as_processing_errors(words: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except ParcelCropError as error:
        raise QgsProcessingException(reword(str(error), words)) from None
    except Cancelled:
        raise QgsProcessingException(tr("Cancelled. Earlier outputs are as they were.")) from None
