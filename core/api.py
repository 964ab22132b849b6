"""Running a job: the one way in for the command line, QGIS and Python."""

import dataclasses
import importlib
import logging
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from . import jobs
from .errors import ParcelCropError, listing
from .feedback import Event, Feedback
from .jobs.options import Job, MapParcels, Result
from .jobs.paths import check_paths
from .jobs.records import as_series, with_name
from .jobs.refine import Refine
from .jobs.shared import OptionalParcelOptions, SeriesOptions
from .jobs.signatures import docstring, signature

_log = logging.getLogger("parcelcrop")


def run(
    name: str, options: Mapping[str, Any], feedback: Feedback, in_memory: bool = False
) -> Result:
    """Check the options and the paths, then run the job.

    With `in_memory`, the option `output` may be left out. The result then holds the job's main
    result itself under OUTPUT, instead of the place where it was written.
    """
    declaration = jobs.declaration(name)
    known = {option.name: option for option in declaration.options()}
    if unknown := set(options) - set(known):
        raise ParcelCropError(
            "unknown_option", job=name, unknown=listing(sorted(unknown)), known=", ".join(known)
        )
    for key, option in known.items():
        optional = not option.required or (in_memory and option.can_be_returned)
        if not optional and option.parse(options.get(key)) is None:
            raise ParcelCropError("missing_option", label=option.label, flag=option.flag)
    job = declaration(**{key: options.get(key) for key in known})
    try:
        job = _resolve_crop_map(job)
        check_paths(job)
        command = importlib.import_module(f".commands.{name}", __package__)
        result: Result = command.run(job, feedback)
    except MemoryError:
        raise ParcelCropError("out_of_memory") from None
    except OSError as error:
        raise ParcelCropError("file_error", error=error) from error
    feedback.progress(1)
    return result


def _resolve_crop_map(job: Job) -> Job:
    """A crop map that is given as the series stands for its series, and for its parcels too."""
    if isinstance(job, Refine) and job.parcels and as_series(job.parcels) != job.parcels:
        parcels = MapParcels(**vars(with_name(job.parcels)))
        job = dataclasses.replace(job, series=job.series or job.parcels, parcels=parcels)
    if not isinstance(job, SeriesOptions):
        return job
    if job.series is None:
        raise ParcelCropError("no_series_to_refine")
    if (series := as_series(job.series)) == job.series:
        return job
    inputs: dict[str, Any] = {"series": series}
    if isinstance(job, OptionalParcelOptions) and job.parcels is None:
        inputs["parcels"] = MapParcels(**vars(with_name(job.series)))
    return dataclasses.replace(job, **inputs)


@cache
def function(name: str) -> Callable[..., Any]:
    """The job as a documented Python function. Its messages go to the logger `parcelcrop`."""

    def call(*, progress: Callable[[float], None] | None = None, **options: Any) -> Any:
        result = run(name, options, logged(progress), in_memory=True)
        return result if options.get("output") else result["OUTPUT"]

    declaration = jobs.declaration(name)
    call.__signature__ = signature(declaration)  # type: ignore[attr-defined]
    call.__name__ = call.__qualname__ = name
    call.__doc__ = docstring(declaration)
    return call


def logged(progress: Callable[[float], None] | None = None) -> Feedback:
    """Feedback that sends messages to the logger `parcelcrop`."""

    def emit(event: Event) -> None:
        if event["type"] != "progress":
            _log.log(logging.getLevelNamesMapping()[event["type"].upper()], event["message"])
        elif progress:
            progress(event["fraction"])

    return Feedback(emit)
