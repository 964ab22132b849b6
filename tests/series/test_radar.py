"""Sentinel-1: reading it, keeping its orbits apart, and classifying through clouds."""

import geopandas
import numpy as np
import pandas as pd
import parcelcrop
import pytest
import rasterio
import shapely
from affine import Affine
from parcelcrop import ParcelCropError
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.series.radar import with_level_radar
from parcelcrop.core.series.reading import read_series
from rasterio.control import GroundControlPoint

FIELD = geopandas.GeoDataFrame(geometry=[shapely.box(500_000, 4_999_900, 500_100, 5e6)], crs=32631)
PLACE = {"crs": 32631, "transform": Affine(10, 0, 500_000, 0, -10, 5e6)}
POWER = np.random.default_rng(0).gamma(4, 0.025, (10, 10)).astype("float32")
PRODUCT = "S1A_IW_GRDH_1SDV_20210501T174043_20210501T174108_037697_0472B1"


def write(path, values, place=PLACE):
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", "GTiff", 10, 10, 1, dtype=values.dtype, **place) as file:
        file.write(values, 1)


def with_radar(farm, step=6):
    """Simulated backscatter that peaks with each crop, from two orbits that differ by 3 dB."""
    days = np.arange(16, 320, step // 2)
    green = np.exp(-(((days - np.array([110, 170, 230])[farm.crop, None]) / 40) ** 2))
    noise = np.random.default_rng(0).normal(0, 0.3, (2, *green.shape))
    angle = 3 * (np.arange(len(days)) % 2) - 1.5
    return pd.DataFrame(
        {
            "parcel_id": np.repeat(farm.layer["parcel_id"], len(days)),
            "date": np.tile(
                np.datetime64("2021-01-01") + days.astype("timedelta64[D]"), len(green)
            ),
            "VV": (-12 + 2 * green + angle + noise[0]).ravel(),
            "VH": (-21 + 6 * green + angle + noise[1]).ravel(),
            "orbit": np.tile(np.where(angle > 0, 37, 110), len(green)),
        }
    )


def test_the_real_cube_equals_numpy(data):
    cube = data / "radar" / "be-flanders-2018-ascending.nc"
    parcels = geopandas.read_file(data / "imagery" / "be-flanders-2018" / "parcels.gpkg")
    parcels.geometry = parcels.to_crs(32631).translate(1, 1)  # off the pixels' centres
    series = parcelcrop.extract(scenes=cube, parcels=parcels, buffer=0)
    x, y = np.meshgrid(501_370 + 20 * np.arange(32), 5_629_670 - 20 * np.arange(32))
    for name in ("VV", "VH"):
        with rasterio.open(f"NETCDF:{cube}:{name}", IGNORE_XY_AXIS_NAME_CHECKS="YES") as file:
            power = 10 ** (file.read(masked=True) * 1e-5)
        groups = series.groupby("parcel_id", sort=False)
        for (_, rows), shape in zip(groups, parcels.geometry, strict=True):
            means = power[:, shapely.contains_xy(shape, x, y)].mean(axis=1).compressed()
            np.testing.assert_allclose(rows[name].dropna(), 10 * np.log10(means), atol=1e-3)


@pytest.mark.parametrize("stored", [POWER, 10 * np.log10(POWER)], ids=["power", "dB"])
def test_either_unit_is_averaged_as_power_beside_the_optical_rows(stored, tmp_path):
    write(tmp_path / f"{PRODUCT}_VV.tif", stored)
    for date in ("2021-05-01", "2021-05-03"):
        write(tmp_path / f"{date}_NDVI.tif", np.full((10, 10), 0.5, "float32"))
    series = parcelcrop.extract(scenes=tmp_path, parcels=FIELD, buffer=0)
    assert series["NDVI_median"].tolist() == [0.5, 0.5]
    np.testing.assert_allclose(series["VV"], [10 * np.log10(POWER.mean()), np.nan], atol=1e-4)
    assert series["orbit"].dropna().tolist() == [175]


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_scenes_that_are_not_geocoded_or_not_calibrated_are_refused(tmp_path):
    points = [GroundControlPoint(r, c, 3 + c / 1e4, 45 - r / 1e4) for r in (0, 9) for c in (0, 9)]
    numbers = np.full((10, 10), 180, "uint16")
    name = "s1a-iw-grd-vv-20210501t174043-20210501t174108-037697-0472b1-001.tiff"
    write(tmp_path / "grd" / name, numbers, {"gcps": points, "crs": "EPSG:4326"})
    with pytest.raises(ParcelCropError, match="not geocoded.*--radar"):
        parcelcrop.extract(scenes=tmp_path / "grd", parcels=FIELD)
    write(tmp_path / "raw" / "2021-05-01_VV.tif", numbers)
    with pytest.raises(ParcelCropError, match="neither dB nor linear"):
        parcelcrop.extract(scenes=tmp_path / "raw", parcels=FIELD)


@pytest.mark.parametrize("stated", [True, False])
def test_real_orbits_lose_their_sawtooth_and_keep_their_level(data, stated):
    table = pd.read_parquet(data / "mowing" / "nl-maurik" / "radar.parquet")
    before = read_series(Layer.parse(table if stated else table.drop(columns="orbit")))
    after = table.sort_values(["parcel_id", "date"], kind="stable")
    ids = before.ids[before.parcel]
    after = (
        after.set_index("parcel_id")
        .loc[before.ids]
        .assign(level=with_level_radar(before).values["VV"])
    )

    def spread(name):
        return after.groupby([ids, "orbit"])[name].mean().groupby(level=0).std().mean()

    assert spread("level") < 0.1 * spread("VV")
    assert after["level"].mean() == pytest.approx(after["VV"].mean(), abs=0.05)


def test_composites_are_not_taken_for_orbits(data):
    series = read_series(Layer(data / "series" / "fr-gascony-2023" / "radar.parquet"))
    np.testing.assert_array_equal(with_level_radar(series).values["VH"], series.values["VH"])


def test_a_cloudy_parcel_is_assessed_only_by_a_model_that_knows_radar(farm, tmp_path):
    radar, labels = with_radar(farm), {"parcels": farm.layer, "label_field": "label"}
    both = pd.concat([farm.rows, radar])
    parcelcrop.train(series=both, **labels, method="transfer").save(tmp_path / "radar.onnx")
    optical = parcelcrop.train(series=farm.rows, **labels, method="transfer")
    hidden = (farm.rows["parcel_id"] <= 6) & (farm.rows["date"] > "2021-02-01")
    cloudy = pd.concat([farm.rows[~hidden & (farm.rows["parcel_id"] != 1)], radar])
    for model in (None, optical):
        crops = parcelcrop.predict(series=cloudy, parcels=farm.layer, model=model)
        assert set(crops["status"][:6]) == {"too_cloudy"}
    for crops in (
        parcelcrop.predict(series=cloudy, parcels=farm.layer, model=tmp_path / "radar.onnx"),
        parcelcrop.refine(series=cloudy, **labels),
        parcelcrop.check(series=cloudy, **labels),
    ):
        assert crops["crop"].tolist() == farm.layer["label"].tolist()


def test_radar_rows_change_nothing_for_the_pretrained_model(farm):
    alone = parcelcrop.predict(series=farm.rows)
    pd.testing.assert_frame_equal(
        parcelcrop.predict(series=pd.concat([farm.rows, with_radar(farm)])), alone
    )


def test_radar_alone_is_learnt_in_db_and_applied_in_power(farm):
    radar = with_radar(farm)
    model = parcelcrop.train(series=radar, parcels=farm.layer, label_field="label")
    assert model.inputs.variables == ("VH", "VH_VV", "VV")
    power = radar.assign(VV=10 ** (radar["VV"] / 10), VH=10 ** (radar["VH"] / 10))
    crops = parcelcrop.predict(series=power, model=model)
    assert crops["crop"].tolist() == farm.layer["label"].tolist()
    refined = parcelcrop.refine(series=radar, parcels=farm.layer, label_field="label")
    assert refined["crop"].tolist() == farm.layer["label"].tolist()
    with pytest.raises(ParcelCropError, match="VV is typically -1.*neither dB"):
        parcelcrop.predict(series=radar.assign(VV=radar["VV"] * 100), model=model)


def test_the_other_jobs_take_a_table_with_both_sensors(farm):
    both = pd.concat([farm.rows, with_radar(farm)])
    summaries = parcelcrop.temporal(series=both, variables="NDVI,VV,VH_VV")
    assert summaries["VV_std"].max() < 1  # The orbits alone would give 1.5 dB.
    assert (
        summaries["NDVI_max"].tolist() == parcelcrop.temporal(series=farm.rows)["NDVI_max"].tolist()
    )
    filled = parcelcrop.impute(series=both, method="linear")
    assert filled[["B04", "VV"]].notna().all(axis=None)
    assert "orbit" not in filled
    assert len(parcelcrop.cluster(series=both)) == len(parcelcrop.pca(series=both)) == 60
