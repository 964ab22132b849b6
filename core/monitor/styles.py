"""How the layers of the monitoring jobs look in QGIS."""

from ..files.styles import Rule, qml
from .lag import NOTABLE_DIFFERENCE, NOTABLE_LAG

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
_OUTLOOK_ALIASES = {
    "lag_days": "Days behind the neighbours",
    "NDVI_diff": "NDVI above the neighbours",
    "NDVI_now": "Latest NDVI",
    "date_now": "Date of the latest NDVI",
    "NDVI_next": "Forecast NDVI",
    "NDVI_low": "Low end of the 80% range",
    "NDVI_high": "High end of the 80% range",
    "date_next": "Date of the forecast",
    "method": "Forecasting method",
}
_ZONE_ALIASES = {
    "zone": "Zone, from the most vigorous",
    "n_zones": "Zones in the field",
    "NDVI_mean": "Mean NDVI",
    "NDVI_diff": "NDVI above the field's mean",
    "area_ha": "Area (ha)",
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


def outlook_style() -> str:
    """Late fields in warm colours and early ones in blues. Those without a lag stay pale."""
    lag, unknown = '"lag_days"', '"lag_days" IS NULL AND'
    week, fortnight = NOTABLE_LAG, 2 * NOTABLE_LAG
    weak = f'"NDVI_diff" <= -{NOTABLE_DIFFERENCE}'
    rules = [
        Rule("Two weeks or more behind", f"{lag} >= {fortnight}", "#d7301f"),
        Rule("A week behind", f"{lag} >= {week} AND {lag} < {fortnight}", "#fdae61"),
        Rule("In step with its neighbours", f"abs({lag}) < {week}", "#cfe8c4"),
        Rule("A week ahead", f"{lag} <= -{week} AND {lag} > -{fortnight}", "#8fc3e3"),
        Rule("Two weeks or more ahead", f"{lag} <= -{fortnight}", "#2c7bb6"),
        Rule("Lag unknown, but less green than its neighbours", f"{unknown} {weak}", "#b58fc9"),
        Rule(
            "Lag unknown",
            f"""{unknown} "status" = 'ok' AND NOT coalesce({weak}, false)""",
            "#dedede",
        ),
        _rule("No recent clear image", "ELSE", _NO_RESULT),
    ]
    return qml(rules, _SHARED_ALIASES | _OUTLOOK_ALIASES)


def zones_style() -> str:
    """From green for a field's most vigorous zone to brown for its weakest."""
    between = '"zone" > 1 AND "zone" < "n_zones" AND 2 * "zone" - 1'
    rules = [
        Rule("Highest vigour in its field", '"zone" = 1 AND "n_zones" > 1', "#1a7d4b"),
        Rule("Higher vigour", f'{between} < "n_zones"', "#8cc98a"),
        Rule("Medium vigour", f'{between} = "n_zones"', "#f3ec9c"),
        Rule("Lower vigour", f'{between} > "n_zones"', "#e8b865"),
        Rule("Lowest vigour in its field", '"zone" = "n_zones" AND "n_zones" > 1', "#c0712c"),
        Rule("One zone", '"n_zones" = 1', "#dde3dc"),
        _rule("No zones: see the status", "ELSE", _NO_RESULT),
    ]
    return qml(rules, _SHARED_ALIASES | _ZONE_ALIASES)
