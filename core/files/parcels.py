"""The user's parcels: ids, fields and shapes."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from numpy.typing import NDArray
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from ..errors import ParcelCropError, listing
from ..jobs.options import Layer, MapParcels
from ..terms.fields import COPY_NUMBER, ID, result_fields
from . import cells
from .tables import Area, Features, check_count, read_features, required_column

Shapes = NDArray[np.object_]
"""Shapely geometries; None where a parcel has none."""

LON_LAT = "EPSG:4326"
POSITION_COLUMNS = (("parcel_lon", "parcel_lat"), ("lon", "lat"), ("longitude", "latitude"))
MAX_PARCELS = 20_000_000
MAX_VERTICES = 2_000_000
_COLLECTION = shapely.GeometryType.GEOMETRYCOLLECTION
# An invalid outline longer than this many diagonals of its box takes minutes to repair.
_MAX_LENGTH_RATIO = 300


@dataclass(frozen=True)
class Parcels:
    """Parcels in file order. `features` is written back untouched, whatever `shapes` repairs."""

    source: Layer
    features: Features
    ids: "pd.Index"
    id_field: str | None = None  # None where the parcels were numbered
    #: On a crop map that is being made again, the fields that its last run computed.
    results: pa.Table | None = None
    from_layer: bool = True  # False where `source` is a series, which only gave the ids
    code_list: str = ""  # the national list that explains their crop labels, if one does

    @classmethod
    def from_ids(cls, ids: "pd.Index", source: Layer) -> "Parcels":
        """Parcels that have only an id."""
        return cls(source, Features(pa.table({ID: pa.array(ids)})), ids, ID, from_layer=False)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def fields(self) -> pa.Table:
        return self.features.fields

    @property
    def has_geometry(self) -> bool:
        return self.features.wkb is not None

    def field(self, name: str) -> "pd.Series":
        """A field, in any letter case. Whole numbers with NULLs stay whole (Int64)."""
        found = required_column(self.fields, name, self.source)
        column = self.fields[found]
        if pa.types.is_integer(column.type):
            return (
                column.cast(pa.int64())
                .to_pandas(types_mapper=lambda _: pd.Int64Dtype())
                .rename(found)
            )
        return column.to_pandas().rename(found)

    @cached_property
    def crs(self) -> CRS:
        self._require_geometry()
        crs = CRS(self.features.crs) if self.features.crs else None
        if crs is None or crs.is_engineering or crs.name.lower().startswith("undefined"):
            raise ParcelCropError("no_crs", layer=self.source)
        return crs

    @cached_property
    def shapes(self) -> Shapes:
        """Flat, valid geometries in the layer's CRS: curves made straight, faults repaired.

        Of a collection, which clipping often leaves, only the polygons count.
        """
        shapes = parse_wkb(self._require_geometry())
        shapes[shapely.is_empty(shapes) | ~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
        if (vertices := shapely.get_num_coordinates(shapes)).max(initial=0) > MAX_VERTICES:
            raise ParcelCropError(
                "too_many_vertices",
                id=self.ids[vertices.argmax()],
                count=vertices.max(),
                limit=MAX_VERTICES,
            )
        has_height = shapely.has_z(shapes) | shapely.has_m(shapes)
        shapes[has_height] = shapely.force_2d(shapes[has_height])
        for row in np.flatnonzero(shapely.get_type_id(shapes) == _COLLECTION):
            parts = shapely.get_parts(shapely.get_parts(shapes[row]))
            if len(polygons := parts[shapely.get_dimensions(parts) == 2]):
                shapes[row] = shapely.multipolygons(polygons)
        return repair(shapes)

    def shapes_in(self, crs: Any) -> Shapes:
        """`shapes` in another CRS; None where a parcel has no place in it."""
        return reproject(self.shapes, self.crs, crs)

    @cached_property
    def positions(self) -> NDArray[np.float64]:
        """(parcels, 2) longitude and latitude of the centroids; NaN without geometry or CRS."""
        if not self.has_geometry or not self.features.crs:
            return np.full((len(self), 2), np.nan)
        centres = shapely.bounds(shapely.centroid(self.shapes))
        positions = np.column_stack(transformer(self.crs, LON_LAT).transform(*centres.T[:2]))
        return np.where(np.isfinite(positions), positions, np.nan)

    @cached_property
    def locations(self) -> NDArray[np.float64]:
        """`positions`, or for a plain table the positions that its fields state."""
        return self.positions if self.has_geometry else stated_positions(self.fields, len(self))

    @cached_property
    def hectares(self) -> NDArray[np.float64]:
        """True areas, whatever the CRS; NaN for a point, and without geometry or CRS."""
        if not self.has_geometry or not self.features.crs:
            return np.full(len(self), np.nan)
        areas = shapely.area(self.shapes_in("EPSG:6933")) / 10_000
        return np.where(shapely.get_dimensions(self.shapes) == 0, np.nan, areas)

    def take(self, rows: NDArray[np.integer]) -> "Parcels":
        """Some of the parcels, with the ids that they had."""
        old = self.features
        wkb = None if old.wkb is None else old.wkb.take(rows)
        features = Features(old.fields.take(rows), wkb, old.crs, old.geometry_type)
        return Parcels(
            self.source, features, self.ids[rows], self.id_field, code_list=self.code_list
        )

    def with_fields(self, fields: pa.Table) -> "Parcels":
        """The same parcels with other fields. What was computed from the outlines is kept."""
        return self._changed(features=replace(self.features, fields=fields))

    def with_code_list(self, name: str) -> "Parcels":
        return self._changed(code_list=name)

    def _changed(self, **attributes: Any) -> "Parcels":
        other = replace(self, **attributes)
        vars(other).update({k: v for k, v in vars(self).items() if k not in vars(other)})
        return other

    def without_results(self) -> "Parcels":
        """Set aside the fields that a run computed. They follow `parcel_id`."""
        names = self.fields.column_names
        later = names[names.index(ID) + 1 :] if ID in names else []
        computed = [name for name in later if name in result_fields(later)]
        if self.results is not None or "crop" not in computed:
            return self
        other = self.with_fields(self.fields.drop_columns(computed))
        vars(other)["results"] = self.fields.select(computed)
        return other

    def _require_geometry(self) -> pa.ChunkedArray:
        if self.features.wkb is None:
            raise ParcelCropError("no_geometry", layer=self.source)
        return self.features.wkb


def parse_wkb(column: pa.ChunkedArray) -> Shapes:
    """Outlines as Shapely geometries, with curves made straight."""
    wkb = column.to_numpy()
    # ISO WKB numbers the curved types from 8. GDAL can straighten them, and Shapely cannot.
    curved = [n for n, blob in enumerate(wkb) if blob and _geometry_code(blob) > 6]
    if curved:
        wkb[curved] = _straighten(wkb[curved])
    return np.asarray(shapely.from_wkb(wkb, on_invalid="fix"))


def stated_positions(table: pa.Table, count: int) -> NDArray[np.float64]:
    """(rows, 2) from the columns lon and lat, or from Earth Engine's .geo; NaN without them."""
    names, positions = table.column_names, np.full((count, 2), np.nan)
    for pair in POSITION_COLUMNS:
        found = [cells.find_column(names, name) for name in pair]
        parsed = (cells.decimals(table[name].cast(pa.string())) for name in found if name)
        if len(columns := [column for column in parsed if column is not None]) == 2:
            positions = np.column_stack(columns)
            break
    if ".geo" in names and cells.is_text(table[".geo"]) and np.isnan(positions).all():
        shapes = shapely.from_geojson(table[".geo"].to_numpy(), on_invalid="ignore")
        positions = shapely.bounds(shapely.centroid(shapes))[:, :2]
    return np.where((np.abs(positions) <= (180, 90)).all(axis=1, keepdims=True), positions, np.nan)


