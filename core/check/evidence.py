"""What a parcel's sheet shows: its curve, the same crops nearby, and pictures of it."""

import datetime
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import rasterio

from ..constants import METRES_A_DEGREE
from ..crops.legends import meanings
from ..crops.totals import as_text, hectares_of, require_crop_map
from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files.cells import id_keys
from ..files.parcels import Parcels
from ..imagery.chips import Chip, Chips, Place
from ..imagery.rasters import Reader, UnreadableRasterError
from ..series.table import Series
from ..series.variables import with_variables
from ..terms import curves
from ..terms.curves import Curve, Range
from ..terms.fields import CORRECTION, DECIDED_BY, DECIDED_ON, NOTE
from ..terms.language import tr
from ..terms.picture_dates import USUAL_COUNT, picture_days
from ..threads import in_threads
from .visits import FLAGGED, list_visits, reasons

MAX_SHEETS = 2000  # They make a file of about 100 MB, which a browser can still open.
_DOUBTFUL = ("uncertain", "unfamiliar", "mixed")
_TEXTS = (
    *("crop", "crop_2", "crop_group", "status", "verdict", "decl_as"),
    *(CORRECTION, NOTE, DECIDED_BY, DECIDED_ON),
)


@dataclass(frozen=True)
class Nearby:
    """A crop on the nearest parcels. `role` is "found", "declared" or "second"."""

    crop: str
    role: str
    count: int
    range: Range
    is_reliable: bool = True


@dataclass
class Evidence:
    """One parcel. `facts` has its fields as text, with `reason`, `area_ha`, `lon` and `lat`."""

    id: Any
    facts: dict[str, Any]
    shape: Any = None  # in the CRS of the map
    variable: str = ""
    curve: Curve = field(default_factory=Curve)
    nearby: list[Nearby] = field(default_factory=list)
    #: By kind of picture and day, a chip and why its date was chosen.
    pictures: dict[tuple[str, int], tuple[Chip, str]] = field(default_factory=dict)


def choose_parcels(
    crop_map: Parcels,
    ids: Sequence[str] | None,
    everything: bool,
    farms: pd.Series | None,
    feedback: Feedback,
) -> np.ndarray:
    """The rows that get a sheet, in the order of printing."""
    require_crop_map(crop_map)
    verdict = as_text(crop_map.fields, "verdict")
    if ids:
        rows = id_keys(crop_map.ids).get_indexer(pd.Index(ids))
        if (rows < 0).any():
            unknown = listing(np.array(ids)[rows < 0])
            raise ParcelCropError("ids_not_in_map", layer=crop_map.source, ids=unknown)
    elif verdict.isin(FLAGGED).any() and not everything:
        rows = list_visits(crop_map.fields, crop_map, farms).index.to_numpy()
    else:
        doubtful = as_text(crop_map.fields, "status").isin(_DOUBTFUL) & (verdict == "")
        if not (everything or doubtful.any()):
            feedback.info(tr("No parcel is flagged, so every parcel gets a sheet."))
        rows = np.flatnonzero(doubtful | (everything or not doubtful.any()))
        if farms is not None:
            rows = rows[np.argsort(pd.factorize(farms.iloc[rows], sort=True)[0], kind="stable")]
    if len(rows) > MAX_SHEETS:
        raise ParcelCropError("too_many_sheets", count=len(rows), limit=MAX_SHEETS)
    return np.asarray(rows)


def gather_evidence(
    chosen: Parcels,
    crop_map: Parcels,
    series: Series | None,
    chips: Chips | None,
    period: str,
    feedback: Feedback,
) -> list[Evidence]:
    """The evidence on some parcels of a map. `series` has the map's parcels, in their order."""
    facts = _facts(chosen).assign(reason=reasons(chosen.fields), area_ha=hectares_of(chosen))
    shapes = chosen.shapes if chosen.has_geometry else [None] * len(chosen)
    found = list(map(Evidence, chosen.ids, facts.to_dict("records"), shapes))
    if series is not None and len(series.date):
        neighbours = _Neighbours(crop_map, series, period)
        rows = id_keys(crop_map.ids).get_indexer(id_keys(chosen.ids))
        for done, (parcel, row) in enumerate(zip(found, rows, strict=True)):
            if row >= 0:
                parcel.variable, parcel.curve = neighbours.variable, neighbours.curve(row)
                parcel.nearby = neighbours.compare(row, parcel.facts)
            feedback.progress(0.3 * done / len(found))
    if chips and chosen.has_geometry:
        _add_pictures(found, chips.place(chosen.shapes, chosen.crs), chips, feedback.part(0.3, 1))
        if without := sum(not parcel.pictures for parcel in found):
            feedback.warn(
                tr(
                    "No scene shows {count:,} of the parcels, so their sheets have no pictures.",
                    count=without,
                )
            )
    return found


