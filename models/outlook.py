"""Train the forecaster of NDVI, `outlook.onnx`, on the curves of the reference data.

    python -m parcelcrop.models.outlook

It is seeded, and takes about two minutes on one core. PARCELCROP_DATA names the reference data.
"""

import io
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ..core.learn.model import OPSET
from ..core.monitor.forecasts import HORIZONS, LOOK_BACK, NETWORK, QUANTILES, History, clear_ndvi
from ..core.monitor.observations import timeline
from ..core.series.season import days
from ..core.series.similarity import sample
from ..core.series.table import Series
from ..core.series.variables import with_variables
from ..core.terms.season import LENGTH
from .mowing import Meadows
from .sources import read_source

#: The number of parcels that each set gives on each day of forecasting.
SETS = {
    "fr-tarn-2018": 300,
    "fr-brittany-2018": 300,
    "dk-2017-l1c": 250,
    "at-2017-l1c": 250,
    "nl-brabant-2025": 500,
    "fr-gascony-2023": 80,
    "fr-corsica-2022": 150,
    "europe-2017-2021": 150,
    "us-arkansas-2021": 100,
    "us-california-2021": 100,
    "sk-cameras": 120,
}
MAX_DATE_ERROR = 30  # days by which the network is misled about the date
_UNITS, _BATCH, _STEPS = 32, 256, 1600

Examples = tuple[np.ndarray, np.ndarray]


def read_set(name: str) -> Series:
    return Meadows.read(name).series if name == "sk-cameras" else read_source(name).series


def examples(name: str, seed: int = 0) -> Examples:
    """The network's inputs on many days, and the changes that followed; NaN where none was seen."""
    whole, rng, inputs, changes = read_set(name), np.random.default_rng(seed), [], []
    for day in range(int(whole.day.min()) + 10, int(whole.day.max()) - 10, 2):
        series = whole.take(sample(np.ones(len(whole), bool), SETS[name], seed + day))
        series = _stretched(series, day, rng)
        history = History.on(_thinned(series, day, rng), day)
        if not len(history.parcels):
            continue
        gain, offset = rng.uniform(0.8, 1.15, len(series)), rng.normal(0, 0.04, len(series))
        history = replace(history, series=_rescaled(history.series, gain, offset))
        later = _nearest_values(_rescaled(clear_ndvi(series), gain, offset), history)
        change = later - history.last_value[:, None]
        change[history.last_day[:, None] + HORIZONS <= day] = np.nan
        used = ~np.isnan(change).all(axis=1)
        errors = rng.integers(-MAX_DATE_ERROR, MAX_DATE_ERROR + 1, (len(used), 1))
        inputs.append(history.network_inputs(errors)[used])
        changes.append(change[used])
    return np.concatenate(inputs), np.concatenate(changes, dtype=np.float32)


def _stretched(series: Series, day: int, rng: np.random.Generator) -> Series:
    """The parcels with seasons that pass faster or more slowly around that day."""
    pace = np.exp(rng.normal(0, 0.2, len(series))).clip(0.65, 1.5)[series.parcel]
    moved = np.rint(day + (series.day - day) * pace).astype(int)
    series = replace(series, date=np.asarray(series.origin)[series.parcel] + days(moved))
    return series.rows((moved >= 0) & (moved < LENGTH) & (np.diff(moved, prepend=-1) != 0))


def _rescaled(clear: Series, gain: np.ndarray, offset: np.ndarray) -> Series:
    """The parcels with a denser or a thinner canopy, on another soil."""
    ndvi = 0.5 + (clear.values["NDVI"] - 0.5) * gain[clear.parcel] + offset[clear.parcel]
    return replace(clear, values={"NDVI": ndvi.clip(-1, 1).astype(np.float32)})


def _thinned(series: Series, day: int, rng: np.random.Generator) -> Series:
    """The parcels under more cloud, some with a late first image, and at times as NDVI alone."""
    count = len(series)
    clear_share = rng.uniform(0.5, 1.5, count)[series.parcel]
    start = (day - rng.integers(20, 600, count))[series.parcel]
    if rng.random() < 0.3:
        series = with_variables(series, ["NDVI"])
    kept = (rng.random(len(series.date)) < clear_share) & (series.day >= start)
    return series.rows(kept)


def _nearest_values(clear: Series, history: History) -> np.ndarray:
    """[parcels, horizons] the NDVI that was observed within two days of each horizon."""
    time = timeline(clear)
    wanted = timeline(history.series)[history.last_rows, None] + HORIZONS
    rows = np.searchsorted(time, wanted - 2).clip(max=len(time) - 1)
    return np.where(np.abs(time[rows] - wanted) <= 2, clear.values["NDVI"][rows], np.nan)


class Forecaster(torch.nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(width, _UNITS, batch_first=True)
        self.head = torch.nn.Sequential(
            torch.nn.Linear(_UNITS + 3 * width, 2 * _UNITS),
            torch.nn.ReLU(),
            torch.nn.Linear(2 * _UNITS, len(HORIZONS) * len(QUANTILES)),
        )

    def forward(self, curves: torch.Tensor) -> torch.Tensor:
        """[parcels, horizons, quantiles], with quantiles that cannot cross."""
        state = torch.cat([self.lstm(curves)[0][:, -1], curves[:, -3:].flatten(1)], dim=1)
        below, median, above = self.head(state).reshape(-1, len(HORIZONS), 3).unbind(2)
        softplus = torch.nn.functional.softplus
        return 0.2 * torch.stack([median - softplus(below), median, median + softplus(above)], 2)


def train(sets: Sequence[Examples], seed: int = 0) -> bytes:
    """The graph of a network that is fitted by the pinball loss of its quantiles."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    inputs, changes = (torch.from_numpy(np.concatenate(each)) for each in zip(*sets, strict=True))
    network, levels = Forecaster(inputs.shape[2]), torch.tensor(QUANTILES)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=_STEPS)
    for rows in torch.randint(len(inputs), (_STEPS, _BATCH)):
        seen = ~changes[rows].isnan()
        error = changes[rows][seen][:, None] - network(inputs[rows])[seen]
        optimiser.zero_grad()
        torch.maximum(levels * error, (levels - 1) * error).mean().backward()
        optimiser.step()
        schedule.step()
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(2, len(LOOK_BACK), inputs.shape[2]),),
            graph,  # type: ignore[arg-type]
            input_names=["curves"],
            output_names=["changes"],
            dynamic_axes={name: {0: "parcels"} for name in ("curves", "changes")},
            opset_version=OPSET,
            dynamo=False,
        )
    return graph.getvalue()


if __name__ == "__main__":
    NETWORK.write_bytes(train([examples(name) for name in SETS]))
