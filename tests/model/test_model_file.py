import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from parcelcrop.core.errors import ParcelCropError
from parcelcrop.core.learn import model as module
from parcelcrop.core.learn import runtime
from parcelcrop.core.learn.familiarity import Familiarity
from parcelcrop.core.learn.model import PRETRAINED, load_model
from parcelcrop.core.terms.crops import CLASSES
from parcelcrop.core.train.graphs import INPUT, Graph


def test_the_pretrained_model_is_small_and_knows_every_class(pretrained):
    assert PRETRAINED.stat().st_size < 5e6
    assert pretrained.classes == CLASSES
    assert not [
        name for name in pretrained.training["sets"] if "herault" in name or "flanders" in name
    ]


@pytest.mark.parametrize("classes", [(1, 5, 28), ("01", "1", "Maïs"), (0.5, 2.0), (False, True)])
def test_the_contract_comes_back_with_labels_in_their_own_type(pretrained, tmp_path, classes):
    features = np.random.default_rng(0).normal(size=(50, 4))
    known = Familiarity.fit(features)
    graph = Graph(pretrained.inputs.steps * len(pretrained.inputs.variables))
    outputs = {
        "probabilities": graph.op("Slice", INPUT, [0], [len(classes)], [1]),
        "embedding": graph.op("Slice", INPUT, [0], [4], [1]),
    }
    own = replace(
        pretrained, graph=graph.finish(outputs), classes=classes, groups=None, familiarity=known
    )
    own.save(tmp_path / "été.onnx")
    model = load_model(tmp_path / "été.onnx")
    assert [(type(c), c) for c in model.classes] == [(type(c), c) for c in classes]
    assert (model.inputs, model.temperature) == (pretrained.inputs, pretrained.temperature)
    far = features + 9
    np.testing.assert_allclose(
        model.familiarity.strangeness(far), known.strangeness(far), rtol=1e-3
    )


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_truncated_file_gets_a_plain_message(tmp_path, share):
    whole = PRETRAINED.read_bytes()
    (tmp_path / "cut.onnx").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(ParcelCropError, match="cut.onnx cannot be read: it is damaged, incomplete"):
        load_model(tmp_path / "cut.onnx")


def test_a_newer_format_asks_for_an_update(pretrained, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(module, "FORMAT", 7)
        pretrained.save(tmp_path / "new.onnx")
    with pytest.raises(ParcelCropError, match="has format 7.*Update ParcelCrop"):
        load_model(tmp_path / "new.onnx")


def test_a_foreign_or_missing_model_is_named(tmp_path):
    graph = onnx.load(PRETRAINED)
    del graph.metadata_props[:]
    onnx.save(graph, tmp_path / "foreign.onnx")
    with pytest.raises(ParcelCropError, match="foreign.onnx was not made by ParcelCrop"):
        load_model(tmp_path / "foreign.onnx")
    with pytest.raises(ParcelCropError, match="absent.onnx does not exist"):
        load_model(tmp_path / "absent.onnx")


def test_telemetry_is_off_when_onnxruntime_loads_and_torch_never_does(tmp_path):
    script = """
import os, sys
class Spy:
    def find_spec(self, name, *rest):
        if name in ("onnxruntime", "torch"):
            print(name, os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.meta_path.insert(0, Spy())
import parcelcrop.core.learn.predict
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=tmp_path)
    assert printed.split() == [b"onnxruntime", b"1"]


def test_one_module_imports_onnxruntime():
    root = Path(runtime.__file__).parents[2]
    sources = [path for part in ("core", "models") for path in (root / part).rglob("*.py")]
    importing = [
        path.name
        for path in sources
        if any(f"{word} onnxruntime" in path.read_text("utf-8") for word in ("import", "from"))
    ]
    assert importing == ["runtime.py"]
