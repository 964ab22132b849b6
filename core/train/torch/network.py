"""The two networks, and their way into ONNX and back. Needs PyTorch."""

import io
import warnings

import numpy as np
import torch
from torch import nn

from ...learn.inputs import Inputs
from ...learn.model import OPSET

#: Band pairs whose contrast a network is given, since a gain on both leaves it unchanged.
CONTRASTS = (
    ("B03", "B02"),
    ("B03", "B04"),
    ("B05", "B03"),
    ("B06", "B05"),
    ("B07", "B06"),
    ("B11", "B12"),
)
JOINED = 3  # periods read as one step
WIDTH = 48
EMBEDDING = 96
DROPOUT = 0.15


class Recurrent(nn.Module):
    """[parcels, steps, WIDTH] to [parcels, steps, 2 * WIDTH], read both ways in time."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True, bidirectional=True)

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        return self.lstm(steps)[0]


class Convolutional(nn.Module):
    """The same shapes by convolutions along time, after Pelletier et al. (2019)."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(WIDTH, WIDTH, 5, padding=2),
            nn.ReLU(),
            nn.Conv1d(WIDTH, 2 * WIDTH, 3, padding=2, dilation=2),
            nn.ReLU(),
        )

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        return self.layers(steps.transpose(1, 2)).transpose(1, 2)


ARCHITECTURES = {"lstm": Recurrent, "tempcnn": Convolutional}


class Network(nn.Module):
    """Grid [parcels, steps, variables], NaN where unknown, to (logits, embedding)."""

    pairs: torch.Tensor
    centre: torch.Tensor
    scale: torch.Tensor

    def __init__(self, inputs: Inputs, outputs: int, architecture: str) -> None:
        super().__init__()
        names = inputs.variables
        pairs = [[names.index(a), names.index(b)] for a, b in CONTRASTS if {a, b} <= set(names)]
        features = len(names) + len(pairs)
        # Products with constant matrices pick columns much faster than indexing does in ONNX.
        first, second = np.eye(len(names), dtype=np.float32)[np.array(pairs, int).reshape(-1, 2).T]
        tops = np.concatenate([np.eye(len(names), dtype=np.float32), first - second])
        bottoms = np.concatenate([np.zeros((len(names),) * 2, np.float32), first + second])
        self.tops, self.bottoms = (
            torch.from_numpy(tops.T.copy()),
            torch.from_numpy(bottoms.T.copy()),
        )
        self.floor = torch.tensor([1.0] * len(names) + [0.03] * len(pairs))
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.spectrum = nn.Linear(features + len(names), 40)
        self.padding = -inputs.steps % JOINED
        self.join = nn.Linear(JOINED * self.spectrum.out_features, WIDTH)
        self.calendar = nn.Linear(2, WIDTH, bias=False)
        angle = torch.linspace(0, torch.pi, (inputs.steps + self.padding) // JOINED)
        self.clock = torch.stack([angle.cos(), angle.sin()], dim=1)
        self.time: nn.Module = ARCHITECTURES[architecture]()
        self.embed = nn.Linear(4 * WIDTH, EMBEDDING)
        self.dropout = nn.Dropout(DROPOUT)
        self.head = nn.Linear(EMBEDDING, outputs)

    def features(self, grid: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Variables and contrasts; 1 where each of them is known; 1 for each missing variable."""
        unknown = grid.isnan()
        values, missing = torch.where(unknown, 0.0, grid), unknown.float()
        features = values @ self.tops / ((values @ self.bottoms).relu() + self.floor)
        return features, (1 - missing @ self.tops.abs()).relu(), missing

    def standardise(self, grid: torch.Tensor) -> None:
        """Take each feature's mean and spread from a sample."""
        features, known, _ = self.features(grid)
        count = known.sum((0, 1)).clamp(min=1)
        self.centre = (features * known).sum((0, 1)) / count
        spread = ((((features - self.centre) * known) ** 2).sum((0, 1)) / count).sqrt()
        self.scale = 1 / spread.clamp(min=1e-3)

    def forward(self, grid: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        with torch.autocast("cpu", enabled=False):
            features, known, missing = self.features(grid)
            features = ((features - self.centre) * self.scale).clamp(-6, 6) * known
        steps = self.spectrum(torch.cat([features, missing], dim=2)).relu()
        if self.padding:
            steps = torch.cat([steps] + [steps[:, -1:]] * self.padding, dim=1)
        steps = self.join(steps.reshape(-1, len(self.clock), self.join.in_features))
        steps = self.time((steps + self.calendar(self.clock)).relu())
        pooled = torch.cat([steps.mean(dim=1), steps.max(dim=1).values], dim=1)
        embedding = self.embed(self.dropout(pooled)).tanh()
        return self.head(self.dropout(embedding)), embedding


class _Exported(nn.Module):
    """A network with the outputs of a model file. An output beyond the classes means "strange"."""

    def __init__(self, network: Network, classes: int) -> None:
        super().__init__()
        self.network, self.classes = network, classes

    def forward(self, grid: torch.Tensor) -> tuple[torch.Tensor, ...]:
        logits, embedding = self.network(grid)
        outputs = (logits[:, : self.classes].softmax(dim=1), embedding)
        if self.network.head.out_features == self.classes:
            return outputs
        return (*outputs, 2 * logits.softmax(dim=1)[:, self.classes])


def to_onnx(network: Network, inputs: Inputs, classes: int) -> bytes:
    """The graph of a model file, with the weights under their own names for `load_encoder`."""
    outputs = ["probabilities", "embedding"]
    outputs += ["strangeness"] * (network.head.out_features > classes)
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Exported(network, classes).eval(),
            (torch.zeros(2, inputs.steps, len(inputs.variables)),),
            graph,  # type: ignore[arg-type]
            input_names=["grid"],
            output_names=outputs,
            dynamic_axes={name: {0: "parcels"} for name in ["grid", *outputs]},
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    return graph.getvalue()


def stored_weights(graph: bytes) -> dict[str, torch.Tensor]:
    """The state of the network that `to_onnx` wrote; empty for any other kind of model."""
    import onnx

    return {
        tensor.name.removeprefix("network."): torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in onnx.load_from_string(graph).graph.initializer
        if tensor.name.startswith("network.")
    }
