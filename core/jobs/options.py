"""How a job and its options are declared, and how a user's values are checked."""

import dataclasses
import datetime
import inspect
import math
import os
import re
from collections.abc import Mapping
from dataclasses import MISSING, dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from ..errors import ParcelCropError

Settings = TypeVar("Settings")
Result = dict[str, Any]
"""A job's outputs by upper-case name: paths as text, lists of them, and numbers."""


class Group(Enum):
    """The toolbox's groups, in the order of the work."""

    START = "1. Start here"
    IMAGERY = "2. Imagery and parcels"
    STATISTICS = "3. Statistics per parcel"
    EXPLORE = "4. Fill gaps and explore"
    CLASSIFY = "5. Classify and check"
    MONITOR = "6. Monitor fields"
    HAND_OVER = "7. Totals and printouts"


class Kind(Enum):
    """What an option holds. The comment gives the type that a command receives."""

    TEXT = auto()  # str
    NAMES = auto()  # tuple[str, ...], typed with commas; limited to `choices` if there are any
    CHOICE = auto()  # str
    INTEGER = auto()  # int
    NUMBER = auto()  # float
    SWITCH = auto()  # bool
    DATE = auto()  # datetime.date
    FIELD = auto()  # str, a field of the layer in the option `parent`
    FILE = auto()  # Path; a Layer for a table such as a legend; from Python also a Model
    FOLDER = auto()  # Path
    RASTERS = auto()  # tuple[str, ...], anything that GDAL opens
    AREA = auto()  # Box, or a Layer of polygons
    PARCELS = auto()  # Layer, of which a QGIS user may select features
    POINTS = auto()  # Layer, likewise
    TABLE = auto()  # Layer, always read whole
    LAYER_OUTPUT = auto()  # Layer, with the parcels' geometry if they have one
    TABLE_OUTPUT = auto()  # Layer, without geometry
    FILE_OUTPUT = auto()  # Path
    FOLDER_OUTPUT = auto()  # Path

    @property
    def is_output(self) -> bool:
        return self.name.endswith("_OUTPUT")


@dataclass(frozen=True)
class Layer:
    """A vector layer or table: a file and, where it can hold several, a name in it."""

    path: Path
    name: str | None = None

    @classmethod
    def parse(cls, source: Any) -> "Layer":
        """Read `path` or QGIS's `path|layername=name`, or wrap a pandas frame."""
        if isinstance(source, Layer):
            return source
        if hasattr(source, "columns"):
            return Frame(Path(), data=source)
        path, _, name = os.fspath(source).partition("|layername=")
        return cls(Path(path).expanduser(), name or None)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def title(self) -> str:
        """The name that the layer gets when it is written."""
        return self.name or self.path.stem

    def __str__(self) -> str:
        return f"{self.path}|layername={self.name}" if self.name else str(self.path)


@dataclass(frozen=True)
class Frame(Layer):
    """A pandas or GeoPandas frame that a Python program gives in place of a file."""

    data: Any = dataclasses.field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return f"the {type(self.data).__name__}"


class MapParcels(Layer):
    """The parcels of a crop map, without the fields that its run computed."""


@dataclass(frozen=True)
class Box:
    """A rectangle on the map. Its `bounds` are west, south, east and north."""

    bounds: tuple[float, ...]
    crs: str = "EPSG:4326"

    @classmethod
    def parse(cls, value: Any) -> "Box | Layer":
        """Read four numbers in degrees, or an extent as QGIS writes it. Anything else is a layer.

        QGIS's order is west, east, south, north, followed by the CRS in brackets.
        """
        if isinstance(value, Box | Layer):
            return value
        if isinstance(value, str):
            if not (found := re.fullmatch(r"([\d\s,.eE+-]+)(?:\[(.+)\])?\s*", value, re.DOTALL)):
                return Layer.parse(value)
            numbers, crs = re.split(r"[\s,]+", found[1].strip()), found[2]
        elif isinstance(value, os.PathLike) or hasattr(value, "columns"):
            return Layer.parse(value)
        else:
            numbers, crs = value, None
        west, south, east, north = map(float, numbers)
        if crs:
            south, east = east, south
        if not (-math.inf < west < east < math.inf and -math.inf < south < north < math.inf):
            raise ValueError(value)
        return cls((west, south, east, north), crs or cls.crs)

    def __str__(self) -> str:
        return ",".join(f"{number:.10g}" for number in self.bounds)


