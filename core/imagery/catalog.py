"""Finding the scenes in whatever the user points at."""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import rasterio
from rasterio.warp import transform_bounds

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..jobs.imagery import Imagery
from ..terms.language import tr
from . import clouds, names
from .layers import FOOTPRINT, Layer, LayerFinder, listed_layers
from .layouts import LOOSE, Product
from .radar import radar_scenes
from .radiometry import Candidate, settle
from .rasters import Band, Grid, file_of
from .scene import MaskKind, Scene, Skipped
from .sensors import SENTINEL_2, is_radar
from .variables import variable

_L1C = tr(
    "it is Level-1C, with no atmospheric correction and no cloud mask: use Level-2A scenes, or "
    "set --allow-l1c"
)

T = TypeVar("T")


@dataclass(frozen=True)
class Survey:
    """What was found. `scenes` is sorted by date, then with the preferred duplicate first."""

    scenes: list[Scene]
    unsettled: list[tuple[Scene, str]]  # the user must settle their scale or offset
    skipped: list[Skipped]
    radar: list[Scene]


def find_scenes(imagery: Imagery, feedback: Feedback, *, radar: bool = False) -> list[Scene]:
    """The usable scenes, by date and then preference. Logs how each is read and what is not.

    With `radar`, any scenes of Sentinel-1 follow those of Sentinel-2.
    """
    found = survey(imagery, feedback)
    if not radar:
        unused = tr("it is radar, which this algorithm does not read")
        skipped = [Skipped(scene.name, unused) for scene in found.radar if not found.scenes]
        found = replace(found, radar=[], skipped=found.skipped + skipped)
    if found.unsettled:
        which = listing((scene.name for scene, _ in found.unsettled), 1)
        raise ParcelCropError("scenes_unsettled", scenes=which, doubt=found.unsettled[0][1])
    require_scenes(imagery, found)
    log_survey(found, feedback)
    return found.scenes + found.radar


def survey(imagery: Imagery, feedback: Feedback, *, calibrate: bool = True) -> Survey:
    """Find every scene and note what is wrong with it, without raising an error for that.

    Without `calibrate` no pixel is read, and the scenes are good only for their dates and grids.
    """
    if not imagery.is_given:
        raise ParcelCropError("no_imagery_given")
    finder = LayerFinder(imagery.band_names)
    # GDAL would list a folder for every file that it opens in it, to find side files.
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE"):
        layers = _find_layers(imagery, finder)
        optical = [layer for layer in layers if not is_radar(layer.name)]
        radar = radar_scenes([x for x in layers if is_radar(x.name)], finder, calibrate=calibrate)
        parts = _merge_parts(_group_by_scene(optical, finder.skipped), finder.skipped)
        candidates = [_candidate(part, finder, imagery) for part in parts]
        feedback.progress(0.6)
        if calibrate:
            settle([candidate for candidate in candidates if not candidate.problem], imagery)
    candidates.sort(
        key=lambda candidate: (candidate.scene.name, candidate.scene.finest.path), reverse=True
    )
    candidates.sort(key=_preference)
    for warning, scenes in _group_by_finding(
        [(c.scene.name, c.warning) for c in candidates if c.warning]
    ):
        feedback.warn(tr("In {scenes}, {warning}.", scenes=scenes, warning=warning))
    skipped = finder.skipped + [
        Skipped(c.scene.name, c.problem, c.scene.date) for c in candidates if c.problem
    ]
    feedback.progress(1)
    return Survey(
        [candidate.scene for candidate in candidates if not (candidate.problem or candidate.doubt)],
        [
            (candidate.scene, candidate.doubt)
            for candidate in candidates
            if candidate.doubt and not candidate.problem
        ],
        sorted(set(skipped)),
        radar,
    )


def require_scenes(imagery: Imagery, found: Survey) -> None:
    """Refuse, with the commonest reason, where nothing can be used."""
    if found.scenes or found.unsettled or found.radar:
        return
    where = imagery.folder or imagery.scene_list or tr("the rasters given")
    if not found.skipped:
        raise ParcelCropError("no_scenes", where=where)
    reasons = [skip.reason for skip in found.skipped]
    example = max(found.skipped[:1000], key=lambda skip: reasons.count(skip.reason))
    raise ParcelCropError(
        "no_usable_scenes",
        where=where,
        file=posixpath.basename(example.name),
        reason=example.reason,
    )


