"""`register`: fetch the official parcels of an area."""

from ..crops.declarations import Declarations, declarations
from ..feedback import Feedback
from ..files.areas import read_area
from ..files.outputs import deliver_layer
from ..jobs.options import Result
from ..jobs.register import Register, RegisterOptions
from ..remote.registers import fetch_parcels


def run(job: Register, feedback: Feedback) -> Result:
    found = fetch(job, feedback.part(0, 0.9))
    return {"OUTPUT": deliver_layer(found.layer, job.output), "YEAR": found.year}


def fetch(job: RegisterOptions, feedback: Feedback) -> Declarations:
    """The parcels of a job's area, with the crops that were declared for its season."""
    area = read_area(job.place)
    official = fetch_parcels(area, job.season, job.register, job.register_layer, feedback)
    return declarations(official, job.season, job.register_year, feedback)
