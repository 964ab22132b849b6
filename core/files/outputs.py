"""Writing layers and tables: whole or not at all, and never at the cost of other layers."""

import json
import sqlite3
import struct
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import ParcelCropError
from ..jobs import records
from ..jobs.options import Layer
from ..terms.fields import ID
from ..terms.formats import DRIVERS, GEOMETRY_ONLY
from . import geopackage
from .parcels import Parcels
from .paths import check_columns, replacing, scratch_beside
from .tables import Features

Rows: TypeAlias = pd.DataFrame | pa.Table | pa.RecordBatchReader
"""A table; as a reader it is written batch by batch and never held whole."""

_GEOMETRY = "parcelcrop_geometry"
_MOST_SHEET_ROWS = 1_048_575


def write_table(rows: Rows, output: Layer) -> str:
    """Write a table without geometry, and return where it is."""
    with _staged(output) as path:
        _write(_reader(rows), path, output.title)
    return address(output)


def write_parcels(
    parcels: Parcels,
    new_fields: pd.DataFrame | pa.Table,
    output: Layer,
    style: str | None = None,
    *,
    tables: Mapping[str, Rows] | None = None,
    metadata: Mapping[str, str] | None = None,
    replace: tuple[str, ...] = (),
) -> str:
    """Write every parcel with its own fields, `parcel_id` and `new_fields`; return where.

    `new_fields` has a row per parcel, in order; NaN is written as NULL. An input field that has
    the name of a new one is kept as `<name>_in`, unless it is listed in `replace`.
    `style` is QML. Each of `tables` goes to `records.companion(output, key)`.
    `metadata` is stored with a GeoPackage layer.
    """
    table = _merge(parcels, _reader(new_fields).read_all(), replace)
    check_columns(output, table.column_names)
    features = parcels.features if parcels.has_geometry else None
    with _staged(output) as path:
        _write(table.to_reader(), path, output.title, features, metadata)
        if style and features and output.suffix == ".gpkg":
            geopackage.store_style(path, output.title, style)
        elif style and features and output.suffix not in (".csv", ".xlsx"):
            path.with_suffix(".qml").write_text(style, encoding="utf-8")
        for key, rows in (tables or {}).items():
            beside = records.companion(output, key)
            _write(_reader(rows), path.with_name(beside.path.name), beside.title)
    return address(output, spatial=parcels.has_geometry)


def address(output: Layer, spatial: bool = False) -> str:
    """A written layer as QGIS opens it: the bare path where that cannot mean another layer."""
    if output.suffix != ".gpkg":
        return str(output.path)
    found = records.layers(output.path)
    rivals = [name for name in found if name != output.title and (found[name] or not spatial)]
    return str(Layer(output.path, output.title) if rivals or output.name else output)


def _reader(rows: Rows) -> pa.RecordBatchReader:
    if isinstance(rows, pd.DataFrame):
        rows = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
    if isinstance(rows, pa.RecordBatchReader):
        return rows
    return pa.table([_storable(c) for c in rows.columns], rows.column_names).to_reader(2**18)


def _storable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type):
        return column.cast(pa.string())
    if pa.types.is_floating(column.type) and pc.all(pc.is_finite(column)).as_py() is False:
        return pc.if_else(pc.is_finite(column), column, None)
    return column


def _merge(parcels: Parcels, new: pa.Table, replace: tuple[str, ...]) -> pa.Table:
    ours = {ID: pa.array(parcels.ids)} | dict(zip(new.column_names, new.columns, strict=True))
    reserved = {name.lower() for name in ours}
    taken = reserved | {name.lower() for name in parcels.fields.column_names}
    fields, columns = [], []
    for field, column in zip(parcels.fields.schema, parcels.fields.columns, strict=True):
        name = field.name
        if name.lower() in replace or (name == parcels.id_field and name.lower() == ID):
            continue
        if name.lower() in reserved:
            while name.lower() in taken:
                name += "_in"
        reserved.add(name.lower())
        taken.add(name.lower())
        fields.append(field.with_name(name))
        columns.append(column)
    fields += [pa.field(name, column.type) for name, column in ours.items()]
    return pa.table(columns + list(ours.values()), schema=pa.schema(fields))


