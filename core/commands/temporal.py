from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import ParcelCropError
from ..explore.phenology import COUNTS, DATES, MEASURES, phenology
from ..explore.summaries import period_means, periods, summaries
from ..feedback import Feedback
from ..files.outputs import write_parcels
from ..files.paths import check_columns
from ..jobs.options import Result
from ..jobs.temporal import Temporal
from ..series.coverage import Coverage
from ..series.curves import Days, Mask
from ..series.grid import as_cube, days_of, obtainable, with_variables
from ..series.reading import read_with_parcels
from ..series.screening import screened
from ..series.table import Series
from ..terms.fields import ID
from ..threads import in_threads

Fields = dict[str, Any]

_CHUNK = 4096  # parcels


def run(job: Temporal, feedback: Feedback) -> Result:
    whole, parcels = read_with_parcels(job, feedback)
    series = with_variables(whole, job.variables, every=True)
    index = _index(whole, job, feedback)
    dated = series.rows(_in_window(series, job))
    stamps, period = ([], None) if job.period == "none" else periods(dated.date, job.period)
    kinds = [kind for kind in job.summaries if kind != "none"]
    names = ["status", "n_obs", "longest_gap", *(MEASURES if index else ())]
    names += [f"{name}_{end}" for ends in (kinds, stamps) for name in series.values for end in ends]
    taken = {name.lower() for name in (ID, *names)}
    own = [name for name in parcels.fields.column_names if name.lower() not in taken]
    check_columns(job.output, [*own, ID, *names])

    coverage = Coverage.of(dated)
    enough, fields = _phenology(screened(index, whole), job) if index else (coverage.n_obs > 0, {})
    if lacking := np.count_nonzero(~enough):
        feedback.warn(f"{lacking:,} parcels were not seen well enough: see the field status.")
    feedback.progress(0.4)
    fields |= coverage.fields(enough) | {"longest_gap": _whole(coverage.longest_gap)}
    fields |= _summaries(series, kinds, job)
    feedback.progress(0.6)
    if period is not None:
        cell = period * len(series) + dated.parcel
        for name, values in dated.values.items():
            means = period_means(values, cell, (len(stamps), len(series)))
            fields |= {f"{name}_{stamp}": mean for stamp, mean in zip(stamps, means, strict=True)}
    del whole, series, dated, index
    table = pa.table({name: pa.array(fields.pop(name), from_pandas=True) for name in names})
    return {"OUTPUT": write_parcels(parcels, table, job.output)}


def _index(series: Series, job: Temporal, feedback: Feedback) -> Series | None:
    if job.phenology.lower() == "none":
        return None
    if job.phenology == "NDVI" and not obtainable(series, ["NDVI"]):
        feedback.warn("There is no phenology: the series has neither NDVI nor B04 and B08.")
        return None
    return with_variables(series, [job.phenology])


def _phenology(index: Series, job: Temporal) -> tuple[Mask, Fields]:
    enough = np.zeros(len(index), bool)
    found = {name: np.full(len(index), np.nan, np.float32) for name in MEASURES}

    def measure(rows: NDArray[Any], days: Days, window: tuple[int, int]) -> None:
        part, column = index.take(rows), list(index.values)
        values, real = as_cube(part, column, days)[0], as_cube(part.observed(), column, days)[0]
        enough[rows], measures = phenology(values, ~np.isnan(real), days, window, job)
        for name, numbers in measures.items():
            found[name][rows] = numbers

    _in_chunks(measure, index, job)
    dates = {n: np.asarray(index.origin) + found[n].astype("timedelta64[D]") for n in DATES}
    return enough, found | dates | {name: _whole(found[name]) for name in COUNTS}


def _summaries(series: Series, kinds: Sequence[str], job: Temporal) -> Fields:
    names = list(series.values)
    found = {f"{n}_{k}": np.full(len(series), np.nan, np.float32) for n in names for k in kinds}

    def summarise(rows: NDArray[Any], days: Days, window: tuple[int, int]) -> None:
        for name, values in zip(names, as_cube(series.take(rows), names, days), strict=True):
            for kind, summary in summaries(values, days, window, kinds).items():
                found[f"{name}_{kind}"][rows] = summary

    _in_chunks(summarise, series, job)
    return found


def _in_window(series: Series, job: Temporal) -> Mask:
    first, last = series.date.min(), series.date.max()
    start, end = np.datetime64(job.start or first), np.datetime64(job.end or last)
    inside = (series.date >= start) & (series.date <= end)
    if not inside.any():
        raise ParcelCropError(
            f"The series has no date from {start} to {end}: choose --start and --end, in that "
            f"order, around some of its dates from {first} to {last}."
        )
    return inside


def _in_chunks(work: Callable[..., None], series: Series, job: Temporal) -> None:
    in_threads(lambda chunk: work(*chunk), list(_chunks(series, job)), numerical=True)


def _chunks(series: Series, job: Temporal) -> Iterator[tuple[NDArray[Any], Days, tuple[int, int]]]:
    """Some parcels of one season, that season's days, and its first and last day to look at."""
    origins = np.asarray(series.origin)
    for origin in np.unique(origins[np.diff(series.starts) > 0]):
        rows = np.flatnonzero(origins == origin)
        days = days_of(replace(series, values={}).rows((origins == origin)[series.parcel]))
        first, last = origin + days[[0, -1]]
        start = max(first, np.datetime64(job.start or first))
        end = min(last, np.datetime64(job.end or last))
        if start <= end:
            window = int((start - origin).astype(int)), int((end - origin).astype(int))
            for some in np.array_split(rows, len(rows) // _CHUNK + 1):
                yield some, days, window


def _whole(numbers: NDArray[np.floating]) -> pa.Array:
    return pa.array(numbers, from_pandas=True).cast(pa.int32())
