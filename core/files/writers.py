"""Writing one table, with or without outlines, in each of the formats."""

import json
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..terms.fields import ID
from ..terms.formats import DRIVERS, GEOMETRY_ONLY
from . import geopackage, workbooks
from .tables import Features

_GEOMETRY_TYPES = {  # by their codes in ISO WKB
    **{1: "Point", 3: "Polygon", 4: "MultiPoint", 6: "MultiPolygon"},
    **{1001: "Point Z", 1003: "Polygon Z", 1006: "MultiPolygon Z"},
}
_GEOMETRY = "parcelcrop_geometry"

Watcher = Callable[[pa.RecordBatchReader], pa.RecordBatchReader]
"""Passes rows on as they go into a file, as `with_progress` does."""


def write_file(
    rows: pa.RecordBatchReader,
    path: Path,
    name: str,
    features: Features | None = None,
    metadata: Mapping[str, str] | None = None,
    watch: Watcher = lambda rows: rows,
) -> None:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        from .spreadsheets import write_csv

        write_csv(watch(rows), path)
    elif suffix == ".parquet":
        _write_parquet(rows, path, features, watch)
    elif suffix == ".xlsx":
        table = rows.read_all()
        if len(table) > workbooks.MAX_ROWS:
            raise ParcelCropError(
                "too_many_rows", count=len(table), limit=workbooks.MAX_ROWS, file=path.name
            )
        _write_ogr(table.to_reader(), path, name[: workbooks.MAX_SHEET_NAME], None, None, watch)
    elif suffix in GEOMETRY_ONLY and not features:
        raise ParcelCropError("result_needs_geometry", file=path.name)
    else:
        _write_ogr(rows, path, name, features, metadata if suffix == ".gpkg" else None, watch)
        if suffix == ".gpkg" and not features and ID in rows.schema.names:
            geopackage.index_ids(path, name)


def with_progress(
    rows: pa.RecordBatchReader, count: int, feedback: Feedback
) -> pa.RecordBatchReader:
    """The same rows, about `count` of them, which report progress as they are written."""

    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in rows:
            yield batch
            done += len(batch)
            feedback.progress(done / max(count, done, 1))

    return pa.RecordBatchReader.from_batches(rows.schema, batches())


def _write_parquet(
    rows: pa.RecordBatchReader, path: Path, features: Features | None, watch: Watcher
) -> None:
    import pyarrow.parquet
    from pyproj import CRS

    if features:  # GeoPandas would pass the fields through pandas, which changes their types
        crs = CRS(features.crs).to_json_dict() if features.crs else None
        column: dict[str, Any] = {"encoding": "WKB", "geometry_types": [], "crs": crs}
        geo = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": column}}
        table = rows.read_all().append_column("geometry", features.wkb)
        rows = table.replace_schema_metadata({"geo": json.dumps(geo)}).to_reader()
    repeating = [field.name for field in rows.schema if field.type != pa.float32()]
    with (
        path.open("wb") as file,
        pyarrow.parquet.ParquetWriter(file, rows.schema, use_dictionary=repeating) as writer,
    ):
        for batch in watch(rows):
            writer.write_batch(batch)


def _write_ogr(
    rows: pa.RecordBatchReader,
    path: Path,
    name: str,
    features: Features | None,
    metadata: Mapping[str, str] | None,
    watch: Watcher,
) -> None:
    import pyogrio

    driver = DRIVERS[path.suffix.lower()]
    details: dict[str, Any] = {"layer_options": {}}
    if features:
        table = rows.read_all()
        if driver == "GPKG":
            details["layer_options"] = _key_and_geometry_names(table)
        elif driver == "FlatGeobuf":  # its index would reorder parcels, and drop empty ones
            details["layer_options"] = {"SPATIAL_INDEX": "NO"}
        rows = table.append_column(_GEOMETRY, features.wkb).to_reader()
        details |= {
            "geometry_name": _GEOMETRY,
            "geometry_type": features.geometry_type,
            "crs": features.crs,
        }
    with warnings.catch_warnings(action="ignore"):
        pyogrio.write_arrow(watch(rows), path, name, driver, layer_metadata=metadata, **details)


def _key_and_geometry_names(table: pa.Table) -> dict[str, str]:
    """Column names for a GeoPackage that no field has. A rising `fid` stays the key."""
    fields = {name.lower(): table[name] for name in table.column_names}
    if "fid" in fields and fields["fid"].type == pa.int64() and not fields["fid"].null_count:
        fid = fields["fid"].to_numpy()
        if fid[0] > 0 and (fid[1:] > fid[:-1]).all() and "fid" in table.column_names:
            del fields["fid"]
    names = {"FID": "fid", "GEOMETRY_NAME": "geom"}
    for key in names:
        while names[key] in fields:
            names[key] += "_"
    return names


def with_one_type(features: Features) -> Features:
    """Outlines of one declared type: polygons among multipolygons become multipolygons."""
    wkb: pa.ChunkedArray = features.wkb
    headers = pc.binary_slice(wkb.drop_null(), 0, 5).unique().to_pylist()
    codes = sorted(int.from_bytes(header[1:], "little") for header in headers)
    if codes in ([3, 6], [1003, 1006]):
        shapes = shapely.from_wkb(wkb.to_numpy(), on_invalid="fix")
        single = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
        shapes[single] = shapely.multipolygons(shapes[single, None])
        wkb = pa.chunked_array([shapely.to_wkb(shapes, byte_order=1, flavor="iso")], pa.binary())
        codes = codes[1:]
    kind = "Unknown" if len(codes) > 1 else features.geometry_type
    return replace(
        features,
        wkb=wkb,
        geometry_type=_GEOMETRY_TYPES.get(codes[0], kind) if len(codes) == 1 else kind,
    )
