"""`outlook` on drawn curves with known lags, and on real parcels that its network never saw."""

import numpy as np
import pandas as pd
import parcelcrop
import pytest
from parcelcrop import ParcelCropError

DATES = pd.date_range("2021-03-01", "2021-08-30", freq="5D")
DAYS = DATES.day_of_year.to_numpy()


def maize(delay=0, vigour=1.0):
    return 0.18 + 0.35 * vigour * (1 + np.tanh((DAYS - 165 - delay) / 15))


def table(curves):
    noise = np.random.default_rng(0).normal(0, 0.005, (len(curves), len(DATES)))
    return pd.concat(
        pd.DataFrame({"parcel_id": name, "date": DATES, "NDVI": ndvi + error})
        for (name, ndvi), error in zip(curves.items(), noise, strict=True)
    ).dropna()


def outlook(curves, crops=None, series=None, **options):
    parcels = pd.DataFrame({"parcel_id": list(curves)})
    parcels["sown"] = [(crops or {}).get(name, "maize") for name in curves]
    series = table(curves) if series is None else series
    options = {"end": "2021-06-30", "label_field": "sown"} | options
    return parcelcrop.outlook(series=series, parcels=parcels, **options).set_index("parcel_id")


USUAL = {f"usual{n}": maize(n % 3 - 1) for n in range(9)}


def test_a_late_field_has_a_positive_lag_and_an_early_one_a_negative():
    found = outlook(USUAL | {"late": maize(12), "early": maize(-9), "bare": maize(vigour=0)})
    assert found["lag_days"][["late", "early"]].tolist() == pytest.approx([12, -9], abs=1)
    assert found["lag_days"][list(USUAL)].abs().max() <= 2
    assert pd.isna(found["lag_days"]["bare"])
    assert found["NDVI_diff"]["bare"] < -0.5


def test_no_lag_is_given_where_it_would_mean_nothing():
    meadows = {f"meadow{n}": maize(3 * n) for n in range(6)}
    crops = dict.fromkeys(meadows, "grassland") | {"alone": "sunflower"}
    found = outlook(USUAL | meadows | {"alone": maize(10)}, crops)
    assert found["lag_days"][list(crops)].isna().all()
    assert found["NDVI_next"].notna().all()
    assert outlook(USUAL | {"late": maize(12)}, end="2021-04-30")["lag_days"].isna().all()


def test_fields_are_compared_with_their_own_region():
    curves = USUAL | {f"north{n}": maize(14) for n in range(6)}
    series = table(curves)
    series = series.assign(lon=3.0, lat=np.where(series["parcel_id"].str[0] == "n", 52.0, 48.0))
    assert outlook(curves, series=series)["lag_days"].abs().max() <= 2


def test_the_simple_methods_follow_their_definitions():
    rising = {"a": 0.2 + 0.003 * (DAYS - 60)}
    last = outlook(rising, method="last").iloc[0]
    assert last["NDVI_next"] == last["NDVI_now"] == pytest.approx(0.56, abs=0.015)
    assert (last["date_now"], last["date_next"]) == tuple(pd.to_datetime(["20210629", "20210719"]))
    assert outlook(rising, method="average")["NDVI_next"]["a"] == pytest.approx(0.515, abs=0.01)
    trend = outlook(rising, method="linear", date="2021-07-29").iloc[0]
    assert trend["NDVI_low"] < trend["NDVI_next"] < trend["NDVI_high"]
    assert trend["NDVI_next"] == pytest.approx(0.65, abs=0.02)


def test_the_back_test_picks_the_method_that_suits_the_data(tmp_path):
    curves = {n: 0.1 + (0.003 + n / 1e4) * (DAYS - 60) for n in range(12)}
    found = outlook(curves, report=tmp_path / "outlook.html", end="2021-08-01")
    assert set(found["method"]) == {"linear"}
    page = (tmp_path / "outlook.html").read_text(encoding="utf-8")
    assert all(word in page for word in (">MAE<", ">RMSE<", ">MAPE<", "Linear trend"))


def test_later_images_change_nothing():
    series = table(USUAL)
    known = series[series["date"] <= "2021-06-30"]
    pd.testing.assert_frame_equal(outlook(USUAL), outlook(USUAL, series=known, end=None))


def test_a_parcel_without_a_recent_image_gets_no_forecast(tmp_path):
    found = outlook(USUAL | {"hidden": np.where(DAYS < 140, maize(), np.nan)}).loc["hidden"]
    assert found["status"] == "too_cloudy"
    assert found[["NDVI_now", "NDVI_next", "lag_days"]].isna().all()
    one_image = outlook(USUAL, end="2021-03-02", report=tmp_path / "outlook.html")
    assert one_image["NDVI_next"].notna().all()
    assert "too few earlier images" in (tmp_path / "outlook.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"date": "2021-06-29"}, "also set --end"),
        ({"date": "2021-09-01"}, "to 2021-08-08"),
        ({"end": "2021-02-01"}, "no clear image up to 2021-02-01"),
    ],
)
def test_a_date_out_of_reach_is_refused(options, message):
    with pytest.raises(ParcelCropError, match=message):
        outlook(USUAL, **options)


def test_real_arable_fields_are_forecast_better_than_by_their_last_value(data):
    folder = data / "imagery" / "be-flanders-2018"
    parcels = folder / "parcels.gpkg"
    series = parcelcrop.extract(
        scenes=folder / "scenes", parcels=parcels, variables="NDVI", screen_haze=False
    )
    inputs = {"series": series, "parcels": parcels, "label_field": "crop", "season": 2018}
    dates, cases = pd.DatetimeIndex(series["date"].dropna().unique()).sort_values(), []
    for end in pd.date_range("2018-04-20", "2018-09-20", freq="15D"):
        date = dates[dates >= end + pd.Timedelta(days=15)][0]
        found = parcelcrop.outlook(**inputs, end=end.date(), date=date.date())
        cases.append(found.merge(series[series["date"] == date], on="parcel_id"))
    cases = pd.concat(cases).dropna(subset="NDVI_next")
    errors = cases[["NDVI_next", "NDVI_now"]].sub(cases["NDVI_median"], axis=0).abs().mean()
    assert len(cases) > 100
    assert errors["NDVI_next"] < errors["NDVI_now"]
    assert cases["NDVI_median"].between(cases["NDVI_low"], cases["NDVI_high"]).mean() > 0.7
