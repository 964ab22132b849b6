"""Delivering results: written whole or not at all, and never at the cost of the user's work.

Without an output, which only a Python program may leave out, a result is returned as a frame.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import ParcelCropError
from ..feedback import SILENT, Feedback
from ..jobs import records
from ..jobs.options import Frame, Layer
from ..terms.fields import CHECKSUMS_KEY, FIELDS_KEY, ID, MAP_KEY, SEASON_KEY, SERIES_KEY
from . import geopackage, styles, user_work, workbooks
from .parcels import Parcels, parse_wkb
from .paths import check_columns, replacing, scratch_beside
from .tables import Features
from .writers import with_one_type, with_progress, write_file

_CELLS_PER_BATCH = 2**22  # A batch of this size is written in a second or two.

Rows: TypeAlias = pd.DataFrame | pa.Table | pa.RecordBatchReader
"""A table. A reader is written batch by batch, and is never held whole."""


@dataclass(frozen=True)
class ResultLayer:
    """Parcels with the fields that a job computed, a row for each parcel in order."""

    parcels: Parcels
    fields: pd.DataFrame | pa.Table
    style: str | None = None  # QML
    metadata: Mapping[str, str] = field(default_factory=dict)  # stored in a GeoPackage only

    def table(self) -> pa.Table:
        """The parcels' own fields, `parcel_id` and the new fields, with NULL for NaN.

        An input field that has the name of a new one is kept as `<name>_in`.
        """
        new, own = _reader(self.fields).read_all(), self.parcels.fields
        ours = {ID: pa.array(self.parcels.ids)} | dict(
            zip(new.column_names, new.columns, strict=True)
        )
        reserved = {name.lower() for name in ours}
        taken = reserved | {name.lower() for name in own.column_names}
        fields, columns = [], []
        for original, column in zip(own.schema, own.columns, strict=True):
            name = original.name
            if name == self.parcels.id_field and name.lower() == ID:
                continue
            if name.lower() in reserved:
                while name.lower() in taken:
                    name += "_in"
            reserved.add(name.lower())
            taken.add(name.lower())
            fields.append(original.with_name(name))
            columns.append(column)
        fields += [pa.field(name, column.type) for name, column in ours.items()]
        return pa.table(columns + list(ours.values()), schema=pa.schema(fields))

    def completed(self, table: pa.Table) -> tuple[pa.Table, str | None]:
        """The fields and the style to deliver, once `table` holds the user's earlier work."""
        return table, self.style

    def frame(self) -> pd.DataFrame:
        """A GeoDataFrame if there is geometry. It has the index of the frame that it came from."""
        frame = as_frame(self.completed(self.table())[0], self.parcels.features)
        source = self.parcels.source
        if isinstance(source, Frame) and self.parcels.from_layer and len(source.data) == len(frame):
            levels = [name for name in source.data.index.names if name is not None]
            frame = frame.drop(columns=levels, errors="ignore").set_index(source.data.index)
        frame.attrs.update(self.metadata)
        return frame


