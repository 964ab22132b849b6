"""Sheets: one A4 page for each parcel, in words that can be shown to its farmer."""

import base64
import datetime
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..check.evidence import Evidence, Nearby
from ..crops.mapstyle import shown_names
from ..feedback import Feedback
from ..files.parcels import Parcels, reproject
from ..imagery.colours import INFRARED
from ..terms.credits import incomplete_season
from ..terms.curves import LONG_GAP_DAYS
from ..terms.fields import CORRECTION, DECIDED_BY, DECIDED_ON, NOTE
from ..terms.language import date_text, language, months, number, tr
from ..terms.statuses import STATUSES, VERDICTS
from .checks import position_text
from .maps import Drawing, Fill, draw, local_projection
from .page import MUTED, hectares, template
from .provenance import Provenance

_CHART = (720, 220)  # the plotting area, in the units of the SVG
_FOUND, _OTHER = "#1668b8", "#c25400"  # as in the inspector
_MAP_METRES, _MAP_SIZE = 1200, (600, 480)  # The map is at least this high on the ground.
# Longer texts would not fit on the page. The sheet marks where it has cut one short.
_MAX_NAME, _MAX_NOTE = 60, 800


def sheets_html(
    parcels: Sequence[Evidence],
    crop_map: Parcels,
    farms: pd.Series | None,
    recorded: Mapping[str, str],
    about: Provenance,
    feedback: Feedback,
) -> str:
    """The sheets as one page of HTML, without scripts. `farms` has a value for each parcel."""
    fields = ("crop", "crop_2", "declared", CORRECTION)
    crops = list({parcel.facts[name] for parcel in parcels for name in fields} - {""})
    names = {str(crop): _short(name) for crop, name in shown_names(crops).items()} | {"": ""}
    named = [None] * len(parcels) if farms is None else farms
    sheets = [
        {
            "title": tr("Parcel {id}", id=_short(str(parcel.id))),
            "facts": _facts(parcel, farm, names),
            "result": _result(parcel.facts, names),
            "map": drawing,
            "pictures": _pictures(parcel),
            "chart": _chart(parcel, names),
            "review": _review(parcel.facts, names),
        }
        for parcel, farm, drawing in zip(
            parcels, named, _maps(parcels, crop_map, feedback), strict=True
        )
    ]
    words = {
        "season": tr("Harvest year {season}", season=about.season) if about.season else "",
        "incomplete": incomplete_season(recorded),
        "pictures": tr("What the satellite saw"),
        "no_pictures": tr("No pictures are available for this parcel."),
        "curve": tr("How the vegetation developed"),
        "no_curve": tr("No curve is available for this parcel."),
        "own_curve": tr("This parcel, with a dot for each clear image"),
        "review": tr("Notes"),
        "about": " · ".join(
            tr("{label}: {fact}", label=label, fact=_short(fact, 120))
            for label, fact in about.rows()
        ),
    }
    title = about.titled(tr("Parcel sheets"))
    return template("sheets.html").render(
        language=language(), title=title, sheets=sheets, words=words
    )


