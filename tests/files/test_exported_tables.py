"""Series tables in the forms of Earth Engine, openEO, Sentinel Hub and Copernicus Browser."""

import numpy as np
import pandas as pd
import parcelcrop
import pytest
from parcelcrop import ParcelCropError
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.series.reading import read_series

IMAGES = ["20240302T105031_20240302T105500_T31UEQ", "20240415T105031_20240415T105500_T31UEQ"]
MARCH, APRIL = 1709376631000, 1713178231000

# Each holds one parcel with an NDVI of 0.25 on 2 March 2024 and 0.75 on 15 April.
NAMED = {
    "chart": 'system:time_start,NDVI\n"Mar 2, 2024",0.25\n"Apr 15, 2024",0.7\n"Apr 15, 2024",0.8',
    "getRegion": "id,longitude,latitude,time,NDVI\n"
    f"{IMAGES[0]},3.1,48.2,{MARCH},0.25\n{IMAGES[1]},3.1,48.2,{APRIL},0.75",
    "image ids": f"system:index,field_id,NDVI\n{IMAGES[0]}_0,a,0.25\n{IMAGES[1]}_0,a,0.75",
    "statistic first": "id,Date,mean_ndvi\n7,2024-03-02,0.25\n7,2024-04-15,0.75",
    "Sentinel Hub": "ndvi_B0_mean,ndvi_B0_sampleCount,interval_from,interval_to,identifier\n"
    "0.25,90,2024-02-26,2024-03-07,a\n0.75,90,2024-04-15,2024-04-16,a",
    "openEO": "date,feature_index,avg(NDVI)\n"
    "2024-04-15T00:00:00.000Z,0,0.75\n2024-03-02T00:00:00.000Z,0,0.25",
    "value a row": "plot,date,band,value\n"
    + "".join(f"a,2024-03-02,{b},0.25\na,2024-04-15,{b},0.75\n" for b in ("NDVI", "EVI", "LAI")),
    "wide": "parcel_id,crop,NDVI_max,NDVI_20240302,NDVI_20240415\n1,maize,0.9,0.25,0.75",
    "wide by month": "parcel_id,NDVI_20240302,NDVI_202404\n1,0.25,0.75",
    "toBands": f"system:index,{IMAGES[0]}_NDVI,{IMAGES[1]}_NDVI\n0,0.25,0.75",
    "zonal": "id,cube_NDVI_20240302_mean,cube_NDVI_20240415_mean\n1,0.25,0.75",
}
UNNAMED = {
    "reduceRegions": "parcel_id,date,mean,stdDev\n1,2024-03-02,0.25,0.1\n1,2024-04-15,0.75,0.1",
    "openEO": "date,feature_index,avg(band_0)\n2024-03-02,0,0.25\n2024-04-15,0,0.75",
    "Browser": "C0/date,C0/min,C0/mean,C0/stDev,C0/sampleCount,C0/p10,C0/cloudCoveragePercent\n"
    "2024-04-15T00:00:00.000Z,0.1,0.75,0.1,200,0.2,0\n2024-03-02T00:00:00.000Z,0,0.25,0.1,200,0,3",
    "wide": "parcel_id,2024-03-02,2024-04-15\n1,0.25,0.75",
    "wide from a spreadsheet": "parcel_id;02/03/2024;15/04/2024\n1;0,25;0,75",
    "wide with months in words": "parcel_id,Поле,2 Mar 2024,15 Apr 2024\n1,7,0.25,0.75",
    "wide from R": "parcel_id,X2024.03.02,X2024.04.15\n1,0.25,0.75",
}


@pytest.fixture
def read(tmp_path):
    def run(text, id_field=None, **options):
        (tmp_path / "series.csv").write_text(text, "utf-8")
        run.events = []
        feedback = Feedback(run.events.append)
        return read_series(Layer(tmp_path / "series.csv"), id_field, feedback, **options)

    return run


def assert_usual(series):
    assert len(series) == 1
    assert series.date.astype(str).tolist() == ["2024-03-02", "2024-04-15"]
    assert series.central("NDVI").tolist() == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("form", NAMED)
def test_tables_that_name_their_variable(read, form):
    assert_usual(read(NAMED[form]))


@pytest.mark.parametrize("form", UNNAMED)
def test_an_unnamed_column_takes_its_name_from_the_user(read, form):
    with pytest.raises(ParcelCropError, match="give --variables"):
        read(UNNAMED[form])
    assert_usual(read(UNNAMED[form], variables=["ndvi"]))


