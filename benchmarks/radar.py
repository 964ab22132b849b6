"""What radar adds to `train`, on real parcels. It needs what `refining.py` needs.

Every parcel is judged while its whole block of the map is held out. One without a crop is an error.
"""

import logging

import numpy as np
import pandas as pd
import parcelcrop
from measure import print_table
from refining import DATA, network_without, share, table_of
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, KFold

SETS = ("ca-2017", "europe-2017-2021", "fr-corsica-2022", "fr-gascony-2023")
FOLDS = 3


def common(parcels: pd.DataFrame) -> pd.DataFrame:
    return parcels[parcels["crop"].map(parcels["crop"].value_counts()) >= 10]


def held_out(
    taught: pd.DataFrame, tested: pd.DataFrame, parcels: pd.DataFrame, **options: object
) -> pd.DataFrame:
    """Each parcel's crop on the series `tested`, from a model of other blocks' series `taught`."""
    if "lon" in parcels:
        blocks = parcels[["lon", "lat"]].mul(10).round().astype(str).agg(" ".join, axis=1)
        folds = GroupKFold(FOLDS).split(parcels, groups=blocks)
    else:
        folds = KFold(FOLDS, shuffle=True, random_state=0).split(parcels)
    maps = []
    for fold, (train, test) in enumerate(folds):
        known = parcels.iloc[train][["parcel_id", "crop"]].rename(columns={"crop": "truth"})
        unknown = parcels.iloc[test][["parcel_id", "crop"]].rename(columns={"crop": "truth"})
        model = parcelcrop.train(
            series=taught, parcels=known, label_field="truth", folds=3, **options
        )
        crops = parcelcrop.predict(series=tested, parcels=unknown, model=model)
        maps.append(crops.assign(fold=fold))
    crops = pd.concat(maps, ignore_index=True)
    return crops.assign(right=crops["crop"].astype(object).fillna("") == crops["truth"])


def with_and_without(name: str) -> list[object]:
    folder, parcels = DATA / "series" / name, common(table_of(name))
    optical, radar = (pd.read_parquet(folder / f"{n}.parquet") for n in ("series", "radar"))
    cloudy = optical[~pd.to_datetime(optical["date"]).dt.month.between(5, 7)]
    both, cloudy_both = (pd.concat([each, radar]) for each in (optical, cloudy))
    model = network_without(name)

    def errors(taught: pd.DataFrame, tested: pd.DataFrame) -> str:
        try:
            crops = held_out(taught, tested, parcels, model=model)
        except parcelcrop.ParcelCropError as error:
            return error.code
        reliable = share(crops["right"][crops["status"] == "ok"])
        return f"{(~crops['right']).sum():,} ({crops['crop'].isna().sum():,}); `ok` {reliable}"

    cases = ((optical, optical), (both, both), (cloudy, cloudy), (cloudy_both, cloudy_both))
    return [name, len(parcels), *(errors(*case) for case in (*cases, (both, cloudy_both)))]


def radar_alone() -> list[object]:
    """Kelso has no positions, so its folds are random."""
    folder = DATA / "radar" / "uk-kelso-2018"
    radar, parcels = (pd.read_parquet(folder / f"{n}.parquet") for n in ("radar", "parcels"))
    parcels = common(parcels.assign(crop=parcels["source_label"]))
    crops = held_out(radar, radar, parcels)
    curves = radar.assign(ratio=radar["VH"] - radar["VV"]).pivot(index="parcel_id", columns="date")
    curves = curves.loc[crops["parcel_id"]].to_numpy()
    forest = np.zeros(len(crops), bool)
    for fold in range(FOLDS):
        test = (crops["fold"] == fold).to_numpy()
        trees = RandomForestClassifier(300, random_state=0).fit(
            curves[~test], crops["truth"][~test]
        )
        forest[test] = trees.predict(curves[test]) == crops["truth"][test]
    return ["uk-kelso-2018", len(crops), (~crops["right"]).sum(), (~forest).sum()]


if __name__ == "__main__":
    logging.getLogger("parcelcrop").setLevel(logging.ERROR)
    header = [
        "Errors (without a crop)",
        "Parcels",
        "Optical",
        "With radar",
        "No optical from May to July",
    ]
    header += ["The same with radar", "The same, but trained on all dates"]
    print_table(header, map(with_and_without, SETS))
    print_table(["Errors with radar alone", "Parcels", "`train`", "Random forest"], [radar_alone()])
