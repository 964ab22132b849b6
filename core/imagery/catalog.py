"""Finding the scenes in whatever the user points at."""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import rasterio
from rasterio.warp import transform_bounds

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..jobs.imagery import Imagery
from . import clouds, names
from .layers import FOOTPRINT, SCL_COLOURS, Finder, Layer
from .layouts import LOOSE, Product
from .radiometry import Draft, settle
from .rasters import Band, Grid
from .scene import MaskKind, Scene, Skipped
from .variables import variable

_MASKS = {names.SCL: MaskKind.SCL, names.CLM: MaskKind.CLM, SCL_COLOURS: MaskKind.SCL_COLOURS}
_L1C = (
    "it is Level-1C, with no atmospheric correction and no cloud mask: use Level-2A scenes, or "
    "set --allow-l1c"
)


@dataclass(frozen=True)
class Survey:
    """What was found. `scenes` is sorted by date, then with the preferred duplicate first."""

    scenes: list[Scene]
    doubtful: list[tuple[Scene, str]]  # the user must settle their scale or offset
    skipped: list[Skipped]


def find_scenes(imagery: Imagery, feedback: Feedback) -> list[Scene]:
    """The usable scenes, by date and then preference. Logs how each is read and what is not."""
    found = survey(imagery, feedback)
    if found.doubtful:
        scene, doubt = found.doubtful[0]
        others = f" and {len(found.doubtful) - 1} more" if len(found.doubtful) > 1 else ""
        raise ParcelCropError(f"The scene {scene.name}{others} cannot be read yet: {doubt}.")
    require_scenes(imagery, found)
    report(found, feedback)
    return found.scenes


def survey(imagery: Imagery, feedback: Feedback, *, calibrate: bool = True) -> Survey:
    """Find every scene and note what is wrong with it, without raising an error for that.

    Without `calibrate` no pixel is read, and the scenes are good only for their dates and grids.
    """
    if not imagery.is_given:
        raise ParcelCropError("No imagery was given: give --scenes, --rasters or --scene-list.")
    finder = Finder()
    # GDAL would list a folder for every file that it opens in it, to find side files.
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):
        bundles = _join(_bundles(_layers(imagery, finder), finder.skipped), finder.skipped)
        drafts = [_draft(bundle, finder, imagery) for bundle in bundles]
        feedback.progress(0.6)
        if calibrate:
            settle([draft for draft in drafts if not draft.problem], imagery)
    drafts.sort(key=lambda draft: (draft.scene.name, draft.scene.finest.path), reverse=True)
    drafts.sort(key=_preference)
    for warning, scenes in _by_reason([(d.scene.name, d.warning) for d in drafts if d.warning]):
        feedback.warn(f"In {scenes}, {warning}.")
    skipped = finder.skipped + [
        Skipped(d.scene.name, d.problem, d.scene.date) for d in drafts if d.problem
    ]
    feedback.progress(1)
    return Survey(
        [draft.scene for draft in drafts if not (draft.problem or draft.doubt)],
        [(draft.scene, draft.doubt) for draft in drafts if draft.doubt and not draft.problem],
        sorted(set(skipped)),
    )


def require_scenes(imagery: Imagery, found: Survey) -> None:
    """Refuse, with the commonest reason, where nothing can be used."""
    if found.scenes or found.doubtful:
        return
    where = imagery.folder or imagery.scene_list or "the rasters given"
    if not found.skipped:
        raise ParcelCropError(
            f"No Sentinel-2 scenes were found in {where}: choose the folder that holds the SAFE "
            "products or band files."
        )
    reasons = [skip.reason for skip in found.skipped]
    example = max(found.skipped[:1000], key=lambda skip: reasons.count(skip.reason))
    raise ParcelCropError(
        f"No usable Sentinel-2 scenes were found in {where}; {posixpath.basename(example.name)} "
        f"was skipped because {example.reason}."
    )


