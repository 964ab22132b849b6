"""The pretrained model on real scenes that it never trained on."""

import parcelcrop
import pyogrio


def classify(scenes, parcels, folder):
    parcelcrop.classify(scenes=scenes, parcels=parcels, output=folder / "crops.gpkg")
    return pyogrio.read_dataframe(folder / "crops.gpkg", layer=0, read_geometry=False)


def test_wheat_and_vineyards_in_herault(data, tmp_path):
    folder = data / "imagery/fr-herault-2018"
    crops = classify(folder / "scenes", folder / "parcels/france_data_2018.shp", tmp_path)
    wheat, vines = (crops[crops["EC_hcat_n"].str.contains(word)] for word in ("wheat", "vineyards"))
    assert (len(crops), len(wheat), len(vines)) == (120, 20, 62)
    assert (wheat["crop_group"] == "winter_cereal").sum() >= 16
    arable = ~vines["crop"].isin(["vineyard", "orchard", "grassland", "other"])
    assert (arable & (vines["status"] == "ok")).sum() <= 3


def test_grass_and_maize_in_flanders(data, tmp_path):
    folder = data / "imagery/be-flanders-2018"
    crops = classify(folder / "scenes", folder / "parcels.gpkg", tmp_path)
    crops = crops[crops["crop_in"].isin(["grassland", "maize"])]
    right = crops[crops["crop"] == crops["crop_in"]]
    assert len(crops) == 12
    assert len(right) >= 9
    assert (right["status"] == "ok").mean() >= 0.5
