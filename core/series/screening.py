"""Leaving out the hazy observations of a table that was not screened when it was extracted."""

from dataclasses import replace

import numpy as np

from . import haze
from .grid import as_cube, cells_of, days_of, obtainable, with_variables
from .table import Series


def screened(chosen: Series, whole: Series) -> Series:
    """`chosen`, some variables of `whole`, with NaN in the rows that look hazy in `whole`."""
    if not (names := obtainable(whole, haze.NEEDS)):
        return chosen
    witnesses, days = with_variables(whole, names), days_of(whole)
    parts = []
    for first in range(0, len(whole), haze.CHUNK):
        part = witnesses.take(slice(first, first + haze.CHUNK))
        cube = dict(zip(names, as_cube(part.observed(), names, days), strict=True))
        parts.append(haze.hazy(days.astype("datetime64[D]"), cube).take(cells_of(part, days)))
    hazy = np.concatenate(parts)
    return replace(chosen, values={n: np.where(hazy, np.nan, v) for n, v in chosen.values.items()})
