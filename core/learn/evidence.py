"""Whether a parcel was seen well enough to be given a crop."""

import numpy as np
import pandas as pd

from ..series.coverage import observations, too_cloudy
from ..series.season import mixed_in_season
from ..series.table import LEAST_PIXELS, Series
from ..terms.statuses import UNSEEN
from .inputs import Inputs, source_columns


def evidence(series: Series, inputs: Inputs, clear: np.ndarray) -> pd.DataFrame:
    """One row for each of `series.ids`: status, n_obs, pixels, mixed, first_day and last_day.

    The status is `ok` where a model may be asked, and otherwise the reason why not. The days of
    season are those of the periods with the first and last cloud-free observation, NaN without
    one. `clear` is that of `to_grid(series, inputs)`.
    """
    seen = clear > 0
    pixels = series.facts["pixels"].reset_index(drop=True)
    status = np.where(too_cloudy(seen, inputs), "too_cloudy", "ok").astype(object)
    status[pixels.to_numpy(float, na_value=np.nan) < LEAST_PIXELS] = "too_small"
    given = series.facts["status"]
    stated = given.isin(UNSEEN).to_numpy()
    status[stated] = given.to_numpy(object)[stated]
    days = np.where(seen, inputs.days.astype(np.float32), np.float32("nan"))
    return pd.DataFrame(
        {
            "status": status,
            "n_obs": np.diff(observations(series, source_columns(series, inputs).values()).starts),
            "pixels": pixels,
            "mixed": mixed_in_season(series),
            "first_day": np.fmin.reduce(days, axis=1),
            "last_day": np.fmax.reduce(days, axis=1),
        }
    )
