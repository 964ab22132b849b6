"""From a series, cut to its season, to the array that a model reads.

Every step looks at one parcel at a time, so a parcel's array does not depend on the others.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from ..errors import ParcelCropError, listing
from ..feedback import Feedback
from ..imagery.sensors import is_radar
from ..imagery.variables import Variable, parse_variables, variable
from ..series.atmosphere import at_surface
from ..series.coverage import deciding_columns
from ..series.grid import STEP, TimeGrid
from ..series.radar import optical_rows, with_level_radar
from ..series.screening import UNMASKED_CLOUD, skipped
from ..series.table import ExtractionRecord, Series, variable_of
from ..terms.indices import INDICES
from ..terms.language import tr
from ..terms.season import DEFAULT_START
from .completion import Completion

#: The indices of the form (first - second) / (first + second), with their two bands.
NORMALISED_DIFFERENCES = {
    name: match.groups()
    for name, (formula, _) in INDICES.items()
    if (match := re.fullmatch(r"\((\w+) - (\w+)\) / \(\1 \+ \2\)", formula))
}
REACH = 2  # periods on each side of an observation that a straight line can stand for
CHUNK = 2048  # parcels at a time, so that their rows stay in the processor's cache


@dataclass(frozen=True, kw_only=True)
class Inputs(TimeGrid):
    """What a model reads, and how that was prepared when the model was trained."""

    variables: tuple[str, ...]
    #: The model takes NaN for a variable that the table lacks, and for the periods before a
    #: parcel's first observation and after its last. Otherwise it needs every variable.
    partial: bool = False
    season_start: str = DEFAULT_START
    #: "median" or "mean" over each parcel's pixels; None if the training table did not say.
    statistic: str | None = None
    extraction: ExtractionRecord = ExtractionRecord()
    #: The variables that were computed from the table's bands, and formulas for the user's own.
    computed: tuple[str, ...] = ()
    formulas: str = ""
    #: The flags of the observations that the model does not see.
    screening: tuple[str, ...] = UNMASKED_CLOUD
    #: VV and VH are brought to dB and to one orbit, and their dates count as observations.
    radar: bool = False
    #: With both sensors: how to fill the periods that only one of them saw.
    completion: Completion | None = None

    def covering(self, series: Series) -> "Inputs":
        """These inputs on the periods that span the observations of `series`."""
        day = series.observed().day
        start = int(day.min()) // STEP * STEP
        steps = (int(day.max()) - start) // STEP + 1
        return replace(self, start=start, steps=steps, step=STEP, completion=None)

    @cached_property
    def definitions(self) -> dict[str, Variable]:
        """How to compute each of the variables that is an index or a formula."""
        own = {each.name: each for each in own_variables(self.extraction.formulas, self.formulas)}
        known = {name: own.get(name) or variable(name) for name in self.variables}
        return {name: each for name, each in known.items() if each and each.tree is not None}


@dataclass(frozen=True)
class Gridded:
    """Parcels on a model's grid."""

    values: np.ndarray  # float32[parcels, steps, variables], all NaN for a parcel never seen clear
    clear: np.ndarray  # int[parcels, steps], the cloud-free observations in each period
    skipped: int  # how many observations the screening hid
    unseen: np.ndarray  # int[parcels], the values that one sensor missed while the other saw


def to_grid(series: Series, inputs: Inputs) -> Gridded:
    """Put every parcel on the grid. Filled and flagged rows are skipped, and gaps are bridged."""
    gridder = Gridder(series, inputs)
    parts = [gridder(parcels) for parcels in gridder.chunks()]
    return Gridded(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.clear for part in parts]),
        sum(part.skipped for part in parts),
        np.concatenate([part.unseen for part in parts]),
    )


class Gridder:
    """Puts one series on the grid, some parcels at a time. Several threads may call it at once."""

    def __init__(self, series: Series, inputs: Inputs) -> None:
        series, self._inputs, self._count = series.observed(), inputs, len(series)
        source_columns(series, inputs)  # One error names all that is missing.
        radar = np.array([inputs.radar and is_radar(name) for name in inputs.variables])
        self._sensors = []
        for chosen in filter(np.any, (~radar, radar)):
            own = replace(inputs, variables=tuple(compress(inputs.variables, chosen)))
            if chosen is radar:
                rows = with_level_radar(series)
            else:
                rows = series if any(map(is_radar, own.variables)) else optical_rows(series)
            self._sensors.append((chosen, _SensorGridder(rows, own)))

    def chunks(self) -> Iterator[slice]:
        for first in range(0, max(self._count, 1), CHUNK):
            yield slice(first, min(first + CHUNK, self._count))

    def __call__(self, parcels: slice) -> Gridded:
        grids = [gridder(parcels) for _, gridder in self._sensors]
        if len(grids) == 1:
            return grids[0]
        optical, radar = grids
        values = np.empty((*optical.clear.shape, len(self._inputs.variables)), np.float32)
        unseen = np.empty(values.shape, bool)
        steps = np.arange(self._inputs.steps)
        near = [(grid.clear > 0) @ (np.abs(steps[:, None] - steps) <= REACH) for grid in grids]
        for (chosen, _), grid, own, other in zip(
            self._sensors, grids, near, near[::-1], strict=True
        ):
            values[..., chosen], unseen[..., chosen] = grid.values, (other & ~own)[..., None]
        clear = optical.clear + radar.clear
        unseen |= np.isnan(values) & clear.any(axis=1)[:, None, None]
        if self._inputs.completion and len(rows := np.flatnonzero(unseen.any(axis=(1, 2)))):
            values[rows] = self._inputs.completion(values[rows], unseen[rows])
        return Gridded(values, clear, optical.skipped, unseen.sum(axis=(1, 2)))


