from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.outputs import write_parcels
from ..files.parcels import ID
from ..files.paths import check_columns
from ..jobs.options import Result
from ..jobs.temporal import Temporal
from ..series import haze
from ..series.coverage import Coverage
from ..series.grid import as_cube, cells_of, days_of, obtainable, with_variables
from ..series.phenology import DATES, MEASURES, phenology
from ..series.reading import read_with_parcels
from ..series.summaries import period_means, periods, summaries
from ..series.table import Series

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

    coverage = Coverage.of(series)
    enough = np.zeros(len(series), bool) if index else coverage.n_obs > 0
    found = {
        name: np.full(len(series), np.nan, np.float32)
        for name in names[3 : -len(stamps) * len(series.values) or None]
    }
    for rows, days, window in _chunks(series, job):
        part = series.take(rows)
        for name, values in zip(part.values, as_cube(part, list(part.values), days), strict=True):
            for kind, summary in summaries(values, days, window, kinds).items():
                found[f"{name}_{kind}"][rows] = summary
        if index:
            enough[rows], measures = phenology(
                *_screened(index.take(rows), days), days, window, job
            )
            for name, measure in measures.items():
                found[name][rows] = measure
        feedback.progress(0.1 + 0.6 * rows[-1] / len(series))
    if lacking := np.count_nonzero(~enough):
        feedback.warn(f"{lacking:,} parcels were not seen well enough: see the field status.")

    fields = coverage.fields(enough) | {"longest_gap": _whole(coverage.longest_gap)} | found
    if index:
        fields |= {name: _whole(found[name]) for name in ("season_days", "cycles", "bare_days")}
        for name in DATES:
            dates = np.asarray(series.origin) + found[name].astype("timedelta64[D]")
            fields[name] = pa.array(dates, from_pandas=True)
    if period is not None:
        cell = period * len(series) + dated.parcel
        for name, values in dated.values.items():
            means = period_means(values, cell, (len(stamps), len(series)))
            fields |= {f"{name}_{stamp}": mean for stamp, mean in zip(stamps, means, strict=True)}
    del whole, series, dated, index
    table = pa.table({name: pa.array(fields[name], from_pandas=True) for name in names})
    return {"OUTPUT": write_parcels(parcels, table, job.output)}


def _index(series: Series, job: Temporal, feedback: Feedback) -> Series | None:
    """The index to date, followed by what helps to tell haze from a real dip in it."""
    if job.phenology.lower() == "none":
        return None
    if job.phenology == "NDVI" and not obtainable(series, ["NDVI"]):
        feedback.warn("There is no phenology: the series has neither NDVI nor B04 and B08.")
        return None
    return with_variables(series, [job.phenology, *obtainable(series, haze.NEEDS)])


def _screened(
    series: Series, days: NDArray[np.intp]
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """[parcels, days] the index without its hazy dates, and where it was really observed."""
    values = as_cube(series, list(series.values)[:1], days)[0]
    real = as_cube(series.observed(), list(series.values), days)
    hazy = haze.hazy(days.astype("datetime64[D]"), dict(zip(series.values, real, strict=True)))
    values[hazy] = np.nan
    return values, ~np.isnan(real[0]) & ~hazy


def _in_window(series: Series, job: Temporal) -> NDArray[np.bool_]:
    first, last = series.date.min(), series.date.max()
    start, end = np.datetime64(job.start or first), np.datetime64(job.end or last)
    inside = (series.date >= start) & (series.date <= end)
    if not inside.any():
        raise ParcelCropError(
            f"The series has no date from {start} to {end}: choose --start and --end, in that "
            f"order, around some of its dates from {first} to {last}."
        )
    return inside


def _chunks(
    series: Series, job: Temporal
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], tuple[int, int]]]:
    """Some parcels of one season, that season's days, and its first and last day to look at."""
    origins = np.asarray(series.origin)
    for origin in np.unique(origins):
        rows = np.flatnonzero(origins == origin)
        days = days_of(replace(series, values={}).rows((origins == origin)[series.parcel]))
        if not len(days):
            continue
        start, end = origin + days[[0, -1]]
        start, end = (
            max(start, np.datetime64(job.start or start)),
            min(end, np.datetime64(job.end or end)),
        )
        if start <= end:
            window = int((start - origin).astype(int)), int((end - origin).astype(int))
            for some in np.array_split(rows, len(rows) // _CHUNK + 1):
                yield some, days, window


def _whole(numbers: NDArray[np.floating]) -> pa.Array:
    return pa.array(numbers, from_pandas=True).cast(pa.int32())
