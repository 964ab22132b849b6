"""Checks that newly installed packages work, before QGIS relies on them.

The set-up runs each check in a new process, so that a crash shows which one failed.
"""

import importlib
import json
from collections.abc import Sequence

from . import jobs

# Jobs import these only when they need them, so importing the jobs does not test them.
_IMPORTED_ON_DEMAND = (
    "pyarrow.parquet",
    "geopandas",
    "scipy.linalg",
    "sklearn.ensemble",
    "xgboost",
    "skl2onnx",
    "onnxmltools",
)


def _check_compiled_wheel() -> None:
    """Load the smallest compiled package of the engine, which is installed before the others."""
    importlib.import_module("markupsafe._speedups")


def _check_onnxruntime() -> None:
    """Run the pretrained model before scikit-learn is loaded, as `classify` does.

    On Windows, a process keeps the first msvcp140.dll that it loads. scikit-learn brings a recent
    one, which would hide that onnxruntime crashes with the one on this computer.
    """
    import numpy as np

    from .learn.model import load_model

    model = load_model(None)
    model.run(np.full((1, model.inputs.steps, len(model.inputs.variables)), 0.2, np.float32))


def _check_engine() -> None:
    """Import every job and what it may need, and look up a CRS in both copies of PROJ."""
    commands = [f"{__package__}.commands.{name}" for name in jobs.names()]
    for module in (*commands, *_IMPORTED_ON_DEMAND):
        importlib.import_module(module)

    import pyproj
    import rasterio.crs

    pyproj.CRS(rasterio.crs.CRS.from_epsg(2154).to_wkt()).equals(pyproj.CRS.from_epsg(2154))


_CHECKS = {
    "compiled-wheel": _check_compiled_wheel,
    "onnxruntime": _check_onnxruntime,
    "engine": _check_engine,
    "torch": lambda: importlib.import_module("torch"),
    "dask": lambda: importlib.import_module("distributed"),
}


def main(arguments: Sequence[str]) -> int:
    """Run the check that `arguments` names, and report success as a JSON line, like a job."""
    _CHECKS[arguments[0]]()
    print(json.dumps({"type": "result", "outputs": {}}))
    return 0
