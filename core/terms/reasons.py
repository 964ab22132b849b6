"""The sentences of `check`'s field `reason`. Standard library only: QGIS translates them."""

_DIFFERS = "Declared {declared}, looks like {seen}"

REASONS = {
    # green
    "match": "Looks like {declared}.",
    "group_match": "Looks like {declared}, by its group.",
    # red
    "differs": _DIFFERS + ".",
    # yellow
    "close": "Declared {declared}, which is the likeliest crop, but only just.",
    "unlike": "Declared {declared}, but looks like none of the crops declared here.",
    "group": _DIFFERS + ", but only its group can be checked.",
    "few": _DIFFERS + ", but too few parcels here show what the declared crop looks like.",
    "small": _DIFFERS + ", but the parcel has under 10 pixels.",
    "narrow": _DIFFERS + ", but the parcel is so narrow that its neighbours show in it.",
    "season": _DIFFERS + ", but the season is too short to tell them apart.",
    "alike": _DIFFERS + ", but the two are hard to tell apart.",
    "label": _DIFFERS + ", but so do most parcels with this label, which may mean something else.",
    "weak": _DIFFERS + ", but the evidence is weak.",
    # none
    "blank": "No crop is declared.",
    "varied": "Not checked: {declared} has no look of its own.",
    "rare": "Not checked: the model does not know {declared}, and too few parcels here declare it.",
    "unseen": "Not checked: the images do not cover enough of the season.",
    "too_small": "Not checked: too small.",
    "too_cloudy": "Not checked: too cloudy.",
    "no_imagery": "Not checked: no imagery.",
    "bad_geometry": "Not checked: bad geometry.",
}
