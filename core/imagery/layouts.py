"""Which kind of product a file belongs to, and what that product's metadata says.

To add a layout, write a function like `_theia` and list it in `_LAYOUTS`.
"""

import datetime
import json
import math
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any
from xml.etree.ElementTree import Element  # nosec B405

from defusedxml import ElementTree

from . import names
from .inventory import Inventory
from .sensors import SENTINEL_2

OFFSET = -1000
OFFSET_BASELINE = 4.0
OFFSET_DATE = datetime.date(2022, 1, 25)
BROWSER, EARTH_ENGINE, LOOSE = "Copernicus Browser", "Earth Engine", "band files"

_ESA_NAME = re.compile(r"S2[A-D]_MSIL(?:1C|2A)_\d{8}T\d{6}_N\d{4}_R\d{3}_T\w{5}(?:_\d{8}T\d{6})?")
_THEIA_NAME = re.compile(r"SENTINEL2[A-DX]_\d{8}-\d{6}-\d{3}_L[23]A_T\w{5}_[A-Z](?:_V[\d-]+)?")
_L1C = re.compile(r"(?:MSI|(?<![A-Z0-9]))L1C(?![A-Z0-9])|^S2[A-D]1C_", re.IGNORECASE)
_PRODUCT_SUBFOLDERS = ("IMG_DATA", "MASKS", "GRANULE")


@dataclass(frozen=True)
class Product:
    """What is known before a pixel is read. Reflectance is (DN + offset) / divisor.

    `offset` is None where nothing says. Unless it is `certain`, the pixels can overrule it.
    """

    layout: str = LOOSE
    name: str = ""  # empty where no metadata or product name ties the files together
    date: datetime.date | None = None
    tile: str = ""
    baseline: float | None = None
    l1c: bool = False
    divisor: float | None = None
    stated_scale: bool = False  # by the user, so that it holds whatever the data type
    offset: float | None = None
    band_offsets: dict[str, float] = field(default_factory=dict)
    certain: bool = False
    never_offset: bool = False  # no provider of this layout adds one, so --offset passes it by
    reason: str = ""
    nodata: float | None = None
    layers: dict[str, str] = field(default_factory=dict)  # by file name, where metadata says
    stack: tuple[str, ...] = ()  # the bands of a multi-band file that does not name them


class FileLocation:
    """A file's path, split into what layouts look at, with the metadata files around it."""

    def __init__(self, path: str, inventory: Inventory, items: dict[str, list[Any]]) -> None:
        self.path, self.inventory, self._items = path, inventory, items
        self.folder, self.file = posixpath.split(path)
        self.stem = posixpath.splitext(self.file)[0]
        self.scene_folder = (
            self.folder
        )  # the scene's folder, above any that holds one band or resolution
        while (last := posixpath.basename(self.scene_folder)) and (
            last in _PRODUCT_SUBFOLDERS or not names.without_layer(last)
        ):
            self.scene_folder = posixpath.dirname(self.scene_folder)

    @property
    def root(self) -> str:
        """Where the product's metadata would lie."""
        above, found, _ = self.folder.rpartition("/GRANULE/")
        return above if found else self.scene_folder

    @property
    def date(self) -> datetime.date | None:
        """From the file's name, or else from the nearest folders."""
        parts = self.scene_folder.split("/")
        named = filter(None, map(names.date_in, [self.stem, *parts[:-3:-1]]))
        return next(named, None) or names.date_of_folders("/" + "/".join(parts[-5:]))

    def owns(self, date: datetime.date | None) -> bool:
        """Whether metadata of that date can be about this file."""
        return date is None or names.date_in(self.stem) in (None, date)

    def metadata(self, pattern: str) -> str:
        """The text of the product's first file whose name matches."""
        name = next((n for n in self.inventory.names(self.root) if re.fullmatch(pattern, n)), None)
        return self.inventory.text(f"{self.root}/{name}") if name else ""

    def items(self, folder: str) -> list[Any]:
        """The STAC items in a folder's JSON files."""
        if folder not in self._items:
            files = [
                f"{folder}/{name}"
                for name in self.inventory.names(folder)
                if name.lower().endswith(".json") or re.fullmatch(r"S2[A-D]_\w+_L(2A|1C)", name)
            ]
            self._items[folder] = [i for f in files for i in stac_items(self.inventory.text(f))]
        return self._items[folder]


