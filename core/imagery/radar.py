"""Sentinel-1 scenes of terrain-corrected backscatter: their orbit, and their unit."""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..terms.language import tr
from . import names
from .backscatter import is_linear
from .layers import Layer, LayerFinder
from .rasters import Band, OverviewReader, UnreadableRasterError
from .scene import Scene, Skipped
from .sensors import SENTINEL_1
from .variables import Variable, variable

_ORBITS = 175  # in the 12 days after which a satellite repeats its track
#: ESA's names hold the absolute orbit. This is the first one that followed relative orbit 1.
_FIRST_ORBIT = {"S1A": 73, "S1B": 27}
_PRODUCT = re.compile(r"(S1[AB])[_-].*?\d{8}T\d{6}[_-]\d{8}T\d{6}[_-](\d{6})", re.IGNORECASE)
_RELATIVE_ORBIT = re.compile(r"(?:^|[_ -])(?:R|T|ORBIT[_ -]?)(\d{1,3})(?=[_ .-]|$)", re.IGNORECASE)
_UNCALIBRATED = tr("its values are neither dB nor linear power: export calibrated backscatter")


def power(polarisation: str) -> Variable:
    """VV or VH as linear power. A scene that stores power holds it as a ready-made variable."""
    tree = ("^", 10.0, ("/", variable(polarisation), 10.0))
    return Variable(
        f"{polarisation}_POWER", (polarisation,), f"10 ^ ({polarisation} / 10)", None, tree
    )


def radar_scenes(layers: Sequence[Layer], finder: LayerFinder, *, calibrate: bool) -> list[Scene]:
    """The scenes of these VV and VH layers, by date. What is left out goes to `finder.skipped`."""
    parts, groups = defaultdict(list), defaultdict(list)
    for layer in layers:
        parts[layer.scene].append(layer)
    for key in sorted(parts):
        if isinstance(scene := _scene(parts[key], finder), Skipped):
            finder.skipped.append(scene)
        else:
            groups[names.naming_pattern(scene.name), scene.finest.dtype].append(scene)
    scenes = []
    for group in groups.values():
        linear = _stores_power(group) if calibrate else False
        if linear is None:
            finder.skipped += [Skipped(scene.name, _UNCALIBRATED, scene.date) for scene in group]
        else:
            scenes += [_with_unit(scene, linear) for scene in group]
    return sorted(scenes, key=lambda scene: (scene.date, scene.name))


def _scene(layers: Sequence[Layer], finder: LayerFinder) -> Scene | Skipped:
    date, _, stem = layers[0].scene
    name = stem if names.date_in(stem) else f"{date} {stem}".strip()
    bands = {}
    for layer in layers:
        if isinstance(layer.band, Skipped):
            return Skipped(name, f"{layer.band.name} {layer.band.reason}", date)
        # Exports write 0 outside the swath, whatever the unit.
        nodata = layer.band.nodata
        bands[layer.name] = replace(
            layer.band, nodata=0 if nodata is None or np.isnan(nodata) else nodata
        )
    path = next(iter(bands.values())).path
    if len(bands) < len(set(names.layers_in(posixpath.basename(path))) & set(SENTINEL_1.bands)):
        return Skipped(path, tr("it is a ratio of polarisations, which is computed from VV and VH"))
    stamps = [finder.inventory.stamp(band.path) for _, band in sorted(bands.items())]
    stamp = hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]
    return Scene(name, date, bands, stamp=stamp, layout=SENTINEL_1.name, orbit=_orbit(path))


def _orbit(path: str) -> int | None:
    """The relative orbit, if the name of the file or of its folder tells it."""
    for name in path.split("/")[:-3:-1]:
        if product := _PRODUCT.search(name):
            return (int(product[2]) - _FIRST_ORBIT[product[1].upper()]) % _ORBITS + 1
        if (stated := _RELATIVE_ORBIT.search(name)) and 0 < int(stated[1]) <= _ORBITS:
            return int(stated[1])
    return None


def _stores_power(scenes: Sequence[Scene]) -> bool | None:
    """As `is_linear`, for the first of these like-named scenes that has data."""
    for scene in scenes:
        if len(values := _sample(scene.finest)):
            return is_linear(values)
    return False


def _sample(band: Band) -> np.ndarray:
    grid = band.grid.overview()
    try:
        with OverviewReader() as reader:
            values = band.values(reader.read(band, grid, grid.window))
    except UnreadableRasterError:
        return np.zeros(0)  # Extraction reports the file.
    return values[np.isfinite(values) & (values != 0)]


def _with_unit(scene: Scene, linear: bool) -> Scene:
    if not linear:
        return replace(scene, reason="dB")
    bands = {power(name).name: band for name, band in scene.bands.items()}
    return replace(scene, bands=bands, reason=tr("linear power"))
