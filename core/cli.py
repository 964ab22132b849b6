"""The `parcelcrop` command, and the JSON lines that it speaks to QGIS."""

import argparse
import atexit
import gc
import io
import json
import re
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from . import api, jobs
from .errors import ParcelCropError
from .feedback import Event, Feedback
from .jobs.options import Kind, Option


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # Before Python 3.13, a box west of Greenwich such as -1.5,47,-1.4,48 is taken for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See '{self.prog} --help'.\n")


class _Terminal:
    """Shows events to a person: messages, and a bar where there is a terminal."""

    def __init__(self) -> None:
        from tqdm import tqdm

        tqdm.set_lock(threading.RLock())  # Its own lock would start a second Python process.
        if isinstance(sys.stdout, io.TextIOWrapper):  # a path may hold what the console cannot show
            sys.stdout.reconfigure(errors="backslashreplace")
        self.bar = tqdm(
            total=1, disable=None, leave=False, bar_format="{l_bar}{bar}| {elapsed}<{remaining}"
        )

    def __call__(self, event: Event) -> None:
        if event["type"] == "progress":
            self.bar.update(event["fraction"] - self.bar.n)
        elif event["type"] == "result":
            self.bar.close()
            for name, value in event["outputs"].items():
                for item in value if isinstance(value, list) else [value]:
                    print(f"{name}: {item}")
        else:
            prefix = "" if event["type"] == "info" else f"{event['type'].capitalize()}: "
            self.bar.write(prefix + event["message"], file=sys.stderr)


class _JsonLines:
    """Shows events to a program, a line each, whichever thread sends them."""

    def __init__(self) -> None:
        self.lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        with self.lock:
            print(json.dumps(event, default=str), flush=True)


def _add_option(parser: argparse.ArgumentParser, option: Option) -> None:
    text = option.help
    if option.choices:
        text += f" Choices: {', '.join(option.choices)}."
    if not option.required and option.default not in (None, ()):
        default = option.default
        text += f" Default: {','.join(default) if isinstance(default, tuple) else default}."
    details: dict[str, Any] = {"metavar": option.kind.name.removesuffix("_OUTPUT")}
    if option.kind is Kind.SWITCH:
        details = {"action": argparse.BooleanOptionalAction}
    elif option.kind is Kind.RASTERS:
        details = {"metavar": "FILE", "nargs": "+", "action": "extend"}
    parser.add_argument(
        option.flag, required=option.required, help=text.replace("%", "%%"), **details
    )


def _parser(names: Sequence[str]) -> argparse.ArgumentParser:
    """A parser that knows the commands of these names."""
    parser = _Parser(
        prog="parcelcrop",
        description="Which crop grew on each parcel, from a season of Sentinel-2 images.",
    )
    parser.add_argument(
        "--job",
        type=Path,
        metavar="FILE",
        help='run {"job": name, "options": {...}} from a JSON file, and answer in JSON lines',
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for job in sorted(map(jobs.declaration, names), key=lambda job: job.group.value):
        summary = job.help().splitlines()[0].replace("%", "%%")
        command = commands.add_parser(job.name(), help=summary, description=job.help())
        for option in job.options():
            _add_option(command, option)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one job and return the exit code: 0, 1 for bad input, 130 when interrupted."""
    # Searching the libraries' objects for cycles, as they load and at exit, slows short jobs.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:] if arguments is None else arguments
    # Declaring every job takes a tenth of a second, so only help and mistakes pay for it.
    named = [name for name in jobs.names() if name in arguments[:1]]
    parser = _parser(named if named or "--job" in arguments[:1] else jobs.names())
    options = vars(parser.parse_args(arguments))
    name, job_file = options.pop("command"), options.pop("job")
    if job_file:
        request = json.loads(job_file.read_bytes())
        name, options = request["job"], request["options"]
    elif not name:
        parser.error("name a command")
    emit = _JsonLines() if job_file else _Terminal()
    # Being told to stop then unwinds like Ctrl+C, which removes unfinished files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        emit({"type": "result", "outputs": api.run(name, options, Feedback(emit))})
    except ParcelCropError as error:
        details = {"code": error.code, "arguments": error.arguments}
        emit({"type": "error", "message": str(error), **details})
        return 1
    except KeyboardInterrupt:
        emit({"type": "error", "message": "Stopped. Earlier outputs are as they were."})
        return 130
    return 0
