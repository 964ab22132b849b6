"""Turn ten uneven sets into one pool of examples in which any source can look like any other.

A crop known from one source would be learnt by that source's look: its bare winters, its
calendar, its missing bands. So those are swapped, moved and supplied here, before the
augmentation that every network gets.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..core.imagery.variables import index_of
from ..core.learn.inputs import Inputs
from ..core.series.screening import Flag
from ..core.terms.crops import CLASSES, GROUP_OF
from ..core.terms.season import Season
from ..core.train.torch.augment import FINE, Curves, fine
from ..core.train.torch.training import Examples
from .covers import Covers
from .sources import AMERICAN, Source, read_covers

BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B11", "B12")
#: 4 January to 29 November: few sets have the autumn before, and none may stand out by it.
INPUTS = Inputs(
    variables=(*BANDS, "NDVI", "NDWI_GREEN", "NDWI_SWIR"),
    start=Season.day("4 January"),
    steps=33,
    partial=True,
    screening=(Flag.CLOUD, Flag.BRIGHT, Flag.TROUGH),
)
DAYS = fine(INPUTS).days
BLUE, GREEN, RED, RED_EDGE, NIR, SWIR, NDVI, NDWI_GREEN, NDWI_SWIR = 0, 1, 2, 3, 6, 7, 9, 10, 11
MAY = Season.day("24 May")  # around which a crop's cycle is stretched
SOLSTICE = Season.day("21 June")

POOL = 60_000
LARGEST_CELL = 400  # parcels of a crop in one set; more add no variety
EVENNESS = 0.3  # from 0, crops drawn as they come, to 1, all equally often
AMERICAN_WEIGHT = 0.5  # their labels are themselves a classification
#: Days by which a set's calendar is moved towards the middle of Europe's: the least and most.
DELAY = {
    "dk-2017-l1c": (-20, 0),
    "nl-brabant-2025": (-2, 10),
    "us-arkansas-2021": (0, 35),
    "us-california-2021": (0, 35),
}
#: The most days by which a crop is brought forward: the sets with bands sowed these late.
EARLIER = {"spring_cereal": 25, "pulses": 10, "potato": 30, "sugar_beet": 25}
SOWING = 5  # days: spread of the sowing date of summer crops, beyond the region's
DURATION = 0.1  # spread of the logarithm of the length of their cycle
GRASSED = 0.6  # share of American vineyards and orchards given grass between their rows
EVERGREEN = 0.3  # share of American orchards that keep their leaves, as olives and citrus do
SHADE = 0.2  # the most light that rows of vines or trees take away, under a low sun
PARCHED = 0.2  # share of grass that dries out in summer, as it does in the south
AVERAGED = 0.35  # share of examples averaged with another of their crop and set
SPLICED = 0.5  # share of examples whose months before sowing, or after harvest, are swapped
CATCH_CROP = 0.25  # share of those swaps that bring in grass
STRANGE = 0.05  # share of the pool that is no European field at all
#: The class of each simulated cover, and its share of the pool.
SIMULATED = {
    Covers.woods: ("not_farmland", 0.04),
    Covers.village: ("not_farmland", 0.03),
    Covers.water: ("not_farmland", 0.005),
    Covers.orchard: ("orchard", 0.015),
    Covers.vineyard: ("vineyard", 0.03),
    Covers.beet: ("sugar_beet", 0.012),
    Covers.potato: ("potato", 0.008),
}
REAL_COVERS = 0.4  # share of the woods and villages that are mostly real
THINNED = 0.12  # share of the pool that is seen only on the few dates of those real covers
LOCAL_ODDS = 0.7  # how far a set's own crop shares are taken as given, from 0 to 1
#: The day until which a field does not yet show its crop, and from which it no longer does.
SOWN = {"spring_crop": "8 February", "summer_crop": "19 April"}
CLEARED = dict.fromkeys(("winter_cereal", "winter_oilseed", "spring_crop"), "27 August") | {
    "summer_crop": "21 October"
}
#: How likely each class is before looking: European shares, much flattened.
PRIOR = dict.fromkeys(CLASSES, 1.0) | {
    "grassland": 4.0,
    "winter_wheat": 2.5,
    "maize": 2.8,
    "winter_barley": 2.0,
    "spring_cereal": 1.6,
    "vineyard": 1.3,
    "orchard": 1.1,
    "potato": 2.8,  # above its share, or the potatoes of an early year are all taken for pulses
    "pulses": 0.8,
    "rice": 0.3,
    "not_farmland": 1.0,
}


@dataclass
class _Parcels:
    """Every usable parcel: curves, allowed classes, and the numbers of its set and its label.

    `kind` numbers the sources' own, finer labels, and differs from set to set.
    """

    values: np.ndarray
    span: np.ndarray
    allowed: np.ndarray
    source: np.ndarray
    label: np.ndarray
    crop: np.ndarray
    group: np.ndarray
    american: np.ndarray
    kind: np.ndarray


def examples(sources: Sequence[Source], seed: int) -> Examples:
    """The pool, with one output more than there are classes: "like no European field"."""
    pool = _Pool(_gather(sources), np.random.default_rng(seed))
    pool.average()
    pool.move_calendars([source.name for source in sources])
    pool.supply_bands()
    pool.vary_trees()
    pool.parch_grass()
    pool.vary_sowing()
    pool.swap_off_seasons()
    allowed = np.pad(pool.own.allowed, ((0, 0), (0, 1)))
    annual = np.isin(pool.own.group, list(CLEARED))
    for cover, (crop, share) in SIMULATED.items():
        rows = pool.some(True, share)
        pool.simulate(rows, cover)
        allowed[rows], annual[rows] = np.arange(allowed.shape[1]) == CLASSES.index(crop), False
    pool.thin_dates()
    rows = pool.some(annual, STRANGE / annual.mean())
    pool.values[rows] = _strange(pool.values[rows], pool.rng)
    allowed[rows] = np.arange(allowed.shape[1]) == len(CLASSES)
    return Examples(Curves(pool.values, pool.span), allowed, _odds(allowed, pool.own.source))


class _Pool:
    """`POOL` parcels drawn from `parcels`. Each step changes some of their curves in place."""

    def __init__(self, parcels: _Parcels, rng: np.random.Generator) -> None:
        self.parcels, self.rng, self.weight = parcels, rng, _weights(parcels)
        self.chosen = rng.choice(len(self.weight), POOL, p=self.weight)
        self.own = _Parcels(*(field[self.chosen] for field in vars(parcels).values()))
        self.values, self.span = self.own.values, self.own.span
        self.banded = np.isfinite(parcels.values).all(axis=(1, 2))
        self.donors = self.weight * self.banded * np.where(parcels.american, 0.1, 1)

    def some(self, eligible: np.ndarray | bool, share: float) -> np.ndarray:
        return np.flatnonzero(eligible & (self.rng.random(POOL) < share))

    def average(self) -> None:
        rows = self.some(True, AVERAGED)
        twin = _alike(self.own.kind[rows], self.parcels.kind, self.weight, self.rng)
        self._blend(rows, self.parcels.values[twin], self._between(0, 0.5, rows))

    def move_calendars(self, names: Sequence[str]) -> None:
        for number, name in enumerate(names):
            if name in DELAY:
                rows = np.flatnonzero(self.own.source == number)
                delay = self._between(*DELAY[name], rows)
                self._read_at(rows, DAYS - delay)
                self.span[rows] += delay
        european = self.banded[self.chosen] & ~self.own.american
        for crop, days in EARLIER.items():
            rows = np.flatnonzero(european & (self.own.crop == crop))
            self._read_at(rows, DAYS + self._between(0, days, rows))

    def supply_bands(self) -> None:
        """From a parcel of the same crop, or else from a broad-leaved one of its group."""
        parcels, rows = self.parcels, np.flatnonzero(~self.banded[self.chosen])
        donor = _alike(self.own.label[rows], parcels.label, self.donors, self.rng)
        broad = self.donors * ~np.isin(parcels.crop, ("maize", "rice"))
        cousin = _alike(self.own.group[rows], parcels.group, broad, self.rng)
        donor = np.where(donor < 0, cousin, donor)
        self.values[rows] = _with_bands(self.values[rows], self.span[rows], parcels.values[donor])
        self.span[rows] = parcels.span[donor]

    def vary_trees(self) -> None:
        """American orchards and vines are irrigated and bare between their rows."""
        rows = self.some(self.own.american & (self.own.crop == "orchard"), EVERGREEN)
        leafy = _extreme(self.values[rows], np.argmax, "23 June", "1 October")
        self._blend(rows, leafy, self._between(0.7, 1, rows))

        woody = self.own.american & (self.own.group == "permanent_crop")
        rows = np.flatnonzero(woody)
        low_sun = 0.6 + 0.6 * np.minimum(np.abs(DAYS - SOLSTICE) / 180, 1) ** 2
        light = 1 - self._between(0, SHADE, rows) * low_sun
        self.values[rows, :, : len(BANDS)] *= light[..., None]

        rows = self.some(woody, GRASSED)
        grass = self.parcels.values[self._donors("grass", len(rows))]
        self._blend(rows, grass, self._between(0.1, 0.55, rows))

    def parch_grass(self) -> None:
        rows = self.some(self.own.group == "grass", PARCHED)
        cereal = self.parcels.values[self._donors("winter_cereal", len(rows))]
        start = self._between(Season.day("14 May"), Season.day("18 July"), rows)
        end = self._between(Season.day("1 September"), Season.day("26 October"), rows)
        dry = _ramp(DAYS - start, 45) * _ramp(end - DAYS, 45) * self._between(0.4, 0.95, rows)
        self._blend(rows, _extreme(cereal, np.argmin, "3 July", "21 September"), dry)

    def vary_sowing(self) -> None:
        rows = np.flatnonzero(self.own.group == "summer_crop")
        late, slow = self.rng.standard_normal((2, len(rows), 1))
        self._read_at(rows, MAY + (DAYS - MAY - SOWING * late) * np.exp(DURATION * slow))

    def swap_off_seasons(self) -> None:
        for limits, side in ((SOWN, -1), (CLEARED, 1)):
            days = {group: Season.day(date) for group, date in limits.items()}
            every = np.array([days.get(group, 0) for group in self.parcels.group])
            limit = every[self.chosen]
            rows = self.some(limit > 0, SPLICED)
            donor = _alike(limit[rows], every, self.donors, self.rng)
            catch = self.rng.random(len(rows)) < CATCH_CROP
            catch &= self.own.group[rows] != "spring_crop"
            donor[catch] = self._donors("grass", int(catch.sum()))
            day = limit[rows, None] + side * self._between(-15, 30, rows)
            self._blend(rows, self.parcels.values[donor], _ramp(side * (DAYS - day), 20))

    def simulate(self, rows: np.ndarray, cover: Callable[[Covers], np.ndarray]) -> None:
        """Replace these examples by a simulated cover, among real grass and soil."""
        grass = self.parcels.values[self._donors("grass", len(rows))]
        arable = self.parcels.values[self._donors("summer_crop", len(rows))]
        soil = _extreme(arable, np.argmin, "1 March", "1 June")
        count = len(BANDS)
        bands = cover(Covers(DAYS, grass[..., :count], soil[..., :count], self.rng))
        if (real := _real_covers().get(cover.__name__)) is not None:
            share = self._between(0.5, 1, rows) * (self._between(0, 1, rows) < REAL_COVERS)
            bands += share[..., None] * (self.rng.choice(real, len(rows))[..., :count] - bands)
        self.values[rows, :, :count] = bands
        named = dict(zip(BANDS, np.moveaxis(bands, 2, 0), strict=True))
        for number, name in enumerate(INPUTS.variables[count:], count):
            self.values[rows, :, number] = index_of(name, **named)
        self.span[rows] = DAYS[[0, -1]]

    def thin_dates(self) -> None:
        """Give other examples the long gaps of the real covers, so that these give nothing away."""
        rows = self.some(True, THINNED)
        days = np.unique(read_covers()["woods"].day)
        points = np.rint((days - DAYS[0]) / FINE).astype(int)
        joined = np.stack([np.interp(DAYS, days, one) for one in np.eye(len(days))], axis=1)
        self.values[rows] = joined.astype(np.float32) @ self.values[rows][:, points]

    def _donors(self, group: str, count: int) -> np.ndarray:
        return _alike(np.full(count, group), self.parcels.group, self.donors, self.rng)

    def _between(self, low: float, high: float, rows: np.ndarray) -> np.ndarray:
        return self.rng.uniform(low, high, (len(rows), 1))

    def _blend(self, rows: np.ndarray, other: np.ndarray, share: np.ndarray) -> None:
        """`share` is [rows, 1] or [rows, points]."""
        self.values[rows] += share.astype(np.float32)[..., None] * (other - self.values[rows])

    def _read_at(self, rows: np.ndarray, days: np.ndarray) -> None:
        self.values[rows] = _at(self.values[rows], (days - DAYS[0]) / FINE)


@cache
def _real_covers() -> dict[str, np.ndarray]:
    return {name: Curves.of(series, INPUTS).values for name, series in read_covers().items()}


def _ramp(days: np.ndarray, length: float) -> np.ndarray:
    """From 0 to 1 over `length` days around day 0."""
    return np.clip(0.5 + days / length, 0, 1)


def _extreme(values: np.ndarray, choose: Callable, first: str, last: str) -> np.ndarray:
    """[parcels, 1, variables]: each curve on its greenest or barest date between two days."""
    within = values[:, (Season.day(first) < DAYS) & (Season.day(last) > DAYS)]
    return _at(within, choose(within[..., NDVI], axis=1)[:, None])


def _gather(sources: Sequence[Source]) -> _Parcels:
    curves = [Curves.of(source.series, INPUTS) for source in sources]
    values = np.concatenate([curve.values for curve in curves])
    span = np.concatenate([curve.span for curve in curves])
    allowed = np.concatenate([source.allowed for source in sources])
    number = np.repeat(np.arange(len(sources)), [len(source.crop) for source in sources])
    keep = allowed.any(axis=1) & (np.ptp(span, axis=1) > 120)
    keep &= np.isfinite(values[..., NDVI]).all(axis=1)
    allowed, number = allowed[keep], number[keep]
    label = np.unique(allowed, axis=0, return_inverse=True)[1]
    kind = np.unique(np.concatenate([each.kind for each in sources]), return_inverse=True)[1][keep]
    return _Parcels(
        values[keep],
        span[keep],
        allowed,
        number,
        label,
        np.array(CLASSES)[allowed.argmax(axis=1)],
        np.array([*GROUP_OF.values()])[allowed.argmax(axis=1)],
        np.array([source.name in AMERICAN for source in sources])[number],
        np.unique([number, label, kind], axis=1, return_inverse=True)[1],
    )


def _weights(parcels: _Parcels) -> np.ndarray:
    """Each parcel's chance of being drawn: large sets and common crops count for less."""
    cell = parcels.source * (parcels.label.max() + 1) + parcels.label
    weight = np.bincount(parcels.kind)[parcels.kind] ** -0.5
    weight /= np.bincount(cell, weight)[cell]
    weight *= np.minimum(np.bincount(cell)[cell], LARGEST_CELL) ** 0.6
    weight *= np.where(parcels.american, AMERICAN_WEIGHT, 1)
    weight /= np.bincount(parcels.label, weight)[parcels.label] ** EVENNESS
    return weight / weight.sum()


