"""The labelled sets that the pretrained model learns from, and what their labels allow."""

import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.api import function
from ..core.imagery.variables import index_of
from ..core.jobs.options import Layer
from ..core.series.reading import read_series
from ..core.series.season import in_season
from ..core.series.table import Series
from ..core.terms.crops import CLASSES, GROUP_OF
from ..core.terms.season import LENGTH, Season

EUROPEAN = (
    "at-2017-l1c",
    "dk-2017-l1c",
    "europe-2017-2021",
    "fr-brittany-2018",
    "fr-corsica-2022",
    "fr-gascony-2023",
    "fr-tarn-2018",
    "nl-brabant-2025",
)
AMERICAN = ("us-arkansas-2021", "us-california-2021")
MAIN = ("grassland", "winter_wheat", "winter_barley", "maize", "rapeseed")
UNTUNED = "fr-tarn-2018"  # no choice, and no calibration, rests on its score
#: The sets that are left out together. They lie in different climates.
LEFT_OUT = (
    ("fr-tarn-2018",),
    ("at-2017-l1c", "fr-brittany-2018", *AMERICAN),
    ("europe-2017-2021",),
    ("fr-gascony-2023", "nl-brabant-2025"),
    ("dk-2017-l1c", "fr-corsica-2022"),
)
FOLDS = Path("build/folds")  # where the models that left some sets out are kept
#: Days of season at which a series may end.
CUTS = {
    f"to {date}": Season.day(date)
    for date in ("30 April", "31 May", "30 June", "31 July", "31 August", "30 September")
}

#: Model-labelled from the Hérault images, in UTM 31N. The boxes avoid that set's parcels, and the
#: squares of woods and villages on which the model is tested.
_COVERS = {
    "woods": (
        (523620, 4829490, 524100, 4829570),
        (523600, 4829640, 523720, 4829760),
        (524580, 4829500, 524680, 4829700),
        (525460, 4829280, 525840, 4829380),
        (525490, 4832520, 525590, 4832590),
    ),
    "village": (
        (525700, 4830270, 525790, 4830400),
        (523900, 4831060, 523980, 4831150),
        (523760, 4831020, 523900, 4831080),
        (525380, 4829860, 525480, 4829960),
        (525640, 4829820, 525800, 4829880),
    ),
}

_SUMMER = tuple(crop for crop in CLASSES if GROUP_OF[crop] == "summer_crop" and crop != "rice")
#: What a source's own label still tells where it fits no single class. For training only.
_LOOSE_LABELS = {
    ("winter_wheat",): ("winter wheat or triticale",),
    (*_SUMMER, "other"): ("unidentified summer crop",),
    # In the south of France, "spring" varieties are sown in winter.
    ("winter_wheat", "spring_cereal"): ("spring_common_soft_wheat", "spring_durum_hard_wheat"),
    ("winter_barley", "spring_cereal"): ("spring_common_barley", "spring_common_oats"),
    # Woods that a farmer declares are grazed, or grown for their fruit.
    ("not_farmland", "orchard"): ("oak", "trees_unspecified", "trees_unspecified_deciduous"),
    ("not_farmland",): ("evergreen forest", "open_water"),
    ("not_farmland", "other"): ("shrubland", "reed", "grassland_with_tree_shrub"),
    ("grassland", "other"): (
        *("grassland/pasture", "non_cropland_herbaceous", "not_cultivated_fallow"),
        *("fallow", "fodder_mixtures", "other hay"),
    ),
    ("other",): (
        *("cabages", "carrots", "cauliflowers & brocoli", "chard", "fennel"),
        *("leeks & other alliaceous vegetables", "onions and shallots", "other vegetables"),
        *("pumpkin, squash and gourds", "pumpkin_squash_gourd", "watermelons", "watermelon"),
        *(
            "melon",
            "basil",
            "strawberries",
            "flower crops",
            "flower_crops",
            "flax, hemp and similar",
        ),
        *("greenhouse_foil_film_indoor", "herb_spice_medicinal_crops", "unspecified_sorghum"),
    ),
}


@dataclass(frozen=True)
class Source:
    """One set, cut to each parcel's season.

    `crop` is each parcel's class or group, "" when unsure: the truth for scoring. `allowed` is
    bool[parcels, classes], the classes that training accepts; all false to leave a parcel out.
    """

    name: str
    series: Series
    crop: np.ndarray
    allowed: np.ndarray
    #: The source's own, finer label: which fruit, which vegetable.
    kind: np.ndarray


def read_source(name: str) -> Source:
    """Read a set from the folder that PARCELCROP_DATA names."""
    folder = Path(os.environ.get("PARCELCROP_DATA", "")) / "series" / name
    if not folder.is_dir():
        raise FileNotFoundError(
            f"The labelled set {folder} is missing. Set PARCELCROP_DATA to the reference data."
        )
    series = read_series(Layer(folder / "series.parquet"))
    parcels = pd.read_parquet(folder / "parcels.parquet").set_index("parcel_id").loc[series.ids]
    series = replace(
        series,
        origin=np.array([Season().first_date(year) for year in parcels["season"]], "datetime64[D]"),
    )
    if "lon" in parcels:
        lon, lat = parcels[["lon", "lat"]].to_numpy().T
        series = replace(series, facts=series.facts.assign(lon=lon, lat=lat))
    series = series.rows((series.day >= 0) & (series.day < LENGTH))
    crop = parcels["crop"].fillna("").replace("lucerne", "grassland").to_numpy(str)
    allowed = members(crop)
    for classes, labels in _LOOSE_LABELS.items():
        allowed[parcels["source_label"].isin(labels)] = np.isin(CLASSES, classes)
    return Source(name, series, crop, allowed, parcels["source_label"].to_numpy(str))


@cache
def read_covers() -> dict[str, Series]:
    """Real woods and villages: squares of 40 m that tile each box of `_COVERS`."""
    import geopandas
    import shapely

    scenes = Path(os.environ["PARCELCROP_DATA"], "imagery", "fr-herault-2018", "scenes")
    found = {}
    for cover, boxes in _COVERS.items():
        squares = [
            shapely.box(x, y, x + 40, y + 40)
            for west, south, east, north in boxes
            for x in range(west, east - 39, 20)
            for y in range(south, north - 39, 20)
        ]
        parcels = geopandas.GeoDataFrame(geometry=squares, crs="EPSG:32631")
        table = function("extract")(scenes=scenes, parcels=parcels)
        found[cover] = in_season(read_series(Layer.parse(table)), Season(2018))
    return found


def views(series: Series) -> dict[str, Series]:
    """The set as it is, as NDVI alone, and cut short at each of `CUTS`."""
    if "NDVI" in series.variables:
        ndvi = series.central("NDVI")
    else:
        ndvi = index_of("NDVI", B04=series.central("B04"), B08=series.central("B08"))
    cut = {name: series.rows(series.day <= day) for name, day in CUTS.items()}
    return {"whole": series, "NDVI": replace(series, values={"NDVI": ndvi}), **cut}


def members(crop: np.ndarray) -> np.ndarray:
    """bool[parcels, classes]: the class that each label names, or all those of its group."""
    return (crop[:, None] == np.array(CLASSES)) | (crop[:, None] == np.array([*GROUP_OF.values()]))
