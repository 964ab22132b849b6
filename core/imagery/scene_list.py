"""A user's own table of path, date and band, for files whose names do not say."""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..errors import ParcelCropError
from ..files import cells
from ..files.tables import read_table, required_column
from ..jobs import options
from ..terms.indices import INDICES
from . import names
from .layers import DAMAGED, Finder, Layer
from .layouts import Product
from .rasters import Band
from .scene import Skipped

MOST_ROWS = 100_000
_NUMBERS = ("band_number", "scale", "offset", "nodata")


def listed_layers(source: options.Layer, finder: Finder) -> list[Layer]:
    """The layers of a scene list. Relative paths start at the list's folder."""
    layers = []
    for number, row in enumerate(_rows(source), 2):
        if not any(row.values()):
            continue
        try:
            layers += _layers(row, source.path.absolute().parent, finder)
        except ParcelCropError as error:
            raise ParcelCropError(f"Row {number} of {source}: {error}") from None
    seen = set()
    for layer in layers:
        if isinstance(layer.band, Band):
            seen.add((layer.band.path, layer.band.index, layer.name, layer.scene[0]))
    if len(seen) > len({entry[:2] for entry in seen}):
        path = next(a[0] for a, b in pairwise(sorted(seen)) if a[:2] == b[:2])
        raise ParcelCropError(f"{source} gives one band of {path} two names or dates: keep one.")
    return layers


def _rows(source: options.Layer) -> list[dict[str, Any]]:
    table = read_table(source)
    if not 0 < len(table) <= MOST_ROWS:
        raise ParcelCropError(f"{source} has {len(table):,} rows: list 1 to {MOST_ROWS:,} files.")
    path, date, band = (table[required_column(table, n, source)] for n in ("path", "date", "band"))
    columns = {
        "path": path.to_pylist(),
        "date": cells.dates(date).tolist(),
        "band": band.to_pylist(),
    }
    for name in _NUMBERS:
        if found := cells.find_column(table.column_names, name):
            columns[name] = cells.numbers(table[found], name).to_pylist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _layers(row: dict[str, Any], folder: Path, finder: Finder) -> list[Layer]:
    if empty := [name for name in ("path", "date", "band") if not row[name]]:
        raise ParcelCropError(f"the {empty[0]} is empty. Fill it in, or delete the row.")
    written = str(row["path"]).strip().strip('"').replace("\\", "/")
    path = written if written.startswith("/vsizip/") else (folder / written).as_posix()
    if not (path.startswith("/vsizip/") or Path(path).is_file()):
        raise ParcelCropError(
            f"{path} does not exist. Give a full path, or one from the list's folder."
        )
    labels = [_label(word) for word in re.split(r"[,;|]", str(row["band"]))]
    place, shared, product = finder.locate(path)
    key, product = (row["date"], place.home, shared), _stated(row, product)
    if (bands := finder.bands(path)) is None:
        return [Layer(key, labels[0], Skipped(place.file, DAMAGED), product)]
    chosen = _choose(bands, labels, row.get("band_number"), path)
    if not chosen[0].grid.crs:
        raise ParcelCropError(f"{path} has no coordinate reference system. Export it with one.")
    if row.get("nodata") is not None:
        chosen = [replace(band, nodata=row["nodata"]) for band in chosen]
    return [Layer(key, label, band, product) for label, band in zip(labels, chosen, strict=True)]


def _label(word: str) -> str:
    word = word.strip().upper()
    label = names.spectral_band(word) or names.spectral_band(f"B{word}") or word
    if label not in (known := (*names.BANDS, *names.MASKS, *INDICES)):
        raise ParcelCropError(f"'{word}' is not a band. Use one of {', '.join(known)}.")
    return label


def _choose(bands: list[Band], labels: list[str], number: float | None, path: str) -> list[Band]:
    if number is not None and len(labels) == 1:
        if number not in range(1, len(bands) + 1):
            raise ParcelCropError(f"{path} has no band_number {number:g}. Give 1 to {len(bands)}.")
        return [bands[int(number) - 1]]
    if len(labels) == len(bands):
        return bands
    described = {name: band for band in bands for name in names.layers_in(band.description)}
    if all(label in described for label in labels):
        return [described[label] for label in labels]
    raise ParcelCropError(
        f"{path} has {len(bands)} bands. Name them all in order, such as 'B02,B03,B04,B08', or "
        "add a band_number column."
    )


def _stated(row: dict[str, Any], product: Product) -> Product:
    """A scale is 10000 or 0.0001, and an offset -1000 or -0.1: both habits are unmistakable."""
    product = replace(product, layout="scene list")
    if (scale := row.get("scale")) is not None:
        if not 1e-6 <= scale <= 1e6:
            raise ParcelCropError(f"the scale cannot be {scale:g}. Give one such as 0.0001.")
        product = replace(product, quantum=max(scale, 1 / scale), stated_scale=True)
    if (offset := row.get("offset")) is not None:
        if not abs(offset) <= 1e6:
            raise ParcelCropError(f"the offset cannot be {offset:g}. Give one such as -1000.")
        offset *= (product.quantum or 10_000) if abs(offset) < 1 else 1
        product = replace(
            product, offset=offset, band_offsets={}, certain=True, reason="the scene list"
        )
    return product
