"""Text in dialogs and docks."""

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QLabel


def plain_label(text: str = "", bold: bool = False) -> QLabel:
    """A label that wraps, can be copied, and never takes a user's text for HTML."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    if bold:
        label.setStyleSheet("font-weight: bold")
    return label
