"""Hiding observations the way clouds do, to learn from them or to score a method on them."""

import numpy as np

from .curves import Days, Mask


def cloudy_runs(
    seen: Mask, days: Days, random: np.random.Generator, runs: int, length: tuple[float, float]
) -> Mask:
    """bool[parcels, dates]: the observations that lie in some cloudy runs of each parcel's own.

    A run lasts between the two numbers of days in `length`, but at most a quarter of the table's
    span. Runs may overlap. A parcel that would be left with no observation loses none.
    """
    span = float(days[-1] - days[0])
    lasts = random.uniform(*np.minimum(length, span / 4), (runs, len(seen), 1))
    starts = days[0] - lasts / 2 + span * random.random(lasts.shape)
    hidden = ((days >= starts) & (days < starts + lasts)).any(axis=0) & seen
    return hidden & (seen & ~hidden).any(axis=1, keepdims=True)
