"""Every error that the code raises has a sentence, and gives that sentence its arguments."""

import ast
import json
import pickle
import string
from pathlib import Path

import numpy as np
import pytest
from parcelcrop.core import cli
from parcelcrop.core.errors import ParcelCropError, templates

ROOT = Path(__file__).resolve().parents[2]


def raised():
    """Each code in the engine's source, with the names of the arguments that it is given."""
    trees = [ast.parse(path.read_bytes()) for path in (ROOT / "core").rglob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    errors = {n.name for n in nodes if isinstance(n, ast.ClassDef) and n.name.endswith("Error")}
    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in errors:
            yield ast.literal_eval(node.args[0]), {keyword.arg for keyword in node.keywords}


def test_codes_and_arguments_match_the_sentences():
    calls = list(raised())
    assert {code for code, _ in calls} == set(templates())
    for code, given in calls:
        wanted = {name for _, name, _, _ in string.Formatter().parse(templates()[code]) if name}
        assert given == wanted, code


def test_an_error_survives_the_trip_from_a_worker():
    error = ParcelCropError("too_many_parcels", layer=Path("a{b}"), count=np.int64(2000), limit=10)
    copy = pickle.loads(pickle.dumps(error))
    assert str(copy) == "a{b} holds 2,000 parcels and the limit is 10: choose a part of them."
    assert copy.arguments == {"layer": "a{b}", "count": 2000, "limit": 10}


@pytest.mark.parametrize("job", ["predict", "temporal"])
def test_a_program_gets_the_code_and_the_arguments(job, tmp_path, capsys):
    request = tmp_path / "job.json"
    request.write_text(json.dumps({"job": job, "options": {}}))
    assert cli.main(["--job", str(request)]) == 1
    event = json.loads(capsys.readouterr().out)
    assert (event["code"], event["arguments"]["flag"]) == ("missing_option", "--series")
