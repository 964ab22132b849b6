import numpy as np
import pandas as pd
import pytest
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.imagery import clouds
from parcelcrop.core.imagery.clouds import CLEAR, CLOUD, NO_DATA
from parcelcrop.core.imagery.rasters import Reader
from parcelcrop.core.jobs.imagery import CloudMasking
from parcelcrop.core.series.haze import hazy
from rasterio.windows import Window

GRASS, MOWN = (0.03, 0.03, 0.45, 0.18), (0.07, 0.11, 0.3, 0.3)
HAZE, SHADOW = (0.11, 0.09, 0.44, 0.2), (0.025, 0.02, 0.15, 0.06)


def test_default_classes_and_the_users_own(loose, read):
    folder = loose("20210501", np.full((2, 24), 400), np.full((2, 24), 4000), [range(12)])
    assert read(folder)[0].sky[0, ::2].tolist() == [0, 1, 2, 1, 2, 2, 2, 2, 1, 1, 1, 1]
    assert read(folder, mask_classes="2,9")[0].sky[0, ::2].tolist() == [0, 2, 1, *[2] * 6, 1, 2, 2]


def test_a_mask_with_another_origin_falls_on_the_right_pixels(loose, raster, read):
    folder = loose("20210501", 400, 4000, scl=None)
    classes = np.full((6, 6), 4)
    classes[1, 1] = 9
    raster(folder / "T31TEJ_20210501_SCL.tif", classes, "uint8", 20, (500_010, 4_899_990))
    expected = np.full((12, 12), CLEAR)
    expected[0] = expected[:, 0] = NO_DATA
    expected[3:5, 3:5] = CLOUD
    np.testing.assert_array_equal(read(folder)[0].sky, expected)


def test_the_margin_reaches_across_windows(loose, read):
    classes = np.full((6, 6), 4)
    classes[:, 0] = 9
    folder = loose("20210501", 400, 4000, classes)
    scene, job = read(folder)[0].scene, CloudMasking(buffer=30)
    with Reader() as reader:
        state = clouds.pixel_states(scene, reader, scene.grid, Window(3, 2, 4, 1), job)
    assert state.tolist() == [[CLOUD, CLOUD, CLEAR, CLEAR]]


def test_without_a_mask_real_clouds_are_found_from_the_pixels(data, read):
    files = [str(p) for p in data.glob("imagery/be-flanders-2018/scenes/*/*_B0[24]_*")]
    masks = [str(p) for p in data.glob("imagery/be-flanders-2018/scenes/*/*_SCL_*")]
    ours = np.array([f.sky for f in read(rasters=files)]) == CLOUD
    thick = np.array([f.sky for f in read(rasters=files + masks, mask_classes="8,9")]) == CLOUD
    clear_days = ~thick.any(axis=(1, 2))
    assert ours[thick].mean() > 0.97
    assert ours[clear_days].mean() < 0.1


def test_infrared_alone_without_a_mask_is_refused(raster, read, tmp_path):
    raster(tmp_path / "20210501_B08.tif", 400)
    with pytest.raises(ParcelCropError, match="no cloud mask"):
        read(tmp_path)


def screened(*looks, step=5, only=("B02", "B04", "B08", "B11", "NDVI")):
    values = dict(zip(("B02", "B04", "B08", "B11"), np.float32(looks).T[:, None], strict=True))
    values["NDVI"] = (values["B08"] - values["B04"]) / (values["B08"] + values["B04"])
    dates = np.datetime64("2021-04-01") + np.timedelta64(step, "D") * np.arange(len(looks))
    return np.flatnonzero(hazy(dates, {name: values[name] for name in only})).tolist()


def test_haze_and_shadow_go_even_in_a_row_or_across_a_gap():
    gap = (np.nan,) * 4
    assert screened(GRASS, GRASS, HAZE, HAZE, gap, GRASS, GRASS, SHADOW, GRASS) == [2, 3, 7]


def test_harvest_stays_and_so_does_a_cut_seen_only_once():
    assert screened(GRASS, GRASS, GRASS, MOWN, MOWN, MOWN) == []
    assert screened(GRASS, GRASS, GRASS, MOWN, GRASS, GRASS, step=20) == []
    assert screened(GRASS, GRASS, GRASS, GRASS, GRASS, MOWN) == []


def test_with_ndvi_alone_only_an_impossibly_quick_recovery_goes():
    looks = GRASS, GRASS, HAZE, GRASS, GRASS
    assert screened(*looks, only=["NDVI"]) == [2]
    assert screened(*looks, only=["NDVI"], step=20) == []


def test_without_blue_a_date_bright_in_both_bands_goes():
    cloud = (0.28, 0.27, 0.56, 0.3)
    looks = GRASS, GRASS, cloud, GRASS, MOWN, GRASS
    assert screened(*looks, only=["B04", "B08", "NDVI"], step=20) == [2]


def test_a_short_series_is_left_alone():
    assert screened(GRASS, HAZE, GRASS) == []


def test_on_real_parcels_the_dips_go_and_mowing_and_harvest_stay(data, run, tmp_path):
    place = data / "imagery/be-flanders-2018"

    def series(screen):
        output = tmp_path / f"{screen}.parquet"
        options = {"variables": "NDVI", "screen_haze": screen, "output": output}
        run("extract", scenes=place / "scenes", parcels=place / "parcels.gpkg", **options)
        table = pd.read_parquet(output).astype({"date": "datetime64[s]"})
        table = table.set_index(["parcel_id", "date"])["NDVI_median"]
        return table, table.groupby("parcel_id")

    def dips(values, parcels):
        return (np.minimum(parcels.shift(1), parcels.shift(-1)) - values > 0.1).sum()

    (plain, by_parcel), (kept, kept_by_parcel) = series(False), series(True)
    assert dips(plain, by_parcel) >= 40 and dips(kept, kept_by_parcel) <= 8
    assert len(kept) > 0.8 * len(plain)
    pd.testing.assert_series_equal(kept, plain[kept.index])
    cuts = [(3, "05-09"), (4, "05-09"), (6, "05-09"), (4, "09-21"), (13, "05-09"), (13, "10-08")]
    assert all((parcel, pd.Timestamp(f"2018-{day}")) in kept.index for parcel, day in cuts)
