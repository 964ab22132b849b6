from dataclasses import dataclass
from pathlib import Path

from .options import Group, Kind, Layer, option
from .shared import OptionalParcelOptions, ScreeningOptions, SeriesOptions


@dataclass(frozen=True, kw_only=True)
class MapOptions(ScreeningOptions):
    """What every job that writes a crop map takes."""

    model: Path | None = option(
        Kind.FILE,
        "Your own model",
        "A model made by Train a model or Refine a crop map. By default, the pretrained model for "
        "Europe.",
        None,
        extensions=("onnx",),
    )
    output: Layer = option(
        Kind.LAYER_OUTPUT,
        "Crop map",
        "Every parcel with its crop, confidence and status. Writing onto an earlier map keeps "
        "your corrections in crop_user, and the fields that you added.",
    )
    report: Path | None = option(
        Kind.FILE_OUTPUT,
        "Report",
        "Hectares by crop and status, as a web page.",
        None,
        extensions=("html",),
    )


@dataclass(frozen=True, kw_only=True)
class Predict(SeriesOptions, OptionalParcelOptions, MapOptions):
    """Give each parcel a crop, from its time series.

    Rely on the parcels whose status is ok: only they have their crop's full colour. An uncertain
    parcel is pale and hatched; look at its second choice and its group, which is often right when
    the crop is not. An unfamiliar parcel is like nothing that the model learnt. The other statuses
    say why a parcel has no crop.

    Write your own corrections in the field crop_user. They are kept when you run again onto the
    same map, and Refine a crop map learns from them.
    """

    title = "Predict crops from a series table"
    group = Group.CLASSIFY
