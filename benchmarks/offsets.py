"""Which signs help to find the reflectance offset from pixels (needs PARCELCROP_DATA).

The real scenes date from 2017 and 2018, so they have no offset and the truth is known. Each trial
draws some dates, bands and a crop of one site, stores them in one of the ways in `KINDS`, and asks
`radiometry.settle` about them. The trials are then repeated with one sign turned off at a time.

A trial is wrong if a scene with clear pixels gets a wrong offset or scale, and refused if the run
would stop or leave such a scene out. Give a number as the argument to draw other trials.
"""

import os
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measure import print_table
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.imagery import clouds, radiometry
from parcelcrop.core.imagery.catalog import find_scenes
from parcelcrop.core.imagery.layouts import OFFSET, Product
from parcelcrop.core.imagery.radiometry import Candidate, Sign
from parcelcrop.core.imagery.rasters import Reader
from parcelcrop.core.imagery.scene import Scene
from parcelcrop.core.jobs.imagery import CloudMasking, Imagery

SITES = ("be-flanders-2018", "fr-herault-2018")
TRIALS = 500  # of each kind
DATES = (1, 2, 4, 8, 24)
SIDES = (8, 24, 64, 512)  # of the crop, in pixels
BANDS = (("B02", "B04", "B08"), ("B04", "B08"), ("B02", "B03", "B04"))
#: The share of scenes that get the offset, the offset that the metadata claims, and the scale.
KINDS = {
    "No offset": (0, None, 1),
    "Offset": (1, None, 1),
    "Mixed": (0.5, None, 1),
    "Falsely declared": (0, OFFSET, 1),
    "Mixed, all declared": (0.5, OFFSET, 1),
    "Scaled by 65535": (0, None, 6.5535),
}
ABLATIONS = {"All signs": {}} | {
    f"Without {sign.name}": {sign: Sign.INCONCLUSIVE}
    for sign in Sign
    if sign is not Sign.INCONCLUSIVE
}

Pixels = dict[str, np.ndarray]


@dataclass
class Look:
    """One scene of a trial, with the truth and the sign that its pixels give."""

    scene: Scene
    true_offset: int
    has_clear_pixels: bool
    sign: Sign


def read_site(folder: Path) -> list[tuple[Scene, Pixels]]:
    site = []
    for scene in find_scenes(Imagery(folder), Feedback()):
        grid = scene.grid
        with Reader() as reader:
            pixels = {
                name: reader.read(scene.bands[name], grid, grid.window)
                for name in set().union(*BANDS)
            }
            pixels["SCL"] = clouds.classes(scene, reader, grid, grid.window)
            pixels["state"] = clouds.pixel_states(scene, reader, grid, grid.window, CloudMasking())
        if pixels["B04"].any():
            site.append((scene, pixels))
    return site


def draw(
    site: list[tuple[Scene, Pixels]], share: float, scale: float, rng: np.random.Generator
) -> list[Look]:
    count, side = min(rng.choice(DATES), len(site)), rng.choice(SIDES)
    bands, masked = BANDS[rng.integers(len(BANDS))], rng.random() < 0.5
    years = rng.choice([0, 6])  # before or after January 2022, where fewer votes are needed
    if rng.random() < 0.5:
        dates = rng.choice(len(site), count, replace=False)
    else:
        dates = rng.integers(len(site) - count + 1) + np.arange(count)
    corner = [rng.integers(max(size - side, 0) + 1) for size in site[0][1]["B04"].shape]
    crop = tuple(slice(start, start + side) for start in corner)
    looks = []
    for scene, pixels in (site[n] for n in dates):
        offset = OFFSET if rng.random() < share else 0
        stored = {
            name: np.clip(pixels[name][crop] * float(scale) - offset, 0, 65_535).astype(np.uint16)
            * (pixels[name][crop] > 0)
            for name in bands
        }
        scene = replace(
            scene,
            name="scene",
            date=scene.date.replace(year=scene.date.year + years),
            bands={name: replace(scene.bands[name], scale=1.0, offset=0.0) for name in bands},
        )
        sample = stored, pixels["SCL"][crop] if masked else None
        with patch.object(radiometry, "_sample", lambda scene, names, sample=sample: sample):
            sign = radiometry._sign(Candidate(scene, Product()))
        looks.append(Look(scene, offset, (pixels["state"][crop] == clouds.CLEAR).any(), sign))
    return looks


def outcome(looks: list[Look], declared: int | None, scale: float, changes: dict) -> str:
    candidates = [Candidate(look.scene, Product(offset=declared)) for look in looks]
    signs = {look.scene.date: changes.get(look.sign, look.sign) for look in looks}
    with patch.object(radiometry, "_sign", lambda candidate: signs[candidate.scene.date]):
        radiometry.settle(candidates, Imagery())
    if any(candidate.doubt for candidate in candidates):
        return "refused"
    for look, candidate in zip(looks, candidates, strict=True):
        is_right = scale == 1 and candidate.scene.offset == look.true_offset
        if look.has_clear_pixels and not (is_right or candidate.problem):
            return "wrong"
    lost = (c.problem and look.has_clear_pixels for look, c in zip(looks, candidates, strict=True))
    return "refused" if any(lost) else "right"


def main(folder: Path, seed: int) -> None:
    rng = np.random.default_rng(seed)
    sites = [read_site(folder / name / "scenes") for name in SITES]
    trials = {
        kind: [draw(sites[n % len(sites)], share, scale, rng) for n in range(TRIALS)]
        for kind, (share, _, scale) in KINDS.items()
    }

    def row(changes: dict) -> list[str]:
        counts = [
            Counter(outcome(looks, declared, scale, changes) for looks in trials[kind])
            for kind, (_, declared, scale) in KINDS.items()
        ]
        return [f"{count['wrong']} / {count['refused']}" for count in counts]

    print_table(
        [f"Wrong / refused of {TRIALS}", *KINDS],
        ([name, *row(changes)] for name, changes in ABLATIONS.items()),
    )


if __name__ == "__main__":
    if not os.environ.get("PARCELCROP_DATA"):
        sys.exit("Set PARCELCROP_DATA to the folder of reference data.")
    main(Path(os.environ["PARCELCROP_DATA"], "imagery"), int(sys.argv[1]) if sys.argv[1:] else 0)
