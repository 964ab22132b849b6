"""Seasons: which harvest year the data belongs to, and each observation's day in it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import ParcelCropError, listing
from ..feedback import SILENT, Feedback
from ..terms.language import tr
from ..terms.season import GROWING, HARVEST, LENGTH, Season
from .table import Series, parcel_facts

_MIN_WHOLE_DAYS = 150  # A growing season counts as whole if the data spans this much of it.
_SOWING = Season.day("1 August")  # when the first crops of the next season are sown
_SPRING = Season.day("1 June")
_MIN_REPEATED_DAYS = 30  # of the growing season, seen in both years
_MIN_EXTRA_DAYS = 60  # by which a parcel's own year must be covered better than the usual one


def days(count: Any) -> Any:
    """A number of days, or an array of them, to add to dates."""
    return np.asarray(count).astype("timedelta64[D]")


def harvest_year(origin: NDArray[np.datetime64]) -> NDArray[np.int64]:
    """The year that names the season of each day 0."""
    return (origin + days(HARVEST)).astype("datetime64[Y]").astype(np.int64) + 1970


def mixed_in_season(series: Series) -> NDArray[np.bool_]:
    """Which parcels of a series that is cut to its season held two crops in that season."""
    mixed, listed = np.zeros(len(series), bool), series.facts["mixed"].to_numpy()
    rows = np.flatnonzero(pd.notna(listed))
    if len(rows):
        years = harvest_year(np.asarray(series.origin)[rows])
        mixed[rows] = [str(year) in text for year, text in zip(years, listed[rows], strict=True)]
    return mixed


def in_season(series: Series, season: Season, feedback: Feedback = SILENT) -> Series:
    """The series within its season, with `origin` and `day` set.

    Without a chosen year, it is the one whose growing season the data covers best. A parcel that
    was clearly observed in another year keeps its own, so a table may pool several years.
    """
    if season.year:
        origin: NDArray[np.datetime64] = np.full(
            len(series), np.datetime64(season.first_date(season.year))
        )
    else:
        origin = _origins(series.observed(), season)
    day = (series.date - origin[series.parcel]).view(np.int64)
    inside = (day >= 0) & (day < LENGTH)
    years = listing(np.unique(harvest_year(origin)))
    if len(inside) and not inside.any():
        raise ParcelCropError(
            "outside_season", first=series.date.min(), last=series.date.max(), years=years
        )
    outside = len(inside) - np.count_nonzero(inside)
    if len(inside):
        note = (
            " " + tr("{outside:,} observations outside it are not used.", outside=outside)
            if outside
            else ""
        )
        feedback.info(tr("Season: harvest year {years}.{note}", years=years, note=note))
    return replace(series.rows(inside), origin=origin)


def check_season(dates: NDArray[np.datetime64], season: Season) -> None:
    """Raise what `in_season` would for a parcel that is seen on all of these dates."""
    dates = np.unique(dates)
    one = Series(pd.RangeIndex(1), parcel_facts(1), np.zeros(len(dates), np.int32), dates, {})
    in_season(one, season)


def _origins(series: Series, season: Season) -> NDArray[np.datetime64]:
    if not len(series.date):
        return np.full(len(series), np.datetime64(season.first_date(2000)))
    first, last = (int(str(date)[:4]) for date in (series.date.min(), series.date.max()))
    origins = np.array(
        [season.first_date(year) for year in range(first - 1, last + 2)], "datetime64[D]"
    )
    firsts, lasts = np.stack([_growing_days(series, origin) for origin in origins], axis=2)
    spans = np.nan_to_num(lasts - firsts + 1)
    whole = spans >= _MIN_WHOLE_DAYS
    candidates = whole & (whole.sum(axis=1, keepdims=True) > 1)
    # Two years are both candidates if the second covers again what was seen from spring on.
    repeated = (firsts[:, :-1] <= _SPRING) & (lasts[:, 1:] >= firsts[:, :-1] + _MIN_REPEATED_DAYS)
    candidates[:, :-1] |= repeated
    candidates[:, 1:] |= repeated
    if candidates.any():
        years = listing(harvest_year(origins[candidates.any(axis=0)]))
        raise ParcelCropError("which_season", years=years)
    # Data that starts in late summer and runs into the next year shows that year's sowing.
    sowing = (series.date.min() >= origins + days(_SOWING)) & (
        series.date.max() >= origins + days(LENGTH)
    )
    if (covered := spans.sum(axis=0) * ~sowing).any():
        usual = int(covered.argmax())
    else:
        usual = int(np.searchsorted(origins, series.date.max(), side="right")) - 1
    own = spans.max(axis=1) >= np.maximum(spans[:, usual] + _MIN_EXTRA_DAYS, 2 * _MIN_EXTRA_DAYS)
    return np.asarray(origins[np.where(own, spans.argmax(axis=1), usual)])


def _growing_days(series: Series, origin: np.datetime64) -> NDArray[np.float64]:
    """(2, parcels) the first and last day seen in that growing season; NaN without any."""
    rows = np.flatnonzero(
        (series.date >= origin + days(GROWING[0])) & (series.date <= origin + days(GROWING[1]))
    )
    edges = np.searchsorted(rows, series.starts)
    seen = edges[1:] > edges[:-1]
    found = np.full((2, len(series)), np.nan)
    ends = rows[np.stack([edges[:-1][seen], edges[1:][seen] - 1])]
    found[:, seen] = (series.date[ends] - origin).astype(np.int64)
    return found
