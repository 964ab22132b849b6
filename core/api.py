"""Running a job: the one way in for the command line, QGIS and Python."""

import dataclasses
import importlib
import inspect
import logging
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from . import jobs
from .errors import ParcelCropError, listing
from .feedback import Event, Feedback
from .jobs.options import Result
from .jobs.shared import SeriesOptions

_log = logging.getLogger("parcelcrop")


def run(name: str, options: Mapping[str, Any], feedback: Feedback) -> Result:
    """Check the options and the paths, then run the job."""
    from .jobs.paths import check_paths
    from .jobs.records import as_series

    declaration = jobs.declaration(name)
    known = [option.name for option in declaration.options()]
    if unknown := set(options) - set(known):
        raise ParcelCropError(
            f"{name} has no option {listing(sorted(unknown))}: it takes {', '.join(known)}."
        )
    job = declaration(**{key: options.get(key) for key in known})
    try:
        if isinstance(job, SeriesOptions):
            job = dataclasses.replace(job, series=as_series(job.series))
        check_paths(job)
        command = importlib.import_module(f".commands.{name}", __package__)
        result: Result = command.run(job, feedback)
    except MemoryError:
        raise ParcelCropError(
            "The computer ran out of memory: close other programs, or run on fewer parcels."
        ) from None
    except OSError as error:
        raise ParcelCropError(
            f"A file could not be read or written ({error}). Check that the disk has room, and "
            "that no other program has the file open."
        ) from error
    feedback.progress(1)
    return result


@cache
def function(name: str) -> Callable[..., Result]:
    """The job as a documented Python function. Its messages go to the logger `parcelcrop`."""
    declaration = jobs.declaration(name)

    def call(*, progress: Callable[[float], None] | None = None, **options: Any) -> Result:
        def emit(event: Event) -> None:
            if event["type"] != "progress":
                _log.log(logging.getLevelNamesMapping()[event["type"].upper()], event["message"])
            elif progress:
                progress(event["fraction"])

        return run(name, options, Feedback(emit))

    options = declaration.options()
    keyword, empty = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.empty
    defaults = {o.name: empty if o.required else o.default for o in options} | {"progress": None}
    call.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter(key, keyword, default=value) for key, value in defaults.items()]
    )
    call.__name__ = call.__qualname__ = name
    outputs = [o.name.upper() for o in options if o.kind.is_output] + list(declaration.results)
    call.__doc__ = "\n".join(
        [
            f"{declaration.help()}\n\nArgs:",
            *(f"    {o.name}: {o.help}" for o in options),
            "    progress: Called with the share of the work that is done, 0 to 1.",
            f"\nReturns:\n    A dict of the outputs that were made, among {', '.join(outputs)}.",
            "\nRaises:\n    ParcelCropError: On bad input, with its cause and remedy.",
        ]
    )
    return call
