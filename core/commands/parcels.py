"""`parcels`: clip a register to the imagery, repair it and decode its crop codes."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from ..crops.labels import read_labels
from ..crops.legends import Meaning, meanings
from ..crops.mapstyle import declared_style
from ..errors import listing
from ..feedback import Feedback
from ..files.cells import find_column
from ..files.outputs import write_parcels
from ..files.parcels import Parcels, read_parcels, reproject
from ..jobs import parcels as declared
from ..jobs.options import Result
from ..terms.crops import crop_name

if TYPE_CHECKING:
    from ..imagery.rasters import Grid

_CODE_FIELDS = ("code_cultu", "code_culture", "EC_hcat_n", "EC_hcat_c", "hcat:name", "hcat:code")
_POINTS_A_SIDE = 32  # a scene's straight edge is a curve in another CRS


def run(job: declared.Parcels, feedback: Feedback) -> Result:
    if job.scenes or job.rasters or job.scene_list:
        parcels = _within_imagery(job, feedback)
    else:
        parcels = read_parcels(job.parcels, job.id_field)
    feedback.progress(0.5)
    fields = _decoded(parcels, job, feedback)
    style = declared_style({*fields["decl_crop"], *fields["decl_group"]}) if len(fields) else None
    if parcels.has_geometry:
        fields["area_ha"] = parcels.hectares.round(4)
        parcels, fields["repaired"] = _repaired(parcels, feedback)
    fields = fields.reindex(range(len(parcels)))
    return {"OUTPUT": write_parcels(parcels, fields, job.output, style)}


def _within_imagery(job: declared.Parcels, feedback: Feedback) -> Parcels:
    from ..imagery.catalog import require_scenes, survey
    from ..zonal.zones import no_overlap

    found = survey(job, feedback.part(0, 0.2))
    require_scenes(job, found)
    grids = list({scene.grid for scene in found.scenes + [pair[0] for pair in found.doubtful]})
    parcels = read_parcels(job.parcels, job.id_field, lambda crs: _footprint(grids, crs).bounds)
    footprint = _footprint(grids, parcels.crs)
    shapely.prepare(footprint)
    reaches = shapely.covers if job.whole_only else shapely.intersects
    kept = reaches(footprint, parcels.shapes)
    if not kept.any():
        raise no_overlap(parcels, grids)
    feedback.info(f"{kept.sum():,} parcels are within the imagery; any others are left out.")
    if (shapeless := shapely.is_missing(parcels.shapes)).any():
        feedback.warn(
            f"{shapeless.sum():,} parcels have no usable outline, and are left out: "
            f"{listing(parcels.ids[shapeless])}."
        )
    return parcels.take(np.flatnonzero(kept))


def _footprint(grids: "list[Grid]", crs: object) -> shapely.Geometry:
    outlines = []
    for grid in grids:
        box = shapely.box(*grid.bounds)
        box = shapely.segmentize(box, box.length / 4 / _POINTS_A_SIDE)
        outlines.append(reproject(np.array([box]), grid.crs, crs)[0])
    return shapely.union_all(shapely.make_valid(outlines))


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


def _decoded(parcels: Parcels, job: declared.Parcels, feedback: Feedback) -> pd.DataFrame:
    """The readable fields; none where the layer has no crop code."""
    found = (find_column(parcels.fields.column_names, name) for name in _CODE_FIELDS)
    if not (field := job.label_field or next(filter(None, found), None)):
        feedback.info("No field of RPG or HCAT codes was found: name one to have it decoded.")
        return pd.DataFrame()
    labels = read_labels(parcels, field)
    decoded = meanings(labels.values, job.legend)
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
