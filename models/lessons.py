"""Turn ten uneven sets into one pool of examples in which any source can look like any other.

A crop known from one source would be learnt by that source's look: its bare winters, its
calendar, its missing bands. So those are swapped, moved and supplied here, before the
augmentation that every network gets.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.learn.augment import FINE, Curves, fine
from ..core.learn.classes import CLASSES, GROUP_OF
from ..core.learn.inputs import Inputs, normalised_difference
from ..core.learn.training import Examples
from .sources import AMERICAN, Source

BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B11", "B12")
#: 4 January to 29 November: few sets have the autumn before, and none may stand out by it.
INPUTS = Inputs((*BANDS, "NDVI", "NDWI_GREEN", "NDWI_SWIR"), start=125, steps=33, partial=True)
DAYS = fine(INPUTS).days
BLUE, GREEN, RED, RED_EDGE, NIR, SWIR, NDVI, NDWI_GREEN, NDWI_SWIR = 0, 1, 2, 3, 6, 7, 9, 10, 11
MAY = 265  # day of season around which a crop's cycle is stretched

POOL = 60_000
LARGEST_CELL = 400  # parcels of a crop in one set; more add no variety
EVENNESS = 0.3  # from 0, crops drawn as they come, to 1, all equally often
AMERICAN_WEIGHT = 0.5  # their labels are themselves a classification
#: Days by which a set's calendar is moved towards the middle of Europe's: the least and most.
DELAY = {
    "dk-2017-l1c": (-20, 0),
    "nl-brabant-2025": (0, 25),
    "us-arkansas-2021": (0, 35),
    "us-california-2021": (0, 35),
}
SOWING = 5  # days: spread of the sowing date of summer crops, beyond the region's
DURATION = 0.1  # spread of the logarithm of the length of their cycle
GRASSED = 0.6  # share of American vineyards and orchards given grass between their rows
AVERAGED = 0.35  # share of examples averaged with another of their crop and set
SPLICED = 0.5  # share of examples whose months before sowing, or after harvest, are swapped
CATCH_CROP = 0.25  # share of those swaps that bring in grass
STRANGE = 0.05  # share of the pool that is no European field at all
LOCAL_ODDS = 0.9  # how far a set's own crop shares are taken as given, from 0 to 1
#: Day of season until which a field does not yet show its crop, and from which it no longer does.
SOWN = {"spring_crop": 160, "summer_crop": 230}
CLEARED = {"winter_cereal": 360, "winter_oilseed": 360, "spring_crop": 360, "summer_crop": 415}
#: How likely each class is before looking: European shares, much flattened.
PRIOR = dict.fromkeys(CLASSES, 1.0) | {
    "grassland": 4.0,
    "winter_wheat": 2.5,
    "maize": 2.5,
    "winter_barley": 1.5,
    "spring_cereal": 1.5,
    "other": 1.5,
    "pulses": 0.8,
    "rice": 0.3,
}


@dataclass
class _Parcels:
    """Every usable parcel: curves, allowed classes, and the numbers of its set and its label."""

    values: np.ndarray
    span: np.ndarray
    allowed: np.ndarray
    source: np.ndarray
    label: np.ndarray
    group: np.ndarray
    american: np.ndarray
    kind: np.ndarray


def examples(sources: Sequence[Source], seed: int) -> Examples:
    """The pool, with one output more than there are classes: "like no European field"."""
    rng = np.random.default_rng(seed)
    parcels = _gather(sources)
    cell = parcels.source * (parcels.label.max() + 1) + parcels.label
    weight = _weights(parcels, cell)
    chosen = rng.choice(len(weight), POOL, p=weight)
    values, span = parcels.values[chosen], parcels.span[chosen]

    rows = np.flatnonzero(rng.random(POOL) < AVERAGED)
    kind = cell * (parcels.kind.max() + 1) + parcels.kind
    twin = _alike(kind[chosen[rows]], kind, weight, rng)
    share = rng.uniform(0, 0.5, (len(rows), 1, 1)).astype(np.float32)
    values[rows] += share * (parcels.values[twin] - values[rows])

    for number, source in enumerate(sources):
        if source.name in DELAY:
            rows = np.flatnonzero(parcels.source[chosen] == number)
            delay = rng.uniform(*DELAY[source.name], (len(rows), 1))
            values[rows] = _at(values[rows], np.arange(len(DAYS)) - delay / FINE)
            span[rows] += delay

    banded = np.isfinite(parcels.values).all(axis=(1, 2))
    donors = weight * banded * np.where(parcels.american, 0.1, 1)
    rows = np.flatnonzero(~banded[chosen])
    donor = _alike(parcels.label[chosen[rows]], parcels.label, donors, rng)
    cousin = _alike(parcels.group[chosen[rows]], parcels.group, donors, rng)
    donor = np.where(donor < 0, cousin, donor)
    values[rows] = _with_bands(values[rows], span[rows], parcels.values[donor])
    span[rows] = parcels.span[donor]

    rows = np.flatnonzero((parcels.american & (parcels.group == "permanent_crop"))[chosen])
    rows = rows[rng.random(len(rows)) < GRASSED]
    grass = parcels.values[_alike(np.full(len(rows), "grass"), parcels.group, donors, rng)]
    values[rows] += rng.uniform(0.1, 0.55, (len(rows), 1, 1)) * (grass - values[rows])

    rows = np.flatnonzero((parcels.group == "summer_crop")[chosen])
    late, slow = rng.standard_normal((2, len(rows), 1))
    days = MAY + (DAYS - MAY - SOWING * late) * np.exp(DURATION * slow)
    values[rows] = _at(values[rows], (days - DAYS[0]) / FINE)

    for limits, side in ((SOWN, -1), (CLEARED, 1)):
        limit = np.array([limits.get(group, 0) for group in parcels.group])
        rows = np.flatnonzero((limit[chosen] > 0) & (rng.random(POOL) < SPLICED))
        donor = _alike(limit[chosen[rows]], limit, donors, rng)
        catch = (rng.random(len(rows)) < CATCH_CROP) & (
            parcels.group[chosen[rows]] != "spring_crop"
        )
        donor[catch] = _alike(np.full(catch.sum(), "grass"), parcels.group, donors, rng)
        other = parcels.values[donor]
        day = (limit[chosen[rows]] + side * rng.uniform(-15, 30, len(rows)))[:, None]
        share = np.clip(0.5 + side * (DAYS - day) / 20, 0, 1).astype(np.float32)[..., None]
        values[rows] += share * (other - values[rows])

    allowed = np.pad(parcels.allowed[chosen], ((0, 0), (0, 1)))
    annual = np.isin(parcels.group[chosen], list(CLEARED))
    rows = np.flatnonzero(annual & (rng.random(POOL) < STRANGE / annual.mean()))
    values[rows] = _strange(values[rows], rng)
    allowed[rows] = np.arange(allowed.shape[1]) == len(CLASSES)
    return Examples(Curves(values, span), allowed, _odds(allowed, parcels.source[chosen]))


def _gather(sources: Sequence[Source]) -> _Parcels:
    curves = [Curves.of(source.series, INPUTS) for source in sources]
    values = np.concatenate([curve.values for curve in curves])
    span = np.concatenate([curve.span for curve in curves])
    allowed = np.concatenate([source.allowed for source in sources])
    number = np.repeat(np.arange(len(sources)), [len(source.crop) for source in sources])
    keep = allowed.any(axis=1) & (np.ptp(span, axis=1) > 120)
    keep &= np.isfinite(values[..., NDVI]).all(axis=1)
    allowed, number = allowed[keep], number[keep]
    return _Parcels(
        values[keep],
        span[keep],
        allowed,
        number,
        np.unique(allowed, axis=0, return_inverse=True)[1],
        np.array([*GROUP_OF.values()])[allowed.argmax(axis=1)],
        np.array([source.name in AMERICAN for source in sources])[number],
        np.unique(np.concatenate([each.kind for each in sources]), return_inverse=True)[1][keep],
    )


def _weights(parcels: _Parcels, cell: np.ndarray) -> np.ndarray:
    """Each parcel's chance of being drawn: large sets and common crops count for less."""
    kind = cell * (parcels.kind.max() + 1) + parcels.kind
    weight = np.bincount(kind)[kind] ** -0.5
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
    values[..., NDWI_SWIR] = normalised_difference(values[..., NIR], values[..., SWIR])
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
