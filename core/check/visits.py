"""The list of visits: every flagged parcel, by farm, with the most land in doubt first."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..crops.mapstyle import shown_names
from ..crops.summary import group_values
from ..crops.totals import as_text, hectares_of
from ..files.cells import find_column
from ..files.parcels import Parcels
from ..jobs.options import Layer
from ..terms.fields import ID
from ..terms.language import language, tr
from ..terms.reasons import REASONS

FLAGGED = ("red", "yellow")
COLUMNS = (
    *("rank", ID, "verdict", "declared", "crop", "doubt", "area_ha", "at_stake_ha", "reason"),
    *("latitude", "longitude"),
)
#: Fields that name a parcel's farm. PACAGE is the farm's number in French declarations.
_FARM_FIELDS = ("farm", "farm_id", "holding", "holding_id", "pacage", "exploitation")


def farm_values(parcels: Parcels, field: str | None) -> pd.Series | None:
    """Each parcel's farm, from `field` or else from a field with a usual name; None without."""
    found = (find_column(parcels.fields.column_names, name) for name in _FARM_FIELDS)
    field = field or next(filter(None, found), None)
    return group_values(parcels, field) if field else None


def list_visits(checked: pa.Table, parcels: Parcels, farms: pd.Series | None) -> pd.DataFrame:
    """The red and yellow parcels of a checked map: the farm, if it is known, and `COLUMNS`.

    `at_stake_ha` is the area times the doubt. `rank` counts the red parcels by it, then the yellow
    ones. Farms are in the order of their red hectares at stake, then of their yellow ones. The
    index is each parcel's row in the map.
    """
    rows = np.flatnonzero(as_text(checked, "verdict").isin(FLAGGED))
    flagged, hectares = checked.take(rows), hectares_of(parcels)[rows]
    doubt = flagged["doubt"].to_numpy().astype(float)
    visits = pd.DataFrame(
        {
            ID: parcels.ids[rows],
            **{name: as_text(flagged, name) for name in ("verdict", "declared", "crop")},
            "doubt": doubt,
            "area_ha": hectares.round(4),
            "at_stake_ha": (hectares * doubt).round(4),
            "reason": reasons(flagged),
            "latitude": parcels.locations[rows, 1].round(6),
            "longitude": parcels.locations[rows, 0].round(6),
        }
    ).set_index(rows)
    visits = visits.sort_values(["verdict", "at_stake_ha", "doubt"], ascending=[True, False, False])
    visits = visits.assign(rank=np.arange(len(visits)) + 1)[list(COLUMNS)]
    if farms is None:
        return visits
    farm = farms.iloc[visits.index].set_axis(visits.index)
    number = pd.factorize(farm)[0]
    # A parcel whose farm is unknown is a visit of its own.
    number = np.where(number < 0, len(number) + np.arange(len(number)), number)
    stake = visits["at_stake_ha" if np.isfinite(hectares).any() else "doubt"].fillna(0)
    red, yellow = (np.bincount(number, stake * (visits["verdict"] == v))[number] for v in FLAGGED)
    name = f"{farm.name}_in" if find_column(COLUMNS, str(farm.name)) else farm.name
    visits.insert(0, name, farm)
    return visits.iloc[np.lexsort((visits["rank"], number, -yellow, -red))]


def reasons(checked: pa.Table) -> list[str]:
    """Each parcel's reason in the user's language. The map itself stores it in English."""
    stored, code, declared, seen = (
        as_text(checked, name) for name in ("reason", "reason_code", "declared", "crop")
    )
    if language() == "en":
        return list(stored)
    names = shown_names(list({*declared, *seen} - {""})) | {"": ""}
    written = [tr(name) for name in as_text(checked, "decl_as")]
    return [
        tr(REASONS[key], declared=name or names[said], seen=names[found])
        if key in REASONS
        else text
        for text, key, name, said, found in zip(stored, code, written, declared, seen, strict=True)
    ]


def default_table(output: Path, visits: pd.DataFrame) -> Layer:
    """A CSV file beside `output` that is free, or that has only the columns of these visits."""
    header = ",".join(f'"{name}"' for name in visits.columns).encode()
    path, number = output.with_name(f"{output.stem}_visits.csv"), 1
    while path.exists() and not (path.is_file() and _first_line(path).endswith(header)):
        number += 1
        path = path.with_name(f"{output.stem}_visits_{number}.csv")
    return Layer(path)


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.readline(10_000).rstrip()