def _alike(
    wanted: np.ndarray, kind: np.ndarray, weight: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A random parcel of each wanted kind, or -1 where no such parcel has any weight."""
    found = np.full(len(wanted), -1)
    for each in np.unique(wanted):
        chance, rows = weight * (kind == each), wanted == each
        if chance.any():
            found[rows] = rng.choice(len(kind), rows.sum(), p=chance / chance.sum())
    return found


def _at(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Each curve of [parcels, points, variables] read at its own [parcels, points]."""
    nearest = np.clip(np.rint(points), 0, len(DAYS) - 1).astype(int)
    return values[np.arange(len(values))[:, None], nearest]


def _with_bands(indices: np.ndarray, span: np.ndarray, donor: np.ndarray) -> np.ndarray:
    """Give bands to curves that have only indices, from a donor parcel of the same crop.

    Each date takes the donor's spectrum from a nearby date of like greenness; the visible bands
    are then set so that the indices stay the parcel's own. Months that it lacks are the donor's.
    """
    ndvi, ndwi = indices[..., NDVI].clip(0.05, 0.95), indices[..., NDWI_GREEN].clip(-0.92, -0.1)
    apart = (np.abs(DAYS[:, None] - DAYS) / 300).astype(np.float32)
    values = _at(donor, (np.abs(ndvi[..., None] - donor[:, None, :, NDVI]) + apart).argmin(axis=2))
    green = values[..., NIR] * (1 + ndwi) / (1 - ndwi)
    red = values[..., NIR] * (1 - ndvi) / (1 + ndvi)
    values[..., BLUE] += 0.6 * (red - values[..., RED])
    values[..., RED_EDGE] += green - values[..., GREEN]
    values[..., GREEN], values[..., RED] = green, red
    values[..., NDVI], values[..., NDWI_GREEN] = ndvi, ndwi
    values[..., NDWI_SWIR] = index_of("NDWI_SWIR", B08=values[..., NIR], B11=values[..., SWIR])
    outside = np.maximum(span[:, :1] - DAYS, DAYS - span[:, 1:])
    return values + np.clip(outside / 20, 0, 1)[..., None] * (donor - values)


def _strange(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Annual crops as no European field shows them."""
    count, points, year = len(values), np.arange(len(DAYS)), 365 / FINE
    kind = rng.choice(6, (count, 1), p=[0.5, 0.1, 0.1, 0.1, 0.1, 0.1])
    half_a_year_off = (points + rng.uniform(140, 225, (count, 1)) / FINE) % year
    shuffled = np.repeat(rng.integers(len(DAYS), size=(count, len(DAYS))), 2, axis=1)[:, points]
    barren = values[..., NDVI].argmin(axis=1)[:, None] + 0 * points
    values = _at(values, np.choose(kind, [half_a_year_off, shuffled, barren, points], mode="clip"))
    wrong_units = np.flatnonzero(kind == 3)
    gain = rng.choice([0.15, 0.3, 2.5, 4], (len(wrong_units), 1, 1))
    values[wrong_units, :, : len(BANDS)] *= gain
    values[wrong_units, :, len(BANDS) :] *= -1
    for row in np.flatnonzero(kind == 4):  # bands under each other's names
        values[row, :, : len(BANDS)] = values[row][:, rng.permutation(len(BANDS))]
    noise = np.flatnonzero(kind == 5)
    level = rng.uniform(0.2, 0.8, (len(noise), 1, 1))
    values[noise] = level * rng.random(values[noise].shape)
    return values


def _odds(allowed: np.ndarray, source: np.ndarray) -> np.ndarray:
    """What each example's set gives away about its class, less the prior the model should have.

    With these added to its logits, the network gains nothing from recognising a set.
    """
    counts = allowed / allowed.sum(axis=1, keepdims=True)
    local = np.stack([counts[source == number].mean(axis=0) for number in range(source.max() + 1)])
    shares = LOCAL_ODDS * local + (1 - LOCAL_ODDS) * counts.mean(axis=0) + 1e-4
    return np.log(shares / [*PRIOR.values(), 0.5]).astype(np.float32)[source]
