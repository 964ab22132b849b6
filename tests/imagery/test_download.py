"""Every test talks to a local server, and fails if it tries to reach anything else."""

import collections
import itertools
import json
import re
import time

import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from catalogue import RED, fetched, localise
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.remote import bucket, connection
from pytest import approx


def test_clear_dates_arrive_with_the_right_pixels(service, download, read, log, tmp_path):
    service.add(1), service.add(6, classes=9), service.add(11)
    download()
    found = read(tmp_path / "out")
    assert [f.scene.date.day for f in found] == [1, 11]
    assert found[1].scene.grid.bounds == (500_170, 4_897_870, 502_130, 4_899_830)
    np.testing.assert_allclose(found[1].values["B04"], (RED[17:213, 17:213] + 11) / 1e4, 1e-6)
    assert not fetched(service, "/cogs/6/.*/B0") and len(list(tmp_path.glob("out/[!.]*"))) == 2
    assert "clear on 2 of 3 dates" in log[0] and " MB" in log[0]
    query = fetched(service, "search")[-1].body
    assert (
        "sentinel-2-c1-l2a" in query["collections"] and "sentinel-2-l1c" not in query["collections"]
    )
    assert query["datetime"] == "2023-05-01T00:00:00Z/2023-05-31T23:59:59Z"


def test_recorded_pages_are_followed_and_other_satellites_ignored(
    server, data, raster, download, read, tmp_path
):
    import geopandas

    recorded = data / "formats/stac/recorded-pages"
    landing, *pages = (
        localise(json.loads(p.read_text()), server) for p in sorted(recorded.iterdir())
    )
    replies = itertools.chain(
        (page["response"] for page in pages), itertools.repeat({"features": []})
    )
    server.routes |= {"/v1": landing, "/v1/search": lambda request: next(replies)}
    item = next(
        i for i in pages[1]["response"]["features"] if i["collection"] == "sentinel-2-c1-l2a"
    )
    crs = f"EPSG:{item['properties']['proj:epsg']}"
    middle = geopandas.GeoSeries(
        [shapely.geometry.shape(item["geometry"]).centroid], crs=4326
    ).to_crs(crs)
    middle.buffer(40).to_file(tmp_path / "far.gpkg")
    for key, value in (("red", 1400), ("nir", 5000), ("scl", 4)):
        origin = middle.x[0] - 60, middle.y[0] + 60
        cog = raster(tmp_path / "cog.tif", value, origin=origin, crs=crs, driver="COG")
        server.routes[item["assets"][key]["href"].removeprefix(server.url)] = cog.read_bytes()
    options = {"start": "2025-07-31", "end": "2025-07-31", "parcels": tmp_path / "far.gpkg"}
    download(source="earth-search", address=f"{server.url}/v1", **options)
    (found,) = read(tmp_path / "out")
    assert (found.scene.name, found.red) == (item["id"], approx(0.04))
    assert (
        fetched(server, "search")[1].body["next"] == json.loads(pages[1]["request"]["body"])["next"]
    )


def test_a_duplicate_is_not_fetched_but_the_other_half_of_a_day_is(
    service, download, read, tmp_path
):
    north = np.repeat([[4], [0]], 60, axis=0)
    service.add(1), service.add(1), service.add(6, north), service.add(6, 4 - north)
    download()
    assert [f.scene.date.day for f in read(tmp_path / "out")] == [1, 6, 6]
    assert not fetched(service, "/cogs/1/0/")


def test_only_stating_the_size_fetches_no_band(service, download):
    service.add(1)
    assert download(estimate_only=True)["MEGABYTES"] > 0
    assert fetched(service, "SCL") and not fetched(service, "B0")


@pytest.mark.parametrize("fault", [429, 503, "drop"])
def test_every_request_may_fail_twice(service, download, read, tmp_path, monkeypatch, fault):
    service.add(1)
    asked = collections.Counter()

    def twice(request):
        asked[
            key := (request.method, request.path, request.headers["Range"], str(request.body))
        ] += 1
        return fault if asked[key] <= 2 else None

    service.fault = twice
    monkeypatch.setattr(connection, "WAITS", (0,) * 8)  # A file takes three or four requests.
    monkeypatch.setattr(connection, "QUOTA_WAITS", (0,) * 8)
    download()
    np.testing.assert_allclose(
        read(tmp_path / "out")[0].values["B04"], (RED[17:213, 17:213] + 1) / 1e4, 1e-6
    )


