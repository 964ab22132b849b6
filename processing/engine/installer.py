"""Sets the engine up: installs the pinned wheels in a temporary folder, tests it, renames it."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...core.errors import ParcelCropError
from ...core.feedback import Feedback
from ...i18n import tr
from ..errors import PluginError
from . import client, diagnosis, interpreters, packages, process
from .interpreters import Interpreter
from .packages import ENGINE, TORCH, Part

# Later releases crash with Visual C++ runtime 14.29 (microsoft/onnxruntime#24120).
_OLDER_ONNXRUNTIME = "onnxruntime==1.20.1"
_SMALL_COMPILED_PACKAGE = "markupsafe"


class _UnsuitablePython(PluginError):
    """The set-up failed with this Python, but it might succeed with another."""


@dataclass(frozen=True)
class Installer:
    """Installs from pip's usual index, or offline from the folder `wheels`."""

    feedback: Feedback
    cancelled: Callable[[], bool] = lambda: False
    wheels: Path | None = None
    proxy: Mapping[str, str] = field(default_factory=dict)

    def install(self, extras: Sequence[Part] = ()) -> client.Engine:
        """Install the engine and `extras`, if missing. A part that fails leaves no files."""
        if self.wheels and not any(self.wheels.glob("*.whl")):
            raise PluginError(
                tr("{folder} holds no .whl file: choose the folder of the wheels.").format(
                    folder=self.wheels
                )
            )
        engine = client.find()
        candidates = [engine.interpreter] if engine else interpreters.usable()
        failure = PluginError(
            tr("No Python 3.11 to 3.14 was found on this computer: install one, and try again.")
        )
        for interpreter in candidates:
            if not (engine or interpreter.own):
                self.feedback.warn(
                    tr("QGIS's own Python cannot run the engine. Trying {path} instead.").format(
                        path=interpreter.path
                    )
                )
            try:
                return self._install_parts(interpreter, [ENGINE, *extras])
            except _UnsuitablePython as error:
                failure = error
                if ENGINE in packages.installed(interpreter):  # Only an extra failed.
                    raise
            except OSError as error:
                raise PluginError(diagnosis.explain_file_error(error)) from None
        raise failure

    def _install_parts(self, interpreter: Interpreter, parts: Sequence[Part]) -> client.Engine:
        missing = [part for part in parts if part not in packages.installed(interpreter)]
        packages.home().mkdir(parents=True, exist_ok=True)
        needed = sum(part.disk_mb + part.download_mb for part in missing)
        if (free := shutil.disk_usage(packages.home()).free // 10**6) < needed:
            raise PluginError(
                tr(
                    "The set-up needs {needed} MB in {folder}, where {free} MB are free: make "
                    "room, or set PARCELCROP_HOME to a folder on another disk."
                ).format(needed=needed, folder=packages.home(), free=free)
            )
        for n, part in enumerate(missing):
            self._install_part(
                interpreter, part, self.feedback.part(n / len(missing), (n + 1) / len(missing))
            )
        self.feedback.progress(1)
        return client.Engine(interpreter, tuple(packages.installed(interpreter).values()))

    def _install_part(self, interpreter: Interpreter, part: Part, feedback: Feedback) -> None:
        with tempfile.TemporaryDirectory(dir=packages.home(), ignore_cleanup_errors=True) as work:
            target = Path(work, "p")  # The name is short because Windows limits a path's length.
            if part is ENGINE:
                self._try_compiled_wheel(interpreter, Path(work, "trial"))
            # PyTorch's dependencies vary with its build, so pip resolves them. The rest is pinned.
            scope = ["--constraint", str(ENGINE.pins)] if part is TORCH else ["--no-deps"]
            wanted = ["--requirement", str(part.pins), *scope]
            self._pip(interpreter, target, wanted, part, feedback.part(0, 0.85))
            feedback.info(tr("Testing the packages…"))
            if part is ENGINE:
                self._test_onnxruntime(interpreter, target)
            feedback.progress(0.9)
            self._test(interpreter, part.name, target)
            final = packages.folder(part, interpreter)
            if not final.exists():  # Another QGIS may have installed it in the meantime.
                target.rename(final)
            # Packages of earlier pins are deleted with the temporary folder, unless in use.
            for earlier in set(final.parent.glob(final.name[:-8] + "[0-9a-f]" * 8)) - {final}:
                with suppress(OSError):
                    earlier.rename(Path(work, earlier.name))

    def _try_compiled_wheel(self, interpreter: Interpreter, target: Path) -> None:
        """Find out, before the large download, whether this Python loads compiled wheels.

        The Python in QGIS for macOS may refuse all code that QGIS's publisher has not signed.
        """
        pins = ENGINE.pins.read_text(encoding="utf-8").splitlines()
        wanted = [pin for pin in pins if pin.startswith(f"{_SMALL_COMPILED_PACKAGE}==")]
        self._pip(interpreter, target, ["--no-deps", *wanted], ENGINE, Feedback())
        self._test(interpreter, "compiled-wheel", target, diagnosis.explain_refused_wheel)

    def _test_onnxruntime(self, interpreter: Interpreter, target: Path) -> None:
        """Test onnxruntime. If it fails on Windows, replace it with an older release."""
        try:
            self._test(interpreter, "onnxruntime", target)
        except _UnsuitablePython as failure:
            if sys.platform != "win32":
                raise
            self.feedback.warn(tr("This computer needs an older onnxruntime: installing it."))
            for newer in target.glob("onnxruntime*"):
                shutil.rmtree(newer)
            try:
                self._pip(
                    interpreter, target, ["--no-deps", _OLDER_ONNXRUNTIME], ENGINE, Feedback()
                )
            except ParcelCropError as error:  # It has no wheel for Python 3.14, for example.
                raise _UnsuitablePython(f"{failure}\n{error}") from None
            self._test(interpreter, "onnxruntime", target)

    def _find_pip(self, interpreter: Interpreter, work: Path) -> list[str]:
        """The arguments that make this Python run pip.

        If pip is not installed, the copy that Python's standard library carries is unpacked in
        `work`. QGIS's own folders are never changed.
        """
        # ensurepip starts a second Python, which must not count a pip in the user's own packages.
        environment = interpreter.environment({"PYTHONNOUSERSITE": "1"})
        lines: list[str] = []

        def succeeds(*arguments: str | Path) -> bool:
            command = interpreter.command(*arguments)
            return not process.run(command, environment, lines.append, lines.append, self.cancelled)

        if succeeds("-c", "import pip"):
            return ["-m", "pip"]
        if succeeds("-m", "ensurepip", "--root", work / "pip"):
            for script in (work / "pip").glob("**/pip/__main__.py"):
                return [str(script.parent)]
        raise _UnsuitablePython(diagnosis.explain_missing_pip(lines, interpreter))

    def _pip(
        self,
        interpreter: Interpreter,
        target: Path,
        wanted: list[str],
        part: Part,
        feedback: Feedback,
    ) -> None:
        """Run `pip install` with the arguments `wanted`, and report its progress."""
        lines: list[str] = []
        fetched: list[str] = []
        expected = max(len(part.pins.read_text(encoding="utf-8").splitlines()), 20)

        def on_line(line: str) -> None:
            lines.append(line)
            if line.startswith(diagnosis.FETCHING):
                fetched.append(Path(line.split(" (from")[0].partition(" ")[2]).name)
                feedback.info(tr("Fetching {package}…").format(package=fetched[-1]))
                feedback.progress(0.8 * min(len(fetched) / expected, 1))
            elif line.startswith("Installing collected"):
                feedback.info(tr("Unpacking the packages…"))
                feedback.progress(0.8)

        source = ["--no-index", "--find-links", str(self.wheels)] if self.wheels else []
        options = ["--only-binary=:all:", "--no-compile", "--no-input", "--no-warn-conflicts"]
        variables = {
            **self.proxy,
            "TMPDIR": str(target.parent),
            "PYTHONUNBUFFERED": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_REQUIRE_VIRTUALENV": "0",
            "PIP_USER": "0",
        }
        pip = self._find_pip(interpreter, target.parent)
        install = [*pip, "install", "--target", str(target), *options, *source, *wanted]
        command, environment = interpreter.command(*install), interpreter.environment(variables)
        if process.run(command, environment, on_line, on_line, self.cancelled):
            raise PluginError(diagnosis.explain_pip_failure(lines, interpreter, self.wheels))

    def _test(
        self,
        interpreter: Interpreter,
        check: str,
        target: Path,
        explain: Callable[[str, Interpreter], str] = diagnosis.explain_failed_test,
    ) -> None:
        """Run one check of core/selftest.py in a new process, on the packages in `target`."""
        engine = client.Engine(interpreter, (*packages.installed(interpreter).values(), target))
        try:
            engine.call(["selftest", check], Feedback(), self.cancelled, {})
        except ParcelCropError as error:
            raise _UnsuitablePython(explain(str(error), interpreter)) from None
