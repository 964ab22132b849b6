"""`impute` and `compare`, from table to table."""

import numpy as np
import pandas as pd
import pytest
from parcelcrop import ParcelCropError, compare, impute, predict
from parcelcrop.core.jobs.impute import METHODS
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.series.reading import read_series

NAN = np.nan


def days_in(table):
    return (pd.to_datetime(table["date"]) - pd.Timestamp("2024-01-01")).dt.days.tolist()


def test_every_parcel_gets_every_date_and_filled_rows_are_marked(tables):
    rows = tables.rows([100, 110, 140], NDVI_median=[[0.2, NAN, 0.6], [0.3, 0.4, NAN]])
    table = tables.run(impute, tables.store(rows.assign(pixels=[7, 8, 9, 10])))
    assert table["parcel_id"].tolist() == [1, 1, 1, 2, 2, 2]
    assert table["NDVI_median"].tolist() == pytest.approx([0.2, 0.3, 0.6, 0.3, 0.4, 0.4])
    assert table["filled"].tolist() == [False, True, False, False, False, True]
    assert table["pixels"].fillna(0).tolist() == [7, 0, 8, 9, 10, 0]


def test_an_empty_date_is_filled_and_an_empty_parcel_keeps_its_status(tables, caplog):
    path = tables.path("csv")
    path.write_text(
        "parcel_id,date,NDVI,status\n007,2024-05-01,0.2,\n007,2024-05-11,,\n"
        "007,2024-05-21,0.6,\n008,,,no_imagery\n"
    )
    table = tables.run(impute, path, method="knn")
    assert table["parcel_id"].tolist() == ["007", "007", "007", "008"]
    assert table["NDVI"].tolist() == pytest.approx([0.2, 0.4, 0.6, NAN], nan_ok=True)
    assert table["status"].iloc[-1] == "no_imagery"
    assert "1 parcels were never seen" in caplog.text


def test_a_step_adds_regular_dates_and_drops_observations_only_on_request(tables):
    series = tables.series([100, 113, 130], NDVI=[0.1, 0.23, 0.4])
    table = tables.run(impute, series, step=10)
    assert days_in(table) == [100, 110, 113, 120, 130]
    assert table["filled"].tolist() == [False, True, False, True, False]
    regular = tables.run(impute, series, step=10, steps_only=True)
    assert days_in(regular) == [100, 110, 120, 130]
    assert regular["NDVI"].tolist() == pytest.approx([0.1, 0.2, 0.3, 0.4])
    with pytest.raises(ParcelCropError, match="give --step"):
        tables.run(impute, series, steps_only=True)


def test_each_season_of_a_pooled_table_keeps_its_own_dates(tables):
    days = np.array([100, 150, 200, 260])
    this = tables.rows(days, NDVI=[[0.2, 0.3, 0.4, 0.5], [0.2, NAN, 0.4, 0.5]])
    next_year = tables.rows(days + 370, NDVI=[0.2, 0.3, 0.4, 0.5]).assign(parcel_id=3)
    table = tables.run(impute, tables.store(pd.concat([this, next_year])))
    assert days_in(table) == [*days, *days, *days + 370]


def test_smoothing_changes_observations_only_when_asked_for(tables):
    days = np.arange(100, 200, 5)
    values = (0.5 + 0.1 * (-1) ** np.arange(len(days))).astype("float32")
    series = tables.series(days, NDVI=values)
    assert np.array_equal(tables.run(impute, series, method="least-squares")["NDVI"], values)
    assert tables.run(impute, series, smooth=30)["NDVI"].std() < 0.02


@pytest.mark.parametrize("suffix", ["csv", "gpkg", "parquet"])
def test_nothing_filled_comes_back_as_an_observation(tables, suffix):
    days, _, truth, gappy = tables.crops(8)
    partial = np.where(np.arange(len(days)) % 4, gappy, NAN) / 2
    series = tables.series(days, NDVI=gappy, B08=partial, B8A=truth * NAN)
    output = tables.path(suffix)
    impute(series=series, output=output, method="gmm")
    before, after = read_series(Layer(series)), read_series(Layer(output)).observed()
    for column, values in before.values.items():
        assert np.array_equal(after.values[column], values, equal_nan=True)
    again = tables.run(impute, output, method="gmm")
    pd.testing.assert_frame_equal(again, tables.run(impute, series, method="gmm"))
    assert again["B08"].notna().all()
    assert again["B08_se"].notna().equals(again["filled"] | again["B08_filled"])
    assert again["NDVI_se"].gt(0).equals(again["filled"])


