"""The page that every report is built on: headings, key figures, tables and charts.

Everything handed to a page is plain text, never markup, so users' labels need no care from the
caller. Charts are Plotly figures written as plain dicts, which saves importing Plotly itself.
"""

import colorsys
import html
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ..files.paths import replacing
from ..files.styles import hex_colour
from ..terms.language import language, months, number, tr
from .maps import Drawing
from .provenance import Provenance

#: One Plotly trace, such as ``{"type": "bar", "x": [...], "y": [...]}``. Arrays may be NumPy's.
Trace = dict[str, Any]

GOOD, WARNING, BAD, MUTED = "#2e7d4f", "#d99a00", "#c0392b", "#9aa5a0"
#: Plotly colour scale from low to high, for heat maps.
SHADES = [[0, "#f7faf8"], [0.5, "#7fbf9a"], [1, "#14532d"]]
#: Colours for things that have none of their own. The first six suit colour-blind readers.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#6a3d9a", "#8c6d31"),
    *("#b5bd22", "#1b3a4b", "#f4a6a0", "#7fd1ae", "#a11d4c", "#b8a9e0", "#f0d264", "#4d7c0f"),
    *("#767676", "#17becf", "#ff5fa2", "#5a2a0c"),
)

_INK, _RULE = "#1f2a24", "#e3e8e5"
_AXIS = {"gridcolor": _RULE, "linecolor": _RULE, "zeroline": False, "automargin": True}
_THEME = {
    "colorway": PALETTE,
    "font": {"family": "system-ui, 'Segoe UI', sans-serif", "size": 13, "color": _INK},
    "margin": {"l": 50, "r": 15, "t": 15, "b": 40},
    "hovermode": "closest",
    "legend": {"itemsizing": "constant"},
    "xaxis": _AXIS | {"title": {"standoff": 8}},
    "yaxis": _AXIS | {"title": {"standoff": 8}},
}
_TITLE_END = " · ParcelCrop</title>"  # marks a page as ours
_MARKUP_KEYS = {"hovertemplate", "texttemplate"}


def colour(place: int) -> str:
    """The colour of the thing at this place in a legend."""
    if place < len(PALETTE):
        return PALETTE[place]
    return hex_colour(colorsys.hls_to_rgb(place * 0.618 % 1, 0.35 + 0.15 * (place % 3), 0.6))


def percent(share: float | None, decimals: int = 0) -> str:
    """A share from 0 to 1 as text. NaN and None, which mean undefined, become a dash."""
    return "–" if share is None or math.isnan(share) else number(share, f".{decimals}%")


def hectares(area: float) -> str:
    """An area as every report writes it, to the are."""
    return decimal(area, 2)


def decimal(value: float, places: int) -> str:
    """A number with this many decimals. NaN becomes a dash."""
    return number(value, f",.{places}f") if math.isfinite(value) else "–"


