"""The two units of radar backscatter: linear power, in which it is averaged, and decibels."""

import numpy as np
from numpy.typing import NDArray

from .sensors import SENTINEL_1


def is_linear(sample: NDArray[np.floating]) -> bool | None:
    """Whether valid values are power and not dB; None if they are neither.

    Land reflects less than it receives, so its power lies between 0 and 1 and its dB are negative.
    """
    typical = float(np.median(sample))
    if 0 < typical < 1:
        return True
    return False if SENTINEL_1.possible[0] < typical < -1 else None


def decibels(power: NDArray[np.float32]) -> NDArray[np.float32]:
    """NaN where the power is not positive."""
    return 10 * np.log10(np.where(power > 0, power, np.float32("nan")))
