"""`sample`: write a simulated season."""

from ..feedback import Feedback
from ..imagery.simulation import write_sample
from ..jobs.options import Result
from ..jobs.sample import Sample


def run(job: Sample, feedback: Feedback) -> Result:
    scenes, parcels = write_sample(job.output, feedback)
    return {"OUTPUT": str(job.output), "SCENES": str(scenes), "PARCELS": str(parcels)}
