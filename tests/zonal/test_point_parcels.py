"""Points, and collections with points, as parcels."""

import numpy as np
import parcelcrop
import pytest
import rasterstats
import shapely


def test_zonal_gives_the_value_under_each_point(raster, layer):
    rng = np.random.default_rng(0)
    path = raster(rng.random((40, 40)))
    points = layer(shapely.points(rng.uniform(0, 40, (50, 2))))
    found = parcelcrop.zonal(parcels=points, rasters=path, buffer=5)
    expected = rasterstats.point_query(list(found.geometry), path, interpolate="nearest")
    assert list(found["r_mean"]) == expected
    assert set(found["r_count"]) == {1}


def test_a_point_stands_for_its_pixel(scene, layer, extract):
    scl = np.full((20, 20), 4)
    scl[15:] = 9
    scene(red=500 + np.arange(40), scl=scl)
    shapes = [shapely.Point(3.5, 2.5), shapely.MultiPoint([(7.9, 2.1)]), shapely.Point(3.5, 38)]
    series = extract(layer([*shapes, shapely.Point(90, 2)], crs=4326), variables="B04")
    assert list(series["B04_median"][:2]) == pytest.approx([0.0503, 0.0507])
    assert list(series["status"][2:]) == ["too_cloudy", "no_imagery"]
    assert series["pixels"].isna().all()
    assert not series["narrow"].any()


def test_a_collection_stands_for_its_polygon(scene, layer, extract):
    scene()
    collection = shapely.GeometryCollection([shapely.box(2, 2, 8, 8), shapely.Point(30, 30)])
    series = extract(layer([collection, shapely.box(2, 2, 8, 8)]), buffer=0)
    assert list(series["pixels"]) == [36, 36]


def test_real_points_get_the_crop_of_their_parcel(data):
    import geopandas

    folder = data / "imagery" / "be-flanders-2018"
    parcels = geopandas.read_file(folder / "parcels.gpkg")
    points = parcels.set_geometry(shapely.get_point(parcels.maximum_inscribed_circle(), 0))
    by_parcel, by_point = (
        parcelcrop.classify(scenes=folder, parcels=layer) for layer in (parcels, points)
    )
    assert by_point["crop"].notna().all()
    reliable = by_parcel["status"] == "ok"
    assert (by_point["crop"] == by_parcel["crop"])[reliable].mean() > 0.8
