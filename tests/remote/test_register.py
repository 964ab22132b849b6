"""`register` against MapServer and pygeoapi, which serve real parcels of five countries."""

import re
import tomllib

import geopandas
import numpy as np
import parcelcrop
import pytest
import shapely
from feature_servers import feature_servers
from offline import SHIPPED, write_services
from parcelcrop import ParcelCropError
from parcelcrop.core import cli
from parcelcrop.core.remote import connection, registers
from parcelcrop.core.remote.services import services

FILES = {
    "france": "fr-rpg-2022/PARCELLES_GRAPHIQUES.gpkg",
    "netherlands": "nl-brp-2023/brpgewaspercelen_definitief_2023.gpkg",
    "flanders": "be-flanders-2023/Landbouwgebruikspercelen_2023_GPKG.zip",
    "denmark": "dk-2026/Marker_2026.gpkg",
    "austria": "at-2025/inspire_schlaege_2025-1_polygon.gpkg.zip",
}
FRANCE, AUSTRIA, DENMARK = (-5, 42.5, 8.5, 51), (14.9, 48.2, 15.1, 48.4), (8, 55, 12.2, 57.7)
#: One service of each kind: its options, and what the address of its second page holds.
BOTH = pytest.mark.parametrize(
    ("options", "second_page"),
    [
        ({"area": FRANCE, "season": 2022, "register": "france"}, "startindex=30"),
        ({"area": AUSTRIA, "season": 2025}, "offset=30"),
    ],
    ids=["wfs", "ogc"],
)


@pytest.fixture(scope="module")
def truth(data):
    return {name: geopandas.read_file(data / "registers" / file) for name, file in FILES.items()}


@pytest.fixture(scope="module")
def running(truth, tmp_path_factory):
    folder = tmp_path_factory.mktemp("registers")

    def wfs(service, name, frame, served=None, title="Parcels"):
        prefix, _, layer = name.partition(":")
        path, stored = folder / f"{service}-{layer}.gpkg", frame.crs.to_epsg()
        frame.assign(key=range(len(frame))).to_file(path)
        crs = {"stored": stored, "served": served or stored}
        names = {"service": service, "prefix": prefix, "name": layer, "title": title}
        return names | crs | {"path": path, "key": "key"}

    def ogc(name, frame):
        path = folder / f"{name.replace(':', '-')}.geojson"
        path.write_text(frame.to_crs(4326).to_json())
        return {"name": name, "title": "Parcels", "path": path}

    austria = truth["austria"][["SNAR_CODE", "SNAR_BEZEICHNUNG", "GEO_ID", "geometry"]]
    denmark = truth["denmark"].assign(CVR="12345678", Journalnr="26-0012345")
    flanders = truth["flanders"].rename(columns={"GWSNAM_H": "LBLHFDTLT", "REF_ID": "OIDN"})
    # No Spanish parcels are at hand, so Austrian outlines are moved there and given Spanish codes.
    spain = geopandas.GeoDataFrame(
        {"parc_producto": [102, 33, 4, 60] * 5},
        geometry=austria.to_crs(4326).translate(-19, -8).values[:20],
    )
    layers = [
        wfs("france", "RPG.2022:parcelles_graphiques", truth["france"], served=4326),
        wfs("flanders", "Landbgebrperc:Lbgebrperc", flanders[["OIDN", "LBLHFDTLT", "geometry"]]),
        wfs("denmark", "Marker:Marker_2025", denmark[:7]),
        wfs("denmark", "Marker:Marker_2026", denmark),
        wfs("own", "farm:fields", denmark, served=3035),
        wfs("own", "farm:ponds", denmark[:3]),
    ]
    collections = [
        ogc("brpgewas", truth["netherlands"]),
        ogc("i009501:invekos_schlaege_2024_2_polygon", austria[:9]),
        ogc("i009501:invekos_schlaege_2025_1_polygon", austria[:5]),
        ogc("i009501:invekos_schlaege_2025_2_polygon", austria),
        ogc("cultivo_declarado", spain),
    ]
    with feature_servers(folder, layers, collections) as servers:
        yield servers


