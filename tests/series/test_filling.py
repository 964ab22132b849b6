"""The filling methods, on plain arrays."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.gaps import filling, gaussian, network
from parcelcrop.core.gaps.hiding import cloudy_runs
from parcelcrop.core.gaps.mixture import Mixture
from parcelcrop.core.jobs.impute import METHODS
from parcelcrop.core.jobs.options import Layer
from parcelcrop.core.series import curves
from parcelcrop.core.series.grid import as_cube, days_of
from parcelcrop.core.series.reading import read_series
from parcelcrop.core.series.season import in_season
from parcelcrop.core.series.variables import with_variables
from parcelcrop.core.terms.season import Season
from sklearn.impute import KNNImputer

NAN = np.nan


def filled(values, days, method, column="NDVI", **options):
    cube = np.array(values, np.float32, ndmin=3)
    filling.fill(cube, np.asarray(days), [column], filling.Filling(method, **options), Feedback())
    return cube[0]


@pytest.fixture(scope="module")
def tarn(data):
    """Real NDVI, its days, and the same without two runs of 30 days a parcel."""
    series = read_series(Layer(data / "series/fr-tarn-2018/series.parquet"))
    series = with_variables(in_season(series, Season(), Feedback()), ["NDVI"])
    days = days_of(series)
    truth = as_cube(series, ["NDVI"], days)[0]
    hidden = cloudy_runs(~np.isnan(truth), days, np.random.default_rng(5), 2, (30, 30))
    return truth, days, np.where(hidden, NAN, truth)


def error(estimate, truth, left):
    return np.nanmean(np.abs(estimate - truth)[np.isnan(left)])


def test_every_method_that_users_are_offered_exists():
    assert set(METHODS) == set(filling.ALONG_TIME | filling.ACROSS_PARCELS)


@pytest.mark.parametrize("method", filling.ALONG_TIME)
def test_a_straight_line_is_recovered_on_uneven_days_and_held_level_at_the_ends(method):
    days = np.array([0, 10, 12, 15, 50, 55, 100, 130])
    values = np.where([0, 1, 1, 0, 0, 1, 1, 0], days / 200, NAN)
    assert filled(values, days, method)[0] == pytest.approx(days.clip(10, 100) / 200, abs=1e-5)


@pytest.mark.parametrize("degree", [2, 3, 5])
def test_a_polynomial_of_the_chosen_degree_is_recovered(degree):
    days = np.array([0, 3, 10, 25, 30, 42, 50, 51, 70, 85, 90, 100])
    truth = 0.1 + 0.8 * (days / 100 - 0.3) ** degree
    values = np.where(np.isin(days, [3, 42, 50]), NAN, truth)
    assert filled(values, days, "polynomial", degree=degree)[0] == pytest.approx(truth, abs=1e-4)
    assert np.abs(filled(values, days, "polynomial", degree=1)[0] - truth).max() > 1e-3


def test_least_squares_without_stiffness_has_the_least_second_differences():
    # With x in the middle of 0, 1, x, 1, 0 they are x - 2, 2 - 2x and x - 2: least at 4/3.
    values = filled([0, 0.3, NAN, 0.3, 0], [0, 10, 20, 30, 40], "least-squares", stiffness=0)
    assert values[0, 2] == pytest.approx(0.4, abs=1e-4)


def test_mean_is_that_of_the_other_parcels_on_the_date():
    assert filled([[0.2, 0.1], [0.6, 0.1], [NAN, 0.9]], [0, 5], "mean")[2, 0] == pytest.approx(0.4)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=12)
@given(
    parcels=st.sampled_from([1, 2, 5, 25]),
    dates=st.integers(1, 9),
    missing=st.sampled_from([0, 0.3, 0.8]),
    levels=st.sampled_from([(0.5,), (-1, 1), (0.1, 0.5, 0.99), (0.2, 0.8, 40)]),
    seed=st.integers(0, 99),
)
def test_any_small_table_is_completed_within_range(method, parcels, dates, missing, levels, seed):
    random = np.random.default_rng(seed)
    values = random.choice(levels, (parcels, dates)).astype("float32")
    values.ravel()[1:][random.random(values.size - 1) < missing] = NAN
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(filling, "MIN_NETWORK_PARCELS", 25)
        patch.setattr(network, "MAX_STEPS", 20)
        result = filled(values, np.cumsum(random.integers(1, 50, dates)), method)
    seen = ~np.isnan(values)
    assert np.array_equal(result[seen], values[seen])
    assert np.isnan(result[~seen.any(axis=1)]).all()
    assert (np.abs(result[~seen & seen.any(axis=1, keepdims=True)]) <= 1).all()


@pytest.mark.parametrize("method", filling.ACROSS_PARCELS)
def test_a_date_that_nobody_has_is_filled_along_time(tables, method):
    days, _, _, values = tables.crops(12)
    values[:, 10] = NAN
    result = filled(values, days, method)
    line = [np.interp(days[10], days[[9, 11]], row[[9, 11]]) for row in result]
    assert result[:, 10] == pytest.approx(line, abs=1e-6)


@pytest.mark.parametrize(
    ("column", "lowest"), [("NDVI", -0.1 / 3), ("B04", 0), ("NDVI_std", 0), ("HEIGHT", 0.01)]
)
def test_an_overshoot_stops_at_the_range_of_its_column(column, lowest):
    values = [0.14, 0.01, NAN, 0.01, 0.14]
    result = filled(values, [0, 5, 10, 15, 20], "polynomial", column)
    assert result[0, 2] == pytest.approx(lowest, abs=1e-6)


def test_knn_is_scikit_learns_on_a_small_table(tarn):
    _, days, left = tarn
    expected = KNNImputer(weights="distance").fit_transform(left[:500].astype(float))
    # Ties between donors may be broken differently.
    assert np.mean(np.abs(filled(left[:500], days, "knn") - expected) < 1e-3) > 0.999


def test_knn_memory_grows_with_the_parcels_not_with_their_square(tables):
    days, _, truth, values = tables.crops(20_000, dates=12, missing=0.1)
    tracemalloc.start()
    result = filled(values, days, "knn")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 * 4 / 10
    assert error(result, truth, values) < 0.02


def test_the_mixture_conditions_as_the_textbook_does(tables, monkeypatch):
    days, _, _, values = tables.crops(40)
    mixture = Mixture(values, days)
    values, component = mixture._scale.standard(values), mixture._components[0]
    mean, covariance = component.mean, component.covariance
    start, gaps = mixture._first_guess(values)
    usual, _ = component.condition(start, gaps)
    monkeypatch.setattr(gaussian, "TOLERANCE", 1e-5)
    curves, distances = component.condition(start, gaps)
    variances, total = component.gap_variances(gaps), 0
    for number, row in enumerate(values):
        seen = ~np.isnan(row)
        between, residuals = covariance[seen][:, seen], (row - mean)[seen]
        gain = np.linalg.solve(between, covariance[seen]).T
        left = covariance - gain @ covariance[seen]
        total += left
        assert curves[number] == pytest.approx(mean + gain @ residuals, abs=1e-3)
        distance = residuals @ np.linalg.solve(between, residuals)
        assert distances[number] == pytest.approx(distance, rel=1e-3)
        assert variances[number] == pytest.approx(np.diag(left), abs=1e-5)
    assert component.mean_gap_covariance(gaps) * len(values) == pytest.approx(total, abs=1e-3)
    # Stopping early costs a small share of the uncertainty that the gaps have anyway.
    assert np.sqrt(((usual - curves) ** 2).sum() / variances.sum()) < 0.05


def test_standard_errors_describe_the_errors_on_real_parcels(tarn):
    truth, days, left = tarn
    errors = np.abs(filled(left, days, "gmm") - truth) / filling.standard_errors(left, days, 0)
    errors = errors[np.isnan(left) & ~np.isnan(truth)]
    assert 0.62 < np.mean(errors < 1) < 0.8
    assert np.mean(errors < 2) > 0.9


def test_the_default_is_far_better_than_linear_on_300_real_parcels(tarn):
    truth, days, left = (array[::7] if array.ndim == 2 else array for array in tarn)
    straight = error(curves.linear(left, days), truth, left)
    assert error(filled(left, days, "auto"), truth, left) < 0.75 * straight
    learnt = network.Network(left[None], days)(left[None])[0]
    assert error(learnt, truth, left) < 0.85 * straight


def test_the_default_is_linear_for_a_handful_of_parcels():
    random = np.random.default_rng(0)
    days = np.arange(0, 200, 5)
    values = random.normal(0, 0.03, (5, len(days))).cumsum(axis=1).astype("float32")
    values[random.random(values.shape) < 0.3] = NAN
    assert np.array_equal(filled(values, days, "auto"), filled(values, days, "linear"))


def test_the_same_seed_gives_the_same_values(tables):
    days, _, _, values = tables.crops(150, dates=12)
    first, again, other = (filled(values, days, "auto", seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_variable_that_only_one_parcel_has_is_filled_too(tables, monkeypatch):
    monkeypatch.setattr(network, "MAX_PARCELS", 5)
    days, _, _, values = tables.crops(200, dates=10)
    cube = np.stack([values, np.where(np.arange(200)[:, None] == 77, values, NAN)])
    filling.fill(cube, days, ["NDVI", "B8A"], filling.Filling(), Feedback())
    assert np.isfinite(cube).sum(axis=(1, 2)).tolist() == [2000, 10]
