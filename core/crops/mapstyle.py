"""How the crop map and the checked map look in QGIS."""

import colorsys
from collections import Counter
from collections.abc import Collection, Sequence

import pandas as pd

from ..files.styles import Rule, hex_colour, qml
from ..terms.crops import CROPS, Label, crop_name
from ..terms.expressions import CORRECTED, FINAL_CROP_VALUE, literal, shown_as
from ..terms.fields import CORRECTION, FINAL_CROP
from ..terms.language import language
from ..terms.statuses import BY_GROUP, INCOMPLETE, STATUSES, UNCERTAIN, UNSEEN, VERDICTS
from .legends import meanings

ALIASES = {
    "parcel_id": "Parcel id",
    "crop": "Predicted crop",
    "confidence": "Confidence",
    "crop_2": "Second choice",
    "conf_2": "Confidence of second choice",
    "crop_group": "Predicted group",
    "group_conf": "Confidence of group",
    "group_ok": "Group is reliable",
    "status": "Status",
    "review": "Order of review",
    "crop_final": "Final crop",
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
    "decl_as": "Declared as",
    "area_ha": "Hectares",
    "repaired": "Outline repaired",
}
_COMPUTED = {FINAL_CROP: FINAL_CROP_VALUE}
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


def class_names(classes: Sequence[Label], language: str = "en") -> dict[Label, str]:
    """Each class as a legend shows it: a code is followed by what it stands for."""
    names = {}
    for label, meaning in zip(classes, meanings(classes), strict=True):
        coded = meaning and meaning.name and (len(str(label)) == 3 or str(label)[0].isdigit())
        name = meaning and ((language == "fr" and meaning.name_fr) or meaning.name)
        names[label] = f"{label} ({name})" if coded else crop_name(label, language)
    return names


def shown_names(classes: Sequence[Label]) -> dict[Label, str]:
    """`class_names` in the user's language, for reports and messages. Styles are in English."""
    return class_names(classes, language())


def crop_style(classes: Sequence[Label], fields: pd.DataFrame, ends: str | None = None) -> str:
    """QML in which only what can be relied on has a solid colour: a crop, or else its group.

    The legend lists what the `fields` of the map hold. `ends` is the last date of a season that is
    incomplete.
    """
    status, by_group = fields["status"], fields["group_ok"] & (fields["status"] == "uncertain")
    corrections = fields[CORRECTION].dropna().unique().tolist() if CORRECTION in fields else []
    crops = list(dict.fromkeys([*classes, *(crop for crop in corrections if str(crop).strip())]))
    groups = sorted(fields["crop_group"][by_group].unique().tolist(), key=str)
    colour = colours(crops + [group for group in groups if group not in crops])
    name = class_names(list(colour))

    def having(status: str) -> str:
        return f""""status" = '{status}' AND NOT ({CORRECTED})"""

    reliable = {*fields["crop"][status == "ok"].unique(), *corrections}
    doubtful = set(fields["crop"][(status == "uncertain") & ~by_group].unique())
    rules = [Rule(name[crop], shown_as(crop), colour[crop]) for crop in crops if crop in reliable]
    rules += [
        Rule(
            name[group] + BY_GROUP,
            f""""crop_group" = {literal(group)} AND "group_ok" AND {having("uncertain")}""",
            colour[group],
        )
        for group in groups
    ]
    rules += [
        Rule(
            name[crop] + UNCERTAIN,
            f""""crop" = {literal(crop)} AND NOT "group_ok" AND {having("uncertain")}""",
            _shade(colour[crop], 0.65),
            hatch="#6b6b6b",
        )
        for crop in crops
        if crop in doubtful
    ]
    held = set(status.unique())
    if "unfamiliar" in held:
        unfamiliar = STATUSES["unfamiliar"].english
        rules.append(Rule(unfamiliar, having("unfamiliar"), "#5f5f5f", hatch="#ffffff"))
    if "mixed" in held:
        mixed = STATUSES["mixed"]
        rules.append(Rule(mixed.english, having("mixed"), "#ffffff", "#8f1d83", 0.5, mixed.colour))
    rules += [
        Rule(STATUSES[each].english, having(each), STATUSES[each].colour, "#8c8c8c")
        for each in UNSEEN
        if each in held
    ]
    rules.append(Rule("Set by you", CORRECTED, "#00ffffff", *_BY_HAND))
    if ends:  # This entry draws nothing. It is a notice that is printed with the legend.
        rules.insert(0, Rule(f"{INCOMPLETE} {ends}", f"'{ends}' = ''", "#00ffffff", "#00ffffff"))
    # A saved project keeps this legend, while the file may be classified again.
    return qml([*rules, Rule("Anything else", "ELSE", "#ffffff")], ALIASES, _COMPUTED)


def verdict_style() -> str:
    """Traffic lights. Red is also outlined and hatched, for those who confuse it with green."""
    rules = [
        Rule(term.english, f""""verdict" = '{verdict}'""", term.colour)
        for verdict, term in VERDICTS.items()
    ]
    rules[0] = Rule(rules[0].label, rules[0].filter, rules[0].fill, "#5c0000", 0.5, "#5c0000")
    rules.append(Rule("Reviewed by you", CORRECTED, "#00ffffff", *_BY_HAND))
    return qml(rules, ALIASES, _COMPUTED)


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
