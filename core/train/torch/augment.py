"""Show a network each training parcel as it might look in another year, place or table.

A parcel is kept as a curve through its observations. Each draw observes that curve again: on
other dates, earlier or later in the calendar, through another atmosphere, with fewer bands.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...imagery.variables import index_of
from ...learn.inputs import NORMALISED_DIFFERENCES, Inputs, to_grid
from ...series.atmosphere import PATH_AND_TRANSMISSION
from ...series.screening import skipped
from ...series.table import Series

FINE = 5  # days between the points of a curve
MARGIN = 30  # days of curve on each side of the model's grid, for shifts
REVISIT = 8  # days between the dates on which a draw may be observed
#: What tables commonly hold when they do not hold everything, and how often to draw each.
SUBSETS = (
    (("NDVI",), 0.19),
    (("NDVI", "NDWI_GREEN"), 0.1),
    (("B04", "B08", "NDVI"), 0.05),
    (("B02", "B03", "B04", "B08", "NDVI", "NDWI_GREEN"), 0.05),
)
#: Parts of the spectrum that an atmospheric correction gets wrong together.
REGIONS = (("B02", "B03", "B04", "B05"), ("B06", "B07", "B08", "B8A"), ("B11", "B12"))
ANY_SUBSET = 0.08
UNMASKED = 0.2  # share of the draws of NDVI alone whose clouds nobody masked


@dataclass(frozen=True)
class Variation:
    """How far draws stray from the parcel. Spreads are standard deviations."""

    shift: float = 9  # days; more would erase the weeks that separate potato from maize
    stretch: float = 0.06  # of the distance from midseason
    gain: float = 0.075  # common to all bands
    band_gain: float = 0.012  # small: the red edge's shape tells broad leaves from maize
    tilt: float = 0.05  # gain of each of `REGIONS`
    band_offset: float = 0.005  # reflectance
    veil: float = 0.025  # haze all season, or too strong a correction for it
    soil: float = 0.2  # brightness of the bare ground
    cover: float = 0.15  # share of the crop that gives way to the parcel's barest date
    haze: float = 0.08  # share of observations under haze or shadow
    mixed: float = 0.3  # share of draws that take in some of another parcel, as edges do
    composited: float = 0.15  # share of draws that are smoothed like monthly composites
    late_start: float = 0.3  # share of draws that start late
    early_end: float = 0.4  # share of draws that end early


#: For a model that stays in the region where it was trained.
LOCAL = Variation(
    shift=5,
    stretch=0.03,
    gain=0.04,
    band_gain=0.005,
    tilt=0.02,
    band_offset=0.002,
    veil=0.005,
    soil=0.05,
    cover=0.05,
    haze=0.04,
    mixed=0.15,
    composited=0.05,
    late_start=0.1,
    early_end=0.25,
)


@dataclass(frozen=True)
class Curves:
    """`values` is float32[parcels, points, variables] on `fine(inputs)`, ends held.

    `span` is float[parcels, 2], the days of the first and last observation.
    """

    values: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, series: Series, inputs: Inputs) -> "Curves":
        grid = fine(inputs)
        values = to_grid(series, grid).values
        seen = np.isfinite(values).any(axis=2)
        first, last = seen.argmax(axis=1), grid.steps - 1 - seen[:, ::-1].argmax(axis=1)
        held = np.clip(np.arange(grid.steps), first[:, None], last[:, None])
        span = grid.days[np.stack([first, last], axis=1)]
        return cls(values[np.arange(len(values))[:, None], held], span)


def fine(inputs: Inputs) -> Inputs:
    """The grid of the curves of a model that reads `inputs`."""
    steps = (inputs.end - inputs.start + 2 * MARGIN) // FINE
    start = inputs.start - MARGIN
    return replace(inputs, start=start, steps=steps, step=FINE, partial=True, completion=None)


def draw(
    curves: Curves,
    parcels: np.ndarray,
    inputs: Inputs,
    variation: Variation,
    rng: np.random.Generator,
) -> np.ndarray:
    """One new view of each numbered parcel, as float32[parcels, steps, variables]."""
    count = len(parcels)
    owner, day, source_day = _dates(curves.span[parcels], inputs, variation, rng)
    position = (source_day - fine(inputs).days[0]) / FINE
    table = _read(curves, parcels[owner], position)

    rows = np.flatnonzero((rng.random(count) < variation.composited)[owner])
    for number, side in enumerate((-2.5, 2.5)):
        nearby = _read(curves, parcels[owner[rows]], position[rows] + side)
        table[rows] += (nearby - table[rows]) / (number + 2)

    rows = np.flatnonzero((rng.random(count) < variation.mixed)[owner])
    neighbour = _read(curves, rng.permutation(parcels)[owner[rows]], position[rows])
    table[rows] += (
        np.nan_to_num(neighbour - table[rows]) * rng.uniform(0, 0.2, (count, 1))[owner[rows]]
    )

    if "NDVI" in inputs.variables:
        greenness = curves.values[parcels, :, inputs.variables.index("NDVI")]
        barest = _read(curves, parcels, greenness.argmin(axis=1))
        thinner = variation.cover * rng.normal(0.3, 1, (count, 1)).clip(-0.6, 2.5)
        table += (barest[owner] - table) * thinner.astype(np.float32)[owner]

    _disturb(table, owner, count, inputs.variables, variation, rng)
    if not inputs.partial or "NDVI" not in inputs.variables:
        return inputs.resample(owner, day, table, count, hold_ends=not inputs.partial)

    kept, ndvi = _kept(count, inputs.variables, rng), table[:, inputs.variables.index("NDVI")]
    alone = kept.sum(axis=1) == 1
    rows = np.flatnonzero((alone & (rng.random(count) < UNMASKED))[owner])
    overcast, thinned = rng.uniform((0.2, 0.7), (0.75, 1), (count, 2))[owner[rows]].T
    ndvi[rows] *= thinned * np.where(
        rng.random(len(rows)) < overcast, rng.random(len(rows)) ** 2, 1
    )
    clear = ~(
        (kept.sum(axis=1) <= 2)[owner] & skipped(owner, day, {"NDVI": ndvi}, inputs.screening)
    )
    grid = inputs.resample(owner[clear], day[clear], table[clear], count, hold_ends=False)
    return grid + np.where(kept, 0, np.float32("nan"))[:, None]


def _dates(
    span: np.ndarray, inputs: Inputs, variation: Variation, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new observation: its draw, its day, and the day of the curve that it shows."""
    count, length = len(span), inputs.end - inputs.start
    slots = np.arange(inputs.start - REVISIT, inputs.end + REVISIT, REVISIT)
    day = slots + rng.integers(0, REVISIT, (count, len(slots)))
    middle = inputs.start + length / 2
    shift, stretch, bend = rng.standard_normal((3, count, 1))
    source = day + variation.shift * shift + variation.stretch * stretch * (day - middle)
    source += variation.shift / 3 * bend * np.sin(day / 30 + rng.uniform(0, 7, (count, 1)))

    late, early, soon, sky = rng.random((4, count, 1))
    start = np.where(late < variation.late_start, rng.exponential(0.17, (count, 1)), -1)
    end = np.where(early < variation.early_end, 0.25 + 0.75 * soon, 2)
    start = inputs.start + length * np.minimum(start, np.minimum(end, 0.9) - 0.25)
    inside = (day >= start) & (day <= inputs.start + length * end)
    inside &= (source >= span[:, :1] - 2 * REVISIT) & (source <= span[:, 1:] + 2 * REVISIT)
    chance = rng.random(day.shape)
    seen = inside & (chance < 0.18 + 0.95 * sky)
    seen[np.arange(count), (chance - inside).argmin(axis=1)] = True
    return np.nonzero(seen)[0], day[seen], source[seen]


