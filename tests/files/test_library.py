"""The Python library: frames in and out, and what editors see. The data are simulated."""

import re
import subprocess
import sys

import geopandas
import package
import pandas as pd
import parcelcrop
import pytest


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    page, names = (package.ROOT / "docs" / "python.md").read_text(encoding="utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert isinstance(names["crops"], geopandas.GeoDataFrame)
    assert names["refined"]["crop_user"].notna().any()
    assert len(names["again"]) == len(names["parcels"])
    assert names["features"].shape[1] == 96
    assert names["scores"].mean() > 0.9
    assert sorted(path.name for path in tmp_path.iterdir()) == ["curves.png", "mine.onnx", "sample"]


def test_frames_give_what_files_give_and_are_not_changed(farm, model):
    rows, layer = farm.rows.copy(), farm.layer.copy()
    frame = parcelcrop.predict(series=farm.rows, parcels=farm.layer, model=model)
    result = parcelcrop.predict(**farm.files(), model=model, output=farm.folder / "map.gpkg")
    written = parcelcrop.read_layer(result["OUTPUT"]).drop(columns="fid")
    assert list(frame) == list(written)
    for name in ("parcel_id", "crop", "confidence", "status"):
        assert frame[name].tolist() == written[name].tolist()
    assert frame.crs == layer.crs
    pd.testing.assert_frame_equal(farm.rows, rows)
    pd.testing.assert_frame_equal(farm.layer, layer)


def test_a_filtered_and_shuffled_frame_keeps_each_parcels_crop(farm, model):
    some = farm.layer.sample(25, random_state=0)
    crops = parcelcrop.predict(
        series=farm.rows.sample(frac=1, random_state=0), parcels=some, model=model
    )
    assert crops["parcel_id"].tolist() == some["parcel_id"].tolist()
    assert crops["crop"].tolist() == some["label"].tolist()


def test_an_embedding_does_not_depend_on_the_other_parcels(farm):
    few = parcelcrop.embed(farm.rows[farm.rows["parcel_id"] > 55])
    pd.testing.assert_frame_equal(few, parcelcrop.embed(farm.rows).loc[56:], atol=1e-5)


def test_a_frame_of_the_wrong_kind_gets_a_short_error(farm):
    with pytest.raises(parcelcrop.ParcelCropError) as error:
        parcelcrop.predict(series=farm.layer)
    assert len(str(error.value)) < 500


def test_a_type_checker_sees_keywords_and_results(tmp_path):
    package.stage(tmp_path)
    (tmp_path / "use.py").write_text(
        "import parcelcrop\n"
        "parcelcrop.train(series='s', parcels='p', label_field='crop').save('m.onnx')\n"
        "parcelcrop.train(series='s', parcels='p', output='m.onnx')['OUTPUT']\n"
        "parcelcrop.sample(outptu='folder')\n"
    )
    flags = ["--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *flags, "use.py"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r"use.py:(\d): error", printed) == ["4"], printed
