"""Each parcel's crop for the monitoring jobs: from a field, a crop map or the pretrained model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..crops.cropmap import corrections_field, records_of, season_name
from ..crops.labels import Labels, read_labels
from ..crops.legends import spelling
from ..errors import listing
from ..feedback import Feedback
from ..files.parcels import Parcels
from ..jobs.options import Layer
from ..learn.model import load_model
from ..learn.statuses import assess
from ..series.table import Series
from ..terms.fields import SEASON_KEY
from ..terms.language import tr


def field_crops(
    series: Series,
    parcels: Parcels,
    label_field: str | None,
    legend: Layer | None,
    feedback: Feedback,
    *,
    needs_group: bool,
) -> pd.DataFrame:
    """A row for each parcel: its `crop` as text, the crop's `group`, and its `source`.

    The source is the first that knows the parcel: `label`, the `user`'s correction of a map, the
    `map`, or the `model`. A prediction whose group is not reliable is a `guess`. With
    `needs_group`, a label that no legend explains counts as none.
    """
    crops = pd.DataFrame(None, range(len(parcels)), ["crop", "group", "source"], object)

    def fill(labels: Labels, source: str | np.ndarray) -> list[str]:
        """Give the labels to the parcels that have no crop yet. Return those not understood."""
        found = labels.meanings(legend)
        names = [spelling(value) for value in labels.values]
        groups = [None if each is None else each.group or "other" for each in found]
        new = pd.DataFrame({"crop": labels.spread(names), "group": labels.spread(groups)})
        rows = crops["crop"].isna() & new["group" if needs_group else "crop"].notna()
        crops[rows] = new.assign(source=source)[rows]
        return [name for name, group in zip(names, groups, strict=True) if group is None]

    if label_field:
        unknown = fill(read_labels(parcels, label_field), "label")
        if unknown and needs_group:
            feedback.warn(
                tr(
                    "The labels {names} are in no legend, so the crop of these parcels is "
                    "predicted. Give a --legend that says which crops they are.",
                    names=listing(unknown),
                )
            )
    if corrections := corrections_field(parcels, series):
        fill(Labels.of(parcels.field(corrections)), "user")
    results, season = parcels.without_results().results, season_name(series)
    if results and records_of(parcels.source).get(SEASON_KEY, season) == season:
        fill(*_predicted(results.to_pandas(), "map"))
    lacking = crops["crop"].isna().to_numpy() & (np.diff(series.starts) > 0)
    if lacking.any():
        feedback.info(
            tr("The pretrained model gives the crop of {count:,} parcels.", count=lacking.sum())
        )
        # The model's warnings are about a crop map, so only its progress is passed on.
        step = feedback.part(0.1, 0.3)
        quiet = replace(step, emit=lambda e: step.emit(e) if e["type"] == "progress" else None)
        predicted = assess(series.take(np.flatnonzero(lacking)), load_model(None), quiet)
        fill(*_predicted(predicted.set_axis(np.flatnonzero(lacking)).reindex(crops.index), "model"))
    if guessed := (crops["source"] == "guess").sum():
        feedback.warn(
            tr(
                "The crop of {guessed:,} parcels is a guess: see the field crop_from. If you know "
                "the crops, name their field in --label-field.",
                guessed=guessed,
            )
        )
    return crops


def _predicted(fields: pd.DataFrame, source: str) -> tuple[Labels, np.ndarray]:
    """The crops of a map's fields, and the source of each."""
    reliable = fields.get("group_ok", fields["status"] == "ok").isin([True]).to_numpy()
    return Labels.of(fields["crop"]), np.where(reliable, source, "guess")