def report(found: Survey, feedback: Feedback) -> None:
    """Log each way of reading once, with the scenes that it applies to."""
    if scenes := found.scenes:
        dates = {scene.date for scene in scenes}
        feedback.info(f"Scenes: {len(scenes)} on {len(dates)} dates, {min(dates)} to {max(dates)}.")
    for decision, which in _by_reason(
        [(s.name, f"Offset {s.offset} ({s.reason})") for s in scenes]
    ):
        feedback.info(f"{decision}: {which}.")
    for doubt, which in _by_reason([(scene.name, doubt) for scene, doubt in found.doubtful]):
        feedback.warn(f"{which} cannot be read yet: {doubt}.")
    unmasked = [
        (s.name, "clouds are found from the pixels, which misses some" if clouds.visible_bands(s)
         else "the index is taken to be free of cloud already")
        for s in scenes
        if s.mask is None
    ]  # fmt: skip
    for consequence, which in _by_reason(unmasked):
        feedback.warn(f"No cloud mask came with {which}: {consequence}.")
    for reason, which in _by_reason(
        [(posixpath.basename(s.name), s.reason) for s in found.skipped]
    ):
        feedback.warn(f"Skipped {which}: {reason}.")


def _by_reason(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    grouped = defaultdict(list)
    for name, reason in pairs:
        grouped[reason].append(name)
    return [(reason, listing(which, 4)) for reason, which in grouped.items()]


def _layers(imagery: Imagery, finder: Finder) -> list[Layer]:
    listed = []
    if imagery.scene_list:
        from .scene_list import listed_layers

        listed = listed_layers(imagery.scene_list, finder)
    paths = finder.inventory.rasters(imagery.folder) if imagery.folder else []
    for path in imagery.rasters:
        if path.startswith("/vsi"):
            paths.append(path.replace("\\", "/"))
        else:
            paths += finder.inventory.rasters(Path(path)) or [Path(path).absolute().as_posix()]
    known = {layer.band.path for layer in listed if isinstance(layer.band, Band)}
    return listed + finder.layers(path for path in paths if path not in known)


@dataclass
class _Bundle:
    """The layers of one scene."""

    first: Layer
    layers: dict[str, Band]

    @property
    def product(self) -> Product:
        return self.first.product

    @property
    def data(self) -> dict[str, Band]:
        return {n: band for n, band in self.layers.items() if n not in (*_MASKS, FOOTPRINT)}

    @property
    def grid(self) -> Grid:
        return next(iter(self.layers.values())).grid

    @property
    def name(self) -> str:
        date, folder, stem = self.first.scene
        if self.product.name:
            return self.product.name
        parts = (stem, f"{posixpath.basename(folder)} {stem}".strip())
        return next(filter(names.date_in, parts), f"{date} {stem}".strip())


def _bundles(layers: list[Layer], skipped: list[Skipped]) -> list[_Bundle]:
    """Files of one folder whose names differ only by the band. One damaged file drops them all."""
    grouped = defaultdict(list)
    for layer in layers:
        grouped[layer.scene].append(layer)
    bundles = []
    for key in sorted(grouped):
        bundle = _Bundle(grouped[key][0], {})
        for layer in grouped[key]:
            if isinstance(layer.band, Skipped):
                skipped.append(
                    Skipped(bundle.name, f"{layer.band.name} {layer.band.reason}", key[0])
                )
                break
            bundle.layers.setdefault(layer.name, layer.band)
        else:
            bundles.append(bundle)
    return bundles


def _join(bundles: list[_Bundle], skipped: list[Skipped]) -> list[_Bundle]:
    """Complete each scene with the bands and mask of its date and place that lie elsewhere."""
    by_date = defaultdict(list)
    for bundle in bundles:
        by_date[bundle.first.scene[0]].append(bundle)
    joined = []
    for alike in by_date.values():
        scenes: list[_Bundle] = []
        for bundle in sorted(
            alike, key=lambda b: (not b.data, not b.data.keys() & set(names.BANDS))
        ):
            hosts = [scene for scene in scenes if _same_view(scene, bundle)]
            hosts.sort(
                key=lambda scene: (-_overlap(scene.grid, bundle.grid), -_kinship(scene, bundle))
            )
            if not bundle.data:
                for host in hosts:
                    host.layers = bundle.layers | host.layers
                if not hosts:
                    skipped.append(Skipped(bundle.name, "it is a cloud mask without any band"))
            elif any(_derivable(bundle, host) for host in hosts):
                skipped.append(Skipped(bundle.name, "the bands behind this index are there too"))
            elif rest := next((h for h in hosts if _completes(bundle, h)), None):
                rest.layers = bundle.layers | rest.layers
            else:
                scenes.append(bundle)
        joined += scenes
    return joined


def _same_view(one: _Bundle, other: _Bundle) -> bool:
    tiles = {one.product.tile, other.product.tile} - {""}
    return len(tiles) < 2 and _overlap(one.grid, other.grid) > 0.4


def _completes(bundle: _Bundle, host: _Bundle) -> bool:
    ours, theirs = bundle.product, host.product
    return (
        not bundle.data.keys() & host.data.keys()
        and (ours.name, ours.offset, ours.quantum, ours.l1c)
        == (theirs.name, theirs.offset, theirs.quantum, theirs.l1c)
        and _overlap(bundle.grid, host.grid, max) > 0.4
    )


def _derivable(bundle: _Bundle, host: _Bundle) -> bool:
    bands = host.data.keys() & set(names.BANDS)
    return all(
        name not in names.BANDS and (index := variable(name)) and index.needs(bands)
        for name in bundle.data
    )


def _kinship(one: _Bundle, other: _Bundle) -> int:
    return len(posixpath.commonprefix(["/".join(b.first.scene[1:]) for b in (one, other)]))


def _overlap(one: Grid, other: Grid, of: Callable[..., float] = min) -> float:
    """The shared area, as a share of the smaller extent or the larger."""
    a, b = one.bounds, other.bounds
    if one.crs != other.crs:
        b = transform_bounds(other.crs, one.crs, *b)
    width, height = (max(0, min(a[n + 2], b[n + 2]) - max(a[n], b[n])) for n in (0, 1))
    return width * height / of((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))


def _draft(bundle: _Bundle, finder: Finder, imagery: Imagery) -> Draft:
    bands = bundle.data
    product = replace(bundle.product, l1c=bundle.product.l1c or "B10" in bands)
    mask = next((name for name in _MASKS if name in bundle.layers), names.SCL)
    stamps = [finder.inventory.stamp(band.path) for _, band in sorted(bundle.layers.items())]
    is_index = not bands.keys() & set(names.BANDS)
    scene = Scene(
        bundle.name,
        bundle.first.scene[0],
        bands,
        bundle.layers.get(mask),
        _MASKS[mask],
        bundle.layers.get(FOOTPRINT),
        hashlib.sha256(repr(stamps).encode()).hexdigest()[:16],
        product.l1c,
        product.tile,
        "index rasters" if is_index and product.layout == LOOSE else product.layout,
    )
    draft = Draft(scene, product)
    if product.l1c and not imagery.allow_l1c:
        draft.problem = _L1C
    elif not (scene.mask or is_index or clouds.visible_bands(scene)):
        draft.problem = (
            "it has no cloud mask, nor a visible band to find clouds in: add its SCL file"
        )
    return draft


def _preference(draft: Draft) -> tuple[object, ...]:
    """Masked before unmasked, fuller before poorer, then the later processing."""
    scene, product = draft.scene, draft.product
    useful = scene.bands.keys() - {"B01", "B09", "B10"}
    return scene.date, product.l1c, scene.mask is None, -len(useful), -(product.baseline or 0)
