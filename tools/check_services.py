"""`make test-live`: check each real service, with a few hundred metres of farmland.

It needs the internet, so neither the tests nor CI run it. Name services to check only those.
"""

import datetime
import logging
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import geopandas
import parcelcrop
import shapely

#: The south-west corner of some farmland, in longitude and latitude.
PLACES = {
    "france": (1.70, 48.20),
    "netherlands": (5.60, 52.50),
    "flanders": (5.15, 50.77),
    "denmark": (11.40, 54.75),
    "austria": (16.68, 48.22),
    "spain": (-4.80, 42.10),
}
SOURCES = ("earth-search", "planetary-computer", "copernicus", "google", "radar")


def check_register(name: str) -> str:
    west, south = PLACES[name]
    area, year = (west, south, west + 0.01, south + 0.01), datetime.date.today().year
    found = parcelcrop.register(area=area, season=year, register=name)
    return f"{len(found)} parcels, year {found['reg_year'].iloc[0]}, fields {', '.join(found)}"


def check_source(name: str) -> str:
    west, south = PLACES["spain"]
    field = geopandas.GeoDataFrame(
        geometry=[shapely.box(west, south, west + 0.002, south + 0.002)], crs=4326
    )
    options = (
        {"source": "planetary-computer", "radar": True} if name == "radar" else {"source": name}
    )
    period = {"start": "2023-07-10", "end": "2023-07-20", "variables": "NDVI"}
    with tempfile.TemporaryDirectory() as folder:
        parcelcrop.download(parcels=field, output=folder, **period, **options)
        variable = "VV" if name == "radar" else "NDVI"
        series = parcelcrop.extract(scenes=folder, parcels=field, variables=variable, cache=False)
    values = series.filter(regex=f"^{variable}").iloc[:, 0].dropna()
    if values.empty:
        raise ValueError("the scenes arrived, but gave no value")
    # Every source has the same dates, so a difference in NDVI shows a wrong offset.
    return f"{len(values)} dates, median {variable} {values.median():.2f}"


def outcome(name: str) -> tuple[bool, str]:
    logging.getLogger("parcelcrop").setLevel(logging.ERROR)
    if name == "copernicus" and not os.environ.get("CDSE_S3_ACCESS_KEY"):
        return True, "skipped: set CDSE_S3_ACCESS_KEY and CDSE_S3_SECRET_KEY"
    start = time.monotonic()
    try:
        found = check_register(name) if name in PLACES else check_source(name)
    except (parcelcrop.ParcelCropError, ValueError) as error:
        return False, f"FAILED: {error}"
    return True, f"ok in {time.monotonic() - start:.0f} s: {found}"


if __name__ == "__main__":
    names, all_work = sys.argv[1:] or [*PLACES, *SOURCES], True
    with ProcessPoolExecutor(4) as pool:
        for name, (works, text) in zip(names, pool.map(outcome, names), strict=True):
            print(f"{name:20}{text}", flush=True)
            all_work &= works
    sys.exit(not all_work)
