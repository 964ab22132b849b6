"""QGIS styles (QML), written without QGIS so that the command line's maps open styled too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405: writes only

from defusedxml.ElementTree import fromstring

from ..terms.expressions import ROOT_KEY, RULE_PREFIX


@dataclass(frozen=True)
class Rule:
    """One legend entry. `filter` is a QGIS expression, or "ELSE"; colours are #rrggbb.

    `hatch` is the colour of diagonal lines over the fill.
    """

    label: str
    filter: str
    fill: str
    outline: str = "#4d4d4d"
    width: float = 0.15  # of the outline, in millimetres
    hatch: str | None = None


def hex_colour(parts: Sequence[float]) -> str:
    """#rrggbb of red, green and blue from 0 to 1."""
    return "#" + bytes(round(255 * part) for part in parts).hex()


def qml(
    rules: Sequence[Rule],
    aliases: Mapping[str, str] | None = None,
    computed: Mapping[str, str] | None = None,
) -> str:
    """A polygon style of these rules, with readable names for fields.

    QGIS sets each `computed` field to its expression whenever a feature is edited.
    """
    root = Element("qgis", version="3.40.0", styleCategories="Symbology|Fields")
    renderer = SubElement(root, "renderer-v2", type="RuleRenderer")
    _add_rules(SubElement(renderer, "rules", key=ROOT_KEY), rules, SubElement(renderer, "symbols"))
    names = SubElement(root, "aliases")
    for name, alias in (aliases or {}).items():
        SubElement(names, "alias", field=name, name=alias)
    defaults = SubElement(root, "defaults")
    for name, expression in (computed or {}).items():
        SubElement(defaults, "default", field=name, expression=expression, applyOnUpdate="1")
    return tostring(root, encoding="unicode")


def for_points(style: str) -> str:
    """A style from `qml` with dots in place of fills, and a cross in place of hatching."""
    root = fromstring(style)
    for symbol in root.iter("symbol"):
        symbol.set("type", "marker")
        for number, layer in enumerate(symbol.iter("layer")):
            layer.set("class", "SimpleMarker")
            options = {option.get("name"): option.get("value", "") for option in layer[0]}
            marker = {"name": "circle", "size": "3"}
            if number:
                marker = {"name": "cross2", "size": "2", "outline_color": options["color"]}
                layer[0].clear()
                layer[0].set("type", "Map")
            for name, value in marker.items():
                SubElement(layer[0], "Option", name=name, type="QString", value=value)
    return tostring(root, encoding="unicode")


def is_ours(path: Path) -> bool:
    """Whether `qml` wrote a style file. One that QGIS saved starts with a document type."""
    return path.read_bytes().startswith(
        b'<qgis version="3.40.0" styleCategories="Symbology|Fields">'
    )


def _add_rules(parent: Element, rules: Sequence[Rule], symbols: Element) -> None:
    for number, rule in enumerate(rules):
        name = str(number)
        SubElement(
            parent,
            "rule",
            key=RULE_PREFIX + name,
            label=rule.label,
            filter=rule.filter,
            symbol=name,
        )
        symbol = SubElement(symbols, "symbol", type="fill", name=name, alpha="1")
        outline = {"outline_color": rule.outline, "outline_width": str(rule.width)}
        _add_fill(symbol, color=rule.fill, style="solid", **outline)
        if rule.hatch:
            _add_fill(symbol, color=rule.hatch, style="b_diagonal", outline_style="no")


def _add_fill(symbol: Element, **properties: str) -> None:
    layer = SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
    options = SubElement(layer, "Option", type="Map")
    for name, value in properties.items():
        SubElement(options, "Option", name=name, type="QString", value=value)
