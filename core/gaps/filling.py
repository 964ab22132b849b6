"""The methods that fill gaps, and what holds for all of them.

Observed values do not change. Filled ones stay in their variable's physical range. What other
parcels cannot tell, such as a date that nobody has, is filled along time. A parcel never seen
stays empty.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..feedback import Feedback
from ..imagery.variables import variable
from ..jobs.impute import FillingOptions
from ..series import curves
from ..series.curves import Curves, Days, has_values
from ..series.similarity import Scale, sample
from ..series.table import variable_of
from ..threads import threads
from . import blend
from .mixture import Mixture
from .neighbours import Neighbours

Filler = Callable[[Curves], Curves]
"""From some parcels with NaN in their gaps to an estimate of every cell; NaN where it has none."""

_CELLS_A_TASK = 2**21


@dataclass(frozen=True)
class _Work:
    """What a method is fitted with."""

    cube: Curves
    days: Days
    columns: Sequence[str]
    options: FillingOptions
    pool: Executor
    feedback: Feedback

    def each(self, fit: Callable[[Curves], Filler]) -> Filler:
        """Fit a method of one variable to each of them."""
        fillers = list(self.pool.map(fit, self.cube))
        return lambda cube: np.stack([f(v) for f, v in zip(fillers, cube, strict=True)])

    def along_time(self, method: Callable[..., Curves], *settings: float) -> Filler:
        return self.each(lambda _: lambda values: method(values, self.days, *settings))


def _auto(work: _Work) -> Filler:
    mix = blend.Blend(work.cube, work.days, work.options.seed, work.pool, work.feedback.progress)
    for column, weights, (error, straight) in zip(
        work.columns, mix.weights, mix.errors, strict=True
    ):
        parts = [f"{w:.0%} {name}" for name, w in zip(blend.NAMES, weights, strict=True) if w]
        score = f" Mean error on hidden observations {error:.3g}, linear {straight:.3g}."
        work.feedback.info(f"{column}: {', '.join(parts)}.{score * bool(np.isfinite(error))}")
    return mix


def _mean(values: Curves) -> Filler:
    means = np.nanmean(values, axis=0, dtype=float).astype(np.float32)
    return lambda some: np.broadcast_to(means, some.shape)


def _iterative(work: _Work) -> Filler:
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer
    from sklearn.linear_model import Ridge

    def fit(values: Curves) -> Filler:
        scale, seed = Scale.of(values), work.options.seed
        imputer = IterativeImputer(
            Ridge(10),
            max_iter=5,
            n_nearest_features=20,
            keep_empty_features=True,
            random_state=seed,
        )
        values = values[sample(has_values(values, axis=1), 3000, seed)]
        unknown = np.where(np.isnan(values).all(axis=0), np.nan, 0)
        imputer.fit(scale.standard(values))
        return lambda some: (
            imputer.transform(scale.standard(some)) * scale.spread + scale.centre + unknown
        )

    return work.each(fit)


#: The methods that need no other parcel, and so can fill any date.
ALONG_TIME: dict[str, Callable[[_Work], Filler]] = {
    "linear": lambda w: w.along_time(curves.linear),
    "least-squares": lambda w: w.along_time(curves.least_squares, w.options.stiffness),
    "polynomial": lambda w: w.along_time(curves.polynomial, w.options.degree),
}
#: The methods that learn from other parcels, on the dates that some of them have.
ACROSS_PARCELS: dict[str, Callable[[_Work], Filler]] = {
    "auto": _auto,
    "mean": lambda w: w.each(_mean),
    "knn": lambda w: w.each(
        partial(Neighbours, days=w.days, count=w.options.neighbours, seed=w.options.seed)
    ),
    "iterative": _iterative,
    "gmm": lambda w: w.each(partial(Mixture, days=w.days, seed=w.options.seed)),
}


def fill(
    cube: Curves,
    days: Days,
    columns: Sequence[str],
    method: str,
    options: FillingOptions,
    feedback: Feedback,
    smooth: float = 0,
) -> None:
    """Fill float32[columns, parcels, dates] in place. Every column needs an observation.

    `days` rise. With `smooth`, in days, the completed curves are smoothed, observations included.
    """
    known = np.array([has_values(values, axis=0) for values in cube])
    used = slice(None) if method in ALONG_TIME or known.any(axis=0).all() else known.any(axis=0)
    bounds = [limits(column, values) for column, values in zip(columns, cube, strict=True)]

    def complete(parcels: slice) -> None:
        part = cube[:, parcels]
        estimates = np.full_like(part, np.nan)
        estimates[:, :, used] = filler(np.ascontiguousarray(part[:, :, used]))
        for values, estimate, dates, bound in zip(part, estimates, known, bounds, strict=True):
            gaps = np.isnan(values)
            gaps &= ~gaps.all(axis=1, keepdims=True)
            np.copyto(values, estimate.clip(*bound), where=gaps & (dates | (method in ALONG_TIME)))
            if (gaps := gaps & np.isnan(values)).any():
                np.copyto(values, curves.linear(values, days).clip(*bound), where=gaps)
            if smooth:
                values[:] = curves.least_squares(values, days, smooth).clip(*bound)

    with threads(numerical=True) as pool:
        work = _Work(cube[:, :, used], days[used], columns, options, pool, feedback.part(0, 0.6))
        filler = (ALONG_TIME | ACROSS_PARCELS)[method](work)
        del work
        tasks = _tasks(cube)
        for done, _ in enumerate(pool.map(complete, tasks), 1):
            feedback.progress(0.6 + 0.4 * done / len(tasks))


def standard_errors(values: Curves, days: Days, seed: int) -> Curves:
    """[parcels, dates] the standard error of what `gmm` puts in each gap; NaN elsewhere."""
    gaps = np.isnan(values)
    gaps &= ~gaps.all(axis=1, keepdims=True)
    with threads(numerical=True) as pool:
        mixture = Mixture(values, days, seed)
        parts = pool.map(lambda rows: mixture.estimate(values[rows])[1], _tasks(values[None]))
        return np.where(gaps, np.concatenate(list(parts)), np.float32("nan"))


def limits(column: str, values: Curves) -> tuple[float, float]:
    """A column's physical range or, where none is known, the range of its observations."""
    name, statistic = variable_of(column)
    known = variable(name)
    if not known or not known.limits or statistic in ("sum", "count", "nodata", "unique"):
        return float(np.nanmin(values)), float(np.nanmax(values))
    low, high = known.limits
    return (0, high - low) if statistic in ("std", "iqr", "range") else (low, high)


def _tasks(cube: Curves) -> list[slice]:
    columns, parcels, dates = cube.shape
    size = int(np.clip(_CELLS_A_TASK // (columns * dates), 256, 8192))
    return [slice(first, first + size) for first in range(0, parcels, size)]
