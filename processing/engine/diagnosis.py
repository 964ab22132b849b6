"""A failed set-up in plain words: a first line with cause and remedy, then the details."""

from collections.abc import Sequence
from pathlib import Path

from ...i18n import tr
from . import packages
from .interpreters import Interpreter, identify

FETCHING = ("Collecting ", "Processing ")
"""How pip announces each package."""


def lacks_pip(lines: Sequence[str]) -> bool:
    return any("No module named pip" in line for line in lines)


def of_pip(lines: Sequence[str], interpreter: Interpreter, wheels: Path | None) -> str:
    """Why pip failed, from what it printed."""
    text = "\n".join(lines).lower()
    package = text.partition("no matching distribution found for ")[2].partition("\n")[0]
    # pip does not tell a refusal from an absence, but the first pin exists for every system.
    shut_out = "from versions: none" in text and not wheels and "collecting " not in text

    def said(*signs: str) -> bool:
        return any(sign in text for sign in signs)

    if lacks_pip(lines):
        cause = tr(
            "{path} has no pip. Install it (python3-pip, in OSGeo4W and in most Linux "
            "distributions) and try again."
        )
    elif said("no space left", "not enough space", "disk quota"):
        cause = tr("The disk that holds {folder} is full: make room and try again.")
    elif said("permission denied", "access is denied", "[winerror 5]", "[winerror 32]"):
        cause = tr(
            "A file in {folder} could not be written, perhaps because an antivirus held it: try "
            "again, or set PARCELCROP_HOME to a folder that you own."
        )
    elif said("proxyerror", "proxy authentication", "socks support"):
        cause = tr(
            "The proxy could not be reached, or refused: check Settings > Options > Network, or "
            "install from a folder of wheels."
        )
    elif said("certificate_verify_failed", "sslerror"):
        cause = tr(
            "The download's certificate was not trusted, as happens on networks that inspect "
            "traffic: set PIP_CERT to your organisation's certificate, or install from a folder "
            "of wheels."
        )
    elif shut_out or said("connectionerror", "connection broken", "timed out", "incomplete-down"):
        cause = tr(
            "The packages could not be downloaded: check the internet connection and the proxy "
            "in Settings > Options > Network, or install from a folder of wheels."
        )
    elif package and wheels:
        cause = tr("{wheels} has no wheel of {package} for Python {python}: add it and try again.")
    elif package:
        cause = tr(
            "{package} is not offered for Python {python} on this system. Update the system, or "
            "name a Python that has the packages."
        )
    else:
        cause = tr("The packages could not be installed: try again, or use a folder of wheels.")
    summary = cause.format(
        path=interpreter.path,
        folder=packages.home(),
        wheels=wheels,
        package=package,
        python=" ".join(identify(interpreter)),
    )
    return "\n".join([summary, *[line for line in lines if not line.startswith(FETCHING)][-8:]])


def of_test(details: str, interpreter: Interpreter) -> str:
    """Why packages that were installed do not work."""
    summary = tr(
        "The packages were downloaded but do not work in {path}. On Windows, install Microsoft's "
        "latest Visual C++ Redistributable; on macOS, install Python 3.12 and libomp. Then try "
        "again."
    )
    return f"{summary.format(path=interpreter.path)}\n{details}"


def of_files(error: OSError) -> str:
    """Why the packages' folder could not be made."""
    return tr(
        "Nothing can be written in {folder} ({error}): set PARCELCROP_HOME to a folder that you "
        "own."
    ).format(folder=packages.home(), error=error.strerror)
