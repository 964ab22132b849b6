import numpy as np
import pandas as pd
import pytest
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.feedback import Feedback
from parcelcrop.core.learn.inputs import Inputs, to_grid
from parcelcrop.core.learn.model import Model, load_model
from parcelcrop.core.learn.statuses import assess

torch = pytest.importorskip("torch")
from parcelcrop.core.train.torch.network import Network, stored_weights, to_onnx  # noqa: E402
from parcelcrop.core.train.torch.training import fit_network  # noqa: E402
from parcelcrop.models import pool, recipe, sources  # noqa: E402

DATES_2021 = pd.date_range("2021-01-10", "2021-11-20", periods=24).normalize()
DATES_2024 = pd.date_range("2024-01-22", "2024-11-10", periods=31).normalize()


@pytest.fixture(scope="module", params=["lstm", "tempcnn"])
def local(request, as_series, simulate, tmp_path_factory):
    table, crops = simulate(DATES_2021)
    path = tmp_path_factory.mktemp("model") / "local.onnx"
    fit_network(as_series(table), crops, request.param, steps=60).save(path)
    return load_model(path)


@pytest.mark.parametrize(("architecture", "steps"), [("lstm", 31), ("tempcnn", 12), ("lstm", 1)])
def test_onnxruntime_agrees_with_pytorch(architecture, steps):
    torch.manual_seed(0)
    inputs = Inputs(variables=("B02", "B03", "NDVI"), steps=steps, partial=True)
    grid = torch.rand(300, steps, 3)
    grid[grid < 0.2] = torch.nan
    network = Network(inputs, 4, architecture).eval()
    network.standardise(grid)
    found = Model(to_onnx(network, inputs, 4), inputs, (1, 2, 3, 4)).run(grid.numpy())
    logits, embedding = (output.detach() for output in network(grid))
    np.testing.assert_allclose(found["probabilities"], logits.softmax(1), atol=1e-5)
    np.testing.assert_allclose(found["embedding"], embedding, atol=1e-5)


def test_the_shipped_file_agrees_with_pytorch(pretrained, as_series, simulate):
    grid = to_grid(as_series(simulate(DATES_2021)[0]), pretrained.inputs).values
    network = Network(pretrained.inputs, len(pretrained.classes) + 1, "lstm").eval()
    network.load_state_dict(stored_weights(pretrained.graph))
    expected = network(torch.from_numpy(grid))[0].detach()[:, :-1].softmax(1)
    np.testing.assert_allclose(pretrained.run(grid)["probabilities"], expected, atol=1e-5)


def test_another_year_is_aligned_by_day_and_a_short_one_loses_confidence(
    local, as_series, simulate
):
    table, crops = simulate(DATES_2024, seed=1)
    whole = assess(as_series(table), local, Feedback())
    assert whole["crop"].tolist() == crops.tolist()
    assert (whole["status"] == "ok").mean() > 0.9
    short = assess(as_series(table[table["date"] < "2024-06"]), local, Feedback())
    assert (short["confidence"] < whole["confidence"] - 0.1).all()
    assert set(short["status"]) == {"uncertain"}


def test_column_order_is_nothing_and_a_missing_band_is_named(local, as_series, simulate):
    table, _ = simulate(DATES_2024)
    expected = assess(as_series(table), local, Feedback())
    found = assess(as_series(table[table.columns[::-1]]), local, Feedback())
    pd.testing.assert_frame_equal(found, expected)
    with pytest.raises(ParcelCropError, match="needs B11, but"):
        assess(as_series(table.drop(columns="B11")), local, Feedback())


def test_fine_tuning_starts_from_the_pretrained_encoder(pretrained, as_series, simulate):
    table, crops = simulate(DATES_2021)
    series, labels = as_series(table), np.where(crops == "early", 28, 5)
    model = fit_network(series, labels, "lstm", pretrained, steps=40)
    assert assess(series, model, Feedback())["crop"].tolist() == labels.tolist()
    before, after = (stored_weights(each.graph)["embed.weight"] for each in (pretrained, model))
    assert 0.9 < np.corrcoef(before.ravel(), after.ravel())[0, 1] < 1
    with pytest.raises(ParcelCropError, match="not a tempcnn network"):
        fit_network(series, labels, "tempcnn", pretrained, steps=1)


def test_the_recipe_is_seeded(data, monkeypatch):
    monkeypatch.setattr(pool, "POOL", 1000)
    sets = [sources.read_source(name) for name in ("europe-2017-2021", "nl-brabant-2025")]
    assert recipe.pretrain(sets, steps=10).graph == recipe.pretrain(sets, steps=10).graph


def test_a_plain_label_is_never_loosened(data):
    source = sources.read_source("fr-brittany-2018")
    np.testing.assert_array_equal(source.allowed, sources.members(source.crop))
