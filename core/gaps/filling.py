"""The methods that fill gaps, and the rules that all of them follow.

Observed values do not change, and filled ones stay in their variable's physical range. A gap that
other parcels say nothing about, such as a date that no parcel has, is interpolated linearly. A
parcel that was never seen stays empty.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np

from ..feedback import SILENT, Feedback
from ..imagery.variables import variable
from ..series import curves
from ..series.curves import Curves, Days, has_values
from ..series.similarity import Scale, sample
from ..series.table import variable_of
from ..threads import in_threads, threads
from .mixture import Mixture
from .neighbours import Neighbours
from .network import Network

Filler = Callable[[Curves], Curves]
"""Takes curves with NaN in their gaps, and estimates every cell. NaN means no estimate."""

#: `auto` uses the mixture from this many parcels. With five, it is often worse than straight lines
#: (see the table of small samples in `benchmarks/gaps.py`).
MIN_MIXTURE_PARCELS = 20
#: `auto` also uses the network from this many parcels. With fewer, it learns too little.
MIN_NETWORK_PARCELS = 150
_CELLS_PER_TASK = 2**21


@dataclass(frozen=True)
class Filling:
    """A gap-filling method and its settings, as `docs/gaps.md` describes them."""

    method: str = "auto"
    stiffness: float = 30.0  # of least-squares, in days
    degree: int = 2  # of polynomial
    neighbours: int = 5  # of knn
    seed: int = 0


def _mean(values: Curves, days: Days, filling: Filling) -> Filler:
    means = np.nanmean(values, axis=0, dtype=float).astype(np.float32)
    return lambda some: np.broadcast_to(means, some.shape)


def _iterative(values: Curves, days: Days, filling: Filling) -> Filler:
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer
    from sklearn.linear_model import Ridge

    scale, seed = Scale.of(values), filling.seed
    imputer = IterativeImputer(
        Ridge(10), max_iter=5, n_nearest_features=20, keep_empty_features=True, random_state=seed
    )
    values = values[sample(has_values(values, axis=1), 3000, seed)]
    unknown = np.where(has_values(values, axis=0), 0, np.nan)
    imputer.fit(scale.standard(values))
    return lambda some: (
        imputer.transform(scale.standard(some)) * scale.spread + scale.centre + unknown
    )


def _mixture_or_linear(values: Curves, days: Days, filling: Filling) -> Filler:
    if has_values(values, axis=1).sum() < MIN_MIXTURE_PARCELS:
        return partial(curves.linear, days=days)
    return Mixture(values, days, filling.seed)


# Each entry fits a method to float32[parcels, dates] of one variable.
#: These methods need no other parcel, so they can fill any date.
ALONG_TIME: dict[str, Callable[[Curves, Days, Filling], Filler]] = {
    "linear": lambda _, days, f: partial(curves.linear, days=days),
    "least-squares": lambda _, days, f: lambda some: curves.least_squares(some, days, f.stiffness),
    "polynomial": lambda _, days, f: lambda some: curves.polynomial(some, days, f.degree),
}
#: These methods learn from other parcels, on the dates that some of them have.
ACROSS_PARCELS: dict[str, Callable[[Curves, Days, Filling], Filler]] = {
    "auto": _mixture_or_linear,  # `_fit` adds the network, which reads all variables together.
    "mean": _mean,
    "knn": lambda values, days, f: Neighbours(values, days, f.neighbours, f.seed),
    "iterative": _iterative,
    "gmm": lambda values, days, f: Mixture(values, days, f.seed),
}


def _fit(cube: Curves, days: Days, filling: Filling, pool: Executor, feedback: Feedback) -> Filler:
    """Fit the method to float32[variables, parcels, dates]."""
    fit = (ALONG_TIME | ACROSS_PARCELS)[filling.method]
    fitting = pool.map(lambda values: fit(values, days, filling), cube)
    large = has_values(cube, axis=2).sum(axis=1) >= MIN_NETWORK_PARCELS
    network = None
    if filling.method == "auto" and large.any():
        network = Network(cube, days, filling.seed, feedback.part(0, 0.9).progress)
    fillers, waiting = [], feedback.part(0.9 if network else 0, 1)
    for filler in fitting:
        fillers.append(filler)
        waiting.progress(len(fillers) / len(cube))

    def estimate(part: Curves) -> Curves:
        filled = np.stack([filler(values) for filler, values in zip(fillers, part, strict=True)])
        if network:
            for values, learnt in compress(zip(filled, network(part), strict=True), large):
                values[:] = (values + learnt) / 2
        return filled

    return estimate


def fill(
    cube: Curves,
    days: Days,
    columns: Sequence[str],
    filling: Filling,
    feedback: Feedback,
    smooth: float = 0,
) -> None:
    """Fill float32[columns, parcels, dates] in place. Every column needs an observation.

    `days` must be in ascending order. With `smooth`, in days, the completed curves are smoothed,
    including their observations.
    """
    any_date = filling.method in ALONG_TIME
    fillable = np.array([has_values(values, axis=0) | any_date for values in cube])
    used = slice(None) if fillable.any(axis=0).all() else fillable.any(axis=0)
    bounds = [limits(column, values) for column, values in zip(columns, cube, strict=True)]

    def complete(parcels: slice) -> None:
        part = cube[:, parcels]
        estimates = np.full_like(part, np.nan)
        estimates[:, :, used] = filler(np.ascontiguousarray(part[:, :, used]))
        for values, estimate, dates, bound in zip(part, estimates, fillable, bounds, strict=True):
            gaps = np.isnan(values)
            gaps &= ~gaps.all(axis=1, keepdims=True)
            np.copyto(values, estimate.clip(*bound), where=gaps & dates)
            if (gaps := gaps & np.isnan(values)).any():
                np.copyto(values, curves.linear(values, days).clip(*bound), where=gaps)
            if smooth:
                values[:] = curves.least_squares(values, days, smooth).clip(*bound)

    with threads(numerical=True) as pool:
        filler = _fit(cube[:, :, used], days[used], filling, pool, feedback.part(0, 0.3))
        tasks = _tasks(cube)
        for done, _ in enumerate(pool.map(complete, tasks), 1):
            feedback.progress(0.3 + 0.7 * done / len(tasks))


def standard_errors(values: Curves, days: Days, seed: int, feedback: Feedback = SILENT) -> Curves:
    """[parcels, dates] the standard error of what `gmm` puts in each gap; NaN elsewhere."""
    gaps = np.isnan(values)
    gaps &= ~gaps.all(axis=1, keepdims=True)
    with threads(numerical=True) as pool:
        mixture = pool.submit(Mixture, values, days, seed).result()
    parts = in_threads(
        lambda rows: mixture.estimate(values[rows])[1],
        _tasks(values[None]),
        feedback,
        numerical=True,
    )
    return np.where(gaps, np.concatenate(parts), np.float32("nan"))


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
    size = int(np.clip(_CELLS_PER_TASK // (columns * dates), 256, 8192))
    return [slice(first, first + size) for first in range(0, parcels, size)]
