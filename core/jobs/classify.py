"""The options of `classify`."""

from dataclasses import dataclass

from .download import OptionalSourceOptions
from .extract import ExtractOptions
from .imagery import formula_option
from .options import Group, Kind, Layer, option
from .predict import MapOptions
from .refine import RefiningOptions
from .shared import SeasonOptions


@dataclass(frozen=True, kw_only=True)
class Classify(ExtractOptions, OptionalSourceOptions, RefiningOptions, MapOptions, SeasonOptions):
    """Make a crop map from a folder of Sentinel-2 scenes and a parcel layer, in one step.

    Give it Level-2A scenes of one season, at least from spring to autumn, with as many dates as
    you have. Every parcel comes back with its crop, a confidence and a status. If some crops
    are known or declared, name their field: the map is then refined with them.

    Rely on the parcels whose status is ok: only they have their crop's full colour. An uncertain
    parcel needs a second look, and an unfamiliar one is like nothing that the model learnt. The
    other statuses say why a parcel has no crop.
    """

    title = "Classify crops from images"
    group = Group.START

    formula: str | None = formula_option(advanced=True)
    series: Layer | None = option(
        Kind.TABLE_OUTPUT,
        "Series table",
        "The observations behind the map. By default they are stored with the map.",
        None,
    )
