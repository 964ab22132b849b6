"""From files to layers: which band of which scene each one is."""

import datetime
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..errors import ParcelCropError, listing
from ..jobs import options
from ..terms.indices import INDICES
from ..terms.language import tr
from . import names
from .inventory import Inventory
from .layouts import LOOSE, FileLocation, Product, describe, with_band_descriptions
from .rasters import Band, OverviewReader, UnreadableRasterError, is_netcdf, open_bands
from .scene import MaskKind, Skipped
from .sensors import SCL, SENTINEL_1, SENTINEL_2, is_radar

MAX_LISTED_FILES = 100_000
FOOTPRINT = "footprint"
DAMAGED = tr("is damaged or incomplete: fetch it again")
NOT_GEOCODED = tr(
    "it is radar that is not geocoded, as ESA's GRD and SLC products are not: get "
    "terrain-corrected backscatter with download --radar, or from Earth Engine, openEO or SNAP"
)
_NAMING_ADVICE = tr("name it like 2024-05-31_B04.tif, or list it in --scene-list")
_AUXILIARY_FILES = re.compile(
    r"/QI_DATA/|/AUX_DATA/|/DATA/SENTINEL2|/MASKS/SENTINEL2(?!.*_CLM_R)"
    r"|[/_](MSK_\w+|TCI|PVI|AOT|WVP|CLD|SNW|ATB_R\d|QKL_ALL|visual|preview|thumbnail)(_\d0m)?\.\w+$"
    r"|_SEN2[A-D]_(AOD|DST|HOT|OVV|VZN)\.\w+$|/HLS\..*\.[SV][AZ]A\.\w+$",
    re.IGNORECASE,
)

SceneKey = tuple[datetime.date, str, str]
"""Date, folder, and the file name without its band."""


@dataclass(frozen=True)
class Layer:
    """One band, index or mask of a scene. `band` is the reason where the file is unreadable."""

    scene: SceneKey
    name: str
    band: Band | Skipped
    product: Product


class LayerFinder:
    """Turns paths into layers, opening only the files that will be used.

    `band_names` is the user's list of the bands of files that do not name their own.
    """

    def __init__(self, band_names: str | None = None) -> None:
        words = re.split(r"[,;\s]+", band_names.strip(",; ")) if band_names else []
        self._band_names = ["" if word == "-" else given_band(word) for word in words]
        self.inventory = Inventory()
        self.skipped = self.inventory.skipped
        self._items: dict[str, list[Any]] = {}
        self._products: dict[tuple[str, str], Product] = {}

    def locate(self, path: str) -> tuple[FileLocation, str, Product]:
        """A file's location, the stem that it shares with its scene, and its product."""
        location = FileLocation(path, self.inventory, self._items)
        shared = names.without_layer(location.stem)
        if (location.scene_folder, shared) not in self._products:
            self._products[location.scene_folder, shared] = describe(location)
        product = self._products[location.scene_folder, shared]
        return location, product.name if product.layout == "THEIA" else shared, product

    def bands(self, path: str) -> list[Band] | None:
        """A file's bands; None if it is damaged."""
        try:
            return None if self.inventory.is_truncated(path) else open_bands(path)
        except UnreadableRasterError:
            return None

    def layers(self, paths: Iterable[str]) -> list[Layer]:
        """Where a scene has a band twice, the finer wins, and THEIA's FRE over its SRE."""
        found: list[Layer] = []
        taken: set[tuple[str, ...]] = set()
        for path in sorted(set(paths), key=_rank):
            if _AUXILIARY_FILES.search("/" + "/".join(path.split("/")[-3:])):
                continue
            location, shared, product = self.locate(path)
            named = (
                names.layers_in(location.stem)
                or ([product.layers[location.file]] if location.file in product.layers else [])
                or (
                    names.layers_in(posixpath.basename(location.folder))
                    if location.folder != location.scene_folder
                    else []
                )
            )
            if named and (location.scene_folder, shared, *named) in taken:
                continue
            taken.add((location.scene_folder, shared, *named))
            result = self._open(location, shared, product, named)
            if isinstance(result, str):
                self.skipped.append(Skipped(path, result))
            else:
                found += result
        return found

    def _open(
        self, location: FileLocation, shared: str, product: Product, named: list[str]
    ) -> list[Layer] | str:
        """The layers of one file, or why it has none."""
        if product.refusal:
            return product.refusal
        if (bands := self.bands(location.path)) is None:
            if not (named and product.date):
                return tr("it is damaged or incomplete: fetch it again")
            broken = Skipped(location.file, DAMAGED)
            return [
                Layer((product.date, location.scene_folder, shared), named[-1], broken, product)
            ]
        if not bands:
            return tr("it holds no band")
        if not bands[0].grid.crs and any(map(is_radar, named)):
            return NOT_GEOCODED
        if not bands[0].grid.crs:
            return tr(
                "it has no coordinate reference system: export it again as a GeoTIFF with one"
            )
        labels = _labels(bands, named, product, self._band_names)
        if isinstance(labels, str):
            return labels
        if len(bands) > 1 and product.layout == LOOSE:
            product = with_band_descriptions(product, [band.description for band in bands])
        layers = []
        for band, label in zip(bands, labels, strict=True):
            if band.time:  # A cube can hold two overlapping tiles of one day.
                key = band.time.date(), location.scene_folder, f"{band.time} {shared}"
            elif date := (len(bands) > 1 and names.date_in(band.description)) or product.date:
                key = date, location.scene_folder, shared
            elif not label:
                continue
            elif period := location.period:
                return tr(
                    "it is a composite of {first} to {last}, and a series needs images of at most "
                    "{days} days each",
                    first=period[0],
                    last=period[1],
                    days=names.MAX_COMPOSITE_DAYS,
                )
            else:
                return tr("its name gives no date, year first: {advice}", advice=_NAMING_ADVICE)
            if label == names.CLOUD and not _holds_scene_classes(band):
                reason = tr(
                    "its cloud mask is not SCL: if 0 means clear, list it as CLM in --scene-list"
                )
                self.skipped.append(Skipped(location.path, reason))
            elif label:
                layers.append(Layer(key, SCL if label == names.CLOUD else label, band, product))
        return layers


