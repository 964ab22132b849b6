"""Each crop's area with a 95% interval, from a random sample of known crops.

Adding up a map gives biased areas, because its errors do not cancel. The stratified estimator
corrects that: Olofsson, Foody, Herold, Stehman, Woodcock and Wulder (2014), "Good practices for
estimating area and assessing accuracy of land change", Remote Sensing of Environment 148, 42-57.
The strata are the mapped crops.

The paper samples pixels, which all have one size. Drawing parcels in proportion to their area,
with replacement, is the same design. If instead every parcel had the same chance, each is weighted
by its area, which makes a ratio estimator that equals the paper's when all parcels have one size.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import ParcelCropError, listing
from ..files.cells import find_column
from ..files.outputs import ResultLayer
from ..files.parcels import Parcels
from ..files.styles import Rule, qml
from ..files.user_work import EarlierLayer
from ..jobs.options import Layer
from ..terms.fields import CORRECTION, FINAL_CROP
from ..terms.language import tr
from .evaluation import common_names
from .labels import Labels, is_prediction, read_labels
from .legends import spelling
from .map_accuracy import trained_parcels
from .mapstyle import shown_names
from .totals import as_text, hectares_of

SEEN = "crop_seen"
"""The field of a drawn sample that the user fills in."""

_DESIGN = ("draws", "stratum_ha", "stratum_n")
_Z = 1.96
_UNMAPPED = ""  # the stratum of the parcels that the map gives no crop
_MIN_DRAWS = 20  # in each stratum, so that a rare crop gets an interval too. A rule of thumb.


@dataclass(frozen=True)
class AreaEstimate:
    """The result of `estimate_areas`."""

    #: A row for each crop: `crop`, `mapped_ha`, `area_ha`, `margin_ha`, `low_ha`, `high_ha`,
    #: `sampled` (its sample units), and the map's `precision` and `recall` by area.
    table: pd.DataFrame
    #: The share of the area that has the right crop, and half of its 95% interval.
    accuracy: float
    accuracy_margin: float
    warnings: list[str]


def is_drawn_sample(parcels: Parcels) -> bool:
    """Whether `draw_sample` made this layer."""
    return all(find_column(parcels.fields.column_names, name) for name in _DESIGN)


def draw_sample(crop_map: Parcels, predicted_field: str, size: int, seed: int) -> ResultLayer:
    """Draw `size` times, within each mapped crop and in proportion to area.

    A large parcel may be drawn several times. It is then visited once, and `draws` counts it.
    """
    predicted, hectares = read_labels(crop_map, predicted_field), _areas(crop_map)
    strata = np.unique(predicted.number[hectares > 0])
    if size < 2 * len(strata):
        raise ParcelCropError("sample_too_small", size=size, needed=2 * len(strata))
    mapped = np.array([hectares[predicted.number == stratum].sum() for stratum in strata])
    least = int(np.clip(size // (2 * len(strata)), 2, _MIN_DRAWS))
    running = mapped.cumsum() / mapped.sum() * (size - least * len(strata))
    sizes = least + np.diff(running.round().astype(int), prepend=0)
    draws, random = np.zeros(len(crop_map), int), np.random.default_rng(seed)
    for stratum, count in zip(strata, sizes, strict=True):
        own = np.flatnonzero((predicted.number == stratum) & (hectares > 0))
        draws[own] = random.multinomial(count, hectares[own] / hectares[own].sum())
    rows = np.flatnonzero(draws)
    place = np.searchsorted(strata, predicted.number[rows])
    design = {
        "crop": predicted.column().iloc[rows].reset_index(drop=True),
        "area_ha": hectares[rows].round(4),
        "draws": draws[rows],
        "stratum_ha": mapped[place].round(4),
        "stratum_n": sizes[place],
    }
    sample = crop_map.without_results().take(rows)
    kept = [name for name in sample.fields.column_names if name not in (*design, SEEN, CORRECTION)]
    columns = {name: sample.fields[name] for name in kept}
    sample = sample.with_fields(pa.table(columns | {SEEN: pa.nulls(len(rows), pa.string())}))
    visited = f"""coalesce("{SEEN}", '') <> ''"""
    style = qml([Rule("Visited", visited, "#7cc79a"), Rule("To visit", "ELSE", "#ff00c8")])
    return ResultLayer(sample, pd.DataFrame(design), style)


def refuse_visited_sample(output: Layer, sample: Parcels) -> None:
    """A new draw must not replace a sample whose crops have been filled in."""
    earlier = EarlierLayer.read(output, sample, ())
    if earlier and as_text(earlier.old.fields, SEEN).ne("").any():
        raise ParcelCropError("would_lose_fields", output=output, fields=SEEN)


def estimate_areas(
    parcels: Parcels,
    label_field: str,
    predicted_field: str,
    legend: Layer | None,
    points: np.ndarray | None = None,
) -> AreaEstimate:
    """Estimate from a sample that `draw_sample` made, or from the labelled parcels of a whole map.

    `points` counts the random points in each parcel. Without it, the parcels themselves were drawn
    at random.
    """
    reference, predicted = read_labels(parcels, label_field), read_labels(parcels, predicted_field)
    _refuse_chosen_parcels(parcels, reference, label_field, predicted_field)
    crops, given = common_names(reference, predicted, legend)
    names = [crop or spelling(label) for crop, label in zip(crops, reference.values, strict=True)]
    units = pd.DataFrame(
        {"stratum": predicted.spread(given, _UNMAPPED), "seen": reference.spread(names, "")}
    )
    labelled, warnings = reference.number >= 0, []
    if is_drawn_sample(parcels):
        units = units.assign(weight=1.0, draws=_numbers(parcels, "draws"))
        design = pd.DataFrame({name: _numbers(parcels, name) for name in _DESIGN[1:]})
        strata = design.groupby(predicted.number)
        drawn = units["draws"].groupby(predicted.number).sum()
        if (strata.nunique() != 1).any(axis=None) or (drawn != strata["stratum_n"].first()).any():
            raise ParcelCropError("sample_changed", layer=parcels.source)
        mapped = strata["stratum_ha"].first().rename(dict(enumerate(given)) | {-1: _UNMAPPED})
        mapped = mapped.groupby(level=0).sum()
        # A legend may merge two strata, whose draws then stand for different areas.
        units["weight"] = design["stratum_ha"] / design["stratum_n"]
        if missing := np.count_nonzero(~labelled):
            warnings.append(
                tr(
                    "{count:,} parcels of the sample have no known crop yet. The estimates hold "
                    "only if they are like the others.",
                    count=missing,
                )
            )
    else:
        hectares = _areas(parcels)
        mapped = pd.Series(hectares).groupby(units["stratum"]).sum()
        weight, draws = (hectares, 1) if points is None else (1.0, points)
        units = units.assign(weight=weight, draws=draws)
    units = units[labelled & (units["weight"] * units["draws"] > 0)]
    return stratified_estimate(units, mapped[mapped > 0], warnings)


def stratified_estimate(
    units: pd.DataFrame, mapped: pd.Series, warnings: list[str]
) -> AreaEstimate:
    """`units` has `stratum`, `seen`, `weight` and `draws`. `mapped` is each stratum's area.

    A stratum with under two draws has no variance. It is taken as mapped, and the intervals allow
    for all of it to be any crop.
    """
    crops = sorted({*mapped.index, *units["seen"]} - {_UNMAPPED})
    area, variance, right, untested = (pd.Series(0.0, crops) for _ in range(4))
    accuracy_variance, too_few, without_errors = 0.0, [], []
    for stratum, size in mapped.items():
        own, is_own = units[units["stratum"] == stratum], np.array(crops) == stratum
        if (count := own["draws"].sum()) < 2:
            too_few.append(stratum)
            untested += size * is_own
            continue
        found = own["seen"].to_numpy(str)[:, None] == np.array(crops)
        weight = own["weight"].to_numpy() / (own["weight"] * own["draws"]).sum()
        share = (weight * own["draws"].to_numpy()) @ found
        spread = (weight**2 * own["draws"].to_numpy()) @ (found - share) ** 2 * count / (count - 1)
        area += size * share
        right += size * share * is_own
        variance += size**2 * spread
        accuracy_variance += size**2 * spread[is_own].sum()
        if found[:, is_own].all() and stratum:
            without_errors.append(stratum)
    unknown = mapped[too_few].sum()
    if len(too_few) == len(mapped):
        raise ParcelCropError("sample_too_small", size=units["draws"].sum(), needed=2 * len(mapped))
    margin, as_mapped = _Z * np.sqrt(variance), mapped.reindex(crops, fill_value=0.0)
    table = pd.DataFrame(
        {
            "mapped_ha": as_mapped,
            "area_ha": area + untested,
            "margin_ha": margin + np.maximum(untested, unknown - untested),
            "low_ha": (area - margin).clip(lower=0),
            "high_ha": (area + margin + unknown).clip(upper=mapped.sum()),
            "sampled": units.groupby("seen")["draws"]
            .sum()
            .reindex(crops, fill_value=0)
            .astype(int),
            "precision": (right / as_mapped).where(untested == 0),
            "recall": (right / area).where(untested == 0),
        }
    )
    table = table.sort_values("area_ha", ascending=False).round(4).rename_axis("crop").reset_index()
    tested = mapped.sum() - unknown
    never_found = [crop for crop in crops if crop not in {*units["seen"], *too_few}]
    warnings = [*warnings, *_cautions(crops, too_few, unknown, without_errors, never_found)]
    return AreaEstimate(table, right.sum() / tested, _Z * accuracy_variance**0.5 / tested, warnings)


def _cautions(
    crops: list[str],
    too_few: list[str],
    unknown: float,
    without_errors: list[str],
    never_found: list[str],
) -> list[str]:
    names, cautions = shown_names(crops) | {_UNMAPPED: tr("No crop given")}, []
    if too_few:
        cautions.append(
            tr(
                "The sample has fewer than two parcels of {crops}. The intervals are widened to "
                "allow for those {area:,.2f} ha to be any crop.",
                crops=listing(names[crop] for crop in too_few),
                area=unknown,
            )
        )
    if without_errors:
        cautions.append(
            tr(
                "The sample found no error among the parcels mapped as {crops}. The intervals then "
                "allow for none, and may be too narrow.",
                crops=listing(names[crop] for crop in without_errors),
            )
        )
    if never_found:
        cautions.append(
            tr(
                "The sample found no parcel of {crops}. Their estimate is therefore 0, but a small "
                "area may have been missed.",
                crops=listing(names[crop] for crop in never_found),
            )
        )
    return cautions


def _refuse_chosen_parcels(
    parcels: Parcels, reference: Labels, label_field: str, predicted_field: str
) -> None:
    """Refuse labels that a reviewer chose, and a map that has seen the sample's labels."""
    labelled, corrections = reference.number >= 0, as_text(parcels.fields, CORRECTION)
    corrected = corrections.ne("").to_numpy()
    is_copy = corrected.any() and corrections.equals(as_text(parcels.fields, label_field))
    if label_field.lower() in (CORRECTION, FINAL_CROP) or is_copy:
        raise ParcelCropError("corrections_are_no_sample", field=label_field)
    if is_prediction(parcels, label_field):
        raise ParcelCropError("label_is_prediction", field=label_field, layer=parcels.source)
    has_seen = trained_parcels(parcels) | (corrected & (predicted_field.lower() == FINAL_CROP))
    if count := np.count_nonzero(has_seen & labelled):
        raise ParcelCropError("map_saw_sample", count=count, field=predicted_field)


def _areas(parcels: Parcels) -> np.ndarray:
    hectares = np.nan_to_num(hectares_of(parcels))
    if not (hectares > 0).any():
        raise ParcelCropError("areas_unknown", layer=parcels.source)
    return hectares.clip(0)


def _numbers(parcels: Parcels, field: str) -> np.ndarray:
    return pd.to_numeric(parcels.field(field), errors="coerce").to_numpy(float, na_value=np.nan)
