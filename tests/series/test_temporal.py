"""`temporal`, on curves whose answers are known."""

import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parcelcrop import ParcelCropError, impute, temporal
from parcelcrop.core.explore import temporal as command
from parcelcrop.core.explore.phenology import phenology
from parcelcrop.core.jobs.temporal import PhenologyOptions

NAN = np.nan
DAYS = np.arange(0, 361, 5)
EVENTS = ["greenup", "peak", "senescence"]


@pytest.fixture
def dated(tables):
    """The phenology of one curve, with its dates as days from 1 January."""

    def dated(values, days=DAYS, **options):
        row = tables.run(temporal, tables.series(days, NDVI=values), **options).iloc[0].to_dict()
        first = datetime.date(2024, 1, 1)
        return row | {name: row[name] and (row[name] - first).days for name in EVENTS}

    return dated


def test_each_date_has_a_column_that_is_empty_under_cloud(tables):
    series = tables.series([91, 101], B04=[[0.1, 0.1], [0.2, NAN]], B08=[[0.3, 0.4], [0.2, NAN]])
    assert not tables.run(temporal, series).columns.str.startswith("B0").any()
    table = tables.run(temporal, series, all_variables=True)
    assert table["B08_20240401"].tolist() == pytest.approx([0.3, 0.2])
    assert table["NDVI_20240411"].tolist() == pytest.approx([0.6, NAN], nan_ok=True)


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        ("month", {"202403": 0.2, "202404": 0.7}),
        ("half-month", {"20240316": 0.2, "20240401": 0.6, "20240416": 0.8}),
        ("dekad", {"20240321": 0.2, "20240401": 0.6, "20240411": NAN, "20240421": 0.8}),
        ("week", {"20240325": 0.2, "20240401": 0.6, "20240408": NAN, "20240415": 0.8}),
        ("none", {}),
    ],
)
def test_a_period_holds_the_mean_of_its_dates(tables, period, expected):
    series = tables.series([85, 90, 91, 111], NDVI=[0.1, 0.3, 0.6, 0.8])  # 26 March to 21 April
    row = tables.run(temporal, series, period=period, summaries="none").filter(like="NDVI_").iloc[0]
    assert row.to_dict() == pytest.approx(
        {f"NDVI_{k}": v for k, v in expected.items()}, nan_ok=True
    )


def test_summaries_of_a_window(tables):
    series = tables.series([100, 110, 120, 150, 170], NDVI=[0.0, 0.2, 0.8, 0.5, 0.1])
    row = tables.run(temporal, series, start="2024-04-15", end="2024-06-09").iloc[0]  # 105 to 160
    expected = {"min": 0.2, "max": 0.8, "mean": 0.5, "median": 0.5, "std": 0.06**0.5}
    expected |= {"amplitude": 0.6, "integral": 5 * 0.15 + 10 * 0.5 + 30 * 0.65 + 10 * 0.4}
    assert {name: row[f"NDVI_{name}"] for name in expected} == pytest.approx(expected)
    assert (row["n_obs"], row["longest_gap"]) == (3, 30)
    assert "NDVI_20240410" not in row


def test_a_parcel_that_covers_little_of_the_window_has_no_integral(tables):
    values = [[0.5] * 4, [NAN, 0.5, 0.5, 0.5], [0.5, 0.5, 0.5, NAN]]
    table = tables.run(temporal, tables.series([100, 110, 140, 200], NDVI=values))
    assert table["NDVI_integral"].tolist() == pytest.approx([50, 50, NAN], nan_ok=True)


def test_one_crop(tables, dated):
    row = dated(tables.hump(DAYS, 152, 248))
    assert [row[name] for name in EVENTS] == [152, 200, 248]
    assert (row["season_days"], row["cycles"], row["status"]) == (96, 1, "ok")
    assert row["peak_value"] == pytest.approx(0.85, abs=0.001)
    # The curve passes 0.3 about 8 days outside its half-way points.
    assert row["bare_days"] == pytest.approx(361 - 96 - 2 * 8, abs=4)


