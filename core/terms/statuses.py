"""The statuses of a crop map and the verdicts of a check, with their colours and names."""

from .crops import Term

STATUSES = {
    "ok": Term("#3a9d5d", "Reliable", "Fiable"),
    "uncertain": Term("#e0a526", "Uncertain", "Incertaine"),
    "unfamiliar": Term("#8a6fb0", "Like nothing the model learnt", "Inconnue du modèle"),
    "mixed": Term("#e05ad0", "More than one crop", "Plusieurs cultures"),
    "too_small": Term("#d9d9d9", "Too small", "Trop petite"),
    "too_cloudy": Term("#c3d3e0", "Too cloudy", "Trop nuageuse"),
    "no_imagery": Term("#f2f2f2", "No imagery", "Sans image"),
    "bad_geometry": Term("#e6c8c8", "Bad geometry", "Géométrie invalide"),
}

UNCERTAIN = " (uncertain)"  # follows a crop's name in a legend
BY_GROUP = " (group)"  # follows a group that is reliable where its crop is not
INCOMPLETE = "Incomplete season: the images end on"  # is followed by a date

VERDICTS = {
    "red": Term("#d7191c", "Looks like another crop", "Ressemble à une autre culture"),
    "yellow": Term("#ffd23f", "Doubtful", "Douteuse"),
    "green": Term("#7cc79a", "Matches the declaration", "Conforme à la déclaration"),
    "none": Term("#d9d9d9", "Could not be checked", "Non vérifiable"),
}

UNSEEN = ("too_small", "too_cloudy", "no_imagery", "bad_geometry")
"""The statuses that say why a parcel has no observation."""
