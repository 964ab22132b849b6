"""The only module that imports onnxruntime."""

import os

# The official wheels report usage to their maker unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime


class Session:
    """A loaded graph. Each call runs on the calling thread, and threads may call at once."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]
        self._input = self._session.get_inputs()[0]

    def run(self, grid: np.ndarray) -> dict[str, np.ndarray]:
        """Every output for float32[parcels, steps, variables], flattened if the graph wants."""
        if len(self._input.shape) == 2:
            grid = grid.reshape(len(grid), grid.shape[1] * grid.shape[2])
        results = self._session.run(None, {self._input.name: grid})
        return dict(zip(self.outputs, results, strict=True))
