"""What a running job tells whoever started it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Event = dict[str, Any]


@dataclass(frozen=True)
class Feedback:
    """Sends messages and progress to `emit`."""

    emit: Callable[[Event], None] = lambda event: None
    start: float = 0.0
    end: float = 1.0

    def info(self, message: str) -> None:
        self.emit({"type": "info", "message": message})

    def warn(self, message: str) -> None:
        self.emit({"type": "warning", "message": message})

    def progress(self, fraction: float) -> None:
        """Report the share of this step that is done, 0 to 1."""
        self.emit({"type": "progress", "fraction": self._overall(fraction)})

    def part(self, start: float, end: float) -> "Feedback":
        """The feedback of a step that fills `start` to `end` of this one."""
        return Feedback(self.emit, self._overall(start), self._overall(end))

    def _overall(self, fraction: float) -> float:
        return self.start + float(fraction) * (self.end - self.start)


SILENT = Feedback()