def log_survey(found: Survey, feedback: Feedback) -> None:
    """Log how the scenes will be read, and what is left out."""
    if dates := {scene.date for scene in found.scenes}:
        feedback.info(
            tr(
                "Found {scenes} scenes on {dates} dates, from {first} to {last}.",
                scenes=len(found.scenes),
                dates=len(dates),
                first=min(dates),
                last=max(dates),
            )
        )
    for unit, which in _group_by_finding((scene.name, scene.reason) for scene in found.radar):
        feedback.info(tr("Found radar scenes in {unit}: {which}.", unit=unit, which=which))
    for (offset, reason), which in _group_by_finding(
        (s.name, (s.offset, s.reason)) for s in found.scenes
    ):
        finding = (
            tr("Reflectance offset of {offset}", offset=offset)
            if offset
            else tr("No reflectance offset")
        )
        feedback.info(
            tr("{finding} in {which}: {reason}.", finding=finding, which=which, reason=reason)
        )
    for doubt, which in _group_by_finding((scene.name, doubt) for scene, doubt in found.unsettled):
        feedback.warn(tr("{which} cannot be read yet: {doubt}.", which=which, doubt=doubt))
    unmasked = ((s.name, bool(clouds.visible_bands(s))) for s in found.scenes if s.mask is None)
    for has_bands, which in _group_by_finding(unmasked):
        consequence = (
            tr("Clouds are found from the pixels instead, which misses some.")
            if has_bands
            else tr("The index is assumed to be free of cloud already.")
        )
        feedback.warn(
            tr(
                "No cloud mask came with {which}. {consequence}",
                which=which,
                consequence=consequence,
            )
        )
    if coarse := [s.name for s in found.scenes if s.mask_kind is MaskKind.QA60]:
        feedback.warn(
            tr(
                "The only cloud mask of {names} is QA60, which misses shadows and thin cloud. "
                "Export SCL too if you can.",
                names=listing(coarse, 4),
            )
        )
    for reason, which in _group_by_finding(
        (posixpath.basename(s.name), s.reason) for s in found.skipped
    ):
        feedback.warn(tr("Skipped {which}: {reason}.", which=which, reason=reason))


def _group_by_finding(pairs: Iterable[tuple[str, T]]) -> list[tuple[T, str]]:
    """Each distinct finding with a short list of the names that it applies to."""
    names_of = defaultdict(list)
    for name, finding in pairs:
        names_of[finding].append(name)
    return [(finding, listing(which, 4)) for finding, which in names_of.items()]


def _find_layers(imagery: Imagery, finder: LayerFinder) -> list[Layer]:
    listed = listed_layers(imagery.scene_list, finder) if imagery.scene_list else []
    paths = finder.inventory.rasters(imagery.folder) if imagery.folder else []
    for path in map(file_of, imagery.rasters):
        if path.startswith("/vsi"):
            paths.append(path.replace("\\", "/"))
        else:
            paths += finder.inventory.rasters(Path(path)) or [Path(path).absolute().as_posix()]
    known = {layer.band.path for layer in listed if isinstance(layer.band, Band)}
    return listed + finder.layers(path for path in paths if path not in known)


@dataclass
class _SceneFiles:
    """The layers of one scene."""

    first: Layer
    layers: dict[str, Band]

    @property
    def product(self) -> Product:
        return self.first.product

    @property
    def data(self) -> dict[str, Band]:
        return {n: band for n, band in self.layers.items() if n not in (*MaskKind, FOOTPRINT)}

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


def _group_by_scene(layers: list[Layer], skipped: list[Skipped]) -> list[_SceneFiles]:
    """Files of one folder whose names differ only by the band. One damaged file drops them all."""
    grouped = defaultdict(list)
    for layer in layers:
        grouped[layer.scene].append(layer)
    parts = []
    for key in sorted(grouped):
        part = _SceneFiles(grouped[key][0], {})
        for layer in grouped[key]:
            if isinstance(layer.band, Skipped):
                skipped.append(Skipped(part.name, f"{layer.band.name} {layer.band.reason}", key[0]))
                break
            part.layers.setdefault(layer.name, layer.band)
        else:
            parts.append(part)
    return parts


