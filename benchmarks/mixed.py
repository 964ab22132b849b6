"""How often two real fields that are joined into one parcel are found to be `mixed`.

Neighbours with different declared crops are joined, with the track or hedge between them. The
smaller makes up at least a quarter of the pair, for which the larger is cut down where needed.
"""

import os
import re
from itertools import combinations
from pathlib import Path

import geopandas as gpd
import parcelcrop
import shapely

#: Each set's parcels, its field of crops, and the declarations that name no crop.
SETS = {
    "fr-herault-2018": ("parcels/france_data_2018.shp", "EC_hcat_n", "not_known|unmaintained"),
    "be-flanders-2018": ("parcels.gpkg", "crop", "other"),
}
MAX_APART = 20  # metres
MIN_HECTARES = 0.5


def joined(small, large):
    for reach in range(400, 0, -10):
        near = large.intersection(small.buffer(reach))
        if near.area <= 3 * small.area:
            break
    return shapely.union(small, near).buffer(MAX_APART / 2 + 1).buffer(-MAX_APART / 2 - 1)


def fields_and_pairs(folder):
    path, field, vague = SETS[folder.name]
    fields = gpd.read_file(folder / path)
    crops = fields[field].replace(".*(wheat|cereals)", "cereal", regex=True)
    rows = [
        ("single", crop, None, shape) for crop, shape in zip(crops, fields.geometry, strict=True)
    ]
    named = sorted((row for row in rows if not re.search(vague, row[1])), key=lambda r: r[3].area)
    for (_, one, _, small), (_, other, _, large) in combinations(named, 2):
        if one != other and small.distance(large) <= MAX_APART:
            rows.append(("pair", " + ".join(sorted([one, other])), small, joined(small, large)))
    parcels = gpd.GeoDataFrame(
        rows, columns=["kind", "crops", "smaller", "geometry"], crs=fields.crs
    )
    return parcels.assign(parcel_id=range(len(parcels)), hectares=parcels.area / 1e4)


def main():
    for name in SETS:
        folder = Path(os.environ["PARCELCROP_DATA"], "imagery", name)
        parcels = fields_and_pairs(folder)
        series = parcelcrop.extract(
            scenes=folder / "scenes", parcels=parcels.drop(columns="smaller")
        )
        parcels["mixed"] = (
            series.groupby("parcel_id")["mixed"].first().str.contains("2018", na=False)
        )
        print(f"\n{name}: parcels found mixed, of all")
        large = parcels[parcels["hectares"] >= MIN_HECTARES]
        for title, some in (("any size", parcels), (f"from {MIN_HECTARES} ha", large)):
            print(title, some.groupby("kind")["mixed"].agg(["sum", "size"]), sep="\n")
        print(large.query("kind == 'pair'").groupby("crops")["mixed"].agg(["sum", "size"]))


if __name__ == "__main__":
    main()
