from dataclasses import dataclass
from pathlib import Path

from .evaluate import LabelOptions
from .imagery import formula_option
from .options import Group, Job, Kind, Layer, option
from .shared import ParcelOptions, ScreeningOptions, SeriesOptions, seed_option

METHODS = (
    *("auto", "transfer", "xgboost", "random-forest", "cart", "svm", "knn", "mlp"),
    *("least-squares", "reservoir", "lstm", "tempcnn"),
)


@dataclass(frozen=True, kw_only=True)
class EncoderOptions(Job):
    model: Path | None = option(
        Kind.FILE,
        "Network to build on",
        "By default, the pretrained model for Europe.",
        None,
        extensions=("onnx",),
        advanced=True,
    )


@dataclass(frozen=True, kw_only=True)
class Train(SeriesOptions, ParcelOptions, LabelOptions, EncoderOptions, ScreeningOptions):
    """Train a model on parcels whose crop you know.

    Use it for crops or regions that the pretrained model does not know. Five parcels of each crop
    are a good start, and thirty are better. The labels may be names or codes. Label every crop
    that is common in the region: the model can only answer with the crops that you gave it. To
    learn from a few corrections, use Refine a crop map instead.

    The accuracy is measured on parcels that were held out in turn, by blocks of neighbours. Give
    the model to Predict crops or to Classify crops.
    """

    title = "Train a model"
    group = Group.CLASSIFY
    returns = ("Model", "the trained model")
    results = {
        "ACCURACY": (Kind.NUMBER, "Cross-validated accuracy"),
        "KAPPA": (Kind.NUMBER, "Cross-validated kappa"),
    }

    method: str = option(
        Kind.CHOICE,
        "Method",
        "auto blends the methods that do best on your parcels. transfer builds on the pretrained "
        "model, and is the best single method with few parcels. lstm and tempcnn need PyTorch.",
        "auto",
        choices=METHODS,
    )
    merge_codes: bool = option(
        Kind.SWITCH,
        "Merge RPG or HCAT codes into crops",
        "Learn grassland rather than PPH, PTR and PRL, for instance. Otherwise each label is a "
        "class of its own, unless a legend is given.",
        False,
    )
    variables: tuple[str, ...] | None = option(
        Kind.NAMES,
        "Variables",
        "The bands and indices that the model reads, and will need. By default, all of them.",
        None,
        advanced=True,
    )
    formula: str | None = formula_option(advanced=True)
    folds: int = option(
        Kind.INTEGER,
        "Validation folds",
        "The parcels are split into this many parts, each held out in turn.",
        5,
        minimum=2,
        maximum=20,
        advanced=True,
    )
    random_features: int = option(
        Kind.INTEGER,
        "Random features",
        "For least-squares: fit on this many random ReLU features, such as 1000. With 0 the "
        "model is linear.",
        0,
        minimum=0,
        maximum=5000,
        advanced=True,
    )
    from_scratch: bool = option(
        Kind.SWITCH,
        "Train the network from scratch",
        "By default lstm fine-tunes the pretrained model, and tempcnn the one that you give.",
        False,
        advanced=True,
    )
    steps: int | None = option(
        Kind.INTEGER,
        "Training steps",
        "For lstm and tempcnn. By default 150 to 1,500, by the number of parcels.",
        None,
        minimum=10,
        maximum=100_000,
        advanced=True,
    )
    seed: int = seed_option("The same seed gives the same model.")
    output: Path = option(
        Kind.FILE_OUTPUT, "Model", "The trained model, in one file.", extensions=("onnx",)
    )
    report: Path | None = option(
        Kind.FILE_OUTPUT,
        "Report",
        "How well the model did, as a web page. By default it is written beside the model.",
        None,
        extensions=("html",),
    )
    validation: Layer | None = option(
        Kind.LAYER_OUTPUT,
        "Validation",
        "The training parcels, each with the crop that it was given while it was held out.",
        None,
    )