class _SensorGridder:
    """The part of `Gridder` for the variables of one sensor."""

    def __init__(self, series: Series, inputs: Inputs) -> None:
        self._inputs = inputs
        self._parcel, self._day = series.parcel, series.day
        self._columns = {v: series.values[c] for v, c in source_columns(series, inputs).items()}
        self._deciding = np.isin(inputs.variables, deciding_columns(inputs.variables))

    def __call__(self, parcels: slice) -> Gridded:
        inputs, count = self._inputs, parcels.stop - parcels.start
        limits = np.array([parcels.start, parcels.stop], self._parcel.dtype)
        rows = slice(*np.searchsorted(self._parcel, limits))
        parcel = (self._parcel[rows] - parcels.start).astype(np.intp)
        day = self._day[rows].astype(np.intp)
        columns = at_surface(parcel, {name: column[rows] for name, column in self._columns.items()})
        hidden = skipped(parcel, day, columns, inputs.screening)

        table = np.full((len(inputs.variables), len(day)), np.nan, np.float32)
        for row, name in zip(table, inputs.variables, strict=True):
            known = inputs.definitions.get(name)
            from_bands = name not in columns or name in (*NORMALISED_DIFFERENCES, *inputs.computed)
            if known and from_bands and columns.keys() >= set(known.bands):
                row[:] = known.compute({band: columns[band] for band in known.bands})
            if name in columns:
                np.copyto(row, columns[name], where=np.isnan(row))
        usable = np.isfinite(table) & ~hidden

        # Variables that were observed on the same rows, usually all, are resampled together.
        alike: dict[bytes, list[int]] = {}
        for number, mask in enumerate(usable):
            alike.setdefault(mask.tobytes(), []).append(number)
        values = np.empty((count, inputs.steps, len(table)), np.float32)
        for numbers in alike.values():
            mask = usable[numbers[0]]
            which = slice(None) if len(alike) == 1 else numbers
            values[..., which] = inputs.resample(
                parcel[mask], day[mask], table[which].T[mask], count, hold_ends=not inputs.partial
            )
        seen = usable[self._deciding].any(axis=0)
        clear = inputs.count(parcel[seen], day[seen], count)
        return Gridded(values, clear, int(hidden.sum()), np.zeros(count, int))


def source_columns(series: Series, inputs: Inputs) -> dict[str, str]:
    """The column of `series` for each variable that the model's are read or computed from."""
    held = series.central_columns(inputs.statistic)
    if inputs.partial and "B08" not in held and "B8A" in held:
        held["B08"] = held["B8A"]
    sources, missing = {}, []
    for name in inputs.variables:
        found = [name] if name in held else []
        bands = set(inputs.definitions[name].bands) if name in inputs.definitions else {name}
        if bands <= held.keys() and (not found or name in inputs.computed):
            found += bands
        sources.update({each: held[each] for each in found})
        if not found:
            missing.append("NDVI (or B04 and B08)" if name == "NDVI" else name)
    if inputs.partial and sources:
        missing = [name for name in missing if name.startswith("NDVI")]
    if missing:
        raise ParcelCropError(
            "model_needs_variables",
            missing=", ".join(missing),
            variables=listing(series.variables, 20),
        )
    return sources


def check_preparation(series: Series, inputs: Inputs, feedback: Feedback) -> None:
    """Compare how a series was made with how the model's training series was."""
    used = source_columns(series, inputs)
    for own in own_variables(series.extraction.formulas):
        trained = inputs.definitions.get(own.name)
        if own.name in used and trained and trained.tree != own.tree:
            raise ParcelCropError(
                "formula_differs", name=own.name, trained=trained.formula, given=own.formula
            )
    statistic = statistic_of(list(used.values()))
    if inputs.statistic and statistic and statistic != inputs.statistic:
        feedback.warn(
            tr(
                "The model was trained on each parcel's {statistic}, and the series holds its "
                "{found}. For the best result, extract it with --statistics {statistic}.",
                statistic=inputs.statistic,
                found=statistic,
            )
        )
    if inputs.statistic and statistic and series.extraction.buffer != inputs.extraction.buffer:
        feedback.warn(
            tr(
                "The model was trained with an inner buffer of {buffer:g} m, and the series has "
                "{found:g} m. For the best result, use the same --buffer.",
                buffer=inputs.extraction.buffer,
                found=series.extraction.buffer,
            )
        )


def own_variables(*formulas: str | None) -> list[Variable]:
    """The variables that a user's formulas define; none for empty text."""
    text = "; ".join(filter(None, formulas))
    return parse_variables([], text) if text else []


def statistic_of(columns: Sequence[str]) -> str | None:
    """The statistic that most of these columns hold."""
    return Counter(variable_of(column)[1] for column in columns).most_common(1)[0][0]
