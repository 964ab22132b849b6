"""Bands, spectral indices and users' formulas, as functions of reflectance."""

import ast
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..errors import ParcelCropError
from ..terms.indices import INDICES
from .names import spectral_band
from .sensors import SENTINEL_1, SENTINEL_2

MAX_FORMULA = 500  # characters
MAX_DEPTH = 60  # nested operations
ZERO = 1e-6  # a divisor this small is float32's rounding of zero: reflectance steps by 1e-4

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_FUNCTIONS = {"abs": 1, "sqrt": 1, "log": 1, "exp": 1, "min": 2, "max": 2}
_STEPS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda top, bottom: _divide(top, bottom, np.abs(bottom) < ZERO),
    "ratio": lambda top, bottom: _divide(top, bottom, bottom < ZERO),
    "^": np.power,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log": np.log,
    "exp": np.exp,
    "min": np.minimum,
    "max": np.maximum,
}


@dataclass(frozen=True)
class Variable:
    """A band, an index or a formula.

    `bands` are the bands behind it. `limits` is its physical range, None for a user's formula.
    `tree` is None for a plain band, else a number, a Variable or a tuple (step, *operands).
    """

    name: str
    bands: tuple[str, ...]
    formula: str
    limits: tuple[float, float] | None = None
    tree: Any = None

    def needs(self, available: Collection[str]) -> tuple[str, ...] | None:
        """The layers to read among `available`, a ready-made one first; None if one is absent."""
        if self.name in available:
            return (self.name,)
        if self.tree is None:
            return None
        parts = [leaf.needs(available) for leaf in _leaves(self.tree)]
        if None in parts:
            return None
        return tuple(sorted({name for part in parts for name in part or ()}))

    def compute(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """Evaluate on float32 reflectance arrays of one shape; NaN where there is no value.

        Once the offset is removed, reflectance can be slightly negative. An index is then held
        to its limits, and has no value where its divisor is not positive.
        """
        if self.tree is None or self.name in values:
            return values[self.name]
        with np.errstate(all="ignore"):
            result = np.asarray(_evaluate(self.tree, values), np.float32)
        if self.limits:
            return np.clip(result, *self.limits, out=result)
        return np.where(np.isfinite(result), result, np.float32("nan"))


@cache
def variable(name: str) -> Variable | None:
    """The band or built-in index of that name in any spelling (B4, red, ndvi), or None."""
    name = name.strip().upper()
    if band := spectral_band(name):
        return Variable(band, (band,), band, SENTINEL_2.limits)
    if name in SENTINEL_1.bands:
        return Variable(name, (name,), name, SENTINEL_1.limits)
    if name in SENTINEL_1.indices:  # A ratio of powers is a difference in dB.
        return Variable(name, SENTINEL_1.bands, "VH - VV", None, _parse("VH - VV", {}))
    if name not in INDICES:
        return None
    formula, limit = INDICES[name]
    _, top, bottom = _parse(formula, {})
    tree = ("ratio", top, bottom)
    return Variable(name, _bands(tree), formula, (-limit, limit), tree)


def parse_variables(names: Iterable[str], formulas: str | None = None) -> list[Variable]:
    """Resolve names, then formulas written `NAME = expression` and separated by semicolons.

    A formula may also stand among the names, and may use the formulas before it.
    """
    names = [name.strip() for name in names]
    own: dict[str, Variable] = {}
    written = [name for name in names if "=" in name] + re.split(r"[;\n]", formulas or "")
    for text in filter(str.strip, written):
        defined = _define(text.strip(), own)
        own[defined.name] = defined
    chosen = []
    for name in filter(None, (name.partition("=")[0].strip() for name in names)):
        found = own.get(name.upper()) or variable(name)
        if found is None:
            raise _unknown(name)
        chosen.append(found)
    result = list({each.name: each for each in [*chosen, *own.values()]}.values())
    if not result:
        raise ParcelCropError("no_variable_chosen")
    return result


def _unknown(name: str) -> ParcelCropError:
    if name.upper() == "NDWI":
        choices = [f"{key}, {INDICES[key][0]}" for key in ("NDWI_GREEN", "NDWI_SWIR")]
        return ParcelCropError("ambiguous_ndwi", choices=", or ".join(choices))
    known = ", ".join([*SENTINEL_2.bands, *INDICES])
    return ParcelCropError("unknown_variable", name=name, known=known)


def _define(text: str, own: Mapping[str, Variable]) -> Variable:
    if len(text) > MAX_FORMULA:
        raise ParcelCropError(
            "formula_too_long", start=text[:30], count=len(text), limit=MAX_FORMULA
        )
    name, _, formula = (part.strip() for part in text.partition("="))
    if "=" not in text:
        name, formula = "CUSTOM", text
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise ParcelCropError("formula_name", name=name)
    name = name.upper()
    if name in own or variable(name):
        raise ParcelCropError("formula_name_taken", name=name, formula=formula)
    tree = _parse(formula, own)
    if not _bands(tree):
        raise ParcelCropError("formula_without_band", formula=formula)
    if _size(tree) > MAX_FORMULA:
        raise ParcelCropError("formula_too_many_steps", name=name, limit=MAX_FORMULA)
    return Variable(name, _bands(tree), formula, None, tree)


def _parse(formula: str, own: Mapping[str, Variable]) -> Any:
    """Turn text into a tree of the steps above. Nothing is compiled or run as Python."""
    refusal = ParcelCropError(
        "formula_unreadable", formula=formula, functions=", ".join(_FUNCTIONS)
    )

    def convert(node: ast.expr, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ParcelCropError("formula_too_deep", formula=formula, limit=MAX_DEPTH)
        match node:
            case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
                return float(number)
            case ast.Name(id=name):
                if found := own.get(name.upper()) or variable(name):
                    return found
                raise ParcelCropError("formula_error", formula=formula, error=_unknown(name))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return (
                    "*",
                    -1.0 if isinstance(sign, ast.USub) else 1.0,
                    convert(operand, depth + 1),
                )
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return (_OPERATORS[type(op)], convert(left, depth + 1), convert(right, depth + 1))
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                if _FUNCTIONS.get(name.lower()) == len(args):
                    return (name.lower(), *(convert(arg, depth + 1) for arg in args))
        raise refusal

    try:
        with warnings.catch_warnings(action="ignore"):
            return convert(ast.parse(formula.replace("^", "**"), mode="eval").body, 0)
    except (SyntaxError, ValueError, OverflowError, MemoryError, RecursionError):
        raise refusal from None


def _leaves(tree: Any) -> list[Variable]:
    if isinstance(tree, tuple):
        return [leaf for operand in tree[1:] for leaf in _leaves(operand)]
    return [tree] if isinstance(tree, Variable) else []


def _bands(tree: Any) -> tuple[str, ...]:
    return tuple(sorted({band for leaf in _leaves(tree) for band in leaf.bands}))


def _size(tree: Any) -> int:
    if isinstance(tree, tuple):
        return 1 + sum(map(_size, tree[1:]))
    return 1 + _size(tree.tree) if isinstance(tree, Variable) and tree.tree else 0


def _divide(top: Any, bottom: Any, undefined: Any) -> np.ndarray:
    result = np.asarray(top / bottom)
    if undefined.any():
        np.copyto(result, np.nan, where=undefined)
    return result


def _evaluate(tree: Any, values: Mapping[str, np.ndarray]) -> Any:
    if isinstance(tree, tuple):
        return _STEPS[tree[0]](*(_evaluate(operand, values) for operand in tree[1:]))
    return tree.compute(values) if isinstance(tree, Variable) else np.float32(tree)


def index_of(name: str, **bands: np.ndarray) -> np.ndarray:
    """A built-in index of these bands, as in `index_of("NDVI", B04=red, B08=infrared)`."""
    return parse_variables([name])[0].compute(bands)
