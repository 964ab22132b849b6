"""How to measure scenes for a model."""

from collections.abc import Sequence
from dataclasses import replace

from ..imagery.scene import Scene
from ..imagery.variables import variable
from ..jobs.extract import ExtractionSettings
from ..series.extraction import usual_variables
from .inputs import own_variables
from .model import Model


def extraction_for(
    model: Model, scenes: Sequence[Scene], given: ExtractionSettings
) -> ExtractionSettings:
    """The settings that measure the scenes as the model's training series was measured."""
    inputs, trained = model.inputs, model.inputs.extraction
    names = usual_variables(scenes)
    if not inputs.partial:
        names += (
            name for name in inputs.variables if variable(name) and name not in inputs.computed
        )
        names += (band for name in inputs.computed for band in inputs.definitions[name].bands)
    redefined = {each.name for each in own_variables(given.formula)}
    lacking = {each.name for each in own_variables(trained.formulas)} - redefined
    return replace(
        given,
        variables=tuple(dict.fromkeys(names)),
        formula="; ".join(filter(None, [trained.formulas if lacking else "", given.formula])),
        statistics=(inputs.statistic or "median",),
        buffer=trained.buffer if given.buffer is None else given.buffer,
        screen_haze=given.screen_haze and trained.screen_haze,
    )


def variables_for(model: Model) -> tuple[str, ...] | None:
    """The bands to download for a model; None for all the usual ones."""
    inputs = model.inputs
    if inputs.partial:
        return None
    read = [variable(name) for name in inputs.variables if name not in inputs.computed]
    read += [*inputs.definitions.values(), *own_variables(inputs.extraction.formulas)]
    return tuple(sorted({band for each in read if each for band in each.bands})) or None
