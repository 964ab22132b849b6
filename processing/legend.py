"""The legends of the engine's styles, once their layers are in a project."""

from qgis.core import QgsMapLayer, QgsRuleBasedRenderer, QgsVectorLayer

from ..i18n import tr


def translate_style(layer: QgsMapLayer) -> None:
    """The legend and the field aliases, which the engine writes in English. No file changes."""
    if (root := _our_rules(layer)) is None:
        return
    for rule in root.descendants():
        rule.setLabel(tr(rule.label()))
    for index, field in enumerate(layer.fields()):
        if tr(field.alias()) != field.alias():
            layer.setFieldAlias(index, tr(field.alias()))


def complete_legend(layer: QgsVectorLayer) -> None:
    """Add the entries that a new run has stored. Those on show stay as the user left them."""
    if (shown := _our_rules(layer)) is None:
        return
    reopened = QgsVectorLayer(layer.source(), "", layer.providerType())
    translate_style(reopened)
    if (stored := _our_rules(reopened)) is not None:
        _add_missing(shown, stored)
        layer.setRenderer(layer.renderer().clone())  # which redraws the Layers panel


def _add_missing(shown: QgsRuleBasedRenderer.Rule, stored: QgsRuleBasedRenderer.Rule) -> None:
    known = {rule.filterExpression(): rule for rule in shown.children()}
    for place, rule in enumerate(stored.children()):
        if rule.filterExpression() in known:
            _add_missing(known[rule.filterExpression()], rule)
        else:
            shown.insertChild(min(place, len(shown.children())), rule.clone())


def _our_rules(layer: QgsMapLayer) -> "QgsRuleBasedRenderer.Rule | None":
    renderer = layer.renderer() if isinstance(layer, QgsVectorLayer) else None
    ours = isinstance(renderer, QgsRuleBasedRenderer) and renderer.rootRule().ruleKey() == "r"
    return renderer.rootRule() if renderer and ours else None
