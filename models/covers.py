"""Simulated covers and crops, of which the real sets hold too few.

Each is a linear mixture of a few surfaces, with a leaf calendar and the shade of a low sun. The
grass and soil between trees or houses come from real parcels. The spectra are round values that
are usual in Level-2A images; they were not fitted to any scene.
"""

import numpy as np

from ..core.terms.season import Season

# Reflectance in B02, B03, B04, B05, B06, B07, B08, B11 and B12.
BROAD_LEAVES = (0.022, 0.045, 0.022, 0.075, 0.28, 0.36, 0.38, 0.17, 0.07)
EVERGREEN = (0.02, 0.035, 0.022, 0.06, 0.18, 0.22, 0.24, 0.115, 0.055)
BARE_BRANCHES = (0.03, 0.045, 0.055, 0.09, 0.14, 0.16, 0.18, 0.19, 0.115)
BEET_LEAVES = (0.03, 0.075, 0.033, 0.13, 0.42, 0.5, 0.52, 0.17, 0.075)
POTATO_LEAVES = (0.028, 0.06, 0.028, 0.11, 0.42, 0.54, 0.56, 0.21, 0.09)
DEAD_LEAVES = (0.056, 0.08, 0.11, 0.145, 0.175, 0.2, 0.225, 0.265, 0.175)
ROOFS_AND_ROADS = (
    (0.11, 0.12, 0.13, 0.14, 0.15, 0.155, 0.16, 0.19, 0.18),  # asphalt and slate
    (0.09, 0.125, 0.19, 0.22, 0.235, 0.25, 0.26, 0.31, 0.27),  # tiles
    (0.22, 0.24, 0.25, 0.26, 0.27, 0.28, 0.28, 0.31, 0.28),  # concrete and metal
)
WATER = (
    (0.03, 0.035, 0.02, 0.017, 0.012, 0.011, 0.01, 0.006, 0.005),  # clear
    (0.06, 0.09, 0.08, 0.08, 0.045, 0.045, 0.035, 0.012, 0.01),  # muddy
    (0.03, 0.055, 0.035, 0.07, 0.06, 0.06, 0.055, 0.02, 0.012),  # with algae
)
_NEAR_INFRARED = np.array([0, 0, 0, 0.2, 0.9, 1, 1, 0.3, 0])


class Covers:
    """Each method gives bands as float[parcels, days, 9], a new draw for every parcel."""

    def __init__(
        self, days: np.ndarray, grass: np.ndarray, soil: np.ndarray, rng: np.random.Generator
    ) -> None:
        """`grass` is float[parcels, days, 9], and `soil` float[parcels, 1, 9]."""
        self._days, self._grass, self._soil, self._rng = days[:, None], grass, soil, rng

    def woods(self) -> np.ndarray:
        trees = self._trees(evergreen=self._between(-0.5, 1.5).clip(0, 1))
        gaps = self._between(-0.3, 0.3).clip(0)
        return self._shaded(_mix(trees, self._ground(0.3, 1), gaps), 0.45) * self._between(0.8, 1.2)

    def village(self) -> np.ndarray:
        gardens = _mix(self._trees(self._between(0, 1)), self._grass, self._between(0, 0.8))
        return self._shaded(_mix(gardens, self._any(ROOFS_AND_ROADS), self._between(0.3, 1)), 0.45)

    def water(self) -> np.ndarray:
        changing = np.exp(0.2 * self._rng.standard_normal((*self._grass.shape[:2], 1)))
        banks = self._between(-0.3, 0.3).clip(0)
        return _mix(self._any(WATER) * changing, self._trees(self._between(0, 1)), banks)

    def orchard(self) -> np.ndarray:
        trees = self._trees(evergreen=self._between(0, 1) < 0.35) * self._between(1, 1.3)
        return self._shaded(_mix(self._ground(0, 1), trees, self._between(0.3, 0.6)), 0.35)

    def vineyard(self) -> np.ndarray:
        leaves = self._in_leaf("1 May", "5 June") * self._between(0.2, 0.6)
        rows = _mix(self._ground(-0.1, 0.9), np.multiply(BROAD_LEAVES, 0.9), leaves)
        return self._shaded(_mix(rows, np.array(BARE_BRANCHES), self._between(0.05, 0.3)), 0.35)

    def beet(self) -> np.ndarray:
        return self._root_crop(BEET_LEAVES, ("20 May", "20 June"), ("1 October", "25 November"))

    def potato(self) -> np.ndarray:
        return self._root_crop(POTATO_LEAVES, ("20 May", "25 June"), ("5 August", "15 September"))

    def _root_crop(
        self, leaves: tuple[float, ...], half_grown: tuple[str, str], half_dead: tuple[str, str]
    ) -> np.ndarray:
        """Each stage comes on a day between its two dates. Harvest follows a few weeks later."""
        grown = self._days - self._between(*map(Season.day, half_grown))
        dead = self._days - self._between(*map(Season.day, half_dead))
        green = np.array(leaves) * self._between(0.85, 1.15)
        canopy = _mix(green, np.array(DEAD_LEAVES), (0.5 + dead / 25).clip(0, 1))
        cover = (0.5 + np.minimum(grown / 32, (25 - dead) / 15)).clip(0, 1)
        return _mix(self._soil, canopy, cover * self._between(0.8, 1))

    def _trees(self, evergreen: np.ndarray) -> np.ndarray:
        """Leaves darken in the near infrared as they age."""
        age = ((self._days - Season.day("1 June")) / 150).clip(0, 1) * self._between(0, 0.3)
        leaves = np.array(BROAD_LEAVES) * (1 - age * _NEAR_INFRARED)
        deciduous = _mix(np.array(BARE_BRANCHES), leaves, self._in_leaf("10 April", "15 May"))
        return _mix(deciduous, np.array(EVERGREEN) * self._between(0.85, 1.25), evergreen)

    def _in_leaf(self, earliest: str, latest: str) -> np.ndarray:
        """From 0 to 1. Half the leaves are out on a day between these two."""
        out = self._between(Season.day(earliest), Season.day(latest))
        fallen = self._between(Season.day("15 October"), Season.day("25 November"))
        return (0.5 + np.minimum((self._days - out) / 35, (fallen - self._days) / 50)).clip(0, 1)

    def _ground(self, least_grass: float, most_grass: float) -> np.ndarray:
        return _mix(self._soil, self._grass, self._between(least_grass, most_grass).clip(0, 1))

    def _shaded(self, bands: np.ndarray, most: float) -> np.ndarray:
        """Anything tall casts longer shadows in winter."""
        low_sun = (1 - np.cos(2 * np.pi * (self._days - Season.day("21 June")) / 365)) / 2
        return bands * (1 - low_sun * self._between(most / 4, most))

    def _any(self, spectra: tuple[tuple[float, ...], ...]) -> np.ndarray:
        return self._rng.dirichlet(np.ones(len(spectra)), (len(self._grass), 1)) @ np.array(spectra)

    def _between(self, low: float, high: float) -> np.ndarray:
        return self._rng.uniform(low, high, (len(self._grass), 1, 1))


def _mix(first: np.ndarray, second: np.ndarray, share_of_second: np.ndarray) -> np.ndarray:
    return first + share_of_second * (second - first)