def _geometry_code(wkb: bytes) -> int:
    return (int.from_bytes(wkb[1:5], "little" if wkb[0] else "big") & 0xFFFF) % 1000


def _straighten(wkb: NDArray[np.object_]) -> NDArray[np.object_]:
    import io

    import pyogrio.raw

    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        pyogrio.raw.write(file, wkb, [], [], driver="GPKG", geometry_type="Unknown")
        return np.asarray(pyogrio.raw.read(file, force_2d=True)[2])


def only(shapes: Shapes, kept: NDArray[np.bool_]) -> Shapes:
    """The shapes, with None in place of those that are not kept."""
    return np.where(kept, shapes, np.array(None))


def repair(shapes: Shapes) -> Shapes:
    """Valid geometries, in place. A scribble, or a polygon that encloses nothing, becomes None."""
    invalid = np.flatnonzero(~shapely.is_valid(shapes) & ~shapely.is_missing(shapes))
    west, south, east, north = shapely.bounds(shapes[invalid]).T
    is_scribble = shapely.length(shapes[invalid]) > _MAX_LENGTH_RATIO * np.hypot(
        east - west, north - south
    )
    shapes[invalid[is_scribble]] = None
    repaired = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    shapes[invalid] = only(repaired, ~shapely.is_empty(repaired))
    return shapes


