"""`map` on the real parcels and scenes of Hérault, from pygeoapi and a local catalogue."""

import geopandas
import parcelcrop
import pytest
import tour
from feature_servers import feature_servers


@pytest.fixture(scope="module")
def herault(data, tmp_path_factory):
    folder, place = tmp_path_factory.mktemp("herault"), data / "imagery" / "fr-herault-2018"
    parcels = geopandas.read_file(next(place.glob("parcels/*.shp"))).to_crs(4326)
    collections = []
    for year in (2017, 2018):
        (path := folder / f"{year}.geojson").write_text(
            parcels[["EC_hcat_n", "geometry"]].to_json()
        )
        collections.append({"name": f"parcels_{year}", "title": "Parcels", "path": path})
    with (
        feature_servers(folder, ogc=collections) as register,
        tour.local_catalogue(place / "scenes") as catalogue,
    ):
        box = tuple(parcels.total_bounds)
        yield {"area": box, "season": 2018, "register": f"{register.url}/ogc", "source": catalogue}


def test_a_second_run_downloads_nothing_and_keeps_the_users_work(
    herault, local_only, caplog, tmp_path
):
    caplog.set_level("INFO", "parcelcrop")
    output, fractions = tmp_path / "crops.gpkg", []
    parcelcrop.map(**herault, output=output, progress=fractions.append)
    first = parcelcrop.read_layer(output)
    assert len(first) == 120 and first.attrs["PARCELCROP_LABEL_FIELD"] == "EC_hcat_n"
    assert first.attrs["PARCELCROP_REGISTER_YEAR"] == "2018" and fractions == sorted(fractions)
    assert "2017-09-01_" in first.attrs["PARCELCROP_SCENES"]
    first.loc[first["parcel_id"] == 5, "crop_user"] = "rice"
    first.to_file(output, layer="crops", layer_metadata=first.attrs)
    caplog.clear()
    parcelcrop.map(**herault, output=output)
    assert "To download: 0" in caplog.text
    assert list(parcelcrop.read_layer(output).query("parcel_id == 5")["crop_final"]) == ["rice"]


def test_another_years_declarations_do_not_refine_the_map(herault, local_only, caplog):
    found = parcelcrop.map(**herault, register_layer="parcels_2017")
    assert "has not published 2018" in caplog.text and found["crop"].notna().any()
    assert "PARCELCROP_LABEL_FIELD" not in found.attrs and "decl_crop" not in found


def test_a_run_that_is_stopped_carries_on(herault, local_only, caplog, tmp_path):
    caplog.set_level("INFO", "parcelcrop")
    options = herault | {"keep_scenes": tmp_path / "scenes", "output": tmp_path / "crops.gpkg"}

    def cancel(fraction):
        if list(tmp_path.glob("scenes/*/S2*")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        parcelcrop.map(**options, progress=cancel)
    whole = len(list(tmp_path.glob("scenes/*/S2*")))
    assert 0 < whole < 9 and not options["output"].exists()
    parcelcrop.map(**options)
    assert f"Scenes already here: {whole}. To download: {9 - whole}," in caplog.text
