"""`train`: fit a classifier on labelled parcels."""

from ..feedback import Feedback
from ..files.outputs import deliver_layer
from ..jobs.options import Result
from ..jobs.train import Train
from ..learn.inputs import Inputs
from ..learn.model import load_model
from ..report.page import default_path
from ..report.provenance import Provenance
from ..report.training import write_training
from ..series.joining import read_parcels_of
from ..series.screening import UNMASKED_CLOUD
from ..series.season import in_season
from ..series.table import variable_of
from ..terms.season import DEFAULT_START
from ..train.fitting import NETWORKS, require_torch
from ..train.workflow import TrainingSettings, train_model
from ._inputs import read_job_series, season_of, with_labels


def run(job: Train, feedback: Feedback) -> Result:
    if job.method in NETWORKS:
        require_torch(job.method)
    encoder = load_model(job.model) if job.model else None
    season = season_of(job, feedback, encoder.inputs.season_start if encoder else DEFAULT_START)
    series, parcels = read_parcels_of(read_job_series(job, feedback), job.parcels, job.id_field)
    series = in_season(series, season, feedback)
    parcels, label_field = with_labels(job, parcels, feedback)
    inputs = Inputs(
        variables=tuple(variable_of(name)[0] for name in job.variables or ()),
        formulas=job.formula or "",
        season_start=season.start,
        screening=UNMASKED_CLOUD if job.screen_clouds else (),
    )
    settings = job.settings(TrainingSettings, label_field=label_field, inputs=inputs, model=encoder)
    training = train_model(series, parcels, settings, feedback.part(0, 0.95))

    model, confusion = training.fitted.model, training.confusion
    result: Result = {"OUTPUT": str(job.output) if job.output else model}
    if job.validation:
        result["VALIDATION"] = deliver_layer(training.validation, job.validation)
    if report := job.report or (job.output and default_path(job.output, "training")):
        name = job.output.name if job.output else job.method
        about = Provenance.of_series(job, series, model=name)
        write_training(training.fitted, training.examples, report, about)
        result["REPORT"] = str(report)
    if job.output:
        model.save(job.output)
    return result | {"ACCURACY": confusion.accuracy, "KAPPA": confusion.kappa}
