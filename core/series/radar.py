"""Radar backscatter as a series that can be gridded: in dB, and as if seen from one orbit."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..errors import ParcelCropError
from ..imagery.backscatter import decibels, is_linear
from ..imagery.sensors import SENTINEL_1, is_radar
from .table import CENTRAL, ORBIT, Series, variable_of

REVISIT = 6  # days after which one of two satellites is back on the same orbit
_MAX_STEP = 12  # days. Over a longer step, the crop changes more than the viewing angle does.
_ON_ORBITS = 0.8  # share of a table's dates that must recur, for it to hold single acquisitions
_CHUNK = 4096  # parcels


def radar_columns(series: Series) -> list[str]:
    """The columns with the central value of a polarisation."""
    kinds = {name: variable_of(name) for name in series.values}
    return [
        name
        for name, (variable, statistic) in kinds.items()
        if variable in SENTINEL_1.bands and statistic in CENTRAL
    ]


def with_level_radar(series: Series) -> Series:
    """The series with VV and VH in dB, and without the sawtooth that mixed orbits give."""
    if not radar_columns(series):
        return series
    values = {name: column for name, column in series.values.items() if name != ORBIT}
    for name in radar_columns(series):
        column = _in_decibels(values[name], name)
        if len(rows := np.flatnonzero(~np.isnan(column))):
            day = series.date[rows].view(np.int64)
            stated = series.values[ORBIT][rows] if ORBIT in series.values else None
            column[rows] -= _orbit_offsets(
                series.parcel[rows], day, _orbits(day, stated), column[rows]
            )
        values[name] = column
    return replace(series, values=values)


def optical_rows(series: Series) -> Series:
    """The series without the rows that hold radar alone."""
    others = [n for n in series.values if n != ORBIT and not is_radar(variable_of(n)[0])]
    if not (others and radar_columns(series)):
        return series
    return series.rows(np.logical_or.reduce([~np.isnan(series.values[n]) for n in others]))


def _in_decibels(column: NDArray[np.float32], name: str) -> NDArray[np.float32]:
    sample = column[~np.isnan(column) & (column != 0)]
    if not len(sample := sample[:: len(sample) // 50_021 + 1]):
        return np.full_like(column, np.nan)
    if (linear := is_linear(sample)) is None:
        raise ParcelCropError("radar_units", name=name, typical=float(np.median(sample)))
    values = decibels(column) if linear else column
    low, high = SENTINEL_1.possible
    # Exports write 0 where there is no data. No field reflects exactly 0 dB.
    return np.where((values >= low) & (values <= high) & (column != 0), values, np.float32("nan"))


def _orbits(day: NDArray[np.int64], stated: NDArray[np.float32] | None) -> NDArray[np.intp]:
    """Each row's orbit, numbered from 0. Where none is stated, dates a revisit apart share one.

    That does not hold for composites, which mix the orbits already.
    """
    dates = np.unique(day)
    recurs = np.isin(dates[:, None] + REVISIT * np.array([-2, -1, 1, 2]), dates).any(axis=1)
    guessed = -1 - day % REVISIT if recurs.mean() >= _ON_ORBITS else np.full(len(day), -1)
    orbit = guessed if stated is None else np.where(np.isnan(stated), guessed, stated)
    return np.unique(orbit, return_inverse=True)[1]


def _orbit_offsets(
    parcel: NDArray[np.int32],
    day: NDArray[np.int64],
    orbit: NDArray[np.intp],
    values: NDArray[np.float32],
) -> NDArray[np.float32]:
    """For each row, how much brighter its parcel is from its orbit than from the average one.

    The offsets of a parcel are those that make its steps from date to date smallest, by least
    squares. They differ between parcels, because slope and the direction of the rows matter.
    """
    offsets = np.zeros(len(values), np.float32)
    edges = np.searchsorted(parcel, np.arange(0, parcel[-1] + 1 + _CHUNK, _CHUNK))
    for rows in map(slice, edges[:-1], edges[1:]):
        orbits, own = np.unique(orbit[rows], return_inverse=True)
        if len(orbits) < 2:
            continue
        owner = parcel[rows] % _CHUNK
        step = np.flatnonzero((np.diff(owner) == 0) & (np.diff(day[rows]) <= _MAX_STEP))
        before, after, rise = own[step], own[step + 1], np.diff(values[rows])[step]
        normal = np.zeros((owner[-1] + 1, len(orbits), len(orbits)))
        target = np.zeros(normal.shape[:2])
        for one, other, sign in ((after, before, 1), (before, after, -1)):
            np.add.at(normal, (owner[step], one, one), 1)
            np.add.at(normal, (owner[step], one, other), -1)
            np.add.at(target, (owner[step], one), sign * rise)
        # A small ridge makes each parcel's offsets add up to zero.
        solved = np.linalg.solve(normal + 0.1 * np.eye(len(orbits)), target[..., None])
        offsets[rows] = solved[owner, own, 0]
    return offsets
