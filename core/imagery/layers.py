"""From files to layers: which band of which scene each one is."""

import datetime
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from . import names
from .inventory import Inventory
from .layouts import BROWSER, EARTH_ENGINE, LOOSE, Place, Product, describe
from .rasters import Band, UnreadableRasterError, open_bands
from .scene import Skipped

FOOTPRINT, SCL_COLOURS = "footprint", "SCL colours"
DAMAGED = "is damaged or incomplete: fetch it again"
_LIST_IT = "name it like 2024-05-31_B04.tif, or list it in --scene-list"
_BY_PRODUCTS = re.compile(
    r"/QI_DATA/|/AUX_DATA/|/DATA/SENTINEL2|/MASKS/SENTINEL2(?!.*_CLM_R)"
    r"|[/_](MSK_\w+|TCI|PVI|AOT|WVP|CLD|SNW|ATB_R\d|QKL_ALL|visual|preview|thumbnail)(_\d0m)?\.\w+$",
    re.IGNORECASE,
)
_OTHER_SENSORS = re.compile(
    r"^(L[COTEM]0[1-9]_|HLS\.|S1[A-D]_|S3[A-D]_|M[OY]D\d\d)|landsat", re.IGNORECASE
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


class Finder:
    """Turns paths into layers, opening only the files that will be used."""

    def __init__(self) -> None:
        self.inventory = Inventory()
        self.skipped = self.inventory.skipped
        self._items: dict[str, list[Any]] = {}
        self._products: dict[tuple[str, str], Product] = {}

    def locate(self, path: str) -> tuple[Place, str, Product]:
        """A file's place, the stem that it shares with its scene, and its product."""
        place = Place(path, self.inventory, self._items)
        shared = names.without_layer(place.stem)
        if (place.home, shared) not in self._products:
            self._products[place.home, shared] = describe(place)
        product = self._products[place.home, shared]
        return place, product.name if product.layout == "THEIA" else shared, product

    def bands(self, path: str) -> list[Band] | None:
        """A file's bands; None if it is damaged."""
        try:
            return None if self.inventory.is_cut_short(path) else open_bands(path)
        except UnreadableRasterError:
            return None

    def layers(self, paths: Iterable[str]) -> list[Layer]:
        """Where a scene has a band twice, the finer wins, and THEIA's FRE over its SRE."""
        found: list[Layer] = []
        taken: set[tuple[str, ...]] = set()
        for path in sorted(set(paths), key=_rank):
            if _BY_PRODUCTS.search("/" + "/".join(path.split("/")[-3:])):
                continue
            place, shared, product = self.locate(path)
            named = (
                names.layers_in(place.stem)
                or ([product.layers[place.file]] if place.file in product.layers else [])
                or (
                    names.layers_in(posixpath.basename(place.folder))
                    if place.folder != place.home
                    else []
                )
            )
            if named and (place.home, shared, *named) in taken:
                continue
            taken.add((place.home, shared, *named))
            result = self._open(place, shared, product, named)
            if isinstance(result, str):
                self.skipped.append(Skipped(path, result))
            else:
                found += result
        return found

    def _open(
        self, place: Place, shared: str, product: Product, named: list[str]
    ) -> list[Layer] | str:
        """The layers of one file, or why it has none."""
        if _OTHER_SENSORS.search(place.stem):
            return "it is not from Sentinel-2"
        if (bands := self.bands(place.path)) is None:
            if not (named and product.date):
                return f"it {DAMAGED}"
            broken = Skipped(place.file, DAMAGED)
            return [Layer((product.date, place.home, shared), named[-1], broken, product)]
        if not bands:
            return "it holds no band"
        if not bands[0].grid.crs:
            return "it has no coordinate reference system: export it again as a GeoTIFF with one"
        labels = _labels(bands, named, product)
        if isinstance(labels, str):
            return labels
        if len(bands) > 1 and product.layout == LOOSE:
            product = _stack(product, bands)
        layers = []
        for band, label in zip(bands, labels, strict=True):
            date = (len(bands) > 1 and names.date_in(band.description)) or product.date
            if not date:
                return f"its name gives no date, year first: {_LIST_IT}"
            if label:
                layers.append(Layer((date, place.home, shared), label, band, product))
        return layers


def _rank(path: str) -> tuple[int, bool, str]:
    file = posixpath.basename(path)
    # A name without a resolution can be a Level-1C file among Level-2A ones.
    return names.resolution_in(file) or 30, "_SRE_" in file, path


def _labels(bands: list[Band], named: list[str], product: Product) -> list[str] | str:
    """What each band of a file is (empty where it is of no use), or why that is unknown."""
    described = [(names.layers_in(band.description) or [""])[-1] for band in bands]
    count = len(bands)
    if count == 1 and (named or described[0]):
        return named[-1:] or described
    if product.layout == BROWSER and count == 2 and named:
        return [named[-1], FOOTPRINT]
    if (
        named == [names.SCL]
        and count in (3, 4)
        and bands[0].dtype != "float32"
        and not any(described)
    ):
        return [SCL_COLOURS] + [""] * (count - 1)
    if any(described) and (bands[0].dtype != "uint8" or set(described) <= {"", names.SCL}):
        return described
    if len(named) == 1 and all(names.date_in(band.description) for band in bands):
        return named * count
    for order in (named, product.stack):
        if len(order) == count:
            return list(order)
    if count == 1:
        return f"its name gives no band or index: {_LIST_IT}"
    if bands[0].dtype == "uint8":
        return "it is a colour picture, not reflectance"
    return f"its {count} bands have no names: list them in --scene-list"


def _stack(product: Product, bands: list[Band]) -> Product:
    """Earth Engine writes B4 where ESA writes B04, and its usual collection has no offset."""
    if not any(re.search(r"(^|_)B[1-9]$", band.description) for band in bands):
        return replace(product, layout="band stack")
    reason = "Earth Engine's harmonised collection has none"
    return replace(product, layout=EARTH_ENGINE, offset=0, reason=reason)
