from dataclasses import dataclass
from pathlib import Path

from .options import Group, Job, Kind, option


@dataclass(frozen=True, kw_only=True)
class Sample(Job):
    """Write a small simulated season to try things on.

    You get a folder of scenes, some of them cloudy, and parcels whose field 'declared' holds the
    crop that was simulated. The field 'claimed' is the same but for five false claims, for
    checking declarations. Nothing is downloaded, and results on the sample say nothing about
    accuracy on real fields.
    """

    title = "Make a sample season"
    group = Group.START
    results = {
        "SCENES": (Kind.FOLDER_OUTPUT, "Simulated scenes"),
        "PARCELS": (Kind.LAYER_OUTPUT, "Simulated parcels"),
    }

    output: Path = option(
        Kind.FOLDER_OUTPUT, "Sample folder", "It gets the folder scenes and the file parcels.gpkg."
    )
