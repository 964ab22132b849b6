"""`zones` on painted fields whose patterns are known, and on two real fields that are joined."""

import geopandas
import numpy as np
import parcelcrop
import pytest
import rasterio
import shapely
from affine import Affine
from parcelcrop import ParcelCropError


def by_parcel(layer):
    return dict(iter(layer.groupby("parcel_id")))


def halves(fields, weak=0.6):
    return fields.crop(190, np.where(fields.column < 8, weak, 1.0))


def test_zones_follow_the_pattern_and_are_ranked_by_vigour(fields):
    thirds = fields.crop(190, np.select([fields.row < 6, fields.row < 13], [0.7, 1.0], 0.4))
    two_crops = np.where(fields.row > fields.column, fields.crop(130), fields.crop(220))
    inputs = fields.write({"halves": halves(fields), "thirds": thirds, "two_crops": two_crops})
    found = by_parcel(parcelcrop.zones(**inputs))
    assert found["halves"]["area_ha"].tolist() == pytest.approx([2.4, 1.6], abs=0.05)
    means = [fields.crop(190, vigour).mean() for vigour in (1, 0.6)]
    assert found["halves"]["NDVI_mean"].tolist() == pytest.approx(means, abs=0.005)
    assert found["thirds"]["zone"].tolist() == [1, 2, 3]
    assert found["thirds"]["area_ha"].tolist() == pytest.approx([1.4, 1.2, 1.4], abs=0.05)
    assert found["two_crops"]["area_ha"].tolist() == pytest.approx([2, 2], abs=0.25)
    assert found["two_crops"].count_coordinates().max() < 12  # a line, and no staircase
    assert parcelcrop.zones(**inputs, zones=2)["n_zones"].max() == 2


def test_noise_hedges_specks_and_one_missed_cloud_make_no_zone(fields):
    plain, cloud = fields.crop(190), fields.crop(190)
    cloud[5, :, :7] = 0.1
    edge = np.minimum(fields.row, fields.column) == 0
    speck = (abs(fields.row - 9) < 2) & (abs(fields.column - 9) < 2)
    parcels = {
        "plain": plain,
        "noisy": plain + np.random.default_rng(1).normal(0, 0.08, plain.shape),
        "hedge": np.where(edge, 0.85, plain),
        "track": np.where(fields.column == 9, 0.15, plain),
        "speck": np.where(speck, 0.15, plain),
        "cloud": cloud,
    }
    inputs = fields.write(parcels)
    layer = parcelcrop.zones(**inputs, screen_haze=False)
    assert layer["parcel_id"].tolist() == list(parcels)
    assert layer.geometry.geom_equals(inputs["parcels"].geometry).all()
    assert len(by_parcel(parcelcrop.zones(**inputs, min_area=0.04))["speck"]) == 2


@pytest.mark.parametrize("crs", [32631, 4326])
def test_zones_tile_an_awkward_parcel_and_no_patch_is_too_small(fields, crs):
    pattern = 0.7 + 0.3 * np.sin(fields.row / 2.5) * np.cos(fields.column / 3)
    inputs = fields.write({"a": fields.crop(190, pattern), "b": halves(fields)})
    a, b = inputs["parcels"].geometry
    holed = a.difference(a.centroid.buffer(25)).intersection(a.centroid.buffer(120))
    two_parts = b.difference(shapely.LineString(shapely.get_coordinates(b)[[0, 2]]).buffer(8))
    inputs["parcels"] = inputs["parcels"].set_geometry([holed, two_parts], crs=32631).to_crs(crs)
    layer = parcelcrop.zones(**inputs, min_area=0.2, zones=4)
    assert layer.crs == crs
    for whole, zones in zip(
        (holed, two_parts), by_parcel(layer.to_crs(32631)).values(), strict=True
    ):
        assert len(zones) > 1
        assert zones.is_valid.all()
        assert zones.area.sum() == pytest.approx(whole.area, rel=1e-4)
        assert zones.union_all().symmetric_difference(whole).area < 2
        assert zones.explode().area.min() > 0.2 * 9900


