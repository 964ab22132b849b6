"""Pictures in true colour and in colour infrared."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from .variables import Variable

TRUE_COLOUR, INFRARED = "true-colour", "infrared"

# The reflectance that is shown at full brightness. It is the same on every date, so that pictures
# can be compared. Dry soil reaches about 0.3 in red, and a dense crop 0.55 in the near infrared.
_WHITE = {"B02": 0.3, "B03": 0.3, "B04": 0.3, "B08": 0.55, "B8A": 0.55}
_GAMMA = 1.4  # This brightens vegetation, which is dark in visible light.


def bands_for(colours: str, available: Collection[str]) -> tuple[str, ...] | None:
    """The bands that are shown as red, green and blue; None if one is not available."""
    infrared = "B08" if "B08" in available else "B8A"
    bands = (infrared, "B04", "B03") if colours == INFRARED else ("B04", "B03", "B02")
    return bands if all(band in available for band in bands) else None


class TrueColour(Variable):
    """A picture that `indices` writes like a variable, but in three bands."""

    def compute(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        levels = brightness(self.bands, np.stack([values[band] for band in self.bands]))
        return np.where(levels > 0, levels, np.float32("nan"))

    def needs(self, available: Collection[str]) -> tuple[str, ...] | None:
        return bands_for(TRUE_COLOUR, available)


TRUE_COLOUR_RASTER = TrueColour("TRUE_COLOUR", ("B04", "B03", "B02"), "B04, B03, B02")


def brightness(bands: Sequence[str], reflectance: NDArray[np.floating]) -> NDArray[np.uint8]:
    """Turn (3, rows, columns) of reflectance into 1 to 255. A pixel that lacks a band is 0."""
    white = np.array([_WHITE[band] for band in bands], np.float32)[:, None, None]
    levels = 1 + 254 * (reflectance / white).clip(0, 1) ** (1 / _GAMMA)
    return np.where(np.isnan(levels).any(axis=0), 0, levels.round()).astype(np.uint8)
