import geopandas
import numpy as np
import pandas as pd
import parcelcrop
import pytest
import shapely
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.learn.statuses import assess


@pytest.fixture
def run(as_series, pretrained):
    def assessed(table):
        series, events = as_series(table), []
        result = assess(series, pretrained, Feedback(events.append)).set_index(series.ids)
        result.attrs["warnings"] = " ".join(e["message"] for e in events if e["type"] == "warning")
        return result

    return assessed


def test_a_parcel_gets_the_same_answer_alone(run, brittany):
    together = run(brittany)
    assert (together["status"] == "ok").mean() > 0.8
    for parcel in together.index[::40]:
        alone = run(brittany[brittany["parcel_id"] == parcel])
        pd.testing.assert_frame_equal(alone, together.loc[[parcel]], atol=2e-4)


def test_ndvi_alone_is_enough_and_less_is_refused(run, brittany):
    ndvi = (brittany["B08"] - brittany["B04"]) / (brittany["B08"] + brittany["B04"])
    alone = run(brittany[["parcel_id", "date"]].assign(NDVI=ndvi))
    assert (alone["crop_group"] == run(brittany)["crop_group"]).mean() > 0.9
    with pytest.raises(ParcelCropError, match=r"needs NDVI \(or B04 and B08\).*only B11"):
        run(brittany[["parcel_id", "date", "B11"]])


def test_confidence_falls_with_the_season(run, brittany):
    ends = ("2018-05-01", "2018-06-01", "2019-01-01")
    april, may, whole = (run(brittany[brittany["date"] < end])["confidence"].mean() for end in ends)
    assert april < may < whole


@pytest.mark.parametrize(("start", "end"), [("01-01", "04-30"), ("07-01", "12-31")])
def test_a_series_that_misses_late_spring_is_never_ok(run, brittany, start, end):
    result = run(brittany[brittany["date"].between(f"2018-{start}", f"2018-{end}")])
    assert result["crop"].notna().any()
    assert "ok" not in set(result["status"])


def test_a_long_gap_in_summer_is_too_cloudy_but_not_in_winter(run, brittany):
    summer = run(brittany[~brittany["date"].between("2018-04-20", "2018-08-20")])
    assert set(summer["status"]) == {"too_cloudy"}
    assert summer[["crop", "confidence", "crop_2", "conf_2", "crop_group"]].isna().all(axis=None)
    winter = run(brittany[~brittany["date"].between("2018-01-20", "2018-04-10")])
    assert "too_cloudy" not in set(winter["status"])


def test_two_pixels_are_too_small(run, brittany):
    first = brittany["parcel_id"].iloc[0]
    result = run(brittany.assign(pixels=np.where(brittany["parcel_id"] == first, 2, 3)))
    assert result.index[result["status"] == "too_small"].tolist() == [first]


def test_the_other_hemisphere_is_unfamiliar_as_a_whole(run, brittany):
    day = (brittany["date"].dt.day_of_year + 182) % 365
    result = run(brittany.assign(date=pd.Timestamp("2018-01-01") + pd.to_timedelta(day, "D")))
    assert set(result["status"]) <= {"unfamiliar", "too_cloudy"}
    assert "another climate or hemisphere" in result.attrs["warnings"]


@pytest.mark.parametrize(("longitude", "latitude"), [(20.0, -35.0), (20.0, 10.0), (-93.0, 42.0)])
def test_a_known_position_far_from_europe_is_unfamiliar(run, brittany, longitude, latitude):
    result = run(brittany.assign(parcel_lon=longitude, parcel_lat=latitude))
    assert set(result["status"]) == {"unfamiliar"}
    assert f"latitude {latitude:.0f}" in result.attrs["warnings"]


def test_noise_is_never_ok_and_leaves_its_neighbours_alone(run, brittany):
    noisy, table = brittany["parcel_id"].unique()[:20], brittany.copy()
    rows, bands = table["parcel_id"].isin(noisy), table.columns[2:]
    table.loc[rows, bands] = np.random.default_rng(0).uniform(0, 0.5, (rows.sum(), 10)).astype("f4")
    result = run(table)
    assert "ok" not in set(result.loc[noisy, "status"])
    pd.testing.assert_frame_equal(result.drop(noisy), run(brittany).drop(noisy), atol=2e-4)


def test_a_parcel_seen_once_is_still_too_cloudy_after_filling(simulate, tmp_path):
    table, _ = simulate(pd.date_range("2021-02-01", "2021-10-30", freq="9D"))
    table[(table["parcel_id"] != 0) | (table.index == 12)].to_csv(tmp_path / "in.csv", index=False)
    parcelcrop.impute(series=tmp_path / "in.csv", output=tmp_path / "filled.csv")
    assert (pd.read_csv(tmp_path / "filled.csv")["parcel_id"] == 0).sum() > 20
    parcelcrop.predict(series=tmp_path / "filled.csv", output=tmp_path / "crops.csv")
    crops = pd.read_csv(tmp_path / "crops.csv", index_col="parcel_id")
    assert crops.loc[0, ["status", "n_obs"]].tolist() == ["too_cloudy", 1]


def test_bands_that_still_hold_the_offset_of_2022_are_refused(run, brittany):
    with pytest.raises(ParcelCropError, match="still hold Sentinel-2's offset: subtract 0.1 "):
        run(brittany.assign(**{band: brittany[band] + 0.1 for band in brittany.columns[2:]}))


def test_the_outlines_place_a_series_that_has_no_positions(simulate, tmp_path):
    table, _ = simulate(pd.date_range("2021-02-01", "2021-10-30", freq="9D"))
    table.to_csv(tmp_path / "in.csv", index=False)
    ids = table["parcel_id"].unique()
    iowa = [shapely.box(-93, 42, -92.99, 42.01)] * len(ids)
    geopandas.GeoDataFrame({"parcel_id": ids}, geometry=iowa, crs=4326).to_file(tmp_path / "p.gpkg")
    parcelcrop.predict(
        series=tmp_path / "in.csv", parcels=tmp_path / "p.gpkg", output=tmp_path / "out.csv"
    )
    assert set(pd.read_csv(tmp_path / "out.csv")["status"]) == {"unfamiliar"}
