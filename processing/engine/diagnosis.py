"""Explains a failed set-up. The first line gives the cause and the remedy; details follow."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...i18n import tr
from . import packages
from .interpreters import Interpreter, identify

FETCHING = ("Collecting ", "Processing ")
"""The words with which pip starts its line about each package."""


def explain_missing_pip(lines: Sequence[str], interpreter: Interpreter) -> str:
    """Say how to get pip, for a Python that has neither pip nor ensurepip."""
    if application := os.environ.get("FLATPAK_ID"):
        # Nothing can be installed inside a Flatpak, but its development runtime includes pip.
        summary = tr(
            "QGIS from Flatpak has no pip, which the set-up needs. Close QGIS, start it once with "
            "the command 'flatpak run --devel {application}', and set up the engine again. If "
            "Flatpak reports a missing runtime, add that runtime with 'flatpak install'."
        ).format(application=application)
    else:
        summary = tr(
            "{path} has no pip. Install it (python3-pip, in OSGeo4W and in most Linux "
            "distributions) and try again."
        ).format(path=interpreter.path)
    return "\n".join([summary, *lines[-8:]])


def explain_pip_failure(lines: Sequence[str], interpreter: Interpreter, wheels: Path | None) -> str:
    """Say why pip failed, judging by the lines that it printed."""
    text = "\n".join(lines).lower()
    package = text.partition("no matching distribution found for ")[2].partition("\n")[0]
    # pip words a blocked index like a missing package. The first package that we ask for exists
    # for every system, so if even that one is not found, the index is blocked.
    blocked = "from versions: none" in text and not wheels and "collecting " not in text

    def mentions(*phrases: str) -> bool:
        return any(phrase in text for phrase in phrases)

    if mentions("no space left", "not enough space", "disk quota"):
        cause = tr("The disk that holds {folder} is full: make room and try again.")
    elif mentions("permission denied", "access is denied", "[winerror 5]", "[winerror 32]"):
        cause = tr(
            "A file in {folder} could not be written, perhaps because an antivirus held it: try "
            "again, or set PARCELCROP_HOME to a folder that you own."
        )
    elif mentions("proxyerror", "proxy authentication", "socks support"):
        cause = tr(
            "The proxy could not be reached, or refused: check Settings > Options > Network, or "
            "install from a folder of wheels."
        )
    elif mentions("certificate_verify_failed", "sslerror"):
        cause = tr(
            "The download's certificate was not trusted, as happens on networks that inspect "
            "traffic: set PIP_CERT to your organisation's certificate, or install from a folder "
            "of wheels."
        )
    elif blocked or mentions(
        "connectionerror", "connection broken", "timed out", "incomplete-down"
    ):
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
        folder=packages.home(),
        wheels=wheels,
        package=package,
        python=" ".join(identify(interpreter)),
    )
    return "\n".join([summary, *[line for line in lines if not line.startswith(FETCHING)][-8:]])


def explain_refused_wheel(details: str, interpreter: Interpreter) -> str:
    """Say what to do about a Python that does not load any compiled wheel."""
    summary = tr(
        "{path} refuses to load compiled packages, so the engine was not downloaded. This is "
        "common in QGIS for macOS. Install Python 3.12 from python.org or Homebrew, and try "
        "again: the set-up will find it."
    )
    return f"{summary.format(path=interpreter.path)}\n{details}"


def explain_failed_test(details: str, interpreter: Interpreter) -> str:
    """Say what to do about packages that were installed but do not work."""
    summary = tr(
        "The packages were downloaded but do not work in {path}. On Windows, install Microsoft's "
        "latest Visual C++ Redistributable; on macOS, install Python 3.12 and libomp. Then try "
        "again."
    )
    return f"{summary.format(path=interpreter.path)}\n{details}"


def explain_file_error(error: OSError) -> str:
    """Say what to do when the folder for the packages cannot be created."""
    return tr(
        "Nothing can be written in {folder} ({error}): set PARCELCROP_HOME to a folder that you "
        "own."
    ).format(folder=packages.home(), error=error.strerror)
