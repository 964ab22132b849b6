"""Rebuild the pretrained model: `python -m parcelcrop.models.recipe`, or `make model`.

One network is trained with each set left out, and the shipped one on all of them. The first
calibrate the last, and stay in a folder for `python -m parcelcrop.models.validation`.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..core.learn.augment import Variation
from ..core.learn.classes import CLASSES, GROUP_OF
from ..core.learn.model import PRETRAINED, Model, save_model
from ..core.learn.network import to_onnx
from ..core.learn.training import train
from .calibration import HeldOut, calibrated
from .lessons import INPUTS, examples
from .sources import AMERICAN, EUROPEAN, FOLDS, UNTUNED, Source, read_source

SEED = 0
STEPS = 7000
EUROPE = (-32.0, 33.0, 45.0, 66.0)


def pretrain(sources: Sequence[Source], steps: int = STEPS) -> Model:
    """An uncalibrated LSTM over the pretrained classes."""
    pool = examples(sources, SEED)
    network = train(pool, INPUTS, "lstm", Variation(), steps, SEED, half_precision=True)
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
    folds = {}
    for name in sources:
        print(f"Training without {name}", flush=True)
        folds[name] = pretrain([sources[each] for each in sources if each != name], options.steps)
    held_out = {n: HeldOut.of(folds[n], sources[n]) for n in EUROPEAN if n != UNTUNED}
    for name, model in folds.items():
        others = [held_out[each] for each in held_out if each != name]
        save_model(calibrated(model, others), options.folds / f"without-{name}.onnx")

    print("Training on every set", flush=True)
    model = calibrated(pretrain([*sources.values()], options.steps), [*held_out.values()])
    save_model(model, options.output)
    print(f"{options.output}: temperature {model.temperature}, ok from {model.ok_threshold}")


if __name__ == "__main__":
    main()
