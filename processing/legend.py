"""Translates and updates the legends of ParcelCrop's layers in a project."""

from qgis.core import QgsMapLayer, QgsRuleBasedRenderer, QgsVectorLayer

from ..core.terms.expressions import ROOT_KEY, RULE_PREFIX
from ..core.terms.statuses import UNCERTAIN
from ..i18n import tr


def translate_style(layer: QgsMapLayer) -> None:
    """Translate the legend and field aliases from English, without changing the layer's file."""
    if (root := _parcelcrop_rules(layer)) is None:
        return
    for rule in root.descendants():
        crop = rule.label().removesuffix(UNCERTAIN)
        pattern = "{crop}" if crop == rule.label() else tr("{crop} (uncertain)")
        rule.setLabel(pattern.format(crop=tr(crop)))
    for index, field in enumerate(layer.fields()):
        if tr(field.alias()) != field.alias():
            layer.setFieldAlias(index, tr(field.alias()))


def update_legend(layer: QgsVectorLayer) -> None:
    """Add and remove legend entries after a new run. The user's colours and rules are kept."""
    if (shown := _parcelcrop_rules(layer)) is None:
        return
    reopened = QgsVectorLayer(layer.source(), "", layer.providerType())
    translate_style(reopened)
    if (stored := _parcelcrop_rules(reopened)) is None:
        return
    wanted = {rule.filterExpression() for rule in stored.children()}
    for rule in shown.children():
        if rule.ruleKey().startswith(RULE_PREFIX) and rule.filterExpression() not in wanted:
            shown.removeChild(rule)
    known = {rule.filterExpression() for rule in shown.descendants()}
    for position, rule in enumerate(stored.children()):
        if rule.filterExpression() not in known:
            added = rule.clone()
            added.setRuleKey(RULE_PREFIX + added.ruleKey())
            shown.insertChild(min(position, len(shown.children())), added)
    layer.setRenderer(layer.renderer().clone())  # This redraws the Layers panel.


def _parcelcrop_rules(layer: QgsMapLayer) -> "QgsRuleBasedRenderer.Rule | None":
    renderer = layer.renderer() if isinstance(layer, QgsVectorLayer) else None
    ours = isinstance(renderer, QgsRuleBasedRenderer) and renderer.rootRule().ruleKey() == ROOT_KEY
    return renderer.rootRule() if renderer and ours else None