def test_the_log_says_how_the_columns_were_understood(read):
    read('plot,time,red,NIR,farm\n1,2024-03-02,512,"2,345.5",Ash\n1,2024-04-15,400,"3,000",Ash')
    assert [event["message"] for event in read.events] == [
        "In the series table, red is B04, NIR is B08; the id is plot; the date is time. "
        "Values: B04, B08. Not used: farm."
    ]


def test_sentinel_hubs_band_numbers_are_not_sentinel_bands(read):
    text = "interval_from,bands_B0_mean,bands_B1_mean,bands_B2_mean\n2024-03-02,0.03,0.05,0.4"
    with pytest.raises(ParcelCropError, match="bands_B0_mean, bands_B1_mean, bands_B2_mean: give"):
        read(text)
    assert read(text, variables=["B02", "B04", "B08"]).central("B08") == pytest.approx([0.4])


def test_other_names_need_an_option(read):
    text = "code,seen,NDVI\na,2024-03-02,0.25\nb,2024-03-02,0.5"
    with pytest.raises(ParcelCropError, match="--date-field .* code, seen, NDVI"):
        read(text)
    with pytest.raises(ParcelCropError, match="--id-field .* code, seen, NDVI"):
        read(text, date_field="seen")
    assert read(text, "code", date_field="seen").ids.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "NDVI_20240302,NDVI_20240415\n0.1,0.2\n0.3,0.4",
        "fid,date,NDVI\n1,2024-03-02,0.1\n2,2024-03-02,0.2\n3,2024-04-15,0.1\n4,2024-04-15,0.2",
    ],
)
def test_parcels_without_ids_are_never_averaged(read, text):
    with pytest.raises(ParcelCropError, match="no column of parcel ids"):
        read(text)


def test_a_dark_cirrus_band_shares_the_scale_of_the_others(read):
    series = read("parcel_id,date,B4_mean,B8_mean,B10_mean\n1,2024-03-02,500,3500,18.5")
    assert [series.central(b)[0] for b in ("B04", "B10")] == pytest.approx([0.05, 0.00185])


@pytest.mark.parametrize("suffix", ["gpkg", "csv", "xlsx"])
def test_the_output_of_temporal_is_a_series(farm, model, run, suffix):
    wide = run(
        "temporal", **farm.files(), all_variables=True, output=farm.folder / f"wide.{suffix}"
    )["OUTPUT"]
    crops = parcelcrop.predict(series=wide, parcels=farm.layer, model=model)
    assert list(crops["crop"]) == list(farm.layer["label"])


def test_openeo_rows_are_those_of_the_layer(farm, model):
    names = {"parcel_id": "feature_index", "B04": "avg(band_0)", "B08": "avg(band_1)"}
    table = farm.rows.assign(parcel_id=farm.rows["parcel_id"] - 1).rename(columns=names)[::-1]
    options = {"series": table, "model": model, "variables": "B04,B08"}
    for layer in (
        farm.layer.drop(columns="parcel_id"),
        farm.layer.assign(parcel_id=-np.arange(60)),
    ):
        assert list(parcelcrop.predict(parcels=layer, **options)["crop"]) == list(layer["label"])
    with pytest.raises(ParcelCropError, match="whole layer that was sent to openEO"):
        parcelcrop.predict(parcels=farm.layer[1:], **options)


def test_another_id_is_joined_to_the_field_of_its_own_name(farm, model):
    options = {"series": farm.rows.rename(columns={"parcel_id": "field_id"}), "model": model}
    with pytest.raises(ParcelCropError, match="column field_id.*give --id-field"):
        parcelcrop.predict(parcels=farm.layer, **options)
    layer = farm.layer.assign(field_id=farm.layer["parcel_id"], parcel_id=np.arange(60, 0, -1))
    assert list(parcelcrop.predict(parcels=layer, **options)["crop"]) == list(layer["label"])


def test_a_table_of_one_parcel_joins_only_a_layer_of_one(farm, model):
    options = {
        "series": farm.rows.query("parcel_id == 2").drop(columns="parcel_id"),
        "model": model,
    }
    crops = parcelcrop.predict(parcels=farm.layer[1:2], **options)
    assert pd.DataFrame(crops)[["parcel_id", "crop"]].values.tolist() == [[2, "mid"]]
    with pytest.raises(ParcelCropError, match="no column of parcel ids"):
        parcelcrop.predict(parcels=farm.layer, **options)
