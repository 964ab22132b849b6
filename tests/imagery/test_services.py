"""What the real services are known to do, played by a local server."""

import json
import os
import ssl
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from catalogue import fetched
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.remote import connection
from parcelcrop.core.remote import download as downloading
from pytest import approx

PARTLY_CLOUDY = np.repeat([[4], [9]], 60, axis=0)


def twins(service, day, classes=4):
    """Two items of one product. The second is preferred, as its id sorts last."""
    first, second = service.add(day, classes), service.add(day, classes)
    second["properties"]["s2:product_uri"] = first["properties"]["s2:product_uri"]
    return first, second


def path_of(service, item, key):
    return item["assets"][key]["href"].removeprefix(service.url)


@pytest.mark.parametrize(("date", "stored"), [("2023-05-06", 0), ("2022-02-10", 1000)])
def test_bare_soil_keeps_its_ndvi_where_the_flag_of_the_offset_is_false(
    service, download, read, tmp_path, date, stored
):
    soil = {"B04": 1700 + stored, "B08": 2500 + stored}
    files = {band: service.cog(np.full((240, 240), value), 10) for band, value in soil.items()}
    item = service.add(6, files=files | {"SCL": service.cog(np.full((120, 120), 5), 20)})
    item["properties"] |= {"earthsearch:boa_offset_applied": False, "datetime": f"{date}T10:00:00Z"}
    assert item["assets"]["red"]["raster:bands"][0]["offset"] == -0.1
    download(start=date, end=date)
    assert read(tmp_path / "out")[0].red == approx(0.17)


def test_a_partly_cloudy_date_is_fetched_once(service, download, read, tmp_path):
    twins(service, 1, PARTLY_CLOUDY)
    service.add(6, PARTLY_CLOUDY), service.add(6, PARTLY_CLOUDY)  # one of them reprocessed
    download()
    assert [found.scene.date.day for found in read(tmp_path / "out")] == [1, 6]
    assert not fetched(service, "/cogs/1/0/|/cogs/6/2/B")


@pytest.mark.parametrize("fault", ["unlisted", 404, 403])
@pytest.mark.parametrize("key", ["nir", "scl"])
def test_a_twin_stands_in_for_a_scene_that_lacks_a_file(
    service, download, read, tmp_path, fault, key
):
    good, bad = twins(service, 1)
    service.routes[path_of(service, bad, key)] = fault
    if fault == "unlisted":
        bad["assets"] = {k: v for k, v in bad["assets"].items() if not k.startswith(key)}
    download()
    (found,) = read(tmp_path / "out")
    assert (found.scene.name, set(found.values)) == (good["id"], {"B04", "B08"})


def test_one_refused_file_costs_its_date_but_many_stop_the_run(
    service, download, read, log, tmp_path
):
    items = [service.add(day) for day in range(1, 7)]
    service.routes[path_of(service, items[0], "red")] = 403
    download()
    assert len(read(tmp_path / "out")) == 5 and "refused access" in log.text
    for item in items[:4]:
        service.routes[path_of(service, item, "red")] = 403
    with pytest.raises(ParcelCropError, match="refused access"):
        download(output=tmp_path / "again")


def test_a_page_that_fails_is_asked_for_at_a_smaller_size(service, download, read, tmp_path):
    service.add(1), service.add(6)
    is_bad = lambda r: r.body.get("limit", 0) > 25 and r.body.get("page") == 2  # noqa: E731
    service.fault = lambda request: 500 if is_bad(request) else None
    download()
    assert len(read(tmp_path / "out")) == 2


def test_version_2_of_earth_search_has_one_collection_and_stac_1_1(
    service, download, read, tmp_path
):
    landing = service.routes["/v1"]
    landing["links"] = [link for link in landing["links"] if "-c1-" not in link["href"]]
    nir = service.cog(np.full((240, 240), 4000), 10)
    files = {"B04": service.cog(np.full((240, 240), 1400), 10), "B08": nir}
    item = service.add(1, files=files | {"SCL": service.cog(np.full((120, 120), 4), 20)})
    item["stac_version"] = "1.1.0"
    del item["properties"]["earthsearch:boa_offset_applied"]
    for asset in item["assets"].values():
        if band := asset.pop("raster:bands", [{}])[0]:
            asset["bands"] = [{f"raster:{key}": value for key, value in band.items()}]
    download(source="earth-search", address=f"{service.url}/v1")
    assert fetched(service, "search")[0].body["collections"] == ["sentinel-2-l2a"]
    assert read(tmp_path / "out")[0].red == approx(0.04)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(429, "quota is used up"), (407, "proxy"), (503, "fault of its own"), ("drop", "connection")],
)
def test_a_failure_names_its_cause(service, download, fault, cause):
    service.add(1)
    service.fault = lambda request: fault if "B04" in request.path else None
    with pytest.raises(ParcelCropError, match=f"incomplete.*{cause}") as raised:
        download()
    assert fault == 407 or "proxy" not in str(raised.value)


