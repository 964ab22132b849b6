"""The model file: one ONNX graph, with its contract as JSON in the metadata.

The graph has one input, the grid as float32[parcels, steps, variables] or flattened to
[parcels, steps * variables]. Its outputs are `probabilities` [parcels, classes], before
calibration; for a network also `embedding` [parcels, features]; and optionally `strangeness`
[parcels], above 1 for a parcel like nothing that it learnt.
"""

import json
import os
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ParcelCropError
from ..files.paths import replacing
from ..series.screening import Flag
from ..series.table import ExtractionRecord, Series
from ..terms.crops import Label
from .completion import Completion
from .familiarity import Familiarity
from .inputs import Inputs
from .runtime import Session
from .support import Support
from .validity import Box, Validity

FORMAT = 2
IR_VERSION = 8
OPSET = 17
PRETRAINED = Path(__file__).parents[2] / "models" / "pretrained.onnx"
BATCH = 256  # parcels a call: a network's activations stay in the processor's cache
_KEY = "parcelcrop"
#: Format 1 does not record its screening, because every model was trained with this one.
_FORMAT_1_SCREENING = [Flag.CLOUD, Flag.BRIGHT, Flag.TROUGH]


@dataclass(frozen=True)
class Model:
    """A graph and all that is needed to use it. Change a field with `dataclasses.replace`."""

    graph: bytes = field(repr=False)
    inputs: Inputs
    #: In the order of the graph's probabilities, each in the type that the labels had.
    classes: tuple[Label, ...]
    #: The group of each class; None when the classes are not grouped.
    groups: tuple[Label, ...] | None = None
    #: Probabilities are raised to the power 1 / temperature, then rescaled.
    temperature: float = 1.0
    #: The calibrated confidence from which a parcel is `ok`.
    ok_threshold: float = 0.8
    #: The graph was trained on seasons cut short, so it lowers its own confidence for them.
    any_length: bool = False
    #: Over the embedding if the graph has one, else over the grid.
    familiarity: Familiarity | None = None
    #: West, south, east and north of where the model's calendar holds, in degrees.
    area: Box | None = None
    #: Where and when `ok_threshold` was validated; None if that is not recorded.
    validity: Validity | None = None
    #: Some training parcels, in the embedding.
    support: Support | None = field(default=None, repr=False)
    #: Free-form summary; anything that JSON can hold.
    training: dict[str, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def session(self) -> Session:
        return Session(self.graph)

    def run(self, grid: np.ndarray) -> dict[str, np.ndarray]:
        """The graph's raw outputs, by name, for float32[parcels, steps, variables]."""
        parts = [self.session.run(grid[at : at + BATCH]) for at in range(0, len(grid), BATCH)]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def is_validated_on(self, series: Series) -> np.ndarray:
        """bool[parcels]: whether each lies in the place and season of `validity`."""
        return (self.validity or Validity()).holds(series, self.inputs.end)

    def thresholds(self, series: Series, predicted: np.ndarray) -> np.ndarray:
        """float[parcels]: the confidence that each needs for `ok`, given its class's number."""
        validity = self.validity or Validity()
        usual = [self.ok_threshold, max(self.ok_threshold, validity.threshold_elsewhere)]
        table = np.maximum(usual, [validity.stricter.get(str(c), usual) for c in self.classes])
        return np.asarray(table[predicted, (~self.is_validated_on(series)).astype(int)])

    def without_screening(self) -> "Model":
        """The same model, shown every observation."""
        return replace(self, inputs=replace(self.inputs, screening=()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model in one step: an earlier file stays whole if this fails."""
        import onnx

        contract = {name: getattr(self, name) for name in Model.__dataclass_fields__}
        del contract["graph"]
        graph = onnx.load_from_string(self.graph)
        graph.ir_version = IR_VERSION
        text = json.dumps({"format": FORMAT, **contract}, default=_plain, separators=(",", ":"))
        onnx.helper.set_model_props(graph, {_KEY: text})
        with replacing(Path(path)) as draft:
            draft.write_bytes(graph.SerializeToString())


def calibrate(probabilities: np.ndarray, temperature: float | np.ndarray) -> np.ndarray:
    """Soften (above 1) or sharpen float[parcels, classes]; one temperature, or [parcels, 1]."""
    logits = np.log(np.maximum(probabilities, 1e-12)) / temperature
    scaled = np.exp(logits - logits.max(axis=1, keepdims=True))
    return scaled / scaled.sum(axis=1, keepdims=True)


def load_model(path: str | os.PathLike[str] | Model | None = None) -> Model:
    """Read a model file. Without a path it is the pretrained model, and a model stays as it is."""
    if isinstance(path, Model):
        return path
    path = Path(path or PRETRAINED)
    if not path.is_file():
        raise ParcelCropError("model_missing", path=path)
    graph = path.read_bytes()
    damaged = ParcelCropError("model_damaged", path=path)
    try:
        session = Session(graph)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise damaged from error
    if _KEY not in session.metadata:
        raise ParcelCropError("model_foreign", path=path)
    try:
        contract = json.loads(session.metadata[_KEY])
        if (version := contract.pop("format")) > FORMAT:
            raise ParcelCropError("model_too_new", path=path, version=version, limit=FORMAT)
        if version == 1:
            contract["inputs"]["screening"] = _FORMAT_1_SCREENING
        model = _from_contract(graph, contract)
        vars(model)["session"] = session
        _try_out(model)
    except ParcelCropError:
        raise
    except Exception as error:  # a contract that does not fit its graph can fail in any way
        raise damaged from error
    return model


def _from_contract(graph: bytes, contract: dict[str, Any]) -> Model:
    inputs = _tuples(contract["inputs"])
    record = ExtractionRecord(**inputs.pop("extraction", {}))
    if fitted := inputs.get("completion"):
        arrays = (np.array(fitted[name], np.float32) for name in ("centre", "scale", "loadings"))
        inputs["completion"] = Completion(next(arrays), next(arrays), next(arrays), fitted["noise"])
    contract["inputs"] = Inputs(**inputs, extraction=record)
    if known := contract["familiarity"]:
        arrays = (np.array(known[name], np.float32) for name in ("prototypes", "scale"))
        contract["familiarity"] = Familiarity(next(arrays), next(arrays), known["limit"])
    if validity := contract.get("validity"):
        contract["validity"] = Validity(**_tuples(validity))
    if support := contract.get("support"):
        points, classes = np.array(support["points"], np.float32), np.array(support["classes"])
        contract["support"] = Support(points, classes)
    return Model(graph, **_tuples(contract))


def _try_out(model: Model) -> None:
    """Run one parcel, and raise an error unless the graph answers as its contract says."""
    inputs = model.inputs
    grid = np.full((1, inputs.steps, len(inputs.variables)), 0.2, np.float32)
    outputs = model.run(grid)
    if model.familiarity:
        model.familiarity.strangeness(outputs.get("embedding", grid))
    counts = (outputs["probabilities"].shape[1], len(model.groups or model.classes))
    if (
        counts != (len(set(model.classes)),) * 2
        or not set(inputs.screening) <= set(Flag)
        or not (model.temperature > 0 and model.ok_threshold > 0 and inputs.step > 0)
        or not isinstance(inputs.start, int)
    ):
        raise ValueError("The contract does not fit the graph.")


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return value.astype(float).round(5).tolist()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return asdict(value)
