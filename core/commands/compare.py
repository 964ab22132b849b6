"""`compare`: score the gap-filling methods on hidden observations."""

import numpy as np

from ..feedback import Feedback
from ..files.outputs import write_table
from ..gaps.comparison import Comparison
from ..gaps.filling import Filling
from ..jobs.compare import Compare
from ..jobs.options import Layer, Result
from ..report.comparison import write_comparison
from ..report.provenance import Provenance
from ..series.grid import as_cube, calendar, days_of
from ..series.similarity import sample
from ..series.variables import with_variables
from ..terms.language import tr
from ._inputs import read_season


def run(job: Compare, feedback: Feedback) -> Result:
    series = read_season(job, feedback).observed()
    series = series.take(sample(np.diff(series.starts) > 0, job.sample, job.seed))
    series = with_variables(series, job.variables)
    days, variables = days_of(series), list(series.values)
    fillings = [
        Filling(m, job.stiffness, job.degree, job.neighbours, job.seed) for m in job.methods
    ]
    comparison = Comparison.of(
        as_cube(series, variables, days),
        days,
        variables,
        fillings,
        gaps=job.gaps,
        gap_days=job.gap_days,
        seed=job.seed,
        feedback=feedback,
    )
    scores = comparison.scores()
    for row in scores.itertuples():
        feedback.info(
            tr(
                "{variable}, {method}: MAE {mae:.4f}, RMSE {rmse:.4f}.",
                variable=row.variable,
                method=row.method,
                mae=row.mae,
                rmse=row.rmse,
            )
        )
    if not job.output:
        return {"OUTPUT": scores}
    if job.output.suffix.lower() == ".csv":
        write_table(scores, Layer(job.output))
    else:
        about = Provenance.of_series(job, series)
        write_comparison(comparison, series.ids, calendar(series, days), job.output, about)
    return {"OUTPUT": str(job.output), "BEST": scores["method"].iloc[0]}
