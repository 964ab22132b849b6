"""Recognising which country's list of crop codes a field uses."""

from collections.abc import Sequence

import numpy as np
import shapely

from ..errors import listing
from ..feedback import Feedback
from ..files import regions
from ..files.parcels import Parcels
from ..terms.code_lists import CODE_LISTS
from ..terms.language import tr
from .labels import Labels, read_labels
from .legends import MOSTLY, Meaning, is_code, meanings, spelling

_SAMPLE = 200  # parcels, which are enough to tell where a layer is
#: A list is the layer's own if this share of the parcels lies in its region.
_MIN_SHARE_INSIDE = 0.95


def with_code_list(parcels: Parcels, field: str, choice: str, feedback: Feedback) -> Parcels:
    """The parcels, knowing the list that explains a field. `choice` is a list, auto or none."""
    if choice == "none":
        return parcels
    name = recognise(read_labels(parcels, field), parcels, feedback) if choice == "auto" else choice
    if name and name != "fr":  # The French codes are understood without a list too.
        feedback.info(
            tr(
                "{field} is read with the crop codes and names of {title}. If that is wrong, set "
                "--code-list.",
                field=field,
                title=CODE_LISTS[name].title,
            )
        )
    return parcels.with_code_list(name)


def recognise(labels: Labels, parcels: Parcels, feedback: Feedback) -> str:
    """The list that explains labels which mean nothing by themselves; "" if that is not certain.

    A crop's name means the same anywhere. A code is read only with the list of the parcels' own
    region, or for a table without positions, with the only list that has it.
    """
    plain = meanings(labels.values)
    if all(plain) or _is_numbering(labels.values):
        return ""
    readings = {name: meanings(labels.values, code_list=name) for name in CODE_LISTS}
    scores = {name: labels.counts @ _known(found) for name, found in readings.items()}
    fitting = [
        name
        for name, found in readings.items()
        if scores[name] > labels.counts @ _known(plain)
        and scores[name] >= MOSTLY * labels.counts.sum()
        and (_known(found) & ~_known(plain)).sum() >= (~_known(plain)).sum() / 2
    ]
    if not fitting:
        return ""
    here = _regions_of(parcels)
    candidates = [name for name in fitting if here and CODE_LISTS[name].region in here]
    explained = np.any([_known(readings[name]) for name in fitting], axis=0) & ~_known(plain)
    unknown = [spelling(labels.values[n]) for n in np.flatnonzero(explained)]
    are_codes = any(map(is_code, unknown))
    if not candidates and not (are_codes and here is not None):
        candidates = fitting
    if not are_codes:
        return max(candidates, key=lambda name: scores[name])
    best = max(candidates, key=lambda name: scores[name], default="")
    if best and all(_agree(readings[best], readings[name]) for name in candidates):
        return best
    named = [f"{CODE_LISTS[name].title} ({name})" for name in candidates or fitting]
    feedback.warn(
        tr(
            "The codes {names} are not decoded, because a code means another crop in each country, "
            "and the layer's position does not settle which. They exist in the lists of {others}. "
            "If one of these is right, name it in --code-list.",
            names=listing(unknown, 4),
            others=listing(named),
        )
    )
    return ""


def _known(found: Sequence[Meaning | None]) -> np.ndarray:
    return np.array([meaning is not None for meaning in found], bool)


def _agree(one: Sequence[Meaning | None], other: Sequence[Meaning | None]) -> bool:
    return all(a[:2] == b[:2] for a, b in zip(one, other, strict=True) if a and b)


def _is_numbering(labels: Sequence[object]) -> bool:
    """Whether the labels run 1, 2, 3 and so on, as a user's own classes do."""
    texts = set(map(spelling, labels))
    return any(texts == set(map(str, range(first, first + len(texts)))) for first in (0, 1))


def _regions_of(parcels: Parcels) -> set[str] | None:
    """The regions that may hold the parcels; None if they have no position."""
    places = parcels.locations[np.isfinite(parcels.locations).all(axis=1)]
    if not len(places):
        return None
    points = shapely.points(places[:: -(-len(places) // _SAMPLE)])
    near = {
        name
        for name, land in regions.outlines().items()
        if shapely.dwithin(land, points, regions.TOLERANCE).mean() >= _MIN_SHARE_INSIDE
    }
    # Beside a country whose codes we do not have, nothing could show that they are the ones used.
    abroad = shapely.intersects(regions.outlines()["elsewhere"], points).mean() > 0.5
    return set() if abroad else near
