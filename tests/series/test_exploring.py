"""The figures of `pca`, `cluster` and `inspect`."""

import tracemalloc

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from parcelcrop import ParcelCropError, cluster, inspect, pca
from parcelcrop.core.explore.clusters import Clusters
from parcelcrop.core.explore.diagnosis import suspect_dates
from parcelcrop.core.feedback import Feedback
from sklearn.metrics import adjusted_rand_score

NAN = np.nan


def test_components_are_those_of_the_standardised_table(tables):
    days, _, truth, _ = tables.crops(50)
    series, output = tables.series(days, NDVI=truth, B11=truth**2 / 10), tables.path("parquet")
    result = pca(series=series, output=output, components=3)
    table = np.hstack([truth, truth**2]).astype(float)
    left, sizes, _ = np.linalg.svd((table - table.mean(axis=0)) / table.std(axis=0))
    scores = pd.read_parquet(output)[["PC1", "PC2", "PC3"]].to_numpy()
    assert np.abs(scores) == pytest.approx(np.abs(left[:, :3] * sizes[:3]), abs=2e-3)
    assert result["EXPLAINED"] == pytest.approx((sizes[:3] ** 2).sum() / (sizes**2).sum(), abs=1e-5)
    scaled = tables.run(pca, series, unit_variance=True).filter(like="PC")
    assert scaled.std(ddof=0).tolist() == pytest.approx([1] * 5, abs=1e-4)


def test_a_band_that_many_parcels_lack_does_not_cost_them_their_components(tables):
    days, _, truth, _ = tables.crops(10)
    partial = np.where(np.arange(10)[:, None] < 5, truth, NAN)
    assert tables.run(pca, tables.series(days, NDVI=truth, B8A=partial))["PC1"].notna().all()


@pytest.mark.parametrize(("command", "field"), [(pca, "PC1"), (cluster, "cluster")])
def test_of_five_parcels_one_seen_once_is_kept_without_a_result(tables, command, field):
    days, _, values, _ = tables.crops(5)
    values[2, 1:] = NAN
    table = tables.run(command, tables.series(days, NDVI=values), report=tables.path("html"))
    assert table[field].isna().tolist() == [False, False, True, False, False]
    assert table["status"][2] == "too_cloudy"


@pytest.mark.parametrize("kinds", [2, 4, 7])
def test_the_suggested_clusters_are_the_simulated_crops(tables, kinds):
    days, kind, _, values = tables.crops(140, kinds, missing=0.05, dates=50)
    assert (
        adjusted_rand_score(kind, tables.run(cluster, tables.series(days, NDVI=values))["cluster"])
        > 0.95
    )


def test_clusters_are_numbered_by_size_and_purity_counts_labelled_parcels(tables):
    days, _, truth, _ = tables.crops(10, kinds=2)
    series = tables.series(days, NDVI=truth[[0, 2, 1, 3, 5, 7]])
    labels = pd.DataFrame({"parcel_id": range(1, 7), "crop": ["a", "a", "b", "b", "a", None]})
    options = {"parcels": tables.store(labels), "label_field": "crop", "components": 2}
    result = cluster(series=series, output=tables.path("parquet"), clusters=2, **options)
    assert pd.read_parquet(result["OUTPUT"])["cluster"].tolist() == [2, 2, 1, 1, 1, 1]
    assert (result["CLUSTERS"], result["PURITY"]) == (2, 0.8)


def test_a_missed_cloud_makes_no_cluster(tables):
    days, kind = np.arange(100, 250, 5), np.arange(40) % 2
    values = np.tile(0.7 + 0.05 * kind[:, None], len(days))
    values[:20, 15] = 0.05
    series = tables.series(days, NDVI=values)
    assert adjusted_rand_score(kind, tables.run(cluster, series, clusters=2)["cluster"]) == 1
    unscreened = tables.run(cluster, series, clusters=2, screen_haze=False)
    assert adjusted_rand_score(kind, unscreened["cluster"]) < 0.1


def test_weight_on_position_makes_compact_zones(tables):
    days, _, truth, _ = tables.crops(20, kinds=2)
    x = 500_000 + 100 * np.arange(20) + 5000 * (np.arange(20) >= 12)
    parcels = tables.path("gpkg")
    shapes = shapely.box(x, 4_800_000, x + 90, 4_800_090)
    geopandas.GeoDataFrame({"parcel_id": np.arange(20) + 1}, geometry=shapes, crs=32631).to_file(
        parcels
    )
    series = tables.series(days, NDVI=truth)
    zones = tables.run(cluster, series, parcels=parcels, clusters=2, position_weight=0.7)
    assert zones["cluster"].tolist() == [1] * 12 + [2] * 8
    with pytest.raises(ParcelCropError, match="no positions"):
        tables.run(cluster, series, position_weight=0.7)


def test_clustering_is_seeded():
    points = np.random.default_rng(0).normal(size=(60, 8)).astype("float32")
    first, again, other = (Clusters.of(points, 9, seed, Feedback()).number for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_clustering_100_000_parcels_takes_a_few_copies_of_their_curves(tables):
    _, kind, truth, _ = tables.crops(100_000, dates=12)
    points = truth - truth.mean(axis=0)
    tracemalloc.start()
    clusters = Clusters.of(points, 3, 0, Feedback())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * points.nbytes
    assert adjusted_rand_score(kind, clusters.number) > 0.99


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([[0.1], [0.2], [0.3]], {"clusters": 4}, "3 parcels cannot make 4 clusters"),
        ([[0.1], [0.2]], {}, "give at least 3"),
        ([[0.1]] * 5, {}, "All parcels have the same NDVI"),
        ([[0.1]] * 5, {"label_field": "crop"}, "give --parcels too"),
    ],
)
def test_what_cannot_be_clustered_is_refused(tables, values, options, message):
    with pytest.raises(ParcelCropError, match=message):
        tables.run(cluster, tables.series([100, 110], NDVI=np.tile(values, 2)), **options)


def test_a_hazy_date_and_a_wrong_offset_are_suspect_but_not_their_neighbours(tables):
    days, _, _, values = tables.crops(60, dates=50)
    swir = values / 4
    assert suspect_dates({"NDVI": values, "B11": swir}, days) == []
    values[:, 22] -= 0.4
    swir[:, 35] += 0.1
    haze, offset = suspect_dates({"NDVI": values, "B11": swir}, days)
    assert (haze.date, haze.variable, offset.date, offset.variable) == (22, "NDVI", 35, "B11")
    assert offset.spike == pytest.approx(0.1, abs=0.02)


def test_a_curve_like_no_other_is_outlying_and_so_is_a_wrong_label(tables):
    days, kind, values, _ = tables.crops(90)
    values[7], kind[20] = 0.5, 0
    options = {"series": tables.series(days, NDVI=values), "output": tables.path("html")}
    labels = tables.store(pd.DataFrame({"parcel_id": range(1, 91), "crop": kind}))
    for more, expected in (({}, [7]), ({"parcels": labels, "label_field": "crop"}, [7, 20])):
        result = inspect(**options, **more, outliers=tables.path("parquet"))
        assert np.flatnonzero(pd.read_parquet(result["OUTLIERS"])["outlier"]).tolist() == expected
