"""A child process that can be read line by line and stopped at once, with its own children."""

import os
import queue
import signal
import subprocess  # nosec B404 # the engine is a separate process by design
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_POLL_SECONDS = 0.02
_GRACE_SECONDS = 1


class Cancelled(Exception):
    """The user stopped the work."""


def run(
    command: Sequence[str | Path],
    environment: Mapping[str, str],
    on_output: Callable[[str], None],
    on_error: Callable[[str], None],
    cancelled: Callable[[], bool],
) -> int:
    """Run a command to its end and return its exit code. Callbacks run on this thread."""
    process = subprocess.Popen(  # nosec B603 # a Python interpreter and our own arguments, no shell
        command,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        creationflags=_NO_WINDOW,
    )
    lines: queue.SimpleQueue[tuple[Callable[[str], None], str | None]] = queue.SimpleQueue()

    def forward(stream: IO[str], callback: Callable[[str], None]) -> None:
        with stream:
            for line in stream:
                lines.put((callback, line.rstrip("\n")))
        lines.put((callback, None))

    for pair in ((process.stdout, on_output), (process.stderr, on_error)):
        threading.Thread(target=forward, args=pair, daemon=True).start()
    try:
        # A child of the process can outlive it and keep the streams open, so the wait is limited.
        open_streams, polls_left = 2, _GRACE_SECONDS / _POLL_SECONDS
        while open_streams and polls_left > 0:
            if cancelled():
                raise Cancelled
            try:
                callback, line = lines.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                polls_left -= process.poll() is not None
                continue
            if line is None:
                open_streams -= 1
            else:
                callback(line)
        return process.wait()
    finally:
        _kill(process)
        process.wait()
        if process.stdin:
            process.stdin.close()


def _kill(process: "subprocess.Popen[str]") -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        taskkill = Path(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
        subprocess.run(  # nosec B603 # Windows' own tool, on the process that we started
            [taskkill, "/F", "/T", "/PID", str(process.pid)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            creationflags=_NO_WINDOW,
        )
        process.kill()
