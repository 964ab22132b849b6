"""Preparing a parcel register: repairing its outlines and decoding its crop codes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from ..errors import listing
from ..feedback import Feedback
from ..files.cells import find_column
from ..files.parcels import Parcels
from ..jobs.options import Layer
from ..terms.crops import crop_name
from .labels import read_labels
from .legends import Meaning, meanings
from .mapstyle import declared_style

_CODE_FIELDS = ("code_cultu", "code_culture", "EC_hcat_n", "EC_hcat_c", "hcat:name", "hcat:code")


def prepare_parcels(
    parcels: Parcels, label_field: str | None, legend: Layer | None, feedback: Feedback
) -> tuple[Parcels, pd.DataFrame]:
    """The parcels with repaired outlines, and their new fields: crop names, area and `repaired`."""
    fields = _decoded(parcels, label_field, legend, feedback)
    if parcels.has_geometry:
        _ = parcels.crs  # Refuse a layer without one, which no later job could place.
        fields["area_ha"] = parcels.hectares.round(4)
        parcels, fields["repaired"] = _repaired(parcels, feedback)
    return parcels, fields.reindex(range(len(parcels)))


def prepared_style(fields: pd.DataFrame) -> str | None:
    """The QGIS style for the fields of `prepare_parcels`; None if they name no crop."""
    if "decl_crop" not in fields:
        return None
    return declared_style({*fields["decl_crop"], *fields["decl_group"]})


def _repaired(parcels: Parcels, feedback: Feedback) -> tuple[Parcels, np.ndarray]:
    """The parcels with flat, valid outlines, and which of them that changed."""
    wkb = shapely.to_wkb(parcels.shapes, byte_order=1)
    changed = wkb != np.asarray(parcels.features.wkb, object)
    if changed.any():
        feedback.info(
            f"{changed.sum():,} outlines were repaired, or lost their curves or heights: "
            f"{listing(parcels.ids[changed])}."
        )
    if (shapeless := shapely.is_missing(parcels.shapes)).any():
        feedback.warn(
            f"{shapeless.sum():,} parcels have no usable outline: "
            f"{listing(parcels.ids[shapeless])}."
        )
    outlines = pa.chunked_array([pa.array(wkb, pa.binary())])
    features = replace(parcels.features, wkb=outlines, geometry_type="Unknown")
    return replace(parcels, features=features), changed


def _decoded(
    parcels: Parcels, label_field: str | None, legend: Layer | None, feedback: Feedback
) -> pd.DataFrame:
    """The readable fields; none where the layer has no crop code."""
    found = (find_column(parcels.fields.column_names, name) for name in _CODE_FIELDS)
    if not (field := label_field or next(filter(None, found), None)):
        feedback.info("No field of RPG or HCAT codes was found: name one to have it decoded.")
        return pd.DataFrame()
    labels = read_labels(parcels, field)
    decoded = meanings(labels.values, legend)
    if unknown := [label for label, m in zip(labels.values, decoded, strict=True) if not m]:
        feedback.warn(f"No legend holds these codes of {field}: {listing(unknown)}.")
    known = [meaning or Meaning() for meaning in decoded]
    columns = {
        "decl_name": [m.name or (m.crop and crop_name(m.crop)) for m in known],
        "decl_nom": [m.name_fr or (m.crop and crop_name(m.crop, "fr")) for m in known],
        "decl_crop": [m.crop for m in known],
        "decl_group": [m.group for m in known],
    }
    return pd.DataFrame({name: labels.renamed(texts).column() for name, texts in columns.items()})
