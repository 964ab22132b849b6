"""Hiding observations the way clouds do, to learn from them or to score a method on them."""

import numpy as np

from ..series.curves import Curves, Days, Mask, has_values


def cloudy_runs(
    seen: Mask, days: Days, rng: np.random.Generator, runs: int, length: tuple[float, float]
) -> Mask:
    """bool[parcels, dates]: the observations that lie in random runs of days, drawn per parcel.

    A run lasts between the two numbers of days in `length`, but at most a quarter of the table's
    span. Runs may overlap. A parcel that would be left with no observation loses none.
    """
    span = float(days[-1] - days[0])
    lasts = rng.uniform(min(length[0], span / 4), min(length[1], span / 4), (runs, len(seen), 1))
    starts = days[0] - lasts / 2 + span * rng.random(lasts.shape)
    hidden = ((days >= starts) & (days < starts + lasts)).any(axis=0) & seen
    return hidden & (seen & ~hidden).any(axis=1, keepdims=True)


def held_out(
    cube: Curves, days: Days, rng: np.random.Generator, runs: int, length: tuple[float, float]
) -> Mask:
    """`cloudy_runs` for [variables, parcels, dates].

    A run hides all variables at once, but each keeps at least one observation in each parcel.
    """
    seen = ~np.isnan(cube)
    hidden = seen & cloudy_runs(has_values(cube, axis=0), days, rng, runs, length)
    return hidden & (seen & ~hidden).any(axis=2, keepdims=True)
