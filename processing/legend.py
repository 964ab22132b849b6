"""The legends of the engine's styles, once their layers are in a project."""

from qgis.core import QgsMapLayer, QgsRuleBasedRenderer, QgsVectorLayer

from ..core.terms.expressions import ROOT_KEY, RULE_PREFIX
from ..core.terms.statuses import UNCERTAIN
from ..i18n import tr


def translate_style(layer: QgsMapLayer) -> None:
    """The legend and the field aliases, which the engine writes in English. No file changes."""
    if (root := _our_rules(layer)) is None:
        return
    for rule in root.descendants():
        crop = rule.label().removesuffix(UNCERTAIN)
        pattern = "{crop}" if crop == rule.label() else tr("{crop} (uncertain)")
        rule.setLabel(pattern.format(crop=tr(crop)))
    for index, field in enumerate(layer.fields()):
        if tr(field.alias()) != field.alias():
            layer.setFieldAlias(index, tr(field.alias()))


def renew_legend(layer: QgsVectorLayer) -> None:
    """Bring it to the entries that a new run has stored, keeping the user's colours and rules."""
    if (shown := _our_rules(layer)) is None:
        return
    reopened = QgsVectorLayer(layer.source(), "", layer.providerType())
    translate_style(reopened)
    if (stored := _our_rules(reopened)) is None:
        return
    wanted = {rule.filterExpression() for rule in stored.children()}
    for rule in shown.children():
        if rule.ruleKey().startswith(RULE_PREFIX) and rule.filterExpression() not in wanted:
            shown.removeChild(rule)
    known = {rule.filterExpression() for rule in shown.descendants()}
    for place, rule in enumerate(stored.children()):
        if rule.filterExpression() not in known:
            added = rule.clone()
            added.setRuleKey(RULE_PREFIX + added.ruleKey())
            shown.insertChild(min(place, len(shown.children())), added)
    layer.setRenderer(layer.renderer().clone())  # which redraws the Layers panel


def _our_rules(layer: QgsMapLayer) -> "QgsRuleBasedRenderer.Rule | None":
    renderer = layer.renderer() if isinstance(layer, QgsVectorLayer) else None
    ours = isinstance(renderer, QgsRuleBasedRenderer) and renderer.rootRule().ruleKey() == ROOT_KEY
    return renderer.rootRule() if renderer and ours else None
