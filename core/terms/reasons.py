"""Why `check` gave a verdict: the sentence of the field `reason`, by the field `reason_code`.

The arguments `declared` and `seen` are the parcel's fields `decl_as` and `crop`. This module uses
the standard library only, because QGIS imports it to translate the sentences.
"""

_DIFFERS = "Declared {declared}, looks like {seen}"

REASONS = {
    # green
    "match": "Looks like {declared}.",
    "group_match": "Looks like {declared}, but only its group was checked.",
    # red
    "other_crop": _DIFFERS + ".",
    "crop_on_fallow": _DIFFERS + ", which does not grow on fallow land.",
    # yellow
    "mixed": "Declared {declared}, but the parcel seems to hold more than one crop.",
    "not_farmland": "Declared {declared}, but it may be woods, buildings or water.",
    "weak_match": "Declared {declared}, which is the likeliest crop, but under 50% likely.",
    "no_match": "Declared {declared}, but looks like none of the crops declared here.",
    "group_only": _DIFFERS + ", but only its group can be checked.",
    "few_examples": _DIFFERS + ", but too few parcels here show what the declared crop looks like.",
    "few_pixels": _DIFFERS + ", but the parcel has under 10 pixels.",
    "narrow": _DIFFERS + ", but the parcel is so narrow that its pixels include its neighbours.",
    "short_season": _DIFFERS + ", but the season is too short to tell them apart.",
    "similar_crops": _DIFFERS + ", but the two are hard to tell apart.",
    "suspect_label": _DIFFERS
    + ", but so do most parcels with this label, which may mean something else.",
    "weak_evidence": _DIFFERS + ", but the evidence is weak.",
    # none
    "not_declared": "No crop is declared.",
    "fallow": "Not checked: {declared} is fallow, and no sown crop is evident on it.",
    "land_use": "Not checked: {declared} is a land use that cannot be checked from images.",
    "unknown_crop": (
        "Not checked: the model does not know {declared}, and too few parcels here declare it."
    ),
    "season_not_covered": "Not checked: the images do not cover enough of the season.",
    "too_small": "Not checked: too small.",
    "too_cloudy": "Not checked: too cloudy.",
    "no_imagery": "Not checked: no imagery.",
    "bad_geometry": "Not checked: bad geometry.",
}