def test_a_filled_minimum_stays_under_its_median(tables):
    median, least = (
        [[0.9, 0.9], [0.9, 0.9], [0.1, 0.1], [0.1, NAN]],
        [[0.8, 0.8]] * 2 + [[0, NAN]] * 2,
    )
    series = tables.series([100, 110], NDVI_median=median, NDVI_min=least)
    table = tables.run(impute, series, method="mean")
    assert (table["NDVI_min"] <= table["NDVI_median"]).all()


def test_a_table_without_observations_is_refused(tables):
    path = tables.path("csv")
    path.write_text("parcel_id,date,NDVI,status\n1,,,too_small\n")
    with pytest.raises(ParcelCropError, match="No parcel of the series has an observation"):
        tables.run(impute, path)


def test_filling_changes_no_prediction_and_a_parcel_seen_once_stays_too_cloudy(tables, data):
    rows = pd.read_parquet(data / "series/fr-tarn-2018/series.parquet")
    ids = rows["parcel_id"].unique()[:15]
    rows = rows[rows["parcel_id"].isin(ids)].assign(pixels=40)
    rows = rows[(rows["parcel_id"] != ids[0]) | ~rows["parcel_id"].duplicated()]
    rows.loc[rows["parcel_id"] == ids[1], "pixels"] = 2
    rows.loc[rows.index[::7], "B11"] = NAN
    series, output = tables.store(rows), tables.path("gpkg")
    impute(series=series, output=output)
    direct = tables.run(predict, series)
    pd.testing.assert_frame_equal(tables.run(predict, output), direct)
    assert direct["status"][:2].tolist() == ["too_cloudy", "too_small"]


def test_compare_scores_every_method_on_what_it_hid(tables):
    days = np.arange(100, 300, 5)
    levels = np.repeat([[0.2], [0.6]], len(days), axis=1)
    output = tables.path("csv")
    result = compare(series=tables.series(days, NDVI=np.tile(levels, (5, 1))), output=output)
    scores = pd.read_csv(output, index_col="method")
    assert set(scores.index) == set(METHODS)
    assert scores["mae"].is_monotonic_increasing and scores.index[0] == result["BEST"]
    assert scores.loc["linear", "rmse"] == pytest.approx(0, abs=1e-6)
    assert 0.2 < scores.loc["mean", "mae"] < scores.loc["mean", "rmse"] < 0.3
    assert 10 * 6 < scores["hidden"].iloc[0] <= 10 * 12


def test_compare_never_scores_against_filled_values(tables):
    days, _, _, values = tables.crops(10)
    series, output = tables.series(days, NDVI=values), tables.path("parquet")
    impute(series=series, output=output, method="linear")
    scores = []
    for table in (series, output):
        result = compare(series=table, output=tables.path("csv"), methods="linear")
        scores.append(pd.read_csv(result["OUTPUT"])[["mae", "hidden"]])
    pd.testing.assert_frame_equal(*scores)


def test_compare_says_when_there_is_nothing_to_hide(tables):
    with pytest.raises(ParcelCropError, match="no observation to hide"):
        compare(series=tables.series([100], NDVI=[[0.2], [0.3]]), output=tables.path("html"))


@pytest.mark.parametrize("method", ["auto", "gmm"])
def test_progress_rises_through_fitting_filling_and_writing(tables, method):
    values = np.random.default_rng(0).uniform(0.2, 0.6, (30, 4))
    values[::3, 1] = NAN
    path, shares = tables.store(tables.rows([100, 110, 120, 130], NDVI=values, B04=values)), []
    tables.run(impute, path, method=method, progress=shares.append)
    assert shares == sorted(shares)
    assert len({share for share in shares if share < 0.79}) >= 2
    assert shares[-2:] == [1, 1]  # the last batch is written, and the job ends
