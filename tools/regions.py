"""Write core/terms/regions.geojson from the Natural Earth outlines that QGIS ships.

python tools/regions.py .env/qgis-3.44/share/qgis/resources/data/world_map.gpkg
"""

import json
import sys
from pathlib import Path

import geopandas
import shapely

OUTPUT = Path(__file__).resolve().parents[1] / "core" / "terms" / "regions.geojson"
COUNTRIES = "AT BE CZ DE DK EE ES FI FR HR IE LT LV NL PT RO SE SI SK".split()  # noqa: SIM905
#: The provinces that have a register or a code list of their own.
PARTS = {
    "BE-VLG": [
        "East Flanders",
        "West Flanders",
        "Antwerp",
        "Limburg",
        "Flemish Brabant",
        "Brussels",
    ],
    "BE-WAL": ["Hainaut", "Namur", "Luxembourg", "Liege", "Walloon Brabant"],
    "DE-BB": ["Brandenburg", "Berlin"],
    "DE-BW": ["Baden-Württemberg"],
    "DE-NI": ["Niedersachsen", "Bremen"],
    "DE-NW": ["Nordrhein-Westfalen"],
}
TOLERANCE = 0.01  # degrees
BORDERLAND = 0.3  # degrees of the other countries that are kept, as the region "elsewhere"


def main(world: str) -> None:
    provinces = geopandas.read_file(world, layer="states_provinces")
    region = provinces["iso_a2"].where(provinces["iso_a2"].isin(COUNTRIES), "elsewhere")
    for part, names in PARTS.items():
        region[(provinces["iso_a2"] == part[:2]) & provinces["name"].isin(names)] = part
    shapes = provinces.geometry.make_valid()
    outlines = {
        name: shapes[region == name].union_all().simplify(TOLERANCE)
        for name in sorted(set(region) - {"elsewhere"})
    }
    near = shapely.union_all(list(outlines.values())).buffer(BORDERLAND, quad_segs=2).simplify(0.1)
    others = shapes[(region == "elsewhere") & shapes.intersects(near)].union_all()
    outlines["elsewhere"] = others.intersection(near).simplify(TOLERANCE)
    features = [
        {
            "type": "Feature",
            "properties": {"region": name},
            "geometry": shapely.geometry.mapping(shapely.set_precision(outline, TOLERANCE / 2)),
        }
        for name, outline in outlines.items()
    ]
    lines = ",\n".join(json.dumps(feature, separators=(",", ":")) for feature in features)
    head = (
        '{"type":"FeatureCollection","description":"Simplified from Natural Earth (public domain)"'
    )
    OUTPUT.write_text(f'{head},"features":[\n{lines}\n]}}\n')


if __name__ == "__main__":
    main(sys.argv[1])