def _rank(path: str) -> tuple[int, bool, str]:
    file = posixpath.basename(path)
    # A name without a resolution can be a Level-1C file among Level-2A ones.
    return names.resolution_in(file) or 30, "_SRE_" in file, path


def _labels(
    bands: list[Band], named: list[str], product: Product, given: list[str]
) -> list[str] | str:
    """What each band of a file is (empty where it is of no use), or why that is unknown.

    `named` is what the file's name mentions, and `given` the user's list of bands.
    """
    described = [
        product.aliases.get(band.description) or (names.layers_in(band.description) or [""])[-1]
        for band in bands
    ]
    if is_netcdf(bands[0].path):
        variables = list(dict.fromkeys(band.description for band in bands))
        if any(described):
            return described
        for order in (given, named):
            if len(order) == len(variables):
                return [order[variables.index(band.description)] for band in bands]
        return tr(
            "its variables ({names}) are not bands: name them in --band-names",
            names=listing(variables),
        )
    count = len(bands)
    if count == 1 and (named or described[0]):
        return named[-1:] or described
    if product.has_data_mask and count == 2 and named:
        return [named[-1], FOOTPRINT]
    if named == [SCL] and count in (3, 4) and bands[0].dtype != "float32" and not any(described):
        return [MaskKind.SCL_COLOURS.value] + [""] * (count - 1)
    if any(described) and (bands[0].dtype != "uint8" or set(described) <= {"", SCL}):
        return described
    if len(named) == 1 and all(names.date_in(band.description) for band in bands):
        return named * count
    for order in (named, given, list(product.stack)):
        if len(order) == count:
            return order
    if count == 1:
        return tr("its name gives no band or index: {advice}", advice=_NAMING_ADVICE)
    if bands[0].dtype == "uint8":
        return tr("it is a colour picture, not reflectance")
    return tr(
        "its {count} bands have no names: give --band-names {count} names, in order", count=count
    )


def _holds_scene_classes(band: Band) -> bool:
    """Whether a layer called CLOUD is SCL, and not a cloud probability or a yes-or-no mask."""
    grid = band.grid.overview()
    with OverviewReader() as reader:
        numbers = reader.read(band, grid, grid.window)
    return bool(2 <= numbers[band.valid(numbers) & (numbers != 255)].max(initial=0) <= 11)


def given_band(word: str) -> str:
    """The band, mask or index that the user means by a word such as 4, b04, red or ndvi."""
    word = word.strip().upper()
    label = names.spectral_band(word) or names.spectral_band(f"B{word}") or word
    if label not in (known := (*SENTINEL_2.bands, *SENTINEL_2.masks, *INDICES, *SENTINEL_1.bands)):
        raise ParcelCropError("unknown_band", word=word, known=", ".join(known))
    return label