def describe(location: FileLocation) -> Product:
    """The product that a file belongs to."""
    product = next(filter(None, (layout(location) for layout in _LAYOUTS)), Product())
    own = f"{location.stem} {posixpath.basename(location.root)}"
    return replace(
        product,
        date=product.date or location.date,
        tile=product.tile or names.tile_in(own),
        l1c=product.l1c
        or (not product.name and bool(_L1C.search(own)) and "L2A" not in location.stem),
    )


def _parse_xml(text: str) -> Element:
    """The document's root, which is empty if the text is damaged or declares entities."""
    try:
        return ElementTree.fromstring(text)
    except (ElementTree.ParseError, ValueError):
        return Element("empty")


def _text(root: Element, *tags: str) -> str:
    """The text of the first of these elements that the document has, in any namespace."""
    return next(filter(None, (root.findtext(f".//{{*}}{tag}") for tag in tags)), "").strip()


def _number(value: Any) -> float | None:
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def _divisor(value: float | None) -> float:
    return value if value and 1 <= value <= 1e6 else 10_000


def _from_name(name: str, layout: str, source: str = "the product name") -> Product:
    product = Product(
        layout, name, names.date_in(name), names.tile_in(name), l1c=bool(_L1C.search(name))
    )
    return _with_baseline(product, names.baseline_in(name), source)


def _with_baseline(product: Product, baseline: float | None, source: str) -> Product:
    if baseline is None:
        return product
    shifted = baseline >= OFFSET_BASELINE
    return replace(
        product,
        baseline=baseline,
        offset=OFFSET if shifted else 0,
        certain=not shifted,
        reason=f"baseline {baseline:05.2f} in {source}",
    )


def safe_product(xml: str) -> Product | None:
    """Read the text of MTD_MSIL2A.xml or MTD_MSIL1C.xml."""
    root = _parse_xml(xml)
    divisor = _text(
        root, "BOA_QUANTIFICATION_VALUE", "L2A_BOA_QUANTIFICATION_VALUE", "QUANTIFICATION_VALUE"
    )
    if not divisor:
        return None
    name = _text(root, "PRODUCT_URI_2A", "PRODUCT_URI").removesuffix(".SAFE")
    baseline = _number(_text(root, "PROCESSING_BASELINE"))
    product = _with_baseline(_from_name(name, "SAFE"), baseline, "the product's metadata")
    listed = {
        element.get("band_id"): _number(element.text)
        for tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")
        for element in root.iterfind(f".//{{*}}{tag}")
    }
    offsets = {
        band: value
        for number, band in enumerate(SENTINEL_2.bands)
        if (value := listed.get(str(number))) is not None and abs(value) < 1e5
    }
    if offsets:
        offset = offsets.get("B04", OFFSET)
        product = replace(
            product,
            offset=offset,
            band_offsets=offsets,
            certain=not offset,
            reason="the product's metadata",
        )
    elif baseline == 99.99:  # Sen2Cor run by the user, which lists the offset when it adds one
        product = replace(product, baseline=None, offset=None, reason="")
    return replace(product, divisor=_divisor(_number(divisor)))


def _safe(location: FileLocation) -> Product | None:
    product = safe_product(location.metadata(r"MTD_MSIL(2A|1C)\.xml"))
    original = "/IMG_DATA/" in location.path
    named = _ESA_NAME.search(posixpath.basename(location.root))
    if named and original and not product:
        product = _from_name(named[0], "SAFE")
    if product and named and original:
        product = replace(
            product, name=named[0], date=names.date_in(named[0]), tile=names.tile_in(named[0])
        )
    if product and original:
        date = names.date_in(location.stem) or product.date
        return replace(product, date=date, certain=product.offset is not None)
    return product if product and location.owns(product.date) else None


def _theia(location: FileLocation) -> Product | None:
    if not (match := _THEIA_NAME.match(location.stem)):
        return None
    xml = location.metadata(re.escape(match[0]) + r".*_MTD_ALL\.xml")
    return replace(
        _from_name(match[0], "THEIA"),
        divisor=_divisor(_number(_text(_parse_xml(xml), "REFLECTANCE_QUANTIFICATION_VALUE"))),
        offset=0,
        certain=True,
        never_offset=True,
        nodata=-10_000,
        reason="THEIA products never have one",
    )


def _browser(location: FileLocation) -> Product | None:
    if not re.match(r"\d{4}-\d\d-\d\d.{0,40}Sentinel-2[A-D]?[_ ]L(2A|1C)", location.stem):
        return None
    reason = "Copernicus Browser removes it"
    return Product(BROWSER, offset=0, certain=True, never_offset=True, reason=reason)


