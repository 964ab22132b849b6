"""Setting the engine up: pinned wheels into a temporary folder, a test, then a rename."""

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
from . import client, diagnosis, interpreters, packages, process
from .interpreters import Interpreter
from .packages import ENGINE, TORCH, Part

# The last release that runs on the older Visual C++ runtime which OSGeo4W may load first.
_OLDER_ONNXRUNTIME = "onnxruntime==1.20.1"


class _Unsuitable(ParcelCropError):
    """A failure that another Python might not have."""


@dataclass(frozen=True)
class Installer:
    """Installs from pip's usual index, or from the folder `wheels` without any network."""

    feedback: Feedback
    cancelled: Callable[[], bool] = lambda: False
    wheels: Path | None = None
    proxy: Mapping[str, str] = field(default_factory=dict)

    def install(self, extras: Sequence[Part] = ()) -> client.Engine:
        """Install what is missing of the engine and `extras`. A failed part leaves nothing."""
        if self.wheels and not any(self.wheels.glob("*.whl")):
            raise ParcelCropError(
                tr("{folder} holds no .whl file: choose the folder of the wheels.").format(
                    folder=self.wheels
                )
            )
        engine = client.find()
        candidates = [engine.interpreter] if engine else interpreters.usable()
        failures: list[_Unsuitable] = []
        for interpreter in candidates:
            if not (engine or interpreter.own):
                self.feedback.warn(
                    tr("QGIS's own Python cannot run the engine, so {path} is tried.").format(
                        path=interpreter.path
                    )
                )
            try:
                return self._install_parts(interpreter, [ENGINE, *extras])
            except _Unsuitable as failure:
                failures.append(failure)
                if ENGINE in packages.installed(interpreter):  # only an extra failed
                    raise
            except OSError as error:
                raise ParcelCropError(diagnosis.of_files(error)) from None
        if failures:
            raise failures[0]
        raise ParcelCropError(
            tr("No Python 3.11 to 3.14 was found on this computer: install one, and try again.")
        )

    def _install_parts(self, interpreter: Interpreter, parts: Sequence[Part]) -> client.Engine:
        missing = [part for part in parts if part not in packages.installed(interpreter)]
        packages.home().mkdir(parents=True, exist_ok=True)
        needed = sum(part.disk_mb + part.download_mb for part in missing)
        if (free := shutil.disk_usage(packages.home()).free // 10**6) < needed:
            raise ParcelCropError(
                tr(
                    "The set-up needs {needed} MB in {folder}, where {free} MB are free: make "
                    "room, or set PARCELCROP_HOME to a folder on another disk."
                ).format(needed=needed, folder=packages.home(), free=free)
            )
        for n, part in enumerate(missing):
            self._install(
                interpreter, part, self.feedback.part(n / len(missing), (n + 1) / len(missing))
            )
        self.feedback.progress(1)
        return client.Engine(interpreter, tuple(packages.installed(interpreter).values()))

    def _install(self, interpreter: Interpreter, part: Part, feedback: Feedback) -> None:
        with tempfile.TemporaryDirectory(dir=packages.home(), ignore_cleanup_errors=True) as work:
            target = Path(work, "p")
            # PyTorch's needs depend on its build, so pip works them out; all else is pinned.
            scope = ["--constraint", str(ENGINE.pins)] if part is TORCH else ["--no-deps"]
            wanted = ["--requirement", str(part.pins), *scope]
            self._pip(interpreter, target, wanted, part, feedback.part(0, 0.85))
            feedback.info(tr("Testing the packages…"))
            try:
                self._test(interpreter, part, target, feedback.part(0.85, 1))
            except _Unsuitable as failure:
                if sys.platform != "win32" or "onnxruntime" not in str(failure):
                    raise
                feedback.warn(tr("This computer needs an older onnxruntime: installing it."))
                for newer in target.glob("onnxruntime*"):
                    shutil.rmtree(newer)
                self._pip(interpreter, target, ["--no-deps", _OLDER_ONNXRUNTIME], part, Feedback())
                self._test(interpreter, part, target, Feedback())
            final = packages.folder(part, interpreter)
            if not final.exists():  # another QGIS may have been quicker
                target.rename(final)
            # Packages of earlier pins go out with the temporary folder, unless they are in use.
            for earlier in set(final.parent.glob(final.name[:-8] + "[0-9a-f]" * 8)) - {final}:
                with suppress(OSError):
                    earlier.rename(Path(work, earlier.name))

    def _pip(
        self,
        interpreter: Interpreter,
        target: Path,
        wanted: list[str],
        part: Part,
        feedback: Feedback,
    ) -> None:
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
        install = ["-m", "pip", "install", "--target", str(target), *options, *source, *wanted]
        command, environment = interpreter.command(*install), interpreter.environment(variables)
        if process.run(command, environment, on_line, on_line, self.cancelled):
            kind = _Unsuitable if diagnosis.lacks_pip(lines) else ParcelCropError
            raise kind(diagnosis.of_pip(lines, interpreter, self.wheels))

    def _test(self, interpreter: Interpreter, part: Part, target: Path, feedback: Feedback) -> None:
        engine = client.Engine(interpreter, (*packages.installed(interpreter).values(), target))
        try:
            engine.call(["selftest", part.name], feedback, self.cancelled, {})
        except ParcelCropError as error:
            raise _Unsuitable(diagnosis.of_test(str(error), interpreter)) from None
