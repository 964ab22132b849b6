"""How the layer of `temporal` looks in QGIS."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..files.styles import Rule, qml
from ..terms.expressions import field

#: Spring is blue to green, summer yellow to orange, and autumn red to purple.
_MONTHS = {
    "January": "#3b3b7a",
    "February": "#3f5fae",
    "March": "#3f93c9",
    "April": "#4fbfb0",
    "May": "#6cbd55",
    "June": "#e3e04f",
    "July": "#f7b53b",
    "August": "#ea762b",
    "September": "#c93a32",
    "October": "#9c2a5e",
    "November": "#74388f",
    "December": "#4d2d6b",
}
_GREENS = ("#ffffcc", "#c2e699", "#78c679", "#31a354", "#006837")
_NO_RESULT = Rule("Too few observations", "ELSE", "#f0f0f0", hatch="#b0b0b0")


def temporal_style(table: pa.Table) -> str | None:
    """By the month of the peak or, without any peak, by the quintiles of a summary or a date."""
    if "peak" in table.column_names and table["peak"].null_count < len(table):
        months = pc.unique(pc.month(table["peak"])).to_pylist()
        rules = [
            Rule(f"Peak in {name}", f'month("peak") = {number}', colour)
            for number, (name, colour) in enumerate(_MONTHS.items(), 1)
            if number in months
        ]
        flat = Rule("No clear peak", """"peak" IS NULL AND "status" = 'ok'""", "#c9cfc4")
        return qml([*rules, flat, _NO_RESULT])
    numbers = [
        name
        for name in table.column_names
        if pa.types.is_floating(table[name].type) and table[name].null_count < len(table)
    ]
    if not numbers:
        return None
    name = next((name for name in numbers if name.endswith("_mean")), numbers[0])
    values = table[name].drop_null().to_numpy().astype(float)
    edges = np.quantile(values, np.linspace(0, 1, len(_GREENS) + 1))
    bounds = [-1e30, *edges[1:-1], 1e30]
    rules = [
        Rule(
            f"{name}: {shown[0]:.3g} – {shown[1]:.3g}",
            f"{field(name)} >= {low} AND {field(name)} < {high}",
            colour,
        )
        for shown, (low, high), colour in zip(
            pairwise(edges), pairwise(bounds), _GREENS, strict=True
        )
        if low < high
    ]
    return qml([*rules, _NO_RESULT])
