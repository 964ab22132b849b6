"""Reading a layer or table of any format into Arrow."""

import json
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from ..errors import ParcelCropError, listing
from ..jobs import records
from ..jobs.options import Layer
from ..terms.fields import COPY_KEY
from . import cells

SPREADSHEETS = (".csv", ".tsv", ".txt", ".xlsx")
READ_WHOLE = 200_000  # features up to which a layer is read whole even if only a part is wanted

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
    most: float = math.inf,
) -> Features:
    """A layer with its geometry. `spatial` says which kind to prefer in a file of several.

    Of a large layer, the features that are not `within` an area may be left unread. A file
    that states more than `most` rows is refused unread.
    """
    if layer.suffix in SPREADSHEETS:
        from . import spreadsheets

        return Features(spreadsheets.read(layer, numeric))
    if layer.suffix in (".parquet", ".geoparquet"):
        return _parquet(layer, most)
    return _ogr(layer, spatial, within, most)


def check_count(layer: Layer, count: int, most: float) -> None:
    if count > most:
        raise ParcelCropError(
            f"{layer} holds {count:,} parcels and the limit is {most:,}: choose a part of them."
        )


def locate(layer: Layer, spatial: bool = True) -> Layer:
    """The layer that is meant, by name, in a file that GDAL reads."""
    import pyogrio

    found = {
        str(name): kind is not None
        for name, kind in pyogrio.list_layers(layer.path)
        if name != records.STYLES
    }
    if layer.name is None:
        names = records.likely(layer, found, spatial)
    else:
        names = [name for name in found if name.lower() == layer.name.lower()]
    if len(names) != 1:
        raise ParcelCropError(
            f"{layer.path} holds the layers {listing(found) or '(none)'}: name one of them, as in "
            f"'{layer.path.name}|layername={next(iter(names or found), 'parcels')}'."
        )
    return Layer(layer.path, names[0])


def _parquet(layer: Layer, most: float) -> Features:
    import pyarrow.parquet

    try:
        with layer.path.open("rb") as file:
            stored = pyarrow.parquet.ParquetFile(file)
            check_count(layer, stored.metadata.num_rows, most)
            table = stored.read()
    except MemoryError:  # Arrow's is also an ArrowException, but the file is sound
        raise
    except (pa.ArrowException, OSError) as error:
        raise ParcelCropError(
            f"{layer.path} cannot be read as Parquet ({error}): copy or export it again."
        ) from None
    geo = json.loads((table.schema.metadata or {}).get(b"geo", "{}"))
    table = pa.table(
        {
            name: c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c
            for name, c in zip(table.column_names, table.columns, strict=True)
            if not name.startswith("__index_level_")
        }
    )
    if not geo:
        return Features(table)
    name = geo["primary_column"]
    crs = geo["columns"][name].get("crs", "OGC:CRS84")
    crs = json.dumps(crs) if isinstance(crs, dict) else crs
    return Features(table.drop_columns(list(geo["columns"])), table[name], crs)


def _ogr(layer: Layer, spatial: bool, within: Area | None, most: float) -> Features:
    import pyogrio

    try:
        with warnings.catch_warnings(action="ignore"):
            layer = locate(layer, spatial)
            keyed = spatial and layer.suffix == ".gpkg"  # its key is a field that users see
            info = pyogrio.read_info(layer.path, layer.name)
            # A DBF that declares no encoding was written by Windows in western Europe.
            undeclared = layer.suffix in (".shp", ".dbf") and info["encoding"] != "UTF-8"
            large = info["crs"] and info["features"] > READ_WHOLE
            if not (bounds := within(info["crs"]) if within and large else None):
                check_count(layer, info["features"], most)
            meta, table = pyogrio.read_arrow(
                layer.path,
                layer.name,
                encoding="cp1252" if undeclared else None,
                read_geometry=spatial,
                return_fids=keyed or bool(bounds),
                bbox=bounds,
            )
            table.validate(full=True)
    except MemoryError:
        raise
    except (RuntimeError, pa.ArrowException, UnicodeError) as error:
        raise ParcelCropError(
            f"{layer} cannot be read as a layer ({str(error).split(';')[0]}): choose a GeoPackage, "
            "a Shapefile with all of its files, or another format that QGIS opens."
        ) from None
    name = meta["geometry_name"] or "wkb_geometry"
    unseen = [COPY_KEY] * (COPY_KEY in table.column_names)
    if not spatial or meta["geometry_type"] is None:
        return Features(table.drop_columns(unseen))
    places = None
    if bounds:
        every = pyogrio.read_arrow(
            layer.path, layer.name, columns=[], read_geometry=False, return_fids=True
        )[1].column(0)
        table = table.sort_by(key := table.column_names[0])
        places = pa.array(every.to_numpy().searchsorted(table[key].to_numpy()))
        table = table if keyed else table.drop_columns(key)
    wkb, table = table[name], table.drop_columns([name, *unseen])
    return Features(table, wkb, meta["crs"], meta["geometry_type"], places)


def required_column(table: pa.Table, wanted: str, source: Layer) -> str:
    """The name of a column that must be there, in whatever letter case."""
    name = cells.find_column(table.column_names, wanted)
    if name is None:
        raise ParcelCropError(
            f"{source} has no field '{wanted}': its fields are "
            f"{listing(table.column_names, 30) or '(none)'}."
        )
    return name
