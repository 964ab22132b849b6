"""The engine writes its styles in English; they are translated as their layers are added."""

from qgis.core import QgsMapLayer, QgsRuleBasedRenderer, QgsVectorLayer

from ..i18n import tr


def translate_style(layer: QgsMapLayer) -> None:
    """The legend and the field aliases of a layer that has one of our styles. No file changes."""
    renderer = layer.renderer() if isinstance(layer, QgsVectorLayer) else None
    if not isinstance(renderer, QgsRuleBasedRenderer) or renderer.rootRule().ruleKey() != "r":
        return
    for rule in renderer.rootRule().descendants():
        rule.setLabel(tr(rule.label()))
    for index, field in enumerate(layer.fields()):
        if tr(field.alias()) != field.alias():
            layer.setFieldAlias(index, tr(field.alias()))
