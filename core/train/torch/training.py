"""Train a network, for the pretrained model and for a user's own. Needs PyTorch."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np
import pandas as pd
import torch

from ...errors import ParcelCropError
from ...feedback import Feedback
from ...learn.familiarity import Familiarity
from ...learn.inputs import Inputs, to_grid
from ...learn.model import Model
from ...series.table import Series
from ...terms.crops import Label
from .augment import LOCAL, Curves, Variation, draw
from .network import Network, stored_weights, to_onnx

BATCH = 256
DRAWN_TOGETHER = 4  # batches
LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.05
SMOOTHING = 0.02  # share of each label spread over all classes, since some labels are wrong


@dataclass(frozen=True)
class Examples:
    """What a network learns from.

    `allowed` is bool[parcels, outputs]: the classes that each parcel may be, several where only
    its group is known. `odds` is float32[parcels, outputs], added to the logits while training:
    what could be guessed from where the parcel came from, and so need not be learnt.
    """

    curves: Curves
    allowed: np.ndarray
    odds: np.ndarray


def fit_network(
    series: Series,
    labels: Sequence[Label] | np.ndarray,
    architecture: str = "lstm",
    start_from: Model | None = None,
    *,
    inputs: Inputs | None = None,
    steps: int | None = None,
    seed: int = 0,
    feedback: Feedback | None = None,
) -> Model:
    """Train on a series cut to its season, with one label for each of `series.ids`.

    `start_from` is a network to fine-tune, whose architecture, variables and grid are kept. The
    classes are the sorted labels. The model comes back uncalibrated.
    """
    numbers, classes = pd.factorize(pd.Series(labels), sort=True)
    inputs = inputs or Inputs(variables=tuple(series.variables)).covering(series)
    if start_from:
        kept = ("variables", "start", "steps", "step", "partial")
        inputs = replace(inputs, **{name: getattr(start_from.inputs, name) for name in kept})
    curves = Curves.of(series, inputs)
    known = np.isfinite(curves.values).all(axis=1)
    usable = (known.any(axis=1) if inputs.partial else known.all(axis=1)) & (numbers >= 0)
    if len(np.unique(numbers[usable])) < 2:
        raise ParcelCropError("nothing_to_learn")
    allowed = np.eye(len(classes), dtype=bool)[numbers[usable]]
    examples = Examples(
        Curves(curves.values[usable], curves.span[usable]),
        allowed,
        np.zeros(allowed.shape, np.float32),
    )
    steps = steps or int(np.clip(len(allowed) // 2, 150, 1500))
    network = train(examples, inputs, architecture, LOCAL, steps, seed, start_from, feedback)
    model = Model(
        to_onnx(network, inputs, len(classes)),
        inputs,
        tuple(classes.tolist()),
        any_length=inputs.partial,
        training={"method": architecture, "parcels": len(allowed), "steps": steps, "seed": seed},
    )
    embedding = model.run(to_grid(series, inputs).values[usable])["embedding"]
    return replace(model, familiarity=Familiarity.fit(embedding))


def train(
    examples: Examples,
    inputs: Inputs,
    architecture: str,
    variation: Variation,
    steps: int,
    seed: int = 0,
    start_from: Model | None = None,
    feedback: Feedback | None = None,
    *,
    agreement: float = 0,
) -> Network:
    """Run `steps` batches of fresh draws. The same seed gives the same network on one machine.

    With `agreement`, each parcel is drawn twice and its two answers are pulled together that hard.
    """
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # batches this small gain nothing from more
    rng = np.random.default_rng(seed)
    count, outputs = examples.allowed.shape
    network = Network(inputs, outputs, architecture)
    if start_from:
        _load_encoder(network, start_from, architecture)
    else:
        sample = draw(examples.curves, rng.integers(count, size=2048), inputs, variation, rng)
        network.standardise(torch.from_numpy(sample))
    allowed, odds = torch.from_numpy(examples.allowed), torch.from_numpy(examples.odds)

    def loss(parcels: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
        logs = _logs(network, grid)
        local = (logs + odds[parcels]).log_softmax(dim=1)
        right = local.masked_fill(~allowed[parcels], -1e4).logsumexp(dim=1)
        one, other = logs[::2], logs[1::2]
        apart = ((one.exp() - other.exp()) * (one - other)).sum(dim=1).mean() / 2
        return agreement * apart - (1 - SMOOTHING) * right.mean() - SMOOTHING * logs.mean()

    batches = _batches(examples.curves, inputs, variation, rng, 2 if agreement else 1)
    rate = LEARNING_RATE / 3 if start_from else LEARNING_RATE
    _descend(network, starmap(loss, batches), steps, rate, WEIGHT_DECAY, feedback or Feedback())
    return network.eval()


def distil(
    teachers: Sequence[Network],
    curves: Curves,
    inputs: Inputs,
    variation: Variation,
    steps: int,
    seed: int = 0,
) -> Network:
    """One network that gives the mean answer of several: as steady as all, as fast as one."""
    student = copy.deepcopy(teachers[0])

    def loss(parcels: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            answers = torch.stack([_logs(each, grid) for each in teachers]).exp()
        return -(answers.mean(dim=0) * _logs(student, grid)).sum(dim=1).mean()

    batches = _batches(curves, inputs, variation, np.random.default_rng(seed), 1)
    _descend(student, starmap(loss, batches), steps, LEARNING_RATE / 2, 0, Feedback())
    return student


def _logs(network: Network, grid: torch.Tensor) -> torch.Tensor:
    """[parcels, outputs] the logarithms of the probabilities."""
    return network(grid)[0].log_softmax(dim=1)


def _batches(
    curves: Curves, inputs: Inputs, variation: Variation, rng: np.random.Generator, views: int
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Parcel numbers and their draws, without end. A parcel comes `views` times in a row."""
    while True:
        parcels = rng.integers(len(curves.span), size=BATCH * DRAWN_TOGETHER // views).repeat(views)
        grids = torch.from_numpy(draw(curves, parcels, inputs, variation, rng))
        yield from zip(torch.from_numpy(parcels).split(BATCH), grids.split(BATCH), strict=True)


def _descend(
    network: Network,
    losses: Iterator[torch.Tensor],
    steps: int,
    rate: float,
    decay: float,
    feedback: Feedback,
) -> None:
    """Muon for the hidden matrices, which holds better in new regions, and AdamW for the rest."""
    hidden: list[torch.Tensor] = []
    rest: list[torch.Tensor] = []
    for name, weights in network.named_parameters():
        inner = weights.ndim == 2 and not name.startswith(("head.", "calendar."))
        (hidden if inner else rest).append(weights)
    optimisers = (
        torch.optim.Muon(hidden, rate, weight_decay=decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, rate, weight_decay=decay, fused=True),
    )
    for step, loss in zip(range(steps), losses, strict=False):
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        pace = min((step + 1) / (0.05 * steps), (1 - step / steps) / 0.95)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate * pace
            optimiser.step()
        if step % DRAWN_TOGETHER == 0:
            feedback.progress(step / steps)


def _load_encoder(network: Network, model: Model, architecture: str) -> None:
    stored = stored_weights(model.graph)
    encoder = [name for name in network.state_dict() if not name.startswith("head.")]
    if not stored.keys() >= set(encoder):
        raise ParcelCropError("wrong_architecture", architecture=architecture)
    network.load_state_dict({name: stored[name] for name in encoder}, strict=False)
