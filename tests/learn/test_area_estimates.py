"""Areas with 95% intervals, and the samples that they come from."""

import geopandas as gpd
import numpy as np
import pandas as pd
import parcelcrop
import pytest
import shapely
from parcelcrop import ParcelCropError
from parcelcrop.core.crops.area_estimates import stratified_estimate

# The worked example of Olofsson et al. (2014): rows are the map, and pixels are 0.09 ha.
CLASSES = ["deforestation", "forest gain", "stable forest", "stable non-forest"]
MATRIX = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
PIXELS = [200_000, 150_000, 3_200_000, 6_450_000]


@pytest.fixture
def paper():
    """The sampled pixels, and an unlabelled parcel for the rest of each class."""
    rows = []
    for mapped, counts, pixels in zip(CLASSES, MATRIX, PIXELS, strict=True):
        rows += [(mapped, seen, 0.09) for seen in np.repeat(CLASSES, counts)]
        rows.append((mapped, None, 0.09 * (pixels - sum(counts))))
    return pd.DataFrame(rows, columns=["crop", "seen", "area_ha"])


@pytest.fixture
def land():
    """A simulated map of 900 parcels that calls a fifth of the maize rice."""
    random = np.random.default_rng(0)
    truth = random.choice(["maize", "rice", "potato"], 900, p=[0.6, 0.3, 0.1])
    crop = np.where((truth == "maize") & (random.random(900) < 0.2), "rice", truth)
    west = 4_000_000 + 1000 * np.arange(900)
    shapes = shapely.box(west, 3_000_000, west + random.uniform(20, 900, 900), 3_000_100)
    fields = {"parcel_id": np.arange(900), "truth": truth, "crop": crop}
    return gpd.GeoDataFrame(fields, geometry=shapes, crs=3035)


@pytest.mark.parametrize("sampling", ["random-parcels", "random-points"])
def test_the_worked_example_of_olofsson(paper, sampling):
    areas = parcelcrop.evaluate(parcels=paper, label_field="seen", sampling=sampling)["AREAS"]
    areas = areas.set_index("crop").loc[CLASSES]
    assert areas["area_ha"].round().tolist() == [21_158, 11_686, 285_770, 581_386]
    assert areas["margin_ha"].round().tolist() == [6_158, 3_756, 15_510, 16_282]
    assert areas["precision"].round(2).tolist() == [0.88, 0.73, 0.93, 0.96]
    assert areas["recall"].round(2).tolist() == [0.75, 0.85, 0.93, 0.96]


def test_parcels_that_had_equal_chances_weigh_by_their_area():
    units = pd.DataFrame({"stratum": "a", "seen": ["a", "b"], "weight": [9.0, 1.0], "draws": 1})
    table = stratified_estimate(units, pd.Series({"a": 100.0}), []).table
    assert table["area_ha"].tolist() == [90, 10]


def test_an_estimate_of_zero_comes_with_a_caution():
    units = pd.DataFrame({"stratum": "barley", "seen": ["wheat"] * 3, "weight": 1.0, "draws": 1})
    [caution] = stratified_estimate(units, pd.Series({"barley": 100.0}), []).warnings
    assert "no parcel of barley" in caution


def test_a_crop_that_was_not_sampled_widens_every_interval(paper):
    paper.loc[paper["crop"] == "forest gain", "seen"] = None
    found = parcelcrop.evaluate(parcels=paper, label_field="seen", sampling="random-points")
    first = found["AREAS"].set_index("crop").loc["deforestation"]
    assert first["high_ha"] - first["area_ha"] == pytest.approx(6_158 + 13_500, abs=1)


def test_a_drawn_sample_corrects_the_mapped_areas(land, tmp_path):
    drawn = parcelcrop.evaluate(parcels=land, sample_size=400, output=tmp_path / "plan.html")
    sample = parcelcrop.read_layer(drawn["SAMPLE"])
    assert sample["draws"].sum() == 400
    assert sample.groupby("crop")["draws"].sum().min() >= 20
    sample["crop_seen"] = sample["truth"]
    areas = parcelcrop.evaluate(parcels=sample)["AREAS"].set_index("crop")
    true = land.area.groupby(land["truth"]).sum() / 10_000
    for crop in ("maize", "rice"):
        assert areas["low_ha"][crop] < true[crop] < areas["high_ha"][crop]
        assert not areas["low_ha"][crop] < areas["mapped_ha"][crop] < areas["high_ha"][crop]
    assert areas["area_ha"].sum() == pytest.approx(true.sum(), rel=1e-4)
    with pytest.raises(ParcelCropError, match="removed from the sample"):
        parcelcrop.evaluate(parcels=sample[1:])


@pytest.mark.parametrize("suffix", ["gpkg", "csv"])
def test_a_visited_sample_is_not_drawn_over(land, tmp_path, suffix):
    path = tmp_path / f"sample.{suffix}"
    for seed in (0, 1):
        parcelcrop.evaluate(parcels=land, sample_size=30, sample=path, seed=seed)
    visited = parcelcrop.read_layer(path).assign(crop_seen="rice")
    visited.to_csv(path, index=False) if suffix == "csv" else visited.to_file(path)
    with pytest.raises(ParcelCropError, match="crop_seen"):
        parcelcrop.evaluate(parcels=land, sample_size=30, sample=path, seed=2)


def test_each_random_point_counts(land):
    places = land.iloc[[*range(60), 0, 0]]
    points = gpd.GeoDataFrame({"seen": places["truth"]}, geometry=places.centroid)
    options = {"label_points": points, "points_field": "seen", "sampling": "random-points"}
    assert parcelcrop.evaluate(parcels=land, **options)["AREAS"]["sampled"].sum() == 62


def test_areas_need_a_random_sample(land, tmp_path):
    land["crop_user"] = land["copy"] = land["truth"].where(land.index < 80)
    land["crop_final"] = land["crop_user"].fillna(land["crop"])
    assert "AREAS" not in parcelcrop.evaluate(parcels=land, label_field="crop_user")
    random = {"sampling": "random-parcels"}
    for options, message in (
        (random | {"label_field": "crop_user"}, "chosen for review"),
        (random | {"label_field": "copy"}, "chosen for review"),
        (random | {"label_field": "truth", "predicted_field": "crop_final"}, "hide its errors"),
        ({"label_field": "truth", "areas": tmp_path / "areas.csv"}, "only from a random sample"),
        ({"sample_size": 5}, "take 6 or more"),
    ):
        with pytest.raises(ParcelCropError, match=message):
            parcelcrop.evaluate(parcels=land, **options)