def _short(text: str, most: int = _MAX_NAME) -> str:
    """One line of text, with a mark where it is cut short."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[:most]} […]"


def _facts(parcel: Evidence, farm: Any, names: Mapping[str, str]) -> list[tuple[str, str]]:
    facts = parcel.facts
    is_named = facts["status"] in ("ok", "uncertain") or facts["verdict"] == "red"
    rows = (
        (tr("Farm"), "" if pd.isna(farm) else _short(str(farm))),
        (tr("Area"), f"{hectares(facts['area_ha'])} ha" if facts["area_ha"] > 0 else ""),
        (tr("Latitude, longitude"), position_text(facts["lat"], facts["lon"])),
        (tr("Declared crop"), _short(tr(facts["decl_as"])) or names[facts["declared"]]),
        (
            tr("Looks most like"),
            names[facts["crop"]] if is_named and facts["verdict"] != "none" else "",
        ),
    )
    return [(label, text) for label, text in rows if text]


def _result(facts: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """The verdict or else the status: its colour, a headline, and what it means."""
    verdict, status, crop = facts["verdict"], facts["status"], names[facts["crop"]]
    reason = _short(facts["reason"], 300)
    automatic = tr(
        "A computer program compared the satellite images of this parcel with those of other "
        "parcels. It can be wrong."
    )
    if verdict == "red":
        headline = tr("The images do not match the declared crop")
        text = tr(
            "This is not proof of a wrong declaration. A failed or replanted crop, or a misplaced "
            "boundary, can look the same. A visit or the farm's records can settle it."
        )
        sentences = [reason, text]
    elif verdict == "yellow":
        headline = tr("The images leave a doubt about the declared crop")
        sentences = [reason, tr("The declaration may well be right.")]
    elif verdict == "green":
        headline, sentences = tr("The images match the declared crop"), [reason]
    elif verdict:
        headline = tr("The declared crop could not be checked")
        sentences = [reason, tr("This says nothing against the declaration.")]
    elif status == "ok":
        headline, sentences = tr("The images show this crop: {crop}", crop=crop), []
    elif status == "uncertain":
        headline = tr("The crop is uncertain")
        sentences = [
            tr("The likeliest crop is {crop}, but the images do not settle it.", crop=crop)
        ]
    else:
        headline = tr("The images do not tell the crop")
        sentences = [tr(STATUSES[status].english) + "."] if status in STATUSES else []
    term = VERDICTS.get(verdict) or STATUSES.get(status)
    return {
        "colour": term.colour if term else MUTED,
        "headline": headline,
        "sentences": [*sentences, automatic],
    }


def _review(facts: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, str]:
    decision = ""
    if facts[CORRECTION]:
        signature = [_short(facts[DECIDED_BY])]
        with suppress(ValueError):  # The user may have typed anything in this field.
            signature.append(date_text(datetime.date.fromisoformat(facts[DECIDED_ON][:10])))
        decision = tr("Crop set after review: {crop}", crop=names[facts[CORRECTION]])
        decision += f" ({signed})" if (signed := ", ".join(filter(None, signature))) else ""
    return {"decision": decision, "note": _short(facts[NOTE], _MAX_NOTE)}


def _maps(
    parcels: Sequence[Evidence], crop_map: Parcels, feedback: Feedback
) -> Iterator[Drawing | None]:
    """Each parcel among its neighbours, whose results are not the reader's to see."""
    if (projection := local_projection(crop_map)) is None:
        yield from [None] * len(parcels)
        return
    tree = shapely.STRtree(crop_map.shapes_in(projection))
    shapes = reproject(np.array([parcel.shape for parcel in parcels]), crop_map.crs, projection)
    for done, shape in enumerate(shapes):
        feedback.progress(done / len(shapes))
        yield None if shape is None else _map(shape, tree)


def _map(shape: Any, others: shapely.STRtree) -> Drawing:
    west, south, east, north = shape.bounds
    half = max(_MAP_METRES / 2, east - west, north - south) * np.array(_MAP_SIZE) / _MAP_SIZE[1]
    centre = np.array([west + east, south + north]) / 2
    bounds = [*(centre - half), *(centre + half)]
    near = others.geometries[others.query(shapely.box(*bounds))]
    near = shapely.clip_by_rect(near, *(centre - 1.1 * half), *(centre + 1.1 * half))
    entry, fills = np.append(0, np.ones(len(near), int)), [Fill("", "#f07f1a"), Fill("", "#eceeed")]
    return draw(np.concatenate([[shape], near]), entry, fills, _MAP_SIZE, bounds)


