"""The user's work in an output that is about to be replaced: carry it over, or refuse.

Their work is the corrections, any field that ParcelCrop did not compute, and outlines that exist
nowhere else. Every layer and table is written through these rules.
"""

import json
import re
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numpy.typing import NDArray

from ..constants import METRES_A_DEGREE
from ..errors import ParcelCropError, listing
from ..jobs import records
from ..jobs.options import Layer
from ..terms.fields import (
    CHECKSUMS_KEY,
    CORRECTION,
    FIELDS_KEY,
    ID,
    SEASON_KEY,
    STATISTIC,
    result_fields,
)
from . import cells, workbooks
from .parcels import Parcels
from .paths import stored_name
from .tables import describe, read_features

Rows = NDArray[np.bool_]

_OUTLINES = ""  # their key among the checksums of fields
_SAME_PLACE = 1e-5  # degrees, which is about a metre
_ZONAL_FIELD = re.compile(rf"(.+?)_({STATISTIC})")


def checksums(fields: pa.Table, wkb: pa.ChunkedArray | None) -> str:
    """A record from which a later run can tell whether these fields or outlines were edited."""
    columns = {name: _as_text(fields[name]) for name in fields.column_names}
    columns |= {} if wkb is None else {_OUTLINES: wkb}
    return json.dumps({name: _checksum(column) for name, column in columns.items()})


def check_layer(output: Layer | None, parcels: Parcels) -> None:
    """Refuse, ahead of a long run, an output that is unreadable or would lose a correction."""
    if output and (earlier := EarlierLayer.read(output, parcels, ())):
        earlier.refuse_lost_corrections()


def check_table(output: Layer | None, names: Collection[str] = ()) -> None:
    """Refuse to write a table of these columns over outlines, or over the user's own fields."""
    if not output or not (earlier := _existing(output)):
        return
    layer, old_names, has_geometry = earlier
    if has_geometry:
        raise ParcelCropError("would_lose_outlines", output=output)
    ours = {ID, *result_fields(old_names), *names} - {CORRECTION}
    if users_own := [name for name in old_names if name not in ours]:
        table = read_features(layer, spatial=False, columns=users_own).fields
        if filled := [name for name in users_own if _filled(table[name]).any()]:
            raise ParcelCropError("would_lose_fields", output=output, fields=listing(filled))


