"""Translates and updates the legends of ParcelCrop's layers in a project."""

from qgis.core import (
    QgsDefaultValue,
    QgsFillSymbol,
    QgsMapLayer,
    QgsRuleBasedRenderer,
    QgsVectorLayer,
)

from ..core.terms.crops import CROPS, Label, crop_name
from ..core.terms.expressions import CORRECTED, FINAL_CROP_VALUE, ROOT_KEY, RULE_PREFIX, shown_as
from ..core.terms.fields import FINAL_CROP
from ..core.terms.statuses import BY_GROUP, INCOMPLETE, UNCERTAIN
from ..i18n import tr

_PROVISIONAL = "#f4f0ff"  # of a crop that was just typed, until a run gives it a colour of its own


def translate_style(layer: QgsMapLayer) -> None:
    """Translate the legend and field aliases from English, without changing the layer's file."""
    if (root := _parcelcrop_rules(layer)) is None:
        return
    for rule in root.descendants():
        rule.setLabel(_translated_label(rule.label()))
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
        is_gone = rule.ruleKey().startswith(RULE_PREFIX) and rule.filterExpression() not in wanted
        if is_gone or _has_provisional_colour(rule):
            shown.removeChild(rule)
    known = {rule.filterExpression() for rule in shown.descendants()}
    position = 0  # A new entry follows the one that it follows in the stored legend.
    for rule in stored.children():
        if rule.filterExpression() not in known:
            added = rule.clone()
            added.setRuleKey(RULE_PREFIX + added.ruleKey())
            shown.insertChild(position, added)
        filters = [child.filterExpression() for child in shown.children()]
        if rule.filterExpression() in filters:
            position = max(position, filters.index(rule.filterExpression()) + 1)
    layer.setRenderer(layer.renderer().clone())  # This redraws the Layers panel.
    if (index := layer.fields().lookupField(FINAL_CROP)) >= 0:
        layer.setDefaultValueDefinition(index, QgsDefaultValue(FINAL_CROP_VALUE, True))


def add_to_legend(layer: QgsVectorLayer, crop: Label) -> None:
    """Give a crop that the user has just set its entry, unless the legend has one."""
    if (root := _parcelcrop_rules(layer)) is None:
        return
    filters = [rule.filterExpression() for rule in root.children()]
    if shown_as(crop) in filters or CORRECTED not in filters:
        return
    colour = CROPS[crop].colour if crop in CROPS else _PROVISIONAL
    symbol = QgsFillSymbol.createSimple({"color": colour, "outline_color": "#4d4d4d"})
    rule = QgsRuleBasedRenderer.Rule(symbol, 0, 0, shown_as(crop), tr(crop_name(crop)))
    rule.setRuleKey(RULE_PREFIX + rule.ruleKey())
    # QGIS must only own a copy. If it deleted a rule that Python made, Python would later write
    # to the freed memory, and QGIS would crash.
    root.insertChild(0, rule.clone())
    layer.setRenderer(layer.renderer().clone())


def _has_provisional_colour(rule: "QgsRuleBasedRenderer.Rule") -> bool:
    return bool(rule.symbol() and rule.symbol().color().name() == _PROVISIONAL)


def _translated_label(label: str) -> str:
    if label.startswith(INCOMPLETE):
        return tr(INCOMPLETE) + label.removeprefix(INCOMPLETE)
    for suffix, pattern in (
        (UNCERTAIN, tr("{crop} (uncertain)")),
        (BY_GROUP, tr("{crop} (group)")),
    ):
        if label.endswith(suffix):
            return pattern.format(crop=tr(label.removesuffix(suffix)))
    return tr(label)


def _parcelcrop_rules(layer: QgsMapLayer) -> "QgsRuleBasedRenderer.Rule | None":
    renderer = layer.renderer() if isinstance(layer, QgsVectorLayer) else None
    ours = isinstance(renderer, QgsRuleBasedRenderer) and renderer.rootRule().ruleKey() == ROOT_KEY
    return renderer.rootRule() if renderer and ours else None
