import numpy as np
import pytest
from parcelcrop.core.report.page import Page

LABELS = ["<b>x</b>", "=1+1", "d'hiver", "</script><i>", "a &amp; b", "01", "%{x}", "作物"]


@pytest.fixture(scope="module")
def shown(browse, tmp_path_factory):
    page = Page(LABELS[0], LABELS[3])
    page.figures({LABELS[0]: 12345, "share": np.float32(0.04567), "undefined": np.nan})
    page.section(LABELS[0], LABELS[3])
    page.table(["Label", "Count"], [(label, n) for n, label in enumerate(LABELS)])
    bars = {"type": "bar", "x": np.array(LABELS), "y": np.arange(len(LABELS))}
    page.chart([bars], x={"type": "category"}, y="<i>count</i>")
    days = np.array(["2024-03-01", "2024-06-01"], "datetime64[D]")
    page.chart([{"x": days, "y": [1, np.nan], "name": label} for label in LABELS])
    path = tmp_path_factory.mktemp("Données été") / "page.html"
    page.write(path)
    return browse(path)


def test_labels_stay_text_on_the_page(shown):
    assert [row["Label"] for row in shown.table("Label")] == LABELS
    assert not shown.tags & {"b", "i"}


def test_labels_stay_text_on_axes_and_in_legends(shown):
    assert {*LABELS, "<i>count</i>"} <= set(shown.charts[0])
    assert set(LABELS) <= set(shown.charts[1])


def test_numbers_are_formatted_for_reading(shown):
    assert shown.figures == {LABELS[0]: "12,345", "share": "0.0457", "undefined": "–"}


def test_no_button_sends_the_data_anywhere(shown):
    assert shown.buttons == {"Download plot as a PNG", "Zoom", "Pan", "Reset axes"}


def test_a_page_without_charts_does_not_carry_the_chart_library(tmp_path):
    Page("Short").write(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 10_000