def transformer(source: Any, target: Any) -> Transformer:
    """From one CRS to another, x before y."""
    try:
        return Transformer.from_crs(source, target, always_xy=True)
    except ProjError:
        raise ParcelCropError(
            "crs_conversion", source=CRS(source).name, target=CRS(target).name
        ) from None


def reproject(shapes: Shapes, source: Any, target: Any) -> Shapes:
    """Geometries in another CRS; None where one has no place in it."""
    if CRS(source).equals(CRS(target), ignore_axis_order=True):
        return shapes
    moved = shapely.transform(shapes, transformer(source, target).transform, interleaved=False)
    moved[~np.isfinite(shapely.bounds(moved)).all(axis=1)] = None
    return np.asarray(moved)


def read_parcels(
    layer: Layer, id_field: str | None = None, within: Area | None = None, *, numbered: bool = False
) -> Parcels:
    """Read a parcel layer or table, and give every parcel its id.

    Of a large layer, parcels that are not `within` an area may be left out. No id changes for it.
    `numbered` ignores any id field, for a job that joins nothing.
    """
    features = read_features(layer, within=within, max_rows=MAX_PARCELS)
    if features.places is not None and not len(features.places):
        raise ParcelCropError("no_parcel_in_imagery", layer=layer)
    table = features.fields
    count = len(features)
    if not count:
        raise ParcelCropError("no_parcels", layer=layer)
    check_count(layer, count, MAX_PARCELS)
    name = (
        required_column(table, id_field, layer)
        if id_field
        else cells.find_column(table.column_names, ID)
    )
    numbers = (np.arange(count) if features.places is None else features.places.to_numpy()) + 1
    if COPY_NUMBER in table.column_names:
        numbers, table = table[COPY_NUMBER].to_numpy(), table.drop_columns(COPY_NUMBER)
    if features.is_text:
        table = pa.table(
            {
                n: cells.ids(table[n], n) if n == name and not numbered else cells.typed(table[n])
                for n in table.column_names
            }
        )
    features = replace(features, fields=table)
    if name is None or numbered:
        return Parcels(layer, features, pd.Index(numbers))
    ids = pd.Index(table[name].to_pandas())
    _check_ids(ids, name, layer)
    parcels = Parcels(layer, features, ids, name)
    return parcels.without_results() if isinstance(layer, MapParcels) else parcels


def _check_ids(ids: "pd.Index", name: str, layer: Layer) -> None:
    keys = cells.id_keys(ids)
    if len(empty := np.flatnonzero(ids.isna() | (keys == ""))):
        raise ParcelCropError("empty_ids", field=name, layer=layer, rows=listing(empty + 1))
    if len(repeated := keys[keys.duplicated()].unique()):
        raise ParcelCropError("repeated_ids", field=name, layer=layer, ids=listing(repeated))
