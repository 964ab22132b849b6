"""`impute`: fill the gaps of a series table."""

import numpy as np

from ..feedback import Feedback
from ..files.outputs import deliver_table
from ..files.writers import with_progress
from ..gaps.filling import Filling
from ..gaps.imputation import impute
from ..jobs.impute import Impute
from ..jobs.options import Result
from ..terms.language import tr
from ._inputs import read_season


def run(job: Impute, feedback: Feedback) -> Result:
    filling = Filling(job.method, job.stiffness, job.degree, job.neighbours, job.seed)
    series = impute(
        read_season(job, feedback),
        filling,
        step=job.step,
        steps_only=job.steps_only,
        smooth=job.smooth,
        feedback=feedback.part(0.1, 0.8),
    )
    added = np.count_nonzero(np.asarray(series.filled))
    feedback.info(
        tr("{added:,} of the {total:,} rows are filled.", added=added, total=len(series.date))
    )
    if empty := np.count_nonzero(np.diff(series.starts) == 0):
        feedback.warn(
            tr("{empty:,} parcels were never seen in this season, and stay empty.", empty=empty)
        )
    rows = with_progress(series.batches(), len(series.date), feedback.part(0.8, 1))
    return {"OUTPUT": deliver_table(rows, job.output)}