def test_the_wait_that_a_server_asks_for_is_kept(server):
    replies, server.retry_after = iter([429, {}]), 1
    server.routes["/"] = lambda request: next(replies)
    start = time.monotonic()
    assert connection.Client(server.url).json(server.url) == {}
    assert time.monotonic() - start >= 0.95


def test_a_broken_run_shows_only_whole_scenes_and_resumes(service, download, read, tmp_path):
    service.add(1), service.add(11)

    def cut_within_the_pixels(request):
        late = not request.headers.get("Range", "bytes=0-").startswith("bytes=0-")
        return "drop" if late and re.search("/11/.*B08", request.path) else None

    service.fault = cut_within_the_pixels
    with pytest.raises(ParcelCropError, match="incomplete.*connection failed"):
        download()
    assert [f.scene.date.day for f in read(tmp_path / "out")] == [1]
    service.fault = lambda request: None
    service.requests.clear()
    download()
    assert {request.path for request in fetched(service, "cogs")} == {"/cogs/11/1/B08.tif"}
    assert [set(f.values) for f in read(tmp_path / "out")] == [{"B04", "B08"}] * 2


def test_other_parcels_in_the_same_folder_get_their_own_pixels(
    service, download, parcels, read, tmp_path
):
    service.add(1)
    download(parcels=parcels((100, 100, 200, 200), name="a.gpkg"))
    download(parcels=parcels((900, 900, 990, 990), name="b.gpkg"))
    assert {f.scene.grid.bounds[0] for f in read(tmp_path / "out")} == {500_070, 500_870}


def test_a_missing_or_foreign_file_costs_only_its_scene(service, download, read, log, tmp_path):
    service.add(1), service.add(6), service.add(11)
    del service.routes["/cogs/6/1/B08.tif"]
    service.routes["/cogs/11/2/B04.tif"] = b'<VRTDataset rasterXSize="1" rasterYSize="1"/>'
    download()
    assert "404" in log.text and "not a readable raster" in log.text
    assert [f.scene.date.day for f in read(tmp_path / "out")] == [1]


def test_a_server_without_ranges_works_for_small_files_and_is_named_for_large_ones(
    service, download, read, tmp_path
):
    service.add(1)
    service.ranges = False
    download()
    assert len(read(tmp_path / "out")) == 1
    service.add(
        6, files={"SCL": service.cog(np.random.default_rng(0).integers(0, 250, (2000, 2000)), 20)}
    )
    with pytest.raises(ParcelCropError, match="cannot serve parts of files"):
        download()


@pytest.mark.parametrize("name", ["../../escaped", "..\\..\\escaped", "C:escaped", "..", "x" * 999])
def test_a_name_in_a_reply_stays_inside_the_folder(service, download, read, tmp_path, name):
    service.add(1, name=name)
    before = set(tmp_path.rglob("*"))
    download(output=tmp_path / "a/b/out")
    new = {path for path in set(tmp_path.rglob("*")) - before if path.is_file()}
    assert {path.parent.parent for path in new} == {tmp_path / "a/b/out"}
    assert read(tmp_path / "a/b/out")[0].scene.date.day == 1


def test_a_reply_cannot_name_a_local_file(service, download, raster, tmp_path):
    service.add(1)["assets"]["scl"]["href"] = raster(tmp_path / "private.tif", 4).as_uri()
    with pytest.raises(ParcelCropError, match="has no Sentinel-2 Level-2A scene"):
        download()


def test_refusals_leave_no_folder(service, download, tmp_path):
    service.add(6, classes=9)
    service.routes["/page"] = b"<html>"
    for options, message in (
        ({}, "under cloud"),
        ({"start": "2023-05-20"}, "has no Sentinel-2 Level-2A scene"),
        ({"start": "2023-06-20"}, "--end after --start"),
        ({"source": "sentinel"}, "earth-search, planetary-computer"),
        ({"source": f"{service.url}/page?key=hush"}, "/page did not answer as a catalogue"),
    ):
        with pytest.raises(ParcelCropError, match=message):
            download(**options)
        assert not (tmp_path / "out").exists()