def test_copernicus_gets_few_connections_and_stays_within_its_quota(
    service, download, raster, read, tmp_path, monkeypatch
):
    jp2 = {"blockxsize": 256, "blockysize": 256}
    noise = np.random.default_rng(0).integers(200, 700, (768, 768))
    band = raster(tmp_path / "b.jp2", noise, pixel=3, **jp2).read_bytes()
    for day in (1, 2, 3):
        item = service.add(day)
        for key in ("red", "nir"):
            service.routes[f"/eodata/{day}/{key}.jp2"] = band
            item["assets"][key]["href"] = f"s3://eodata/{day}/{key}.jp2"
    own = tmp_path / "services.toml"
    usual = Path(os.environ["PARCELCROP_SERVICES"]).read_text()
    own.write_text(
        usual.replace("[sources.copernicus]", "[sources.copernicus]\nrequests_a_minute = 60")
    )
    for name, value in {
        "PARCELCROP_SERVICES": str(own),
        "CDSE_S3_ENDPOINT": service.url,
        "CDSE_S3_ACCESS_KEY": "name",
        "CDSE_S3_SECRET_KEY": "hush",
    }.items():
        monkeypatch.setenv(name, value)
    reserved, reserve, threads = [], connection.Client.reserve, set()

    def counting(client, count):
        reserved.append(count)
        threads.add(threading.get_ident())
        reserve(client, count)

    monkeypatch.setattr(connection.Client, "reserve", counting)
    monkeypatch.setattr(connection, "QUOTA_SECONDS", 0.3)
    options = {"source": "copernicus", "address": f"{service.url}/v1"}
    download(**options)
    assert len(read(tmp_path / "out")) == 3 and len(threads) <= 4
    assert 60 < len(fetched(service, "eodata|cogs")) <= sum(reserved)
    used_up = []

    def from_the_first_pixels_on(request):
        if "eodata" in request.path and not request.headers["Range"].startswith("bytes=0-"):
            used_up.append(request)
        return 429 if used_up and "eodata" in request.path else None

    service.fault = from_the_first_pixels_on
    with pytest.raises(ParcelCropError, match="quota is used up"):
        download(**options, end="2023-05-01", variables="B04", output=tmp_path / "again")


def test_requests_wait_for_room_in_the_quota(server, monkeypatch):
    monkeypatch.setattr(connection, "QUOTA_SECONDS", 0.2)
    client, start = connection.Client(server.url, quota=100), time.monotonic()
    for _ in range(3):
        client.reserve(60)
    assert time.monotonic() - start >= 0.39


@pytest.mark.parametrize("variable", ["PARCELCROP_CERTIFICATES", "SSL_CERT_FILE"])
def test_a_companys_certificate_is_named_as_the_cause_and_can_be_trusted(
    service, download, read, tmp_path, monkeypatch, variable
):
    """The first variable is how QGIS passes its certificates, and the second the system's."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tests"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    plain_request = service.get_request

    def secure_request():
        client, address = plain_request()
        return context.wrap_socket(client, server_side=True), address

    service.get_request, plain = secure_request, service.url
    service.url = plain.replace("http:", "https:")
    service.routes["/v1"] = json.loads(
        json.dumps(service.routes["/v1"]).replace(plain, service.url)
    )
    service.add(1)
    with pytest.raises(ParcelCropError, match="certificate of https://127.* is not trusted"):
        download(source=f"{service.url}/v1")
    monkeypatch.setenv(variable, str(certificate))
    download(source=f"{service.url}/v1")
    assert len(read(tmp_path / "out")) == 1


def test_a_long_download_says_how_much_time_is_left(service, download, log, monkeypatch):
    service.add(1), service.add(6), service.add(11)
    monkeypatch.setattr(downloading, "_REPORT_EVERY", 0)
    service.routes["/cogs/11/2/B08.tif"] = lambda request: time.sleep(0.3) or 404
    download()
    assert "To download: 3" in log[0] and "Time left: about" in log.text
