"""Write a simulated season."""

from pathlib import Path

import numpy as np
import pyogrio
import pyogrio.raw
import rasterio
import shapely
from affine import Affine

from ..errors import ParcelCropError
from ..feedback import Feedback
from ..files.paths import scratch_beside
from ..imagery import simulation
from ..imagery.geotiffs import check_written
from ..jobs.options import Result
from ..jobs.sample import Sample

SEED = 7
PREFIX = "SIMULATED_"
_FIELDS = ["parcel_id", "declared", "claimed"]
_FINE = ("B02", "B03", "B04", "B08")


def run(job: Sample, feedback: Feedback) -> Result:
    scenes, parcels = job.output / "scenes", job.output / "parcels.gpkg"
    _refuse_to_overwrite(scenes, parcels)
    random = np.random.default_rng(SEED)
    shapes, crops = simulation.landscape(random)
    with scratch_beside(scenes) as folder, rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
        for date, reflectance, classes in simulation.season(shapes, crops, random):
            numbers = np.clip(reflectance * 10_000, 1, None).astype(np.uint16)
            stem = f"{PREFIX}{date:%Y%m%d}"
            fine = np.isin(simulation.BANDS, _FINE)
            coarse = sum(numbers[~fine, r::2, c::2] // 4 for r in (0, 1) for c in (0, 1))
            names = np.array(simulation.BANDS)
            _write(folder / f"{stem}_10m.tif", numbers[fine], names[fine].tolist())
            _write(folder / f"{stem}_20m.tif", np.asarray(coarse), names[~fine].tolist())
            _write(folder / f"{stem}_SCL_20m.tif", classes[None, ::2, ::2], ["SCL"])
        feedback.progress(0.9)
        pyogrio.raw.write(
            folder / parcels.name,
            shapely.to_wkb(shapes),
            [
                np.arange(1, len(crops) + 1),
                np.array(crops, object),
                np.array(simulation.claims(crops), object),
            ],
            _FIELDS,
            layer="parcels",
            geometry_type="Polygon",
            crs=simulation.CRS,
            layer_metadata={"simulated": "yes"},
        )
        (folder / parcels.name).replace(parcels)
        scenes.mkdir(exist_ok=True)
        for file in sorted(folder.iterdir()):
            file.replace(scenes / file.name)
    feedback.info(f"Simulated {len(crops)} parcels for the harvest of {simulation.YEAR}.")
    return {"OUTPUT": str(job.output), "SCENES": str(scenes), "PARCELS": str(parcels)}


def _refuse_to_overwrite(scenes: Path, parcels: Path) -> None:
    """An earlier sample may be replaced, but never the user's own scenes or parcels."""
    foreign = [path for path in scenes.glob("[!.]*") if not path.name.startswith(PREFIX)]
    if parcels.exists() and not _is_sample(parcels):
        foreign.append(parcels)
    if foreign:
        raise ParcelCropError(
            f"{foreign[0]} is not part of a sample: give --output an empty folder."
        )


def _is_sample(parcels: Path) -> bool:
    try:
        if len(pyogrio.list_layers(parcels)) != 1:
            return False
        layer = pyogrio.read_info(parcels)
    except RuntimeError:
        return False
    return "simulated" in (layer["layer_metadata"] or {}) and list(layer["fields"]) == _FIELDS


def _write(path: Path, numbers: np.ndarray, names: list[str]) -> None:
    count, height, width = numbers.shape
    transform = simulation.TRANSFORM @ Affine.scale(simulation.WIDTH / width)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, simulation.CRS, transform, numbers.dtype, 0,
        interleave="band", photometric="minisblack",
    ) as file:  # fmt: skip
        file.descriptions = names
        file.write(numbers)
    check_written(path)
