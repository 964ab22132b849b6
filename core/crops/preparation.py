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
from ..terms.language import tr
from .code_lists import with_code_list
from .labels import read_labels
from .legends import Meaning
from .mapstyle import declared_style

#: The fields in which EuroCrops and the registers keep the main crop.
_CODE_FIELDS = (
    *("code_cultu", "code_culture", "EC_hcat_n", "EC_hcat_c", "hcat:name", "hcat:code"),
    *("gewascode", "GWSCOD_H", "LBLHFDTLT", "Afgkode", "SNAR_CODE", "parc_producto"),
)


def prepare_parcels(
    parcels: Parcels,
    label_field: str | None,
    legend: Layer | None,
    code_list: str,
    feedback: Feedback,
) -> tuple[Parcels, pd.DataFrame]:
    """The parcels with repaired outlines, and their new fields: crop names, area and `repaired`."""
    if field := label_field or code_field(parcels):
        parcels = with_code_list(parcels, field, code_list, feedback)
    else:
        feedback.info(tr("No field of crop codes was found: name one to have it decoded."))
    return with_areas(parcels, decoded_fields(parcels, field, legend, feedback), feedback)


def code_field(parcels: Parcels) -> str | None:
    """The field in which a known register keeps the declared crop."""
    found = (find_column(parcels.fields.column_names, name) for name in _CODE_FIELDS)
    return next(filter(None, found), None)


def with_areas(
    parcels: Parcels, fields: pd.DataFrame, feedback: Feedback
) -> tuple[Parcels, pd.DataFrame]:
    """The parcels with repaired outlines, and `fields` with `area_ha` and `repaired`."""
    if parcels.has_geometry:
        _ = parcels.crs  # Refuse a layer without one, which no later job could place.
        fields = fields.assign(area_ha=parcels.hectares.round(4))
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
            tr(
                "{count:,} outlines were repaired, or lost their curves or heights: {names}.",
                count=changed.sum(),
                names=listing(parcels.ids[changed]),
            )
        )
    if (shapeless := shapely.is_missing(parcels.shapes)).any():
        feedback.warn(
            tr(
                "{count:,} parcels have no usable outline: {names}.",
                count=shapeless.sum(),
                names=listing(parcels.ids[shapeless]),
            )
        )
    outlines = pa.chunked_array([pa.array(wkb, pa.binary())])
    features = replace(parcels.features, wkb=outlines, geometry_type="Unknown")
    return replace(parcels, features=features), changed


def decoded_fields(
    parcels: Parcels, field: str | None, legend: Layer | None, feedback: Feedback
) -> pd.DataFrame:
    """A field of crop codes as readable fields; none without such a field."""
    if not field:
        return pd.DataFrame()
    labels = read_labels(parcels, field)
    decoded = labels.meanings(legend)
    if unknown := [label for label, m in zip(labels.values, decoded, strict=True) if not m]:
        feedback.warn(
            tr(
                "No legend holds these codes of {field}: {names}.",
                field=field,
                names=listing(unknown),
            )
        )
    known = [meaning or Meaning() for meaning in decoded]
    columns = {
        "decl_name": [m.name or (m.crop and crop_name(m.crop)) for m in known],
        "decl_nom": [m.name_fr or (m.crop and crop_name(m.crop, "fr")) for m in known],
        "decl_crop": [m.crop for m in known],
        "decl_group": [m.group for m in known],
    }
    if any(m.local_name for m in known):
        columns["decl_as"] = [m.local_name for m in known]
    return pd.DataFrame({name: labels.renamed(texts).column() for name, texts in columns.items()})
