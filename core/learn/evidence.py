"""Whether a parcel was seen well enough to be given a crop."""

import numpy as np
import pandas as pd

from ..series.season import LONGEST_GAP
from ..series.table import LEAST_PIXELS, Series
from ..terms.season import Season
from ..terms.statuses import UNSEEN
from .inputs import Inputs, to_grid

MIN_PERIODS = 4  # periods of the grid with a cloud-free observation
SUMMER = (Season.day("1 April"), Season.day("1 October"))  # when a long gap counts


def evidence(
    series: Series, inputs: Inputs | None = None, clear: np.ndarray | None = None
) -> pd.DataFrame:
    """One row for each of `series.ids`: status, n_obs, pixels, first_day and last_day.

    The status is `ok` where a model may be asked, else the reason why not. Filled rows are never
    counted. The days of season are those of the periods with the first and last cloud-free
    observation, NaN without one. `clear` is that of `to_grid(series, inputs)`, if at hand.
    """
    inputs = inputs or Inputs.covering(series)
    seen = (to_grid(series, inputs).clear if clear is None else clear) > 0
    days = inputs.days.astype(np.float32)
    latest = np.fmax.accumulate(np.where(seen, days, np.float32("nan")), axis=1)
    gaps = np.minimum(days[1:], SUMMER[1]) - np.maximum(latest[:, :-1], SUMMER[0])
    cloudy = (seen[:, 1:] & (gaps > LONGEST_GAP)).any(axis=1)
    cloudy |= seen.sum(axis=1) < min(MIN_PERIODS, max(inputs.steps // 4, 1))

    n_obs = np.diff(series.observed().starts)
    pixels = series.facts["pixels"].reset_index(drop=True)
    status = np.where(cloudy, "too_cloudy", "ok").astype(object)
    status[pixels.to_numpy(float, na_value=np.nan) < LEAST_PIXELS] = "too_small"
    given = series.facts["status"]
    stated = given.isin(UNSEEN).to_numpy()
    status[stated] = given.to_numpy(object)[stated]
    return pd.DataFrame(
        {
            "status": status,
            "n_obs": n_obs,
            "pixels": pixels,
            "first_day": np.where(seen.any(axis=1), days[seen.argmax(axis=1)], np.nan),
            "last_day": latest[:, -1],
        }
    )