def test_the_proxy_of_the_environment_is_followed(service, download, monkeypatch):
    service.add(1)
    for name, value in (("http_proxy", service.url), ("no_proxy", "")):
        monkeypatch.setenv(name, value)
        monkeypatch.setenv(name.upper(), value)
    download()
    assert all(request.url.startswith("http://") for request in service.requests)


def test_an_expired_token_is_renewed_and_never_shown(service, download, read, log, tmp_path):
    service.add(1), service.add(11)
    issued, uses = [], itertools.count(1)

    def token(request):
        issued.append(f"hush{len(issued)}")
        return {"token": f"se=soon&sig={issued[-1]}"}

    def expire(request):
        if "/cogs/" not in request.path:
            return None
        if next(uses) == 4:
            issued.append("expired")
        return None if request.query.get("sig") == issued[-1] else 403

    service.routes["/v1/sas/v1/token/sentinel-2-l2a"], service.fault = token, expire
    download(source="planetary-computer", address=f"{service.url}/v1")
    assert len(read(tmp_path / "out")) == 2 and len(fetched(service, "token")) == 2
    assert "hush" not in log.text
    assert not any(b"hush" in path.read_bytes() for path in tmp_path.glob("out/*/*"))


def test_copernicus_signs_with_the_keys_of_the_environment(
    server, data, raster, download, read, log, tmp_path, monkeypatch
):
    path = data / "formats/stac/openeo-driver/issue1043-api-proj-code/FeatureCollection.json"
    page = localise(json.loads(path.read_text()), server)
    item = page["features"][0] | {"geometry": None}
    for key, value in (("B04_10m", 1400), ("B08_10m", 5000), ("SCL_20m", 4)):
        jp2 = raster(
            tmp_path / "band.jp2", value * np.ones((240, 240)), blockxsize=64, blockysize=64
        )
        server.routes[item["assets"][key]["href"].removeprefix("s3:/")] = jp2.read_bytes()
    server.routes |= {"/v1": {}, "/v1/search": {"features": [item]}}
    options = {"source": "copernicus", "address": f"{server.url}/v1", "start": "2020-01-01"}
    monkeypatch.setenv("CDSE_S3_ENDPOINT", server.url)
    monkeypatch.setenv("CDSE_S3_ACCESS_KEY", "name")
    monkeypatch.delenv("CDSE_S3_SECRET_KEY", raising=False)
    with pytest.raises(ParcelCropError, match="CDSE_S3_SECRET_KEY"):
        download(**options)
    monkeypatch.setenv("CDSE_S3_SECRET_KEY", "hush")
    server.fault = lambda request: 403 if "eodata" in request.path else None
    with pytest.raises(ParcelCropError, match="check the Copernicus S3 keys"):
        download(**options)
    server.fault = lambda request: None
    download(**options)
    assert read(tmp_path / "out")[0].red == approx(0.04)
    for request in server.requests:
        assert ("Credential=name/" in request.headers.get("Authorization", "")) == (
            "eodata" in request.path
        )
        assert "hush" not in f"{request.url}{request.headers}{log.text}"


