"""Which kind of product a file belongs to, and what that product's metadata says.

A layout is one entry in `_LAYOUTS`, at the end of this file. Where the file's name says everything,
that entry is a pattern and a `Product`. Where metadata must be read, it is a function.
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

from ..terms.language import tr
from . import names
from .inventory import Inventory
from .sensors import SENTINEL_2

OFFSET = -1000
OFFSET_BASELINE = 4.0
OFFSET_DATE = datetime.date(2022, 1, 25)
_EARTH_SEARCH_KEPT_OFFSET_UNTIL = datetime.date(2022, 2, 27)
LOOSE = "band files"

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
    keeps_b10: bool = False  # Elsewhere, only Level-1C has that band.
    divisor: float | None = None
    divisors: dict[str, float] = field(default_factory=dict)  # where they depend on the data type
    stated_scale: bool = False  # by the user, so that it holds whatever the data type
    offset: float | None = None
    band_offsets: dict[str, float] = field(default_factory=dict)
    certain: bool = False
    doubtful: bool = False  # Its source often states an offset that is not there.
    never_offset: bool = False  # This layout never has one, so --offset does not apply.
    reason: str = ""
    nodata: float | None = None
    layers: dict[str, str] = field(default_factory=dict)  # by file name, where metadata says
    stack: tuple[str, ...] = ()  # the bands of a multi-band file that does not name them
    aliases: dict[str, str] = field(default_factory=dict)  # band descriptions peculiar to it
    has_data_mask: bool = False  # A second band in a file says where there is data.
    refusal: str = ""  # why its files are not read


class FileLocation:
    """A file's path, split into what layouts look at, with the metadata files around it."""

    def __init__(self, path: str, inventory: Inventory, items: dict[str, list[Any]]) -> None:
        self.path, self.inventory, self._items = path, inventory, items
        self.folder, self.file = posixpath.split(path)
        self.stem = posixpath.splitext(self.file)[0]
        # The scene's folder lies above any that holds only one band or resolution.
        self.scene_folder = self.folder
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
    def period(self) -> tuple[datetime.date, datetime.date] | None:
        """The first and last day, from the file's name or else from the nearest folders."""
        parts = self.scene_folder.split("/")
        named = filter(None, map(names.period_in, [self.stem, *parts[:-3:-1]]))
        day = names.date_of_folders("/" + "/".join(parts[-5:]))
        return next(named, (day, day) if day else None)

    @property
    def date(self) -> datetime.date | None:
        """The middle of the period, unless that is too long to stand for one date."""
        if (period := self.period) and (period[1] - period[0]).days <= names.MAX_COMPOSITE_DAYS:
            return period[0] + (period[1] - period[0]) // 2
        return None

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


_IN_NAME = tr("the product name")


def _from_name(name: str, layout: str, source: str = _IN_NAME) -> Product:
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
        reason=tr("baseline {baseline} in {source}", baseline=f"{baseline:05.2f}", source=source),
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
    product = _with_baseline(_from_name(name, "SAFE"), baseline, tr("the product's metadata"))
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
            reason=tr("the product's metadata"),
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


def _without_offset(layout: str, **facts: Any) -> Product:
    reason = tr("{layout} files never have one", layout=layout)
    return Product(layout, offset=0, certain=True, never_offset=True, reason=reason, **facts)


def _theia(location: FileLocation) -> Product | None:
    if not (match := _THEIA_NAME.match(location.stem)):
        return None
    xml = location.metadata(re.escape(match[0]) + r".*_MTD_ALL\.xml")
    return _without_offset(
        "THEIA",
        name=match[0],
        divisor=_divisor(_number(_text(_parse_xml(xml), "REFLECTANCE_QUANTIFICATION_VALUE"))),
        nodata=-10_000,
    )


