"""`events` on curves with known answers, and on real cuts that the detector never saw."""

import numpy as np
import pandas as pd
import parcelcrop
import pytest
from parcelcrop import ParcelCropError

DATES = pd.date_range("2020-09-03", "2021-11-30", freq="5D")
MEADOW = {"2020-09-01": 0.7, "2021-03-01": 0.55, "2021-05-15": 0.87, "2021-11-30": 0.76}
MAIZE = {
    **{"2020-09-01": 0.18, "2021-05-20": 0.18, "2021-07-10": 0.88},
    **{"2021-09-20": 0.82, "2021-09-24": 0.18},
}
COVER = {"2020-10-01": 0.2, "2020-11-20": 0.7, "2021-03-10": 0.7, "2021-03-20": 0.18}
WHEAT = {
    **{"2020-10-25": 0.15, "2020-12-10": 0.45, "2021-03-01": 0.55, "2021-05-10": 0.9},
    **{"2021-06-10": 0.85, "2021-07-15": 0.18},
}


def curve(points, cuts=(), dates=DATES):
    known = pd.Series(points).rename(pd.Timestamp).sort_index()
    days = dates.to_julian_date()
    ndvi = np.interp(days, known.index.to_julian_date(), known)
    for cut in cuts:
        since = days - pd.Timestamp(cut).to_julian_date()
        ndvi -= np.where(since >= 0, 0.36 * np.clip(1 - since / 32, 0, 1), 0)
    noise = np.random.default_rng(0).normal(0, 0.008, len(ndvi))
    return pd.DataFrame({"date": dates, "NDVI": ndvi + noise})


def events(tmp_path, curves, crop="grassland", **options):
    series = pd.concat(table.assign(parcel_id=name) for name, table in curves.items())
    parcels = pd.DataFrame({"parcel_id": list(curves), "sown": crop})
    table = tmp_path / "events.csv"
    layer = parcelcrop.events(
        series=series, parcels=parcels, label_field="sown", events=table, season=2021, **options
    )
    found = pd.read_csv(table, parse_dates=["date", "earliest", "latest"])
    return layer.set_index("parcel_id"), found


def test_each_cut_lies_between_its_two_images(tmp_path):
    cuts = pd.to_datetime(["2021-05-27", "2021-07-14", "2021-09-02"])
    layer, found = events(tmp_path, {"a": curve(MEADOW, cuts)})
    assert list(found) == ["parcel_id", "event", "date", "earliest", "latest", "confidence"]
    assert list(found["event"]) == ["mowing"] * 3
    assert ((found["earliest"] < cuts) & (cuts <= found["latest"])).all()
    assert (found["latest"] - found["earliest"]).dt.days.eq(5).all()
    assert layer.loc["a", ["mowing", "n_cuts"]].tolist() == ["mown", 3]
    assert layer.loc["a", "last_cut"] == found["date"].iloc[-1]


def test_not_mown_needs_frequent_images_over_the_whole_summer(tmp_path):
    uncut = curve(MEADOW)
    curves = {
        "watched": uncut,
        "gap": uncut[~uncut["date"].between("2021-06-10", "2021-07-10")],
        "ends early": uncut[uncut["date"] < "2021-08-01"],
        "monthly": uncut[::6],
        "one image": uncut[50:51],
    }
    layer, found = events(tmp_path, curves)
    assert list(layer["mowing"]) == ["not_mown", *["not_observed"] * 4]
    assert layer["n_cuts"].isna().tolist() == [False, *[True] * 4]
    assert found.empty


def test_filled_values_are_no_evidence(tmp_path):
    uncut = curve(MEADOW)
    filled = uncut.assign(filled=uncut["date"].between("2021-06-10", "2021-07-20"))
    assert events(tmp_path, {"a": filled})[0].loc["a", "mowing"] == "not_observed"


def test_a_cloud_is_not_a_cut(tmp_path):
    cloudy = curve(MEADOW)
    cloudy.loc[58, "NDVI"] = 0.35
    assert events(tmp_path, {"a": cloudy})[1].empty


