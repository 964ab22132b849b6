"""Finding the engine, and running a job in it."""

import json
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import ParcelCropError
from ...core.feedback import Event, Feedback
from ...core.jobs import declaration
from ...core.jobs.options import Layer, Result
from ...core.terms import language
from ...i18n import tr
from ..errors import PluginError
from . import interpreters, packages, process
from .interpreters import Interpreter

_LAUNCH = Path(__file__).with_name("launch.py")


@dataclass(frozen=True)
class Engine:
    """A Python and its private package folders. A Python that the user chose has no folders."""

    interpreter: Interpreter
    folders: tuple[Path, ...] = ()

    def command(self, arguments: Sequence[str | Path]) -> Sequence[str | Path]:
        """The command line that runs a module of `core`, which is the first argument."""
        return self.interpreter.command(_LAUNCH, *arguments)

    def environment(self, extra: Mapping[str, str]) -> dict[str, str]:
        """The variables of an engine process, which speaks the language of QGIS."""
        folders = os.pathsep.join(map(str, self.folders))
        ours = {"PARCELCROP_PACKAGES": folders, language.VARIABLE: language.language()}
        return self.interpreter.environment({**extra, **ours})

    def run_job(
        self,
        name: str,
        options: Mapping[str, Any],
        feedback: Feedback,
        cancelled: Callable[[], bool] = lambda: False,
        environment: Mapping[str, str] | None = None,
    ) -> Result:
        """Run a job. Secrets belong in `environment`, since `options` are written to a file."""
        outputs = [
            Layer.parse(options[option.name]).path
            for option in declaration(name).options()
            if option.kind.is_output and options.get(option.name)
        ]
        with tempfile.TemporaryDirectory(prefix="parcelcrop-", ignore_cleanup_errors=True) as work:
            request = Path(work, "job.json")
            request.write_text(json.dumps({"job": name, "options": options}), encoding="utf-8")
            variables = {**(environment or {}), "TMPDIR": work}
            return self.call(["cli", "--job", request], feedback, cancelled, variables, outputs)

    def call(
        self,
        arguments: Sequence[str | Path],
        feedback: Feedback,
        cancelled: Callable[[], bool],
        environment: Mapping[str, str],
        outputs: Iterable[Path] = (),
    ) -> Result:
        """Run a module of `core`, pass its messages on, and return its result."""
        last: dict[str, Event] = {}
        other_lines: deque[str] = deque(maxlen=15)

        def on_output(line: str) -> None:
            try:
                event = json.loads(line)
                last[event["type"]] = event
            except (ValueError, KeyError, TypeError):  # A library printed this line.
                other_lines.append(line)
                return
            if event["type"] == "progress":
                feedback.progress(event["fraction"])
            elif event["type"] in ("info", "warning"):
                feedback.emit(event)

        try:
            code = process.run(
                self.command(arguments),
                self.environment(environment),
                on_output,
                other_lines.append,
                cancelled,
            )
        except OSError as error:
            raise PluginError(
                tr(
                    "The engine's Python, {path}, does not start ({error}). Correct it in "
                    "Plugins > ParcelCrop > Set up the engine, or in PARCELCROP_PYTHON."
                ).format(path=self.interpreter.path, error=error.strerror)
            ) from None
        finally:
            if "started" in last and "result" not in last:
                _remove_unfinished(outputs, last["started"]["pid"])
        if "result" in last:
            return dict(last["result"]["outputs"])
        if error_event := last.get("error"):
            if "code" in error_event:
                raise ParcelCropError(error_event["code"], **error_event["arguments"])
            raise PluginError(error_event["message"])
        raise PluginError(self._explain_crash(code, list(other_lines)))

    def _explain_crash(self, code: int, lines: list[str]) -> str:
        if lines and lines[-1].startswith("ModuleNotFoundError"):
            return tr(
                "The engine's Python, {path}, lacks a package ({error}). Install it there, or "
                "use Plugins > ParcelCrop > Set up the engine."
            ).format(path=self.interpreter.path, error=lines[-1].partition(": ")[2])
        message = tr(
            "The engine stopped unexpectedly (code {code}). Existing outputs were not changed. "
            "If the computer was short of memory, close other programs or run on fewer "
            "parcels."
        ).format(code=code)
        return "\n".join([message, *lines])


def _remove_unfinished(outputs: Iterable[Path], pid: int) -> None:
    """Remove the scratch folders that a killed engine left beside its outputs, or in them."""
    for output in outputs:
        for folder in (output.parent, output):
            for scratch in folder.glob(f".parcelcrop-{pid}-*"):
                shutil.rmtree(scratch, ignore_errors=True)


def find(named: str = "") -> Engine | None:
    """The engine to use: the interpreter that the user named, or one that has been set up."""
    if named:
        return Engine(Interpreter(Path(named).expanduser()))
    if not any(packages.home().glob(f"{packages.ENGINE.name}-*")):
        return None
    for interpreter in interpreters.usable():
        parts = packages.installed(interpreter)
        if packages.ENGINE in parts:
            return Engine(interpreter, tuple(parts.values()))
    return None