def test_the_threshold_moves_the_dates_along_a_triangle(dated):
    row = dated(np.interp(DAYS, [100, 200, 300], [0.1, 0.9, 0.1]), threshold=0.2)
    assert [row[name] for name in EVENTS] == pytest.approx([120, 200, 280], abs=1)


def test_noise_gaps_and_a_missed_cloud_change_little(tables, dated):
    random = np.random.default_rng(0)
    values = tables.hump(DAYS, 152, 248) + random.normal(0, 0.02, len(DAYS))
    values[::3], values[DAYS == 200] = NAN, 0.05
    row = dated(values)
    assert [row["greenup"], row["senescence"]] == pytest.approx([152, 248], abs=3)
    assert row["cycles"] == 1


def test_the_summer_crop_is_dated_even_after_a_greener_cover_crop(tables, dated):
    values = tables.hump(DAYS, 40, 110, high=0.9) + tables.hump(DAYS, 170, 260, 0, 0.6)
    row = dated(values)
    assert (row["cycles"], row["greenup"], row["senescence"]) == (2, 170, 260)
    assert dated(values, end="2024-05-20")["greenup"] == pytest.approx(40, abs=1)


def test_flowering_does_not_cut_rapeseed_in_two(tables, dated):
    row = dated(tables.hump(DAYS, 50, 180) - 0.42 * np.exp(-(((DAYS - 110) / 18) ** 2)))
    assert (row["cycles"], row["greenup"], row["senescence"]) == (1, 50, 180)


@pytest.mark.parametrize(("level", "bare"), [(0.15, 361), (0.8, 0)])
def test_a_level_curve_has_no_cycle(dated, level, bare):
    row = dated(level + 0.03 * np.sin(DAYS / 20))
    assert [row[name] for name in EVENTS] == [None] * 3
    assert (row["cycles"], row["bare_days"]) == (0, bare)


def test_what_the_observations_do_not_show_is_not_dated(tables, dated):
    values = tables.hump(DAYS, 152, 248)
    still_green = dated(np.where(DAYS <= 190, values, NAN))
    assert [still_green[name] for name in EVENTS] == [152, None, None]
    already_green = dated(np.where(DAYS >= 160, values, NAN))
    assert [already_green[name] for name in EVENTS] == [None, 200, 248]
    under_cloud = dated(np.where((DAYS > 115) & (DAYS < 190), NAN, values))
    assert [under_cloud[name] for name in ("greenup", "senescence")] == [None, 248]
    unseen_summer = dated(np.where((DAYS > 130) & (DAYS < 270), NAN, values))
    assert unseen_summer["status"] == "too_cloudy" and pd.isna(unseen_summer["cycles"])


def test_filled_values_complete_the_columns_but_date_nothing(tables):
    values = np.tile(tables.hump(DAYS, 152, 248), (3, 1))
    values[0, DAYS != 200] = NAN
    series = tables.path("parquet")
    impute(series=tables.series(DAYS, NDVI=values), output=series, method="mean")
    table = tables.run(temporal, series)
    assert table.filter(like="NDVI_2024").notna().all(axis=None)
    assert table["status"].tolist() == ["too_cloudy", "ok", "ok"]
    assert table["greenup"].isna().tolist() == [True, False, False]
    assert table["n_obs"][0] == 1


def test_parcels_keep_their_order_and_one_without_a_series_is_not_dropped(tables):
    parcels = tables.store(pd.DataFrame({"parcel_id": [9, 2, 1]}), "csv")
    series = tables.series(DAYS, NDVI=[tables.hump(DAYS, 100, 200, high=h) for h in (0.7, 0.9)])
    table = tables.run(temporal, series, parcels=parcels)
    assert table["status"].tolist() == ["no_imagery", "ok", "ok"]
    assert table["NDVI_max"].tolist() == pytest.approx([NAN, 0.9, 0.7], abs=0.01, nan_ok=True)


