"""Choosing a series' variables, and computing those that it lacks from its bands."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import ParcelCropError, listing
from ..imagery.sensors import is_radar
from ..imagery.variables import variable
from .curves import Curves, Mask
from .radar import with_level_radar
from .table import ORBIT, Series, variable_of


def require_observations(series: Series) -> None:
    if not len(series.date):
        raise ParcelCropError("no_observations")


def measured(series: Series) -> list[str]:
    """The columns that hold some observation, with NDVI and then B08 first."""
    names = [n for n in series.values if variable_of(n)[1] != "se" and n != ORBIT]
    first = [series.variables.get(name) for name in ("NDVI", "B08", *series.variables)]
    names.sort(key=lambda name: first.index(name) if name in first else len(first))
    return [name for name in names if _has_values(series.values[name])]


def obtainable(series: Series, names: Sequence[str]) -> list[str]:
    """Those of these variables that the series holds, or holds the bands for."""
    held = _central_values(series)
    return [n for n in names if n in held or ((known := variable(n)) and known.needs(held))]


def widespread(series: Series) -> list[str]:
    """The variables that at least 95% of the observed parcels have."""
    seen = np.count_nonzero(np.diff(series.starts))
    return [
        n for n, v in _central_values(series).items() if holders(series, v).sum() >= 0.95 * seen
    ]


def holders(series: Series, values: Curves) -> Mask:
    """Return, for each parcel, whether it has some value in this column."""
    gaps = np.bincount(series.parcel[np.isnan(values)], minlength=len(series))
    return np.diff(series.starts) > gaps


def with_variables(series: Series, names: Sequence[str] | None, every: bool = False) -> Series:
    """The series with just these variables or columns, an index being computed from its bands.

    Without names: NDVI if it can be had, else the first variable; with `every`, the others too.
    """
    require_observations(series)
    if not names or any(is_radar(variable_of(name)[0]) for name in names):
        series = with_level_radar(series)
    if not names:
        usual = [*obtainable(series, ["NDVI"]), *_central_values(series)] or measured(series)
        names = usual[: None if every else 1]
    return replace(
        series, values=dict(_find_or_compute(series, name) for name in dict.fromkeys(names))
    )


def _central_values(series: Series) -> dict[str, Curves]:
    columns = {name: series.central(name) for name in series.variables}
    return {name: values for name, values in columns.items() if _has_values(values)}


def _has_values(values: Curves) -> bool:
    return not (np.isnan(values[:1000]).all() and np.isnan(values).all())


def _find_or_compute(series: Series, name: str) -> tuple[str, Curves]:
    """The usual spelling of a variable or column, and its values."""
    wanted, statistic = variable_of(name)
    held = _central_values(series)
    if statistic:
        for column in measured(series):
            if variable_of(column) == (wanted, statistic):
                return f"{wanted}_{statistic}", series.values[column]
    elif wanted in held:
        return wanted, held[wanted]
    elif (known := variable(wanted)) and known.needs(held):
        values = known.compute(held)
        if _has_values(values):
            return known.name, values
    raise ParcelCropError("variable_not_computable", name=name, held=listing(measured(series), 20))
