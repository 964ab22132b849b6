"""The command line and the Python functions."""

import inspect
import json
import subprocess
import sys

import parcelcrop
import pytest
from parcelcrop import ParcelCropError
from parcelcrop.core import jobs

COMMANDS = (
    "check classify cluster compare download evaluate events extract impute indices inspect "
    "map outlook parcels pca predict refine register sample scenes sheets summary temporal train "
    "zonal zones"
)


def command(*arguments):
    line = [sys.executable, "-P", "-m", "parcelcrop", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False)


def test_every_job_is_a_documented_function_and_a_command():
    assert " ".join(jobs.names()) == COMMANDS
    listed = command("--help").stdout
    for name in jobs.names():
        function = getattr(parcelcrop, name)
        assert name in listed
        assert "output" in inspect.signature(function).parameters
        assert all(
            f"    {key}: " in function.__doc__ for key in inspect.signature(function).parameters
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"buffer": "wide"}, r"--buffer\) cannot be 'wide': give a number, at least -1000"),
        ({"bufer": 5}, "extract has no option bufer: it takes .*buffer"),
        ({"parcels": None}, "Parcels is missing: give --parcels"),
        ({"output": "series.doc"}, r"series.doc: end its name in \.gpkg or"),
        ({"output": "series.shp"}, r"series.shp: end its name in \.gpkg or"),
    ],
)
def test_a_bad_option_is_named_with_its_remedy(tmp_path, options, message):
    with pytest.raises(ParcelCropError, match=message):
        parcelcrop.extract(**{"scenes": tmp_path, "parcels": __file__, "output": "a.csv"} | options)


def test_bad_input_is_one_line_and_no_traceback(tmp_path):
    done = command(
        "classify", "--scenes", tmp_path / "nowhere", "--parcels", "p", "--output", "o.gpkg"
    )
    assert done.returncode == 1
    assert done.stderr.splitlines() == [
        f"Error: The folder {tmp_path / 'nowhere'} does not exist: check the path in --scenes."
    ]


def test_a_program_gets_json_lines(tmp_path):
    request = tmp_path / "job.json"
    request.write_text(json.dumps({"job": "sample", "options": {"output": str(tmp_path / "作物")}}))
    events = [json.loads(line) for line in command("--job", request).stdout.splitlines()]
    fractions = [event["fraction"] for event in events if event["type"] == "progress"]
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1
    assert events[-1]["outputs"]["OUTPUT"] == str(tmp_path / "作物")
