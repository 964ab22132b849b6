"""Rebuild the pretrained model: `python -m parcelcrop.models.recipe`, or `make model`.

One network is trained without each fold of sets, and the shipped one on all of them. The first
calibrate the last, and stay in a folder for `python -m parcelcrop.models.validation`. The tests
use a copy of the one without Tarn, as tests/learn/held_out.onnx.
"""

import argparse
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch

from ..core.constants import CORES
from ..core.learn.model import PRETRAINED, Model
from ..core.learn.validity import Validity
from ..core.terms.crops import CLASSES, GROUP_OF, NOT_FARMLAND
from ..core.train.torch.augment import Variation
from ..core.train.torch.network import to_onnx
from ..core.train.torch.training import distil, train
from .calibration import HeldOut, calibrated
from .pool import INPUTS, examples
from .sources import AMERICAN, EUROPEAN, FOLDS, LEFT_OUT, MAIN, UNTUNED, Source, read_source

SEED = 0
STEPS = 1500  # of each network; more would fit the sets at hand, and no new region
AGREEMENTS = (0, 0, 0.15, 0.25)  # one for each teacher
#: Factors on the trained network's odds, chosen on the left-out sets. Where it is in doubt, they
#: give back to the main crops the parcels that the rare ones would take.
ODDS = {"grassland": 1.5, "winter_barley": 1.25, "maize": 1.1, "orchard": 0.75}
EUROPE = (-32.0, 33.0, 45.0, 66.0)
#: The area is temperate Europe: no set comes from the east or the far north. In the south, orchards
#: and vines among grass pass for pasture up to 0.98. Few sets teach the rare crops, so those that
#: are left out cannot show how far their confidence holds.
VALIDATED = Validity(
    area=(-11.0, 45.0, 25.0, 60.0),
    threshold_elsewhere=0.85,
    stricter={crop: [0.9, 0.95] for crop in CLASSES if crop not in (*MAIN, NOT_FARMLAND)}
    | {"grassland": [0.83, 0.98]},
)


def pretrain(sources: Sequence[Source], steps: int = STEPS) -> Model:
    """An uncalibrated LSTM over the pretrained classes, distilled from several.

    One network alone gets a rare crop right or wrong by the luck of its seed.
    """
    settings: dict[str, Any] = {
        "inputs": INPUTS,
        "variation": Variation(),
        "steps": steps,
    }
    teachers = [
        train(examples(sources, seed), architecture="lstm", seed=seed, agreement=pull, **settings)
        for seed, pull in enumerate(AGREEMENTS, SEED + 1)
    ]
    pool = examples(sources, SEED)
    network = distil(teachers, pool.curves, seed=SEED, **settings)
    network.head.bias.data[: len(CLASSES)] += torch.tensor([ODDS.get(c, 1) for c in CLASSES]).log()
    # A fold without the American sets has no rice, and nothing would hold that output down.
    network.head.bias.data[~pool.allowed.any(axis=0)] = -30
    return Model(
        to_onnx(network, INPUTS, len(CLASSES)),
        INPUTS,
        CLASSES,
        tuple(GROUP_OF.values()),
        any_length=True,
        area=EUROPE,
        validity=VALIDATED,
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
        rests = [[sources[each] for each in sources if each not in fold] for fold in LEFT_OUT]
        folds: dict[str, Model] = {}
        for fold, model in zip(
            LEFT_OUT, pool.map(pretrain, rests, repeat(options.steps)), strict=True
        ):
            print(f"Trained without {' and '.join(fold)}", flush=True)
            folds |= dict.fromkeys(fold, model)
    held_out = {n: HeldOut.of(folds[n], sources[n]) for n in EUROPEAN if n != UNTUNED}
    for name, model in folds.items():
        others = [held_out[each] for each in held_out if each != name]
        calibrated(model, others).save(options.folds / f"without-{name}.onnx")

    model = calibrated(whole.result(), [*held_out.values()])
    model.save(options.output)
    print(f"{options.output}: temperature {model.temperature}, ok from {model.ok_threshold}")


if __name__ == "__main__":
    main()
