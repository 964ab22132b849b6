"""The manual as web pages. It ships as Markdown, which Qt converts when it is first needed."""

import html
import re
import shutil
import textwrap
from functools import cache
from pathlib import Path

from qgis.core import QgsProcessingUtils
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QTextDocument

_ROOT = Path(__file__).resolve().parents[1]
_CODE_BLOCK, _CODE_MARK = re.compile(r"(?ms)^( *)```\w*\n(.*?)^ *```$"), "PARCELCROPCODE"
_HEAD = """<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{title} · ParcelCrop</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body {{ max-width: 58em; margin: 1em auto 5em; padding: 0 1em; color: #1f2a24;
  font: 16px/1.5 system-ui, "Segoe UI", sans-serif }}
h1, h2, h3 {{ color: #14532d }} h2 {{ border-bottom: 2px solid #e3e8e5 }}
img {{ max-width: 100% }} a {{ color: #1668b8 }}
table {{ border: 0; border-collapse: collapse; margin: 1em 0; font-size: 15px }}
td {{ padding: 4px 12px; border: 0; border-bottom: 1px solid #e3e8e5; vertical-align: top }}
td p {{ margin: 0 }} tr:first-child {{ background: #f1f6f3 }}
pre {{ margin: 0; padding: 8px 12px; background: #f1f6f3; white-space: pre-wrap }}
pre, .code {{ font: 14px/1.5 ui-monospace, Consolas, monospace }} .bold {{ font-weight: 600 }}
</style><nav><a href="{home}">ParcelCrop</a></nav>"""


def manual_url(job: str | None = None) -> QUrl:
    """The manual's first page, or the part of the reference that describes a job."""
    if not job:
        return QUrl.fromLocalFile(str(_pages() / "README.html"))
    # Windows drops the part after # when it opens a file, so a page of its own leads there.
    page = _pages() / "docs" / f"job-{job}.html"
    page.write_text(f'<meta http-equiv="refresh" content="0; url=algorithms.html#{job}">')
    return QUrl.fromLocalFile(str(page))


@cache
def _pages() -> Path:
    """Write the pages in a folder that QGIS removes when it closes."""
    folder = Path(QgsProcessingUtils.tempFolder(), "parcelcrop-manual")
    shutil.copytree(
        _ROOT / "docs" / "images",
        folder / "docs" / "images",
        copy_function=shutil.copyfile,
        dirs_exist_ok=True,
    )
    sources = [*_ROOT.glob("*.md"), *_ROOT.glob("docs/*.md"), *_ROOT.glob("models/**/*.md")]
    for source in sources:
        name = source.relative_to(_ROOT).with_suffix(".html")
        text = source.read_text(encoding="utf-8")
        title = html.escape(text.partition("\n")[0].lstrip("# "))
        head = _HEAD.format(title=title, home="../" * (len(name.parts) - 1) + "README.html")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(head + _to_html(text, source.parent), encoding="utf-8")
    return folder


def _to_html(markdown: str, folder: Path) -> str:
    """Qt's HTML without its own styles, with links to the pages and anchors on the headings."""
    document = QTextDocument()
    # Qt would make a paragraph of each line of code, so blocks of code go round it.
    blocks = (html.escape(textwrap.dedent(code)) for _, code in _CODE_BLOCK.findall(markdown))
    document.setMarkdown(_CODE_BLOCK.sub(rf"\n\1{_CODE_MARK}\n", markdown))
    body = re.sub(r"(?s).*?<body[^>]*>", "", document.toHtml(), count=1)
    body = re.sub(r' style="([^"]*)"', _style_as_class, body)
    body = re.sub(r'(?<=href=")[^":#]+(?=["#])', lambda link: _target(link[0], folder), body)
    body = re.sub(_CODE_MARK, lambda _: f"<pre>{next(blocks)}</pre>", body)
    return re.sub(r"<(h\d)[^>]*>(.*?)</h\d>", _with_anchor, body)


def _target(link: str, folder: Path) -> str:
    """A link leads to another page of the manual, or else to the plugin's own file."""
    if link.endswith(".md"):
        return link.removesuffix(".md") + ".html"
    return (folder / link).resolve().as_uri()


def _style_as_class(style: re.Match[str]) -> str:
    kinds = {"bold": "font-weight:[6-9]", "code": "font-family"}
    names = [name for name, pattern in kinds.items() if re.search(pattern, style[1])]
    return f' class="{" ".join(names)}"' if names else ""


def _with_anchor(heading: re.Match[str]) -> str:
    """The anchor is the one that GitHub would give, which the pages' links use."""
    text = html.unescape(re.sub(r"<[^>]*>", "", heading[2]))
    anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
    return f'<{heading[1]} id="{anchor}">{html.escape(text)}</{heading[1]}>'
