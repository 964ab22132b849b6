"""Reading a layer or table of any format into Arrow."""

import json
import math
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..errors import ParcelCropError, listing
from ..jobs import records
from ..jobs.options import Frame, Layer
from ..terms.fields import COPY_KEY
from . import archives, cells

SPREADSHEETS = (".csv", ".tsv", ".txt", ".xlsx")
MAX_READ_WHOLE = 200_000  # A layer of more features is read only where it is needed.

Area = Callable[[str], tuple[float, float, float, float]]
"""Gives the bounds of what is wanted, in a layer's CRS."""


@dataclass(frozen=True)
class Features:
    """A layer as its file holds it: fields in their own types, geometry as WKB."""

    fields: pa.Table
    wkb: pa.ChunkedArray | None = None
    crs: str | None = None
    geometry_type: str = "Unknown"
    places: pa.Array | None = None  # the features' positions in the file, where not all were read
    is_text: bool = False  # from a CSV file or a workbook, whose cells have no type

    def __len__(self) -> int:
        return len(self.fields if self.wkb is None else self.wkb)


@dataclass(frozen=True)
class _Member(Layer):
    """A file inside an archive. Messages name the archive, which is what the user chose."""

    archive: Layer = Layer(Path())
    address: str = ""  # for GDAL; `path` loses the double slash of a network drive

    def __str__(self) -> str:
        return str(self.archive)


def _address(layer: Layer) -> str | Path:
    return layer.address if isinstance(layer, _Member) else layer.path


def read_table(layer: Layer, numeric: Callable[[str], bool] = lambda name: False) -> pa.Table:
    """A table's fields. From a CSV or workbook they are text, but for the `numeric` ones.

    `cells` has the functions that find columns and turn text into numbers and dates.
    """
    return read_features(layer, spatial=False, numeric=numeric).fields


def read_features(
    layer: Layer,
    spatial: bool = True,
    numeric: Callable[[str], bool] = lambda name: False,
    within: Area | None = None,
    max_rows: float = math.inf,
    columns: Sequence[str] | None = None,
) -> Features:
    """A layer with its geometry. `spatial` says which kind to prefer in a file of several.

    Of a large layer, the features that are not `within` an area may be left unread. A file
    that states more than `max_rows` rows is refused unread. `columns` limits the fields.
    """
    if isinstance(layer, Frame):
        return _from_frame(layer, spatial)
    with ExitStack() as stack:
        if archives.is_archive(layer):
            stack.enter_context(_reading(layer))
            path, name = stack.enter_context(archives.opened(layer, spatial))
            layer = _Member(Path(path), name, layer, path)
        if layer.suffix in SPREADSHEETS:
            from . import spreadsheets

            return Features(spreadsheets.read(layer, numeric, columns), is_text=True)
        if layer.suffix in (".parquet", ".geoparquet"):
            return _read_parquet(layer, max_rows, columns)
        return _read_with_gdal(layer, spatial, within, max_rows, columns)


def check_count(layer: Layer, count: int, max_rows: float) -> None:
    if count > max_rows:
        raise ParcelCropError("too_many_parcels", layer=layer, count=count, limit=max_rows)


def locate(layer: Layer, spatial: bool = True) -> Layer:
    """The layer that is meant, by name, in a file that GDAL reads.

    Without a name, that is the layer named like the file, or else the only one with features.
    An empty layer is chosen only if no other of its kind has features.
    """
    import pyogrio

    found = {
        str(name): kind is not None
        for name, kind in pyogrio.list_layers(_address(layer))
        if name != records.STYLES
    }
    if layer.name is not None:
        names = [name for name in found if name.lower() == layer.name.lower()]
    elif len(found) == 1:
        names = list(found)
    else:
        filled = {
            name: kind
            for name, kind in found.items()
            if pyogrio.read_info(_address(layer), name, force_feature_count=True)["features"]
        }
        names = records.likely(layer, found, spatial)
        if spatial in filled.values() or len(names) > 1:
            names = [name for name in names if name in filled]
            found = filled or found
    if len(names) != 1:
        chosen = layer.archive.path if isinstance(layer, _Member) else layer.path
        raise ParcelCropError(
            "which_layer",
            path=chosen,
            layers=listing(found) or "(none)",
            file=chosen.name,
            example=next(iter(names or found), "parcels"),
        )
    return replace(layer, name=names[0])


