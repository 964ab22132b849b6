"""The countries and provinces that have a parcel register or a list of crop codes."""

import json
from functools import cache
from pathlib import Path

import shapely

#: How far a border or a coast may be from where the simplified outlines put it, in degrees.
TOLERANCE = 0.03


@cache
def outlines() -> dict[str, shapely.Geometry]:
    """Each region in longitude and latitude, by ISO code. "elsewhere" is the land around them."""
    path = Path(__file__).parents[1] / "terms" / "regions.geojson"
    found = {
        feature["properties"]["region"]: shapely.geometry.shape(feature["geometry"])
        for feature in json.loads(path.read_bytes())["features"]
    }
    shapely.prepare(list(found.values()))
    return found


def possible_regions(place: shapely.Geometry) -> set[str]:
    """The regions that a place may reach into. Near a border, these are both sides."""
    return {name for name, land in outlines().items() if shapely.dwithin(land, place, TOLERANCE)}


def certain_regions(place: shapely.Geometry) -> set[str]:
    """The regions that a place reaches into by more than their outlines can be wrong."""
    return {
        name
        for name, land in outlines().items()
        if land.intersects(place) and land.buffer(-TOLERANCE).intersects(place)
    }
