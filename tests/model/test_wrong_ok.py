"""Real parcels on which a confident model used to be wrong."""

from pathlib import Path

import geopandas
import pandas as pd
import parcelcrop
import pytest

HELD_OUT = Path(__file__).parents[1] / "learn" / "held_out.onnx"  # never trained on Tarn


@pytest.fixture(scope="module")
def herault(data):
    """The declared parcels, then squares of woods and villages that are declared as pasture."""
    folder = data / "imagery" / "fr-herault-2018"
    fields = geopandas.read_file(folder / "parcels")[["EC_hcat_n", "geometry"]]
    squares = geopandas.read_file(folder / "not-farmland.gpkg").to_crs(fields.crs)
    squares["EC_hcat_n"] = "pasture_meadow_grassland_grass"
    parcels = pd.concat([fields, squares], ignore_index=True)
    return {
        "series": parcelcrop.extract(scenes=folder / "scenes", parcels=parcels),
        "parcels": parcels,
    }


def tarn(data):
    folder = data / "series" / "fr-tarn-2018"
    parcels = pd.read_parquet(folder / "parcels.parquet").sample(900, random_state=0)
    series = pd.read_parquet(folder / "series.parquet")
    series = series.assign(date=pd.to_datetime(series["date"]))
    return series[series["parcel_id"].isin(parcels["parcel_id"])], parcels.rename(
        columns={"crop": "truth"}
    )


@pytest.mark.parametrize("dropped", ["none", "^(B0[23567]|B8A|B1|GRVI|NDWI)"])
def test_woods_are_never_a_reliable_crop_nor_green_and_villages_seldom(herault, dropped):
    series, cover = herault["series"], herault["parcels"]["cover"]
    inputs = herault | {"series": series.drop(columns=series.filter(regex=dropped))}

    def passed_for_a_crop(crops):
        return list(cover[(crops["status"] == "ok") & (crops["crop"] != "not_farmland")].dropna())

    assert passed_for_a_crop(parcelcrop.predict(**inputs)) == []
    refined = passed_for_a_crop(parcelcrop.refine(**inputs, label_field="EC_hcat_n"))
    green = list(
        cover[parcelcrop.check(**inputs, label_field="EC_hcat_n")["verdict"] == "green"].dropna()
    )
    assert "forest" not in refined + green
    assert len(refined) <= 2 and len(green) <= 4


def test_no_vineyard_is_ok_as_another_crop(herault):
    crops = parcelcrop.predict(**herault)
    vines = crops[crops["EC_hcat_n"].str.startswith("vineyards") & (crops["status"] == "ok")]
    assert set(vines["crop"]) <= {"vineyard"}


def test_a_users_model_is_right_when_ok_in_a_year_that_is_three_weeks_later(data):
    series, parcels = tarn(data)
    model = parcelcrop.train(
        series=series, parcels=parcels[:300], label_field="truth", method="transfer", model=HELD_OUT
    )
    later = series.assign(date=series["date"] + pd.Timedelta(days=365 + 21))
    crops = parcelcrop.predict(series=later, parcels=parcels[300:], model=model)
    ok = crops[crops["status"] == "ok"]
    assert len(ok) > 100
    assert (ok["crop"] == ok["truth"]).mean() >= 0.9


def test_a_season_that_ends_in_mid_may_has_no_ok_and_says_so(data, run, tmp_path):
    series, parcels = tarn(data)
    outputs = {"output": tmp_path / "map.gpkg", "report": tmp_path / "map.html"}
    made = run("predict", series=series[series["date"] < "2018-05-16"], parcels=parcels, **outputs)
    assert "ok" not in set(made.layer()["status"])
    assert "incomplete" in made.log
    assert "incomplete" in outputs["report"].read_text(encoding="utf-8")
