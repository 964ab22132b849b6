"""`make test-ranges`: run every job and training method of an installed ParcelCrop.

    python every_job.py

Each runs on the sample in a process of its own, where any Python warning is an error. The jobs and
methods come from their declarations, so a job that has no step in tools/tour.py fails this script.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import parcelcrop
from parcelcrop.core import jobs

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))

import tour


def run(name, options, folder):
    """Run one job with the installed command. Return its outputs, or None if it fails."""
    request = folder / "job.json"
    request.write_text(json.dumps({"job": name, "options": options}))
    done = subprocess.run(
        [Path(sysconfig.get_path("scripts"), "parcelcrop"), "--job", request],
        env=os.environ | {"PYTHONWARNINGS": "error", "PARCELCROP_CACHE": str(folder / "cache")},
        cwd=folder,
        capture_output=True,
        text=True,
    )
    # A warning in a destructor or in another thread is printed, but does not change the exit code.
    failed = done.returncode or done.stderr
    print("FAILED" if failed else "ok", name, Path(options["output"]).name, flush=True)
    if failed:
        print(*done.stdout.splitlines()[-1:], done.stderr, sep="\n", flush=True)
        return None
    return json.loads(done.stdout.splitlines()[-1])["outputs"]


def all_steps(catalogue):
    """Yield (key, job, step): the tour, then each training method and a prediction with it."""
    steps = tour.steps(catalogue)
    if missing := set(jobs.names()) - set(steps):
        sys.exit(f"Add a step for {', '.join(sorted(missing))} to tools/tour.py.")
    for name, step in steps.items():
        yield name, name, step
    (method,) = (o for o in jobs.declaration("train").options() if o.name == "method")
    for choice in method.choices:
        training = {"method": choice, "folds": 2, "steps": 10, "output": f"{choice}.onnx"}
        yield f"train {choice}", "train", steps["train"] | training
        prediction = {"model": tour.From(f"train {choice}"), "output": f"{choice}.gpkg"}
        yield f"predict {choice}", "predict", steps["predict"] | prediction


def main(folder):
    if not Path(parcelcrop.__file__).is_relative_to(sys.prefix):
        sys.exit(f"{parcelcrop.__file__} is not the installed wheel.")
    results = {"sample": run("sample", {"output": str(folder / "sample")}, folder)}
    with tour.local_catalogue(folder / "sample" / "scenes") as catalogue:
        for key, name, step in all_steps(catalogue):
            if key in results:
                continue
            inputs = [value.step for value in step.values() if isinstance(value, tour.From)]
            ready = all(results[earlier] for earlier in inputs)
            options = tour.resolve(step, results, folder) if ready else None
            results[key] = run(name, options, folder) if ready else None
    if failed := [key for key, outputs in results.items() if outputs is None]:
        sys.exit(f"These failed, or their input did: {', '.join(failed)}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
