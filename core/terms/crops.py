"""The crops of the pretrained model: their groups, map colours and names.

Standard library only, because the QGIS side reads it too.
"""

from typing import NamedTuple

#: A class, in the type that its field has.
Label = str | int | float | bool


class Term(NamedTuple):
    """How a crop, a group, a status or a verdict is shown."""

    colour: str
    english: str
    french: str


NOT_FARMLAND = "not_farmland"  # woods, buildings and water

#: The group of each pretrained class, in the order of the model's outputs.
GROUP_OF = {
    "grassland": "grass",
    "winter_wheat": "winter_cereal",
    "winter_barley": "winter_cereal",
    "spring_cereal": "spring_crop",
    "pulses": "spring_crop",
    "rapeseed": "winter_oilseed",
    "maize": "summer_crop",
    "sunflower": "summer_crop",
    "soybean": "summer_crop",
    "potato": "summer_crop",
    "sugar_beet": "summer_crop",
    "rice": "summer_crop",
    "vineyard": "permanent_crop",
    "orchard": "permanent_crop",
    "other": "other",
    "not_farmland": "not_farmland",
}
CLASSES = tuple(GROUP_OF)
GROUPS = tuple(dict.fromkeys(GROUP_OF.values()))

#: Classes, then groups.
CROPS = {
    "grassland": Term("#7fbf5f", "Grassland", "Prairie"),
    "winter_wheat": Term("#d9a441", "Winter wheat", "Blé d'hiver"),
    "winter_barley": Term("#a8682a", "Winter barley", "Orge d'hiver"),
    "spring_cereal": Term("#d2c47e", "Spring cereal", "Céréale de printemps"),
    "pulses": Term("#4fb8a5", "Pulses", "Protéagineux"),
    "rapeseed": Term("#f5ea2a", "Rapeseed", "Colza"),
    "maize": Term("#f07f1a", "Maize", "Maïs"),
    "sunflower": Term("#c8401e", "Sunflower", "Tournesol"),
    "soybean": Term("#8a9420", "Soybean", "Soja"),
    "potato": Term("#64432e", "Potato", "Pomme de terre"),
    "sugar_beet": Term("#d9669c", "Sugar beet", "Betterave"),
    "rice": Term("#4f9bd9", "Rice", "Riz"),
    "vineyard": Term("#7b3a96", "Vineyard", "Vigne"),
    "orchard": Term("#1f6b3c", "Orchard", "Verger"),
    "other": Term("#7f8c99", "Other crop or cover", "Autre culture ou couvert"),
    "not_farmland": Term("#3d4450", "Not farmland", "Non agricole"),
    "grass": Term("#7fbf5f", "Grass", "Herbe"),
    "winter_cereal": Term("#c28736", "Winter cereal", "Céréale d'hiver"),
    "spring_crop": Term("#a3cfa3", "Spring crop", "Culture de printemps"),
    "winter_oilseed": Term("#f5ea2a", "Winter oilseed", "Oléagineux d'hiver"),
    "summer_crop": Term("#e8642c", "Summer crop", "Culture d'été"),
    "permanent_crop": Term("#55527d", "Permanent crop", "Culture permanente"),
}


def crop_name(crop: object, language: str = "en") -> str:
    """The readable name of a pretrained class or group; a user's own label is left as it is."""
    term = CROPS.get(str(crop))
    if term is None:
        return str(crop)
    return term.french if language.startswith("fr") else term.english
