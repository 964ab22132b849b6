"""The dialog that sets up the engine. It asks for consent, shows progress and explains failures."""

import os

from qgis.core import QgsSettings
from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QLayout,
    QPlainTextEdit,
    QProgressBar,
    QVBoxLayout,
    QWidget,
)

from ..i18n import tr
from ..processing import settings, setup
from ..processing.engine import client, packages
from .background import Run
from .labels import plain_label


class SetupDialog(QDialog):
    """Nothing is downloaded until the user presses the install button."""

    ready = pyqtSignal()

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Set up ParcelCrop's engine"))
        self._run: Run | None = None
        self.extras = {part: QCheckBox(label) for part, label in setup.extras().items()}
        self.status, self.progress = plain_label(bold=True), QProgressBar()
        self.details = QPlainTextEdit(readOnly=True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.close_button = buttons.button(QDialogButtonBox.StandardButton.Close)
        self.install = buttons.addButton("", QDialogButtonBox.ButtonRole.ActionRole)
        self._advanced = self._advanced_box()

        layout = QVBoxLayout(self)
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)  # Resize to fit the content.
        layout.addStrut(80 * self.fontMetrics().averageCharWidth())
        for widget in (plain_label(setup.consent_text()), *self.extras.values(), self._advanced):
            layout.addWidget(widget)
        for widget in (self.status, self.progress, self.details, buttons):
            layout.addWidget(widget)

        buttons.rejected.connect(self.reject)
        self.install.clicked.connect(self._start)
        self.python.fileChanged.connect(self._choose_python)
        self.wheels.fileChanged.connect(self._show_state)
        for box in self.extras.values():
            box.clicked.connect(self._show_state)
        self._show_state()

    def _advanced_box(self) -> QWidget:
        self.wheels, self.python = QgsFileWidget(), QgsFileWidget()
        self.wheels.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.python.setFilePath(settings.named_python())
        box = QgsCollapsibleGroupBoxBasic(tr("Advanced"))
        layout = QVBoxLayout(box)
        layout.addWidget(
            plain_label(tr("Folder of wheels to install from, instead of downloading"))
        )
        layout.addWidget(self.wheels)
        layout.addWidget(plain_label(tr("Or a Python of your own that has the packages already")))
        layout.addWidget(self.python)
        if os.environ.get(settings.PYTHON_VARIABLE):
            self.python.setReadOnly(True)
            self.python.setToolTip(settings.PYTHON_VARIABLE)
        box.setCollapsed(not settings.named_python())
        return box

    def _choose_python(self, path: str) -> None:
        QgsSettings().setValue(settings.PYTHON_SETTING, path.strip())
        self._show_state()

    def _show_state(self) -> None:
        named, engine = settings.named_python(), client.find()
        present = packages.installed(engine.interpreter) if engine else {}
        for part, box in self.extras.items():
            box.setChecked(box.isChecked() or part in present)
            box.setEnabled(not (self._run or named or part in present))
        wanted = [packages.ENGINE, *(p for p, box in self.extras.items() if box.isChecked())]
        megabytes = sum(part.download_mb for part in wanted if part not in present)
        download = tr("Download {download} MB and install").format(download=megabytes)
        self.install.setText(tr("Install") if self.wheels.filePath() else download)
        self.install.setVisible(bool(megabytes) and not (self._run or named))
        self.close_button.setText(tr("Cancel") if self._run else tr("Close"))
        self._advanced.setEnabled(not self._run)
        self.progress.setVisible(bool(self._run))
        self.details.hide()
        if named:
            self.status.setText(tr("The engine runs on {path}.").format(path=named))
        else:
            self.status.setText(tr("The engine is ready.") if engine else "")

    def _start(self) -> None:
        values = {part.name.upper(): box.isChecked() for part, box in self.extras.items()}
        self._run = Run(
            "parcelcrop:setup", {**values, "CONSENT": True, "WHEELS": self.wheels.filePath()}
        )
        self._run.logged.connect(self.status.setText)
        self._run.progressChanged.connect(self._show_progress)
        self._run.ended.connect(self._end)
        self.progress.setValue(0)
        self._show_state()
        self._run.start()

    def _show_progress(self, percent: float) -> None:
        self.progress.setValue(round(percent))

    def _end(self, succeeded: bool) -> None:
        run, self._run = self._run, None
        self._show_state()
        if run and succeeded:
            self.status.setText("\n".join([self.status.text(), *run.warnings]))
            self.ready.emit()
        elif run and run.isCanceled():
            self.status.setText(tr("Cancelled. Nothing was left half installed."))
        elif run:
            cause, _, details = run.error.strip().partition("\n")
            self.status.setText(cause)
            self.details.setPlainText(details)
            self.details.setVisible(bool(details))

    def reject(self) -> None:
        """Stop a running set-up, or close the dialog if none is running."""
        if self._run:
            self._run.cancel()
        else:
            super().reject()