def _merge_parts(parts: list[_SceneFiles], skipped: list[Skipped]) -> list[_SceneFiles]:
    """Complete each scene with the bands and mask of its date and place that lie elsewhere."""
    by_date = defaultdict(list)
    for part in parts:
        by_date[part.first.scene[0]].append(part)
    joined = []
    for same_day in by_date.values():
        scenes: list[_SceneFiles] = []
        for part in sorted(
            same_day, key=lambda b: (not b.data, not b.data.keys() & set(SENTINEL_2.bands))
        ):
            matches = [scene for scene in scenes if _same_place(scene, part)]
            matches.sort(
                key=lambda scene: (
                    -_overlap(scene.grid, part.grid),
                    -_common_path_length(scene, part),
                )
            )
            if not part.data or any(_is_computable_from(part, match) for match in matches):
                masks = {n: band for n, band in part.layers.items() if n not in part.data}
                for match in matches:
                    match.layers = masks | match.layers
                if part.data:
                    skipped.append(
                        Skipped(
                            part.name,
                            tr("the index is computed from the bands of that date instead"),
                        )
                    )
                elif not matches:
                    skipped.append(Skipped(part.name, tr("it is a cloud mask without any band")))
            elif rest := next((h for h in matches if _can_complete(part, h)), None):
                rest.layers = part.layers | rest.layers
            else:
                scenes.append(part)
        joined += scenes
    return joined


def _same_place(one: _SceneFiles, other: _SceneFiles) -> bool:
    tiles = {one.product.tile, other.product.tile} - {""}
    return len(tiles) < 2 and _overlap(one.grid, other.grid) > 0.4


def _can_complete(part: _SceneFiles, match: _SceneFiles) -> bool:
    """Whether `part` holds other bands of the same product as `match`."""
    ours, theirs = part.product, match.product
    return (
        not part.data.keys() & match.data.keys()
        and (ours.name, ours.offset, ours.divisor, ours.l1c)
        == (theirs.name, theirs.offset, theirs.divisor, theirs.l1c)
        and _overlap(part.grid, match.grid, max) > 0.4
    )


def _is_computable_from(part: _SceneFiles, match: _SceneFiles) -> bool:
    """Whether `part` holds only indices, for which `match` has the bands."""
    bands = match.data.keys() & set(SENTINEL_2.bands)
    return all(
        name not in SENTINEL_2.bands and (index := variable(name)) and index.needs(bands)
        for name in part.data
    )


def _common_path_length(one: _SceneFiles, other: _SceneFiles) -> int:
    return len(posixpath.commonprefix(["/".join(b.first.scene[1:]) for b in (one, other)]))


def _overlap(one: Grid, other: Grid, of: Callable[..., float] = min) -> float:
    """The shared area, as a share of the smaller extent or the larger."""
    a, b = one.bounds, other.bounds
    if one.crs != other.crs:
        b = transform_bounds(other.crs, one.crs, *b)
    width, height = (max(0, min(a[n + 2], b[n + 2]) - max(a[n], b[n])) for n in (0, 1))
    return width * height / of((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b))


def _candidate(part: _SceneFiles, finder: LayerFinder, imagery: Imagery) -> Candidate:
    bands = part.data
    has_cirrus_band = "B10" in bands and not part.product.keeps_b10
    product = replace(part.product, l1c=part.product.l1c or has_cirrus_band)
    mask = next((kind for kind in MaskKind if kind in part.layers), MaskKind.SCL)
    stamps = [finder.inventory.stamp(band.path) for _, band in sorted(part.layers.items())]
    is_index = not bands.keys() & set(SENTINEL_2.bands)
    scene = Scene(
        part.name,
        part.first.scene[0],
        bands,
        part.layers.get(mask),
        mask,
        part.layers.get(FOOTPRINT),
        hashlib.sha256(repr(stamps).encode()).hexdigest()[:16],
        product.l1c,
        product.tile,
        "index rasters" if is_index and product.layout == LOOSE else product.layout,
    )
    candidate = Candidate(scene, product)
    if product.l1c and not imagery.allow_l1c:
        candidate.problem = _L1C
    elif not (scene.mask or is_index or clouds.visible_bands(scene)):
        candidate.problem = tr(
            "it has no cloud mask, nor a visible band to find clouds in: add its SCL file"
        )
    return candidate


def _preference(candidate: Candidate) -> tuple[object, ...]:
    """Prefer Level-2A, then a scene with a mask, then more bands, then the later processing."""
    scene, product = candidate.scene, candidate.product
    useful = scene.bands.keys() - {"B01", "B09", "B10"}
    return scene.date, product.l1c, scene.mask is None, -len(useful), -(product.baseline or 0)