def test_real_products_from_the_bucket_give_the_same_series(server, data, download, run, tmp_path):
    place = data / "imagery/fr-herault-2018"
    objects = {
        "L2/tiles/31/T/EJ/" + "/".join(path.relative_to(place / "scenes").parts[2:]): path
        for path in place.glob("scenes/0[24-6]/*/*.SAFE/**/*.jp2")
    }

    def listing(request):
        found = sorted(name for name in objects if name.startswith(request.query["prefix"]))
        if "delimiter" not in request.query:
            return {"items": [{"name": name} for name in found]}
        found = sorted({name.partition("GRANULE")[0] for name in found})
        number = int(request.query.get("pageToken", 0))
        more = {"nextPageToken": str(number + 1)} if number + 1 < len(found) else {}
        return {"prefixes": found[number : number + 1]} | more

    server.routes = {
        f"/{bucket.BUCKET}/{name}": path.read_bytes() for name, path in objects.items()
    }
    server.routes[f"/storage/v1/b/{bucket.BUCKET}/o"] = listing
    options = {"parcels": next(place.glob("parcels/*.shp")), "variables": "NDVI,B11"}
    download(source="google", address=server.url, start="2018-02-01", end="2018-05-01", **options)
    for name, scenes in (("ours", tmp_path / "out"), ("theirs", place / "scenes/04")):
        run("extract", scenes=scenes, output=tmp_path / f"{name}.csv", **options)
    ours, theirs = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("ours", "theirs"))
    assert ours.date.count() > 100
    pd.testing.assert_frame_equal(ours, theirs)


def test_tile_names_agree_with_real_items(data):
    paths = [
        *data.glob("formats/stac/odc-stac/*"),
        *data.glob("formats/stac/earth-search-items/*.json"),
    ]
    documents = [json.loads(path.read_text()) for path in paths]
    items = [item for document in documents for item in document.get("features", [document])]
    assert len(items) > 10
    for item in items:
        middle = shapely.get_coordinates(shapely.geometry.shape(item["geometry"]).centroid)
        assert re.search(r"_T(\d\d\w{3})_", item["id"])[1] in bucket.tiles(middle)


def test_five_kilometres_cost_under_five_percent_of_a_tile(service, download, parcels, tmp_path):
    files = {}
    for band, pixel, block in (("B04", 10, 1024), ("SCL", 20, 512)):
        side = 109_800 // pixel
        values = np.tile(
            np.random.default_rng(0).integers(4, 6, (8, block), "uint8"), (block // 8, 1)
        )
        profile = {
            "tiled": True,
            "blockxsize": block,
            "blockysize": block,
            "compress": "deflate",
            "zlevel": 1,
        }
        place = rasterio.Affine(pixel, 0, 500_000, 0, -pixel, 4_900_000)
        with rasterio.open(
            tmp_path / "t.tif",
            "w",
            "GTiff",
            side,
            side,
            1,
            "EPSG:32631",
            place,
            "uint16",
            **profile,
        ) as file:
            for _, window in file.block_windows():
                file.write(values[: window.height, : window.width], 1, window=window)
        files[band] = (tmp_path / "t.tif").read_bytes()
    service.add(1, files=files)
    across_four_blocks = parcels((18_000, 18_000, 23_000, 23_000), name="wide.gpkg")
    download(parcels=across_four_blocks, variables="B04")
    sent = sum(request.sent for request in fetched(service, "cogs"))
    assert 0.02 < sent / sum(map(len, files.values())) < 0.05


def test_a_full_disk_leaves_no_scene_in_view(service, download, full_disk, tmp_path):
    service.add(1)
    with full_disk(), pytest.raises(ParcelCropError, match="disk has room"):
        download()
    assert [path.parent.name for path in (tmp_path / "out").rglob("*.tif")] == [".masks"]
    assert not list((tmp_path / "out").glob("[!.]*"))


def test_a_users_files_in_the_folder_are_left_alone(service, download, tmp_path):
    service.add(1), service.add(6, classes=9)
    own = [tmp_path / "out" / name for name in ("notes.txt", ".unfinished/draft/notes.txt")]
    for path in own:
        path.parent.mkdir(parents=True)
        path.write_text("mine")
    download()
    assert [path.read_text() for path in own] == ["mine", "mine"]
    assert [path.name for path in (tmp_path / "out" / ".unfinished").iterdir()] == ["draft"]


def test_a_download_of_nothing_removes_only_a_folder_that_it_made(service, download, tmp_path):
    service.add(6, classes=9)
    (tmp_path / "mine").mkdir()
    for name in ("mine", "new"):
        with pytest.raises(ParcelCropError) as raised:
            download(output=tmp_path / name)
        assert raised.value.code == "remote_scenes_cloudy"
    assert (tmp_path / "mine").is_dir()
    assert not (tmp_path / "new").exists()
