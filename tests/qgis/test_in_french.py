"""The toolbox, a map's legend and the inspector when QGIS speaks French."""

import shutil

import pytest
from parcelcrop.core.terms.reasons import REASONS
from parcelcrop.i18n import set_language, tr
from qgis import processing
from qgis.core import QgsApplication, QgsFeature, QgsProcessingException, QgsVectorLayer


@pytest.fixture(autouse=True)
def french():
    set_language("fr_FR")
    yield
    set_language(QgsApplication.locale())


def test_dialogs_are_french_and_their_names_stay():
    create = QgsApplication.processingRegistry().createAlgorithmById
    classify, example = create("parcelcrop:classify"), create("parcelcrop_examples:xgboost_map")
    assert classify.displayName() == "Classer les cultures à partir d'images"
    assert "Produit en une étape" in classify.shortHelpString()
    assert classify.parameterDefinition("PARCELS").description() == "Parcelles"
    assert example.id() == "parcelcrop_examples:xgboost_map"
    assert example.displayName() == "Des scènes à une carte XGBoost évaluée"
    assert example.parameterDefinition("crop_map").description() == "Carte des cultures"


def test_an_error_of_the_engine_is_french_and_names_the_dialogs_labels(crop_map):
    values = {"SERIES": str(crop_map), "STEPS_ONLY": True, "OUTPUT": "TEMPORARY_OUTPUT"}
    with pytest.raises(QgsProcessingException, match="exige un pas régulier") as raised:
        processing.run("parcelcrop:impute", values)
    assert tr("Regular step (days)") in str(raised.value)
    assert "--" not in str(raised.value)


def test_a_map_opens_with_a_french_legend(crop_map, project, tmp_path):
    layer = project.addMapLayer(QgsVectorLayer(str(shutil.copy(crop_map, tmp_path))))
    labels = {item.label() for item in layer.renderer().legendSymbolItems()}
    assert {"Maïs", "Fixée par vous"} <= labels
    # Which crops are in doubt depends on the model.
    doubtful = {label.rpartition(" ")[2] for label in labels if label.endswith(")")}
    assert doubtful and doubtful <= {"(incertaine)", "(groupe)"}
    assert layer.attributeAlias(layer.fields().indexOf("crop")) == "Culture prédite"


def test_the_inspector_translates_every_reason_of_a_check(project, iface, plugin):
    names = (
        "parcel_id",
        "crop",
        "status",
        "crop_user",
        "verdict",
        "declared",
        "reason_code",
        "reason",
    )
    fields = "&".join(f"field={name}:string(300)" for name in names)
    layer = QgsVectorLayer(
        f"None?{fields}&field=confidence:double&field=doubt:double", "", "memory"
    )
    for code in [*REASONS, None]:
        feature = QgsFeature(layer.fields())
        verdict = ["yellow", "Hemp, industrial", code, "The stored sentence."]
        feature.setAttributes([str(code), "maize", "ok", None, *verdict, 0.9, 0.9])
        layer.dataProvider().addFeature(feature)
    iface.setActiveLayer(project.addMapLayer(layer))
    plugin.menu.inspect.trigger()
    panel = plugin.menu.inspector.panel
    for sentence in REASONS.values():
        panel.next.click()
        assert panel.reason.text() == tr(sentence).format(declared="Hemp, industrial", seen="Maïs")
    panel.next.click()  # This parcel has no code, as in a map written by version 0.1.0.
    assert panel.reason.text() == "The stored sentence."
    assert (panel.status.text(), panel.choices.rows[0].name.text()) == ("Douteuse", "Maïs")
    plugin.menu.inspector.remove()  # its buttons would stay French
    plugin.menu.inspector = None
