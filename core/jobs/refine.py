"""The options of `refine`."""

from dataclasses import dataclass
from pathlib import Path

from .evaluate import LegendOptions
from .options import Group, Kind, Layer, option
from .predict import MapOptions
from .shared import OptionalParcelOptions, SeriesOptions, SurveyOptions


@dataclass(frozen=True, kw_only=True)
class RefiningOptions(SurveyOptions, LegendOptions):
    """What a job takes to refine its map with known crops."""

    label_field: str | None = option(
        Kind.FIELD,
        "Field with known crops",
        "Declared or observed crops to learn from, as names or codes. It may be empty for most "
        "parcels, and some may be wrong. Your corrections in crop_user are learnt too.",
        None,
    )


@dataclass(frozen=True, kw_only=True)
class Refine(SeriesOptions, OptionalParcelOptions, RefiningOptions, MapOptions):
    """Improve a crop map with the crops that you know.

    It starts from a model's answers, and learns from your corrections, from survey points or from
    declarations. One parcel is enough to start. Crops that you did not label are kept, and any new
    crop is learnt. Outside Europe, label about fifty parcels in the order of the field review.

    A labelled parcel's crop is predicted without its own label, so you can compare the two. The
    field crop_final holds your correction where there is one.
    """

    title = "Refine a crop map"
    group = Group.START
    results = {
        "CHANGED": (Kind.INTEGER, "Parcels whose crop changed"),
        "RELIABLE": (Kind.INTEGER, "Parcels that are reliable or set by you"),
        "TOTAL": (Kind.INTEGER, "Parcels on the map"),
    }

    series: Layer | None = option(  # type: ignore[assignment]
        Kind.TABLE,
        "Crop map or series table",
        "A crop map stands for its series and its parcels. With a series table, give the parcels "
        "too.",
        None,
    )
    save_model: Path | None = option(
        Kind.FILE_OUTPUT,
        "Refined model",
        "What was learnt, as a model to use on other parcels.",
        None,
        extensions=("onnx",),
    )
