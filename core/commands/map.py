"""`map`: `register`, then `classify` with scenes from a service."""

from ..feedback import Feedback
from ..jobs.classify import Classify
from ..jobs.map import Map
from ..jobs.options import Result
from ..learn.model import load_model
from .classify import classify
from .register import fetch


def run(job: Map, feedback: Feedback) -> Result:
    model = load_model(job.model)
    declared = fetch(job, feedback.part(0, 0.1))
    parcels = declared.parcels()
    shared = {o.name for o in Classify.options()} & {o.name for o in Map.options()}
    as_classify = Classify(parcels=parcels.source, **{name: getattr(job, name) for name in shared})
    result = classify(
        as_classify,
        model,
        parcels,
        declared.label_field,
        feedback.part(0.1, 1),
        declared.layer.metadata,
    )
    return result | {"YEAR": declared.year}