@dataclass(frozen=True)
class Option:
    """One option: a flag, a keyword and a Processing parameter. No default means required."""

    kind: Kind
    label: str
    help: str
    default: Any = MISSING
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    extensions: tuple[str, ...] = ()  # of a FILE or FILE_OUTPUT, such as ("html",)
    parent: str = "parcels"
    advanced: bool = False
    name: str = ""

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @property
    def can_be_returned(self) -> bool:
        """Whether this is a main output that a Python program may take instead of writing it."""
        return self.name == "output" and self.kind is not Kind.FOLDER_OUTPUT

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def parse(self, value: Any) -> Any:
        """The value in the type that `Kind` documents. None and "" mean the default."""
        if value is None or (isinstance(value, str | list) and not value):
            value = None if self.required else self.default
        try:
            return None if value is None else self._convert(value)
        except (TypeError, ValueError, OverflowError):
            shown = f"'{value}'" if len(str(value)) < 200 else f"a {type(value).__name__}"
            raise ParcelCropError(
                "invalid_option",
                label=self.label,
                flag=self.flag,
                value=shown,
                expected=self._expected(),
            ) from None

    def _convert(self, value: Any) -> Any:
        match self.kind:
            case Kind.NAMES:
                parts = value.split(",") if isinstance(value, str) else value
                words = (str(part).strip() for part in parts)
                return tuple(dict.fromkeys(self._choice(word) for word in words if word))
            case Kind.CHOICE:
                return self._choice(str(value).strip())
            case Kind.INTEGER | Kind.NUMBER:
                return self._number(float(value))
            case Kind.SWITCH:
                return bool(("false", "true", "0", "1").index(str(value).lower()) % 2)
            case Kind.DATE:
                return datetime.datetime.fromisoformat(str(value)).date()
            case Kind.FILE if "onnx" in self.extensions and hasattr(value, "graph"):
                return value  # a model in memory
            case Kind.FILE if not self.extensions:  # a legend
                return Layer.parse(value)
            case Kind.FILE | Kind.FOLDER | Kind.FILE_OUTPUT | Kind.FOLDER_OUTPUT:
                return Path(value).expanduser()
            case Kind.RASTERS:
                paths = [value] if isinstance(value, str | os.PathLike) else value
                return tuple(os.fspath(path) for path in paths)
            case Kind.AREA:
                return Box.parse(value)
            case Kind.PARCELS | Kind.POINTS | Kind.TABLE:
                return Layer.parse(value)
            case Kind.LAYER_OUTPUT | Kind.TABLE_OUTPUT:
                return Layer.parse(value if isinstance(value, Layer) else os.fspath(value))
        return str(value)

    def _choice(self, word: str) -> str:
        if not self.choices:
            return word
        return self.choices[[choice.lower() for choice in self.choices].index(word.lower())]

    def _number(self, number: float) -> float:
        low = -math.inf if self.minimum is None else self.minimum
        high = math.inf if self.maximum is None else self.maximum
        whole = self.kind is Kind.INTEGER
        if not (math.isfinite(number) and low <= number <= high) or (whole and number % 1):
            raise ValueError(number)
        return int(number) if whole else number

    def _expected(self) -> str:
        if self.choices:
            return ("any of " if self.kind is Kind.NAMES else "one of ") + ", ".join(self.choices)
        expected = {
            Kind.INTEGER: "a whole number",
            Kind.NUMBER: "a number",
            Kind.SWITCH: "true or false",
            Kind.DATE: "a date such as 2024-03-31",
            Kind.NAMES: "names with commas between them",
            Kind.AREA: "west,south,east,north in degrees, or a file of polygons",
        }.get(self.kind, "a path")
        limits = (("at least", self.minimum), ("at most", self.maximum))
        return ", ".join([expected, *(f"{word} {n:g}" for word, n in limits if n is not None)])


def option(kind: Kind, label: str, help: str, default: Any = MISSING, **details: Any) -> Any:
    """A field of a job. `details` are the other attributes of `Option`."""
    declared = Option(kind, label, help, default, **details)
    return dataclasses.field(default=default, metadata={"option": declared})


@dataclass(frozen=True, kw_only=True)
class Job:
    """A job's options. A subclass's docstring is its help, of which the first line sums it up."""

    title: ClassVar[str]
    group: ClassVar[Group]
    results: ClassVar[Mapping[str, tuple[Kind, str]]] = {}
    """Outputs that are not options, such as `{"KAPPA": (Kind.NUMBER, "Kappa")}`."""

    uses_network: ClassVar[bool] = False
    """Whether the job may contact a service, and so needs QGIS's proxy and certificates."""

    returns: ClassVar[tuple[str, str] | None] = None
    """The type and the description of what Python returns without `output`, unless it is the
    layer or table that would have been written."""

    def __post_init__(self) -> None:
        for declared in self.options():
            object.__setattr__(self, declared.name, declared.parse(getattr(self, declared.name)))

    def settings(self, kind: type[Settings], **given: Any) -> Settings:
        """A library function's dataclass of settings, filled from the options of the same names."""
        names = {field.name for field in dataclasses.fields(kind)} - given.keys()  # type: ignore[arg-type]
        return kind(**{name: getattr(self, name) for name in names}, **given)

    @classmethod
    def name(cls) -> str:
        return cls.__name__.lower()

    @classmethod
    def help(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "")

    @classmethod
    def options(cls) -> list[Option]:
        """Data first, then settings, then outputs; within each, shared groups as listed."""
        owners = [*cls.__mro__[1:], cls]
        order = [name for owner in owners for name in inspect.get_annotations(owner)]
        rank = dict.fromkeys((Kind.FOLDER, Kind.RASTERS, Kind.TABLE, Kind.AREA, Kind.PARCELS), 0)
        rank |= {Kind.FIELD: 1, Kind.POINTS: 2}
        declared = [
            dataclasses.replace(field.metadata["option"], name=field.name)
            for field in dataclasses.fields(cls)
        ]

        def position(o: Option) -> tuple[int, ...]:
            kind = Kind.POINTS if o.parent == "label_points" else o.kind
            return o.kind.is_output, o.advanced, rank.get(kind, 3), order.index(o.name)

        return sorted(declared, key=position)