@pytest.fixture(autouse=True)
def servers(running, local_only, no_live_service, tmp_path, monkeypatch, caplog):
    """Each built-in register's address leads to its local copy."""
    addresses = {
        name: f"WFS:{running.url}/wfs/{name}" for name in ("france", "flanders", "denmark")
    }
    addresses |= dict.fromkeys(("netherlands", "austria", "spain"), f"OAPIF:{running.url}/ogc")
    path = write_services(tmp_path / "services.toml", no_live_service.url, **addresses)
    monkeypatch.setenv("PARCELCROP_SERVICES", path)
    monkeypatch.setattr(connection, "WAITS", (0.001, 0.001))
    monkeypatch.setattr(connection, "QUOTA_WAITS", (0.001, 0.001))
    caplog.set_level("INFO", "parcelcrop")
    running.fail()
    return running


def assert_same_outlines(found, wanted):
    ours, theirs = (
        np.sort(shapely.bounds(frame.to_crs(3035).geometry.values), axis=0)
        for frame in (found, wanted)
    )
    np.testing.assert_allclose(ours, theirs, atol=3)  # metres, which allows for a datum shift


def test_no_default_address_is_live_in_the_tests():
    shipped = tomllib.loads(SHIPPED.read_text("utf-8"))
    assert len(re.findall("https://", repr(shipped))) >= 10
    assert set(re.findall(r"https?://([^:/']+)", repr(services()))) == {"127.0.0.1"}


def test_every_page_of_a_wfs_arrives_with_source_year_and_licence(truth, servers, tmp_path):
    output = tmp_path / "parcels.gpkg"
    arguments = "register --area -5,42.5,8.5,51 --season 2022 --register france --output"
    assert cli.main([*arguments.split(), str(output)]) == 0
    found = parcelcrop.read_layer(output)
    assert_same_outlines(found, truth["france"])
    assert not found["repaired"].all()
    assert sorted(found["code_cultu"]) == sorted(truth["france"]["code_cultu"])
    assert set(found["decl_crop"][found["code_cultu"] == "PPH"]) == {"grassland"}
    assert set(zip(found["reg_year"], found["reg_terms"], strict=True)) == {
        ("2022", "Licence Ouverte")
    }
    assert "RPG.2022:parcelles_graphiques" in found.attrs["PARCELCROP_REGISTER"]
    pages = [address for address, _ in servers.requests if "STARTINDEX=90" in address]
    assert pages and all("SORTBY=id_parcel" in address for address in pages)


def test_the_position_chooses_the_register_and_its_last_release(truth):
    found = parcelcrop.register(area=AUSTRIA, season=2025)
    assert_same_outlines(found, truth["austria"])
    # The shipped list of 2021 lacks the later codes of hedges and banks, and no other.
    is_hedge = found["SNAR_BEZEICHNUNG"].str.startswith("GLÖZ")
    assert list(found["decl_name"].isna()) == list(is_hedge) and "GEO_ID" not in found
    assert len(parcelcrop.register(area=AUSTRIA, season=2024)) == 9


def test_a_polygon_gets_the_whole_parcels_that_reach_into_it(truth):
    parcels = truth["denmark"]
    commune = parcels[:1].centroid.buffer(500)
    found = parcelcrop.register(area=commune.to_frame("geometry"), season=2026)
    wanted = parcels[parcels.intersects(commune.iloc[0])]
    assert 1 < len(wanted) < 50
    assert_same_outlines(found, wanted)


def test_what_identifies_a_farmer_is_not_fetched(truth, servers):
    own = {"register": f"{servers.url}/wfs/own", "register_layer": "fields"}
    for options in ({}, own):  # The second is in a CRS that has its northing first.
        found = parcelcrop.register(area=DENMARK, season=2026, **options)
        assert_same_outlines(found, truth["denmark"])
        assert "CVR" not in found and found["decl_name"].notna().mean() > 0.8
    assert not [address for address, reply in servers.requests if "26-0012345" in reply]


def test_ditches_are_counted_and_left_out(truth, caplog):
    found = parcelcrop.register(area=(4, 51, 7, 53.4), season=2023, register="NL")
    is_parcel = truth["netherlands"]["category"] != "Landschapselement"
    assert_same_outlines(found, truth["netherlands"][is_parcel])
    assert f"{(~is_parcel).sum()} features are not parcels" in caplog.text


def test_another_years_crops_are_not_decoded(caplog):
    found = parcelcrop.register(area=DENMARK, season=2027)
    assert len(found) == 100 and set(found["reg_year"]) == {"2026"} and "decl_crop" not in found
    assert "has not published 2027, so these are the outlines of 2026" in caplog.text
    assert "decl_crop" not in parcelcrop.register(area=(4, 51, 7, 53.4), season=2024, register="nl")