def _facts(parcels: Parcels) -> pd.DataFrame:
    facts = pd.DataFrame({name: as_text(parcels.fields, name) for name in _TEXTS})
    declared = as_text(parcels.fields, "declared")
    return facts.assign(
        declared=declared.where(declared != "", as_text(parcels.fields, "decl_crop")),
        conf_2=pd.to_numeric(as_text(parcels.fields, "conf_2"), errors="coerce"),
        lon=parcels.locations[:, 0],
        lat=parcels.locations[:, 1],
    )


class _Neighbours:
    """The curves of a map's parcels. It compares them by the same rules as the inspector."""

    def __init__(self, crop_map: Parcels, series: Series, period: str) -> None:
        series = with_variables(series.observed(), None)
        [(self.variable, values)] = series.values.items()
        keep = np.isfinite(values)
        if period:
            first, last = np.array(period.split("/"), "datetime64[D]")
            keep &= (series.date >= first) & (series.date <= last)
        self._series, self._facts = series.rows(keep), _facts(crop_map)
        self._facts = self._facts[np.diff(self._series.starts) > 0]
        self._places = np.where(np.isnan(crop_map.locations), series.positions, crop_map.locations)
        self.curve, self._members = cache(self._curve), cache(self._rows_of)

    def _curve(self, row: int) -> Curve:
        own = slice(*self._series.starts[row : row + 2])
        days = list(map(datetime.date.toordinal, self._series.date[own].tolist()))
        return Curve(days, self._series.values[self.variable][own].tolist())

    def _rows_of(self, crop: str, kind: str) -> np.ndarray:
        """The parcels that are "declared", "ok" or "named" as a crop. A correction overrules."""
        facts = self._facts
        if kind == "declared":
            has = (facts["declared"] == crop) & (facts["verdict"] != "red")
        else:
            statuses = ["ok"] if kind == "ok" else ["ok", "uncertain"]
            has = (facts["crop"] == crop) & facts["status"].isin(statuses)
        corrected = facts[CORRECTION] != ""
        return facts.index[np.where(corrected, facts[CORRECTION] == crop, has)].to_numpy()

    def _nearest(self, row: int, crop: str, kind: str) -> np.ndarray:
        others = self._members(crop, kind)
        east, north = (self._places[others] - self._places[row]).T
        metres = METRES_A_DEGREE * np.hypot(east * np.cos(np.radians(self._places[row, 1])), north)
        near = np.flatnonzero((metres <= curves.MAX_METRES) & (others != row))
        return others[near[np.argsort(metres[near])[: curves.MAX_NEIGHBOURS]]]

    def compare(self, row: int, facts: dict[str, Any]) -> list[Nearby]:
        """The crop that was found, then the declared one or, if that is the same, the second."""
        crops = {"found": facts["crop"]}
        if facts["declared"] not in ("", facts["crop"]):
            crops["declared"] = facts["declared"]
        elif facts["conf_2"] >= curves.MIN_SECOND_PROBABILITY:
            crops["second"] = facts["crop_2"]
        compared = []
        for role, crop in crops.items():
            if crop:
                rows = sure = self._nearest(row, crop, "declared" if role == "declared" else "ok")
                if role != "declared" and len(sure) < curves.MIN_RELIABLE:
                    rows = self._nearest(row, crop, "named")
                span = Range.of([self.curve(other) for other in rows])
                compared.append(Nearby(crop, role, len(rows), span, len(rows) == len(sure)))
        return compared


def _add_pictures(
    parcels: list[Evidence], places: list[Place], chips: Chips, feedback: Feedback
) -> None:
    """Cut the chips one date at a time, so that each file is opened and decoded once."""
    crops = list({parcel.facts[name] for parcel in parcels for name in ("crop", "declared")} - {""})
    grass = {
        c
        for c, meant in zip(crops, meanings(crops), strict=True)
        if meant and meant.group == "grass"
    }
    wanted = defaultdict(list)
    for parcel, place in zip(parcels, places, strict=True):
        is_grass = bool(grass & {parcel.facts["crop"], parcel.facts["declared"]})
        ranges = [crop.range for crop in parcel.nearby]
        why = (
            picture_days(parcel.curve, ranges, is_grass=is_grass)
            if parcel.variable == "NDVI"
            else {}
        )
        days = chips.days(place, list(why))
        # A page has room for two rows: both kinds of picture, or more dates of the first kind.
        kinds = chips.colours[: 2 if len(days) <= USUAL_COUNT else 1]
        for day, asked in days.items():
            wanted[day].append((parcel, place, kinds, why.get(day, "") if day == asked else ""))
    done, total = itertools.count(1), sum(map(len, wanted.values()))

    def cut(day: int) -> None:
        # One GDAL environment for all the chips is much faster than one for each.
        with rasterio.Env(), Reader() as reader:
            for parcel, place, kinds, why in wanted[day]:
                try:
                    found = chips.cut(place, day, kinds, reader)
                except UnreadableRasterError as error:
                    feedback.warn(str(error))
                    return
                parcel.pictures.update({(kind, day): (chip, why) for kind, chip in found.items()})
                if (count := next(done)) % 50 == 0:
                    feedback.progress(count / total)

    in_threads(cut, list(wanted))