@settings(max_examples=60)
@given(seed=st.integers(0, 9999), dates=st.integers(1, 40), cut=st.floats(0, 0.6))
def test_events_of_any_curve_come_in_order_and_between_its_observations(seed, dates, cut):
    random = np.random.default_rng(seed)
    days = np.sort(random.choice(np.arange(100, 450), dates, replace=False))
    values = random.random((20, dates), np.float32)
    values[random.random(values.shape) < 0.3] = NAN
    window = int(days[0] + cut * np.ptp(days)), int(days[-1])
    enough, found = phenology(values, ~np.isnan(values), days, window, PhenologyOptions())
    for parcel, row in enumerate(values):
        events = [day for name in EVENTS if not np.isnan(day := found[name][parcel])]
        assert enough[parcel] or not events
        if events:
            seen = days[~np.isnan(row)]
            bounded = [max(seen[0], window[0]), *events, seen[-1]]
            assert bounded == sorted(bounded)


@pytest.mark.parametrize(
    ("suffix", "bands", "fits"), [("shp", 1, ".gpkg"), ("gpkg", 7, ".parquet")]
)
def test_too_many_columns_are_refused_before_the_work(tables, monkeypatch, suffix, bands, fits):
    monkeypatch.delattr(command, "as_cube")
    columns = {f"B0{band}": np.full(300, 0.2) for band in range(1, bands + 1)}
    series, output = tables.series(np.arange(30, 330), **columns), tables.path(suffix)
    with pytest.raises(ParcelCropError, match=f"columns and a .{suffix} file holds.*write {fits}"):
        temporal(series=series, all_variables=True, output=output)
    assert not output.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "2025-03-01"}, "no date from 2025-03-01"),
        ({"start": "2024-06-01", "end": "2024-05-01"}, "in that order"),
        ({"variables": "EVI"}, "has no EVI.*It has NDVI"),
        ({"phenology": "SAVI"}, "has no SAVI"),
    ],
)
def test_a_window_or_variable_that_the_table_lacks_is_named(dated, options, message):
    with pytest.raises(ParcelCropError, match=message):
        dated(DAYS / 400, **options)


def test_real_maize_greens_up_after_real_wheat_has_peaked(tables, data):
    folder = data / "series/fr-brittany-2018"
    options = {"parcels": folder / "parcels.parquet", "variables": "NDVI", "period": "none"}
    table = tables.run(temporal, folder / "series.parquet", **options).set_index("crop")
    months = table[EVENTS].apply(lambda column: pd.to_datetime(column).dt.month)
    assert months.loc["maize", "greenup"].isin([6, 7]).mean() > 0.9
    assert months.loc["winter_wheat", "peak"].isin([4, 5]).mean() > 0.9
    assert months.loc["winter_wheat", "senescence"].isin([6, 7]).mean() > 0.9


def test_sax_spells_the_shape_whatever_its_level(tables):
    hump = np.interp(DAYS, [0, 135, 140, 220, 225, 360], [0.2, 0.2, 0.8, 0.8, 0.2, 0.2])
    flat = 0.8 + 0.01 * np.sin(DAYS)
    curves = [hump, hump / 2, DAYS / 400, flat, np.where(DAYS < 100, hump, NAN)]
    table = tables.run(temporal, tables.series(DAYS, NDVI=curves), summaries="sax,max")
    assert table["NDVI_sax"][:4].tolist() == ["bbbddbbb", "bbbddbbb", "aabbccdd", "bbbbbbbb"]
    assert pd.isna(table["NDVI_sax"][4])
    short = tables.run(temporal, tables.series(DAYS, NDVI=curves), summaries="sax", word_length=2)
    assert short["NDVI_sax"][2] == "ad"