def _pictures(parcel: Evidence) -> dict[str, Any] | None:
    """The chips by kind and date, and the sentence that says how to read them."""
    if not parcel.pictures:
        return None
    rows: dict[str, list[dict[str, str]]] = {}
    for colours, day in sorted(parcel.pictures, key=lambda key: (key[0] == INFRARED, key[1])):
        chip, why = parcel.pictures[colours, day]
        rows.setdefault(colours, []).append(
            {
                "png": base64.b64encode(chip.png).decode(),
                "outline": "".join(
                    "M" + " ".join(f"{x} {y}" for x, y in ring) for ring in chip.outline
                ),
                "date": date_text(chip.date, short=True),
                "why": why if len(rows) == 1 else "",
            }
        )
    guide = [tr("The yellow line is the parcel's boundary.")]
    if INFRARED in rows:
        guide.append(
            tr("The red pictures are infrared: the redder a field, the more leaves it has.")
        )
    return {"rows": list(rows.values()), "guide": " ".join(guide)}


def _chart(parcel: Evidence, names: Mapping[str, str]) -> dict[str, Any] | None:
    """The paths and labels of the parcel's curve, and of the crops nearby."""
    curve, spans = parcel.curve, [crop.range for crop in parcel.nearby]
    if not curve.days:
        return None
    days = [*curve.days, *(day for span in spans for day in span.days)]
    values = [0, *curve.values, *(v for span in spans for v in (*span.low, *span.high))]
    is_ndvi = parcel.variable == "NDVI"
    first, last, low = min(days) - 5, max(days) + 5, min(values)
    high = max(*values, 1 if is_ndvi else low + 0.01)

    def x(day: float) -> float:
        return round(_CHART[0] * (day - first) / (last - first), 1)

    def y(value: float) -> float:
        return round(_CHART[1] * (high - value) / (high - low), 1)

    def line(days: Sequence[int], values: Sequence[float]) -> str:
        return " ".join(f"{x(day)},{y(value)}" for day, value in zip(days, values, strict=True))

    steps = [
        (end[0] - start[0] > LONG_GAP_DAYS, f"M{x(start[0])} {y(start[1])} {x(end[0])} {y(end[1])}")
        for start, end in pairwise(zip(curve.days, curve.values, strict=True))
    ]
    starts = [d for d in map(datetime.date.fromordinal, range(first, last)) if d.day == 1]
    starts = starts[:: math.ceil(len(starts) / 16) or 1]
    step = 0.2 if is_ndvi else float(f"{(high - low) / 5:.1g}")
    ticks = step * np.arange(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)
    guide = [
        tr("The curve is NDVI: about 0.2 for bare soil, and up to 0.9 for a dense green crop.")
        if is_ndvi
        else tr("The curve is {variable}.", variable=_short(parcel.variable))
    ]
    if any(span.days for span in spans):
        guide.append(tr("A coloured band holds eight in ten of the nearest parcels of a crop."))
    return {
        "size": _CHART,
        "months": [(x(date.toordinal()), months(short=True)[date.month - 1]) for date in starts],
        "ticks": [(y(tick), number(tick, ".3g")) for tick in ticks],
        "bands": [
            {
                "colour": _FOUND if crop.role == "found" else _OTHER,
                "caption": _caption(crop, names),
                "area": line([*span.days, *span.days[::-1]], [*span.low, *span.high[::-1]]),
                "middle": line(span.days, span.middle),
            }
            for crop, span in zip(parcel.nearby, spans, strict=True)
        ],
        "solid": "".join(path for is_gap, path in steps if not is_gap),
        "dashed": "".join(path for is_gap, path in steps if is_gap),
        "dots": "".join(f"M{x(d)} {y(v)}h0" for d, v in zip(curve.days, curve.values, strict=True)),
        "guide": " ".join(guide),
    }


def _caption(crop: Nearby, names: Mapping[str, str]) -> str:
    name = names[crop.crop]
    name = tr("{crop} (declared)", crop=name) if crop.role == "declared" else name
    if not crop.range.days:
        return tr("{name}: too few nearby", name=name)
    if crop.is_reliable:
        return tr("{name}: {count} nearby", name=name, count=crop.count)
    return tr("{name}: {count} nearby, some uncertain", name=name, count=crop.count)
