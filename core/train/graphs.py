"""Put ONNX graphs together from small steps and from other graphs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..learn.model import IR_VERSION, OPSET

if TYPE_CHECKING:
    import onnx

ML_OPSET = 3
INPUT = "input"


class Graph:
    """A graph under construction. Its one input, `INPUT`, is float32[parcels, width]."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Add a step, and return the name of its last result.

        An input is the name of an earlier result, or else numbers to keep as a constant.
        """
        from onnx import helper

        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"step{len(self._nodes)}.{number}" for number in range(outputs)]
        self._nodes.append(helper.make_node(kind, names, results, **attributes))
        return results[-1]

    def affine(self, values: str, weights: np.ndarray, bias: np.ndarray) -> str:
        """values @ weights + bias."""
        return self.op("Gemm", values, weights, bias)

    def first_columns(self, values: str, count: int) -> str:
        return self.op("Slice", values, [0], [count], [1])

    def include(self, model: "onnx.ModelProto", values: str) -> dict[str, str]:
        """Run another graph on `values`, and return the names that its outputs have here."""
        from onnx import compose, helper

        prefix = f"part{len(self._nodes)}/"
        graph = compose.add_prefix(model, prefix).graph
        self._nodes += [helper.make_node("Identity", [values], [graph.input[0].name]), *graph.node]
        self._constants += graph.initializer
        return {output.name.removeprefix(prefix): output.name for output in graph.output}

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        """The graph, with these float32[parcels, any] results under their public names."""
        from onnx import TensorProto, helper

        def table(name: str, width: int | None = None) -> "onnx.ValueInfoProto":
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["parcels", width])

        named = [helper.make_node("Identity", [result], [name]) for name, result in outputs.items()]
        graph = helper.make_graph(
            self._nodes + named,
            "parcelcrop",
            [table(INPUT, self._width)],
            [table(name) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", ML_OPSET)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> str:
        from onnx import numpy_helper

        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)
