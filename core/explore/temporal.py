"""A series as one row per parcel: values by date or period, summaries and phenology."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..series.coverage import Coverage
from ..series.curves import Days, Mask
from ..series.grid import as_cube, days_of
from ..series.screening import without_haze
from ..series.table import Series
from ..series.variables import obtainable, with_variables
from ..terms.language import tr
from ..threads import in_threads
from .phenology import COUNTS, DATES, MEASURES, Thresholds, phenology
from .summaries import period_means, periods, sax_words, summaries

Fields = dict[str, Any]

_CHUNK = 4096  # parcels


@dataclass(frozen=True, kw_only=True)
class TemporalSettings(Thresholds):
    """What to compute. The options of `temporal` explain each setting."""

    variables: Sequence[str] | None
    all_variables: bool
    period: str
    summaries: Sequence[str]
    word_length: int
    phenology: str
    start: datetime.date | None
    end: datetime.date | None
    screen_haze: bool


def temporal_statistics(
    whole: Series,
    settings: TemporalSettings,
    check_names: Callable[[list[str]], None],
    feedback: Feedback,
) -> pa.Table:
    """A row for each parcel. `check_names` may refuse the columns before they are computed."""
    series = with_variables(whole, settings.variables, every=settings.all_variables)
    index = _phenology_index(whole, settings, feedback)
    dated = series.rows(_in_window(series, settings))
    stamps, period = (
        ([], None) if settings.period == "none" else periods(dated.date, settings.period)
    )
    kinds = [kind for kind in settings.summaries if kind != "none"]
    names = ["status", "n_obs", "longest_gap", *(MEASURES if index else ())]
    names += [f"{name}_{end}" for ends in (kinds, stamps) for name in series.values for end in ends]
    check_names(names)

    coverage = Coverage.of(dated)
    enough, fields = coverage.n_obs > 0, Fields()
    if index:
        index = without_haze(index, whole, feedback) if settings.screen_haze else index
        enough, fields = _phenology(index, settings)
    if lacking := np.count_nonzero(~enough):
        feedback.warn(
            tr(
                "{lacking:,} parcels have too few observations: see the field status.",
                lacking=lacking,
            )
        )
    feedback.progress(0.4)
    fields |= coverage.fields(enough) | {"longest_gap": _as_integers(coverage.longest_gap)}
    fields |= _summaries(series, kinds, settings)
    feedback.progress(0.6)
    if period is not None:
        cell = period * len(series) + dated.parcel
        for name, values in dated.values.items():
            means = period_means(values, cell, (len(stamps), len(series)))
            fields |= {f"{name}_{stamp}": mean for stamp, mean in zip(stamps, means, strict=True)}
    del whole, series, dated, index
    return pa.table({name: pa.array(fields.pop(name), from_pandas=True) for name in names})


def _phenology_index(
    series: Series, settings: TemporalSettings, feedback: Feedback
) -> Series | None:
    if settings.phenology.lower() == "none":
        return None
    if settings.phenology == "NDVI" and not obtainable(series, ["NDVI"]):
        feedback.warn(tr("There is no phenology: the series has neither NDVI nor B04 and B08."))
        return None
    return with_variables(series, [settings.phenology])


def _phenology(index: Series, settings: TemporalSettings) -> tuple[Mask, Fields]:
    enough = np.zeros(len(index), bool)
    found = {name: np.full(len(index), np.nan, np.float32) for name in MEASURES}

    def measure(rows: NDArray[Any], days: Days, window: tuple[int, int]) -> None:
        part, column = index.take(rows), list(index.values)
        values, real = as_cube(part, column, days)[0], as_cube(part.observed(), column, days)[0]
        enough[rows], measures = phenology(values, ~np.isnan(real), days, window, settings)
        for name, numbers in measures.items():
            found[name][rows] = numbers

    _in_chunks(measure, index, settings)
    dates = {n: np.asarray(index.origin) + found[n].astype("timedelta64[D]") for n in DATES}
    return enough, found | dates | {name: _as_integers(found[name]) for name in COUNTS}


def _summaries(series: Series, kinds: Sequence[str], settings: TemporalSettings) -> Fields:
    names = list(series.values)
    found = {
        f"{name}_{kind}": np.full(len(series), np.nan, object if kind == "sax" else np.float32)
        for name in names
        for kind in kinds
    }
    numbers = [kind for kind in kinds if kind != "sax"]

    def summarise(rows: NDArray[Any], days: Days, window: tuple[int, int]) -> None:
        for name, values in zip(names, as_cube(series.take(rows), names, days), strict=True):
            for kind, summary in summaries(values, days, window, numbers).items():
                found[f"{name}_{kind}"][rows] = summary
            if "sax" in kinds:
                found[f"{name}_sax"][rows] = sax_words(values, days, window, settings.word_length)

    _in_chunks(summarise, series, settings)
    return found


def _in_window(series: Series, settings: TemporalSettings) -> Mask:
    first, last = series.date.min(), series.date.max()
    start, end = np.datetime64(settings.start or first), np.datetime64(settings.end or last)
    inside = (series.date >= start) & (series.date <= end)
    if not inside.any():
        raise ParcelCropError("no_date_in_period", start=start, end=end, first=first, last=last)
    return inside


def _in_chunks(work: Callable[..., None], series: Series, settings: TemporalSettings) -> None:
    in_threads(lambda chunk: work(*chunk), list(_chunks(series, settings)), numerical=True)


def _chunks(
    series: Series, settings: TemporalSettings
) -> Iterator[tuple[NDArray[Any], Days, tuple[int, int]]]:
    """Yield batches of parcels that share a season, with its days and the window to look at."""
    origins = np.asarray(series.origin)
    for origin in np.unique(origins[np.diff(series.starts) > 0]):
        rows = np.flatnonzero(origins == origin)
        days = days_of(replace(series, values={}).rows((origins == origin)[series.parcel]))
        first, last = origin + days[[0, -1]].astype("timedelta64[D]")
        start = max(first, np.datetime64(settings.start or first))
        end = min(last, np.datetime64(settings.end or last))
        if start <= end:
            window = int((start - origin).astype(int)), int((end - origin).astype(int))
            for some in np.array_split(rows, len(rows) // _CHUNK + 1):
                yield some, days, window


def _as_integers(numbers: NDArray[np.floating]) -> pa.Array:
    return pa.array(numbers, from_pandas=True).cast(pa.int32())