@dataclass(frozen=True)
class EarlierLayer:
    """What an output holds before it is replaced, matched with the parcels of the new result."""

    output: Layer
    old: Parcels  # with the user's fields only
    place: NDArray[np.intp]  # where each old row is among the new parcels; -1 if it is not
    is_result: bool  # whether ParcelCrop wrote the layer
    recorded: dict[str, str]

    @classmethod
    def read(cls, output: Layer, parcels: Parcels, results: Sequence[str]) -> "EarlierLayer | None":
        """None if there is no such layer. `results` are the fields that the new run computes."""
        if not (earlier := _existing(output)):
            return None
        layer, names, has_geometry = earlier
        if has_geometry and not parcels.has_geometry:
            raise ParcelCropError("would_lose_outlines", output=output)
        recorded = records.metadata(layer)
        ours = result_fields(names) | _zonal_fields(names, results, output)
        ours |= set(json.loads(recorded.get(FIELDS_KEY, "[]"))) & set(names) - {ID, CORRECTION}
        id_name = cells.find_column(names, ID) or cells.find_column(names, parcels.id_field or ID)
        users_own = [name for name in names if name not in ours and name != ID]
        if not users_own and not has_geometry:
            return None
        wanted = [name for name in names if name in (*users_own, id_name)]
        features = read_features(layer, columns=wanted)
        count = len(features)
        if not count:
            return None
        ids = _as_text(features.fields[id_name]) if id_name else pa.nulls(count, pa.string())
        old = Parcels(layer, features, pd.Index(ids.to_pandas()), id_name)
        place = _match(old, parcels)
        old = old.with_fields(features.fields.select(users_own))
        return cls(output, old, place, bool(ours), recorded)

    def refuse_lost_corrections(self, season: str | None = None) -> None:
        """Refuse a run that lacks a corrected parcel, or is for another harvest year."""
        name = cells.find_column(self.old.fields.column_names, CORRECTION)
        if not name or not (corrected := _filled(self.old.fields[name])).any():
            return
        recorded = self.recorded.get(SEASON_KEY)
        if season and recorded and recorded != season:
            raise ParcelCropError(
                "would_lose_season", output=self.output, recorded=recorded, season=season
            )
        self._refuse_unmatched(corrected, name)

    def carry_over(self, new: pa.Table, parcels: Parcels, results: Sequence[str]) -> pa.Table:
        """The new table with the user's work in it."""
        recorded_sums = json.loads(self.recorded.get(CHECKSUMS_KEY, "{}"))
        self._refuse_lost_outlines(parcels, recorded_sums)
        new_names = {stored_name(name, self.output): name for name in new.column_names}
        for name in self.old.fields.column_names:
            column, namesake = self.old.fields[name], new_names.get(stored_name(name, self.output))
            filled = _filled(column)
            untouched = name in recorded_sums and recorded_sums[name] == _checksum(_as_text(column))
            if name.lower() == CORRECTION and not (untouched and namesake):
                if namesake:
                    new = _replace(new, namesake, self._overlay(column, filled, new[namesake]))
                elif filled.any():
                    raise ParcelCropError("would_lose_corrections", output=self.output, field=name)
            elif namesake and namesake not in results:
                if not untouched:
                    new = self._merge_copy(new, namesake, column, certain=bool(recorded_sums))
            elif (self.place >= 0).any() or (filled.any() and not untouched):
                if not untouched:
                    self._refuse_unmatched(filled, name)
                while stored_name(name, self.output) in new_names:
                    name = f"in_{name}" if self.output.suffix == ".shp" else f"{name}_in"
                new_names[stored_name(name, self.output)] = name
                moved = column.take(self._source_rows(filled, len(new)))
                is_workbook = self.output.suffix == ".xlsx"
                new = new.append_column(name, cells.typed(moved) if is_workbook else moved)
        return new

    def _merge_copy(
        self, new: pa.Table, name: str, old: pa.ChunkedArray, certain: bool
    ) -> pa.Table:
        """Keep what the user typed into a field that is copied from the input.

        It is `certain` that the field was edited where the layer has checksums, and a layer that
        we did not write is all the user's. Otherwise a different value means a changed input.
        """
        filled, certain = _filled(old), certain or not self.is_result
        now = new[name].take(pa.array(self.place, mask=self.place < 0))
        differs = filled & _filled(now) & _differs(old, now)
        if certain:
            self._refuse_unmatched(filled, name)
        if certain and differs.any():
            ids = listing(self.old.ids[differs].fillna("no id"), 5)
            raise ParcelCropError("would_lose_edits", output=self.output, field=name, ids=ids)
        typed_in = filled & ~_filled(now) & (self.place >= 0)
        if differs.any() or not typed_in.any():
            return new
        return _replace(new, name, self._overlay(old, typed_in, new[name]))

    def _refuse_lost_outlines(self, parcels: Parcels, recorded_sums: dict[str, int]) -> None:
        """An outline is the user's if they drew or changed it, or if we did not write the layer."""
        old = self.old
        if old.features.wkb is None or recorded_sums.get(_OUTLINES) == _checksum(old.features.wkb):
            return
        users_own = (
            old.ids.isna()
            | old.ids.duplicated(keep=False)
            | bool(recorded_sums)
            | (not self.is_result)
        )
        users_own &= np.isfinite(old.positions[:, 0])
        if not users_own.any():
            return
        same = np.hypot(*(old.positions - parcels.positions[self.place]).T) < _SAME_PLACE
        same &= np.isclose(old.hectares, parcels.hectares[self.place], rtol=1e-3, equal_nan=True)
        if (lost := users_own & ~(same & (self.place >= 0))).any():
            rows = listing(np.flatnonzero(lost) + 1, 5)
            raise ParcelCropError("would_lose_some_outlines", output=self.output, rows=rows)

    def _refuse_unmatched(self, filled: Rows, name: str) -> None:
        """Refuse the run if a row with a value has no parcel of its own in the new result."""
        shared = pd.Series(np.where(filled, self.place, -1)).duplicated(keep=False).to_numpy()
        if (lost := filled & ((self.place < 0) | shared)).any():
            ids = listing(self.old.ids[lost].fillna("no id"), 5)
            if name.lower() == CORRECTION:
                raise ParcelCropError("would_lose_some_corrections", output=self.output, ids=ids)
            raise ParcelCropError("would_lose_values", output=self.output, field=name, ids=ids)

    def _source_rows(self, filled: Rows, count: int) -> pa.Array:
        """For each new row, the old row that has a value for it, or null."""
        rows = np.flatnonzero(filled & (self.place >= 0))
        sources = np.full(count, -1)
        sources[self.place[rows]] = rows
        return pa.array(sources, mask=sources < 0)

    def _overlay(self, old: pa.ChunkedArray, filled: Rows, new: pa.ChunkedArray) -> pa.ChunkedArray:
        """`new` with the old values over it, in its own type if they fit that, or else as text."""
        moved = old.take(self._source_rows(filled, len(new)))
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            fitted = moved.cast(new.type)
            if not _differs(moved, fitted).any():
                return pc.coalesce(fitted, new)
        return pc.coalesce(_as_text(moved), _as_text(new))


