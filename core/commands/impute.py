import numpy as np

from ..feedback import Feedback
from ..gaps.imputation import impute
from ..jobs.impute import Impute
from ..jobs.options import Result
from ..series.reading import read_season
from ..series.table import write_series


def run(job: Impute, feedback: Feedback) -> Result:
    series = impute(read_season(job, feedback), job, feedback.part(0.1, 0.8))
    added = np.count_nonzero(np.asarray(series.filled))
    feedback.info(f"{added:,} of the {len(series.date):,} rows are filled.")
    if empty := np.count_nonzero(np.diff(series.starts) == 0):
        feedback.warn(f"{empty:,} parcels were never seen in this season, and stay empty.")
    return {"OUTPUT": write_series(series, job.output)}
