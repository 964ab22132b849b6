"""What the inspector says about a parcel, in the user's language."""

from qgis.PyQt.QtCore import QLocale

from ...core.terms.crops import CROPS, Label, Term
from ...core.terms.reasons import REASONS
from ...core.terms.statuses import STATUSES, VERDICTS
from ...i18n import tr
from .cropmap import CropMap, Parcel


def crop_name(crop: Label) -> str:
    """A user's own label is left as it is."""
    return tr(CROPS[crop].english) if isinstance(crop, str) and crop in CROPS else str(crop)


def percent(share: float) -> str:
    """Never 0% or 100%, which no model can know."""
    if 0.005 <= share < 0.995:
        return tr("{percent}%").format(percent=round(100 * share))
    return ("< " if share < 0.5 else "> ") + percent(min(max(share, 0.01), 0.99))


def headline(parcel: Parcel, crop_map: CropMap) -> Term:
    """The verdict on a checked map, else the status."""
    key = parcel["verdict" if crop_map.is_checked else "status"]
    term = (VERDICTS if crop_map.is_checked else STATUSES).get(key, Term("#d9d9d9", "", ""))
    return term._replace(english=tr(term.english))


def reason(parcel: Parcel, crop_map: CropMap) -> str:
    if crop_map.is_checked and parcel["crop"] is not None:
        return _verdict_reason(parcel)
    if parcel["status"] == "uncertain":
        return _why_uncertain(parcel, crop_map.threshold)
    return {
        "ok": tr("The model is sure enough of this crop for you to rely on it."),
        "unfamiliar": tr(
            "Its season is like nothing that the model learnt, so the probabilities say little. "
            "It may be another crop, a mixed parcel or another climate."
        ),
        "mixed": tr(
            "Two parts of it had different seasons, so it probably holds more than one crop. "
            "Draw zones within fields shows where to split it."
        ),
        "too_small": tr("Too few 10 m pixels lie inside it to tell its crop."),
        "too_cloudy": tr(
            "It was seen on too few clear dates, or not at all for a long part of the growing "
            "season. More scenes may help."
        ),
        "no_imagery": tr("No scene covers it."),
        "bad_geometry": tr("Its outline is missing, or is not an area."),
    }.get(parcel["status"], "")


def _verdict_reason(parcel: Parcel) -> str:
    """The translated sentence for the parcel's `reason_code`, or else the stored English one."""
    sentence = REASONS.get(parcel["reason_code"])
    if sentence is None or tr(sentence) == sentence:
        return str(parcel["reason"] or "")
    declared = tr(parcel["decl_as"]) if parcel["decl_as"] else crop_name(parcel["declared"])
    seen = crop_name(parcel["crop"])
    return tr(sentence).format(declared=declared, seen=seen)


def _why_uncertain(parcel: Parcel, threshold: float) -> str:
    confidence = parcel["confidence"] or 0
    if not threshold:
        why = tr("The model is not sure enough of any one crop.")
    elif confidence < threshold:
        why = tr("A reliable crop needs {needed}, and the likeliest has {confidence}.").format(
            needed=percent(threshold), confidence=percent(confidence)
        )
    else:
        why = tr(
            "The images cover too little of the season, or the model was not validated on parcels "
            "like this one."
        )
    group = parcel["crop_group"]
    if group is None or group == parcel["crop"]:
        return why
    if parcel["group_ok"]:
        return why + " " + tr("Its group is reliable: {group}.").format(group=crop_name(group))
    return why + " " + tr("Likeliest group: {group}.").format(group=crop_name(group))


def evidence(parcel: Parcel) -> str:
    counts = ((tr("Clear dates: {count}"), "n_obs"), (tr("Pixels: {count}"), "pixels"))
    parts = [
        text.format(count=QLocale().toString(int(parcel[name])))
        for text, name in counts
        if parcel[name] is not None
    ]
    if parcel["trained"]:
        parts.append(tr("Used for training"))
    return " · ".join(parts)
