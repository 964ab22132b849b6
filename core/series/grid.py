"""A series as arrays of parcels by day of season, which is how it is filled and explored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..errors import ParcelCropError, listing
from ..imagery.variables import variable
from ..terms.season import LENGTH
from .curves import Curves, Days, Mask
from .table import Series, variable_of

MOST_CELLS = 1_000_000_000  # parcels x dates x columns, 4 GB


def require_observations(series: Series) -> None:
    if not len(series.date):
        raise ParcelCropError(
            "No parcel of the series has an observation: check the field status in the series "
            "table, and that the parcels lie on the imagery."
        )


def days_of(series: Series) -> Days:
    """The rising days of season on which some parcel has a row."""
    return np.flatnonzero(np.bincount(series.day, minlength=LENGTH))


def as_cube(series: Series, columns: Sequence[str], days: Days) -> Curves:
    """[columns, parcels, days] with NaN in the gaps. `days` must hold all those of the series."""
    if (cells := len(columns) * len(series) * len(days)) > MOST_CELLS:
        raise ParcelCropError(
            f"{len(series):,} parcels, {len(days)} dates and {len(columns)} columns make "
            f"{cells:,} values, and the limit is {MOST_CELLS:,}: run on part of the parcels."
        )
    cube = np.full((len(columns), len(series), len(days)), np.nan, np.float32)
    cell = cells_of(series, days)
    for values, column in zip(cube, columns, strict=True):
        values.reshape(-1)[cell] = series.values[column]
    return cube


def cells_of(series: Series, days: Days) -> NDArray[np.intp]:
    """(rows,) where each row lies in a flattened [parcels, days] array."""
    place = np.searchsorted(days, np.arange(LENGTH))
    return series.parcel * np.intp(len(days)) + place.take(series.day)


def calendar(series: Series, days: Days) -> NDArray[np.datetime64]:
    """Days of season as dates of the season that most parcels have."""
    origins, counts = np.unique(np.asarray(series.origin), return_counts=True)
    return origins[counts.argmax()] + days.astype("timedelta64[D]")


def measured(series: Series) -> list[str]:
    """The columns that hold some observation, those that say most about a crop first."""
    names = [n for n in series.values if variable_of(n)[1] != "se"]
    first = [series.variables.get(name) for name in ("NDVI", "B08", *series.variables)]
    names.sort(key=lambda name: first.index(name) if name in first else len(first))
    return [name for name in names if _has_values(series.values[name])]


def obtainable(series: Series, names: Sequence[str]) -> list[str]:
    """Those of these variables that the series holds, or holds the bands for."""
    held = _central(series)
    return [n for n in names if n in held or ((known := variable(n)) and known.needs(held))]


def widespread(series: Series) -> list[str]:
    """The variables, without any that over a twentieth of the parcels seen lack altogether."""
    seen = np.count_nonzero(np.diff(series.starts))
    return [n for n, v in _central(series).items() if holders(series, v).sum() >= 0.95 * seen]


def holders(series: Series, values: Curves) -> Mask:
    """(parcels,) which have some value in this column."""
    gaps = np.bincount(series.parcel[np.isnan(values)], minlength=len(series))
    return np.diff(series.starts) > gaps


def with_variables(series: Series, names: Sequence[str] | None, every: bool = False) -> Series:
    """The series with just these variables or columns, an index being computed from its bands.

    Without names: NDVI if it can be had, else the first variable; with `every`, the others too.
    """
    require_observations(series)
    if not names:
        usual = [*obtainable(series, ["NDVI"]), *_central(series)] or measured(series)
        names = usual[: None if every else 1]
    return replace(series, values=dict(_column(series, name) for name in dict.fromkeys(names)))


def _central(series: Series) -> dict[str, Curves]:
    columns = {name: series.central(name) for name in series.variables}
    return {name: values for name, values in columns.items() if _has_values(values)}


def _has_values(values: Curves) -> bool:
    return not (np.isnan(values[:1000]).all() and np.isnan(values).all())


def _column(series: Series, name: str) -> tuple[str, Curves]:
    """The usual spelling of a variable or column, and its values."""
    wanted, statistic = variable_of(name)
    held = _central(series)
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
    raise ParcelCropError(
        f"The series has no {name}, nor the bands to compute it. It has "
        f"{listing(measured(series), 20)}: choose among these, or extract it again with {name}."
    )


def interpolation(days: Days, wanted: Days) -> Curves:
    """[days, wanted]: times this, complete curves give their straight lines on the wanted days."""
    return np.array([np.interp(wanted, days, one) for one in np.eye(len(days))], np.float32)