def _hls(location: FileLocation) -> Product | None:
    """NASA's Harmonized Landsat and Sentinel-2, whose names give the day of the year."""
    match = re.match(r"HLS\.?S30\..*?(?:\.|doy)(20\d\d)([0-3]\d\d)", location.stem)
    if not match:
        return None
    date = datetime.date(int(match[1]), 1, 1) + datetime.timedelta(int(match[2]) - 1)
    return _without_offset("HLS", date=date, divisor=10_000, nodata=-9999, keeps_b10=True)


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
    product = _with_baseline(product, baseline, tr("the STAC item"))
    if properties.get("earthsearch:boa_offset_applied") is True:
        return replace(
            product, offset=0, certain=True, reason=tr("Earth Search has already removed it")
        )
    # Its older collection also says false where the offset is out. It was measured as really in
    # only for a month (Element84/earth-search, issues 66 and 71).
    is_doubtful = (
        properties.get("earthsearch:boa_offset_applied") is False
        and item.get("collection") != "sentinel-2-c1-l2a"
        and (product.date or OFFSET_DATE) > _EARTH_SEARCH_KEPT_OFFSET_UNTIL
    )
    if is_doubtful:
        product = replace(product, certain=False, doubtful=True)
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
                    product, offset=round(offset / scale), certain=False, reason=tr("the STAC item")
                )
            if offset == 0 and not product.certain:
                return replace(product, offset=0, reason=tr("the STAC item"))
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


def _esa_named(location: FileLocation) -> Product | None:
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
        return Product(offset=OFFSET, reason=tr("ESA's files have it since 25 January 2022"))
    if re.match(r"S2[A-D]_T?\d{1,2}[A-Z]{3}_\d{8}", posixpath.basename(location.root)):
        return Product("STAC")
    return None


def _by_name(pattern: str, product: Product) -> Callable[[FileLocation], Product | None]:
    """A layout that is recognised by the start of a file's name."""
    return lambda location: product if re.match(pattern, location.stem) else None


_UP_TO_B07 = SENTINEL_2.bands[:7]
_SEN2R = r"S2[A-D](2A|1C)_\d{8}_\d{3}_"
_FORCE = _without_offset(
    "FORCE",
    divisor=10_000,
    nodata=-9999,
    stack=(*SENTINEL_2.bands[1:9], "B11", "B12"),
    aliases={"BROADNIR": "B08", "NIR": "B8A"},
)

# The first layout that recognises a file decides.
_LAYOUTS: tuple[Callable[[FileLocation], Product | None], ...] = (
    _by_name(
        r"(?i)L[COTEM]0[1-9]_|HLS\.?L30|S3[A-D]_|M[OY]D\d\d|.*landsat"
        r"|\d{8}_LEVEL\d_(LND|MOD|S1|VVVH)",
        Product(refusal=tr("it is not from Sentinel-2")),
    ),
    _by_name(
        r"\d{4}-\d\d-\d\d, Sentinel-2[A-D]? L(2A|1C), B",
        Product(
            refusal=tr(
                "it is a picture from the former EO Browser, brightened 2.5 times and cut off "
                "at a reflectance of 0.4: download the raw band again from Copernicus Browser"
            )
        ),
    ),
    _by_name(
        r"\d{4}-\d\d-\d\d.{0,40}Sentinel-2[A-D]?[_ ]L(2A|1C)",
        _without_offset(
            "Copernicus Browser", divisors={"uint8": 255, "uint16": 65_535}, has_data_mask=True
        ),
    ),
    _by_name(r"\d{8}_LEVEL2_SEN2[A-D]_TOA", replace(_FORCE, l1c=True)),
    _by_name(r"\d{8}_LEVEL2_SEN2[A-D]_", _FORCE),
    _by_name(
        _SEN2R + ".*BOA_10$",
        Product("sen2r", divisor=10_000, stack=(*_UP_TO_B07, "B08", "B09", "B11", "B12")),
    ),
    _by_name(
        _SEN2R + ".*BOA_[26]0$",
        Product("sen2r", divisor=10_000, stack=(*_UP_TO_B07, "B8A", "B09", "B11", "B12")),
    ),
    _by_name(_SEN2R, Product("sen2r", divisor=10_000)),
    _by_name("openEO", Product("openEO", offset=0, reason=tr("openEO usually removes it"))),
    _hls,
    _theia,
    _safe,
    _stac,
    _esa_named,
)


def with_band_descriptions(product: Product, descriptions: list[str]) -> Product:
    """The product of a multi-band file that no layout recognised by its name.

    Earth Engine writes B4 where ESA writes B04, and its usual collection has no offset.
    """
    if not any(re.search(r"(^|_)B[1-9]$", description) for description in descriptions):
        return replace(product, layout="band stack")
    reason = tr("Earth Engine's harmonised collection removes it")
    return replace(product, layout="Earth Engine", offset=0, reason=reason)
