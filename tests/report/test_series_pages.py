"""The reports of `compare`, `inspect`, `pca`, `cluster` and `outlook`, as a browser shows them."""

import numpy as np
import pandas as pd
import pytest
from parcelcrop import cluster, compare, inspect, outlook, pca

LABELS = ["<b>x</b>", "=1+1", "d'hiver"]
DAYS = np.arange(60, 300, 8)


def simulate(folder, parcels):
    """Three crops. Date 12 is hazy, the first parcel is odd, and a tenth of the rows is missing."""
    random = np.random.default_rng(0)
    kind = np.arange(parcels) % 3
    ndvi = 0.3 + 0.6 * np.exp(-(((DAYS - 130 - 45 * kind[:, None]) / 40) ** 2))
    ndvi += random.normal(0, 0.01, ndvi.shape)
    ndvi[0] = 0.9
    ndvi[:, 12] -= 0.35
    ids = np.char.add("<i>", np.arange(parcels).astype(str))
    dates = np.tile(np.datetime64("2024-01-01") + DAYS.astype("timedelta64[D]"), parcels)
    rows = pd.DataFrame({"parcel_id": ids.repeat(len(DAYS)), "date": dates, "NDVI": ndvi.ravel()})
    rows.drop(rows.sample(frac=0.1, random_state=0).index).to_parquet(folder / "series.parquet")
    pd.DataFrame({"parcel_id": ids, "crop": np.array(LABELS)[kind]}).to_parquet(
        folder / "p.parquet"
    )
    return {
        "series": folder / "series.parquet",
        "parcels": folder / "p.parquet",
        "label_field": "crop",
    }


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("inputs"), 60)


def test_inspect(inputs, browse, tmp_path):
    inspect(**inputs, output=tmp_path / "page.html")
    page = browse(tmp_path / "page.html")
    assert page.figures == {
        "Parcels": "60",
        "Dates": "30",
        "Observations": "1,620",
        "Missing": "10.0%",
        "Suspect dates": "1",
        "Outlying parcels": "1",
    }
    assert page.table("Look hazy")[0]["Date"] == "2024-06-05"
    assert [(row["Parcel"], row["Crop"]) for row in page.table("Crop")] == [("<i>0", LABELS[0])]
    assert sum(set(LABELS) <= set(chart) for chart in page.charts) == 2  # the bars and the curves
    assert not page.tags & {"b", "i"}


def test_compare(inputs, browse, tmp_path):
    compare(series=inputs["series"], methods="mean,gmm,linear", output=tmp_path / "page.html")
    page = browse(tmp_path / "page.html")
    rows = page.table("MAE")
    assert [row["Method"] for row in rows] == ["gmm", "linear", "mean"]
    assert page.figures["Its mean error"] == rows[0]["MAE"]
    assert sum({"seen", "hidden"} <= set(chart) for chart in page.charts) == 6
    assert "parcel <i>" in page.text


def test_pca(inputs, browse, tmp_path):
    result = pca(**inputs, components=2, output=tmp_path / "t.csv", report=tmp_path / "page.html")
    page = browse(tmp_path / "page.html")
    assert page.figures["Variance explained"] == f"{result['EXPLAINED']:.0%}"
    _, scatter, *loadings = page.charts
    assert {"PC1", "PC2", *LABELS} <= set(scatter)
    assert ["Correlation" in chart for chart in loadings] == [True, True]


def test_cluster(inputs, browse, tmp_path):
    cluster(**inputs, clusters=4, output=tmp_path / "t.csv", report=tmp_path / "page.html")
    page = browse(tmp_path / "page.html")
    assert page.figures["Purity"] == "100%"
    rows = page.table("Main crop")
    assert [row["Parcels"] for row in rows] == ["20", "20", "19", "1"]
    assert {row["Main crop"] for row in rows} == set(LABELS)
    assert "Suggested" in page.charts[-1]
    assert "b" not in page.tags


def test_pages_do_not_grow_with_the_parcels(inputs, tmp_path):
    page, table = tmp_path / "page.html", tmp_path / "t.parquet"
    many = simulate(tmp_path, 15_000)
    for write in (
        lambda given: inspect(**given, output=page),
        lambda given: pca(**given, output=table, report=page),
        lambda given: cluster(**given, output=table, report=page),
    ):
        write(inputs)
        small = page.stat().st_size
        write(many)
        assert page.stat().st_size < small + 300_000


def test_outlook(inputs, browse, tmp_path):
    outlook(**inputs, end="2024-08-01", output=tmp_path / "t.csv", report=tmp_path / "page.html")
    page = browse(tmp_path / "page.html")
    assert {row["Crop"] for row in page.table("Latest NDVI")} == set(LABELS)
    assert len(page.table("MAPE")) == 4
    assert "Moving average" in page.charts[-1]
    assert "b" not in page.tags