def test_only_the_chosen_dates_count(fields):
    later = (fields.dates >= "2021-07-01")[:, None, None]
    inputs = fields.write({"a": np.where(later, halves(fields), fields.crop(190))})
    assert len(parcelcrop.zones(**inputs, end="2021-06-30")) == 1
    assert parcelcrop.zones(**inputs, start="2021-07-01", end="2021-07-10")["n_obs"].tolist() == [
        1,
        1,
    ]
    with pytest.raises(ParcelCropError, match="no scene from 2022-01-01"):
        parcelcrop.zones(**inputs, start="2022-01-01")


def test_scenes_on_other_grids_show_the_same_ground(fields):
    inputs = fields.write({"a": halves(fields)})
    expected = parcelcrop.zones(**inputs)
    for path in sorted(inputs["scenes"].iterdir())[::3]:
        with rasterio.open(path) as file:
            profile, values = file.profile, np.pad(file.read(1), ((0, 0), (5, 0)), "reflect")
        profile |= {"width": 25, "transform": profile["transform"] @ Affine.translation(-5, 0)}
        with rasterio.open(path, "w", **profile) as file:
            file.write(values, 1)
    found = parcelcrop.zones(**inputs)
    assert found.drop(columns="geometry").equals(expected.drop(columns="geometry"))


def test_groups_of_parcels_give_the_same_zones(fields, monkeypatch):
    inputs = fields.write({n: halves(fields, 0.3 + n / 10) for n in range(5)})
    expected = parcelcrop.zones(**inputs)
    monkeypatch.setattr("parcelcrop.core.zonal.pixels._MAX_PIXELS", 500)
    assert parcelcrop.zones(**inputs).equals(expected)


def test_a_parcel_without_zones_keeps_a_row_that_says_why(fields):
    inputs = fields.write({"a": halves(fields)})
    [field] = inputs["parcels"].geometry
    shapes = {
        "ok": field,
        "too_small": field.centroid.buffer(4),
        "too_large": field.buffer(8000),
        "too_cloudy": field.buffer(100),  # Most of it lies outside the scenes.
        "no_imagery": shapely.affinity.translate(field, 5000),
        "bad_geometry": None,
    }
    parcels = geopandas.GeoDataFrame({"why": list(shapes)}, geometry=[*shapes.values()], crs=32631)
    layer = parcelcrop.zones(scenes=inputs["scenes"], parcels=parcels)
    assert layer["status"].tolist() == layer["why"].tolist() == ["ok", *shapes]
    assert layer["zone"].isna().tolist() == [False] * 2 + [True] * 5
    with pytest.raises(ParcelCropError, match="holds no polygon"):
        parcelcrop.zones(scenes=inputs["scenes"], parcels=parcels.set_geometry(parcels.centroid))


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
def test_a_rate_that_the_user_added_stays_on_its_zone(fields, tmp_path, suffix):
    inputs = fields.write({"a": halves(fields), "b": fields.crop(190)})
    output = tmp_path / f"zones.{suffix}"
    parcelcrop.zones(**inputs, output=output)
    geopandas.read_file(output, layer=0).assign(rate=[120, 80, 100]).to_file(output)
    parcelcrop.zones(**inputs, output=output)
    assert geopandas.read_file(output, layer=0)["rate"].tolist() == [120, 80, 100]
    with pytest.raises(ParcelCropError, match="rate|outlines"):
        parcelcrop.zones(**inputs, output=output, min_area=3)
    assert geopandas.read_file(output, layer=0)["rate"].tolist() == [120, 80, 100]


def test_other_settings_replace_zones_that_the_user_has_not_touched(fields, tmp_path):
    inputs = fields.write({"a": halves(fields)})
    inputs["parcels"] = inputs["parcels"].assign(farm="North", crop_user="maize")
    for min_area, count in ((0.25, 2), (3, 1), (0.25, 2)):
        parcelcrop.zones(**inputs, output=tmp_path / "zones.gpkg", min_area=min_area)
        assert len(geopandas.read_file(tmp_path / "zones.gpkg", layer="zones")) == count