@contextmanager
def _staged(output: Layer) -> Iterator[Path]:
    """A file to write to, which starts as a copy where the output is an existing GeoPackage."""
    try:
        if output.suffix == ".gpkg" and output.path.exists():
            with scratch_beside(output.path) as folder:
                path = folder / output.path.name
                with geopackage.updating(output.path, path):
                    yield path
        else:
            with replacing(output.path) as path:
                yield path
            if output.suffix == ".shp":  # these would index the shapes that were there before
                for index in (".qix", ".sbn", ".sbx"):
                    output.path.with_suffix(index).unlink(missing_ok=True)
    except (RuntimeError, OSError, sqlite3.Error, pa.ArrowException) as error:
        raise ParcelCropError(
            f"{output} could not be written ({error}). Check that the disk has room and that no "
            "other program is editing the file."
        ) from error


def _write(
    rows: pa.RecordBatchReader,
    path: Path,
    name: str,
    features: Features | None = None,
    metadata: Mapping[str, str] | None = None,
) -> None:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        from .spreadsheets import write_csv

        write_csv(rows, path)
    elif suffix == ".parquet":
        _write_parquet(rows, path, features)
    elif suffix == ".xlsx":
        table = rows.read_all()
        if len(table) > _MOST_SHEET_ROWS:
            raise ParcelCropError(
                f"The result has {len(table):,} rows and a sheet holds {_MOST_SHEET_ROWS:,}: "
                f"write .gpkg or .parquet instead of {path.name}."
            )
        _write_ogr(table.to_reader(), path, name[:31], None, None)
    elif suffix in GEOMETRY_ONLY and not features:
        raise ParcelCropError(
            f"The result has no geometry, which {path.name} needs: give a parcel layer, or write "
            ".gpkg or .csv."
        )
    else:
        _write_ogr(rows, path, name, features, metadata if suffix == ".gpkg" else None)
        if suffix == ".gpkg" and not features and ID in rows.schema.names:
            geopackage.index_ids(path, name)


def _write_parquet(rows: pa.RecordBatchReader, path: Path, features: Features | None) -> None:
    import pyarrow.parquet
    from pyproj import CRS

    if features:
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
        for batch in rows:
            writer.write_batch(batch)


def _write_ogr(
    rows: pa.RecordBatchReader,
    path: Path,
    name: str,
    features: Features | None,
    metadata: Mapping[str, str] | None,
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
        wkb, kind = _one_type(features)
        rows = table.append_column(_GEOMETRY, wkb).to_reader()
        details |= {"geometry_name": _GEOMETRY, "geometry_type": kind, "crs": features.crs}
    with warnings.catch_warnings(action="ignore"):
        pyogrio.write_arrow(rows, path, name, driver, layer_metadata=metadata, **details)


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


def _one_type(features: Features) -> tuple[pa.ChunkedArray, str]:
    """Geometries and their declared type. Polygons among multipolygons become multipolygons."""
    wkb: pa.ChunkedArray = features.wkb
    headers = pc.binary_slice(wkb.drop_null(), 0, 5).unique().to_pylist()
    codes = sorted(int.from_bytes(header[1:], "little") for header in headers)
    name = {3: "Polygon", 6: "MultiPolygon", 1003: "Polygon Z", 1006: "MultiPolygon Z"}
    if codes in ([3, 6], [1003, 1006]):
        single, multi = (struct.pack("<BI", 1, code) for code in codes)
        wrap = multi + struct.pack("<I", 1)
        blobs = [wrap + b if b and b.startswith(single) else b for b in wkb.to_pylist()]
        return pa.chunked_array([blobs], pa.binary()), name[codes[1]]
    if len(codes) == 1:
        return wkb, name.get(codes[0], features.geometry_type)
    return wkb, "Unknown" if codes else features.geometry_type
