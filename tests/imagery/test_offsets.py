import json
import shutil

import numpy as np
import pytest
import rasterio
from parcelcrop.core.errors import ParcelCropError
from pytest import approx


def test_dark_pixels_in_one_scene_settle_similarly_named_ones(loose, read, log):
    loose("20230501", 400, 4000)
    assert [f.red for f in read(loose("20230601", 1500, 3500))] == approx([0.04, 0.15])
    assert "No reflectance offset in T31TEJ_20230501, T31TEJ_20230601: dark pixels" in log.text


def test_vegetation_that_is_never_dark_has_the_offset_in(loose, read, log):
    assert read(loose("20230501", 1400, 5000))[0].red == approx(0.04)
    assert "Reflectance offset of -1000 in" in log.text


def test_the_offset_may_start_on_25_january_2022(loose, read):
    loose("20220124", 400, 4000)
    assert [f.red for f in read(loose("20220125", 1400, 5000))] == approx([0.04, 0.04])


def test_no_offset_later_means_none_before(loose, read):
    loose("20211101", 2000, 2500, scl=5)
    assert [f.red for f in read(loose("20220501", 400, 4000))] == approx([0.2, 0.04])


def test_differently_named_scenes_are_judged_apart(loose, read):
    loose("20230501", 400, 4000, name="harmonised_{date}_{band}.tif")
    assert [f.red for f in read(loose("20230601", 1400, 5000))] == approx([0.04, 0.04])


def test_bare_soil_alone_stops_the_run_and_the_option_settles_it(loose, read):
    folder = loose("20230501", 2500, 3200, scl=5)
    with pytest.raises(ParcelCropError, match="T31TEJ_20230501.*--offset"):
        read(folder)
    reds = [read(folder, offset=offset)[0].red for offset in ("0", "-1000", "by-date")]
    assert reds == approx([0.25, 0.15, 0.15])


def test_a_mix_within_one_period_stops_the_run(loose, read):
    for month in range(1, 7):
        folder = loose(f"2021{month:02}01", 400 + 1000 * (month % 2), 5000)
    with pytest.raises(ParcelCropError, match="some do not"):
        read(folder)


def test_overriding_the_metadata_is_obeyed_with_a_warning(safe, read, log):
    assert read(safe("20220413", "0400", 1400, 4000), offset="0")[0].red == approx(0.14)
    assert "overrides the offset of -1000" in log.text


def test_a_source_that_mixes_is_judged_scene_by_scene(data, loose, read, log):
    item = json.loads(
        (data / "formats/stac/earth-search-items/S2B_33TWN_20220226_0_L2A").read_text()
    )
    for day, red, classes in ((1, 400, 4), (2, 1400, 4), (3, 3000, 5)):
        item["id"] = f"S2B_33TWN_2022030{day}_0_L2A"
        item["properties"]["datetime"] = f"2022-03-0{day}T10:00:00Z"
        folder = loose(item["id"], red, 4500, classes, name="{date}/{band}.tif")
        (folder / item["id"] / "item.json").write_text(json.dumps(item))
    assert [f.red for f in read(folder)] == approx([0.04, 0.04])
    assert "Skipped S2B_33TWN_20220303_0_L2A" in log.text


def test_the_files_own_scale_and_offset(loose, read):
    folder = loose("20210501", 2500, 3200, scl=None, scaling=(1e-4, -0.1))
    assert read(folder)[0].red == approx(0.15)


def test_numbers_scaled_by_65535_are_not_taken_for_reflectance(loose, read):
    folder = loose("20210501", 2621, 26214)
    with pytest.raises(ParcelCropError, match="--scale"):
        read(folder)
    assert read(folder, scale=65535)[0].red == approx(0.04, abs=1e-4)


def test_the_one_clear_corner_of_a_large_scene_is_found(loose, read):
    red, classes = np.full((1200, 1200), 6000), np.full((600, 600), 9)
    red[-60:, -60:], classes[-30:, -30:] = 400, 4
    assert read(loose("20230501", red, red + 3000, classes))[0].scene.offset == 0


@pytest.mark.parametrize("masks", [True, False])
@pytest.mark.parametrize("added", [0, 1000])
def test_a_real_summer_with_hazy_dates(data, read, tmp_path, added, masks):
    for path in data.glob("imagery/be-flanders-2018/scenes/20180[67]*/*"):
        if "SCL" in path.name and masks:
            shutil.copy(path, tmp_path)
        elif path.name[-11:-8] in ("B02", "B04", "B08"):
            with (
                rasterio.open(path) as old,
                rasterio.open(tmp_path / path.name, "w", **old.profile) as new,
            ):
                new.write(old.read() + added)
    assert [f.scene.offset for f in read(tmp_path)] == [-added] * 18
