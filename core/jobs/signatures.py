"""A job's declaration as the signature and the docstring of its Python function."""

import inspect

from .options import Job, Kind, Option

_PATH = "str | os.PathLike[str]"
_TYPES = {
    Kind.NAMES: "str | Sequence[str | int]",
    Kind.INTEGER: "int",
    Kind.NUMBER: "float",
    Kind.SWITCH: "bool",
    Kind.DATE: "str | datetime.date",
    Kind.AREA: f"{_PATH} | Sequence[float] | pandas.DataFrame",
    Kind.RASTERS: f"{_PATH} | Sequence[{_PATH}]",
    **dict.fromkeys((Kind.TEXT, Kind.CHOICE, Kind.FIELD), "str"),
    **dict.fromkeys(
        (Kind.PARCELS, Kind.POINTS, Kind.TABLE, Kind.FILE), f"{_PATH} | pandas.DataFrame"
    ),
}
_RETURNED = {
    Kind.LAYER_OUTPUT: (
        "geopandas.GeoDataFrame",
        "the layer, as a DataFrame if it has no geometry",
    ),
    Kind.TABLE_OUTPUT: ("pandas.DataFrame", "the table"),
}


def returned(job: type[Job]) -> tuple[str, str] | None:
    """The type and the description of the result without `output`; None if it must be written."""
    return job.returns or _RETURNED.get(next(o for o in job.options() if o.name == "output").kind)


def signature(job: type[Job]) -> inspect.Signature:
    """Every option is a keyword. Types are given as text, so that no package is imported."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    progress = inspect.Parameter(
        "progress", keyword, default=None, annotation="Callable[[float], None] | None"
    )
    result = returned(job)
    return inspect.Signature(
        [*map(_parameter, job.options()), progress],
        return_annotation=f"{result[0]} | dict[str, Any]" if result else "dict[str, Any]",
    )


def _parameter(option: Option) -> inspect.Parameter:
    takes_model = option.kind is Kind.FILE and "onnx" in option.extensions
    kind = f"{_PATH} | Model" if takes_model else _TYPES.get(option.kind, _PATH)
    default = inspect.Parameter.empty if option.required else option.default
    if option.can_be_returned:
        default = None
    annotation = f"{kind} | None" if default is None else kind
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def docstring(job: type[Job]) -> str:
    """The job's help, with its keywords and results."""
    options, result = job.options(), returned(job)
    outputs = [o.name.upper() for o in options if o.kind.is_output] + list(job.results)
    return "\n".join(
        [
            f"{job.help()}\n\nArgs:",
            *(f"    {o.name}: {o.help}" for o in options),
            "    progress: Called with the share of the work that is done, 0 to 1.",
            f"\nReturns:\n    A dict of the outputs that were made, among {', '.join(outputs)}.",
            *([f"    Without `output`, {result[1]}."] if result else []),
            "\nRaises:\n    ParcelCropError: On bad input, with its cause and remedy.",
        ]
    )
