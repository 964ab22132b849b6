"""The official parcels of an area: which register, which year, and all of its parcels there."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..files import regions
from ..files.cells import find_column
from ..files.parcels import LON_LAT, Parcels, parse_wkb
from ..files.tables import Features
from ..jobs.options import Layer
from ..terms.language import tr
from .connection import without_secrets
from .features import FeatureService, Query, open_service
from .services import entries, services

#: About a French département. More would take hours, and a service is not made for it.
MAX_PARCELS = 200_000
_YEAR = re.compile(r"(?<!\d)20\d\d(?!\d)")


@dataclass(frozen=True)
class Register:
    """A register as core/terms/services.toml describes it. That file explains the attributes."""

    name: str
    address: str
    title: str = ""
    region: str = ""
    layers: str = ".*"
    fields: Sequence[str] = ()  # empty for all
    label: Sequence[str] = ()
    code_list: str = ""
    sort_by: str = ""
    page_size: int = 1000
    leave_out: Mapping[str, Sequence[str]] = field(default_factory=dict)
    licence: str = "see the publisher's terms"


@dataclass(frozen=True)
class OfficialParcels:
    """The parcels of an area. `year` is that of their crops; None if nothing says which it is."""

    parcels: Parcels
    register: Register
    source: str  # the publisher, the address and the layer
    year: int | None


@dataclass(frozen=True)
class _Offer:
    """What one service has for the area."""

    register: Register
    service: FeatureService
    query: Query
    year: int | None
    count: int | None


def fetch_parcels(
    area: shapely.Geometry, season: int, name: str | None, layer: str | None, feedback: Feedback
) -> OfficialParcels:
    """Every parcel that reaches into an area, which is in longitude and latitude.

    `name` is a register's name or address. Without it, the area's position decides.
    """
    known = entries("registers", Register)
    chosen = [_named(name, known)] if name else _covering(area, known)
    offers = []
    for register in chosen:
        title = register.title or register.name
        feedback.info(tr("Asking {register} for the area's parcels.", register=title))
        offers.append(_offer(register, known, area, season, layer, feedback))
    filled = [offer for offer in offers if offer.count != 0]
    found = [(o, parcels) for o in filled if len(parcels := _read(o, area, feedback.part(0.1, 1)))]
    if len(found) > 1:
        names = listing(offer.register.name for offer, _ in found)
        raise ParcelCropError("several_registers", registers=names)
    if not found:
        raise ParcelCropError("register_empty", register=listing(each.name for each in chosen))
    ((offer, parcels),) = found
    register = offer.register
    if register.region and regions.certain_regions(area) - {register.region}:
        feedback.warn(
            tr(
                "Part of the area is outside the land that the register '{register}' covers. It "
                "has no parcels there.",
                register=register.name,
            )
        )
    address = without_secrets(offer.service.url)
    source = ", ".join(filter(None, [register.title, address, f"layer {offer.query.layer}"]))
    return OfficialParcels(parcels, register, source, offer.year or _stated_year(parcels))


def _named(name: str, known: Mapping[str, Register]) -> Register:
    name = name.strip()
    if re.match(r"((?i:WFS|OAPIF):)?https?://", name):
        return Register(without_secrets(name), name)
    for register in known.values():
        if name.lower() in (register.name, register.region.lower()):
            return register
    raise ParcelCropError("unknown_register", name=without_secrets(name), known=", ".join(known))


def _covering(area: shapely.Geometry, known: Mapping[str, Register]) -> list[Register]:
    """The registers that may have parcels in the area."""
    certain, possible = regions.certain_regions(area), regions.possible_regions(area)
    if len(inside := [name for name in known if known[name].region in certain]) > 1:
        raise ParcelCropError("several_registers", registers=listing(inside))
    if not (found := [register for register in known.values() if register.region in possible]):
        centre = area.centroid
        raise ParcelCropError("no_register", lon=centre.x, lat=centre.y, known=", ".join(known))
    return found


def _offer(
    register: Register,
    known: Mapping[str, Register],
    area: shapely.Geometry,
    season: int,
    layer: str | None,
    feedback: Feedback,
) -> _Offer:
    service, titles = open_service(register.address, feedback)
    layer = layer or service.layer
    names = [name for name in titles if not layer or layer in (name, name.partition(":")[2])]
    if register.name not in known:  # The address may be a mirror of a known register.
        alike = (r for r in known.values() if any(re.fullmatch(r.layers, name) for name in names))
        register = next((replace(r, address=register.address) for r in alike), register)
    if not layer:
        names = [name for name in names if re.fullmatch(register.layers, name)]
    # Layers of different years have the same name but for its digits.
    kinds = {re.sub(r"\d+", "", name) if _YEAR.search(name) else name for name in names}
    if not names or (len(kinds) > 1 and register.layers == Register.layers):
        url = without_secrets(service.url)
        raise ParcelCropError("register_layer_unclear", url=url, layers=listing(titles, 12))
    years = {name: _year_in(name) or _year_in(titles[name]) for name in names}
    # The season's own layer, or else the latest; of a year's releases, the last.
    layer = max(names, key=lambda name: (years[name] == season, years[name] or 0, name))
    fields = services()["fields"]
    wanted = {name.lower() for name in (*register.fields, *register.label, *fields["year"])}
    private = {name.lower() for name in fields["private"]}

    def is_wanted(name: str) -> bool:
        return name.lower() not in private and (not register.fields or name.lower() in wanted)

    query = Query(layer, area.bounds, is_wanted, register.page_size, register.sort_by)
    count = service.count(query)
    if count and count > MAX_PARCELS:
        raise ParcelCropError("register_too_large", count=count, limit=MAX_PARCELS)
    return _Offer(register, service, query, years[layer], count)


def _year_in(text: str) -> int | None:
    years = set(_YEAR.findall(text))
    return int(years.pop()) if len(years) == 1 else None


def _stated_year(parcels: Parcels) -> int | None:
    """The year that a field gives to every parcel."""
    for name in services()["fields"]["year"]:
        if find_column(parcels.fields.column_names, name):
            years = {_year_in(str(value)) for value in parcels.field(name).dropna().unique()}
            if len(years) > 1:
                shown = listing(sorted(map(str, years)))
                raise ParcelCropError("register_mixes_years", field=name, years=shown)
            return next(iter(years), None)
    return None


def _read(offer: _Offer, area: shapely.Geometry, feedback: Feedback) -> Parcels:
    """The offer's parcels in the area, numbered from north to south in any order of arrival."""
    features = offer.service.read(offer.query, offer.count, feedback)
    names = [n for n in features.fields.column_names if n != "gml_id" and offer.query.wanted(n)]
    # A WFS sends plain polygons as surfaces, which would all be reported as repaired.
    plain = shapely.to_wkb(parse_wkb(features.wkb), byte_order=1)
    outlines = pa.chunked_array([pa.array(plain, pa.binary())])
    features = Features(features.fields.select(names), outlines, features.crs)
    parcels = Parcels(Layer(Path(offer.query.layer)), features, pd.RangeIndex(len(features)))
    if not len(parcels):
        return parcels
    shapes = parcels.shapes_in(LON_LAT)
    is_lost = shapely.is_missing(shapes)  # These are kept, so that they get a status.
    # A box in degrees is larger in a national CRS, so a few features lie just outside it.
    surroundings = shapely.box(*area.bounds).buffer(1)
    if not (is_lost | shapely.intersects(surroundings, shapes)).any():
        raise ParcelCropError("register_misplaced", url=without_secrets(offer.service.url))
    kept = is_lost | shapely.intersects(area, shapes)
    for name, values in offer.register.leave_out.items():
        if find_column(names, name) and (other := kept & parcels.field(name).isin(values)).any():
            feedback.info(
                tr(
                    "{count:,} features are not parcels, and are left out: their {field} is "
                    "{values}.",
                    count=other.sum(),
                    field=name,
                    values=listing(values),
                )
            )
            kept &= ~other.to_numpy()
    west, _, _, north = shapely.bounds(shapes).T
    order = np.lexsort((west, -north))
    parcels = parcels.take(order[kept[order]])
    return replace(parcels, ids=pd.Index(np.arange(1, len(parcels) + 1)))
