"""Running one of our algorithms as a background task, for a dialog or a menu entry."""

from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
)
from qgis.PyQt.QtCore import QTimer, pyqtSignal

# A task does not own its context and feedback, so this set keeps them alive while it runs.
_running: set["Run"] = set()


class Run(QgsProcessingFeedback):
    """One background run of an algorithm. Connect its signals, then call `start`."""

    logged = pyqtSignal(str)
    ended = pyqtSignal(bool)

    def __init__(self, algorithm: str | QgsProcessingAlgorithm, values: dict[str, Any]) -> None:
        super().__init__(False)
        self._algorithm, self._values = algorithm, values
        self.error = ""
        self.warnings: list[str] = []
        self.results: dict[str, Any] = {}
        self.context = QgsProcessingContext()
        self.context.setProject(QgsProject.instance())

    def start(self) -> None:
        algorithm = self._algorithm
        if isinstance(algorithm, str):
            algorithm = QgsApplication.processingRegistry().algorithmById(algorithm)
        task = QgsProcessingAlgRunnerTask(algorithm, self._values, self.context, self)
        task.executed.connect(self._end)
        _running.add(self)
        QgsApplication.taskManager().addTask(task)

    def pushInfo(self, info: str) -> None:
        self.logged.emit(info)

    def pushWarning(self, warning: str) -> None:
        self.warnings.append(warning)
        self.logged.emit(warning)

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.error = self.error or error

    def _end(self, succeeded: bool, results: dict[str, Any]) -> None:
        self.results = results
        self.ended.emit(succeeded)
        QTimer.singleShot(0, lambda: _running.discard(self))
