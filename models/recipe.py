"""Rebuild the pretrained model: `python -m parcelcrop.models.recipe`, or `make model`.

One network is trained with each set left out, and the shipped one on all of them. The first
calibrate the last, and stay in a folder for `python -m parcelcrop.models.validation`.
"""

import argparse
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from ..core.constants import CORES
from ..core.learn.model import PRETRAINED, Model
from ..core.terms.crops import CLASSES, GROUP_OF
from ..core.train.torch.augment import Variation
from ..core.train.torch.network import to_onnx
from ..core.train.torch.training import distil, train
from .calibration import HeldOut, calibrated
from .lessons import INPUTS, examples
from .sources import AMERICAN, EUROPEAN, FOLDS, UNTUNED, Source, read_source

SEED = 0
STEPS = 1500  # of each network; more would fit the sets at hand, and no new region
AGREEMENTS = (0, 0, 0.15, 0.25)  # one for each teacher
EUROPE = (-32.0, 33.0, 45.0, 66.0)


def pretrain(sources: Sequence[Source], steps: int = STEPS) -> Model:
    """An uncalibrated LSTM over the pretrained classes, distilled from several.

    One network alone gets a rare crop right or wrong by the luck of its seed.
    """
    lessons: dict[str, Any] = {
        "inputs": INPUTS,
        "variation": Variation(),
        "steps": steps,
        "half_precision": True,
    }
    teachers = [
        train(examples(sources, seed), architecture="lstm", seed=seed, agreement=pull, **lessons)
        for seed, pull in enumerate(AGREEMENTS, SEED + 1)
    ]
    network = distil(teachers, examples(sources, SEED).curves, seed=SEED, **lessons)
    return Model(
        to_onnx(network, INPUTS, len(CLASSES)),
        INPUTS,
        CLASSES,
        tuple(GROUP_OF.values()),
        any_length=True,
        area=EUROPE,
        training={
            "method": "pretrained",
            "sets": {each.name: int(each.allowed.any(axis=1).sum()) for each in sources},
            "steps": steps,
            "seed": SEED,
        },
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folds", type=Path, default=FOLDS, help="folder for the left-out models")
    parser.add_argument("--output", type=Path, default=PRETRAINED)
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()
    options.folds.mkdir(parents=True, exist_ok=True)

    sources = {name: read_source(name) for name in EUROPEAN + AMERICAN}
    # A process holds about 2 GB.
    with ProcessPoolExecutor(min(CORES, 4), get_context("spawn")) as pool:
        whole = pool.submit(pretrain, [*sources.values()], options.steps)
        rests = [[sources[each] for each in sources if each != name] for name in sources]
        folds = {}
        for name, model in zip(
            sources, pool.map(pretrain, rests, repeat(options.steps)), strict=True
        ):
            print(f"Trained without {name}", flush=True)
            folds[name] = model
    held_out = {n: HeldOut.of(folds[n], sources[n]) for n in EUROPEAN if n != UNTUNED}
    for name, model in folds.items():
        others = [held_out[each] for each in held_out if each != name]
        calibrated(model, others).save(options.folds / f"without-{name}.onnx")

    model = calibrated(whole.result(), [*held_out.values()])
    model.save(options.output)
    print(f"{options.output}: temperature {model.temperature}, ok from {model.ok_threshold}")


if __name__ == "__main__":
    main()
