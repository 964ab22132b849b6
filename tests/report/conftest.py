"""Open reports in headless Chromium, and read what a user would see."""

import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

OFFLINE = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Shown(HTMLParser):
    """A page after its scripts have run.

    text: everything outside the charts. figures: {caption: value}. tables: each a list of rows
    of cell texts, header first. charts: for each, the texts that Plotly drew. tags: every
    element name. buttons: the titles of the charts' buttons. drawn: how many charts completed.
    """

    def __init__(self, dom):
        super().__init__()
        self.text, self.figures, self.tables, self.charts = "", {}, [], []
        self.tags, self.buttons, self.drawn = set(), set(), 0
        self._open, self._caption = None, None
        self.feed(dom)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        classes = (attrs.get("class") or "").split()
        self.tags.add(tag)
        self._open = tag
        if "chart" in classes:
            self.charts.append([])
            self.drawn += "drawn" in classes
        elif "modebar-btn" in classes:
            self.buttons.add(attrs["data-title"])
        elif tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")

    def handle_endtag(self, tag):
        self._open = None

    def handle_data(self, data):
        if self._open in ("text", "tspan") and self.charts:  # A map's labels come before any chart.
            self.charts[-1].append(data)
        elif self._open not in ("script", "style"):
            self.text += data
        if self._open in ("td", "th"):
            self.tables[-1][-1][-1] += data
        elif self._open == "dt":
            self._caption = data
        elif self._open == "dd":
            self.figures[self._caption] = data

    def table(self, heading):
        """The first table that has this column, as a list of {heading: cell}."""
        header, *rows = next(table for table in self.tables if heading in table[0])
        return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """The command that starts Chromium without a screen or a network."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    flags = [*OFFLINE, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    flags += ["--enable-logging=stderr", "--virtual-time-budget=5000", "--window-size=1200,900"]
    return [chromium, *flags]


@pytest.fixture(scope="session")
def browse(chromium):
    """browse(path) -> Shown. Fails on an undrawn chart, a script error or a network request."""

    def browse(path):
        done = subprocess.run(
            [*chromium, "--dump-dom", path.as_uri()],
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            check=True,
        )
        assert [line for line in done.stderr.splitlines() if ":CONSOLE" in line] == []
        shown = Shown(done.stdout)
        assert shown.drawn == len(shown.charts)
        return shown

    return browse
