"""The declaration of every job, in standard-library code that QGIS can import.

A module here declares the job of its name, and `core/commands/<name>.py` runs it.
"""

import importlib
import pkgutil
from functools import cache

from .. import commands
from .options import Job


@cache
def names() -> tuple[str, ...]:
    """The names of all jobs, in alphabetical order."""
    modules = pkgutil.iter_modules(commands.__path__)
    return tuple(module.name for module in modules if not module.name.startswith("_"))


def declaration(name: str) -> type[Job]:
    """The job of that name."""
    job: type[Job] = getattr(importlib.import_module(f"{__name__}.{name}"), name.capitalize())
    return job