def _existing(output: Layer) -> tuple[Layer, list[str], bool] | None:
    """The layer that `output` would replace, its field names, and whether it has geometry."""
    if not output.path.exists() or not output.path.stat().st_size:
        return None
    layer = Layer(output.path)
    try:
        if output.suffix in (".gpkg", ".xlsx"):
            is_workbook = output.suffix == ".xlsx"
            held = workbooks.sheet_names(output) if is_workbook else records.layers(output.path)
            title = output.title[: workbooks.MAX_SHEET_NAME] if is_workbook else output.title
            layer = Layer(output.path, next((n for n in held if n.lower() == title.lower()), None))
            if not layer.name or (is_workbook and not workbooks.read_sheet(layer)):
                return None
        return layer, *describe(layer)
    except ParcelCropError as error:
        raise ParcelCropError("output_unreadable", output=output, error=error) from None


def _zonal_fields(names: Sequence[str], results: Sequence[str], output: Layer) -> set[str]:
    """The earlier statistics of the rasters that this run measures again."""
    rasters = {match[1] for name in results if (match := _ZONAL_FIELD.fullmatch(name))}
    again = {stored_name(name, output) for name in results if _ZONAL_FIELD.fullmatch(name)}
    return {
        name
        for name in (names[names.index(ID) + 1 :] if ID in names else ())
        if stored_name(name, output) in again
        or ((match := _ZONAL_FIELD.fullmatch(name)) and match[1] in rasters)
    }


def _match(old: Parcels, new: Parcels) -> NDArray[np.intp]:
    """Where each old parcel is among the new ones; -1 where it is not.

    Row numbers change when a layer is edited, so they count only where the place on the ground
    or the copied fields confirm them. A parcel with an id of its own may have been redrawn, as
    long as it has not moved by more than its own width.
    """
    keys = cells.id_keys(new.ids)
    # The zones of one parcel share its id, so only their places tell them apart.
    place = keys.get_indexer(cells.id_keys(old.ids)) if keys.is_unique else np.full(len(old), -1)
    if not old.has_geometry or not np.isfinite(old.positions).any():
        return place if new.id_field or _same_rows(old, new, place) else np.full_like(place, -1)
    moved = np.hypot(*(old.positions - new.positions[place]).T)
    width = 100 * np.sqrt(np.nan_to_num(old.hectares)) / METRES_A_DEGREE if new.id_field else 0
    place[moved > _SAME_PLACE + width] = -1
    unmatched = np.flatnonzero((place < 0) & np.isfinite(old.positions[:, 0]))
    located = np.flatnonzero(np.isfinite(new.positions[:, 0]))
    if len(unmatched) and len(located):
        found, nearest = shapely.STRtree(shapely.points(new.positions[located])).query_nearest(
            shapely.points(old.positions[unmatched]), max_distance=_SAME_PLACE, all_matches=False
        )
        place[unmatched[found]] = located[nearest]
    return np.asarray(place)


def _same_rows(old: Parcels, new: Parcels, place: NDArray[np.intp]) -> bool:
    """Whether a table without positions still has the layer's fields under the same numbers."""
    if len(old) != len(new) or (place < 0).any():
        return False
    shared = set(old.fields.column_names) & set(new.fields.column_names)
    return not any(_differs(old.fields[n], new.fields[n].take(place)).any() for n in shared)


def _replace(table: pa.Table, name: str, column: pa.ChunkedArray) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Values as text. Lists and raw bytes have no such form, so they only show as present."""
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return pc.if_else(column.is_valid(), "?", None)
    return column.cast(pa.string())


def _filled(column: pa.ChunkedArray) -> Rows:
    text = pc.utf8_trim_whitespace(_as_text(column))
    return np.asarray(pc.not_equal(text, "").fill_null(False))


def _differs(old: pa.ChunkedArray, new: pa.ChunkedArray) -> Rows:
    """Where text or numbers differ. Formats spell other types their own way, so those pass."""
    before, after = (pc.utf8_trim_whitespace(_as_text(c)).fill_null("") for c in (old, new))
    if pa.types.is_floating(new.type):
        numbers = pd.to_numeric(pc.replace_substring(before, ",", ".").to_pandas(), errors="coerce")
        return ~np.isclose(numbers.to_numpy(float), np.asarray(new, float), equal_nan=True)
    comparable = cells.is_text(new) or pa.types.is_integer(new.type)
    return np.asarray(pc.not_equal(before, after)) & comparable


def _checksum(column: pa.ChunkedArray) -> int:
    values = column.cast(pa.large_binary()).fill_null(b"").combine_chunks()
    rows = pa.LargeListArray.from_arrays([0, len(values)], values)
    return zlib.crc32(pc.binary_join(rows, pa.scalar(b"\0", pa.large_binary()))[0].as_buffer())
