"""The options of `map`."""

from dataclasses import dataclass

from .download import FetchingOptions
from .options import Group, Kind
from .predict import MapOptions
from .register import RegisterOptions


@dataclass(frozen=True, kw_only=True)
class Map(RegisterOptions, FetchingOptions, MapOptions):
    """Make a crop map from an area and a year, with nothing to download by hand.

    It fetches the official parcels and a season of Sentinel-2 scenes, and gives every parcel a
    crop, a confidence and a status. If that year's declarations are published, the map is refined
    with them. It knows the registers of France, the Netherlands, Flanders, Denmark, Austria and
    Spain. Elsewhere, give your own parcels and a source to Classify crops.

    The log states the size before the download starts: about 500 MB for a few kilometres. You can
    cancel at any time. The next run carries on from there, and later runs fetch only new dates.
    """

    title = "Area to crop map"
    group = Group.START
    results = {
        "SERIES": (Kind.TABLE_OUTPUT, "Series table"),
        "YEAR": (Kind.INTEGER, "Year of the register"),
    }
