"""Proof that freshly installed packages work, before QGIS relies on them."""

import importlib
import json
from collections.abc import Sequence

_IMPORTS = {
    "engine": (
        "rasterio",
        "pandas",
        "pyarrow.parquet",
        "shapely",
        "pyogrio",
        "geopandas",
        "scipy.linalg",
        "sklearn.ensemble",
        "xgboost",
        "skl2onnx",
        "parcelcrop.core.learn.runtime",
    ),
    "torch": ("torch",),
    "dask": ("distributed",),
}


def _look_up_a_crs() -> None:
    import pyproj
    import rasterio.crs

    pyproj.CRS(rasterio.crs.CRS.from_epsg(2154).to_wkt()).equals(pyproj.CRS.from_epsg(2154))


def _run_the_pretrained_model() -> None:
    import numpy as np

    from .learn.model import load_model

    model = load_model(None)
    model.run(np.full((1, model.inputs.steps, len(model.inputs.variables)), 0.2, np.float32))


def main(arguments: Sequence[str]) -> int:
    """Test the part of the engine that `arguments` names, speaking the command's JSON lines."""
    modules = _IMPORTS[arguments[0]]
    for done, module in enumerate(modules):
        print(json.dumps({"type": "progress", "fraction": done / len(modules)}), flush=True)
        importlib.import_module(module)
    if arguments[0] == "engine":
        _look_up_a_crs()
        _run_the_pretrained_model()
    print(json.dumps({"type": "result", "outputs": {}}))
    return 0
