"""What a locally trained model sees of a parcel: its curves, and the encoder's view of them.

Gaps are filled from each parcel's own dates, so no feature depends on another parcel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..learn.inputs import INDEX_BANDS, STEP, Gridder, Inputs, to_grid
from ..learn.model import BATCH, Model
from ..learn.runtime import Session
from ..series.similarity import sample
from ..series.table import Series
from ..threads import in_threads
from .graphs import INPUT, Graph

_COMMON = 0.95  # share of the parcels that must have a variable for a model to rely on it
_SPANNED = 0.25  # share of the parcels that must have been seen by a day for the grid to reach it
_SAMPLE = 5000  # parcels on which that is measured


def local_inputs(series: Series, variables: tuple[str, ...] | None = None) -> Inputs:
    """The variables and the part of the season that most of these parcels have."""
    series = series.observed()
    seen = np.diff(series.starts) > 0
    if not seen.any():
        raise ParcelCropError(
            "None of the labelled parcels has an observation in the series: check the parcels "
            "and the season."
        )
    firsts = series.starts[:-1][seen]
    if not variables:
        shares = {
            name: np.logical_or.reduceat(np.isfinite(series.central(name)), firsts).mean()
            for name in series.variables
        }
        if not shares:
            raise ParcelCropError(
                f"The series holds only {listing(series.values)}: extract the median or the mean."
            )
        held = {name for name, share in shares.items() if share >= _COMMON * max(shares.values())}
        derived = {name for name, bands in INDEX_BANDS.items() if held >= set(bands)}
        variables = tuple(sorted(held | derived))
    computed = {name for name, bands in INDEX_BANDS.items() if set(series.variables) >= set(bands)}
    if absent := [name for name in variables if name not in {*series.variables, *computed}]:
        raise ParcelCropError(
            f"The series has no {listing(absent)}: choose --variables among "
            f"{listing(series.variables, 20)}."
        )
    return _seen_clear(series.take(sample(seen, _SAMPLE)), variables)


def _seen_clear(series: Series, variables: tuple[str, ...]) -> Inputs:
    """The grid over the usual first to last clear period: a winter of clouds is no part of it."""
    whole = Inputs.covering(series, variables)
    clear = to_grid(series, whole).clear > 0
    if not len(clear := clear[clear.any(axis=1)]):
        return whole
    first = int(np.quantile(clear.argmax(axis=1), _SPANNED))
    unseen = int(np.quantile(clear[:, ::-1].argmax(axis=1), _SPANNED))
    return Inputs(variables, whole.start + first * STEP, whole.steps - first - unseen)


@dataclass(frozen=True)
class Features:
    """Each parcel's row of numbers: the flattened grid, then the encoder's embedding if any."""

    inputs: Inputs
    encoder: Model | None = None

    @property
    def curves(self) -> int:
        """How many of the numbers are the grid."""
        return self.inputs.steps * len(self.inputs.variables)

    @classmethod
    def built_on(
        cls, encoder: Model, inputs: Inputs, feedback: Feedback, *, required: bool
    ) -> "Features":
        """With the encoder; without it where it cannot be used and is not `required`."""
        needed = ("NDVI",) if encoder.inputs.partial else encoder.inputs.variables
        if "embedding" not in encoder.session.outputs:
            obstacle = "it is not a network"
        elif missing := [name for name in needed if name not in inputs.variables]:
            obstacle = f"it needs {listing(missing)}, and there is only {listing(inputs.variables)}"
        else:
            return cls(inputs, encoder)
        if required:
            raise ParcelCropError(
                f"The model cannot be built on: {obstacle}. Choose another --model, or a method "
                "that needs none."
            )
        feedback.info(f"The pretrained model is not used: {obstacle}.")
        return cls(inputs)

    def graft(self, graph: Graph) -> dict[str, str]:
        """Add the steps from the flat grid to `features`, and to the encoder's own outputs."""
        if self.encoder is None:
            return {"features": INPUT}
        import onnx

        padded = graph.op("Pad", INPUT, [0, 0, 0, 1], np.float32("nan"))
        encoder = onnx.load_from_string(self.encoder.graph)
        places = self._places(self.encoder.inputs)
        if len(encoder.graph.input[0].type.tensor_type.shape.dim) == 2:
            places = places.ravel()
        outputs = graph.include(encoder, graph.op("Gather", padded, places, axis=1))
        return outputs | {"features": graph.op("Concat", INPUT, outputs["embedding"], axis=1)}

    def read(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """float32[parcels, numbers], and the clear observations of each period as in `Gridded`.

        A parcel that lacks a variable altogether has no clear period.
        """
        gridder = Gridder(series, self.inputs)
        session = self._session if self.encoder else None
        blank = np.zeros((1, 1, self.curves), np.float32)
        width = session.run(blank)["features"].shape[1] if session else self.curves
        features = np.empty((len(series), width), np.float32)

        def fill(parcels: slice) -> np.ndarray:
            grid = gridder(parcels)
            blind = np.isnan(grid.values).any(axis=(1, 2))
            grid.values[blind], grid.clear[blind] = 0, 0
            for at in range(0, len(blind), BATCH):
                values = grid.values[at : at + BATCH]
                rows = session.run(values)["features"] if session else values.reshape(-1, width)
                features[parcels][at : at + BATCH] = rows
            return grid.clear

        return features, np.concatenate(in_threads(fill, list(gridder.chunks())))

    @cached_property
    def _session(self) -> Session:
        graph = Graph(self.curves)
        return Session(graph.finish({"features": self.graft(graph)["features"]}))

    def _places(self, wanted: Inputs) -> np.ndarray:
        """int[steps, variables] of another grid, as places in this one flattened; -1 for none."""
        own = self.inputs
        step = (wanted.days - own.start) // own.step
        if not wanted.partial:
            step = step.clip(0, own.steps - 1)
        column = np.array(
            [own.variables.index(v) if v in own.variables else -1 for v in wanted.variables]
        )
        inside = ((step >= 0) & (step < own.steps))[:, None] & (column >= 0)
        return np.where(inside, step[:, None] * len(own.variables) + column, -1).astype(int)