def listed_layers(source: options.Layer, finder: LayerFinder) -> list[Layer]:
    """The layers of a scene list. Relative paths start at the list's folder."""
    layers = []
    for number, row in enumerate(_read_scene_list(source), 2):
        if not any(row.values()):
            continue
        try:
            layers += _row_layers(row, source.path.absolute().parent, finder)
        except ParcelCropError as error:
            raise ParcelCropError(
                "scene_list_row", number=number, source=source, error=error
            ) from None
    seen = set()
    for layer in layers:
        if isinstance(layer.band, Band):
            seen.add((layer.band.path, layer.band.index, layer.name, layer.scene[0]))
    if len(seen) > len({entry[:2] for entry in seen}):
        path = next(a[0] for a, b in pairwise(sorted(seen)) if a[:2] == b[:2])
        raise ParcelCropError("scene_list_conflict", source=source, path=path)
    return layers


def _read_scene_list(source: options.Layer) -> list[dict[str, Any]]:
    from ..files import cells
    from ..files.tables import read_table, required_column

    table = read_table(source)
    if not 0 < len(table) <= MAX_LISTED_FILES:
        raise ParcelCropError(
            "scene_list_size", source=source, count=len(table), limit=MAX_LISTED_FILES
        )
    path, date, band = (table[required_column(table, n, source)] for n in ("path", "date", "band"))
    columns = {
        "path": path.to_pylist(),
        "date": cells.dates(date).tolist(),
        "band": band.to_pylist(),
    }
    for name in ("band_number", "scale", "offset", "nodata"):
        if found := cells.find_column(table.column_names, name):
            columns[name] = cells.numbers(table[found], name).to_pylist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _row_layers(row: dict[str, Any], folder: Path, finder: LayerFinder) -> list[Layer]:
    if empty := [name for name in ("path", "date", "band") if not row[name]]:
        raise ParcelCropError("scene_list_empty_cell", column=empty[0])
    written = str(row["path"]).strip().strip('"').replace("\\", "/")
    path = written if written.startswith("/vsizip/") else (folder / written).as_posix()
    if not (path.startswith("/vsizip/") or Path(path).is_file()):
        raise ParcelCropError("scene_list_missing_file", path=path)
    labels = [given_band(word) for word in re.split(r"[,;|]", str(row["band"]))]
    location, shared, product = finder.locate(path)
    key, product = (row["date"], location.scene_folder, shared), _with_listed_scaling(row, product)
    if (bands := finder.bands(path)) is None:
        return [Layer(key, labels[0], Skipped(location.file, DAMAGED), product)]
    chosen = _choose_bands(bands, labels, row.get("band_number"), path)
    if not chosen[0].grid.crs:
        raise ParcelCropError("scene_list_no_crs", path=path)
    if row.get("nodata") is not None:
        chosen = [replace(band, nodata=row["nodata"]) for band in chosen]
    return [Layer(key, label, band, product) for label, band in zip(labels, chosen, strict=True)]


def _choose_bands(
    bands: list[Band], labels: list[str], number: float | None, path: str
) -> list[Band]:
    if number is not None and len(labels) == 1:
        if number not in range(1, len(bands) + 1):
            raise ParcelCropError(
                "scene_list_band_number", path=path, number=number, count=len(bands)
            )
        return [bands[int(number) - 1]]
    if len(labels) == len(bands):
        return bands
    described = {name: band for band in bands for name in names.layers_in(band.description)}
    if all(label in described for label in labels):
        return [described[label] for label in labels]
    raise ParcelCropError("scene_list_unnamed_bands", path=path, count=len(bands))


def _with_listed_scaling(row: dict[str, Any], product: Product) -> Product:
    """A scale may be written 10000 or 0.0001, and an offset -1000 or -0.1."""
    product = replace(product, layout="scene list")
    if (scale := row.get("scale")) is not None:
        if not 1e-6 <= scale <= 1e6:
            raise ParcelCropError("scene_list_scale", scale=scale)
        product = replace(product, divisor=max(scale, 1 / scale), stated_scale=True)
    if (offset := row.get("offset")) is not None:
        if not abs(offset) <= 1e6:
            raise ParcelCropError("scene_list_offset", offset=offset)
        offset *= (product.divisor or 10_000) if abs(offset) < 1 else 1
        product = replace(
            product, offset=offset, band_offsets={}, certain=True, reason=tr("the scene list")
        )
    return product