@pytest.mark.parametrize(
    ("area", "crop"), [((4.1, 50.9, 4.3, 51.1), "maize"), ((-4.2, 40.1, -3.8, 40.4), "vineyard")]
)
def test_a_register_that_states_no_year_gives_labels_only_when_told(area, crop, caplog):
    assert "decl_crop" not in parcelcrop.register(area=area, season=2023)
    assert "set --register-year" in caplog.text
    assert crop in set(parcelcrop.register(area=area, season=2023, register_year=2023)["decl_crop"])


def test_an_address_may_name_its_layer_or_mirror_a_known_register(servers):
    for address, area, count, terms in (
        ("/ogc/collections/i009501:invekos_schlaege_2025_1_polygon/items", AUSTRIA, 5, "CC BY 4.0"),
        ("/wfs/own?service=WFS&typeNames=farm:ponds", DENMARK, 3, "see the publisher's terms"),
        ("/wfs/denmark", DENMARK, 7, "see the publisher's terms"),
    ):
        found = parcelcrop.register(area=area, season=2025, register=servers.url + address)
        assert (len(found), found["reg_terms"].iloc[0]) == (count, terms)


@BOTH
@pytest.mark.parametrize("fault", [429, "drop"])
def test_a_page_that_fails_once_is_fetched_again(servers, options, second_page, fault):
    servers.fail(second_page, fault, times=1)
    assert len(parcelcrop.register(**options)) == 100
    assert sum(second_page in address.lower() for address, _ in servers.requests) > 1


@BOTH
@pytest.mark.parametrize(
    ("fault", "code"),
    [(429, "quota_exceeded"), ("drop", "features_unreadable"), (500, "service_failing")],
)
def test_part_of_an_area_is_never_written(servers, options, second_page, fault, code, tmp_path):
    servers.fail(second_page, fault)
    with pytest.raises(ParcelCropError) as raised:
        parcelcrop.register(**options, output=tmp_path / "parcels.gpkg")
    assert raised.value.code == code and not (tmp_path / "parcels.gpkg").exists()


@BOTH
def test_pages_that_end_early_without_an_error_are_noticed(servers, options, second_page):
    servers.fail(second_page, [r'(?s)<wfs:member>.*</wfs:member>|"rel": ?"next"', ""])
    if "offset" in second_page:
        servers.fail(second_page, ['"next"', '"other"'])
    with pytest.raises(ParcelCropError, match=r"sent [36]0 different parcels of the area's 100"):
        parcelcrop.register(**options)


def test_a_wfs_that_does_not_state_its_page_size_is_read_to_the_end(servers):
    servers.fail("GetCapabilities", ["CountDefault", "Other"])
    assert len(parcelcrop.register(area=DENMARK, season=2026)) == 100


def test_refusals_say_what_to_do(servers, monkeypatch):
    monkeypatch.setattr(registers, "MAX_PARCELS", 50)
    for options, message in (
        ({"area": "2.0,46.5,2.01,46.51"}, "france has no parcel in this area"),
        ({"area": "13.0,47.5,13.01,47.51"}, "austria has no parcel in this area"),
        ({"area": "11,44.5,11.1,44.6"}, "no parcel register at longitude 11.05.*your own parcels"),
        ({"area": FRANCE}, r"several registers \(france"),
        ({"area": AUSTRIA, "season": 2025}, "holds 100 parcels and the limit is 50"),
        ({"area": "3,44,2,45"}, "give west,south,east,north"),
        ({"area": "700000,6300000,701000,6301000"}, "no place on Earth"),
        ({"area": None}, "The area is missing"),
        ({"register": "narnia"}, "give france, netherlands"),
        ({"register": f"{servers.url}/nothing?key=hush"}, "/nothing did not answer as a service"),
        ({"register": f"{servers.url}/wfs/own"}, "one of farm:fields, farm:ponds"),
    ):
        with pytest.raises(ParcelCropError, match=message):
            parcelcrop.register(**{"area": DENMARK, "season": 2022} | options)


def test_a_users_notes_survive_a_second_run(tmp_path):
    output = tmp_path / "parcels.gpkg"
    parcelcrop.register(area=AUSTRIA, season=2025, output=output)
    noted = parcelcrop.read_layer(output).assign(note=lambda frame: frame["parcel_id"] * 2)
    noted.to_file(output, layer="parcels")
    parcelcrop.register(area=AUSTRIA, season=2025, output=output)
    assert list(parcelcrop.read_layer(output)["note"]) == list(noted["note"])
