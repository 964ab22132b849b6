"""QGIS styles (QML), written without QGIS so that the command line's maps open styled too."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405: writes only


@dataclass(frozen=True)
class Rule:
    """One legend entry. `filter` is a QGIS expression, or "ELSE"; colours are #rrggbb.

    `hatch` is the colour of diagonal lines over the fill. A rule with `children` and no `fill`
    is a heading in the legend.
    """

    label: str
    filter: str
    fill: str | None = None
    outline: str = "#4d4d4d"
    width: float = 0.15  # of the outline, in millimetres
    hatch: str | None = None
    children: Sequence["Rule"] = ()


def field(name: str) -> str:
    """A field's name for an expression."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A user's value for an expression, where it stays a value whatever it holds."""
    if isinstance(value, int | float):
        return str(value)
    return "'" + str(value).replace("\\", "\\\\").replace("'", "''") + "'"


def qml(rules: Sequence[Rule], aliases: Mapping[str, str] | None = None) -> str:
    """A polygon style of these rules, with readable names for fields."""
    root = Element("qgis", version="3.40.0", styleCategories="Symbology|Fields")
    renderer = SubElement(root, "renderer-v2", type="RuleRenderer")
    _add_rules(SubElement(renderer, "rules", key="r"), rules, SubElement(renderer, "symbols"))
    names = SubElement(root, "aliases")
    for name, alias in (aliases or {}).items():
        SubElement(names, "alias", field=name, name=alias)
    return tostring(root, encoding="unicode")


def _add_rules(parent: Element, rules: Sequence[Rule], symbols: Element) -> None:
    for number, rule in enumerate(rules):
        key = f"{parent.get('key')}-{number}"
        element = SubElement(parent, "rule", key=key, label=rule.label, filter=rule.filter)
        if rule.fill:
            element.set("symbol", name := str(len(symbols)))
            symbol = SubElement(symbols, "symbol", type="fill", name=name, alpha="1")
            outline = {"outline_color": rule.outline, "outline_width": str(rule.width)}
            _add_fill(symbol, color=rule.fill, style="solid", **outline)
            if rule.hatch:
                _add_fill(symbol, color=rule.hatch, style="b_diagonal", outline_style="no")
        _add_rules(element, rule.children, symbols)


def _add_fill(symbol: Element, **properties: str) -> None:
    layer = SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1"})
    options = SubElement(layer, "Option", type="Map")
    for name, value in properties.items():
        SubElement(options, "Option", name=name, type="QString", value=value)
