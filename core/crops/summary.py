"""Parcels and hectares by crop, for each farm or each polygon of another layer."""

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.cells import find_column, is_text
from ..files.parcels import Parcels
from ..terms.language import tr
from .mapstyle import shown_names
from .totals import CORRECTED, final_crops, hectares_of, require_crop_map

#: The columns that split `area_ha` by reliability. They add up to it.
RELIABILITY = ("reliable_ha", "corrected_ha", "uncertain_ha", "no_crop_ha")
COLUMNS = ("crop", "crop_name", "parcels", "area_ha", *RELIABILITY)

_COLUMN_OF = {"ok": "reliable_ha", CORRECTED: "corrected_ha", "uncertain": "uncertain_ha"}
_ROUNDING = 1e-6  # A smaller share of a parcel comes from rounding along a shared boundary.
_OUTSIDE = -1
_BATCH = 20_000  # parcels between two reports of progress


def summarise(
    crop_map: Parcels,
    group_field: str | None,
    areas: Parcels | None,
    areas_field: str | None,
    feedback: Feedback,
) -> pd.DataFrame:
    """A row for each group and crop: the group's columns, then `COLUMNS`.

    A parcel that crosses the edge of one of the `areas` is shared out by area, and is counted
    once, where most of it lies. What is in no group has a row whose group is empty.
    """
    require_crop_map(crop_map)
    hectares = hectares_of(crop_map)
    if unmeasured := np.count_nonzero(np.isnan(hectares)):
        feedback.warn(
            tr("{count:,} parcels have no area, so they are only counted.", count=unmeasured)
        )
    groups = []
    pieces = pd.DataFrame({"parcel": np.arange(len(crop_map)), "share": 1.0, "parcels": 1})
    if areas is not None:
        if not areas_field and find_column(areas.fields.column_names, group_field or ""):
            areas_field, group_field = group_field, None
        pieces = _overlay(crop_map, areas, feedback)
        names = _names(areas, areas_field)
        groups.append(names.reindex(pieces["area"]))
    rows = pieces["parcel"].to_numpy()
    if group_field:
        groups.append(group_values(crop_map, group_field).iloc[rows])
    keys: dict[str, pd.Series] = {}
    for group in groups:
        name = str(group.name)
        while find_column([*COLUMNS, *keys], name):
            name += "_in"
        keys[name] = group.reset_index(drop=True)

    crops = final_crops(crop_map.fields).iloc[rows].reset_index(drop=True)
    area = np.nan_to_num(hectares)[rows] * pieces["share"].to_numpy()
    column = crops["status"].map(_COLUMN_OF).fillna("no_crop_ha")
    table = pd.DataFrame(
        keys
        | {"crop": crops["crop"], "parcels": pieces["parcels"], "area_ha": area}
        | {name: np.where(column == name, area, 0.0) for name in RELIABILITY}
    )
    table = table.groupby([*keys, "crop"], dropna=False, as_index=False).sum()
    table = table.sort_values(["area_ha", "parcels"], ascending=False)
    table = table.iloc[np.argsort(table["crop"] == "", kind="stable")]
    table = table.sort_values(list(keys), kind="stable").reset_index(drop=True)
    named = table["crop"] != ""
    shown = shown_names(table["crop"][named].unique().tolist())
    table["crop_name"] = table["crop"].map(shown | {"": tr("No crop given")})
    table["crop"] = table["crop"].where(named)
    return table[[*keys, *COLUMNS]].round(dict.fromkeys(("area_ha", *RELIABILITY), 4))


def group_values(parcels: Parcels, field: str) -> pd.Series:
    """A field to group by. Blank text is no value, and outer spaces do not count."""
    values = parcels.field(field)
    column = parcels.fields[str(values.name)]
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        raise ParcelCropError("group_field_nested", field=values.name)
    return values.str.strip().replace("", None) if is_text(column) else values


def _names(areas: Parcels, field: str | None) -> pd.Series:
    """What each area is called: by default, its first text that no other has, or its row."""
    if field:
        return group_values(areas, field)
    texts = [name for name in areas.fields.column_names if is_text(areas.fields[name])]
    for name in texts:
        if (values := group_values(areas, name)).nunique() == len(areas):
            return values
    return pd.Series(np.arange(len(areas)) + 1, dtype="Int64", name="area")


def _overlay(crop_map: Parcels, areas: Parcels, feedback: Feedback) -> pd.DataFrame:
    """A row for each piece of a parcel: `area`, `share`, and 1 in `parcels` for the largest."""
    polygons, shapes = areas.shapes_in(crop_map.crs), crop_map.shapes
    if shapely.get_dimensions(polygons).max() != 2:
        raise ParcelCropError("areas_not_polygons", layer=areas.source)
    polygons = np.where(shapely.is_valid(polygons), polygons, shapely.make_valid(polygons))
    shapely.prepare(polygons)
    area, parcel = shapely.STRtree(shapes).query(polygons, "intersects")
    if not len(parcel):
        raise ParcelCropError("areas_elsewhere", areas=areas.source, layer=crop_map.source)
    share = np.ones(len(parcel))
    whole = shapely.area(shapes[parcel])
    cut = np.flatnonzero(~shapely.covers(polygons[area], shapes[parcel]) & (whole > 0))
    for start in range(0, len(cut), _BATCH):
        some = cut[start : start + _BATCH]
        inside = shapely.intersection(polygons[area[some]], shapes[parcel[some]])
        share[some] = shapely.area(inside) / whole[some]
        feedback.progress((start + len(some)) / len(cut))
    rest = 1 - np.bincount(parcel, share, len(shapes))
    if twice := np.count_nonzero(rest < -0.01):
        feedback.warn(
            tr(
                "The areas overlap on {count:,} parcels. Their hectares count in each area, so the "
                "grand total is too high.",
                count=twice,
            )
        )
    if outside := np.count_nonzero(rest > 0.01):
        feedback.info(
            tr(
                "{count:,} parcels lie wholly or partly outside the areas. That land is in the "
                "rows that have no area.",
                count=outside,
            )
        )
    pieces = pd.DataFrame(
        {
            "parcel": np.append(parcel, np.arange(len(shapes))),
            "area": np.append(area, np.full(len(shapes), _OUTSIDE)),
            "share": np.append(share, rest),
        }
    )
    pieces = pieces[pieces["share"] > _ROUNDING].sort_values(
        "share", ascending=False, kind="stable"
    )
    return pieces.assign(parcels=(~pieces["parcel"].duplicated()).astype(int)).reset_index(
        drop=True
    )