def template(name: str) -> jinja2.Template:
    """A template of this folder. It escapes every value that it is given."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates.get_template(name)


class Page:
    """A report, filled from top to bottom and then written as one self-contained file.

    Numbers in figures and tables are formatted here: whole numbers with thousands separators,
    NaN and None as a dash. The other numbers of a column share the decimals that give the largest
    three significant digits. Pass text for anything else, and for labels and ids that happen to be
    numbers. Texts are shown as they are given, so pass them through `tr`.
    """

    def __init__(self, title: str, lead: str = "") -> None:
        self._title = title
        self._lead = lead
        self._blocks: list[dict[str, Any]] = []

    def section(self, heading: str, text: str = "") -> None:
        """Start a section, with a paragraph that says how to read it."""
        self._blocks.append({"kind": "section", "text": heading})
        if text:
            self.text(text)

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._blocks.append({"kind": "text", "text": text})

    def warning(self, text: str) -> None:
        """Add a paragraph that must not be missed."""
        self._blocks.append({"kind": "warning", "text": text})

    def figures(self, figures: Mapping[str, object]) -> None:
        """Add a row of key figures, as ``{caption: value}``."""
        cards = [
            (caption, _format(value, _decimals([value]))) for caption, value in figures.items()
        ]
        self._blocks.append({"kind": "figures", "cards": cards})

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], *, bold: int | None = None
    ) -> None:
        """Add a table, with row number `bold` stressed. Columns of numbers align right."""
        rows = list(rows)
        decimals = [_decimals(column) for column in zip(*rows, strict=True)]
        cells = [list(map(_format, row, decimals)) for row in rows]
        numeric = [all(_is_number(row[n]) for row in cells) for n in range(len(header))]
        self._blocks.append(
            {"kind": "table", "header": header, "rows": cells, "numeric": numeric, "bold": bold}
        )

    def map(self, drawing: Drawing) -> None:
        """Add a map with its legend."""
        self._blocks.append({"kind": "map", "drawing": drawing})

    def chart(
        self,
        traces: Sequence[Trace],
        *,
        title: str = "",
        x: str | Mapping[str, Any] = "",
        y: str | Mapping[str, Any] = "",
        height: int = 340,
        columns: int = 1,
        **layout: Any,
    ) -> None:
        """Add a chart. Consecutive charts with `columns` of 2 or 3 stand side by side.

        `x` and `y` are an axis title, or a Plotly axis whose "title" is plain text; give an axis
        of labels ``"type": "category"``, or "01" is read as a number. Further keywords go into
        Plotly's layout. Only `hovertemplate` and `texttemplate` are markup: keep users' text out
        of them, and refer to it as ``%{x}``, ``%{text}`` or ``%{fullData.name}``.
        """
        layout |= {"xaxis": _axis(x), "yaxis": _axis(y), "template": {"layout": _THEME}}
        figure = _json_data({"data": traces, "layout": layout})
        self._blocks.append(
            {"kind": "chart", "text": title, "figure": figure, "height": height, "columns": columns}
        )

    def write(self, path: Path, about: Provenance | None = None) -> None:
        """Write the page, replacing any file at `path` only once it is complete."""
        about = about or Provenance()
        library = resources.files("plotly") / "package_data" / "plotly.min.js"
        charted = any(block["kind"] == "chart" for block in self._blocks)
        text = template("page.html").render(
            language=language(),
            locale=_chart_locale(),
            about_heading=tr("About this report"),
            about=about.rows(),
            title=about.titled(self._title),
            lead=self._lead,
            blocks=self._blocks,
            plotly=library.read_text(encoding="utf-8") if charted else "",
        )
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8")


def _decimals(column: Iterable[object]) -> int:
    sizes = [abs(float(v)) for v in column if isinstance(v, Real) and not isinstance(v, Integral)]
    largest = max(filter(math.isfinite, sizes), default=0)
    return int(np.clip(3 - math.ceil(math.log10(largest)), 0, 6)) if largest else 0


def _format(value: object, decimals: int) -> str:
    if isinstance(value, Integral):
        return number(int(value))
    if isinstance(value, Real):
        return decimal(float(value), decimals)
    return "–" if value is None else str(value)


def _is_number(cell: str) -> bool:
    return not cell.strip("0123456789.,%+-–±<> \u202f")


def _chart_locale() -> dict[str, Any]:
    """Plotly's months, separators and buttons in the user's language."""
    thousands, decimal = number(1000)[1], number(0.5)[1]
    names = {"months": months(), "shortMonths": months(short=True)}
    return {
        "moduleType": "locale",
        "name": "report",  # Under the name "en" it would replace Plotly's complete defaults.
        "format": names | {"decimal": decimal, "thousands": thousands},
        "dictionary": {
            "Download plot as a PNG": tr("Download plot as a PNG"),
            "Pan": tr("Pan"),
            "Reset axes": tr("Reset axes"),
        },
    }


def _axis(axis: str | Mapping[str, Any]) -> dict[str, Any]:
    settings = {"title": axis} if isinstance(axis, str) else dict(axis)
    return settings | {"title": {"text": settings.get("title", "")}}


def _json_data(value: Any) -> Any:
    """Convert to compact JSON data. Text is escaped, since Plotly reads tags in any string."""
    if isinstance(value, str):
        return html.escape(value, quote=False)
    if isinstance(value, Mapping):
        return {k: v if k in _MARKUP_KEYS else _json_data(v) for k, v in value.items()}
    if isinstance(value, float):
        return float(f"{value:.6g}") if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return _json_data((value.astype(str) if value.dtype.kind == "M" else value).tolist())
    if isinstance(value, Iterable):
        return [_json_data(item) for item in value]
    return _json_data(str(value))


def default_path(output: Path, ending: str) -> Path:
    """A path beside `output` for a report that the user did not name. It is free, or ours."""
    for count in itertools.count(1):
        path = output.with_name(f"{output.stem}_{ending}{f'_{count}' if count > 1 else ''}.html")
        if not path.exists() or (
            path.is_file() and _TITLE_END.encode() in path.read_bytes()[:1000]
        ):
            break
    return path
