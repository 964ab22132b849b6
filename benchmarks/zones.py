"""How well `zones` draws the border between two real fields that are joined, and how fast it is.

The timed scenes are simulated patchwork, in which nearly every parcel has to be divided.
"""

import os
from pathlib import Path

import pandas as pd
import parcelcrop
import shapely
from landscape import parcels, season
from measure import WORK, measure, print_table
from measure import parcelcrop as command
from mixed import SETS, fields_and_pairs


def border_rows():
    """Each zone is given to the field that holds most of it. The rest of it is misplaced."""
    for name in SETS:
        folder = Path(os.environ["PARCELCROP_DATA"], "imagery", name)
        known = fields_and_pairs(folder)
        inputs = {"scenes": folder / "scenes", "parcels": known.drop(columns="smaller")}
        zones = parcelcrop.zones(**inputs, start="2018-04-01", end="2018-10-31")
        singles = zones.query("kind == 'single'").groupby("parcel_id")["n_zones"].first()
        pairs = zones.query("kind == 'pair' and n_zones > 1")
        smaller = known["smaller"].to_numpy()[pairs["parcel_id"]]
        inside = pd.Series(
            shapely.area(shapely.intersection(pairs.geometry.array, smaller)), pairs.index
        )
        right = pd.concat([inside, pairs.area - inside], axis=1).max(axis=1)
        right = (right / pairs["hectares"] / 1e4).groupby(pairs["parcel_id"]).sum()
        yield [
            name,
            f"{len(right)} of {(known['kind'] == 'pair').sum()}",
            f"{right.median():.0%}",
            f"{(singles == 1).sum()} of {singles.count()}",
        ]


def speed_rows():
    inputs = "--scenes", season(30, 2560, "cog"), "--parcels", parcels(10_000, 2560)
    timings = {
        job: measure(command(job, *inputs, "--output", WORK / f"{job}.gpkg"))
        for job in ("extract", "zones")
    }
    for job, timing in timings.items():
        yield [job, timing.wall, timing.cpu, timing.peak_mb, timing.wall / timings["extract"].wall]


if __name__ == "__main__":
    header = ["Set", "Pairs divided", "Median area on the right side", "Single fields left whole"]
    print_table(header, border_rows())
    header = ["10,000 parcels, 30 dates", "Wall (s)", "CPU (s)", "Peak (MB)", "Time over extract"]
    print_table(header, speed_rows())
