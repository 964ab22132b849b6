"""The scan against rasterstats' own choice of pixels."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given, settings
from hypothesis import strategies as st
from parcelcrop.core.files.parcels import repair
from parcelcrop.core.zonal.runs import scan
from rasterio.features import rasterize
from rasterstats.io import bounds_window, window_bounds

UTM = Affine(10, 0, 499_980, 0, -10, 4_900_020)


def reference(shape, transform, all_touched):
    (top, bottom), (left, right) = window = bounds_window(shape.bounds, transform)
    west, _, _, north = window_bounds(window, transform)
    place = Affine(transform.a, 0, west, 0, transform.e, north)
    size = bottom - top, right - left
    rows, columns = np.nonzero(rasterize([shape], size, transform=place, all_touched=all_touched))
    return sorted(zip((rows + top).tolist(), (columns + left).tolist(), strict=True))


def assert_same_pixels(shapes, transform, all_touched):
    pixels = [[] for _ in shapes]
    for parcel, row, start, stop in zip(*scan(shapes, transform, all_touched), strict=True):
        pixels[parcel] += [(row, column) for column in range(start, stop)]
    for shape, found in zip(shapes, pixels, strict=True):
        assert sorted(found) == (reference(shape, transform, all_touched) if shape else [])


corners = st.lists(st.tuples(st.integers(0, 16), st.integers(0, 16)), min_size=3, max_size=9)


@settings(max_examples=150)
@given(st.lists(st.tuples(corners, corners), min_size=1, max_size=4), st.booleans())
def test_edges_through_centres_and_corners_fall_as_in_rasterstats(rings, all_touched):
    def polygon(points):
        ring = np.array(points) * 5 + (UTM.c, UTM.f)
        return repair(np.array([shapely.Polygon(ring)]))[0] or shapely.Polygon()

    shapes = np.array([polygon(outer) - polygon(hole) for outer, hole in rings])
    assert_same_pixels(repair(np.where(shapely.is_empty(shapes), None, shapes)), UTM, all_touched)


def test_level_edges_of_a_hole_through_centres():
    ring = shapely.box(5, 5, 85, 85) - shapely.box(25, 25, 55, 55)
    shapes = np.array([ring, ring.reverse(), ring | shapely.box(105, 5, 135, 45)])
    assert_same_pixels(shapes, Affine(10, 0, 0, 0, -10, 200), False)


@pytest.mark.parametrize("all_touched", [False, True])
@pytest.mark.parametrize("snap", [0, 5])
@pytest.mark.parametrize(
    "register", ["nl-brp-2020/fields.shp", "fr-rpg-2022/PARCELLES_GRAPHIQUES.gpkg"]
)
def test_register_shapes(data, register, snap, all_touched):
    shapes = gpd.read_file(data / "registers" / register, rows=400).make_valid().to_crs(32631)
    shapes = shapely.set_precision(shapes.values, snap)
    assert_same_pixels(np.where(shapely.is_empty(shapes), None, shapes), UTM, all_touched)


def test_pixels_in_degrees_that_are_not_square(data):
    shapes = gpd.read_file(data / "registers/nl-brp-2020/fields.shp", rows=200).to_crs(4326)
    transform = Affine(0.000147, 0, 4.1, 0, -0.00009, 53.3)
    assert_same_pixels(np.array(shapes.make_valid().values), transform, False)