def as_frame(table: pa.Table, features: Features | None = None) -> pd.DataFrame:
    """Dates become datetime64, and whole numbers with gaps stay whole."""
    frame = table.to_pandas(date_as_object=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count:
            frame[name] = pd.Int64Dtype().__from_arrow__(column)
    if features is None or features.wkb is None:
        return frame
    import geopandas

    return geopandas.GeoDataFrame(frame, geometry=parse_wkb(features.wkb), crs=features.crs)


def deliver_table(rows: Rows, output: Layer | None) -> str | pd.DataFrame:
    """Write a table and return where it is, or return it as a frame."""
    return write_table(rows, output) if output else as_frame(_reader(rows).read_all())


def deliver_layer(
    layer: ResultLayer, output: Layer | None, feedback: Feedback = SILENT
) -> str | pd.DataFrame:
    """Write a layer and return where it is, or return it as a frame."""
    return write_layer(layer, output, feedback=feedback)[0] if output else layer.frame()


def write_table(rows: Rows, output: Layer) -> str:
    """Write a table without geometry, and return where it is."""
    rows = _reader(rows)
    with staged(output) as draft:
        user_work.check_table(output, rows.schema.names)
        write_file(rows, draft, output.title)
    return address(output)


def write_layer(
    layer: ResultLayer, output: Layer, series: Rows | None = None, feedback: Feedback = SILENT
) -> tuple[str, pa.Table]:
    """Write a layer, with `series` in its `series_place`.

    Returns where the layer is, and its fields as they were written, with the user's earlier work.
    """
    parcels, table = layer.parcels, layer.table()
    results = table.column_names[table.column_names.index(ID) :]
    features = parcels.features if parcels.has_geometry else None
    if features and output.suffix != ".parquet":
        features = with_one_type(features)
    metadata = {**layer.metadata, FIELDS_KEY: json.dumps(results)}
    # Checksums record that the input holds the same values, so a map made from itself has none.
    if output.suffix == ".gpkg" and not _is_same_layer(parcels.source, output):
        copied = table.drop_columns(results)
        metadata[CHECKSUMS_KEY] = user_work.checksums(copied, features.wkb if features else None)
    with ExitStack() as stack:
        draft = stack.enter_context(staged(output))
        if earlier := user_work.EarlierLayer.read(output, parcels, results):
            earlier.refuse_lost_corrections(metadata.get(SEASON_KEY))
            table = earlier.carry_over(table, parcels, results)
        table, style = layer.completed(table)
        check_columns(output, table.column_names)
        batches = table.to_reader(_CELLS_PER_BATCH // table.num_columns + 1)
        watch = partial(with_progress, count=len(table), feedback=feedback)
        write_file(batches, draft, output.title, features, metadata, watch)
        if style and features:
            is_points = "Point" in with_one_type(features).geometry_type
            _store_style(styles.for_points(style) if is_points else style, draft, output)
        if series is not None:
            place, rows = series_place(output), _reader(series)
            user_work.check_table(place, rows.schema.names)
            path = draft if place.path == output.path else stack.enter_context(staged(place))
            write_file(rows, path, place.title, metadata={MAP_KEY: output.path.name})
    return address(output, spatial=parcels.has_geometry), table


def series_place(crop_map: Layer) -> Layer:
    """Where to store a map's series. A table there is replaced only if ParcelCrop wrote it."""
    usual, spare = records.series_places(crop_map)
    recorded = records.metadata(crop_map)
    linked = records.series_behind(crop_map, recorded) if SEASON_KEY in recorded else None
    for place in (spare, usual) if records.exists(spare) else (usual, spare):
        if not records.exists(place):
            if place.name or not place.path.exists():
                return place
        elif (place == linked and SERIES_KEY not in recorded) or MAP_KEY in records.metadata(place):
            return place
    raise ParcelCropError("series_place_taken", spare=spare)


def address(output: Layer, spatial: bool = False) -> str:
    """A written layer as QGIS opens it: the bare path where that cannot mean another layer."""
    if output.suffix == ".xlsx" and len(workbooks.sheet_names(output)) > 1:
        return str(Layer(output.path, output.title[: workbooks.MAX_SHEET_NAME]))
    if output.suffix != ".gpkg":
        return str(output.path)
    found = records.layers(output.path)
    others = [name for name in found if name != output.title and (found[name] or not spatial)]
    return str(Layer(output.path, output.title) if others or output.name else output)


def _is_same_layer(source: Layer, output: Layer) -> bool:
    same_file = source.path.resolve() == output.path.resolve()
    return same_file and source.title.lower() == output.title.lower()


def _store_style(qml: str, draft: Path, output: Layer) -> None:
    """Store the default style. A style file that the user saved beside the output is kept."""
    beside = output.path.with_suffix(".qml")
    if output.suffix == ".gpkg":
        geopackage.store_style(draft, output.title, qml)
    elif output.suffix not in (".csv", ".xlsx") and (not beside.exists() or styles.is_ours(beside)):
        draft.with_suffix(".qml").write_text(qml, encoding="utf-8")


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


@contextmanager
def staged(output: Layer, keep_sheets: bool = True) -> Iterator[Path]:
    """A file to write to. It takes the output's place unless that has changed in the meantime.

    With `keep_sheets`, the other sheets of an earlier workbook are added to it.
    """
    path, before = output.path, _state(output.path)
    try:
        if output.suffix == ".gpkg" and before:
            with scratch_beside(path) as folder, geopackage.updating(path, folder / path.name):
                yield folder / path.name
            return
        with replacing(path) as draft:
            yield draft
            if output.suffix == ".xlsx" and before and keep_sheets:
                workbooks.add_other_sheets(draft, path, output.title[: workbooks.MAX_SHEET_NAME])
            if _state(path) != before:
                raise OSError("another program or run wrote it at the same time")
            if not path.exists():
                _claim(path, draft)
        if output.suffix == ".shp":  # these would index the shapes that were there before
            for index in (".qix", ".sbn", ".sbx"):
                path.with_suffix(index).unlink(missing_ok=True)
    except (RuntimeError, OSError, sqlite3.Error, pa.ArrowException) as error:
        raise ParcelCropError("write_failed", output=output, error=error) from error


def _state(path: Path) -> tuple[int, int] | None:
    """What changes when a file is written; None if there is no file, or an empty one."""
    status = path.stat() if path.exists() else None
    return (status.st_mtime_ns, status.st_size) if status and status.st_size else None


def _claim(path: Path, draft: Path) -> None:
    """Take a new output's name. Of two runs that try at the same moment, one fails."""
    table = path.with_suffix(".dbf")
    if draft.with_suffix(".dbf").exists() and table.exists():
        raise ParcelCropError("sidecar_taken", path=path, other=table.name)
    path.touch(exist_ok=False)
