"""No parcel gets another's series, and no number or date is misread."""

import numpy as np
import pandas as pd
import pytest
from parcelcrop import ParcelCropError


@pytest.fixture
def predict(run, farm, model):
    def predict(**options):
        output = farm.folder / "map.parquet"
        output.unlink(missing_ok=True)
        return run("predict", **farm.files() | {"model": model, "output": output} | options)

    return predict


def saved(table, path, **details):
    table.to_csv(path, index=False, **details)
    return path


def with_ndvi(rows):
    ndvi = (rows["B08"] - rows["B04"]) / (rows["B08"] + rows["B04"])
    return rows[["parcel_id", "date"]].assign(NDVI=ndvi)


@pytest.mark.parametrize("first_id", [0, 1])
def test_row_numbers_are_not_joined_to_another_tools_ids(farm, predict, first_id):
    farm.rows["parcel_id"] += first_id - 1
    farm.layer = farm.layer.rename(columns={"parcel_id": "NUM"})[::-1]
    with pytest.raises(ParcelCropError, match="give --id-field.*NUM"):
        predict()


def test_the_id_field_applies_to_the_series_too(farm, predict):
    farm.rows["NUM"] = farm.rows["parcel_id"]
    farm.rows["parcel_id"] = 61 - farm.rows["parcel_id"]
    farm.layer = farm.layer.rename(columns={"parcel_id": "NUM"})
    layer = predict(id_field="NUM").layer()
    assert layer["crop"].tolist() == layer["label"].tolist()


def test_ids_and_codes_with_a_decimal_mark_stay_text(farm, predict):
    rows = farm.rows[farm.rows["parcel_id"] == 1].assign(parcel_id="3.1")
    table = pd.DataFrame({"parcel_id": ["3.10", "4.2"], "code": ["1.10", "2.5"]})
    options = {"series": saved(rows, farm.folder / "s.csv")}
    with pytest.raises(ParcelCropError, match="No id of"):
        predict(**options, parcels=saved(table, farm.folder / "p.csv"))

    table = table.assign(parcel_id=["3.10", "3.1"], owner=["12,345", "678"], area=["1,5", "2"])
    layer = predict(**options, parcels=saved(table, farm.folder / "p.csv")).layer()
    assert layer["status"].tolist() == ["no_imagery", "ok"]
    assert layer[["code", "owner", "area"]].iloc[0].tolist() == ["1.10", "12,345", 1.5]


def test_ids_that_a_spreadsheet_rounded_are_refused(farm, predict):
    rows = farm.rows.assign(parcel_id=[f"8.1001{n % 7}E+13" for n in farm.rows["parcel_id"]])
    with pytest.raises(ParcelCropError, match=r"rounded the ids.*E\+13"):
        predict(series=saved(rows, farm.folder / "s.csv"), parcels=None)


def swapped(dates):
    return pd.to_datetime(
        dates.dt.strftime("%Y-%d-%m").where(dates.dt.day <= 12, dates.astype(str))
    )


@pytest.mark.parametrize("parcels", [1, 60])
def test_swapped_days_and_months_are_refused(farm, predict, parcels):
    rows = farm.rows.assign(date=swapped(farm.rows["date"])).sort_values("date")
    rows = rows[rows["parcel_id"] <= parcels]
    with pytest.raises(ParcelCropError, match="day and month seem to be swapped"):
        predict(series=saved(rows, farm.folder / "s.csv", date_format="%d/%m/%Y"))


@pytest.mark.parametrize("region", ["fr-tarn-2018", "dk-2017-l1c", "nl-brabant-2025"])
def test_swapped_dates_are_found_in_real_tables(run, data, tmp_path, region):
    rows = pd.read_parquet(data / "series" / region / "series.parquet")[:5000]
    series = saved(rows.assign(date=swapped(pd.to_datetime(rows["date"]))), tmp_path / "s.csv")
    with pytest.raises(ParcelCropError, match="day and month seem to be swapped"):
        run("predict", series=series, output=tmp_path / "map.csv")


@pytest.mark.parametrize("code", [-999, 255, 7])
@pytest.mark.parametrize("share", [0.3, 0.6])
def test_a_code_for_cloud_is_a_missing_value(run, farm, code, share):
    rows = with_ndvi(farm.rows)
    cloudy = np.random.default_rng(0).random(len(rows)) < share
    series = saved(rows.assign(NDVI=rows["NDVI"].mask(cloudy, code)), farm.folder / "s.csv")
    outcome = run("temporal", series=series, output=farm.folder / "t.parquet")
    expected = rows[~cloudy].groupby("parcel_id")["NDVI"].mean()
    np.testing.assert_allclose(outcome.layer()["NDVI_mean"], expected, rtol=1e-5)
    assert f"{cloudy.sum():,} in NDVI" in outcome.log


@pytest.mark.parametrize("scale", [100, 255, 1000])
def test_an_index_on_another_scale_is_refused(run, farm, scale):
    rows = with_ndvi(farm.rows)
    series = saved(rows.assign(NDVI=(rows["NDVI"] * scale).round()), farm.folder / "s.csv")
    with pytest.raises(ParcelCropError, match="0 to 1, or multiplied by 10,000"):
        run("temporal", series=series, output=farm.folder / "t.parquet")


def test_a_column_that_is_mostly_impossible_is_refused(run, farm):
    rows = with_ndvi(farm.rows)
    series = saved(rows.assign(NDVI=rows["NDVI"] + 1), farm.folder / "s.csv")
    with pytest.raises(ParcelCropError, match="NDVI .* outside -1 to 1"):
        run("temporal", series=series, output=farm.folder / "t.parquet")


@pytest.mark.parametrize("last", ["2018-07-31", "2018-06-30", "2018-05-15"])
def test_a_whole_season_and_most_of_the_next_need_a_choice(run, tmp_path, last):
    dates = pd.date_range("2017-01-05", last, freq="12D")
    series = saved(pd.DataFrame({"parcel_id": 1, "date": dates, "NDVI": 0.5}), tmp_path / "s.csv")
    with pytest.raises(ParcelCropError, match="2017, 2018.*--season"):
        run("predict", series=series, output=tmp_path / "map.csv")
