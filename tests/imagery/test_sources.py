"""`--source` and `--season` in place of `--scenes`, with and without radar."""

import os
import time

import numpy as np
import pandas as pd
import parcelcrop
import pytest
import shapely
from catalogue import RED, fetched
from parcelcrop import ParcelCropError
from pytest import approx


@pytest.fixture
def extract(service, parcels, tmp_path, monkeypatch):
    monkeypatch.setenv("PARCELCROP_CACHE", str(tmp_path / "cache"))
    layer = parcels((200, 200, 500, 500), (1800, 1800, 2100, 2100))
    defaults = {"parcels": layer, "source": f"{service.url}/v1", "season": 2023}
    defaults |= {"variables": "NDVI", "screen_haze": False}
    return lambda **options: parcelcrop.extract(**defaults | options)


@pytest.fixture
def radar(service, raster, tmp_path):
    """Adds Planetary Computer's terrain-corrected radar, each scene on a grid of its own."""
    items, optical = [], service.routes["/v1/search"]
    for day, orbit in ((3, 88), (5, 110)):
        assets = {}
        for key, power in (("vv", 0.1), ("vh", 0.01)):
            values = np.full((260, 260), power)
            values[:, 150:] = -32768 if day == 5 else power
            place = {"origin": (499_900 + day, 4_900_100 - day), "nodata": -32768, "driver": "COG"}
            path = f"/radar/{day}/iw-{key}.rtc.tiff"
            service.routes[path] = raster(
                tmp_path / "r.tif", values, "float32", **place
            ).read_bytes()
            assets[key] = {"href": service.url + path}
        items.append(
            {
                "id": f"S1A_IW_GRDH_1SDV_2023050{day}T173000_2023050{day}T173025_048000_05C000_rtc",
                "collection": "sentinel-1-rtc",
                "geometry": shapely.geometry.mapping(shapely.box(2.9, 43.2, 4.4, 44.3)),
                "properties": {
                    "datetime": f"2023-05-0{day}T17:30:00Z",
                    "sat:relative_orbit": orbit,
                },
                "assets": assets,
            }
        )
    service.routes["/v1/search"] = lambda request: (
        {"features": items}
        if request.body["collections"] == ["sentinel-1-rtc"]
        else optical(request)
    )
    for collection in ("sentinel-2-l2a", "sentinel-1-rtc"):
        service.routes[f"/v1/sas/v1/token/{collection}"] = {"token": "sig=hush"}
    service.add(1)
    return {"source": "planetary-computer", "address": f"{service.url}/v1", "radar": True}


def test_a_source_gives_the_series_of_its_downloaded_scenes(service, extract, download, tmp_path):
    service.add(1), service.add(6, classes=9), service.add(11)
    direct = extract()
    period = fetched(service, "search")[0].body["datetime"]
    assert period == "2022-09-01T00:00:00Z/2023-12-31T23:59:59Z" and len(direct) == 4
    download()
    pd.testing.assert_frame_equal(direct, extract(source=None, scenes=tmp_path / "out"))
    with pytest.raises(ParcelCropError, match="No scene is from 2019-09-01"):
        extract(source=None, scenes=tmp_path / "out", season=2020)


def test_only_the_needed_bands_are_fetched(service, extract):
    files = {band: service.cog(RED, 10) for band in ("B02", "B04", "B08", "B11")}
    service.add(1, files=files | {"SCL": service.cog(np.full((120, 120), 4), 20)})
    for screen_haze, bands in ((False, "B04 B08"), (True, "B02 B04 B08 B11")):
        extract(screen_haze=screen_haze)
        assert {r.path[-7:-4] for r in fetched(service, r"\.tif")} == {*bands.split(), "SCL"}


def test_next_week_only_the_new_date_is_fetched(service, extract):
    service.add(1), service.add(6, classes=9)
    extract()
    service.add(11)
    service.requests.clear()
    assert len(extract()) == 4
    assert fetched(service, "cogs") == fetched(service, "/cogs/11/") != []


