"""A series as arrays of parcels by day of season, which is how it is filled and explored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..errors import ParcelCropError, listing
from ..imagery.variables import variable
from .curves import Curves, Days
from .season import LENGTH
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


def calendar(series: Series, days: NDArray[np.number]) -> NDArray[np.datetime64]:
    """Days of season as dates of the season that most parcels have."""
    origins, counts = np.unique(np.asarray(series.origin), return_counts=True)
    return origins[counts.argmax()] + np.round(days).astype("timedelta64[D]")


def measured(series: Series) -> list[str]:
    """The columns that hold some observation, those that say most about a crop first."""
    names = [n for n in series.values if variable_of(n)[1] != "se"]
    first = [series.variables.get(name) for name in ("NDVI", "B08", *series.variables)]
    names.sort(key=lambda name: first.index(name) if name in first else len(first))
    return [name for name in names if not np.isnan(series.values[name]).all()]


def with_variables(series: Series, names: Sequence[str] | None, every: bool = False) -> Series:
    """The series with just these variables or columns, an index being computed from its bands.

    Without names: NDVI if it can be had, else the first variable; with `every`, the others too.
    """
    require_observations(series)
    held = measured(series)
    central = {name: column for name, column in series.variables.items() if column in held}

    def find(name: str) -> tuple[str, Curves] | None:
        wanted, statistic = variable_of(name)
        if statistic:
            found = [column for column in held if variable_of(column) == (wanted, statistic)]
            return (f"{wanted}_{statistic}", series.values[found[0]]) if found else None
        known = variable(wanted)
        wanted = wanted if wanted in central or not known else known.name
        if wanted in central:
            return wanted, series.central(wanted)
        if known and (needs := known.needs(central)):
            values = known.compute({need: series.central(need) for need in needs})
            return None if np.isnan(values).all() else (wanted, values)
        return None

    if not names:
        usual = ["NDVI"] * bool(find("NDVI")) + sorted(
            central, key=lambda n: held.index(central[n])
        )
        names = (usual or held)[: None if every else 1]
    values = {}
    for name in dict.fromkeys(names):
        if not (found := find(name)):
            raise ParcelCropError(
                f"The series has no {name}, nor the bands to compute it. It has "
                f"{listing(held, 20)}: choose among these, or extract it again with {name}."
            )
        values[found[0]] = found[1]
    return replace(series, values=values)


def interpolation(days: Days, wanted: NDArray[np.number]) -> Curves:
    """[days, wanted]: times this, complete curves give their straight lines on the wanted days."""
    return np.array([np.interp(wanted, days, one) for one in np.eye(len(days))], np.float32)
