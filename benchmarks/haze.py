"""What the screening of hazy dates removes and keeps, on real scenes (needs PARCELCROP_DATA).

A dip is a date whose NDVI is more than 0.1 under the dates before and after it. A cut (mowing,
harvest or ploughing) is the first of three dates that are all more than 0.15 under the two dates
before them, in the unscreened series; it is kept if one of the three is.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from measure import WORK, measure, parcelcrop, print_table

SITES = {"be-flanders-2018": "parcels.gpkg", "fr-herault-2018": "parcels/france_data_2018.shp"}
SCREENS = {
    "SCL alone": ("--no-screen-haze",),
    "SCL and a 60 m margin": ("--no-screen-haze", "--cloud-buffer", "60"),
    "SCL and hazy dates (default)": (),
}


def ndvi(site: Path, options: tuple[str, ...]) -> pd.Series:
    output = WORK / "haze.parquet"
    inputs = "--scenes", site / "scenes", "--parcels", site / SITES[site.name]
    measure(parcelcrop("extract", *inputs, "--variables", "NDVI", "--output", output, *options))
    return pd.read_parquet(output).set_index(["parcel_id", "date"])["NDVI_median"].dropna()


def rows(site: Path) -> Iterator[list[object]]:
    series = {name: ndvi(site, options) for name, options in SCREENS.items()}
    plain = series["SCL alone"]
    at = plain.groupby("parcel_id").shift
    after = np.maximum.reduce([plain, at(-1), at(-2)])
    cuts = np.flatnonzero(np.minimum(at(1), at(2)) - after > 0.15)
    for name, values in series.items():
        near = values.groupby("parcel_id").shift
        dips = (np.minimum(near(1), near(-1)) - values > 0.1).sum()
        kept = plain.index.isin(values.index)
        seen = (kept[cuts] | kept[cuts + 1] | kept[cuts + 2]).sum()
        yield [site.name, name, len(values), dips, f"{seen} of {len(cuts)}", kept[cuts].sum()]


if __name__ == "__main__":
    if not os.environ.get("PARCELCROP_DATA"):
        sys.exit("Set PARCELCROP_DATA to the folder of reference data.")
    folder = Path(os.environ["PARCELCROP_DATA"], "imagery")
    print_table(
        ["Site", "Screening", "Observations", "Dips", "Cuts kept", "Kept on their first date"],
        (row for site in SITES for row in rows(folder / site)),
    )
