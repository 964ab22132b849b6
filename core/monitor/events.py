"""What happened on each parcel, as the fields of a layer and as a table of events."""

import datetime
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..series.coverage import Coverage
from ..series.screening import UNMASKED_CLOUD, Flag
from ..series.season import days
from ..series.table import Series
from ..terms.fields import ID
from ..terms.language import tr
from ..terms.season import LENGTH
from . import arable, mowing
from .observations import clear_observations

_SOWN_IN_AUTUMN = ("winter_cereal", "winter_oilseed")
_ARABLE = (*_SOWN_IN_AUTUMN, "spring_crop", "summer_crop")


@dataclass(frozen=True)
class FieldEvents:
    fields: pa.Table  # a row for each parcel
    events: pa.Table  # a row for each event


def find_events(
    series: Series,
    crops: pd.DataFrame,
    *,
    start: datetime.date | None = None,
    end: datetime.date | None = None,
    feedback: Feedback,
) -> FieldEvents:
    """Find the events of a series that is cut to its season. `crops` is from `field_crops`.

    With `start` or `end`, the field `in_period` says whether grass was cut between them.
    """
    origin, count = np.asarray(series.origin), len(series)
    period = _period(origin, start, end) if start or end else None
    is_grass = (crops["group"] == "grass").to_numpy()
    is_arable = crops["group"].isin(_ARABLE).to_numpy()
    in_autumn = crops["group"].isin(_SOWN_IN_AUTUMN).to_numpy()

    # The detector has learnt to tell haze from a cut, and does better with the hazy dates left in.
    clear = clear_observations(series, mowing.VARIABLES, UNMASKED_CLOUD, feedback)
    if is_grass.any() and "B11" not in clear.values:
        feedback.info(tr("The series has no B11. Cuts are found better with all the bands."))
    intervals = mowing.score_intervals(
        clear.rows(is_grass[clear.parcel]), feedback=feedback.part(0.1, 0.7)
    )
    cuts = mowing.find_cuts(intervals)
    verdict = mowing.season_verdicts(intervals, cuts, count)
    # Flax and vegetables are `other`, as is scrub. Only a crop shows a rise from bare soil.
    may_be_sown = is_arable | (crops["group"] == "other").to_numpy()
    sown = clear_observations(series, (), (*UNMASKED_CLOUD, Flag.HAZE))
    sown = sown.rows(may_be_sown[sown.parcel])
    found = {"mowing": cuts, **arable.emergence_and_harvest(sown, in_autumn)}
    is_arable = is_arable | np.isin(np.arange(count), found["harvest"]["parcel"])
    found["emergence"] = found["emergence"][is_arable[found["emergence"]["parcel"]]]
    events = _dated(found, origin)

    def of_kind(kind: str) -> "pd.api.typing.DataFrameGroupBy":
        return events[events["event"] == kind].groupby("parcel")

    def dates(chosen: pd.Series) -> pa.Array:
        return pa.array(chosen.reindex(range(count)).to_numpy("datetime64[D]"), from_pandas=True)

    def words(values: NDArray[np.str_], given: NDArray[np.bool_]) -> pa.Array:
        return pa.array(values, pa.string(), mask=~given)

    coverage, n_cuts = Coverage.of(clear), np.bincount(cuts["parcel"], minlength=count)
    land_use = np.select([is_grass, is_arable], ["grassland", "arable"], "other")
    fields = {
        "crop_used": pa.array(crops["crop"], pa.string(), from_pandas=True),
        "crop_from": pa.array(crops["source"], pa.string(), from_pandas=True),
        "land_use": words(land_use, crops["group"].notna().to_numpy()),
        "mowing": words(verdict, is_grass),
        "n_cuts": pa.array(n_cuts, pa.int32(), mask=~np.isin(verdict, ["mown", "not_mown"])),
        "first_cut": dates(of_kind("mowing")["date"].first()),
        "last_cut": dates(of_kind("mowing")["date"].last()),
        **_listed_cuts(events[events["event"] == "mowing"], count),
    }
    if period:
        fields["in_period"] = words(mowing.period_verdicts(intervals, cuts, *period), is_grass)
    fields |= {
        "emergence": dates(of_kind("emergence")["date"].first()),
        "harvest": dates(of_kind("harvest")["date"].first()),
        "winter": words(arable.winter_cover(sown, in_autumn), is_arable),
        **coverage.fields(crops["group"].notna().to_numpy() & (coverage.n_obs > 1)),
    }
    counts = pd.Series(verdict[is_grass]).value_counts()
    feedback.info(
        tr(
            "{count:,} parcels of grassland: {mown:,} mown, {not_mown:,} not mown, {unclear:,} "
            "unclear and {not_observed:,} not observed often enough. {total:,} arable parcels, "
            "{harvest:,} of them with a harvest.",
            count=is_grass.sum(),
            mown=counts.get("mown", 0),
            not_mown=counts.get("not_mown", 0),
            unclear=counts.get("unclear", 0),
            not_observed=counts.get("not_observed", 0),
            total=is_arable.sum(),
            harvest=len(found["harvest"]),
        )
    )
    table = {
        ID: pa.array(series.ids).take(events["parcel"].to_numpy()),
        "event": pa.array(events["event"], pa.string()),
        **{n: events[n].to_numpy("datetime64[D]") for n in ("date", "earliest", "latest")},
        "confidence": events["confidence"].to_numpy(float).round(3),
    }
    return FieldEvents(pa.table(fields), pa.table(table))


def _period(
    origin: NDArray[np.datetime64], start: datetime.date | None, end: datetime.date | None
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first and the last day of the period in each parcel's season."""
    opens, closes = origin + days(mowing.MOWING_SEASON[0]), origin + days(mowing.MOWING_SEASON[1])
    first = np.full_like(origin, start) if start else opens
    last = np.full_like(origin, end) if end else closes
    if not ((first <= last) & (first <= closes) & (last >= opens)).any():
        raise ParcelCropError(
            "period_outside_mowing", start=first[0], end=last[0], first=opens[0], last=closes[0]
        )
    return (first - origin).astype(int).clip(-1, LENGTH), (last - origin).astype(int).clip(
        -1, LENGTH
    )


def _dated(found: dict[str, pd.DataFrame], origin: NDArray[np.datetime64]) -> pd.DataFrame:
    """All the events in order of parcel and date, with dates in place of days of season."""
    events = pd.concat([table.assign(event=kind) for kind, table in found.items()])
    events = events.sort_values(["parcel", "day"]).rename(columns={"day": "date"})
    first = origin[events["parcel"].to_numpy()]
    return events.assign(**{n: first + days(events[n]) for n in ("date", "earliest", "latest")})


def _listed_cuts(cuts: pd.DataFrame, count: int) -> dict[str, pa.Array]:
    """Each parcel's cuts as text: their dates, and their windows as ISO 8601 intervals."""
    date, earliest, latest = (
        cuts[name].to_numpy("datetime64[D]").astype(str).astype(object)
        for name in ("date", "earliest", "latest")
    )
    starts = np.searchsorted(cuts["parcel"], np.arange(count + 1))
    return {
        name: pa.array([", ".join(texts[a:b]) or None for a, b in pairwise(starts)], pa.string())
        for name, texts in (("cut_dates", date), ("cut_spans", earliest + "/" + latest))
    }
