"""Write requirements/*.txt from pyproject.toml, or check that they resolve for every user.

python tools/pins.py write [--upgrade]
python tools/pins.py check
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
INTEL_MAC = "x86_64-apple-darwin"
PLATFORMS = (
    "x86_64-pc-windows-msvc",
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    INTEL_MAC,
)
# What each file pins. torch.txt is one line, kept by hand: its needs differ with each build.
SOURCES = {
    "engine": ["pyproject.toml"],
    "dask": ["pyproject.toml", "--extra=dask", "--constraint=requirements/engine.txt"],
    "dev": ["--group=dev", "-crequirements/engine.txt", "-crequirements/dask.txt"],
}


def resolve(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-I", "-m", "uv", "pip", "compile", "--only-binary=:all:"]
    return subprocess.run(
        [*command, "--no-header", "--no-annotate", *arguments],
        cwd=ROOT,
        env={**os.environ, "MACOSX_DEPLOYMENT_TARGET": "15.0"},
        capture_output=True,
        text=True,
    )


def write(upgrade: bool) -> int:
    earlier: list[str] = []
    for name, sources in SOURCES.items():
        path = ROOT / "requirements" / f"{name}.txt"
        options = ["--universal", f"--python-version={PYTHONS[0]}", f"--output-file={path}"]
        done = resolve(*sources, *options, *["--upgrade"] * upgrade)
        if done.returncode:
            sys.exit(done.stderr)
        pins = [line for line in done.stdout.splitlines() if line not in earlier]
        path.write_text("\n".join(["# Written by `make pins`.", *pins, ""]))
        earlier += pins
    return 0


def problem(platform: str, python: str) -> str:
    """Why the pins cannot be installed there from wheels alone; empty if they can."""
    files = ("requirements/engine.txt", "requirements/dask.txt")
    target = [f"--python-platform={platform}", f"--python-version={python}"]
    done = resolve(*files, *target)
    if done.returncode:
        return done.stderr
    pinned = {pin.split()[0] for file in files for pin in (ROOT / file).read_text().splitlines()}
    if loose := set(done.stdout.split()) - pinned:
        return f"needs {', '.join(sorted(loose))}, which no file pins"
    if platform == INTEL_MAC:  # PyTorch has left these
        return ""
    torch = resolve("requirements/torch.txt", "--no-deps", *target)
    return torch.stderr if torch.returncode else ""


def check() -> int:
    targets = [(platform, python) for platform in PLATFORMS for python in PYTHONS]
    targets.remove((INTEL_MAC, "3.14"))  # onnxruntime left Intel Macs before it
    with ThreadPoolExecutor(6) as pool:
        problems = list(pool.map(lambda target: problem(*target), targets))
    for target, found in zip(targets, problems, strict=True):
        print(*target, found or "resolves")
    return any(problems)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("write", "check"))
    parser.add_argument("--upgrade", action="store_true", help="move to the newest releases")
    arguments = parser.parse_args()
    sys.exit(write(arguments.upgrade) if arguments.action == "write" else check())
