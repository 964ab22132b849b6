from dataclasses import dataclass
from pathlib import Path

from ..terms.code_lists import CODE_LISTS
from .options import Group, Job, Kind, Layer, option
from .shared import SurveyOptions, seed_option


@dataclass(frozen=True, kw_only=True)
class LegendOptions(Job):
    """What the labels stand for."""

    legend: Layer | None = option(
        Kind.FILE,
        "Legend",
        "A table with the columns code and crop, and optionally group, that says what your labels "
        "stand for; or a EuroCrops mapping. National codes, HCAT and common crop names need none.",
        None,
        advanced=True,
    )
    code_list: str = option(
        Kind.CHOICE,
        "National list of crop codes",
        "The country whose codes or names the labels are. auto finds it from the parcels' position "
        "and the labels. Choose none if the codes are your own.",
        "auto",
        choices=("auto", "none", *CODE_LISTS),
        advanced=True,
    )

    @property
    def chosen_code_list(self) -> str:
        """Codes that have a legend of the user's own are not taken for a country's."""
        return "none" if self.legend and self.code_list == "auto" else self.code_list


@dataclass(frozen=True, kw_only=True)
class LabelOptions(SurveyOptions, LegendOptions):
    """What every job that reads known crops takes."""

    label_field: str | None = option(
        Kind.FIELD,
        "Field with the known crop",
        "The declared or observed crop, as names or codes. It may be empty for some parcels.",
        None,
    )


@dataclass(frozen=True, kw_only=True)
class Evaluate(LabelOptions):
    """Measure how often a crop map agrees with known crops.

    The report gives accuracy, kappa, the precision, recall and F1 of each crop, and a confusion
    matrix, by parcel and by area. It shows the reliable parcels, all assessed parcels, and the
    share that could not be assessed. Parcels that the model was trained on are left out.

    RPG codes and HCAT names or codes are compared with the pretrained crops as they are. A crop
    that is known only by its group, such as triticale, counts in the figures by group.

    From a random sample of known crops it also estimates each crop's hectares, with a 95% interval.
    To get such a sample, give a sample size and no known crop. Fill in the field crop_seen of the
    parcels that were drawn, and then evaluate that layer.
    """

    title = "Evaluate a crop map"
    group = Group.CLASSIFY
    returns = (
        "dict[str, Any]",
        "a dict of the figures, with MATRIX, SCORES, AREAS or SAMPLE as frames",
    )
    results = {
        "ACCURACY": (Kind.NUMBER, "Accuracy"),
        "KAPPA": (Kind.NUMBER, "Kappa"),
        "MACRO_F1": (Kind.NUMBER, "Macro F1"),
        "ACCURACY_AREA": (Kind.NUMBER, "Accuracy by area"),
        "ACCURACY_OK": (Kind.NUMBER, "Accuracy of the reliable parcels"),
        "ACCURACY_GROUP": (Kind.NUMBER, "Accuracy by group"),
        "NOT_ASSESSED": (Kind.NUMBER, "Share of parcels not assessed"),
    }

    parcels: Layer = option(
        Kind.PARCELS, "Crop map", "A layer or table with both the known and the predicted crop."
    )
    predicted_field: str = option(
        Kind.FIELD, "Field with the predicted crop", "On a crop map, crop or crop_group.", "crop"
    )
    sampling: str = option(
        Kind.CHOICE,
        "How the known crops were chosen",
        "random-parcels: parcels were drawn at random. random-points: places were drawn, so a "
        "large parcel had more chance. Either may be stratified by mapped crop. A sample that was "
        "drawn here is recognised by itself.",
        "not-random",
        choices=("not-random", "random-parcels", "random-points"),
    )
    sample_size: int | None = option(
        Kind.INTEGER,
        "Draw a sample of this size",
        "Instead of evaluating the map, draw parcels to visit, stratified by mapped crop. Four "
        "times as many halve the intervals.",
        None,
        minimum=2,
        maximum=100_000,
    )
    seed: int = seed_option("The same seed draws the same sample.")
    output: Path = option(
        Kind.FILE_OUTPUT, "Report", "The accuracy report, as a web page.", extensions=("html",)
    )
    matrix: Layer | None = option(
        Kind.TABLE_OUTPUT,
        "Confusion matrix",
        "A row for each known crop, and a column of counts for each predicted crop.",
        None,
    )
    scores: Layer | None = option(
        Kind.TABLE_OUTPUT,
        "Scores by crop",
        "Precision, recall and F1 of each crop, by parcel and by area.",
        None,
    )
    areas: Layer | None = option(
        Kind.TABLE_OUTPUT,
        "Estimated areas",
        "Each crop's mapped and estimated hectares, with the 95% interval. It needs a random "
        "sample.",
        None,
    )
    sample: Layer | None = option(
        Kind.LAYER_OUTPUT,
        "Sample to visit",
        "The parcels that were drawn. By default they are written beside the report.",
        None,
    )
