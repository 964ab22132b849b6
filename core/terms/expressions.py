"""Names and values in QGIS expressions and SQL, and the keys that mark our style rules."""

ROOT_KEY = "r"  # marks a style as ours

RULE_PREFIX = "r-"  # starts the key of each rule that we wrote


def field(name: str) -> str:
    """A field's or a table's name, for an expression or for SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A user's value for an expression, where it stays a value whatever it holds."""
    if isinstance(value, int | float):
        return str(value)
    return "'" + str(value).replace("\\", "\\\\").replace("'", "''") + "'"


CORRECTED = """coalesce(trim("crop_user"), '') <> ''"""
"""True for a parcel whose crop the user has set."""

FINAL_CROP_VALUE = f"""if({CORRECTED}, "crop_user", "crop")"""
"""QGIS evaluates this again whenever a parcel is edited, which keeps `crop_final` right."""


def shown_as(crop: object) -> str:
    """The filter of a crop's entry in the legend: it is reliable, or the user has set it."""
    value = literal(crop)
    return f"""if({CORRECTED}, "crop_user" = {value}, "crop" = {value} AND "status" = 'ok')"""