def test_scenes_are_measured_while_the_last_one_arrives(service, extract, tmp_path, caplog):
    caplog.set_level("INFO", "parcelcrop")
    for day in range(1, 6):
        service.add(day)
    last = service.routes["/cogs/5/4/B08.tif"]

    def once_four_are_measured(request):
        deadline = time.monotonic() + 30
        while len(list(tmp_path.glob("cache/extract/*.npy"))) < 4 and time.monotonic() < deadline:
            time.sleep(0.02)
        return last

    service.routes["/cogs/5/4/B08.tif"] = once_four_are_measured
    series = extract()
    assert "4 of 5 scenes are measured already" in caplog.text
    pd.testing.assert_frame_equal(series, extract(cache=False))


def test_scenes_are_kept_where_the_user_says_and_old_ones_leave_the_cache(
    service, extract, tmp_path
):
    service.add(1)
    extract(cache=False)
    assert not (tmp_path / "cache").exists()
    extract(keep_scenes=tmp_path / "mine")
    assert len(list(tmp_path.glob("mine/2022-09-01_*/S2A*/B04.tif"))) == 1
    extract()
    (old,) = tmp_path.glob("cache/scenes/*")
    os.utime(old, (0, 0))
    extract(variables="B04")
    assert not old.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"season": None}, "give the harvest year in --season"),
        ({"season": 2099}, "begins only on 2098-09-01"),
        ({"scenes": "."}, "either --scenes or --source"),
        ({"collections": "sentinel-1-grd", "radar": True}, "sentinel-1-grd is not geocoded"),
        ({"collections": "sentinel-1-rtc"}, "also set --radar"),
        ({"radar": True}, "sentinel-1-grd is not geocoded"),  # It is all that Earth Search lists.
    ],
)
def test_refusals_come_before_any_file(service, extract, options, message):
    service.add(1)
    with pytest.raises(ParcelCropError, match=message):
        extract(**options)
    assert not fetched(service, "cogs")


def test_radar_is_fetched_only_when_asked_and_read_with_its_orbit(
    service, radar, extract, download, tmp_path
):
    assert "VV" not in extract(**radar | {"radar": False}) and not fetched(service, "radar")
    series = extract(**radar).dropna(subset="VV")
    assert list(zip(series["parcel_id"], series["orbit"], strict=True)) == [
        (1, 88),
        (1, 110),
        (2, 88),
    ]
    assert list(series["VV"]) == approx([-10] * 3) and list(series["VH"]) == approx([-20] * 3)
    download(**radar)
    names = sorted(path.name for path in tmp_path.glob("out/radar*/*"))
    assert names[:2] == ["2023-05-03_R088_VH.tif", "2023-05-03_R088_VV.tif"] and len(names) == 4


def test_a_subscription_key_is_sent_for_the_token_alone_and_a_refusal_is_explained(
    service, radar, download, log, monkeypatch
):
    def token(request):
        return {"token": "sig=a"} if request.headers["Ocp-Apim-Subscription-Key"] == "mine" else 401

    service.routes["/v1/sas/v1/token/sentinel-1-rtc"] = token
    with pytest.raises(ParcelCropError, match="may want an account.*PC_SDK_SUBSCRIPTION_KEY"):
        download(**radar)
    monkeypatch.setenv("PC_SDK_SUBSCRIPTION_KEY", "wrong")
    with pytest.raises(ParcelCropError, match="with this subscription key"):
        download(**radar)
    monkeypatch.setenv("PC_SDK_SUBSCRIPTION_KEY", "mine")
    download(**radar)
    assert not any("mine" in f"{r.url}{r.headers}" for r in fetched(service, "radar|cogs|search"))
    assert "mine" not in log.text


def test_radar_files_that_are_refused_stop_the_run(service, radar, download):
    service.fault = lambda request: 403 if "/radar/" in request.path else None
    with pytest.raises(ParcelCropError, match="may want an account"):
        download(**radar)