def test_a_cut_at_the_edge_of_the_period_is_unclear(tmp_path):
    cuts = {"in": "2021-06-01", "edge": "2021-06-17", "after": "2021-07-20"}
    curves = {name: curve(MEADOW, [cut]) for name, cut in cuts.items()}
    curves["unseen"] = curves["after"].query("date > '2021-06-01'")
    layer, _ = events(tmp_path, curves, start="2021-05-01", end="2021-06-17")
    assert list(layer["in_period"]) == ["mown", "unclear", "not_mown", "not_observed"]


@pytest.mark.parametrize("period", [("2021-07-01", "2021-06-01"), ("2020-05-01", "2020-06-01")])
def test_a_period_without_a_day_of_the_season_is_refused(tmp_path, period):
    with pytest.raises(ParcelCropError, match="between 2021-04-01 and 2021-10-31"):
        events(tmp_path, {"a": curve(MEADOW)}, start=period[0], end=period[1])


def test_emergence_harvest_and_winter_cover(tmp_path):
    curves = {
        "maize": curve(MAIZE),
        "after cover": curve(MAIZE | COVER),
        "wheat": curve(WHEAT),
        "standing": curve(MAIZE, dates=DATES[(DATES > "2021-03") & (DATES < "2021-09")]),
    }
    layer, found = events(tmp_path, curves, ["maize", "maize", "winter_wheat", "maize"])
    expected = {
        "emergence": ["2021-05-25", "2021-05-25", "2020-11-05", "2021-05-25"],
        "harvest": ["2021-09-22", "2021-09-22", "2021-07-12"],
    }
    for event, dates in expected.items():
        assert (abs(layer[event][: len(dates)] - pd.to_datetime(dates)).dt.days <= 8).all()
    assert pd.isna(layer.loc["standing", "harvest"])
    assert list(layer["winter"]) == ["bare", "covered", "covered", "not_observed"]
    assert layer["mowing"].isna().all()
    assert found["date"].between(found["earliest"], found["latest"]).all()
    assert found["confidence"].between(0, 1).all()


def test_the_crop_comes_from_a_correction_then_the_map(farm, tmp_path):
    crops = parcelcrop.predict(**farm.files())
    crops["crop_user"] = crops["crop_user"].astype(object).mask(crops.index == 0, "grassland")
    layer = parcelcrop.events(series=farm.rows, parcels=crops)
    assert layer.loc[0, ["land_use", "crop_from"]].tolist() == ["grassland", "user"]
    assert list(layer["crop_used"][1:]) == list(crops["crop"][1:])
    assert set(layer["crop_from"][1:]) <= {"map", "guess"}


def test_unknown_labels_are_named_and_no_parcel_is_dropped(farm, run):
    farm.rows = farm.rows[farm.rows["parcel_id"] > 1]
    done = run("events", **farm.files(), label_field="label", output=farm.folder / "events.gpkg")
    assert "The labels early, late, mid are in no legend" in done.log
    assert list(done.layer()["status"]) == ["no_imagery", *["ok"] * 59]


def test_real_cuts_of_another_set_are_found(data, tmp_path):
    folder = data / "mowing" / "sk-plots"
    plots = pd.read_parquet(folder / "parcels.parquet").dropna(subset="n_mowing")
    layer = parcelcrop.events(
        series=folder / "series.parquet",
        parcels=plots,
        label_field="crop",
        events=tmp_path / "found.parquet",
    )
    found, truth = map(pd.read_parquet, (tmp_path / "found.parquet", folder / "events.parquet"))
    pairs = truth.merge(found, on="parcel_id")
    hits = (
        abs(pd.to_datetime(pairs["date_x"]) - pd.to_datetime(pairs["date_y"])).dt.days <= 12
    ).sum()
    assert 2 * hits / (len(found) + len(truth)) > 0.8
    assert (layer["mowing"][layer["n_mowing"] > 0] == "not_mown").mean() < 0.05
