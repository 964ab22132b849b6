"""From a box over Hérault to a styled and refined map, in one dialog."""

import pytest
import tour
from feature_servers import feature_servers
from offline import write_services
from osgeo import gdal
from qgis.core import QgsApplication, QgsProcessingOutputLayerDefinition, QgsVectorLayer


@pytest.fixture
def herault(data, local_only, no_live_service, tmp_path, monkeypatch):
    """The default register and source lead to MapServer and a catalogue, on loopback."""
    place = data / "imagery" / "fr-herault-2018"
    source, parcels = next(place.glob("parcels/*.shp")), tmp_path / "rpg.gpkg"
    query = f"SELECT FID AS id_parcel, EC_hcat_n AS code_cultu FROM {source.stem}"
    gdal.VectorTranslate(
        str(parcels),
        str(source),
        SQLStatement=query,
        layerName="rpg",
        geometryType="PROMOTE_TO_MULTI",
    )
    layer = {"service": "france", "prefix": "RPG.2018", "name": "parcelles_graphiques"}
    layer |= {"title": "RPG", "path": parcels, "stored": 2154, "served": 2154, "key": "id_parcel"}
    with (
        feature_servers(tmp_path, [layer]) as register,
        tour.local_catalogue(place / "scenes") as catalogue,
    ):
        addresses = {"france": f"WFS:{register.url}/wfs/france", "earth_search": catalogue}
        services = write_services(tmp_path / "services.toml", no_live_service.url, **addresses)
        monkeypatch.setenv("PARCELCROP_SERVICES", services)
        yield QgsVectorLayer(str(parcels))


def test_it_is_the_first_entry_of_the_menu_and_of_the_toolbox(plugin):
    assert plugin.menu.actions[0] is plugin.menu.map
    ours = QgsApplication.processingRegistry().providerById("parcelcrop").algorithms()
    assert (
        min((a for a in ours if a.group()), key=lambda a: (a.group(), a.displayName())).name()
        == "map"
    )


def test_one_dialog_turns_a_box_into_a_styled_refined_map(herault, press_run, project, tmp_path):
    box = herault.extent().buffered(50)
    values = {
        "AREA": f"{box.xMinimum()},{box.xMaximum()},{box.yMinimum()},{box.yMaximum()} [EPSG:2154]",
        "SEASON": 2018,
        "OUTPUT": QgsProcessingOutputLayerDefinition(str(tmp_path / "crops.gpkg"), project),
    }
    results, log = press_run("parcelcrop:map", values)
    assert results.get("YEAR") == 2018, log
    assert "Licence Ouverte" in log and " MB" in log
    (layer,) = project.mapLayers().values()
    parcels = list(layer.getFeatures())
    assert len(parcels) == 120 and layer.renderer().type() == "RuleRenderer"
    assert "are now reliable or set by you" in log  # It was refined.
    vineyards = [parcel for parcel in parcels if parcel["decl_crop"] == "vineyard"]
    assert sum(parcel["crop"] == "vineyard" for parcel in vineyards) > 0.7 * len(vineyards) > 30
