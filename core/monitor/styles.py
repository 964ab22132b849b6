"""How the layers of the monitoring jobs look in QGIS."""

from ..files.styles import Rule, qml

_NO_RESULT = {"fill": "#f0f0f0", "hatch": "#b0b0b0"}
_ALARM = {"fill": "#d7191c", "outline": "#5c0000", "width": 0.5, "hatch": "#5c0000"}
_SHARED_ALIASES = {
    "parcel_id": "Parcel id",
    "crop_used": "Crop",
    "crop_from": "Source of the crop",
    "status": "Status",
    "n_obs": "Observations",
}
_EVENT_ALIASES = {
    "land_use": "Land use",
    "mowing": "Mowing",
    "n_cuts": "Number of cuts",
    "first_cut": "First cut",
    "last_cut": "Last cut",
    "cut_dates": "Dates of the cuts",
    "cut_spans": "Images before and after each cut",
    "in_period": "Mowing in the period",
    "emergence": "Emergence",
    "harvest": "Harvest",
    "winter": "Soil cover in winter",
}


def _rule(label: str, filter: str, look: dict) -> Rule:
    return Rule(label, filter, **look)


def events_style(has_period: bool) -> str:
    """Grassland in greens by its number of cuts, or by the period; arable land in browns."""
    field = '"in_period"' if has_period else '"mowing"'
    if has_period:  # A period can be a duty to mow or a ban, so neither answer is red.
        grass = [
            Rule("Mown in the period", f"{field} = 'mown'", "#1b7837"),
            Rule("Not mown in the period", f"{field} = 'not_mown'", "#9970ab"),
        ]
    else:
        grass = [
            Rule("Mown once", '"n_cuts" = 1', "#b8e0a8"),
            Rule("Mown twice", '"n_cuts" = 2', "#5fb56a"),
            Rule("Mown three times or more", '"n_cuts" >= 3', "#14632e"),
            _rule("Not mown", f"{field} = 'not_mown'", _ALARM),
        ]
    arable = """"land_use" = 'arable' AND "harvest" IS"""
    rules = [
        *grass,
        Rule("Mowing unclear", f"{field} = 'unclear'", "#ffd23f"),
        Rule("Mowing not observed", f"{field} = 'not_observed'", "#c3d3e0", hatch="#7d93a6"),
        Rule("Arable, harvested", f"{arable} NOT NULL", "#c9a26b"),
        Rule("Arable, no harvest seen", f"{arable} NULL", "#efe2c8"),
        Rule("Other land use", """"land_use" = 'other'""", "#d9d9d9"),
        _rule("Too few observations", "ELSE", _NO_RESULT),
    ]
    return qml(rules, _SHARED_ALIASES | _EVENT_ALIASES)
