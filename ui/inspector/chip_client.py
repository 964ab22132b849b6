"""Asks an engine process for image chips, without ever waiting for it."""

import json
from typing import Any

from qgis.PyQt.QtCore import QObject, QProcess, QProcessEnvironment, pyqtSignal

from ...i18n import tr
from ...processing import settings


class ChipClient(QObject):
    """Only the latest request counts. `core/chip_service.py` describes the answers."""

    chip = pyqtSignal(dict)
    done = pyqtSignal(str)  # with the message of an error, or ""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._process: QProcess | None = None
        self._waiting: dict[str, Any] | None = None
        self._is_busy = self._is_wanted = False

    def ask(self, request: dict[str, Any]) -> None:
        """Send a request, as soon as the process has finished the one before."""
        self._waiting, self._is_wanted = request, False
        self._send()

    def withdraw(self) -> None:
        """Ignore the answers to every request so far."""
        self._waiting, self._is_wanted = None, False

    def stop(self) -> None:
        self.withdraw()
        process, self._process, self._is_busy = self._process, None, False
        if process:
            process.disconnect()
            process.finished.connect(process.deleteLater)
            # On Windows the engine may be a child of this process. It ends when its input closes.
            process.closeWriteChannel()
            process.kill()

    def _send(self) -> None:
        if self._is_busy or not self._waiting:
            return
        request, self._waiting = self._waiting, None
        if process := self._process or self._start():
            self._is_busy = self._is_wanted = True
            process.write(json.dumps(request).encode() + b"\n")

    def _start(self) -> QProcess | None:
        if not (engine := settings.find_engine()):
            self.done.emit(tr("Set up the engine to see pictures."))
            return None
        environment = QProcessEnvironment()
        for name, value in engine.environment({}).items():
            environment.insert(name, value)
        self._process = process = QProcess(self)
        process.setProcessEnvironment(environment)
        process.readyReadStandardOutput.connect(self._read)
        process.finished.connect(self._fail)
        process.errorOccurred.connect(self._fail)
        program, *arguments = map(str, engine.command(["chip_service"]))
        process.start(program, arguments)
        return self._process

    def _read(self) -> None:
        while self._process and self._process.canReadLine():
            line = bytes(self._process.readLine())
            if not line.startswith(b'{"type"'):  # A library printed this line.
                continue
            event = json.loads(line)
            if event["type"] == "chip" and self._is_wanted:
                self.chip.emit(event)
            elif event["type"] == "done":
                self._is_busy = False
                if self._is_wanted:
                    self.done.emit(event["error"])
                self._send()

    def _fail(self) -> None:
        """Report that the process has ended. The next request starts another."""
        if self._process:
            printed = bytes(self._process.readAllStandardError()).decode(errors="replace").strip()
            reason = printed.rpartition("\n")[2] or self._process.errorString()
            self.stop()
            self.done.emit(tr("The pictures could not be read ({reason}).", reason=reason))
