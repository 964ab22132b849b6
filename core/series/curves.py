"""Filling each parcel's curve from its own observations, on the real spacing of the dates.

`values` is float32[parcels, dates] with NaN in the gaps, and `days` the rising day number of each
date. Nothing here extrapolates: before a parcel's first observation and after its last, the curve
is level. A parcel never seen stays NaN.
"""

import numpy as np
from numpy.typing import NDArray

Curves = NDArray[np.float32]
Days = NDArray[np.integer]
Mask = NDArray[np.bool_]


def has_values(values: Curves, axis: int | tuple[int, ...]) -> Mask:
    """Whether anything along that axis was observed."""
    return ~np.asarray(np.isnan(values).all(axis=axis))


class Brackets:
    """For every cell, the parcel's last observation up to that date and its first one from it."""

    def __init__(self, seen: Mask, days: Days) -> None:
        parcels, dates = seen.shape
        column = np.arange(dates, dtype=np.int16)
        before = np.maximum.accumulate(np.where(seen, column, -1), axis=1)
        after = np.minimum.accumulate(np.where(seen, column, dates)[:, ::-1], axis=1)[:, ::-1]
        self.inside = (before >= 0) & (after < dates)
        before = np.minimum(np.where(before < 0, after, before), dates - 1).astype(np.intp)
        after = np.where(self.inside, after, before)
        day = days.astype(np.float32)
        start = day.take(before)
        #: Days between the two observations; 0 on an observation and outside the observed span.
        self.gap = day.take(after) - start
        self._share = (day - start) / np.maximum(self.gap, 1)
        first = np.arange(parcels)[:, None] * dates
        self.before, self.after = before + first, after + first

    def line(self, values: Curves) -> Curves:
        """Straight lines between the observations, for [..., parcels, dates]."""
        cells = values.reshape(*values.shape[:-2], -1)
        start = cells.take(self.before, axis=-1)
        return start + (cells.take(self.after, axis=-1) - start) * self._share

    def level_ends(self, values: Curves) -> Curves:
        """`values` within the observed span, and its first and last value outside it."""
        return np.where(self.inside, values, values.take(self.before))


def linear(values: Curves, days: Days) -> Curves:
    """Straight lines between observations."""
    return Brackets(~np.isnan(values), days).line(values)


def least_squares(values: Curves, days: Days, stiffness: float) -> Curves:
    """The curve of least squared error plus energy of its second derivative (Whittaker).

    Wiggles much shorter than `stiffness` days are flattened, and a straight line is kept exactly.
    The result is a smoothed curve: it need not pass through the observations.
    """
    from scipy.linalg import solveh_banded

    seen = ~np.isnan(values)
    curves = linear(values, days)
    smoothed = np.count_nonzero(seen, axis=1) > 2
    if not smoothed.any():
        return curves
    step = np.diff(days).astype(float)
    slope = np.diff(np.eye(len(days)), axis=0) / step[:, None]
    bend = np.diff(slope, axis=0) / np.sqrt((step[1:] + step[:-1]) / 2)[:, None]
    energy = bend.T @ bend * max(stiffness / 4, 0.01) ** 3
    # All parcels make one banded system, in which no band reaches from a parcel to the next.
    bands = np.tile([np.pad(np.diag(energy, -n), (0, n)) for n in range(3)], smoothed.sum())
    bands[0] += seen[smoothed].ravel()
    known = np.where(seen, values, 0)[smoothed].astype(float).ravel()
    solved = solveh_banded(bands, known, lower=True, check_finite=False)
    curves[smoothed] = solved.reshape(-1, len(days))
    return Brackets(seen, days).level_ends(curves)


def polynomial(values: Curves, days: Days, degree: int) -> Curves:
    """In each gap, the least-squares polynomial of `degree + 1` observations on either side.

    A parcel with too few observations gets the highest degree that they determine.
    """
    seen = ~np.isnan(values)
    brackets = Brackets(seen, days)
    curves = brackets.line(values)
    gaps = brackets.gap > 0
    opens = np.zeros_like(seen)
    opens[:, :-1] = seen[:, :-1] & gaps[:, 1:]

    # Observations are numbered through the whole array, and a gap by the one that opens it.
    parcel, date = np.nonzero(seen)
    last = np.flatnonzero(opens[seen])
    window = last[:, None] + np.arange(-degree, degree + 2)
    near = window.clip(0, max(len(parcel) - 1, 0))
    used = (near == window) & (parcel[near] == parcel[last, None])
    middle = (days[date[last]] + days[date[last + 1]]) / 2
    offset = (days[date[near]] - middle[:, None]) * used
    reach = np.abs(offset).max(axis=1)

    powers = np.arange(degree + 1)
    determined = powers < used.sum(axis=1)[:, None]
    design = np.polynomial.polynomial.polyvander(offset / reach[:, None], degree)
    design = (design * used[..., None] * determined[:, None]).mT
    normal = design @ design.mT + np.eye(degree + 1) * (1e-15 + ~determined[:, None])
    terms = np.linalg.solve(normal, design @ values[seen][near][..., None])[..., 0]

    gap = (np.cumsum(opens) - 1)[gaps.ravel()]
    place = (days[np.nonzero(gaps)[1]] - middle[gap]) / reach[gap]
    curves[gaps] = np.polynomial.polynomial.polyval(place, terms[gap].T, tensor=False)
    return curves
