"""The text of `__init__.pyi`, which shows editors and type checkers the jobs' signatures."""

import inspect

from parcelcrop.core import jobs
from parcelcrop.core.jobs.signatures import returned, signature

_HEADER = """\
# Written by `make docs` from core/jobs/. Edit the declarations there, not this file.
# ruff: noqa: E501
# fmt: off
import datetime
import os
from collections.abc import Callable, Sequence
from typing import Any, overload

import geopandas
import pandas

from .core.errors import ParcelCropError as ParcelCropError
from .core.learn.model import Model as Model
from .core.learn.model import load_model as load_model
from .core.library import embed as embed
from .core.library import read_layer as read_layer

"""
_WRITTEN = "dict[str, Any]"


def text() -> str:
    return _HEADER + "".join(map(_function, jobs.names()))


def _function(name: str) -> str:
    """A job that can return its result has two forms: with `output`, and without it."""
    job = jobs.declaration(name)
    options = {key: _option(each) for key, each in signature(job).parameters.items()}
    summary = " ".join(job.help().split("\n\n")[0].split())

    def form(output: str, result: str) -> str:
        listed = ", ".join((options | {"output": output}).values())
        return f'def {name}(*, {listed}) -> {result}:\n    """{summary}"""\n'

    written = "output: str | os.PathLike[str]"
    if not (result := returned(job)):
        return form(options["output"], _WRITTEN)
    return (
        f"@overload\n{form(written, _WRITTEN)}@overload\n{form('output: None = None', result[0])}"
    )


def _option(parameter: inspect.Parameter) -> str:
    default = "" if parameter.default is parameter.empty else " = ..."
    return f"{parameter.name}: {parameter.annotation}{default}"