def _sen2r(location: FileLocation) -> Product | None:
    if not re.match(r"S2[A-D](2A|1C)_\d{8}_\d{3}_", location.stem):
        return None
    product = Product("sen2r", divisor=10_000)
    if match := re.search(r"_BOA_([126])0$", location.stem):
        nir = "B08" if match[1] == "1" else "B8A"
        return replace(product, stack=(*SENTINEL_2.bands[:7], nir, "B09", "B11", "B12"))
    return product


def stac_items(text: str) -> list[dict[str, Any]]:
    """The well-formed items of a STAC item or item collection."""
    try:
        found = json.loads(text) if '"assets"' in text else None
    except (ValueError, RecursionError):
        return []
    features = found.get("features", [found]) if isinstance(found, dict) else []
    return list(filter(is_item, features)) if isinstance(features, list) else []


def is_item(item: Any) -> bool:
    """Whether this has the shape of a STAC item."""
    return (
        isinstance(item, dict)
        and isinstance(item.get("id"), str)
        and bool(item["id"])
        and isinstance(item.get("properties"), dict)
        and isinstance(item.get("assets"), dict)
        and all(isinstance(asset, dict) for asset in item["assets"].values())
    )


def stac_product(item: dict[str, Any]) -> Product:
    """What an item says about its files."""
    properties, assets = item["properties"], item["assets"]
    known_as = (
        f"{item['id']} {properties.get('s2:product_uri', '')} {properties.get('grid:code', '')}"
    )
    baseline = _number(
        properties.get("s2:processing_baseline") or properties.get("processing:version")
    )
    if baseline is None or not 0 <= baseline < 20:
        baseline = names.baseline_in(known_as)
    product = Product(
        "STAC",
        item["id"],
        names.date_in(str(properties.get("datetime") or properties.get("start_datetime"))),
        names.tile_in(known_as),
        l1c=bool(_L1C.search(f"{known_as} {item.get('collection')}")),
        layers={
            posixpath.basename(str(asset.get("href"))): layer[-1]
            for key, asset in assets.items()
            if (layer := names.layers_in(key))
        },
    )
    product = _with_baseline(product, baseline, "the STAC item")
    if properties.get("earthsearch:boa_offset_applied") is True:
        return replace(
            product, offset=0, certain=True, reason="Earth Search has already removed it"
        )
    spectral = (a for key, a in assets.items() if set(names.layers_in(key)) & set(SENTINEL_2.bands))
    for asset in spectral:
        bands = asset.get("raster:bands") or asset.get("bands")
        first = bands[0] if bands and isinstance(bands, list) else None
        declared = asset | (first if isinstance(first, dict) else {})
        scale = _number(declared.get("raster:scale", declared.get("scale")))
        offset = _number(declared.get("raster:offset", declared.get("offset")))
        if scale and 1e-6 <= scale < 1:
            product = replace(product, divisor=round(1 / scale))
            if offset and abs(offset) < 1:
                return replace(
                    product, offset=round(offset / scale), certain=False, reason="the STAC item"
                )
            if offset == 0 and not product.certain:
                return replace(product, offset=0, reason="the STAC item")
    return product


def _stac(location: FileLocation) -> Product | None:
    own = f"{posixpath.basename(location.root)}/{location.file}"
    beside = location.items(location.root)
    near = [*beside, *location.items(posixpath.dirname(location.root))]
    named = [item for item in near if item["id"] in own]
    if named:
        return stac_product(max(named, key=lambda item: len(item["id"])))
    if len(beside) == 1 and location.owns((product := stac_product(beside[0])).date):
        return product
    return None


def _named(location: FileLocation) -> Product | None:
    """Files that keep ESA's product name, in theirs, their folder's or a tileInfo.json."""
    for text in (
        location.stem,
        posixpath.basename(location.root),
        location.metadata(r"tileInfo\.json"),
    ):
        if (match := _ESA_NAME.search(text)) and location.owns(names.date_in(match[0])):
            return _from_name(match[0], LOOSE)
    if re.fullmatch(r"T\w{5}_\d{8}T\d{6}_\w{3}_[126]0m\.jp2", location.file) and (
        (names.date_in(location.stem) or datetime.date.min) >= OFFSET_DATE
    ):
        return Product(offset=OFFSET, reason="ESA's files have it since 25 January 2022")
    if re.match(r"S2[A-D]_T?\d{1,2}[A-Z]{3}_\d{8}", posixpath.basename(location.root)):
        return Product("STAC")
    return None


_LAYOUTS: tuple[Callable[[FileLocation], Product | None], ...] = (
    _theia,
    _browser,
    _sen2r,
    _safe,
    _stac,
    _named,
)