@contextmanager
def _reading(layer: Layer) -> Iterator[None]:
    """Turn the libraries' errors on a damaged or foreign file into one that says what to do."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MemoryError:  # Arrow's is also an ArrowException, but the file is sound
        raise
    except (
        RuntimeError,
        pa.ArrowException,
        OSError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise ParcelCropError(
            "layer_unreadable", layer=layer, error=str(error).split(";")[0]
        ) from None


def _from_frame(layer: Frame, spatial: bool) -> Features:
    """A named index counts as a column, since that is where pandas users keep their ids."""
    frame = layer.data
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    geometry = frame.geometry if getattr(frame, "active_geometry_name", None) else None
    shapes = [name for name, kind in frame.dtypes.items() if kind.name == "geometry"]
    try:
        table = pa.Table.from_pandas(frame.drop(columns=shapes), preserve_index=False)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise ParcelCropError("column_unusable", layer=layer, error=error) from None
    return _with_geometry(table, geometry if spatial else None)


def _with_geometry(table: pa.Table, geometry: Any) -> Features:
    """Plain columns, and the outlines of a GeoSeries if there is one."""
    columns = {
        name: c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c
        for name, c in zip(table.column_names, table.columns, strict=True)
        if not name.startswith("__index_level_")
    }
    if geometry is None:
        return Features(pa.table(columns))
    wkb = pa.array(geometry.to_wkb(byte_order=1, flavor="iso"), pa.binary(), from_pandas=True)
    return Features(
        pa.table(columns), pa.chunked_array([wkb]), geometry.crs and geometry.crs.to_wkt()
    )


def _read_parquet(layer: Layer, max_rows: float, columns: Sequence[str] | None) -> Features:
    import pyarrow.parquet

    with _reading(layer), layer.path.open("rb") as file:
        stored = pyarrow.parquet.ParquetFile(file)
        check_count(layer, stored.metadata.num_rows, max_rows)
        names, geo = _parquet_fields(stored.schema_arrow)
        table = stored.read(names if columns is None else columns)
        if not geo:
            return _with_geometry(table, None)
        import geopandas

        return _with_geometry(table, geopandas.read_parquet(file, columns=[geo]).geometry)


def _parquet_fields(schema: pa.Schema) -> tuple[list[str], str | None]:
    """The columns without geometry, and the main geometry column of a GeoParquet file."""
    geo = json.loads((schema.metadata or {}).get(b"geo", "{}"))
    names = [
        n for n in schema.names if n not in geo.get("columns", ()) and "__index_level_" not in n
    ]
    return names, geo.get("primary_column")


def describe(layer: Layer) -> tuple[list[str], bool]:
    """The names of a file's fields, and whether it has geometry, without reading its rows."""
    import pyarrow.parquet
    import pyogrio

    if layer.suffix in SPREADSHEETS:
        return read_features(layer, columns=[]).fields.column_names, False
    with _reading(layer):
        if layer.suffix == ".parquet":
            names, geo = _parquet_fields(pyarrow.parquet.read_schema(layer.path))
            return names, geo is not None
        info = pyogrio.read_info(_address(layer), locate(layer).name)
        return list(info["fields"]), info["geometry_type"] is not None


def _read_with_gdal(
    layer: Layer, spatial: bool, within: Area | None, max_rows: float, columns: Sequence[str] | None
) -> Features:
    import pyogrio

    with _reading(layer):
        layer = locate(layer, spatial)
        has_fid = spatial and layer.suffix == ".gpkg"  # QGIS shows its key as a field.
        info = pyogrio.read_info(_address(layer), layer.name)
        # A DBF that declares no encoding was written by Windows in western Europe.
        undeclared = layer.suffix in (".shp", ".dbf") and info["encoding"] != "UTF-8"
        large = info["crs"] and info["features"] > MAX_READ_WHOLE
        if not (bounds := within(info["crs"]) if within and large else None):
            check_count(layer, info["features"], max_rows)
        meta, table = pyogrio.read_arrow(
            _address(layer),
            layer.name,
            encoding="cp1252" if undeclared else None,
            columns=columns,
            read_geometry=spatial,
            return_fids=has_fid or bool(bounds),
            bbox=bounds,
        )
        table.validate(full=True)
    name = meta["geometry_name"] or "wkb_geometry"
    internal = [COPY_KEY] if COPY_KEY in table.column_names else []
    if not spatial or meta["geometry_type"] is None:
        return Features(table.drop_columns(internal))
    places = None
    if bounds:
        all_fids = pyogrio.read_arrow(
            _address(layer), layer.name, columns=[], read_geometry=False, return_fids=True
        )[1].column(0)
        table = table.sort_by(key := table.column_names[0])
        places = pa.array(all_fids.to_numpy().searchsorted(table[key].to_numpy()))
        table = table if has_fid else table.drop_columns(key)
    wkb, table = table[name], table.drop_columns([name, *internal])
    return Features(table, wkb, meta["crs"], meta["geometry_type"], places)


def required_column(table: pa.Table, wanted: str, source: Layer) -> str:
    """The name of a column that must be there, in whatever letter case."""
    name = cells.find_column(table.column_names, wanted)
    if name is None:
        raise ParcelCropError(
            "no_such_field",
            layer=source,
            field=wanted,
            fields=listing(table.column_names, 30) or "(none)",
        )
    return name
