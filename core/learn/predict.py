"""Run a model over a series: each parcel's probabilities, and what speaks against them."""

from dataclasses import dataclass

import numpy as np

from ..feedback import SILENT, Feedback
from ..series.screening import log_skipped
from ..series.table import Series
from ..threads import in_threads
from .inputs import Gridder
from .model import Model, calibrate
from .validity import SHIFTS, moved

WHOLE_SEASON = 0.75  # share of its grid that a model trained on whole seasons needs for `ok`


@dataclass(frozen=True)
class Scores:
    """A model's answers for every parcel of a series; NaN for a parcel never seen clear."""

    #: float32[parcels, classes], calibrated.
    probabilities: np.ndarray
    #: float32[parcels]; above 1 is unfamiliar.
    strangeness: np.ndarray
    #: int[parcels, steps]: the cloud-free observations in each period of the model's grid.
    clear: np.ndarray
    #: float32[parcels, features], from a model that is built on a network.
    embedding: np.ndarray | None = None
    #: bool[parcels]: the crop would be another one in an earlier or a later year.
    hangs_on_calendar: np.ndarray | None = None


def score(series: Series, model: Model, feedback: Feedback = SILENT) -> Scores:
    """Run the model on all cores over a series that is cut to its season."""
    gridder = Gridder(series, model.inputs)
    # A model that was validated on one season's images has never met another calendar.
    other_calendar = ~model.is_validated_on(series) & bool(model.validity and model.validity.dates)
    hidden = []

    def answer(parcels: slice) -> dict[str, np.ndarray]:
        grid = gridder(parcels)
        hidden.append(grid.skipped)
        values, blind = grid.values, ~grid.clear.any(axis=1)
        if not model.inputs.partial:
            blind |= np.isnan(values).any(axis=(1, 2))
            grid.clear[blind] = 0
        values[blind] = 0
        outputs = model.run(values)
        probabilities = calibrate(outputs["probabilities"], model.temperature)
        if not model.any_length:  # what was not seen was guessed: move towards a blind choice
            trust = np.minimum(coverage(grid.clear) / WHOLE_SEASON, 1)[:, None]
            probabilities = trust * probabilities + (1 - trust) / len(model.classes)
        strangeness = outputs.get("strangeness", np.zeros(len(values))).ravel()
        if model.familiarity:
            features = outputs.get("embedding", values)
            strangeness = np.maximum(strangeness, model.familiarity.strangeness(features))
        outputs |= {"probabilities": probabilities, "strangeness": strangeness}
        answers = {name: array.astype(np.float32) for name, array in outputs.items()}
        for array in answers.values():
            array[blind] = np.nan
        tested = other_calendar[parcels] & (probabilities.max(axis=1) >= model.ok_threshold)
        changes = _changes_when_moved(model, values, probabilities.argmax(axis=1), tested)
        return answers | {"clear": grid.clear, "hangs_on_calendar": changes}

    parts = in_threads(answer, list(gridder.chunks()), feedback)
    log_skipped(sum(hidden), len(series.observed().date), feedback)
    return Scores(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def coverage(clear: np.ndarray) -> np.ndarray:
    """The share of the grid from each parcel's first clear observation to its last."""
    seen = clear > 0
    return 1 - (seen.argmax(axis=1) + seen[:, ::-1].argmax(axis=1)) / seen.shape[1]


def _changes_when_moved(
    model: Model, grid: np.ndarray, predicted: np.ndarray, tested: np.ndarray
) -> np.ndarray:
    """bool[parcels]: whether any of `SHIFTS` gives a `tested` parcel another class."""
    changes = np.zeros(len(grid), bool)
    for days in SHIFTS:
        if len(rows := np.flatnonzero(tested & ~changes)):
            again = model.run(moved(grid[rows], days / model.inputs.step))["probabilities"]
            changes[rows] = again.argmax(axis=1) != predicted[rows]
    return changes
