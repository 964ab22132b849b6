from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.learn import inputs as module
from parcelcrop.core.learn.inputs import Inputs, to_grid
from parcelcrop.core.series.atmosphere import PATH_AND_TRANSMISSION

DATES = pd.date_range("2021-02-01", "2021-10-30", freq="9D")
GRID = Inputs(variables=("B02", "B04", "B08", "NDVI"), start=150, steps=27)


@given(st.lists(st.sets(st.integers(0, 120), max_size=8), min_size=1, max_size=5))
def test_a_period_is_the_mean_of_the_line_at_its_quarters(parcels):
    inputs = Inputs(variables=("NDVI",), start=20, steps=7)
    days = [np.array(sorted(each), int) for each in parcels]
    owner = np.repeat(np.arange(len(days)), [len(each) for each in days])
    values = np.sin(np.concatenate(days) + owner).astype(np.float32)
    grid = inputs.resample(owner, np.concatenate(days), values[:, None], len(days), hold_ends=True)
    for number, day in enumerate(days):
        expected = np.full(7, np.nan)
        if len(day):
            quarters = inputs.days + [[-2.5], [2.5]]
            expected = np.interp(quarters, day, values[owner == number]).mean(axis=0)
        np.testing.assert_allclose(grid[number, :, 0], expected, atol=1e-5)


def test_a_partial_model_gets_nothing_outside_what_was_seen(as_series):
    table = pd.DataFrame({"parcel_id": 1, "date": ["2021-03-30", "2021-05-09"], "NDVI": [0.2, 0.6]})
    grid = to_grid(
        as_series(table), Inputs(variables=("NDVI", "B11"), start=190, steps=9, partial=True)
    )
    expected = [np.nan, 0.2, 0.25, 0.35, 0.45, 0.55, 0.6, np.nan, np.nan]
    np.testing.assert_allclose(grid.values[0, :, 0], expected, atol=1e-6)
    assert np.isnan(grid.values[0, :, 1]).all()
    assert grid.clear[0].tolist() == [0, 0, 1, 0, 0, 0, 1, 0, 0]


def test_a_hole_in_one_band_leaves_the_others_alone(as_series, simulate):
    table, _ = simulate(DATES)
    whole = to_grid(as_series(table), GRID).values
    table.loc[5, "B08"] = np.nan
    holed = to_grid(as_series(table), GRID).values
    np.testing.assert_array_equal(holed[1:], whole[1:])
    np.testing.assert_array_equal(holed[0, :, :2], whole[0, :, :2])
    np.testing.assert_allclose(holed[0], whole[0], atol=0.03)


def test_chunks_do_not_show(as_series, simulate, monkeypatch):
    series = as_series(simulate(DATES)[0].sample(frac=0.6, random_state=0))
    whole = to_grid(series, GRID).values
    monkeypatch.setattr(module, "CHUNK", 7)
    np.testing.assert_array_equal(to_grid(series, GRID).values, whole)


def test_an_unmasked_cloud_is_dropped(as_series, simulate):
    table, _ = simulate(DATES)
    cloudy = table["date"].isin(DATES[[4, 11, 12]])
    expected = to_grid(as_series(table[~cloudy]), GRID)
    table.loc[cloudy, ["B02", "B04", "B08"]] = 0.25, 0.24, 0.4
    found = to_grid(as_series(table), GRID)
    np.testing.assert_array_equal(found.values, expected.values)
    np.testing.assert_array_equal(found.clear, expected.clear)


def test_top_of_atmosphere_values_are_brought_to_the_surface(as_series, simulate):
    table, _ = simulate(DATES)
    surface = to_grid(as_series(table), GRID).values
    for band in ("B02", "B04", "B08"):
        path, transmission = PATH_AND_TRANSMISSION[band]
        table.loc[table["parcel_id"] < 20, band] = path + transmission * table[band]
    np.testing.assert_allclose(to_grid(as_series(table), GRID).values, surface, atol=1e-5)


def test_narrow_near_infrared_stands_in_for_a_partial_model_only(as_series, simulate):
    table, _ = simulate(DATES)
    narrow, partial = as_series(table.rename(columns={"B08": "B8A"})), replace(GRID, partial=True)
    expected = to_grid(as_series(table), partial).values
    np.testing.assert_array_equal(to_grid(narrow, partial).values, expected)
    with pytest.raises(ParcelCropError, match="needs B08"):
        to_grid(narrow, GRID)
