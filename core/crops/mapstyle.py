"""How the crop map and the checked map look in QGIS."""

import colorsys
from collections import Counter
from collections.abc import Collection, Sequence

import pandas as pd

from ..files.styles import Rule, hex_colour, qml
from ..terms.crops import CROPS, Label, crop_name
from ..terms.expressions import literal
from ..terms.statuses import STATUSES, UNCERTAIN, UNSEEN, VERDICTS
from .legends import meanings

ALIASES = {
    "parcel_id": "Parcel id",
    "crop": "Predicted crop",
    "confidence": "Confidence",
    "crop_2": "Second choice",
    "conf_2": "Confidence of second choice",
    "crop_group": "Predicted group",
    "status": "Status",
    "n_obs": "Observations",
    "pixels": "Pixels",
    "trained": "Used for training",
    "crop_cv": "Crop when held out of training",
    "declared": "Declared crop",
    "verdict": "Verdict",
    "doubt": "Doubt",
    "reason": "Reason",
    "reason_code": "Reason code",
    "crop_user": "Corrected crop",
    "decl_name": "Declared crop",
    "decl_nom": "Culture déclarée",
    "decl_crop": "Declared class",
    "decl_group": "Declared group",
    "area_ha": "Hectares",
    "repaired": "Outline repaired",
}
_CORRECTED = """coalesce(trim("crop_user"), '') <> ''"""
_BY_HAND = ("#0033cc", 0.7)  # outline and its width
_GOLDEN = 0.381966  # of the colour wheel, which keeps any number of hues apart
_SHADES = (0, -0.3, 0.35, -0.55)


def colours(classes: Sequence[Label]) -> dict[Label, str]:
    """A colour for each class: that of its crop where it can be told, else one of its own."""
    found, used = {}, Counter[str]()
    natural = {
        label: CROPS.get(meaning.crop or meaning.group or "") if meaning else None
        for label, meaning in zip(classes, meanings(classes), strict=True)
    }
    for label in sorted(classes, key=lambda label: label not in CROPS):
        term = natural[label]
        if term and used[term.colour] < len(_SHADES):
            found[label] = _shade(term.colour, _SHADES[used[term.colour]])
            used[term.colour] += 1
        else:
            hue, light = (0.58 + used[""] * _GOLDEN) % 1, (0.5, 0.66, 0.36)[used[""] % 3]
            found[label] = hex_colour(colorsys.hls_to_rgb(hue, light, 0.6))
            used[""] += 1
    return {label: found[label] for label in classes}


def class_names(classes: Sequence[Label]) -> dict[Label, str]:
    """Each class as a legend shows it: a code is followed by what it stands for."""
    names = {}
    for label, meaning in zip(classes, meanings(classes), strict=True):
        coded = meaning and meaning.name and (len(str(label)) == 3 or str(label)[0].isdigit())
        names[label] = f"{label} ({meaning.name})" if meaning and coded else crop_name(label)
    return names


def crop_style(classes: Sequence[Label], fields: pd.DataFrame) -> str:
    """QML in which only `ok` and corrected parcels have their crop's full colour.

    The legend lists the crops and the statuses that the `fields` of the map hold.
    """
    colour, name = colours(classes), class_names(classes)

    def having(status: str) -> str:
        return f""""status" = '{status}' AND NOT ({_CORRECTED})"""

    def crops(status: str) -> dict[Label, str]:
        """The filter of each crop that some parcel has with this status."""
        held = set(fields["crop"][fields["status"] == status].unique())
        return {
            label: f""""crop" = {literal(label)} AND {having(status)}"""
            for label in classes
            if label in held
        }

    rules = [Rule(name[label], test, colour[label]) for label, test in crops("ok").items()]
    rules += [
        Rule(name[label] + UNCERTAIN, test, _shade(colour[label], 0.65), hatch="#6b6b6b")
        for label, test in crops("uncertain").items()
    ]
    held = set(fields["status"].unique())
    if "unfamiliar" in held:
        unfamiliar = STATUSES["unfamiliar"].english
        rules.append(Rule(unfamiliar, having("unfamiliar"), "#5f5f5f", hatch="#ffffff"))
    rules += [
        Rule(STATUSES[status].english, having(status), STATUSES[status].colour, "#8c8c8c")
        for status in UNSEEN
        if status in held
    ]
    cases = (f"""WHEN "crop_user" = {literal(label)} THEN '{colour[label]}'""" for label in classes)
    chosen = f"CASE {' '.join(cases)} ELSE '#ffffff' END"
    rules.append(Rule("Set by you", _CORRECTED, "#ffffff", *_BY_HAND, fill_by=chosen))
    # A saved project keeps this legend, while the file may be classified again.
    return qml([*rules, Rule("Anything else", "ELSE", "#ffffff")], ALIASES)


def verdict_style() -> str:
    """Traffic lights. Red is also outlined and hatched, for those who confuse it with green."""
    rules = [
        Rule(term.english, f""""verdict" = '{verdict}'""", term.colour)
        for verdict, term in VERDICTS.items()
    ]
    rules[0] = Rule(rules[0].label, rules[0].filter, rules[0].fill, "#5c0000", 0.5, "#5c0000")
    rules.append(Rule("Reviewed by you", _CORRECTED, "#00ffffff", *_BY_HAND))
    return qml(rules, ALIASES)


def declared_style(crops: Collection[str]) -> str:
    """A register in the colours of its declared crops, or else groups."""
    value = 'coalesce("decl_crop", "decl_group")'
    rules = [
        Rule(term.english, f"{value} = {literal(crop)}", term.colour)
        for crop, term in CROPS.items()
        if crop in crops
    ]
    return qml([*rules, Rule("Anything else", "ELSE", "#e6e6e6")], ALIASES)


def _shade(colour: str, lighter: float) -> str:
    """Towards white (up to 1) or black (down to -1)."""
    parts = [part / 255 for part in bytes.fromhex(colour[1:])]
    return hex_colour([part + lighter * (1 - part if lighter > 0 else part) for part in parts])
