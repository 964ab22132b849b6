"""What a locally trained model sees of a parcel: its curves, and the encoder's view of them.

Gaps are filled from each parcel's own dates, so no feature depends on another parcel.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..errors import ParcelCropError, listing
from ..feedback import SILENT, Feedback
from ..imagery.sensors import SENTINEL_1, is_radar
from ..learn.completion import Completion
from ..learn.inputs import (
    NORMALISED_DIFFERENCES,
    Gridder,
    Inputs,
    own_variables,
    statistic_of,
    to_grid,
)
from ..learn.model import BATCH, Model
from ..learn.runtime import Session
from ..series.grid import STEP
from ..series.screening import log_skipped
from ..series.similarity import sample
from ..series.table import Series
from ..series.variables import holders
from ..terms.language import tr
from ..threads import in_threads
from .graphs import INPUT, Graph

_COMMON = 0.95  # share of the parcels that must have a variable for a model to rely on it
_COMMON_SENSOR = 0.25  # the same for a sensor as a whole, beside the one that saw the most
_SPANNED = 0.25  # share of the parcels that must have been seen by a day for the grid to reach it
_SAMPLE = 5000  # parcels on which that is measured


def local_inputs(
    series: Series, wanted: Inputs | None = None, also: Inputs | None = None
) -> Inputs:
    """`wanted`, completed with how the series was made and the part of the season that it covers.

    Without `wanted.variables`, the variables are those that most of the parcels have. Those that
    another model computes, whose inputs are `also`, are added.
    """
    series, wanted = series.observed(), wanted or Inputs(variables=())
    seen = np.diff(series.starts) > 0
    if not seen.any():
        raise ParcelCropError("no_labelled_observations")
    if not series.variables:
        raise ParcelCropError("no_central_statistic", values=listing(series.values))
    wanted = replace(wanted, formulas=also.formulas) if also else wanted
    own = [each.name for each in own_variables(wanted.formulas)]
    own += also.computed if also and not also.partial else ()
    variables = tuple(dict.fromkeys([*(wanted.variables or _common_variables(series, seen)), *own]))
    inputs = replace(
        wanted,
        variables=variables,
        statistic=statistic_of(list(series.variables.values())),
        extraction=series.extraction,
        radar=any(map(is_radar, variables)),
        computed=tuple(name for name in variables if name in own or name not in series.variables),
    )
    known = inputs.definitions
    if absent := [
        name
        for name in inputs.computed
        if name not in known or not known[name].needs(series.variables)
    ]:
        raise ParcelCropError(
            "training_variables_missing", absent=listing(absent), held=listing(series.variables, 20)
        )
    some = series.take(sample(seen, _SAMPLE))
    return _with_completion(some, _seen_clear(some, inputs))


def _common_variables(series: Series, seen: np.ndarray) -> list[str]:
    shares = {name: holders(series, series.central(name))[seen].mean() for name in series.variables}
    held = set()
    for radar in (False, True):  # A parcel that one sensor missed can be seen by the other.
        own = {name: share for name, share in shares.items() if is_radar(name) == radar}
        if (most := max(own.values(), default=0)) >= _COMMON_SENSOR * max(shares.values()):
            held |= {name for name, share in own.items() if share >= _COMMON * most}
    ratios = NORMALISED_DIFFERENCES | dict.fromkeys(SENTINEL_1.indices, SENTINEL_1.bands)
    return sorted(held | {name for name, bands in ratios.items() if held >= set(bands)})


def _with_completion(series: Series, inputs: Inputs) -> Inputs:
    """With two sensors, learn from the better-seen half of the parcels how they vary together."""
    if not inputs.radar or all(map(is_radar, inputs.variables)):
        return inputs
    grid = to_grid(series, inputs)
    usable = np.isfinite(grid.values).all(axis=(1, 2))
    if not usable.any():
        return inputs
    usable &= grid.unseen <= float(np.median(grid.unseen[usable]))
    return replace(inputs, completion=Completion.fit(grid.values[usable]))


def _seen_clear(series: Series, inputs: Inputs) -> Inputs:
    """The grid from the usual first clear period to the last, which leaves out a cloudy winter."""
    whole = inputs.covering(series)
    clear = to_grid(series, whole).clear > 0
    if not len(clear := clear[clear.any(axis=1)]):
        return whole
    first = int(np.quantile(clear.argmax(axis=1), _SPANNED))
    unseen = int(np.quantile(clear[:, ::-1].argmax(axis=1), _SPANNED))
    return replace(whole, start=whole.start + first * STEP, steps=whole.steps - first - unseen)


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
        cls,
        encoder: Model,
        inputs: Inputs,
        feedback: Feedback,
        *,
        required: bool,
        any_kind: bool = False,
    ) -> "Features":
        """With the encoder; without it where it cannot be used and is not `required`.

        With `any_kind`, a model without an embedding is kept too, for its answers.
        """
        needed = ("NDVI",) if encoder.inputs.partial else encoder.inputs.variables
        if not any_kind and "embedding" not in encoder.session.outputs:
            obstacle = tr("it is not a network")
        elif missing := [name for name in needed if name not in inputs.variables]:
            obstacle = tr(
                "it needs {names}, and there is only {others}",
                names=listing(missing),
                others=listing(inputs.variables),
            )
        else:
            return cls(inputs, encoder)
        if required:
            raise ParcelCropError("unsuitable_base_model", obstacle=obstacle)
        feedback.info(tr("The pretrained model is not used: {obstacle}.", obstacle=obstacle))
        return cls(inputs)

    def add_to_graph(self, graph: Graph) -> dict[str, str]:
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
        if "embedding" not in outputs:
            return outputs | {"features": INPUT}
        return outputs | {"features": graph.op("Concat", INPUT, outputs["embedding"], axis=1)}

    def read(self, series: Series, feedback: Feedback = SILENT) -> tuple[np.ndarray, np.ndarray]:
        """float32[parcels, numbers], and the clear observations of each period as in `Gridded`.

        A parcel that lacks a variable altogether has no clear period.
        """
        gridder = Gridder(series, self.inputs)
        session = self._session if self.encoder else None
        blank = np.zeros((1, 1, self.curves), np.float32)
        width = session.run(blank)["features"].shape[1] if session else self.curves
        features = np.empty((len(series), width), np.float32)

        def fill(parcels: slice) -> tuple[np.ndarray, int]:
            grid = gridder(parcels)
            blind = np.isnan(grid.values).any(axis=(1, 2))
            grid.values[blind], grid.clear[blind] = 0, 0
            for at in range(0, len(blind), BATCH):
                values = grid.values[at : at + BATCH]
                rows = session.run(values)["features"] if session else values.reshape(-1, width)
                features[parcels][at : at + BATCH] = rows
            return grid.clear, grid.skipped

        clear, hidden = zip(*in_threads(fill, list(gridder.chunks())), strict=True)
        log_skipped(sum(hidden), len(series.observed().date), feedback)
        return features, np.concatenate(clear)

    @cached_property
    def _session(self) -> Session:
        graph = Graph(self.curves)
        return Session(graph.finish({"features": self.add_to_graph(graph)["features"]}))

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
