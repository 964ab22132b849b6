"""Timing whole processes, for all the benchmarks."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = Path(os.environ.get("PARCELCROP_BENCH", ROOT / ".env" / "bench"))
QGIS = ROOT / ".env" / "qgis-3.44"
WORK.mkdir(parents=True, exist_ok=True)

# A child's peak memory starts at its parent's, so a small process stands between the two.
_TIMER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Timing:
    """Seconds of wall and CPU time, and peak resident memory."""

    wall: float
    cpu: float
    peak_mb: float


def parcelcrop(*arguments: object) -> list[str]:
    """The command line of one of our jobs."""
    return [sys.executable, "-P", "-m", "parcelcrop", *map(str, arguments)]


def measure(command: Sequence[object], env: Mapping[str, str] | None = None) -> Timing:
    """Run a command to its end, with an empty cache unless `env` names one."""
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        figures = Path(folder, "figures")
        done = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _TIMER, figures, *map(str, command)],
            env={**os.environ, "PARCELCROP_CACHE": folder, **(env or {})},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"{command[:5]} failed:\n{done.stderr[-2000:]}")
        wall, cpu, peak = map(float, figures.read_text().split())
    return Timing(wall, cpu, peak / 1024)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (
            f"{cell:.3g}"
            if isinstance(cell, float) and abs(cell) < 100
            else f"{cell:,.0f}"
            if isinstance(cell, float)
            else str(cell)
            for cell in row
        )
        print(f"| {' | '.join(cells)} |", flush=True)