def _read(curves: Curves, parcels: np.ndarray, position: np.ndarray) -> np.ndarray:
    """float32[rows, variables]: each parcel's curve at the point nearest to `position`."""
    _, points, variables = curves.values.shape
    point = np.clip(np.rint(position), 0, points - 1).astype(np.intp)
    return curves.values.reshape(-1, variables).take(parcels * points + point, axis=0)


def _disturb(
    table: np.ndarray,
    owner: np.ndarray,
    count: int,
    names: tuple[str, ...],
    variation: Variation,
    rng: np.random.Generator,
) -> None:
    """Change the radiometry of `table` in place, keeping indices true to their bands."""

    def normal(*shape: int) -> np.ndarray:
        return rng.standard_normal(shape, dtype=np.float32)

    band = np.array([name in PATH_AND_TRANSMISSION for name in names])
    index = np.array([name in NORMALISED_DIFFERENCES for name in names])
    path = np.array([PATH_AND_TRANSMISSION.get(name, (0, 1))[0] for name in names], np.float32)

    regions = np.array([np.isin(names, region) for region in REGIONS], np.float32)
    if "NDVI" in names:
        bare = np.clip((0.8 - table[:, names.index("NDVI"), None]) / 0.6, 0, 1)
        colour = normal(count, 1) + 0.5 * normal(count, 1) * np.linspace(-1, 1, len(names))
        table *= 1 + bare * np.expm1(variation.soil * colour * band).astype(np.float32)[owner]
    veil = np.float32(0.35) * band - table * (band + np.float32(2) * index)
    table += veil * (variation.veil * normal(count, 1))[owner]

    gain = 1 + variation.gain * normal(count, 1) + variation.band_gain * normal(count, len(names))
    gain += variation.tilt * normal(count, 3) @ regions
    offset = (
        variation.band_offset * (normal(count, len(names)) / 2 + normal(count, 1)) * (band | index)
    )
    offset[:, index] *= 4
    table *= gain.take(owner, axis=0)
    table *= 1 + variation.gain / 2 * normal(len(table), 1)
    table += offset.take(owner, axis=0)
    table += variation.band_offset * 10 * normal(len(table), 1) * path

    chance = rng.random(len(table)) / (2 * rng.random(count)[owner])
    hazy = np.flatnonzero(chance < variation.haze)
    depth = rng.exponential(0.07, (len(hazy), 1)).clip(max=0.4).astype(np.float32)
    table[hazy] += depth * veil[hazy]
    shaded = np.flatnonzero((chance >= variation.haze) & (chance < 1.3 * variation.haze))
    table[shaded] *= 1 - band * rng.uniform(0.1, 0.6, (len(shaded), 1))

    for name, bands in NORMALISED_DIFFERENCES.items():
        if {name, *bands} <= set(names):
            computed = index_of(name, **{b: table[:, names.index(b)] for b in bands})
            np.copyto(table[:, names.index(name)], computed, where=np.isfinite(computed))


def _kept(count: int, names: tuple[str, ...], rng: np.random.Generator) -> np.ndarray:
    """bool[draws, variables]: which variables each draw's table holds."""
    kept = np.ones((count, len(names)), bool)
    choice = np.digitize(rng.random(count), np.cumsum([s for _, s in SUBSETS] + [ANY_SUBSET]))
    for number, (subset, _) in enumerate(SUBSETS):
        kept[choice == number] = np.isin(names, subset)
    rows = np.flatnonzero(choice == len(SUBSETS))
    kept[rows] = rng.random((len(rows), len(names))) < rng.uniform(0.1, 1, (len(rows), 1))
    kept[:, names.index("NDVI")] = True
    for name, bands in NORMALISED_DIFFERENCES.items():
        if {name, *bands} <= set(names):
            kept[:, names.index(name)] |= kept[:, [names.index(each) for each in bands]].all(axis=1)
    return kept
