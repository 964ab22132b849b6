"""Fill a series, so that every parcel has every date of its season."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..series.curves import Curves, Mask
from ..series.grid import as_cube, cells_of, days_of
from ..series.radar import with_level_radar
from ..series.table import Series, variable_of
from ..series.variables import measured, require_observations
from ..terms.season import LENGTH
from .filling import Filling, fill, standard_errors


def impute(
    series: Series,
    filling: Filling,
    *,
    step: int | None = None,
    steps_only: bool = False,
    smooth: float = 0,
    feedback: Feedback,
) -> Series:
    """The filled series. What an earlier run filled is filled again from the observations.

    With `step`, a date is filled every so many days instead of the dates of the images, and
    `steps_only` leaves out the observations between them. `smooth` is as in `fill`. A value that
    was filled in an otherwise observed row is marked in a column `<column>_filled`.
    """
    if steps_only and not step:
        raise ParcelCropError("steps_need_step")
    require_observations(series.observed())
    origins, season = np.unique(np.asarray(series.origin), return_inverse=True)
    wanted = _wanted_days(series, origins, season, step)
    series = with_level_radar(series.observed())
    days = np.union1d(days_of(series), np.flatnonzero(wanted.any(axis=0)))
    columns = measured(series)
    cube = as_cube(series, columns, days)
    feedback.progress(0)

    cell = cells_of(series, days)
    observed = np.zeros(cube.shape[1:], bool)
    observed.reshape(-1)[cell] = True
    kept = wanted[:, days][season] & observed.any(axis=1, keepdims=True)
    kept |= observed & (not steps_only)
    rows = slice(None) if kept.all() else kept.reshape(-1)
    pixels = None
    if series.pixels is not None:
        pixels = np.full(kept.size, np.nan, np.float32)
        pixels[cell] = series.pixels
    names = [name for name in series.values if variable_of(name)[1] != "se"]
    central = {name: c for name, c in series.variables.items() if c in columns}
    series = replace(series.rows(np.zeros(0, int)), values={})  # This frees their memory.
    del cell

    holes = {}
    for column, values in zip(columns, cube, strict=True):
        gaps = np.isnan(values)
        if (hole := observed & gaps & ~gaps.all(axis=1, keepdims=True)).any():
            holes[column] = hole
    errors, uncertain = {}, central if filling.method == "gmm" else {}
    shares = np.linspace(0, 0.7, len(uncertain) + 1)  # of the progress
    for (name, column), share in zip(uncertain.items(), pairwise(shares), strict=True):
        values = cube[columns.index(column)]
        errors[f"{name}_se"] = standard_errors(values, days, filling.seed, feedback.part(*share))
    fill(cube, days, columns, filling, feedback.part(shares[-1], 1), smooth)
    filled = dict(zip(columns, cube, strict=True))
    _keep_extremes_ordered(filled, central, ~observed | bool(smooth), holes)

    empty = {name: np.full(kept.shape, np.nan, np.float32) for name in names if name not in filled}
    arrays = {name: (filled | empty)[name] for name in names} | errors
    arrays |= {f"{column}_filled": hole for column, hole in holes.items()}
    return replace(
        series,
        parcel=np.repeat(np.arange(len(kept), dtype=np.int32), kept.sum(axis=1)),
        date=(origins[season, None] + days.astype("timedelta64[D]")).reshape(-1)[rows],
        values={name: _packed(array, rows) for name, array in arrays.items()},
        pixels=None if pixels is None else pixels[rows],
        filled=~observed.reshape(-1)[rows],
    )


def _wanted_days(series: Series, origins: np.ndarray, season: np.ndarray, step: int | None) -> Mask:
    """[seasons, days of season] the days that each season's parcels are to have."""
    wanted = np.zeros((len(origins), LENGTH), bool)
    wanted[season.astype(np.int16).take(series.parcel), series.day] = True
    for days, origin in zip(wanted, origins, strict=True):
        days |= np.isin(origin + np.arange(LENGTH, dtype="timedelta64[D]"), series.blank_dates)
        if step and days.any():
            first, last = np.flatnonzero(days)[[0, -1]]
            days[:] = False
            days[first : last + 1 : step] = True
    return wanted


def _keep_extremes_ordered(
    columns: dict[str, Curves], central: dict[str, str], estimated: Mask, holes: dict[str, Mask]
) -> None:
    """Columns are filled one by one: do not let a minimum or a maximum cross its median."""
    for column, values in columns.items():
        name, statistic = variable_of(column)
        if statistic in ("min", "max") and name in central:
            middle = columns[central[name]]
            crossed = values > middle if statistic == "min" else values < middle
            np.copyto(values, middle, where=crossed & (estimated | holes.get(column, False)))


def _packed(array: np.ndarray, rows: Mask | slice) -> np.ndarray:
    """The chosen cells. They are moved to the front of `array`, so that no copy is kept."""
    cells = array.reshape(-1)
    chosen = cells[rows]
    cells[: len(chosen)] = chosen
    return cells[: len(chosen)]
